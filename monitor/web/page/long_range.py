"""The pane for any range of dates, which is drawn from the history."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from monitor.alerts import wording
from monitor.counts.calendar import Period
from monitor.metrics.classes import CLASSES
from monitor.metrics.values import SliceScores
from monitor.names import MISSING, OTHER, VERSION
from monitor.scores.intervals import BoundedScore
from monitor.view.history import BadQuery, History, Query
from monitor.view.history_counts import Database, Unreadable
from monitor.web.page.axes import Axis
from monitor.web.page.figures import FigurePanel
from monitor.web.page.formats import score
from monitor.web.page.points import Point
from monitor.web.page.scope import Scope
from monitor.web.page.scores import ScoreTable, breakdown_table, score_panels, score_tables
from monitor.web.page.timeline import F1Chart, VersionChange, drawn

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
    chart: F1Chart | None
    moves: list[tuple[str, str]]
    """Each change of a baseline in the range, the latest first: its local time, and its words."""
    classes: ScoreTable
    score_tables: list[ScoreTable]
    score_panels: list[FigurePanel]


@dataclass(frozen=True)
class RangePane:
    scope: Scope
    asked: dict[str, str]
    figures: RangeFigures | None = None
    error: str | None = None


def range_pane(scope: Scope, query: Mapping[str, str], database: Database | None) -> RangePane:
    asked = {key: query.get(key, "") for key in PARAMETERS}
    try:
        return RangePane(scope, asked, _figures(scope, asked, database))
    except (BadQuery, Unreadable) as error:
        return RangePane(scope, asked, error=str(error))


def _figures(scope: Scope, asked: dict[str, str], database: Database | None) -> RangeFigures:
    snapshot, name = scope.view.snapshot, scope.view.name
    query = Query.parse(asked, snapshot.settings.history.zone)
    whole = History(snapshot, name, query._replace(by=None), database)
    days = (whole.bounds[-1] - whole.bounds[0]) / 1440
    fitting = next((unit for unit, most in _LONGEST_DAYS.items() if days <= most), Period.MONTH)
    segments = [VERSION] if VERSION in whole.segments else []
    query = query._replace(by=query.by or fitting, segments=segments)
    parts = History(snapshot, name, query, database)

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
        chart=_chart(scope, parts),
        moves=_moves(scope, whole),
        classes=listed,
        score_tables=score_tables(scores),
        score_panels=score_panels(scores),
    )


def _moves(scope: Scope, history: History) -> list[tuple[str, str]]:
    zone, bounds = history.snapshot.settings.history.zone, history.bounds
    return [
        (
            f"{datetime.fromtimestamp(it.time, zone):%Y-%m-%d %H:%M}",
            wording.move(it, scope.view.name),
        )
        for it in reversed(scope.view.state.learned.moves)
        if bounds[0] <= it.time / 60 <= bounds[-1]
    ]


def _chart(scope: Scope, history: History) -> F1Chart | None:
    points, changes, before = [], [], None
    for (start, end), period in zip(pairwise(history.bounds), history.periods, strict=True):
        if period["headline_f1"] is not None:
            f1 = BoundedScore(period["headline_f1"], *period["headline_interval"])
            points.append(Point(start, end, period["n"], f1))
        by_version = period.get("segments", {}).get(VERSION, {})
        serving = {name for name, scores in by_version.items() if scores["predictions"]}
        if serving := serving - {MISSING, OTHER}:
            if before is not None and serving != before:
                changes.append(VersionChange(start, serving - before, before - serving))
            before = serving
    if not points:
        return None
    now = max(history.snapshot.now / 60, points[-1].end)
    axis = Axis(history.bounds[0], min(history.bounds[-1], now))
    return drawn(scope, points, axis, changes=changes, zone=history.snapshot.settings.history.zone)
