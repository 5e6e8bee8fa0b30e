"""An incident as a title and a few short lines, for someone who has just been woken by it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from monitor.alerts import tuning, wording
from monitor.alerts.detectors.estimated_f1 import EstimatedFall
from monitor.alerts.explanation import F1Change
from monitor.alerts.incidents import Incident, Kind, Resolution
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.events.times import iso, to_the_minute
from monitor.names import printable
from monitor.tasks.base import Task, class_table
from monitor.view.model import ModelView

_NAMED, _LONGEST_LINE = 3, 300
_MOST_DOUBT = 0.1
"""How far under a figure its interval may reach, for the figure to be quoted."""
_TITLES = {
    Kind.F1_DROP: "{figure} of {model} dropped",
    Kind.F1_DECAY: "{figure} of {model} has slid over days",
    Kind.F1_RECURRING: "{figure} of {model} falls at the same hours again and again",
    Kind.WEAK_SEGMENT: "{figure} of {model} is far below the rest on new traffic",
    Kind.DRIFT: "The traffic of {model} drifted",
    Kind.DATA_QUALITY: "An input feature of {model} broke",
    Kind.LABEL_QUALITY: "A source of labels for {model} got worse",
    Kind.NEW_CLASS: "{model} sees classes that its baseline never did",
    Kind.FAIRNESS: "{model} treats groups of {segment} unequally",
}
_IN_A_POCKET = "{figure} of {model} fell in a part of its traffic"
ENDINGS = {
    Resolution.RECOVERED: "It recovered",
    Resolution.OPERATOR: "An operator closed it",
    Resolution.ACCEPTED: "An operator accepted the new level",
    Resolution.CORRECTED: "Corrected labels closed it",
    Resolution.JUDGE: "The audits blamed the judge, which closed it",
    Resolution.SETTINGS: "A change of settings closed it",
    Resolution.BASELINE: "A new baseline closed it",
    Resolution.SUPERSEDED: "A page took it over",
    Resolution.MERGED: "An older page about the same pocket took it over",
    Resolution.RETIRED: "Its version was taken out of service",
    Resolution.NOT_BINARY: "The model gained a third class, which closed it",
    Resolution.UNWATCHED: "Its segment went past limits.streams, which closed it",
}


class Notification(NamedTuple):
    title: str
    lines: list[str]


def notification(view: ModelView, incident: Incident, *, shows_ids: bool) -> Notification:
    """An open incident's has the figures of its opening and its last look, so it seldom changes."""
    if incident.resolution:
        title, lines = _closing_title(view, incident), _closing_lines(view, incident)
    else:
        title, lines = _title(view, incident), _lines(view.task, incident, shows_ids)
    return Notification(_short(title), list(map(_short, lines)))


def _short(line: str) -> str:
    line = printable(line)
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


def _where(incident: Incident) -> str:
    return f" {wording.place(incident.slice)}" if incident.slice[1] else ""


def figures_of(change: F1Change | None) -> F1Change | None:
    """Unless F1 has been undefined since the onset."""
    return change if change and change.now.f1 is not None else None


def _plain_title(view: ModelView, incident: Incident) -> str:
    figure, segment = view.task.headline_name, incident.slice[0]
    title = _IN_A_POCKET if incident.explanation.pocket_errors else _TITLES[incident.kind]
    return title.format(figure=figure, model=view.name, segment=segment)


def _title(view: ModelView, incident: Incident) -> str:
    why, title, task = incident.explanation, _plain_title(view, incident), view.task
    if incident.kind == Kind.F1_DROP and why.floor:
        title = f"{view.name}: {incident.description.lead.rstrip('. ')}"
    elif incident.kind == Kind.F1_DROP and why.f1:
        before, now = why.f1.before.f1, why.f1.now.f1
        if of_class := wording.fallen_class(why.f1):
            title = f"{view.name}: {of_class}"
        elif before is not None and now is not None and now < before:
            title = f"{task.headline_name} of {view.name} fell from {before:.2f} to {now:.2f}"
    return title + _where(incident)


