"""The pane for any range of dates, which is drawn from the history."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from monitor.alerts import wording
from monitor.counts.calendar import Period
from monitor.counts.tally import WHOLE, Slice
from monitor.metrics.classes import CLASSES
from monitor.metrics.values import SliceScores
from monitor.names import MISSING, OTHER, VERSION
from monitor.scores.intervals import BoundedScore
from monitor.view.history import BadQuery, History, Query
from monitor.view.history_counts import Database, Unreadable
from monitor.view.model import ModelView
from monitor.web.page.axes import Axis
from monitor.web.page.figures import FigurePanel
from monitor.web.page.formats import score
from monitor.web.page.points import Point
from monitor.web.page.scope import OVERALL, Scope
from monitor.web.page.scores import ScoreTable, breakdown_table, score_panels, score_tables
from monitor.web.page.timeline import F1Chart, Subject, drawn
from monitor.web.page.version_marks import Turnover, version_marks

PARAMETERS = ("from", "to", "by")
_MOST_CLASSES = 200
_LONGEST_DAYS = {Period.HOUR: 3, Period.DAY: 120, Period.WEEK: 800}
"""Of a range that is shown in these periods, unless others are asked for."""


@dataclass(frozen=True)
class RangeFigures:
    """The answer, as `/api/v1/history` would give it, and what the pane makes of it."""

    answer: dict[str, Any]
    whole: dict[str, Any]
    """The scores of the range as one period."""
    versions: list[set[str]]
    """Those that served in each period."""
    chart: F1Chart | None
    moves: list[tuple[str, str]]
    """Each change of a baseline in the range, the latest first: its local time, and its words."""
    classes: ScoreTable
    score_tables: list[ScoreTable]
    score_panels: list[FigurePanel]


@dataclass(frozen=True)
class RangePane:
    view: ModelView
    part: Slice
    asked: dict[str, str]
    figures: RangeFigures | None = None
    error: str | None = None

    @property
    def choices(self) -> dict[str, list[str]]:
        """The values of each segment, versions first."""
        found: dict[str, list[str]] = {}
        parts = {*self.view.slices, self.part} - {WHOLE}
        for segment, value in sorted(parts, key=lambda part: (part[0] != VERSION, part)):
            found.setdefault(segment, []).append(value)
        return found


def range_pane(
    view: ModelView, part: Slice, query: Mapping[str, str], database: Database | None
) -> RangePane:
    asked = {key: query.get(key, "") for key in PARAMETERS}
    try:
        return RangePane(view, part, asked, _figures(view, part, asked, database))
    except (BadQuery, Unreadable) as error:
        return RangePane(view, part, asked, error=str(error))


def _figures(
    view: ModelView, part: Slice, asked: dict[str, str], database: Database | None
) -> RangeFigures:
    snapshot, name = view.snapshot, view.name
    query = Query.parse(asked, snapshot.settings.history.zone)._replace(part=part)
    whole = History(snapshot, name, query._replace(by=None), database)
    days = (whole.bounds[-1] - whole.bounds[0]) / 1440
    fitting = next((unit for unit, most in _LONGEST_DAYS.items() if days <= most), Period.MONTH)
    segments = [VERSION] if VERSION in whole.segments else []
    query = query._replace(by=query.by or fitting, segments=segments)
    parts = History(snapshot, name, query, database)
    versions = list(map(_serving, parts.periods))

    scores = SliceScores(whole.rows)
    classes = whole.periods[0]["classes"]
    names = scores.names(CLASSES)
    worst = sorted(range(len(names)), key=lambda place: classes[names[place]]["f1"] or 0)
    listed = breakdown_table(scores, CLASSES, worst[:_MOST_CLASSES])
    for row in listed.rows:
        row.figures.insert(0, score(classes[row.name]["f1"]))
    listed.columns.insert(0, "F1")
    return RangeFigures(
        answer=parts.json(),
        whole=whole.periods[0],
        versions=versions,
        chart=_chart(view, parts, versions),
        moves=_moves(view, whole),
        classes=listed,
        score_tables=score_tables(scores),
        score_panels=score_panels(scores),
    )


def _moves(view: ModelView, history: History) -> list[tuple[str, str]]:
    zone, bounds = view.snapshot.settings.history.zone, history.bounds
    return [
        (f"{datetime.fromtimestamp(move.time, zone):%Y-%m-%d %H:%M}", wording.move(move, view.name))
        for move in reversed(view.state.learned.moves)
        if bounds[0] <= move.time / 60 <= bounds[-1] and history.part in (WHOLE, move.slice)
    ]


def _serving(period: dict[str, Any]) -> set[str]:
    by_version = period.get("segments", {}).get(VERSION, {})
    return {name for name, scores in by_version.items() if scores["predictions"]} - {MISSING, OTHER}


def _changes(starts: list[int], versions: list[set[str]]) -> Iterator[Turnover]:
    """A period with no traffic changes nothing."""
    before: set[str] = set()
    for start, serving in zip(starts, versions, strict=True):
        if serving and serving != before:
            yield Turnover(start, serving - before, before - serving)
            before = serving


def _chart(view: ModelView, history: History, versions: list[set[str]]) -> F1Chart | None:
    points = [
        Point(start, end, period["n"], BoundedScore(f1, *period["headline_interval"]))
        for (start, end), period in zip(pairwise(history.bounds), history.periods, strict=True)
        if (f1 := period["headline_f1"]) is not None
    ]
    if not points:
        return None
    now = max(view.snapshot.now / 60, points[-1].end)
    x = Axis(history.bounds[0], min(history.bounds[-1], now))
    baseline = None
    if history.part in view.slices:
        baseline = Scope.one(view, OVERALL, view.slices.index(history.part)).baseline
    subject = Subject(view, history.part, baseline)
    changes = _changes(history.bounds[:-1], versions)
    chart = drawn(subject, points, x, view.snapshot.settings.history.zone)
    if history.rows.is_corrected.any():
        # A baseline has the judge's errors, so a corrected F1 would look well beside it in a fall.
        chart = replace(chart, baseline=None, moves=[])
    marks = version_marks((x.clamped(change.minute), change) for change in changes)
    return replace(chart, versions=marks)
