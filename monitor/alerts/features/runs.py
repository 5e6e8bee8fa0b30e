"""Runs of one value, found in counts by minute.

All of a minute's values of a feature are equal when their fingerprints have no variance. A run is
the values in consecutive such minutes with one fingerprint. Missing values neither add to a run nor
end it.
"""

from typing import NamedTuple

import numpy as np

from monitor import feature_keys
from monitor.arrays import Ints
from monitor.counts.sparse import MinuteCounts
from monitor.feature_keys import Kind

VARIED = -1


class Runs(NamedTuple):
    """Each is by minute and feature."""

    fingerprint: Ints
    """Of the run that goes on after the minute, or `VARIED`."""
    length: Ints
    ended: Ints
    """The length of the run that the minute has ended, or 0."""
    ended_fingerprint: Ints


def runs_in(counts: MinuteCounts, features: Ints, fingerprint: Ints, length: Ints) -> Runs:
    """`fingerprint` and `length` are each feature's run before these minutes."""
    keys, (minutes, places) = counts.keys, np.unique(counts.minutes, return_inverse=True)
    codes = feature_keys.feature_of(keys)
    part = np.where(feature_keys.kind_of(keys) == Kind.SUM, feature_keys.code_of(keys), 0)
    sums = np.zeros((3, len(minutes) + 1, len(features)), np.int64)
    indexes = part, places + 1, features.searchsorted(codes)
    np.add.at(sums, tuple(index[codes > 0] for index in indexes), counts.values[codes > 0])
    count, first, second = sums
    mean = first // np.maximum(count, 1)
    value = np.where((first == mean * count) & (second == mean * mean * count), mean, VARIED)
    value[0], count[0] = fingerprint, length

    steps = np.arange(len(value))[:, None]
    latest = np.maximum.accumulate(np.where(count > 0, steps, 0))
    value = np.take_along_axis(value, latest, 0)
    gains = np.where(value == VARIED, 0, count)
    is_start = np.diff(value, axis=0, prepend=VARIED - 1) != 0
    running = gains.cumsum(axis=0)
    lengths = running - np.maximum.accumulate(np.where(is_start, running - gains, 0))
    return Runs(value[1:], lengths[1:], np.where(is_start[1:], lengths[:-1], 0), value[:-1])
