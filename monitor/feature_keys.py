"""How an input feature's values are counted: the key of each cell, the same in every process.

A key is a feature, a kind and a code. The feature is a hash of its name and a category's code is a
hash of its text, so counts add up with no dictionary, and no value has to be kept. A number's code
is its bin: bins are fixed, rise with the number, and are 3 to 6% wide.
"""

from enum import IntEnum
from hashlib import blake2b

import numpy as np

from monitor.arrays import Floats, Ints

FEATURE_SHIFT, KIND_SHIFT = 18, 16
FINGERPRINT_BITS = 15
"""Below its key, an event's entry has a hash of its exact value, which shows when values repeat."""
ZERO = 1 << 15
"""The bin of the number 0. Those of negative numbers lie below it."""
ZERO_FINGERPRINT = 0
_CODES = (1 << KIND_SHIFT) - 1
_BIN_SHIFT = 48
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Kind(IntEnum):
    """Checkpoints and tallies store these numbers."""

    SUM = 0
    NUMBER = 1
    CATEGORY = 2
    OTHER = 3
    """Categories past the cap."""


EVENTS, FINGERPRINTS, SQUARED_FINGERPRINTS = range(3)
"""The codes of `Kind.SUM`. Feature 0 is none, and has only `EVENTS`, so that key is 0."""


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=4).digest())


def feature_id(name: str) -> int:
    return _hash(name) >> 4 or 1


def key(feature: Ints | int, kind: Kind, code: Ints | int = 0) -> Ints:
    return np.asarray(feature << FEATURE_SHIFT | int(kind) << KIND_SHIFT | code)


def feature_of(keys: Ints) -> Ints:
    return keys >> FEATURE_SHIFT


def kind_of(keys: Ints) -> Ints:
    return keys >> KIND_SHIFT & 3


def code_of(keys: Ints) -> Ints:
    return keys & _CODES


def category_entry(text: str) -> int:
    """Without its feature, as are those of numbers."""
    return int(Kind.CATEGORY) << (KIND_SHIFT + FINGERPRINT_BITS) | _hash(text) >> 1


def number_entries(numbers: Floats) -> Ints:
    """0 for one that is not finite."""
    bits = np.abs(numbers).view(np.int64)
    # A float's first 16 bits are its sign, its exponent and four bits of the rest.
    bins = ZERO + np.sign(np.nan_to_num(numbers)).astype(np.int64) * (bits >> _BIN_SHIFT)
    mixed = (numbers + 0.0).view(np.uint64)
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
    fingerprints = (mixed >> np.uint64(64 - FINGERPRINT_BITS)).astype(np.int64)
    return np.where(
        np.isfinite(numbers), key(0, Kind.NUMBER, bins) << FINGERPRINT_BITS | fingerprints, 0
    )


def bin_values(bins: Ints) -> Floats:
    """The number in each bin that is nearest to 0."""
    return np.asarray(np.sign(bins - ZERO) * (np.abs(bins - ZERO) << _BIN_SHIFT).view(np.float64))
