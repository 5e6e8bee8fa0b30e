"""The labeled counts of a model's versions over time, from when it first has two.

They are kept in strata, each of which begins on the hour, or where a version's labels began, paused
or ended. Old strata are joined to their neighbors, but not across such a change, so two versions
can be compared over just the time in which both ran. Late labels and corrections reach their own
stratum. Where versions began together, their first minute is a stratum that is kept for good, since
it says which is on trial. Fields are replaced and never changed, so a shallow copy is a snapshot.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import NO_COUNTS, Counts, MinuteCounts

_MOST_STRATA, _MOST_UNMERGED = 96, 20_000
_PAUSE_MINUTES, _PAUSE_LABELS = 10, 10
"""A version has paused when it lacks so many labels that it would have had, for so long."""
_TOGETHER_MINUTES = 1
"""Two versions that start at one moment can have their first labels in neighboring minutes."""


class Stint(NamedTuple):
    """The minutes of a version's first label and of its last."""

    first: int
    last: int


@dataclass
class VersionCounts:
    runs: dict[int, Stint] = field(default_factory=dict)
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
        for code, part in labels.split_by(cells.slice_of(labels.keys)):
            minutes = [*self.runs.get(code, ()), int(part.minutes.min()), int(part.minutes.max())]
            self.runs = self.runs | {code: Stint(min(minutes), max(minutes))}
        is_kept = is_of_version | (measures == Measure.BY_VERSION) | (measures == Measure.DUELS)
        self.unmerged = MinuteCounts.concat([self.unmerged, counts.where(is_kept)])
        if len(self.unmerged) > _MOST_UNMERGED:
            # The latest minutes cannot show yet whether a version has stopped.
            before = min(mature_before, int(self.unmerged.minutes.max()) - _PAUSE_MINUTES)
            self.merged = self.strata(before)
            self.unmerged = self.unmerged.where(self.unmerged.minutes >= before).summed()

    def note_only_version(self, code: int, minute: int) -> None:
        """Its counts are not kept while it is alone, but it is older than whichever comes next."""
        if not self.runs:
            self.runs = {code: Stint(minute, minute)}

    def began_together(self, one: int, other: int) -> list[int] | None:
        """If they did, the labels that each had in the first minute by which both had begun."""
        earlier, later = sorted(self.runs[code].first for code in (one, other))
        if later - earlier > _TOGETHER_MINUTES:
            return None
        counts = self.merged.get(later, Counts())
        counts += self.unmerged.where(self.unmerged.minutes == later).counts()
        return [counts.of_slice(code).total(Measure.LABELED) for code in (one, other)]

    def _joint_starts(self) -> Ints:
        firsts = pairwise(sorted(run.first for run in self.runs.values()))
        found = [later for earlier, later in firsts if later - earlier <= _TOGETHER_MINUTES]
        return np.array(found[-_MOST_STRATA // 4 :], np.int64)

    def strata(self, before: float) -> dict[int, Counts]:
        counts = self.unmerged.where(self.unmerged.minutes < before)
        if not len(counts):
            return self.merged
        hours = np.unique(counts.minutes // 60 * 60)
        is_new = (hours > max(self.merged, default=0)) | (hours < min(self.merged, default=0))
        starts = np.unique(np.array([*self.merged, *hours[is_new], *self._changes()], np.int64))
        strata = dict(self.merged)
        for start, new in counts.split_by(starts[starts.searchsorted(counts.minutes, "right") - 1]):
            strata[start] = strata.get(start, Counts()) + new.counts()
        return self._thinned(dict(sorted(strata.items())))

    def _changes(self) -> Iterator[int]:
        """The minutes at which a version's labels began, paused, came back or ended."""
        for run in self.runs.values():
            yield from (run.first, run.last + 1)
        yield from (self._joint_starts() + 1).tolist()
        labels = self.unmerged.where(cells.measure_of(self.unmerged.keys) == Measure.LABELED)
        for _, part in labels.split_by(cells.slice_of(labels.keys)):
            minutes = np.union1d(part.minutes, labels.minutes.min() - 1)
            gaps = np.diff(minutes) - 1
            missed = gaps * part.values.sum() / (minutes[-1] - minutes[0])
            is_pause = (gaps >= _PAUSE_MINUTES) & (missed >= _PAUSE_LABELS)
            yield from (*(minutes[:-1][is_pause] + 1).tolist(), *minutes[1:][is_pause].tolist())

    def _thinned(self, strata: dict[int, Counts]) -> dict[int, Counts]:
        if len(strata) <= _MOST_STRATA:
            return strata
        starts, width = np.array(list(strata)), 120
        while len(np.unique(starts // width)) > _MOST_STRATA // 2:
            width *= 2
        is_absent = self._absences(strata)
        begins = (np.diff(starts // width) != 0) | (is_absent[1:] != is_absent[:-1]).any(axis=1)
        is_kept = np.isin(starts, joint_starts := self._joint_starts())
        groups = np.split(starts, np.flatnonzero(begins | is_kept[1:] | is_kept[:-1]) + 1)
        lasting = [group for group in groups[:-_MOST_STRATA] if group[0] in joint_starts]
        groups = lasting + groups[-_MOST_STRATA:]
        return {int(run[0]): Counts.sum(strata[start] for start in run.tolist()) for run in groups}

    def _absences(self, strata: dict[int, Counts]) -> Bools:
        """By stratum and version, whether it is outside the version's run or in a pause of it."""
        starts, codes = np.array(list(strata))[:, None], list(self.runs)
        firsts, lasts = np.array(list(self.runs.values()), np.int64).reshape(-1, 2).T
        size = max(codes, default=0) + 1
        by_slice = (part.where(cells.slice_of(part.keys) < size) for part in strata.values())
        labels = np.array([part.by_slice(Measure.LABELED, size)[codes] for part in by_slice])
        is_inside = (starts >= firsts) & (starts <= lasts)
        of_model = labels.sum(axis=1, keepdims=True) * is_inside
        expected = of_model * labels.sum(axis=0) / np.maximum(of_model.sum(axis=0), 1)
        return np.asarray(~is_inside | ((labels == 0) & (expected >= _PAUSE_LABELS)))

    def remap(self, remap: Remap) -> None:
        self.merged = {start: remap.counts(counts) for start, counts in self.merged.items()}
        self.unmerged = remap.minute_counts(self.unmerged)
        moved = {remap.slices.code(code): run for code, run in self.runs.items()}
        self.runs = {code: run for code, run in moved.items() if code != FREED}
