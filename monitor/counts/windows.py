"""Counts over time. Minutes are counted from the epoch, and buckets are aligned to it.

The holders here change, but the counts that they hold are only ever replaced. A copy of a holder's
dict of buckets is therefore a snapshot.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from monitor.counts import cells
from monitor.counts.remap import Remap
from monitor.counts.sparse import NO_PILE, Counts, MinuteCounts, Pile, run_starts

TIMELINE_BUCKETS = 120


def bucket_width(window_minutes: int) -> int:
    return max(1, window_minutes // 60)


def first_minute(window_minutes: int, now: float) -> int:
    """The start of the oldest bucket that overlaps `(now - length, now]`."""
    width = bucket_width(window_minutes)
    return (int(now // 60) - window_minutes) // width * width


@dataclass
class Buckets:
    """Counts summed over spans of `width` minutes."""

    width: int = 1
    buckets: dict[int, Counts] = field(default_factory=dict)
    """By first minute."""

    def put(self, counts: MinuteCounts) -> None:
        if not len(counts):
            return
        gains = counts.summed(self.width)
        bounds = [*run_starts(gains.minutes).tolist(), len(gains)]
        for first, end in pairwise(bounds):
            # Copies, so that no bucket keeps the others' counts in memory.
            gain = Counts(gains.keys[first:end].copy(), gains.values[first:end].copy())
            start = int(gains.minutes[first])
            self.buckets[start] = self.buckets[start] + gain if start in self.buckets else gain

    def by_minute(self) -> MinuteCounts:
        """Each bucket's counts, at its first minute."""
        return MinuteCounts.concat(MinuteCounts.at(*bucket) for bucket in self.buckets.items())

    def remap(self, remap: Remap) -> None:
        self.buckets = {start: remap.counts(old) for start, old in self.buckets.items()}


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
        minutes = np.union1d(counts.minutes, np.array(list(old.buckets), np.int64))
        while len(run_starts(minutes // width)) > TIMELINE_BUCKETS:
            width *= 2
        new = Buckets(width, dict(old.buckets) if width == old.width else {})
        new.put(counts if width == old.width else MinuteCounts.concat([old.by_minute(), counts]))
        return new

    def remap(self, remap: Remap) -> None:
        self.merged, self.unmerged = replace(self.buckets()), NO_PILE
        self.merged.remap(remap)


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
        first, buckets = first_minute(self.minutes, now), self.history.buckets
        expired = [buckets.pop(start) for start in list(buckets) if start < first]
        if sum(map(len, expired)) > sum(map(len, buckets.values())):
            parts = list(buckets.values())
        else:
            parts = [self.total, *(-bucket for bucket in expired)]
        if len(counts):
            inside = counts.where(counts.minutes >= first)
            self.history.put(inside)
            parts.append(summed if summed is not None and inside is counts else inside.counts())
        self.total = Counts.sum(parts)
        if self.known_since is not None and self.known_since <= first:
            self.known_since = None

    def remap(self, remap: Remap) -> None:
        self.history.remap(remap)
        self.total = remap.counts(self.total)
