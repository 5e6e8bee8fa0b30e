"""Counts over time. Minutes are counted from the epoch, and buckets are aligned to it.

The holders here change, but the counts that they hold are only ever replaced. A copy of a holder's
buckets is therefore a snapshot.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from monitor.counts import cells
from monitor.counts.remap import Remap
from monitor.counts.sparse import NO_PILE, Counts, MinuteCounts, PackedCounts, Pile, run_starts

TIMELINE_BUCKETS = 120
LARGE_BUCKET = 10_000


def bucket_width(window_minutes: int) -> int:
    return max(1, window_minutes // 60)


def first_minute(window_minutes: int, now: float) -> int:
    """The start of the oldest bucket that overlaps `(now - length, now]`."""
    width = bucket_width(window_minutes)
    return (int(now // 60) - window_minutes) // width * width


@dataclass
class Buckets(Mapping[int, Counts]):
    """Counts summed over spans of `width` minutes, by first minute. Each is in one of two dicts."""

    width: int = 1
    plain: dict[int, Counts] = field(default_factory=dict)
    packed: dict[int, PackedCounts] = field(default_factory=dict)
    """Large ones that have stopped growing. They are seldom read, and most of a model's memory."""

    def __getitem__(self, start: int) -> Counts:
        return self.plain[start] if start in self.plain else self.packed[start].counts()

    def __iter__(self) -> Iterator[int]:
        return iter(sorted([*self.plain, *self.packed]))

    def __len__(self) -> int:
        return len(self.plain) + len(self.packed)

    def copy(self) -> "Buckets":
        return Buckets(self.width, self.plain.copy(), self.packed.copy())

    def put(self, counts: MinuteCounts) -> None:
        if not len(counts):
            return
        gains = counts.summed(self.width)
        firsts = run_starts(gains.minutes)
        starts, bounds = gains.minutes[firsts].tolist(), [*firsts.tolist(), len(gains)]
        for start in self.plain.keys() - starts:
            if len(self.plain[start].keys) > LARGE_BUCKET:
                self.packed[start] = PackedCounts.of(self.plain.pop(start))
        for start, (first, end) in zip(starts, pairwise(bounds), strict=True):
            # Copies, so that no bucket keeps the others' counts in memory.
            gain = Counts(gains.keys[first:end].copy(), gains.values[first:end].copy())
            self.plain[start] = self.get(start, Counts()) + gain
            self.packed.pop(start, None)

    def take_before(self, minute: int) -> "Buckets":
        """Removes those that start earlier, and returns them."""
        return Buckets(
            self.width,
            {start: self.plain.pop(start) for start in list(self.plain) if start < minute},
            {start: self.packed.pop(start) for start in list(self.packed) if start < minute},
        )

    def by_minute(self) -> MinuteCounts:
        """Each bucket's counts, at its first minute."""
        return MinuteCounts.concat(MinuteCounts.at(*bucket) for bucket in self.items())

    def remapped(self, remap: Remap) -> "Buckets":
        return Buckets(
            self.width,
            {start: remap.counts(old) for start, old in self.plain.items()},
            {start: PackedCounts.of(remap.counts(self[start])) for start in self.packed},
        )


@dataclass
class Timeline:
    """Everything ever added, in a bounded number of buckets that double in width."""

    merged: Buckets = field(default_factory=Buckets)
    unmerged: Pile = NO_PILE
    """The latest counts. Both fields are replaced and never changed, so a copy is a snapshot."""

    def add(self, counts: MinuteCounts) -> None:
        self.unmerged += counts.of_whole_model()
        if self.unmerged.outweighs(0):
            self.merged, self.unmerged = self.buckets(), NO_PILE

    def buckets(self) -> Buckets:
        """Of the whole model's F1 counts."""
        counts = self.unmerged.counts().of_whole_model()
        if not len(counts := counts.where(cells.FOR_F1[cells.measure_of(counts.keys)])):
            return self.merged
        old, width = self.merged, self.merged.width
        minutes = np.union1d(counts.minutes, np.array(list(old), np.int64))
        while len(run_starts(minutes // width)) > TIMELINE_BUCKETS:
            width *= 2
        new = old.copy() if width == old.width else Buckets(width)
        new.put(counts if width == old.width else MinuteCounts.concat([old.by_minute(), counts]))
        return new

    def remap(self, remap: Remap) -> None:
        self.merged, self.unmerged = self.buckets().remapped(remap), NO_PILE


@dataclass
class Window:
    """A sliding window. `total` is always the sum of its buckets."""

    minutes: int
    history: Buckets
    total: Counts = field(default_factory=Counts)
    known_since: int | None = None
    """For a window added to a running monitor: the first minute that it has counts for."""

    def slide(self, counts: MinuteCounts, now: float, summed: Counts | None = None) -> None:
        """Moves the window's end to `now`, and adds those of the counts that are inside it.

        `summed` is the sum of all the counts, if the caller has it anyway.
        """
        first = first_minute(self.minutes, now)
        expired = self.history.take_before(first)
        if len(expired) > len(self.history):
            parts = list(self.history.values())
        else:
            parts = [self.total, *(-bucket for bucket in expired.values())]
        if len(counts):
            inside = counts.where(counts.minutes >= first)
            self.history.put(inside)
            parts.append(summed if summed is not None and inside is counts else inside.counts())
        self.total = Counts.sum(parts)
        if self.known_since is not None and self.known_since <= first:
            self.known_since = None

    def remap(self, remap: Remap) -> None:
        self.history, self.total = self.history.remapped(remap), remap.counts(self.total)
