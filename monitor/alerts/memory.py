"""The counts that explanations are made from: the baseline's, and those since trouble began."""

from dataclasses import dataclass, field

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.rewrite import Rewrite
from monitor.counts.sparse import Counts, Rows, run_starts

_GRAINS = 6


def _coarsened(minutes: Ints, now: int) -> Ints:
    """Minutes rounded down to a grain that doubles with age, so any span takes little room."""
    starts = run_starts(minutes)
    distinct = minutes[starts]
    shifts = np.arange(1, int(now - distinct.min(initial=now)).bit_length() + 1)[:, None]
    shift = ((now >> shifts) - (distinct >> shifts) >= _GRAINS).sum(axis=0)
    return np.repeat(distinct >> shift << shift, np.diff(starts, append=len(minutes)))


@dataclass
class Memory:
    settled: Counts = field(default_factory=Counts)
    unsettled: Rows = field(default_factory=Rows)
    """Learned while something looked suspicious, and unlearned if that becomes an incident."""
    recent: Rows = field(default_factory=Rows)
    now: int = 0
    compact_size: int = 0

    def add(self, rows: Rows, learned: Rows) -> None:
        if len(rows):
            self.now = int(rows.minutes[-1])
            self.recent = Rows.concat([self.recent, rows])
            self.unsettled = Rows.concat([self.unsettled, learned])

    def baseline(self, before: int | None = None) -> Counts:
        rows = self.unsettled
        if before is not None:
            rows = rows.where(_coarsened(rows.minutes, self.now) < before)
        return self.settled + rows.counts()

    def since(self, onset: int) -> Counts:
        return self.recent.where(_coarsened(self.recent.minutes, self.now) >= onset).counts()

    def unlearn(self, onset: int, code: int) -> None:
        """Takes a slice's minutes since `onset` out of the baseline; all slices' for the model."""
        rows = self.unsettled
        tainted = _coarsened(rows.minutes, self.now) >= onset
        if code != cells.WHOLE_MODEL:
            tainted &= cells.slice_of(rows.keys) == code
        self.unsettled = rows.where(~tainted)

    def keep_since(self, onset: int | None) -> None:
        first = self.now + 1 if onset is None else onset
        rows = self.unsettled
        self.settled += rows.where(rows.minutes < first).counts()
        self.unsettled = rows.where(rows.minutes >= first)
        self.recent = self.recent.where(self.recent.minutes >= first)
        self.compact_size = min(self.compact_size, len(self.recent))
        if len(self.recent) > 2 * self.compact_size + 2000:
            self.recent, self.unsettled = (
                rows.moved_to(_coarsened(rows.minutes, self.now)).compacted()
                for rows in (self.recent, self.unsettled)
            )
            self.compact_size = len(self.recent)

    def rewrite(self, rewrite: Rewrite) -> None:
        self.settled = rewrite.counts(self.settled)
        self.unsettled, self.recent = rewrite.rows(self.unsettled), rewrite.rows(self.recent)
