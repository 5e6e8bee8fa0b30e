"""A stamp is the two minutes of a pair in one integer: when it counts, and when it was predicted.

Counts whose labels came in another minute than their predictions carry one in place of a minute.
Stamps sort by the minute that they count at, so such counts are added and chosen like others.
"""

import numpy as np

from monitor.arrays import Ints
from monitor.counts.sparse import MinuteCounts

_BITS = 23
_NO_DELAY = 1 << (_BITS - 1)
"""A delay can be almost eight years either way, since a label may come first."""
_EARLIEST = -(1 << 39)


def stamped(minutes: Ints, delays: Ints | int = 0) -> Ints:
    return np.asarray((minutes << _BITS) + _NO_DELAY + np.clip(delays, -_NO_DELAY, _NO_DELAY - 1))


def last_stamp(minute: int) -> int:
    return ((max(minute, _EARLIEST) + 1) << _BITS) - 1


def counted_at(stamps: Ints) -> Ints:
    return stamps >> _BITS


def delay_of(stamps: Ints) -> Ints:
    return (stamps & ((1 << _BITS) - 1)) - _NO_DELAY


def predicted_at(stamps: Ints) -> Ints:
    return counted_at(stamps) - delay_of(stamps)


def put_off(late: MinuteCounts, minute: int) -> MinuteCounts:
    """Those that count before the minute are moved to it, and keep their predictions' times."""
    minutes = np.maximum(counted_at(late.minutes), minute)
    return late.moved_to(stamped(minutes, minutes - predicted_at(late.minutes)))


def _without(counts: MinuteCounts, late: MinuteCounts) -> MinuteCounts:
    taken = MinuteCounts(counted_at(late.minutes), late.keys, -late.values)
    return MinuteCounts.concat([counts, taken])


def all_stamped(counts: MinuteCounts, late: MinuteCounts) -> MinuteCounts:
    """`late` has some of `counts` again, under stamps. The others had no delay."""
    prompt = _without(counts, late).summed()
    return MinuteCounts.concat([prompt.moved_to(stamped(prompt.minutes)), late]).summed()


def by_prediction(counts: MinuteCounts, late: MinuteCounts) -> MinuteCounts:
    """The same counts, each at the minute of its prediction."""
    if not len(late):
        return counts
    dated = late.moved_to(predicted_at(late.minutes))
    return MinuteCounts.concat([_without(counts, late).summed(), dated])
