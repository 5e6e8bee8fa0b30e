"""Events that count for more or less than one.

A count is always a number of events. An event whose weight is not 1 also adds what it has beyond 1
to further measures, in fixed point. So weighted counts add and subtract exactly, a model with no
weights pays nothing, and counts from before weights were set need no conversion. Whoever wants
weights asks `weighed` for them, and gets real numbers under the keys of the plain counts.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import EXTRA_HIGH, EXTRA_LOW, EXTRA_SQUARES, SUM_SPLIT, SUM_UNIT, Measure
from monitor.counts.sparse import Counts
from monitor.scores.sums import distinct, sum_by

MOST_TOTAL = 1e13
"""Of one model's weights. Past it, the sum of its log losses could overflow."""

_SQUARE_UNITS = np.array([2.0**16, 2.0**-10, 2.0**-36])
"""By detail. A square spans too many bits for one integer, so it is summed as three digits."""

_BASE = np.arange(cells.MEASURE_NUMBERS)
_UNIT = np.ones(cells.MEASURE_NUMBERS)
for _numbers, _unit in (
    (EXTRA_HIGH, (1 << SUM_SPLIT) / SUM_UNIT),
    (EXTRA_LOW, 1 / SUM_UNIT),
    (EXTRA_SQUARES, 0),
):
    for _measure, _number in _numbers.items():
        _BASE[_number], _UNIT[_number] = _measure, _unit
_IS_SQUARE = _UNIT == 0
_HAS_SQUARES = cells.any_of(*EXTRA_SQUARES)


def halves(amounts: Floats) -> tuple[Ints, Ints]:
    """Real numbers in fixed point, each as a high part and a low one."""
    fixed = np.rint(amounts * SUM_UNIT).astype(np.int64)
    return fixed >> SUM_SPLIT, fixed & ((1 << SUM_SPLIT) - 1)


def square_digits(weights: Floats) -> Iterator[Ints]:
    """Of what each weight's square has beyond 1."""
    rest = weights**2 - 1
    for unit in _SQUARE_UNITS:
        digit = np.rint(rest / unit)
        rest = rest - digit * unit
        yield digit.astype(np.int64)


def with_weights(*measures: Measure, squares: bool = True) -> Bools:
    """As `cells.any_of`, and with the measures that hold their weights."""
    return np.asarray(np.isin(_BASE, measures) & (squares | ~_IS_SQUARE))


def has_weights(keys: Ints) -> bool:
    return bool((cells.measure_of(keys) >= cells.FIRST_EXTRA).any())


def plain_keys(keys: Ints) -> Ints:
    """The key of the plain count that each one belongs to."""
    measures = cells.measure_of(keys)
    keys = np.where(_IS_SQUARE[measures], keys - cells.detail_of(keys), keys)
    return np.asarray(keys + ((_BASE[measures] - measures) << cells.MEASURE_SHIFT))


def weight_parts(keys: Ints, values: Ints) -> Floats:
    """What each count adds to the sum of the weights under its plain key."""
    return np.asarray(values * _UNIT[cells.measure_of(keys)])


def square_parts(keys: Ints, values: Ints) -> Floats:
    """The same for the sum of their squares, which only tp, fp and fn have."""
    measures = cells.measure_of(keys)
    units = _SQUARE_UNITS.take(cells.detail_of(keys), mode="clip")
    return np.asarray(values * np.where(_IS_SQUARE[measures], units, _HAS_SQUARES[measures]))


def weighed(counts: Counts) -> Counts:
    """Sums of weights in place of counts. They are for reading, and are never added to."""
    if not has_weights(counts.keys):
        return counts
    return _summed(counts.keys, weight_parts(counts.keys, counts.values))


def squared(counts: Counts) -> Counts:
    """As `weighed`, for the squares of the weights."""
    return _summed(counts.keys, square_parts(counts.keys, counts.values))


def typical_weight(counts: Counts) -> float:
    """The whole model's mean weight as the traffic meets it, so that heavy events tell most."""
    whole = counts.of_slice(cells.WHOLE_MODEL)
    weights, squares = (
        float(sum(sums.by_detail(measure, 1)[0] for measure in (Measure.TP, Measure.FN)))
        for sums in (weighed(whole), squared(whole))
    )
    return squares / weights if weights > 0 and squares > 0 else 1.0


def _summed(keys: Ints, parts: Floats) -> Counts:
    plain, places = distinct(plain_keys(keys))
    sums = sum_by(places, parts, len(plain))
    return Counts(plain, sums).where(sums != 0)  # type: ignore[arg-type]
