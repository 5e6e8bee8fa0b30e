"""An incident as a title and a few short lines, for someone who has just been woken by it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.alerts import tuning
from monitor.alerts.features.record import Problem
from monitor.alerts.incidents import Description, Incident, Kind, Resolution
from monitor.alerts.narrate import CAUSES, MOSTLY, Explanation, fallen_class, narrate, unanswered
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE, Slice
from monitor.events.times import iso, to_the_minute
from monitor.names import OUTSIDE, VERSION, printable
from monitor.tasks.base import Task, class_table
from monitor.view.model import ModelView

_NAMED, _LONGEST_LINE = 3, 300
_BIN = re.compile(r"(>=|(-?[\d.e+-]+ to )?<)-?\d[\d.e+-]*")
_MOST_DOUBT = 0.1
"""How far under a figure its interval may reach, for the figure to be quoted."""
_TITLES = {
    Kind.F1_DROP: "{figure} of {model} dropped",
    Kind.F1_DECAY: "{figure} of {model} has slid over days",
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
        title, lines = _title(view, incident), _lines(view.task, incident, shows_ids)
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
    if _BIN.fullmatch(value):
        value = f"{value[2:]} or more" if value[0] == ">" else value.replace("<", "under ")
    return f"where {segment} is {value}"


def _where(incident: Incident) -> str:
    return f" {place(incident.slice)}" if incident.slice[1] else ""


def _has_figures(why: Explanation) -> bool:
    return "now" in why and why["now"]["f1"] is not None


def _plain_title(view: ModelView, incident: Incident) -> str:
    figure, segment = view.task.headline_name, incident.slice[0]
    return _TITLES[incident.kind].format(figure=figure, model=view.name, segment=segment)


def _title(view: ModelView, incident: Incident) -> str:
    why, title, task = incident.explanation, _plain_title(view, incident), view.task
    if incident.kind == Kind.F1_DROP and "floor" in why:
        title = f"{view.name}: {lead(incident.description).rstrip('. ')}"
    elif incident.kind == Kind.F1_DROP and _has_figures(why):
        before, now = why["before"]["f1"], why["now"]["f1"]
        if of_class := fallen_class(why):
            title = f"{view.name}: {of_class}"
        elif before is not None and now < before:
            title = f"{task.headline_name} of {view.name} fell from {before:.2f} to {now:.2f}"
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
        yield _figures(task, why["before"], why["now"])
    yield f"It began at {to_the_minute(iso(incident.onset * 60))} UTC."
    for change in incident.features[:_NAMED]:
        yield f"The input {change.text}."
    if _has_figures(why):
        cause = None if "ood_share" in why else _likely_cause(why, incident)
        yield from filter(None, [cause, _worst_classes(why), leading_mistake(task, why)])
    if incident.slice != WHOLE and (others := incident.slices[1:]):
        more = f", and in {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        places = ", ".join(map(place, others[:_NAMED]))
        yield f"{task.headline_name} is also down {places}{more}."
    if shows_ids and (ids := [own.id for own in incident.examples if own.id]):
        yield f"Mistakes to look at: {', '.join(ids[:_NAMED])}"


def _figures(task: Task, before: dict[str, Any], now: dict[str, Any]) -> str:
    def figure(key: str) -> str:
        was = "" if before[key] is None else f" (usually {before[key]:.2f})"
        return "undefined" if now[key] is None else f"{now[key]:.2f}{was}"

    scores = f"{task.headline_name} is {figure('f1')}"
    if task.has_classes:
        scores += f", precision {figure('precision')} and recall {figure('recall')}"
    return f"{scores}, on {now['n']:,} labels."


def cause_of(why: Explanation, incident: Incident) -> str | None:
    if why["cause"] and any(own.problem != Problem.MOVED for own in incident.features):
        return "an input broke"
    return CAUSES.get(why["cause"])


def _likely_cause(why: Explanation, incident: Incident) -> str | None:
    how, cause = clue(why), cause_of(why, incident)
    return f"Likely cause: {cause}. {how or ''}".rstrip() if cause else how


def clue(why: Explanation) -> str | None:
    """The one fact that best shows how the model or the traffic changed."""

    def grew(shift: dict[str, Any]) -> str:
        return f"went from {shift['share_before']:.0%} to {shift['share_now']:.0%} of labels"

    if sentence := unanswered(why):
        return f"{sentence}."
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
    if incident.kind != Kind.F1_DROP or incident.resolution != Resolution.RECOVERED:
        return f"Over: {_plain_title(view, incident)}{_where(incident)}"
    figure = incident.explanation.get("floor", {}).get("figure", "F1")
    name = view.task.headline_name if figure == "F1" else figure.capitalize()
    return f"{name} of {view.name} recovered{_where(incident)}"


def _closing_lines(view: ModelView, incident: Incident) -> Iterator[str]:
    assert incident.resolution and incident.resolved is not None
    yield f"{ENDINGS[incident.resolution]} at {to_the_minute(iso(incident.resolved))} UTC."
    why = incident.explanation
    is_of_f1 = incident.kind in (Kind.F1_DROP, Kind.F1_DECAY)
    if is_of_f1 and incident.resolution == Resolution.RECOVERED:
        if "floor" in why:
            yield f"It is no longer under its floor of {why['floor']['at']:g}."
        elif before := why.get("before", {}).get("f1"):
            yield from _recovered_level(view, incident, before)
    if incident.note:
        yield f"The note says: {incident.note}"


def _recovered_level(view: ModelView, incident: Incident, before: float) -> Iterator[str]:
    """The latest labels give a figure only if they are enough, and are clear of the outage."""
    name, lowest = view.task.headline_name, before - view.context.settings.tolerance
    for counts in _latest_labels(view, incident):
        f1 = view.task.headline(class_table(counts, len(view.classes)), view.classes)
        if f1.interval and f1.value - f1.low <= _MOST_DOUBT and f1.high >= lowest:
            level = f"{f1.value:.2f} ({f1.low:.2f} to {f1.high:.2f})"
            labels = counts.total(Measure.LABELED)
            yield f"{name} is back at {level}, on the last {labels:,} labels."
            yield f"Before the incident it was {before:.2f}."
            return
    yield f"{name} is back near its usual {before:.2f}."


def _latest_labels(view: ModelView, incident: Incident) -> Iterator[Counts]:
    """Those of the good minutes that a recovery takes, and then of ever more before them."""
    if incident.slice not in view.slices or incident.resolved is None:
        return
    history, code = view.state.history, view.slices.index(incident.slice)
    finest = min(
        view.state.windows, key=lambda own: (history[own].width, -len(history[own].buckets))
    )
    buckets, end = history[finest], (incident.resolved - view.label_lag) // 60
    starts = (own for own in buckets.buckets if incident.onset < own < end)
    found, minutes = Counts(), 0
    for start in sorted(starts, reverse=True):
        own = buckets.buckets[start].of_slice(code)
        if own.total(Measure.LABELED):
            found, minutes = found + own, minutes + buckets.width
            if minutes > tuning.RECOVERED:
                yield found
