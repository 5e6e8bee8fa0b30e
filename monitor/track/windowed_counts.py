"""A model's traffic, or its labels, summed overall and in each sliding window.

Every count that was added is either in `unmerged` or in `overall`. Those in `overall` are also in
each window that covers their minute or, if they are dated after the windows' end, in `future`.
Counts and piles are replaced and never changed, so a `LazyTotal` is a snapshot.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.remap import Remap
from monitor.counts.reorder_buffer import ReorderBuffer
from monitor.counts.sparse import NO_COUNTS, NO_PILE, Counts, MinuteCounts, Pile
from monitor.counts.windows import Buckets, Window, bucket_width, first_minute
from monitor.track.event_time import FOREVER

# A merge costs as much as the totals are large. Past this size, even several minutes share one.
LARGE_TOTAL = 20_000
_BEFORE_ANY_WINDOW = -int(FOREVER)


class LazyTotal(NamedTuple):
    """Counts that whoever reads them finishes adding up."""

    merged: Counts
    unmerged: Pile = NO_PILE
    first_minute: float = -FOREVER
    last_minute: float = FOREVER

    def counts(self) -> Counts:
        return self.merged + self.rest().counts() if self.unmerged else self.merged

    def of_whole_model(self) -> Counts:
        whole = self.merged.of_slice(WHOLE_MODEL)
        return whole + self.rest().of_whole_model().counts() if self.unmerged else whole

    def rest(self) -> MinuteCounts:
        """What is not in `merged` yet."""
        return self.unmerged.counts().between(self.first_minute, self.last_minute + 1)


@dataclass
class WindowedCounts:
    """The overall total and the windows, which all end at the same time."""

    end: float = -FOREVER
    """The time that the windows have slid to."""
    overall: Counts = field(default_factory=Counts)
    windows: dict[int, Window] = field(default_factory=dict)
    """By length in minutes."""
    future: ReorderBuffer = field(default_factory=ReorderBuffer)
    unmerged: Pile = NO_PILE

    def set_windows(self, lengths: Collection[int], end: float) -> None:
        self.merge()
        old = self.windows
        self.windows = {
            minutes: old[minutes] if minutes in old else _new_window(minutes, old.values(), end)
            for minutes in lengths
        }

    def slide(self, end: float) -> None:
        is_new_minute, self.end = end // 60 != self.end // 60, end
        if is_new_minute and self.unmerged and len(self.overall) < LARGE_TOTAL:
            self.merge()
        elif is_new_minute:
            self._slide(NO_COUNTS)

    def add(self, counts: MinuteCounts) -> None:
        self.unmerged += counts
        if self.unmerged.outweighs(len(self.overall)):
            self.merge()

    def defer(self, early: MinuteCounts, due: MinuteCounts) -> None:
        """`early` counts overall now, and will be added once it is `due`, to the windows alone."""
        if len(early) or len(due):
            self.add(MinuteCounts.at(_BEFORE_ANY_WINDOW, early.counts() - due.counts()))

    def empty_windows(self, since: int) -> None:
        """They take no count of an earlier minute."""
        self.merge()
        for minutes in self.windows:
            self.windows[minutes] = Window(minutes, Buckets(bucket_width(minutes)), Counts(), since)

    def put_back(self, end: float) -> None:
        """The windows know nothing of what they had passed, and let go of what is now ahead."""
        if end >= self.end:
            return
        self.merge()
        minute = int(end // 60)
        for minutes, old in self.windows.items():
            since = min(max(first_minute(minutes, self.end), old.known_since or 0), minute)
            window = self.windows[minutes] = Window(minutes, Buckets(old.history.width))
            held = old.history.by_minute()
            window.known_since = since
            window.slide(held.where(held.minutes <= minute), end)
        self.end = end

    def slid(self, end: float, *, takes_future: bool = True) -> "WindowedCounts":
        """A copy whose windows end later."""
        self.merge()
        future = self.future.held()
        due = future.where(future.minutes <= end // 60) if takes_future else NO_COUNTS
        copy = replace(self, end=end if takes_future else self.end, windows={})
        for minutes, old in self.windows.items():
            copy.windows[minutes] = window = replace(old, history=old.history.copy())
            window.slide(due, end)
        return copy

    def merge(self) -> None:
        if not self.unmerged:
            return
        counts, self.unmerged = self.unmerged.counts().by_key(), NO_PILE
        summed = counts.counts()
        self.overall += summed
        self._slide(counts, summed)

    def _slide(self, counts: MinuteCounts, summed: Counts | None = None) -> None:
        due = self.future.release(counts, before=int(self.end // 60) + 1)
        for window in self.windows.values():
            since = window.known_since
            known = due if since is None else due.where(due.minutes >= since)
            window.slide(known, self.end, summed if known is counts else None)

    def overall_total(self) -> LazyTotal:
        return LazyTotal(self.overall, self.unmerged)

    def window_total(self, minutes: int) -> LazyTotal:
        window, first = self.windows[minutes], first_minute(minutes, self.end)
        first = max(first, window.known_since or first)
        return LazyTotal(window.total, self.unmerged, first, int(self.end // 60))

    def live(self) -> Iterator[Counts | MinuteCounts]:
        """Everything that has not left every window yet."""
        yield from (window.total for window in self.windows.values())
        yield from (self.unmerged.counts(), self.future.held())

    def remap(self, remap: Remap) -> None:
        self.merge()
        self.overall = remap.counts(self.overall)
        self.future.remap(remap)
        for window in self.windows.values():
            window.remap(remap)


def _new_window(minutes: int, others: Collection[Window], end: float) -> Window:
    """It is filled from the longest of the others whose buckets fit in its own."""
    width = bucket_width(minutes)
    window = Window(minutes, Buckets(width))
    if not others:
        return window
    fitting = [other for other in others if width % other.history.width == 0]
    if source := max(fitting, key=lambda other: other.minutes, default=None):
        start = first_minute(source.minutes, end)
        window.known_since = max(start, source.known_since or start)
        window.slide(source.history.by_minute(), end)
    else:
        window.known_since = int(end // 60)
    return window
