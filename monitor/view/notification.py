"""An incident as a title and a few short lines, for someone who has just been woken by it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.alerts import tuning
from monitor.alerts.incidents import Description, Incident, Kind, Resolution
from monitor.alerts.narrate import CAUSES, MOSTLY, Explanation, fallen_class, narrate
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE, Slice
from monitor.events.times import iso
from monitor.names import OUTSIDE, VERSION, printable
from monitor.tasks.base import Task, class_table
from monitor.view.model import ModelView

_NAMED, _LONGEST_LINE = 3, 300
_TITLES = {
    Kind.F1_DROP: "F1 of {model} dropped",
    Kind.F1_DECAY: "F1 of {model} has slid over days",
    Kind.DRIFT: "The traffic of {model} drifted",
    Kind.DATA_QUALITY: "An input feature of {model} broke",
    Kind.NEW_CLASS: "{model} sees classes that its baseline never did",
    Kind.FAIRNESS: "{model} treats groups of {segment} unequally",
}
ENDINGS = {
    Resolution.RECOVERED: "It recovered",
    Resolution.OPERATOR: "An operator closed it",
    Resolution.ACCEPTED: "An operator accepted the new level",
    Resolution.SETTINGS: "A change of settings closed it",
    Resolution.BASELINE: "A new baseline closed it",
    Resolution.SUPERSEDED: "A page took it over",
    Resolution.RETIRED: "Its version was taken out of service",
    Resolution.NOT_BINARY: "The model gained a third class, which closed it",
    Resolution.UNWATCHED: "Its segment went past limits.streams, which closed it",
}


class Notification(NamedTuple):
    title: str
    lines: list[str]


def notification(view: ModelView, incident: Incident, *, shows_ids: bool) -> Notification:
    """An open incident's has the figures of its opening, so that it seldom changes."""
    if incident.resolution:
        title, lines = _closing_title(view, incident), _closing_lines(view, incident)
    else:
        title, lines = _title(view.name, incident), _lines(view.task, incident, shows_ids)
    return Notification(_short(title), list(map(_short, lines)))


def _short(line: str) -> str:
    line = printable(line)
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


def place(part: Slice) -> str:
    """To follow a verb, such as "where region is eu"."""
    segment, value = part
    if part == WHOLE:
        return "in the whole model"
    if segment == VERSION:
        return f"in version {value}"
    if part == OUTSIDE:
        return "on out-of-distribution traffic"
    value = re.sub(r"^>=(.*)", r"\1 or more", re.sub(r"(^| )<", r"\1under ", value))
    return f"where {segment} is {value}"


def _where(incident: Incident) -> str:
    return f" {place(incident.slice)}" if incident.slice[1] else ""


def _has_figures(why: Explanation) -> bool:
    return "now" in why and why["now"]["f1"] is not None


def _title(model: str, incident: Incident) -> str:
    why, title = incident.explanation, _TITLES[incident.kind]
    title = title.format(model=model, segment=incident.slice[0])
    if incident.kind == Kind.F1_DROP and "floor" in why:
        title = f"{model}: {lead(incident.description).rstrip('. ')}"
    elif incident.kind == Kind.F1_DROP and _has_figures(why):
        before, now = why["before"]["f1"], why["now"]["f1"]
        if of_class := fallen_class(why):
            title = f"{model}: {of_class}"
        elif before is not None and now < before:
            title = f"F1 of {model} fell from {before:.2f} to {now:.2f}"
    return title + _where(incident)


def lead(description: Description) -> str:
    """The summary without the sentences that its explanation makes."""
    summary, explanation = description.summary, description.explanation
    return summary.removesuffix(narrate(explanation)) if "now" in explanation else summary


def _lines(task: Task, incident: Incident, shows_ids: bool) -> Iterator[str]:
    why = incident.explanation
    if incident.kind not in (Kind.F1_DROP, Kind.DATA_QUALITY):
        yield from dict.fromkeys(lead(own.description).strip() for own in incident.causes)
    if _has_figures(why):
        yield _figures(why["before"], why["now"])
    yield f"It began at {iso(incident.onset * 60)[:16].replace('T', ' ')} UTC."
    for change in incident.features[:_NAMED]:
        yield f"The input {change.text}."
    if _has_figures(why):
        cause = None if "ood_share" in why else _likely_cause(why)
        yield from filter(None, [cause, _worst_classes(why), leading_mistake(task, why)])
    if incident.slice != WHOLE and (others := incident.slices[1:]):
        more = f", and in {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        yield f"F1 is also down {', '.join(map(place, others[:_NAMED]))}{more}."
    if shows_ids and (ids := [own.id for own in incident.examples if own.id]):
        yield f"Mistakes to look at: {', '.join(ids[:_NAMED])}"


