"""Confidence intervals for shares and for F1.

With weights, hits and misses each have an effective number: their sum of weights, squared, over
their sum of squares. The interval is made from those, and its odds are then weighted again. Kish's
single sample size for both would be too sure wherever misses weigh more than hits.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.scores.classes import Amount, ClassCounts, ClassTable, ratio

Z_95 = 1.96
_LIGHTEST = 1e-6


class BoundedScore(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> list[float] | None:
        return None if math.isnan(self.value) else [self.low, self.high]


class BoundedScores(NamedTuple):
    """A score for each slice, with the ends of its interval."""

    value: Floats
    low: Floats
    high: Floats

    def intervals(self) -> Floats:
        """A row of both ends for each score; NaN where the score is undefined."""
        ends = np.array([self.low, self.high])
        return np.where(np.isnan(self.value), np.nan, ends).T


def wilson(hits: Amount, trials: Amount, z: Amount = Z_95) -> tuple[Floats, Floats]:
    """The Wilson score interval; 0 to 1 with no trials."""
    spread = z * np.sqrt(hits * ((trials - hits) / np.maximum(trials, 1e-12)) + z * z / 4)
    center, scale = hits + z * z / 2, np.maximum(trials + z * z, 1e-12)
    return np.maximum((center - spread) / scale, 0.0), np.minimum((center + spread) / scale, 1.0)


class WeightedShare(NamedTuple):
    """The sums of the weights of hits and of misses, and what one of each weighs."""

    hits: Amount
    misses: Amount
    hit_weight: Amount = 1.0
    miss_weight: Amount = 1.0

    @staticmethod
    def of(
        hits: Amount, misses: Amount, hit_squares: Amount, miss_squares: Amount, unseen: Amount
    ) -> "WeightedShare":
        """`unseen` is the weight of one more miss, as a small sample often has no heavy one."""
        of_hits = np.where(hits > 0, ratio(hit_squares, hits), unseen)
        of_misses = (miss_squares + unseen**2) / (misses + unseen)
        return WeightedShare(
            hits, misses, np.maximum(of_hits, _LIGHTEST), np.maximum(of_misses, _LIGHTEST)
        )

    def interval(self, z: float = Z_95) -> tuple[Floats, Floats]:
        hits = np.divide(self.hits, self.hit_weight)
        misses = np.divide(self.misses, self.miss_weight)
        low, _ = wilson(hits, hits + misses, z)
        odds = self.hit_weight / self.miss_weight
        # One heavy miss more or less is a large step, so the upper end allows half of one.
        fewer = np.maximum(misses - np.maximum(1 - odds, 0) / 2, 0)
        _, high = wilson(hits, hits + fewer, z)
        return odds * low / (1 + (odds - 1) * low), odds * high / (1 + (odds - 1) * high)

    def design_effect(self) -> Floats:
        """How many times its variance is that of as many trials as its weights add up to."""
        share = np.nan_to_num(ratio(self.hits, np.add(self.hits, self.misses)))
        return np.asarray(self.hit_weight + share * (self.miss_weight - self.hit_weight))


def f1_of_jaccard(jaccard: Floats) -> Floats:
    return 2.0 * jaccard / (1.0 + jaccard)


def f1_interval(table: ClassCounts, z: float = Z_95) -> tuple[Floats, Floats]:
    """Per class. F1 is a monotone function of tp / (tp + fp + fn), which is a plain share."""
    hits, errors = np.asarray(table.tp, np.float64), table.fp + table.fn
    if squares := table.squares:
        share = WeightedShare.of(
            hits, errors, squares.tp, squares.fp + squares.fn, squares.typical_weight
        )
        low, high = share.interval(z)
    else:
        low, high = wilson(hits, hits + errors, z)
    return f1_of_jaccard(low), f1_of_jaccard(high)


def recall_interval(table: ClassCounts, z: float = Z_95) -> tuple[Floats, Floats]:
    if squares := table.squares:
        share = WeightedShare.of(table.tp, table.fn, squares.tp, squares.fn, squares.typical_weight)
        return share.interval(z)
    return wilson(table.tp, table.support, z)


def precision_interval(table: ClassCounts, z: float = Z_95) -> tuple[Floats, Floats]:
    if squares := table.squares:
        # A false alarm that the sample missed would have been sampled as the class's others were.
        unseen = np.fmax(ratio(squares.tp + squares.fp, table.predicted), _LIGHTEST)
        return WeightedShare.of(table.tp, table.fp, squares.tp, squares.fp, unseen).interval(z)
    return wilson(table.tp, table.predicted, z)


def bounded_f1(table: ClassCounts) -> BoundedScores:
    """Each cell's own F1."""
    return BoundedScores(table.fbeta(), *f1_interval(table))


def bounded_macro_f1(table: ClassCounts, known: Amount = 0, z: float = Z_95) -> BoundedScores:
    """Its interval is the envelope of a delta-method one and one built from the classes' own.

    `known` is how many classes each slice has, so that those the sample missed widen the interval.
    """
    present, f1 = table.present.astype(np.float64), np.fmax(table.fbeta(), 0.0)
    seen = table.divisor(present)
    known = np.maximum(known, seen)
    variance, inflation = _variance_of_summed_f1(table, f1)

    low, high = f1_interval(table, z)
    below = np.sqrt(inflation * table.weighted_total((f1 - low) ** 2, present))
    above = np.sqrt(inflation * table.weighted_total((high - f1) ** 2, present))
    total, half = table.weighted_total(f1, present), z * np.sqrt(variance)
    lowest = np.minimum((total - half) / seen, (total - below) / known)
    highest = np.maximum((total + half) / seen, (total + known - seen + above) / known)
    return BoundedScores(total / seen, np.maximum(lowest, 0.0), np.minimum(highest, 1.0))


def _variance_of_summed_f1(table: ClassCounts, f1: Floats) -> tuple[Floats, Floats]:
    """By the delta method, and how many times that of independent classes it is, from 1 to 2."""
    hits, errors = np.asarray(table.tp, np.float64), np.asarray(table.fp + table.fn, np.float64)
    size = np.where(table.present, hits + hits + errors, 1.0)
    slope, shortfall = f1 / size, 1.0 - f1
    shared = 2 * table.total_over_confusions(slope)
    if squares := table.squares:
        hits, errors = np.asarray(squares.tp), np.asarray(squares.fp + squares.fn)
        shared = shared * np.nan
    of_hits = 4 * table.weighted_total((shortfall / size) ** 2, hits)
    of_errors = table.weighted_total(slope**2, errors)
    # Without the confusions or their squares, take the most that shared errors can add.
    variance = of_hits + of_errors + np.where(np.isnan(shared), of_errors, shared)
    independent = np.where(of_hits + of_errors > 0, of_hits + of_errors, np.nan)
    return variance, np.minimum(np.fmax(variance / independent, 1.0), 2.0)


def macro_interval(table: ClassTable, known: int = 0, z: float = Z_95) -> tuple[float, float]:
    """The interval of one slice's macro F1."""
    macro = bounded_macro_f1(table, known, z)
    return float(macro.low), float(macro.high)
