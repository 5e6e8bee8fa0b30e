"""Counts of input features: from events' entries, and what can be told from them."""

from functools import cached_property

import numpy as np

from monitor import feature_keys
from monitor.arrays import Floats, Ints
from monitor.counts.sparse import Counts, MinuteCounts, run_starts, run_sums
from monitor.feature_keys import FEATURE_SHIFT, FINGERPRINT_BITS, ZERO, Kind
from monitor.scores.classes import ratio

KEY_BITS = 46
_MOST_STEPS = 1 << (63 - KEY_BITS)

_NEGLIGIBLE, _LARGEST_NEGLIGIBLE, _LARGE = 1e-5, 2e-5, 0.99


def count_features(minutes: Ints, entries: Ints) -> MinuteCounts:
    """`entries` has a row for each event."""
    parts = (slice(at, at + _MOST_STEPS) for at in range(0, len(minutes), _MOST_STEPS))
    return MinuteCounts.concat(_count(minutes[part], entries[part]) for part in parts)


def _count(minutes: Ints, entries: Ints) -> MinuteCounts:
    distinct, steps = np.unique(minutes, return_inverse=True)
    is_there = entries != 0
    cells = (entries >> FINGERPRINT_BITS | steps[:, None] << KEY_BITS)[is_there]
    order = np.argsort(cells)
    cells, prints = cells[order], entries[is_there][order] & ((1 << FINGERPRINT_BITS) - 1)
    firsts, of_features = run_starts(cells), run_starts(cells >> FEATURE_SHIFT)
    sums = cells[of_features] >> FEATURE_SHIFT << FEATURE_SHIFT
    keys = np.r_[
        cells[firsts], sums | feature_keys.FINGERPRINTS, sums | feature_keys.SQUARED_FINGERPRINTS
    ]
    values = np.r_[
        np.diff(firsts, append=len(cells)),
        run_sums(prints, of_features),
        run_sums(prints**2, of_features),
    ]
    counts = MinuteCounts(distinct[keys >> KEY_BITS], keys & ((1 << KEY_BITS) - 1), values)
    is_of_events = feature_keys.feature_of(counts.keys) == 0
    return counts.where((values != 0) & ~(is_of_events & (counts.keys != feature_keys.EVENTS)))


def values_only(counts: MinuteCounts) -> MinuteCounts:
    """With the events, but without the sums of fingerprints, which only find runs."""
    return counts.where((feature_keys.kind_of(counts.keys) != Kind.SUM) | (counts.keys == 0))


def events_in(counts: Counts) -> int:
    return int(counts.values[0]) if len(counts) and counts.keys[0] == feature_keys.EVENTS else 0


