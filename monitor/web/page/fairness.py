"""The panel that compares the groups of one segment."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.counts.cells import WHOLE_MODEL
from monitor.metrics.fairness import GAPS, RATES, GroupGap, GroupRate
from monitor.view.fairness import (
    GroupFigures,
    SegmentFairness,
    WidestPair,
    compared_segments,
    fairness,
)
from monitor.web.page.formats import beside_limit, score, written
from monitor.web.page.scope import Scope

_MOST_GROUPS, _FOUR_FIFTHS = 40, 0.8


class GapTile(NamedTuple):
    """A gap as it is, as it would be at the best threshold, and against its limit."""

    title: str
    value: str
    at_best: float | None
    pair: WidestPair | None
    standing: str | None
    """How it stands to its limit, if it has one."""
    is_clearly_past: bool


class RateFigure(NamedTuple):
    """One rate of one group. The last three fields are as they are written."""

    value: float | None
    interval: list[float] | None
    text: str
    interval_text: str | None
    text_at_best: str | None


class GroupRow(NamedTuple):
    """One value of the segment."""

    name: str
    labeled: int
    in_gaps: bool
    rates: list[RateFigure]


@dataclass(frozen=True)
class FairnessPanel:
    """One segment's gaps, and its largest groups."""

    segment: str
    best_threshold: float | None
    gaps: list[GapTile]
    columns: list[str]
    rows: list[GroupRow]
    groups: int
    min_group_size: int


def fairness_panels(scope: Scope) -> list[FairnessPanel]:
    view = scope.view
    if not (compared := compared_segments(view)):
        return []
    codes = [code for code, (name, _) in view.segment_values(scope.span) if name in compared]
    counts = view.counts({scope.window: [WHOLE_MODEL, *codes]})
    return [_panel(fair) for fair in fairness(view, counts, scope.window)]


def _panel(fair: SegmentFairness) -> FairnessPanel:
    now, best = fair.as_decided, fair.at_best_threshold
    largest = sorted(range(len(now.names)), key=lambda group: -now.labeled[group])[:_MOST_GROUPS]
    rows = [
        GroupRow(
            now.names[group],
            now.labeled[group],
            now.in_gaps[group],
            [_rate(rate, now, group, best) for rate in RATES],
        )
        for group in largest
    ]
    return FairnessPanel(
        segment=fair.segment,
        best_threshold=fair.best_threshold,
        gaps=[_gap(gap, fair) for gap in GAPS],
        columns=[rate.page_title for rate in RATES],
        rows=rows,
        groups=len(now.names),
        min_group_size=now.min_group_size,
    )


def _gap(gap: GroupGap, fair: SegmentFairness) -> GapTile:
    now, best = fair.as_decided, fair.at_best_threshold
    value, pair = now.gaps[gap], now.widest_pair(gap)
    tile = GapTile(
        gap.page_title, score(value), best.gaps[gap] if best else None, pair, None, False
    )
    limit = gap.limit(fair.view.task.settings.alerts) if gap.limit else None
    if limit is None or value is None:
        return tile
    # 0.16 / 0.2 is a rounding error under 0.8.
    value = round(value, 9)
    name = f"the limit of {limit:g}"
    if gap.lower_is_worse:
        name += ", the four-fifths rule" if limit == _FOUR_FIFTHS else ""
        is_past, is_clear = value < limit, pair is not None and pair.high < limit
    else:
        is_past, is_clear = value > limit, pair is not None and pair.low > limit
    standing = f"Past {name}" if is_past else f"Within {name}"
    standing += ", but that may be chance." if is_past and not is_clear else "."
    value_text = beside_limit(value, limit)
    return tile._replace(value=value_text, standing=standing, is_clearly_past=is_clear)


def _rate(rate: GroupRate, now: GroupFigures, group: int, best: GroupFigures | None) -> RateFigure:
    value, interval = now.rate(rate, group), now.interval(rate, group)
    interval_text = None if interval is None else written(interval, rate.format)
    at_best = None
    if best is not None and (name := now.names[group]) in best.names:
        at_best = written(best.rate(rate, best.names.index(name)), rate.format)
    return RateFigure(value, interval, written(value, rate.format), interval_text, at_best)