def _lines(task: Task, incident: Incident, shows_ids: bool) -> Iterator[str]:
    change = figures_of(incident.explanation.f1)
    if incident.kind not in (Kind.F1_DROP, Kind.DATA_QUALITY) or incident.explanation.audited:
        yield from _leads(incident)
    if change:
        yield wording.scores(task, change)
    if incident.pocket:
        yield wording.pocket(incident.pocket)
    if incident.new_traffic:
        yield wording.new_traffic(incident.new_traffic, shows_ids=shows_ids)
    yield f"It began at {to_the_minute(iso(incident.began * 60))} UTC."
    yield from filter(None, [wording.lateness(incident.opening.explanation)])
    for feature in incident.features[:_NAMED]:
        yield f"The input {feature.text}."
    if change:
        cause = None if incident.explanation.ood_share else _likely_cause(change, incident)
        mistake = wording.leading_mistake(task, change)
        yield from filter(None, [cause, wording.worst_classes(change), mistake])
    if incident.slice != WHOLE and (others := incident.slices[1:]):
        more = f", and in {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        places = ", ".join(map(wording.place, others[:_NAMED]))
        yield f"{task.headline_name} is also down {places}{more}."
    if shows_ids and (ids := [example.id for example in incident.examples if example.id]):
        yield f"Mistakes to look at: {', '.join(ids[:_NAMED])}"


def cause_of(change: F1Change, incident: Incident) -> str | None:
    return wording.cause(change, has_broken_input=incident.has_broken_input)


def _leads(incident: Incident) -> Iterable[str]:
    """Other kinds of drift tell of the estimate's fall too."""
    told = [cause for cause in incident.causes if cause.detector != EstimatedFall.name]
    has_fall = any(cause.description.explanation.estimated_f1 for cause in told)
    return dict.fromkeys(it.description.lead for it in (told if has_fall else incident.causes))


def _likely_cause(change: F1Change, incident: Incident) -> str | None:
    how, cause = wording.clue(change), cause_of(change, incident)
    if cause == wording.CAUSES["unknown"]:
        return f"{cause.capitalize()}. {how or ''}".rstrip()
    return f"Likely cause: {cause}. {how or ''}".rstrip() if cause else how


def _closing_title(view: ModelView, incident: Incident) -> str:
    if incident.kind != Kind.F1_DROP or incident.resolution != Resolution.RECOVERED:
        return f"Over: {_plain_title(view, incident)}{_where(incident)}"
    figure = floor.figure if (floor := incident.explanation.floor) else "F1"
    name = view.task.headline_name if figure == "F1" else figure.capitalize()
    return f"{name} of {view.name} recovered{_where(incident)}"


def _closing_lines(view: ModelView, incident: Incident) -> Iterator[str]:
    assert incident.resolution and incident.resolved is not None
    yield f"{ENDINGS[incident.resolution]} at {to_the_minute(iso(incident.resolved))} UTC."
    why = incident.explanation
    is_of_f1 = incident.kind in (Kind.F1_DROP, Kind.F1_DECAY)
    if is_of_f1 and incident.resolution == Resolution.RECOVERED:
        if why.floor:
            yield f"It is no longer under its floor of {why.floor.at:g}."
        elif why.f1 and why.f1.before.f1:
            yield from _recovered_level(view, incident, why.f1.before.f1)
        if why.late_labels:
            yield f"It is about predictions from {to_the_minute(iso(incident.began * 60))} UTC on."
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
    is_by_arrival = not incident.opening.explanation.is_outage
    if incident.slice not in view.slices or incident.resolved is None or not is_by_arrival:
        return
    history, code = view.state.history, view.slices.index(incident.slice)
    finest = min(view.state.windows, key=lambda name: (history[name].width, -len(history[name])))
    buckets, end = history[finest], (incident.resolved - view.label_lag) // 60
    starts = (minute for minute in buckets if incident.onset < minute < end)
    found, minutes = Counts(), 0
    for start in sorted(starts, reverse=True):
        bucket = buckets[start].of_slice(code)
        if bucket.total(Measure.LABELED):
            found, minutes = found + bucket, minutes + buckets.width
            if minutes > tuning.RECOVERED / tuning.MOST_RECOVERY_PER_STEP:
                yield found
