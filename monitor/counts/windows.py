"""Counts over time. Minutes are counted from the epoch, and buckets are aligned to it."""

from dataclasses import dataclass, field

import numpy as np

from monitor.counts.rewrite import Rewrite
from monitor.counts.sparse import Counts, Rows

TIMELINE_BUCKETS = 120
_SHELF_MINUTES = 64


def bucket_width(window_minutes: int) -> int:
    return max(1, window_minutes // 60)


def first_minute(window_minutes: int, now: float) -> int:
    """The start of the oldest bucket that overlaps `(now - length, now]`."""
    width = bucket_width(window_minutes)
    return (int(now // 60) - window_minutes) // width * width


@dataclass
class Buckets:
    width: int = 1
    buckets: dict[int, Counts] = field(default_factory=dict)
    """By first minute."""

    def put(self, rows: Rows) -> list[Counts]:
        """Adds the rows to their buckets, and returns what each gained."""
        gains = []
        for index, part in rows.split_by(rows.minutes // self.width):
            start = index * self.width
            gains.append(part.counts())
            self.buckets[start] = self.buckets.get(start, Counts()) + gains[-1]
        return gains

    def rows(self) -> Rows:
        return Rows.concat(Rows.at(start, counts) for start, counts in self.buckets.items())

    def rewrite(self, rewrite: Rewrite) -> None:
        self.buckets = {start: rewrite.counts(old) for start, old in self.buckets.items()}


@dataclass
class Window(Buckets):
    """A sliding window. `total` is always the sum of its buckets."""

    minutes: int = 1
    total: Counts = field(default_factory=Counts)
    known_since: int | None = None
    """For a window added to a running monitor: the first minute that it has counts for."""

    def slide(self, rows: Rows, now: float, summed: Counts | None = None) -> None:
        """Moves the window's end to `now`, and takes the rows that are inside it.

        `summed` is all the rows' counts, if the caller has them anyway.
        """
        first = first_minute(self.minutes, now)
        expired = [-self.buckets.pop(start) for start in list(self.buckets) if start < first]
        inside = rows.where(rows.minutes >= first)
        gains = self.put(inside)
        if summed is not None and inside is rows:
            gains = [summed]
        self.total = Counts.sum([self.total, *expired, *gains])
        if self.known_since is not None and self.known_since <= first:
            self.known_since = None

    def rewrite(self, rewrite: Rewrite) -> None:
        super().rewrite(rewrite)
        self.total = rewrite.counts(self.total)


@dataclass
class Timeline(Buckets):
    """Everything ever added, in a bounded number of buckets that double in width."""

    def add(self, rows: Rows) -> None:
        minutes = np.unique(np.r_[rows.minutes, np.array(list(self.buckets), np.int64)])
        width = self.width
        while len(np.unique(minutes // width)) > TIMELINE_BUCKETS:
            width *= 2
        if width != self.width:
            rows = Rows.concat([self.rows(), rows])
            self.width, self.buckets = width, {}
        self.put(rows)


@dataclass
class Backlog:
    """Rows that wait for their minute to come, shelved so that a long wait costs little."""

    shelves: dict[int, list[Rows]] = field(default_factory=dict)

    def release(self, arrivals: Rows, before: int) -> Rows:
        """Takes in `arrivals`, and hands back all rows of minutes earlier than `before`."""
        is_due = arrivals.minutes < before
        due = [arrivals.where(is_due)]
        later = arrivals.where(~is_due)
        for shelf in [shelf for shelf in self.shelves if shelf * _SHELF_MINUTES < before]:
            if any((rows.minutes < before).any() for rows in self.shelves[shelf]):
                rows = Rows.concat(self.shelves.pop(shelf))
                due.append(rows.where(rows.minutes < before))
                self._shelve(shelf, rows.where(rows.minutes >= before))
        for shelf, rows in later.split_by(later.minutes // _SHELF_MINUTES):
            self._shelve(shelf, rows)
        return Rows.concat(due)

    def rows(self) -> Rows:
        return Rows.concat(rows for shelf in self.shelves.values() for rows in shelf)

    def rewrite(self, rewrite: Rewrite) -> None:
        for shelf in self.shelves.values():
            shelf[:] = map(rewrite.rows, shelf)

    def _shelve(self, index: int, rows: Rows) -> None:
        if not len(rows):
            return
        shelf = self.shelves.setdefault(index, [])
        shelf.append(rows)
        # Compacting once the newcomers outweigh the rest keeps the cost per row constant.
        if len(shelf) > 64 or sum(map(len, shelf[1:])) > len(shelf[0]):
            shelf[:] = [Rows.concat(shelf).compacted()]
