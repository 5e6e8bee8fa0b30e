"""Rates per group of a binary model, and the gaps between groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from monitor.arrays import Bools, Ints, Numbers
from monitor.names import MISSING, OTHER
from monitor.scores.classes import ClassTable, Squares, ratio
from monitor.scores.intervals import BoundedScores, WeightedShare

HitsAndTrials = tuple[Numbers, Numbers]


def is_group(value: str) -> bool:
    """People whose group is folded or unknown, even in one part of a cross, are no group."""
    return value != OTHER and MISSING not in value


@dataclass(frozen=True)
class Groups:
    """A two-by-two table for each group. A gap is NaN unless two groups have its rate."""

    labeled: Numbers
    tp: Numbers
    fp: Numbers
    fn: Numbers
    squares: "Groups | None" = None
    """With weights, the same table of their squares."""
    typical_weight: float = 1.0

    @staticmethod
    def of(labeled: Numbers, positive: ClassTable, pooled: ClassTable) -> "Groups":
        """From the positive class's counts, and those of all classes as one."""
        counts = positive.tp, positive.fp, positive.fn
        if (squared := positive.squares) is None or pooled.squares is None:
            return Groups(labeled, *counts)
        squares = Groups(pooled.squares.tp + pooled.squares.fn, squared.tp, squared.fp, squared.fn)
        return Groups(labeled, *counts, squares, squared.typical_weight)

    @property
    def positive(self) -> ClassTable:
        squared = self.squares
        squares = (
            Squares(squared.tp, squared.fp, squared.fn, self.typical_weight) if squared else None
        )
        return ClassTable(self.tp, self.fp, self.fn, squares=squares)

    def where(self, chosen: Bools | Ints) -> "Groups":
        counts = self.labeled[chosen], self.tp[chosen], self.fp[chosen], self.fn[chosen]
        return Groups(*counts, self.squares and self.squares.where(chosen), self.typical_weight)

    def weighted(self, share: Callable[["Groups"], HitsAndTrials]) -> WeightedShare:
        squared = self.squares or self
        return weighted_share(share(self), share(squared), self.typical_weight)

    def selections(self) -> HitsAndTrials:
        return self.tp + self.fp, self.labeled

    def false_positives(self) -> HitsAndTrials:
        return self.fp, self.labeled - (self.tp + self.fn)

    def false_negatives(self) -> HitsAndTrials:
        return self.fn, self.tp + self.fn

    def selection_ratio(self) -> float:
        return float(ratio(*_extremes(self.selections())))

    def demographic_parity_difference(self) -> float:
        return _widest_gap(self.selections())

    def equal_opportunity_difference(self) -> float:
        return _widest_gap(self.false_negatives())

    def equalized_odds_difference(self) -> float:
        gaps = _widest_gap(self.false_positives()), _widest_gap(self.false_negatives())
        # With one gap unknown, the larger of the two is unknown too.
        return float(np.maximum(*gaps))

    def shares(self) -> dict[str, HitsAndTrials]:
        """Each rate's hits and trials, by its name."""
        return {
            "selection_rate": self.selections(),
            "fpr": self.false_positives(),
            "fnr": self.false_negatives(),
        }


def weighted_share(
    sums: HitsAndTrials, squares: HitsAndTrials, typical_weight: float
) -> WeightedShare:
    (hits, trials), (of_hits, of_trials) = sums, squares
    return WeightedShare.of(hits, trials - hits, of_hits, of_trials - of_hits, typical_weight)


def gap_interval(rates: BoundedScores) -> tuple[float, float]:
    """Of the highest rate less the lowest."""
    low, high = _range_interval(rates)
    return low, min(high, 1.0)


def ratio_interval(rates: BoundedScores) -> tuple[float, float]:
    """Of the lowest rate over the highest, which is a gap between their logarithms."""
    # A rate of 0 has no logarithm, so it is moved a little of the way to its upper end.
    value, lowest = np.maximum(rates.value, rates.high / 8), np.maximum(rates.low, 1e-12)
    low, high = _range_interval(BoundedScores(*np.log([value, lowest, rates.high])))
    return math.exp(-high), math.exp(-low)


def _range_interval(scores: BoundedScores) -> tuple[float, float]:
    """Each pair's interval is made of its two, as Newcombe does.

    The lower end allows for the widest of many pairs being wide by chance.
    """
    below, above = scores.value - scores.low, scores.high - scores.value
    gaps = np.subtract.outer(scores.value, scores.value)
    is_pair = ~np.eye(len(below), dtype=np.bool_)
    z = NormalDist().inv_cdf
    wider = z(1 - 0.05 / is_pair.sum()) / z(0.975)
    low, high = gaps - wider * np.hypot.outer(below, above), gaps + np.hypot.outer(above, below)
    return max(float(low[is_pair].max()), 0.0), float(high[is_pair].max())


def _extremes(share: HitsAndTrials) -> tuple[float, float]:
    """The lowest and the highest of the groups' rates."""
    rates = [rate for rate in ratio(*share).tolist() if not math.isnan(rate)]
    return (min(rates), max(rates)) if len(rates) > 1 else (math.nan, math.nan)


def _widest_gap(share: HitsAndTrials) -> float:
    lowest, highest = _extremes(share)
    return highest - lowest
