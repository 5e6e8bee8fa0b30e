"""The drawing of F1 over time, in a box of 100 by 100."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from itertools import pairwise
from typing import NamedTuple

from monitor.alerts import wording
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.moves import BaselineMove
from monitor.counts.tally import WHOLE, Slice
from monitor.counts.windows import Buckets
from monitor.view.model import ModelView
from monitor.web.page.axes import Axis, Tick, score_axis, time_ticks
from monitor.web.page.points import Point, extent, points
from monitor.web.page.scope import Scope, touches
from monitor.web.page.version_marks import VersionMark


class ChartBand(NamedTuple):
    """The part of the chart's width that a point or an incident covers."""

    left: float
    width: float
    of: Point | Incident


class MoveMark(NamedTuple):
    left: float
    top: float
    text: str


@dataclass(frozen=True)
class F1Chart:
    """Its line, band and baseline are SVG paths, and its floor is a height in the box."""

    line: str
    band: str
    last: tuple[float, float]
    baseline: str | None
    floor: float | None
    scores: list[Tick]
    times: list[Tick]
    points: list[ChartBand]
    pages: list[ChartBand]
    tickets: list[ChartBand]
    moves: list[MoveMark]
    zone: tzinfo
    point_seconds: float
    versions: Sequence[VersionMark] = ()


class Subject(NamedTuple):
    """The slice that a chart is of. The history may have one that its model has let go."""

    view: ModelView
    part: Slice
    baseline: float | None


def timeline(
    scope: Scope, most_points: int = 120, since: float = -math.inf, history: Buckets | None = None
) -> F1Chart | None:
    """From the buckets of the scope's own span, unless others are given."""
    first, last = extent(scope)
    x = Axis(max(first, since), last)
    buckets = scope.view.state.history[scope.window] if history is None else history
    width, found = points(scope, buckets, most_points, *x)
    if not found:
        return None
    chart = drawn(Subject(scope.view, scope.part, scope.baseline), found, x)
    return replace(chart, point_seconds=width * 60)


def drawn(subject: Subject, found: list[Point], x: Axis, zone: tzinfo = UTC) -> F1Chart:
    floor = subject.view.context.settings.min_f1 if subject.part == WHOLE else None
    steps = list(_baseline_steps(subject, Axis(max(x.low, found[0].start), x.high)))
    levels = [level for level in (floor, *(f1 for _, _, f1 in steps)) if level is not None]
    y, scores = score_axis([*levels, *(point.f1.value for point in found)])
    line = band = ""
    for run in _runs(found):
        # Each run reaches the ends of its time, so that a lone point is a visible dash.
        stops = [(x.at((p.start + p.end) / 2), p.f1) for p in run]
        stops = [(x.at(run[0].start), run[0].f1), *stops, (x.at(run[-1].end), run[-1].f1)]
        line += "M" + " ".join(f"{at},{y.at(f1.value)}" for at, f1 in stops)
        outline = [(at, f1.high) for at, f1 in stops] + [(at, f1.low) for at, f1 in stops[::-1]]
        band += "M" + " ".join(f"{at},{y.clamped(end)}" for at, end in outline) + "Z"
    return F1Chart(
        line=line,
        band=band,
        last=(x.at(found[-1].end), y.at(found[-1].f1.value)),
        baseline="".join(f"M{x.at(a)},{y.at(f1)}H{x.at(b)}" for a, b, f1 in steps) or None,
        floor=None if floor is None else y.at(floor),
        scores=scores,
        times=time_ticks(x, zone),
        points=[_band(x, point.start, point.end, point) for point in found],
        pages=_marks(subject, x, pages=True),
        tickets=_marks(subject, x, pages=False),
        moves=[_move_mark(move, subject, x, y) for move in _moves_within(subject, x)],
        zone=zone,
        point_seconds=(found[0].end - found[0].start) * 60,
    )


def _moves_within(subject: Subject, x: Axis) -> list[BaselineMove]:
    moves = subject.view.state.learned.moves
    return [it for it in moves if it.slice == subject.part and x.low <= it.time / 60 <= x.high]


def _baseline_steps(subject: Subject, x: Axis) -> Iterator[tuple[float, float, float]]:
    """The minutes from and to which each level of the headline's baseline stood, and that level."""
    moves = [it for it in subject.view.state.learned.moves if it.slice == subject.part]
    moves = [it for it in moves if it.class_name is None and it.hours is None]
    times = [x.low, *(min(max(it.time / 60, x.low), x.high) for it in moves), x.high]
    levels = [*(it.before for it in moves), subject.baseline]
    for (start, end), f1 in zip(pairwise(times), levels, strict=True):
        if start < end and f1 is not None:
            yield start, end, f1


def _move_mark(move: BaselineMove, subject: Subject, x: Axis, y: Axis) -> MoveMark:
    is_headline = move.class_name is None and move.hours is None
    level = (
        move.after if is_headline and move.after is not None else subject.baseline or move.before
    )
    return MoveMark(x.at(move.time / 60), y.clamped(level), wording.move(move, subject.view.name))


def _runs(found: list[Point]) -> Iterator[list[Point]]:
    """Points that one line joins. It breaks where the score is undefined, and at a fall."""
    first = 0
    for index, (before, point) in enumerate(pairwise(found), 1):
        if point.start > before.end or point.begins_a_fall:
            yield found[first:index]
            first = index
    yield found[first:]


def _band(x: Axis, start: float, end: float, of: Point | Incident) -> ChartBand:
    return ChartBand(x.clamped(start), round(max(x.clamped(end) - x.clamped(start), 0.2), 2), of)


def _marks(subject: Subject, x: Axis, *, pages: bool) -> list[ChartBand]:
    state, now = subject.view.state, subject.view.snapshot.now / 60
    shown = [
        incident
        for incident in (*state.resolved_incidents, *state.open_incidents)
        if (incident.kind == Kind.F1_DROP) == pages
        and touches(incident, subject.part)
        and (incident.resolved is None or incident.resolved / 60 > x.low)
        and incident.onset < x.high
    ]
    return [_band(x, i.onset, now if i.resolved is None else i.resolved / 60, i) for i in shown]