def _figures(before: dict[str, Any], now: dict[str, Any]) -> str:
    def figure(key: str) -> str:
        was = "" if before[key] is None else f" (usually {before[key]:.2f})"
        return "undefined" if now[key] is None else f"{now[key]:.2f}{was}"

    scores = f"F1 is {figure('f1')}, precision {figure('precision')} and recall {figure('recall')}"
    return f"{scores}, on {now['n']:,} labels."


def _likely_cause(why: Explanation) -> str | None:
    how, cause = clue(why), CAUSES.get(why["cause"])
    return f"Likely cause: {cause}. {how or ''}".rstrip() if cause else how


def clue(why: Explanation) -> str | None:
    """The one fact that best shows how the model or the traffic changed."""

    def grew(shift: dict[str, Any]) -> str:
        return f"went from {shift['share_before']:.0%} to {shift['share_now']:.0%} of labels"

    ood, shift = why.get("ood"), why.get("segment_shift")
    if ood and (ood["inside_held"] or not shift):
        held = ", and F1 held on the rest" if ood["inside_held"] else ""
        return f"Out-of-distribution traffic {grew(ood)}{held}."
    if shift:
        return f"Traffic {place((shift['segment'], shift['segment_value']))} {grew(shift)}."
    if why["cause"] == "traffic" and why["unserved_share"] > MOSTLY:
        return "Most of the extra misses are in classes that the model never got right."
    if why["new_versions"]:
        return f"Version {why['new_versions'][0]} is new."
    for own in why["segments"][:1]:
        where = place((own["segment"], own["segment_value"]))
        return f"{own['share_of_loss']:.0%} of the loss is {where}."
    return "The mix of true classes moved." if why["cause"] == "traffic" else None


def _worst_classes(why: Explanation) -> str | None:
    """The confusions name them, where there are any."""
    if why["confusions"] or not why["classes"]:
        return None
    return f"The loss is mostly in {', '.join(own['class'] for own in why['classes'][:_NAMED])}."


def leading_mistake(task: Task, why: Explanation) -> str | None:
    """The confusion that grew most."""
    if not why["confusions"]:
        return None
    own = why["confusions"][0]
    what = f"“{own['truth']}” was taken for “{own['predicted']}” {own['count']:,} times"
    if task.average == "binary" and task.positive in (own["truth"], own["predicted"]):
        kind = "missed positives" if own["truth"] == task.positive else "false alarms"
        what = f"There were {own['count']:,} {kind}"
    scope = "" if why["whole_model"] else " in the whole model"
    return f"{what}{scope}, against a usual {own['expected']:,.0f}."


def _closing_title(view: ModelView, incident: Incident) -> str:
    if incident.kind == Kind.F1_DROP and incident.resolution == Resolution.RECOVERED:
        return f"F1 of {view.name} recovered{_where(incident)}"
    title = _TITLES[incident.kind].format(model=view.name, segment=incident.slice[0])
    return f"Over: {title}{_where(incident)}"


def _closing_lines(view: ModelView, incident: Incident) -> Iterator[str]:
    assert incident.resolution and incident.resolved is not None
    yield f"{ENDINGS[incident.resolution]} at {iso(incident.resolved)[:16].replace('T', ' ')} UTC."
    is_of_f1 = incident.kind in (Kind.F1_DROP, Kind.F1_DECAY) and incident.slice in view.slices
    if is_of_f1 and incident.resolution == Resolution.RECOVERED:
        code = view.slices.index(incident.slice)
        counts = _labels_of_recovery(view, code, incident.resolved)
        f1 = view.task.headline(class_table(counts, len(view.classes)), view.classes)
        if f1.interval:
            labels = counts.total(Measure.LABELED)
            level = f"{f1.value:.2f} ({f1.low:.2f} to {f1.high:.2f})"
            yield f"F1 is back at {level}, on the last {labels:,} labels."
        if before := incident.explanation.get("before", {}).get("f1"):
            yield f"Before the incident it was {before:.2f}."
    if incident.note:
        yield f"The note says: {incident.note}"


def _labels_of_recovery(view: ModelView, code: int, resolved: float) -> Counts:
    """Those of the good minutes that a recovery takes, and earlier ones if they are few."""
    history = view.state.history
    finest = min(
        view.state.windows, key=lambda own: (history[own].width, -len(history[own].buckets))
    )
    buckets, end = history[finest], (resolved - view.label_lag) // 60
    found, minutes = Counts(), 0
    for start in sorted((own for own in buckets.buckets if own < end), reverse=True):
        own = buckets.buckets[start].of_slice(code)
        found, minutes = found + own, minutes + buckets.width * bool(own.total(Measure.LABELED))
        if minutes > tuning.RECOVERED and found.total(Measure.LABELED) >= tuning.FEWEST_LABELS:
            break
    return found
