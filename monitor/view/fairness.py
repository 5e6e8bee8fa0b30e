"""A binary model's groups side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from monitor.arrays import Ints
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.tally import Slice
from monitor.metrics.fairness import GAPS, RATES, GroupGap, GroupRate
from monitor.metrics.score_quality import BEST_THRESHOLD, best_thresholds
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.values import SliceScores
from monitor.metrics.withheld import Figures
from monitor.scores.classes import defined
from monitor.scores.fairness import Groups, gap_interval, is_group, ratio_interval
from monitor.scores.intervals import BoundedScores
from monitor.tasks.base import Task


class SlicedModel(Protocol):
    name: str
    task: Task
    slices: list[Slice]


class WidestPair(NamedTuple):
    """The two groups that a gap is between, and its interval."""

    rate: GroupRate
    lowest: str
    highest: str
    low: float
    high: float


@dataclass(frozen=True)
class GroupFigures:
    """The rates of one segment's values, and the gaps between those that are large enough."""

    names: Sequence[str]
    groups: Groups
    labeled: list[int]
    """Events, whatever their weights."""
    min_group_size: int

    @cached_property
    def in_gaps(self) -> list[bool]:
        sizes = zip(self.names, self.labeled, strict=True)
        return [is_group(name) and labeled >= self.min_group_size for name, labeled in sizes]

    @cached_property
    def rates(self) -> dict[GroupRate, BoundedScores]:
        return {rate: rate.compute(self.groups) for rate in RATES}

    @cached_property
    def gaps(self) -> dict[GroupGap, float | None]:
        compared = self.groups.where(np.array(self.in_gaps, np.bool_))
        return {gap: defined(gap.compute(compared)) for gap in GAPS}

    def widest_pair(self, gap: GroupGap) -> WidestPair | None:
        """Its interval is of the widest gap between any two groups, whichever those truly are."""
        rates = [rate for rate in RATES if rate.key in gap.rates]
        if not rates or self.gaps[gap] is None:
            return None
        pairs = []
        for rate in rates:
            scores = self.rates[rate]
            groups = np.flatnonzero(self.in_gaps & ~np.isnan(scores.value))
            compared = BoundedScores(*(part[groups] for part in scores))
            ends = (ratio_interval if gap.lower_is_worse else gap_interval)(compared)
            extremes = compared.value.argmin(), compared.value.argmax()
            lowest, highest = (self.names[groups[place]] for place in extremes)
            pairs.append((np.ptp(compared.value), WidestPair(rate, lowest, highest, *ends)))
        _, widest = max(pairs, key=lambda entry: entry[0])
        low, high = np.max([(pair.low, pair.high) for _, pair in pairs], axis=0).tolist()
        return widest._replace(low=low, high=high)

    def rate(self, rate: GroupRate, group: int) -> float | None:
        return defined(self.rates[rate].value[group])

    def interval(self, rate: GroupRate, group: int) -> list[float] | None:
        if self.rate(rate, group) is None:
            return None
        return [float(self.rates[rate].low[group]), float(self.rates[rate].high[group])]


@dataclass(frozen=True)
class SegmentFairness:
    """One segment over one span: as the model decided, and as its best threshold would have."""

    segment: str
    view: SlicedModel
    whole: SliceScores
    """The whole model's row over the same span."""
    rows: Ints
    """The groups' rows of the same counts."""

    @cached_property
    def as_decided(self) -> GroupFigures:
        counts = self.whole.counts
        groups = Groups.of(counts.weight, counts.positive, counts.pooled)
        return self._figures(self.rows, groups, counts.labeled)

    @property
    def best_threshold(self) -> float | None:
        return self.whole.value(BEST_THRESHOLD)

    @cached_property
    def at_best_threshold(self) -> GroupFigures | None:
        """Of the groups that have scores."""
        if self.best_threshold is None:
            return None
        counts, scores = self.whole.counts, self.whole.counts.histograms
        table = scores.at_threshold(int(best_thresholds(counts).bins[self.whole.row]))
        groups = Groups(scores.all_positives + scores.all_negatives, table.tp, table.fp, table.fn)
        if squares := self.whole.counts.positive.squares:
            # Bins keep no squares, so every event is taken to be of the typical weight.
            heavy = squares.typical_weight
            scaled = (heavy * part for part in (groups.labeled, table.tp, table.fp, table.fn))
            groups = replace(groups, squares=Groups(*scaled), typical_weight=heavy)  # type: ignore[arg-type]
        rows = self.rows[counts.has_scores[self.rows]]
        return self._figures(rows, groups, counts.events.total(Measure.SCORES))

    def _figures(self, rows: Ints, by_row: Groups, labeled: Ints) -> GroupFigures:
        names = [self.view.slices[self.whole.counts.codes[row]][1] for row in rows.tolist()]
        least = self.view.task.settings.min_group_size
        return GroupFigures(names, by_row.where(rows), labeled[rows].tolist(), least)


def compared_segments(view: SlicedModel) -> list[str]:
    if view.task.average != "binary":
        return []
    return list(dict.fromkeys(view.task.settings.fairness_segments))


def fairness(view: SlicedModel, counts: SliceCounts, span: str) -> list[SegmentFairness]:
    """`counts` must have a row over the span for the whole model and for each group."""
    groups: dict[str, list[int]] = {segment: [] for segment in compared_segments(view)}
    if not groups:
        return []
    row_of = {counts.codes[row]: row for row, name in enumerate(counts.spans) if name == span}
    for code, row in row_of.items():
        segment, _ = view.slices[code]
        if segment in groups and counts.labeled[row]:
            groups[segment].append(row)
    whole = SliceScores(counts, row_of[WHOLE_MODEL])
    # A gap that left out one group would be too narrow.
    withheld = counts.withholds(Figures.CORRECTNESS)
    return [
        SegmentFairness(segment, view, whole, np.array(rows, np.int64))
        for segment, rows in groups.items()
        if rows and not withheld[rows].any()
    ]
