"""When a model has had events in the last three weeks, and so how long a silence is normal.

It holds a count for each quarter of an hour up to `last`, which stops at 255. It is replaced and
never changed, so a snapshot can share it.
"""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints
from monitor.counts.calendar import QUARTER

_HOUR, _DAY, _WEEK = 4, 96, 672
_LONGEST_WAIT = 3 * _WEEK
_KEPT = 3 * _WEEK + _DAY
# Traffic may end this much earlier, or begin this much later, than it did before.
_EARLY, _LATE = 2 * _HOUR, _HOUR
# In quarters since the epoch, which began on a Thursday.
_WEEKEND_NOONS = 2 * _DAY + 12 * _HOUR, 3 * _DAY + 12 * _HOUR
_WEEKEND = 36 * _HOUR
_MISSED_EVENTS = 15
"""A silence in place of fewer may be chance."""


class Activity(NamedTuple):
    """Checkpoints store it as an array, so the order is their format."""

    last: int = 0
    counts: bytes = b""
    """From the first quarter that had an event."""

    def with_events(self, minutes: Ints, events: Ints) -> "Activity":
        if not len(minutes):
            return self
        quarters, old = minutes // QUARTER, np.frombuffer(self.counts, np.uint8)
        if self.counts and set(quarters.tolist()) == {self.last}:
            count = min(max(self.counts[-1] + sum(events.tolist()), 0), 255)
            return Activity(self.last, self.counts[:-1] + bytes([count]))
        quarters = np.append(quarters, np.arange(self.last + 1 - len(old), self.last + 1))
        last = int(quarters.max())
        is_kept = quarters > last - _KEPT
        first = max(int(quarters.min()), last + 1 - _KEPT)
        sums = np.bincount(quarters[is_kept] - first, np.append(events, old)[is_kept])
        return Activity(last, sums.clip(0, 255).astype(np.uint8).tobytes())

    def until(self, time: float) -> "Activity":
        ahead = max(0, self.last - int(time // 60) // QUARTER)
        return Activity(self.last - ahead, self.counts[: max(0, len(self.counts) - ahead)])

    def longest_silence(self, least: float) -> float:
        """In seconds from its last event, going by the same time on earlier days and weeks.

        A silence must have come more than once to be normal, since one may have been an outage.
        """
        counts = np.frombuffer(self.counts, np.uint8)
        # The time between a stray old event and the start of real traffic is no usual silence.
        counts = counts[counts.cumsum().searchsorted(_MISSED_EVENTS) :]
        weekly = [_wait(counts[-1 - lag :]) for lag in range(_WEEK, len(counts), _WEEK)]
        is_weekend = len(weekly) == 1 and _holds_a_weekend(self.last, weekly[0])
        waits = (
            _reached(weekly, times=1 if is_weekend else 2),
            # A weekend's two days do not speak for the other five.
            _reached(_daily_waits(counts), times=3 if weekly else 2),
        )
        return max(least, 60.0 * QUARTER * max(waits))


def _daily_waits(counts: np.ndarray) -> list[int]:
    """For the last seven days. One silence that spans several of them counts once."""
    waits = {}
    for lag in reversed(range(_DAY, min(len(counts), _WEEK + 1), _DAY)):
        later = counts[-1 - lag :]
        waits[int(later[_EARLY:].sum())] = _wait(later)
    return list(waits.values())


def _reached(waits: list[int], times: int) -> int:
    """The longest wait that so many of them have come to."""
    return sorted(waits)[-times] if len(waits) >= times else 0


def _holds_a_weekend(start: int, length: int) -> bool:
    """Whether these quarters are as long as a weekend, and hold its Saturday or Sunday noon."""
    return length >= _WEEKEND and any((noon - start) % _WEEK < length for noon in _WEEKEND_NOONS)


def _wait(counts: np.ndarray) -> int:
    """In quarters: how long a silence from the first of these would have taken to be clear."""
    soon = counts[: _EARLY + 1]
    if soon.min() > 0 and soon.mean() >= _MISSED_EVENTS / 2:
        return 0
    missed = counts[_EARLY:].cumsum()
    if missed[-1] < _MISSED_EVENTS:
        return _LONGEST_WAIT
    return _EARLY + int(missed.searchsorted(_MISSED_EVENTS)) + 1 + _LATE
