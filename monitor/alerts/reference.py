"""The counts behind a baseline, and those since trouble began. Explanations are made from them.

It is told whatever its detector's scanner learns, commits and discards, so the baseline that is
shown is the one that is tested. `recent` has every count since the earliest minute at which an
alert began or could yet begin. Fields are replaced and never changed, so a shallow copy is a
snapshot.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitor.alerts.batch import MinuteBatch
from monitor.alerts.streams import StreamCounts
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts, run_starts
from monitor.stored.alerts import StoredReferenceCounts

# The spans of each length. Fewer would not show which slices have their errors together.
_GRAINS = 24
_COMPACT_FROM = 2000


def _coarsened(minutes: Ints, now: int) -> Ints:
    """Minutes rounded down to a grain that doubles with age, so any span takes little room."""
    starts = run_starts(minutes)
    distinct = minutes[starts]
    shifts = np.arange(1, int(now - distinct.min(initial=now)).bit_length() + 1)[:, None]
    shift = ((now >> shifts) - (distinct >> shifts) >= _GRAINS).sum(axis=0)
    return np.repeat(distinct >> shift << shift, np.diff(starts, append=len(minutes)))


@dataclass
class ReferenceCounts:
    baseline: Counts = field(default_factory=Counts)
    pending: Counts = field(default_factory=Counts)
    by_slice: Counts = field(default_factory=Counts)
    """Every slice's F1 counts, without classes, over just the minutes of the model's baseline.

    Each slice's own baseline covers a time of its own, so only these can give its usual share.
    """
    pending_by_slice: Counts = field(default_factory=Counts)
    recent: MinuteCounts = field(default_factory=MinuteCounts)
    latest_minute: int = 0
    compact_size: int = 0
    """The size of `recent` when it was last compacted."""

    def add(self, batch: MinuteBatch, start: int, stop: int, learned: StreamCounts | None) -> None:
        """Adds the steps `start:stop`, of which the scanner has learned these cells, if any."""
        span = batch.span(start, stop)
        counts = batch.counts[span]
        self.latest_minute = int(batch.minutes[stop - 1])
        self.recent = MinuteCounts.concat([self.recent, counts])
        if learned is None or not len(learned.steps):
            return
        steps, slices = batch.step_of_count[span] - start, batch.slice_of_count[span]
        is_learned = np.zeros((stop - start, max(slices.max(), learned.rows.max()) + 1), np.bool_)
        is_learned[learned.steps, learned.rows] = True
        self.pending += counts.where(is_learned[steps, slices]).counts()
        of_model = counts.where(is_learned[steps, WHOLE_MODEL])
        self.pending_by_slice += without_classes(of_model.keys, of_model.values)

    def add_minutes(self, batch: MinuteBatch, start: int, stop: int, learned: StreamCounts) -> None:
        """As `add`, for a scanner whose one row learns all of a minute's counts or none."""
        span = batch.span(start, stop)
        self.add(batch, start, stop, None)
        if len(learned.steps):
            is_learned = np.zeros(stop - start, np.bool_)
            is_learned[learned.steps] = True
            self.pending += (
                batch.counts[span].where(is_learned[batch.step_of_count[span] - start]).counts()
            )

    def commit(self, codes: Ints) -> None:
        is_chosen = np.isin(cells.slice_of(self.pending.keys), codes)
        self.baseline += self.pending.where(is_chosen)
        if WHOLE_MODEL in codes:
            self.by_slice += self.pending_by_slice
        self.discard(codes)

    def discard(self, codes: Ints) -> None:
        self.pending = _without(self.pending, codes)
        if WHOLE_MODEL in codes:
            self.pending_by_slice = Counts()

    def replace_baseline(self, codes: Ints, level: Counts) -> None:
        self.discard(codes)
        self.baseline = _without(self.baseline, codes) + level - _without(level, codes)
        if WHOLE_MODEL in codes:
            self.by_slice = without_classes(level.keys, level.values)

    def since(self, onset: int) -> Counts:
        return self.over_time_since(onset).counts()

    def over_time_since(self, onset: int) -> MinuteCounts:
        """By the minute at first, and by ever longer spans further back."""
        minutes = _coarsened(self.recent.minutes, self.latest_minute)
        return self.recent.moved_to(minutes).where(minutes >= onset)

    def keep_since(self, onset: int | None) -> None:
        """No alert can begin before `onset` any more; with None, at any minute so far."""
        first = self.latest_minute + 1 if onset is None else onset
        recent = self.recent.where(self.recent.minutes >= first)
        self.compact_size = min(self.compact_size, len(recent))
        if len(recent) > 2 * self.compact_size + _COMPACT_FROM:
            recent = recent.moved_to(_coarsened(recent.minutes, self.latest_minute)).summed()
            self.compact_size = len(recent)
        self.recent = recent

    def remap(self, remap: Remap) -> None:
        """A freed slice's baseline goes with it, as it does in the scanner."""
        self.baseline, self.pending = (
            remap.counts(_without(own, remap.slices.freed)) for own in (self.baseline, self.pending)
        )
        self.by_slice = remap.counts(self.by_slice)
        self.pending_by_slice = remap.counts(self.pending_by_slice)
        self.recent = remap.minute_counts(self.recent)

    def dump(self) -> StoredReferenceCounts:
        return StoredReferenceCounts(
            baseline=self.baseline.dump(),
            pending=self.pending.dump(),
            by_slice=self.by_slice.dump(),
            pending_by_slice=self.pending_by_slice.dump(),
            recent=self.recent.dump(),
            latest_minute=self.latest_minute,
            compact_size=self.compact_size,
        )

    @classmethod
    def load(cls, stored: StoredReferenceCounts) -> Self:
        return cls(
            Counts.load(stored.baseline),
            Counts.load(stored.pending),
            Counts.load(stored.by_slice),
            Counts.load(stored.pending_by_slice),
            MinuteCounts.load(stored.recent),
            stored.latest_minute,
            stored.compact_size,
        )


def without_classes(keys: Ints, values: Ints) -> Counts:
    """The F1 counts, summed over classes."""
    # A square's digits are in its details, which are summed over here too.
    values = values * ~np.isin(cells.measure_of(keys), list(cells.EXTRA_SQUARES.values()))
    sums = np.zeros((int(keys.max(initial=0)) >> cells.MEASURE_SHIFT) + 1, np.int64)
    np.add.at(sums, keys >> cells.MEASURE_SHIFT, values)
    found = sums.nonzero()[0]
    summed = Counts(found << cells.MEASURE_SHIFT, sums[found])
    return summed.where(cells.FOR_F1[cells.measure_of(summed.keys)])


def _without(counts: Counts, codes: Ints) -> Counts:
    return counts.where(~np.isin(cells.slice_of(counts.keys), codes))