class Histograms:
    """Some features' values over one span. Each figure is an array by feature."""

    def __init__(self, counts: Counts, features: Ints, events: Ints | None = None) -> None:
        """`features` are in order. `events` is by feature, where their spans differ."""
        self.features = features
        self.events = np.full(len(features), events_in(counts)) if events is None else events
        feature = feature_keys.feature_of(counts.keys)
        rows = features.searchsorted(feature)
        is_kept = np.append(features, -1)[rows] == feature
        self.keys, self.values, self.rows = (
            counts.keys[is_kept],
            counts.values[is_kept],
            rows[is_kept],
        )
        self.kinds = feature_keys.kind_of(self.keys)

    def total(self, weights: Ints | Floats) -> Floats:
        return np.bincount(self.rows, weights, len(self.features)).astype(np.float64)

    def present(self) -> Floats:
        return self.total(self.values)

    def missing_share(self) -> Floats:
        return 1 - ratio(self.present(), self.events)

    def numbers(self) -> Floats:
        return self.total(self.values * (self.kinds == Kind.NUMBER))

    def median(self) -> Floats:
        is_number = self.kinds == Kind.NUMBER
        bins = feature_keys.code_of(self.keys)
        return self._quantile(bins, self._order_by(bins), self.values * is_number, 0.5)

    @cached_property
    def _not_zero(self) -> Ints:
        is_zero = feature_keys.code_of(self.keys) == ZERO
        return np.where((self.kinds == Kind.NUMBER) & ~is_zero, self.values, 0)

    def not_zero(self) -> Floats:
        return self.total(self._not_zero)

    def negative_share(self) -> Floats:
        """Of the numbers that are not 0. NaN if there are none."""
        is_negative = feature_keys.code_of(self.keys) < ZERO
        return ratio(self.total(self._not_zero * is_negative), self.not_zero())

    def magnitude(self, quantile: float | Floats = 0.5) -> Floats:
        """Of the numbers that are not 0."""
        bins, order = self._by_size
        return self._quantile(bins, order, self._not_zero, quantile)

    @cached_property
    def _by_size(self) -> tuple[Ints, Ints]:
        """The bins without their signs, and the cells' order by those."""
        bins = ZERO + np.abs(feature_keys.code_of(self.keys) - ZERO)
        return bins, self._order_by(bins)

    def _order_by(self, bins: Ints) -> Ints:
        return np.argsort(self.rows << 16 | bins)

    def _quantile(self, bins: Ints, order: Ints, weights: Ints, quantile: float | Floats) -> Floats:
        """NaN for a feature with no weight."""
        totals, found = self.total(weights), np.full(len(self.features), np.nan)
        wanted = (totals.cumsum() - totals * (1 - quantile))[totals > 0]
        cells = order[weights[order].cumsum().searchsorted(wanted)]
        found[totals > 0] = feature_keys.bin_values(bins[cells])
        return found

    def zeroed(self, below: Floats) -> "Histograms":
        """With each feature's numbers under that size in the bin of 0."""
        sizes = np.abs(feature_keys.bin_values(feature_keys.code_of(self.keys)))
        is_small = (self.kinds == Kind.NUMBER) & (sizes < below[self.rows])
        zeros = feature_keys.key(self.features[self.rows], Kind.NUMBER, ZERO)
        counts = Counts.of(np.where(is_small, zeros, self.keys), self.values)
        return Histograms(counts, self.features, self.events)

    def shares(self) -> Floats:
        """Each cell's, of its feature's events."""
        return np.asarray(self.values / np.maximum(self.events[self.rows], 1))


def negligible_sizes(usual: Histograms, now: Histograms) -> Floats:
    """By feature, the size under which a number stands for 0, as the 1e-9 added for a log does.

    A feature that has nothing larger now has shrunk instead, unless it may be resting at 0.
    """
    large = np.where(usual.not_zero() > 0, usual.magnitude(_LARGE), now.magnitude(_LARGE))
    # The large values may be a mark such as 999999, beside which the real ones are small.
    sizes = np.minimum(_NEGLIGIBLE * np.nan_to_num(large), _LARGEST_NEGLIGIBLE)
    largest = now.magnitude(1)
    zero_share = 1 - ratio(usual.zeroed(sizes).not_zero(), usual.numbers())
    is_constant = now.magnitude(1 - _LARGE) == largest
    may_rest = (zero_share > 0.5) | ((zero_share > 0) & is_constant)
    return np.where((largest < sizes) & ~may_rest, 0, sizes)


def distance(before: Histograms, now: Histograms) -> Floats:
    """The share of events that have moved, from 0 to 1. NaN where a side has no events.

    Between categories, numbers and missing values it is the total variation. Among numbers it is
    the widest gap between the cumulative shares, as in Kolmogorov and Smirnov's test.
    """
    size = len(now.features)
    keys = np.concatenate([before.keys, now.keys])
    # Both sides are in order already, which a stable sort makes use of.
    order = np.argsort(keys, kind="stable")
    firsts = run_starts(keys[order])
    gains = np.add.reduceat(np.concatenate([-before.shares(), now.shares()])[order], firsts)
    keys = keys[order[firsts]]
    rows = now.features.searchsorted(feature_keys.feature_of(keys))
    of_numbers = gains * (feature_keys.kind_of(keys) == Kind.NUMBER)
    numbers, present = (np.bincount(rows, amounts, size) for amounts in (of_numbers, gains))
    categories = np.bincount(rows, np.abs(gains - of_numbers), size)
    found = (categories + np.abs(numbers) + np.abs(present)) / 2
    np.maximum.at(found, rows, np.abs(of_numbers.cumsum() - (numbers.cumsum() - numbers)[rows]))
    return np.where((before.events > 0) & (now.events > 0), found.clip(0, 1), np.nan)
