"""Incidents as the report, the log and the alerts show them."""

import math
from typing import Any

from msgspec.structs import asdict

from monitor.alerts import wording
from monitor.alerts.blame import Circumstances
from monitor.alerts.comparison import Comparison, without_new_classes
from monitor.alerts.explain import explain
from monitor.alerts.explanation import Condition, F1Change, Pocket
from monitor.alerts.incidents import Incident
from monitor.counts.tally import WHOLE
from monitor.events.times import iso
from monitor.names import printable, slice_name
from monitor.view.model import ModelView
from monitor.view.new_traffic import groups_json
from monitor.view.notification import notification

_NAMED = 6


def summary_of(incident: Incident) -> str:
    """With what has been found since it opened: other slices, and a pocket.

    It is a label of a series, so it has none of the figures that change with each look.
    """
    sentences = [incident.summary]
    others = [slice_name(*part) or "the whole model" for part in incident.slices[1:]]
    if others and incident.slice != WHOLE:
        more = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        sentences.append(f"Also down: {', '.join(others[:_NAMED])}{more}.")
    if incident.pocket and incident.where != (Condition(*incident.slice),):
        sentences.append(f"The loss is where {wording.conditions(incident.where)}.")
    return " ".join(sentences)


def describe(model: str, incident: Incident, *, hides_examples: bool = False) -> dict[str, Any]:
    return {
        "key": incident.key(model),
        "model": model,
        "kind": str(incident.kind),
        "segment": incident.slice[0],
        "segment_value": incident.slice[1],
        "slices": [{"segment": name, "segment_value": value} for name, value in incident.slices],
        "began": iso(incident.began * 60),
        "opened": iso(incident.opened),
        "resolved": None if incident.resolved is None else iso(incident.resolved),
        "resolution": incident.resolution and incident.resolution.value,
        "note": incident.note,
        "accepted": [level._asdict() for level in incident.accepted],
        "summary": summary_of(incident),
        "explanation": incident.explanation.reported(),
        "features": [change.feature for change in incident.features],
        "feature_changes": [change._asdict() for change in incident.features],
        "examples": [] if hides_examples else [one.id for one in incident.examples if one.id],
        "where": [condition.reported() for condition in incident.where],
        "pocket": incident.pocket and _pocket_json(incident.pocket),
        "new_traffic": groups_json(incident.new_traffic, hides_examples=hides_examples),
    }


def _pocket_json(pocket: Pocket) -> dict[str, Any]:
    return {key: value for key, value in asdict(pocket).items() if key != "conditions"}


def incidents(view: ModelView) -> list[dict[str, Any]]:
    hides = view.snapshot.hides_examples
    found = [
        describe(view.name, incident, hides_examples=hides)
        for incident in view.state.resolved_incidents
    ]
    for incident in view.state.open_incidents:
        found.append(describe(view.name, incident, hides_examples=hides))
        told = notification(view, incident, shows_ids=not hides)
        found[-1]["notification"] = told._asdict()
        if latest := explain_now(view, incident):
            found[-1]["latest"] = latest.reported()
    return found


def explain_now(view: ModelView, incident: Incident) -> F1Change | None:
    """Over everything since an open incident began."""
    onset, learned = incident.compared_since(math.ceil(view.label_lag / 60)), view.state.learned
    if onset is None or incident.slice not in view.slices:
        return None
    recent = learned.recent_labels.with_more(learned.gathered_labels).since(onset).counts()
    code = view.slices.index(incident.slice)
    before = without_new_classes(learned.labels.counts, learned.unknown_labels)
    known = Circumstances.of(onset, int(incident.opened // 60), incident.features, learned)
    if (opening := incident.explanation.f1) and opening.cause == "model":
        # An odd block of features, days into the fall, does not take the verdict back.
        known = known._replace(has_steady_features=True)
    return explain(Comparison(view.context, before, learned.labels.by_slice, recent, code), known)


def where(model: str, segment: str, value: str) -> str:
    return f"{model} {slice_name(segment, value)}".rstrip()


def log_line(model: str, incident: Incident) -> str:
    what = f"{incident.kind} for {where(model, *incident.slice)}"
    if incident.resolved is None:
        return printable(f"Opened {what} at {iso(incident.opened)}. {summary_of(incident)}")
    return printable(f"Resolved {what} at {iso(incident.resolved)} ({incident.resolution}).")
