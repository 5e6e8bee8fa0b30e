"""Hands a model's counts to its detectors in whole minutes, in order of time.

A minute is handed over once, when it has closed. Counts that come later for such a minute join the
next one. The queue goes back only with a clock that was ahead, and for a back-fill into a model
whose detectors have seen next to nothing, so that they learn the history minute by minute.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.counts import stamps
from monitor.counts.remap import Remap
from monitor.counts.reorder_buffer import ReorderBuffer
from monitor.counts.sparse import NO_PILE, MinuteCounts, Pile
from monitor.counts.windows import first_minute
from monitor.track.event_time import FOREVER, Cutoffs


@dataclass
class MinuteQueue:
    """A model has one for its traffic and one for its labels."""

    waiting: ReorderBuffer = field(default_factory=ReorderBuffer)
    next_minute: int | None = None
    """The minute after the last one that was handed over."""
    newest_minute: int = -int(FOREVER)
    """The latest that any count was dated."""
    closed_before: int = -int(FOREVER)
    first_events: int = 0
    """Events seen, which are counted only until they are enough to arm a detector."""

    def note_arrivals(self, events: MinuteCounts, cutoffs: Cutoffs, windows: Iterable[int]) -> int:
        """Returns the oldest minute that is still of use: earlier ones have left every window.

        `events` counts each new event once, and `windows` are lengths in minutes.
        """
        present = cutoffs.previous_watermark if self.next_minute is None else self.next_minute * 60
        if self.first_events < tuning.ARM_AT:
            is_back_fill = events.values[events.minutes * 60 < present].sum() >= tuning.ARM_AT
            if is_back_fill:
                self.next_minute, present = None, -FOREVER
            self.first_events += int(events.values.sum())
        return min(first_minute(minutes, present) for minutes in windows)

    def release(self, arrivals: MinuteCounts, cutoffs: Cutoffs) -> MinuteCounts:
        """Queues `arrivals`, and returns the counts of the minutes that have closed."""
        before = cutoffs.closed_before
        has_minute_closed = before > self.closed_before
        self.closed_before = max(before, self.closed_before)
        if len(arrivals):
            self.newest_minute = max(self.newest_minute, int(arrivals.minutes.max()))
        if self.next_minute is not None:
            arrivals = arrivals.moved_to(np.maximum(arrivals.minutes, self.next_minute))
            if self.newest_minute < self.next_minute and not has_minute_closed:
                # Stragglers alone make one step a minute, or a burst of them could page.
                before = min(before, self.next_minute)
        due = self.waiting.release(arrivals, before)
        if len(due):
            self.next_minute = int(due.minutes.max()) + 1
        return due

    def put_back(self, minute: int) -> None:
        self.newest_minute = min(self.newest_minute, minute)
        self.closed_before = min(self.closed_before, minute)
        if self.next_minute is not None:
            self.next_minute = min(self.next_minute, minute)


@dataclass
class LateQueue:
    """The stamped copies of the counts in a queue of labels. They wait and move as those do."""

    waiting: Pile = NO_PILE

    def add(self, late: MinuteCounts, oldest: int, labels: MinuteQueue) -> None:
        """Before their labels go into that queue, from the minute `oldest` on."""
        if len(late):
            late = late.where(stamps.counted_at(late.minutes) >= oldest)
            first = labels.next_minute
            self.waiting += late if first is None else stamps.put_off(late, first)

    def release(self, labels: MinuteQueue) -> MinuteCounts:
        """Those of the counts that the queue has handed over."""
        assert labels.next_minute is not None
        late = self.waiting.counts()
        is_due = stamps.counted_at(late.minutes) < labels.next_minute
        self.waiting = NO_PILE + late.where(~is_due)
        return late.where(is_due)

    def remap(self, remap: Remap) -> None:
        self.waiting = NO_PILE + remap.minute_counts(self.waiting.counts())
