"""How readily each of a model's samples gives way to `limits.series`."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts.cells import WHOLE_MODEL
from monitor.metrics.classes import CLASSES
from monitor.metrics.metric import Breakdown, Metric
from monitor.metrics.slice_counts import SliceCounts
from monitor.settings.models import Detail
from monitor.view.model import ModelView
from monitor.view.series.samples import LabelValues, RowLabels


class Tier(IntEnum):
    """Higher tiers are left out first."""

    ALWAYS = 0
    MODEL = 1
    MODEL_CLASSES = 2
    SEGMENTS = 3
    SEGMENT_CLASSES = 4


OF_WHOLE_MODEL = Tier.MODEL, Tier.MODEL_CLASSES
LAST_TIERS = dict(zip(get_args(Detail), Tier, strict=True))
"""For each value of the setting `detail`."""


class TierRows(NamedTuple):
    """Which of a metric's values belong to one tier, and their labels."""

    chosen: Ints
    labels: RowLabels


class TierPlacer:
    """Divides the rows of a model's counts, and the entries of each breakdown, among the tiers."""

    def __init__(self, view: ModelView, counts: SliceCounts) -> None:
        self._view, self.counts = view, counts
        self._is_whole: Bools = np.array(counts.codes) == WHOLE_MODEL
        self._labels = [
            (view.name, *view.slices[code], window)
            for code, window in zip(counts.codes, counts.spans, strict=True)
        ]
        self._placed: dict[tuple[Tier, Breakdown | None], TierRows] = {}

    def place(self, metric: Metric, tier: Tier) -> TierRows | None:
        """Those of the metric's values that are in the tier, if any are."""
        if not self._is_in(metric, tier):
            return None
        if (tier, metric.by) not in self._placed:
            self._placed[tier, metric.by] = self._tier_rows(tier, metric.by)
        placed = self._placed[tier, metric.by]
        return placed if len(placed.chosen) else None

    def _is_in(self, metric: Metric, tier: Tier) -> bool:
        if metric.always_exported:
            return tier == Tier.ALWAYS
        if metric.by is CLASSES:
            if tier == Tier.SEGMENT_CLASSES:
                return metric.exported_for_segments and self._has_few_classes
            return tier == Tier.MODEL_CLASSES
        return tier == Tier.MODEL or (tier == Tier.SEGMENTS and metric.exported_for_segments)

    @cached_property
    def _has_few_classes(self) -> bool:
        known = self._view.known_classes([WHOLE_MODEL])
        return int(known[0]) <= self._view.snapshot.settings.limits.segment_class_series

    def _in_tier(self, tier: Tier) -> Bools:
        if tier == Tier.ALWAYS:
            return np.ones(self.counts.size, np.bool_)
        return self._is_whole if tier in OF_WHOLE_MODEL else ~self._is_whole

    def _tier_rows(self, tier: Tier, by: Breakdown | None) -> TierRows:
        labels = self._labels
        if by is None:
            rows = self._in_tier(tier).nonzero()[0]
            return TierRows(rows, RowLabels(lambda: [labels[row] for row in rows.tolist()]))
        entries = self.counts.part(by.entries)
        index = self._in_tier(tier)[entries.rows].nonzero()[0]

        def entry_labels() -> list[LabelValues]:
            pairs = zip(entries.rows[index].tolist(), entries.codes[index].tolist(), strict=True)
            return [(*labels[row], entries.names[code]) for row, code in pairs]

        return TierRows(index, RowLabels(entry_labels))
