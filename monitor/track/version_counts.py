"""The labeled counts of a model's versions over time, from when it first has two.

They are kept in strata, each of which begins on the hour or where a version began. Old strata are
joined to their neighbors, but never across the time at which a version began or ended, so any two
versions can be compared over just the time in which both ran. Late labels and corrections reach
their own stratum. Fields are replaced and never changed, so a shallow copy is a snapshot.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import NO_COUNTS, Counts, MinuteCounts
from monitor.stored.track import StoredVersionCounts

_MOST_STRATA, _MOST_UNMERGED = 96, 20_000


class Run(NamedTuple):
    """The minutes of a version's first label and of its last."""

    first: int
    last: int


@dataclass
class VersionCounts:
    runs: dict[int, Run] = field(default_factory=dict)
    """By slice."""
    merged: dict[int, Counts] = field(default_factory=dict)
    """By each stratum's first minute, in order."""
    unmerged: MinuteCounts = NO_COUNTS
    """The latest counts, and all that are not mature."""

    def add(self, counts: MinuteCounts, versions: Ints, mature_before: float) -> None:
        """`versions` are the model's slices that are."""
        slices, measures = cells.slice_of(counts.keys), cells.measure_of(counts.keys)
        is_of_version = np.isin(slices, versions) & cells.FOR_F1[measures]
        labels = counts.where(is_of_version & (measures == Measure.LABELED) & (counts.values > 0))
        for code, own in labels.split_by(cells.slice_of(labels.keys)):
            minutes = [*self.runs.get(code, ()), int(own.minutes.min()), int(own.minutes.max())]
            self.runs = self.runs | {code: Run(min(minutes), max(minutes))}
        is_kept = is_of_version | (measures == Measure.BY_VERSION) | (measures == Measure.DUELS)
        self.unmerged = MinuteCounts.concat([self.unmerged, counts.where(is_kept)])
        if len(self.unmerged) > _MOST_UNMERGED and self.unmerged.minutes.min() < mature_before:
            self.merged = self.strata(mature_before)
            self.unmerged = self.unmerged.where(self.unmerged.minutes >= mature_before).summed()

    def strata(self, mature_before: float) -> dict[int, Counts]:
        counts = self.unmerged.where(self.unmerged.minutes < mature_before)
        if not len(counts):
            return self.merged
        newest, firsts = max(self.merged, default=0), [run.first for run in self.runs.values()]
        hours = np.unique(counts.minutes // 60 * 60)
        is_new = (hours > newest) | (hours < min(self.merged, default=0))
        starts = np.unique(np.array([*self.merged, *hours[is_new], *firsts], np.int64))
        strata = dict(self.merged)
        for start, own in counts.split_by(starts[starts.searchsorted(counts.minutes, "right") - 1]):
            strata[start] = strata.get(start, Counts()) + own.counts()
        return self._thinned(dict(sorted(strata.items())))

    def _thinned(self, strata: dict[int, Counts]) -> dict[int, Counts]:
        if len(strata) <= _MOST_STRATA:
            return strata
        starts = np.array(list(strata))
        firsts, lasts = np.array(list(self.runs.values()), np.int64).reshape(-1, 2).T
        is_edge = np.isin(starts, firsts) | np.isin(
            np.arange(len(starts)), starts.searchsorted(lasts, "right")
        )
        width = 120
        while len(np.unique(starts // width)) > _MOST_STRATA // 2:
            width *= 2
        begins = is_edge | (np.diff(starts // width, prepend=-1 << 62) != 0)
        groups = np.split(starts, np.flatnonzero(begins)[1:])
        thinned = {
            int(own[0]): Counts.sum(strata[start] for start in own.tolist()) for own in groups
        }
        return dict(list(thinned.items())[-_MOST_STRATA:])

    def remap(self, remap: Remap) -> None:
        self.merged = {start: remap.counts(own) for start, own in self.merged.items()}
        self.unmerged = remap.minute_counts(self.unmerged)
        moved = {remap.slices.code(code): run for code, run in self.runs.items()}
        self.runs = {code: run for code, run in moved.items() if code != FREED}

    def dump(self) -> StoredVersionCounts:
        return StoredVersionCounts(
            runs={code: (run.first, run.last) for code, run in self.runs.items()},
            merged={start: own.dump() for start, own in self.merged.items()},
            unmerged=self.unmerged.dump(),
        )

    @classmethod
    def load(cls, stored: StoredVersionCounts) -> Self:
        return cls(
            {code: Run(*run) for code, run in stored.runs.items()},
            {start: Counts.load(own) for start, own in stored.merged.items()},
            MinuteCounts.load(stored.unmerged),
        )
