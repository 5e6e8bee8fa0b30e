"""One event's input features as the sample has them: a key for each, the same in every process.

A key is a feature, and either a category's code or a number. The number is rounded up to a few
significant digits before anything keeps it. So the edges of its bins are round figures, and "above
500" says the same of the bin as of the value.
"""

import math

import numpy as np

from monitor import feature_keys
from monitor.arrays import Bools, Floats, Ints

USUAL_DIGITS, _MOST_DIGITS = 2, 6
_FEWEST_BINS = 8
"""Across the middle 80% of a feature's values. A latitude needs four digits for that."""
_FEATURE_SHIFT, _IS_CATEGORY = 33, 1 << 32
_VALUE = _IS_CATEGORY - 1
_SMALLEST, _LARGEST, _FLOAT_ERROR = 1e-30, 1e30, 2e-7
_POWERS = 10.0 ** np.r_[0:40, -40:0]
"""By exponent, which may be negative."""


def keys(feature: int, entries: Ints, numbers: Floats) -> Ints:
    """From a feature's `feature_keys` entries, and its numbers. They are not rounded yet."""
    categories = _IS_CATEGORY | feature_keys.code_of(entries >> feature_keys.FINGERPRINT_BITS)
    values = np.where(np.isfinite(numbers), _bits(numbers.clip(-_LARGEST, _LARGEST)), categories)
    return np.asarray(feature << _FEATURE_SHIFT | values)


def _bits(numbers: Floats) -> Ints:
    return numbers.astype(np.float32).view(np.uint32).astype(np.int64)


def feature_of(bins: Ints) -> Ints:
    return bins >> _FEATURE_SHIFT


def is_number(bins: Ints) -> Bools:
    return np.asarray((bins != 0) & (bins & _IS_CATEGORY == 0))


def numbers_of(bins: Ints) -> Floats:
    """NaN for a category, and for no value."""
    numbers = (bins & _VALUE).astype(np.uint32).view(np.float32)
    return np.where(is_number(bins), numbers, np.nan).astype(np.float64)


def category_keys(bins: Ints) -> Ints:
    """As `feature_keys` has them, and 0 for what is no category."""
    found = feature_keys.key(feature_of(bins), feature_keys.Kind.CATEGORY, bins & _VALUE)
    return np.where(bins & _IS_CATEGORY, found, 0)


def of_feature(bins: Ints, feature: int) -> Ints:
    """Each row's key for that feature, or 0."""
    return np.asarray((bins * (feature_of(bins) == feature)).max(axis=1, initial=0))


def rounded(bins: Ints, digits: int = USUAL_DIGITS) -> Ints:
    numbers = (bins & _VALUE).astype(np.uint32).view(np.float32)
    sizes = np.log10(np.maximum(np.abs(numbers), np.float32(_SMALLEST)))
    scales = _POWERS[digits - 1 - np.floor(sizes).astype(np.int64)]
    scaled = numbers * scales
    # Adding 0.0 turns -0.0, whose bits differ, into 0.0.
    edges = np.ceil(scaled - _FLOAT_ERROR * np.abs(scaled)) / scales + 0.0
    return np.where(is_number(bins), bins & ~_VALUE | _bits(edges), bins)


def digits_for(numbers: Floats) -> int:
    """The fewest that tell a feature's values apart, given some of them."""
    low, middle, high = np.quantile(numbers, [0.1, 0.5, 0.9]).tolist()
    if low == high or not middle:
        return USUAL_DIGITS
    first, last = (math.floor(math.log10(of)) for of in (abs(middle), (high - low) / _FEWEST_BINS))
    return min(max(first - last + 1, USUAL_DIGITS), _MOST_DIGITS)
