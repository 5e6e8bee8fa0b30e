"""One kind of a model's counts, traffic or labels: in all, in windows, and awaiting detectors."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts.baseline import ARM_AT
from monitor.counts.rewrite import Rewrite
from monitor.counts.sparse import Counts, Rows
from monitor.counts.windows import Backlog, Window, bucket_width, first_minute

# Further from the epoch than any time that an event can have.
_FOREVER = 1e15
_FEW_MINUTES = 10
_LARGE, _MOST_FLUSHES = 20_000, 20


def _bounded(time: float) -> float:
    return min(max(time, -_FOREVER), _FOREVER)


class Total(NamedTuple):
    """Counts that whoever reads them finishes adding up."""

    settled: Counts
    fresh: Sequence[Rows] = ()
    first: float = -_FOREVER
    last: float = _FOREVER

    def counts(self) -> Counts:
        rows = Rows.concat(self.fresh)
        inside = (rows.minutes >= self.first) & (rows.minutes <= self.last)
        return self.settled + rows.where(inside).counts()


@dataclass
class Ledger:
    overall: Counts = field(default_factory=Counts)
    windows: dict[int, Window] = field(default_factory=dict)
    """By length in minutes."""
    ahead: Backlog = field(default_factory=Backlog)
    """Dated after the windows' end."""
    fresh: list[Rows] = field(default_factory=list)
    """In none of the above yet. The list is replaced, never changed."""
    now: float = -_FOREVER
    unjudged: Backlog = field(default_factory=Backlog)
    next_step: int | None = None
    """The minute after the last one that detectors took."""
    judged: int = 0
    """Events handed to the detectors, counted until they are enough to arm them."""
    newest: int = -int(_FOREVER)
    """The last minute that any row was dated."""
    tick: int = -int(_FOREVER)
    """The latest that minutes have been closed up to."""

    def set_windows(self, lengths: Collection[int], now: float) -> None:
        """A new window is filled from an old one whose buckets fit in its own."""
        self.settle()
        old, now = self.windows, _bounded(now)
        self.windows = {minutes: old[minutes] for minutes in lengths if minutes in old}
        for minutes in set(lengths) - set(old):
            window = self.windows[minutes] = Window(bucket_width(minutes), minutes=minutes)
            if not old:
                continue
            fitting = [w for w in old.values() if window.width % w.width == 0]
            if source := max(fitting, key=lambda w: w.minutes, default=None):
                start = first_minute(source.minutes, now)
                window.known_since = max(start, source.known_since or start)
            else:
                window.known_since = int(now // 60)
            window.slide(source.rows() if source else Rows(), now)

    def add(self, rows: Rows, now: float) -> None:
        """Merging costs as much as the counts are large, so large ones take rows in a heap."""
        self.now = _bounded(now)
        self.fresh = [*self.fresh, rows] if len(rows) else self.fresh
        size, waiting = len(self.overall), sum(map(len, self.fresh))
        if size < _LARGE or waiting > 2 * size or len(self.fresh) > _MOST_FLUSHES:
            self.settle()
        else:
            self._slide(Rows())

    def settle(self) -> None:
        rows, self.fresh = Rows.concat(self.fresh), []
        if len(rows) and np.ptp(rows.minutes) < _FEW_MINUTES:
            # Sorted once here, the rows are cheap for every window to take.
            rows = rows.compacted()
        summed = rows.counts()
        self.overall += summed
        self._slide(rows, summed)

    def _slide(self, rows: Rows, summed: Counts | None = None) -> None:
        due = self.ahead.release(rows, before=int(self.now // 60) + 1)
        for window in self.windows.values():
            since = window.known_since
            known = due if since is None else due.where(due.minutes >= since)
            window.slide(known, self.now, summed if known is rows else None)

    def total(self, minutes: int | None = None) -> Total:
        """A window's, or everything's."""
        if minutes is None:
            return Total(self.overall, self.fresh)
        window, first = self.windows[minutes], first_minute(minutes, self.now)
        first = max(first, window.known_since or first)
        return Total(window.total, self.fresh, first, int(self.now // 60))

    def oldest_minute(self, passed: float, events: Rows) -> int:
        """Anything earlier is older than every bucket, as the detectors see the time.

        `events` are those that have just come. If they are a history, and the detectors have
        seen next to nothing, the detectors go back for it.
        """
        position = _bounded(passed) if self.next_step is None else self.next_step * 60
        if self.judged < ARM_AT:
            if events.values[events.minutes * 60 < position].sum() >= ARM_AT:
                self.next_step, position = None, -_FOREVER
            self.judged += int(events.values.sum())
        return min(first_minute(minutes, position) for minutes in self.windows)

    def close(self, rows: Rows, until: float) -> Rows:
        """Queues rows for the detectors, and returns those of minutes that ended by `until`."""
        before = int(_bounded(until) // 60)
        self.newest = int(rows.minutes.max(initial=self.newest))
        has_ticked, self.tick = before > self.tick, max(before, self.tick)
        if self.next_step is not None:
            rows = rows.moved_to(np.maximum(rows.minutes, self.next_step))
            if self.newest < self.next_step and not has_ticked:
                # Stragglers alone make one step a minute, or a burst of them could page.
                before = min(before, self.next_step)
        due = self.unjudged.release(rows, before)
        if len(due):
            self.next_step = int(due.minutes.max()) + 1
        return due

    def live(self) -> Iterator[Counts | Rows]:
        """Everything that has not left every window yet."""
        yield from (window.total for window in self.windows.values())
        yield from (*self.fresh, self.ahead.rows(), self.unjudged.rows())

    def rewrite(self, rewrite: Rewrite) -> None:
        self.settle()
        self.overall = rewrite.counts(self.overall)
        self.ahead.rewrite(rewrite)
        self.unjudged.rewrite(rewrite)
        for window in self.windows.values():
            window.rewrite(rewrite)
