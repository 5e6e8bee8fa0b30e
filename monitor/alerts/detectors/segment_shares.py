"""Drift in where predictions come from: a segment value's share of them has risen far.

When one value's share falls, another's rises, if only that of `(missing)`. The share that is out of
distribution is such a share too, but is held to the tolerance of classes.

A model has many more slices than classes, so thin minutes are gathered until they hold enough
predictions, and are then tested as the last of them.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.batch import MinuteBatch, ModelContext
from monitor.alerts.detectors.shares import ShareDetector
from monitor.alerts.incidents import Alert, Description
from monitor.alerts.reference import ReferenceCounts
from monitor.alerts.rule import Rule
from monitor.alerts.scanner import Scanner
from monitor.arrays import Floats
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap, Renumbering
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import Slice
from monitor.names import INSIDE, OOD, OTHER, OUTSIDE, VERSION, slice_name
from monitor.scores.classes import ratio
from monitor.stored.alerts import StoredReferenceCounts, StoredScanner
from monitor.stored.base import Stored
from monitor.stored.counts import StoredCounts

_LISTED = 3


class StoredSliceShares(Stored):
    scanner: StoredScanner
    reference: StoredReferenceCounts
    held: StoredCounts
    predictions: int


@dataclass
class SliceShares(ShareDetector):
    """A stream is a slice, under its code."""

    stored_as = StoredSliceShares
    needs_slices = True

    held: Counts = field(default_factory=Counts)
    """The counts of the step that is being gathered."""
    predictions: int = 0
    """All so far, which says where steps end."""

    @abstractmethod
    def _has_anything_to_watch(self, model: ModelContext) -> bool: ...

    @abstractmethod
    def _codes(self, model: ModelContext) -> list[int]: ...

    def update(self, batch: MinuteBatch, model: ModelContext) -> Iterator[int]:
        if self._has_anything_to_watch(model):
            for part in self._gathered(batch).split(len(model.slices)):
                yield from super().update(part, model)

    def _gathered(self, batch: MinuteBatch) -> MinuteBatch:
        running = self.predictions + batch.table(Measure.PREDICTIONS, 1).ravel().cumsum()
        steps = np.r_[self.predictions, running] // tuning.SHARE_STEP
        lasts, self.predictions = np.flatnonzero(np.diff(steps)), int(running[-1])
        counts = batch.counts.where(batch.measure_of_count != int(Measure.PREDICTED))
        counts = MinuteCounts.concat([MinuteCounts.at(int(batch.minutes[0]), self.held), counts])
        ends = batch.minutes[lasts]
        places = ends.searchsorted(counts.minutes)
        is_due = places < len(ends)
        self.held = counts.where(~is_due).counts()
        return MinuteBatch(counts.where(is_due).moved_to(ends[places[is_due]]).summed())

    def _shares(self, batch: MinuteBatch, model: ModelContext) -> tuple[Floats, Floats]:
        table = batch.table(Measure.PREDICTIONS, len(model.slices))[:, :, 0]
        hits, codes = np.zeros_like(table), self._codes(model)
        hits[:, codes] = table[:, codes].clip(0, table[:, :1])
        return hits, table[:, WHOLE_MODEL]

    def _name_of(self, stream: int, model: ModelContext) -> str:
        return "predictions with {}={}".format(*model.slices[stream])

    def _moves(self, model: ModelContext) -> list[tuple[Slice, float, float]]:
        """The slices that rose, the furthest first, with their shares before and now."""
        sides = self.reference.baseline, self.reference.since(self.onset)
        totals = (own.by_slice(Measure.PREDICTIONS, len(model.slices)) for own in sides)
        before, now = (np.fmax(ratio(own, own[WHOLE_MODEL]), 0).tolist() for own in totals)
        codes = sorted(self._codes(model), key=lambda code: before[code] - now[code])
        least = (now[codes[0]] - before[codes[0]]) / 2
        risen = [codes[0], *(own for own in codes[1:_LISTED] if now[own] - before[own] > least)]
        return [(model.slices[code], before[code], now[code]) for code in risen]

    def remap(self, remap: Remap) -> None:
        if np.isin(self.scanner.cusums.triggers(), remap.slices.freed).any():
            self.scanner.cusums.clear_rows(WHOLE_MODEL)
        self.scanner.renumber(Renumbering(), remap.slices)
        self.reference.remap(remap)
        self.held = remap.counts(self.held)

    def needed_slices(self) -> list[int]:
        return self.scanner.cusums.triggers()

    def dump(self) -> StoredSliceShares:
        return StoredSliceShares(
            scanner=self.scanner.dump(),
            reference=self.reference.dump(),
            held=self.held.dump(),
            predictions=self.predictions,
        )

    @classmethod
    def load(cls, stored: StoredSliceShares) -> Self:
        return cls(
            Scanner.load(stored.scanner),
            ReferenceCounts.load(stored.reference),
            Counts.load(stored.held),
            stored.predictions,
        )


class SegmentShares(SliceShares):
    name = "segment_shares"

    def _has_anything_to_watch(self, model: ModelContext) -> bool:
        return bool(self._codes(model))

    def _codes(self, model: ModelContext) -> list[int]:
        return [
            code
            for code, (segment, value) in enumerate(model.slices)
            if segment not in ("", VERSION, OOD) and value != OTHER
        ]

    def take_baseline(self, counts: Counts, model: ModelContext) -> None:
        """A test set seldom has production's segments, let alone their shares."""

    def _rule(self, model: ModelContext) -> Rule:
        rule = super()._rule(model)
        # A segment can tell working days from weekends.
        tolerance = tuning.SEGMENT_TOLERANCES * rule.tolerance
        return replace(rule, tolerance=tolerance, longest_rhythm=tuning.WEEK)

    def _describe(self, alert: Alert, model: ModelContext) -> Description:
        moves = self._moves(model)
        listed = ", ".join(f"{slice_name(*part)} from {a:.0%} to {b:.0%}" for part, a, b in moves)
        shares = [
            {"segment": name, "segment_value": value, "before": before, "now": now}
            for (name, value), before, now in moves
        ]
        return Description(
            self.onset, f"The mix of segments changed: {listed}.", {"segment_shares": shares}
        )


class OodShare(SliceShares):
    name = "ood_share"

    def _has_anything_to_watch(self, model: ModelContext) -> bool:
        return INSIDE in model.slices or OUTSIDE in model.slices

    def _codes(self, model: ModelContext) -> list[int]:
        return [model.slices.index(OUTSIDE)] if OUTSIDE in model.slices else []

    def take_baseline(self, counts: Counts, model: ModelContext) -> None:
        if INSIDE in model.slices and len(counts.of_slice(model.slices.index(INSIDE))):
            super().take_baseline(counts, model)

    def _describe(self, alert: Alert, model: ModelContext) -> Description:
        [(_, before, now)] = self._moves(model)
        summary = (
            f"The share of traffic that is out of distribution rose from {before:.0%} to {now:.0%}."
        )
        return Description(self.onset, summary, {"ood_share": {"before": before, "now": now}})
