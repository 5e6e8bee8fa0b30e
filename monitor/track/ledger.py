"""One kind of a model's counts, traffic or labels: in all, in windows, and awaiting detectors."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.baseline import ARM_AT
from monitor.counts.rewrite import Rewrite
from monitor.counts.sparse import Counts, Rows
from monitor.counts.windows import Backlog, Window, bucket_width, first_minute

# Further from the epoch than any time that an event can have.
_FOREVER = 1e15
_FEW_MINUTES = 10


def _bounded(time: float) -> float:
    return min(max(time, -_FOREVER), _FOREVER)


@dataclass
class Ledger:
    overall: Counts = field(default_factory=Counts)
    windows: dict[int, Window] = field(default_factory=dict)
    """By length in minutes."""
    ahead: Backlog = field(default_factory=Backlog)
    """Dated after the windows' end."""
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
        now = _bounded(now)
        if len(rows) and np.ptp(rows.minutes) < _FEW_MINUTES:
            # Sorted once here, the rows are cheap for every window to take.
            rows = rows.compacted()
        self.overall += rows.counts()
        due = self.ahead.release(rows, before=int(now // 60) + 1)
        for window in self.windows.values():
            since = window.known_since
            window.slide(due if since is None else due.where(due.minutes >= since), now)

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
        yield from (self.ahead.rows(), self.unjudged.rows())

    def rewrite(self, rewrite: Rewrite) -> None:
        self.overall = rewrite.counts(self.overall)
        self.ahead.rewrite(rewrite)
        self.unjudged.rewrite(rewrite)
        for window in self.windows.values():
            window.rewrite(rewrite)
