"""Ranking and calibration, from histograms of the scores of positives and of negatives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.scores.classes import ClassTable, fbeta, ratio
from monitor.scores.ranking import COARSE_BINS, Scale
from monitor.scores.sums import sum_by

_STEPS_IN_A_BIN = 16
_RELIABILITY_BANDS = 10
_MANY, _HEAVY_SHARE = 10, 0.1


class Reliability(NamedTuple):
    """For each row and each of ten equal bands of the score."""

    events: Floats
    mean_score: Floats
    share_positive: Floats


class BestThresholds(NamedTuple):
    """For each row, the bin whose lowest score is the threshold with the highest F-beta."""

    bins: Ints
    fbeta: Floats


@dataclass(frozen=True)
class ScoreHistograms:
    """One histogram for each row. Only bins with counts have a cell, sorted by row and then bin."""

    rows: Ints
    bins: Ints
    positives: Ints
    negatives: Ints
    row_count: int
    scale: Scale
    unsplit: Bools
    """By cell, whether it stands for a whole tail that was stored before tails were split."""

    positive_weight: Floats | float = 1.0
    """By cell, what one of its positives weighs on average."""
    negative_weight: Floats | float = 1.0

    def of_events(self, events: "ScoreHistograms") -> "ScoreHistograms":
        """These are sums of weights, and `events` has the same cells, or more, as counts."""
        width = len(self.scale.centers)
        places = (events.rows * width + events.bins).searchsorted(self.rows * width + self.bins)
        positive, negative = (
            np.nan_to_num(ratio(weights, counts.take(places, mode="clip")), nan=1)
            for weights, counts in (
                (self.positives, events.positives),
                (self.negatives, events.negatives),
            )
        )
        return replace(self, positive_weight=positive, negative_weight=negative)

    @cached_property
    def all_positives(self) -> Ints:
        return sum_by(self.rows, self.positives, self.row_count)

    @cached_property
    def all_negatives(self) -> Ints:
        return sum_by(self.rows, self.negatives, self.row_count)

    @cached_property
    def has_positives(self) -> Bools:
        return np.bincount(self.rows[self.positives != 0], minlength=self.row_count) > 0

    @cached_property
    def flagged(self) -> tuple[Ints, Ints]:
        """By cell, the true and false positives when its bin's lowest score is the threshold."""
        return (
            self._at_or_above(self.positives, self.all_positives),
            self._at_or_above(self.negatives, self.all_negatives),
        )

    def _at_or_above(self, counts: Ints, totals: Ints) -> Ints:
        before_cell = counts.cumsum() - counts
        return np.asarray(totals.cumsum()[self.rows] - before_cell)

    def at_threshold(self, bins: Ints | int) -> ClassTable:
        """For each row, the positive class's counts if scores from its bin up were flagged."""
        flagged = self.bins >= np.broadcast_to(bins, self.row_count)[self.rows]
        tp = sum_by(self.rows[flagged], self.positives[flagged], self.row_count)
        fp = sum_by(self.rows[flagged], self.negatives[flagged], self.row_count)
        return ClassTable(tp, fp, self.all_positives - tp)

    def roc_auc(self) -> Floats:
        _, fp = self.flagged
        # A positive beats the negatives in lower bins, and half of those in its own.
        beaten = self.all_negatives[self.rows] - fp + self.negatives / 2
        pairs = self.all_positives.astype(np.float64) * self.all_negatives
        return ratio(sum_by(self.rows, self.positives * beaten, self.row_count), pairs)

    def average_precision(self) -> Floats:
        """Scores in a crowded bin are taken as evenly mixed, and in a lone bin as tied."""
        tp, fp = self.flagged
        lone = (self.positives > 0) & (self._holds_one_value() | ~self._has_neighbor())
        mixed = (self.positives > 0) & ~lone
        precision = np.zeros(len(self.rows))
        unit = np.where(mixed, self.positive_weight, 1)
        precision[lone] = ratio(tp[lone], tp[lone] + fp[lone])
        precision[mixed] = _precision_through_bin(
            *((counts / unit)[mixed] for counts in (tp, fp, self.positives, self.negatives))
        )
        weighted = sum_by(self.rows, self.positives * precision, self.row_count)
        return ratio(weighted, self.all_positives)

    def ranking_doubt(self) -> Floats:
        """How far off ROC-AUC or average precision may be, as the order within a bin is unknown.

        In an ordinary bin that order is as good as random, and three standard deviations count.
        In a bin with much of the row it need not be, and the worst order counts.
        """
        positives, negatives = self.positives.clip(0), self.negatives.clip(0)
        size, everything = positives + negatives, self.all_positives + self.all_negatives
        pairs = positives.astype(np.float64) * negatives
        # Many scores far from all others are one rounded value, unless they are much of the row.
        is_many = size >= _MANY * np.maximum(self.positive_weight, self.negative_weight)
        is_tie = ~self._has_neighbor() & is_many & (4 * size <= everything[self.rows])
        pairs[(is_tie | self._holds_one_value()) & ~self.unsplit] = 0
        is_heavy = self.unsplit | (positives >= _HEAVY_SHARE * self.all_positives[self.rows])
        tp, fp = self.flagged
        rank = np.maximum(tp + fp - size / 2, 1)
        # What it does to each figure when one positive and one negative change places.
        weights = (
            ratio(1, self.all_positives.astype(np.float64) * self.all_negatives)[self.rows],
            ratio((tp - positives / 2).clip(1) / rank**2, self.all_positives[self.rows]),
        )
        spread = (positives + self.positive_weight) * self.negative_weight
        spread = spread + negatives * self.positive_weight
        doubts = []
        for weight in weights:
            worst = sum_by(self.rows, is_heavy * weight * pairs / 2, self.row_count)
            variance = ~is_heavy * weight**2 * pairs * spread / 12
            doubts.append(worst + 3 * np.sqrt(sum_by(self.rows, variance, self.row_count)))
        return np.asarray(np.minimum(np.fmax(*doubts), 0.5))

    def _holds_one_value(self) -> Bools:
        edges = self.scale.edges
        return np.asarray(np.nextafter(edges[self.bins], np.inf) >= edges[self.bins + 1])

    def _has_neighbor(self) -> Bools:
        """By cell, whether the bin just below it or just above it holds a score."""
        filled = self.positives + self.negatives > 0
        touches_next = (self.rows[1:] == self.rows[:-1]) & (self.bins[1:] == self.bins[:-1] + 1)
        has_neighbor = np.zeros(len(self.rows), np.bool_)
        has_neighbor[:-1] |= touches_next & filled[1:]
        has_neighbor[1:] |= touches_next & filled[:-1]
        return has_neighbor

    def reliability(self) -> Reliability:
        bands = self.scale.coarse[self.bins] * _RELIABILITY_BANDS // COARSE_BINS
        places, size = self.rows * _RELIABILITY_BANDS + bands, self.row_count * _RELIABILITY_BANDS
        both = self.positives + self.negatives
        events, scores, positives = (
            sum_by(places, weights.astype(np.float64), size).reshape(-1, _RELIABILITY_BANDS)
            for weights in (both, both * self.scale.centers[self.bins], self.positives)
        )
        return Reliability(events, ratio(scores, events), ratio(positives, events))

    def calibration_error(self) -> Floats:
        bands = self.reliability()
        errors = bands.events * np.abs(bands.mean_score - bands.share_positive)
        return ratio(np.nansum(errors, axis=1), bands.events.sum(axis=1))

    def best_thresholds(self, beta: float) -> BestThresholds:
        """Of equally good thresholds, the lowest. With no positive to flag, it flags everything."""
        everything = fbeta(self.all_positives, self.all_negatives, 0, beta)
        best = BestThresholds(np.zeros(self.row_count, np.int64), np.fmax(everything, 0))
        candidates = self.positives > 0
        rows, bins = self.rows[candidates], self.bins[candidates]
        tp, fp = (counts[candidates] for counts in self.flagged)
        scores = np.fmax(fbeta(tp, fp, self.all_positives[rows] - tp, beta), 0)
        best.fbeta[rows] = 0
        np.maximum.at(best.fbeta, rows, scores)
        wins = scores == best.fbeta[rows]
        best.bins[rows] = len(self.scale.centers)
        np.minimum.at(best.bins, rows[wins], bins[wins])
        return best


def _precision_through_bin(tp: Floats, fp: Floats, positives: Floats, negatives: Floats) -> Floats:
    """The mean precision at a bin's positives, if its negatives lie evenly between them."""
    tp_above, fp_above = tp - positives, fp - negatives
    negatives_per_positive = negatives / (positives + 1)
    later_positives = positives - 1.0
    total = np.zeros(len(tp))
    for step in range(_STEPS_IN_A_BIN):
        rank = 1 + (step + 0.5) / _STEPS_IN_A_BIN * later_positives
        hits = tp_above + rank
        total += hits / (hits + fp_above + negatives_per_positive * rank)
    return total / _STEPS_IN_A_BIN
