"""F1 from scores alone, if each score is right as often as it was among some labeled events."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.scores.classes import fbeta, ratio
from monitor.scores.intervals import Z_95, BoundedScores, f1_of_jaccard, wilson
from monitor.scores.ranking import COARSE_BINS

_ERROR_BEFORE_ANY = 0.05
"""It counts as one more of the errors that have been seen."""


class Calibration(NamedTuple):
    """Its arrays are by whether the prediction is positive, and by coarse bin, in one axis."""

    chances: Floats
    """Of a positive for a binary model, else of a right answer."""
    shares: Floats
    """Of the labeled events."""
    is_binary: bool
    error: float = _ERROR_BEFORE_ANY
    """The root mean square of how wrong estimates have lately been."""

    @staticmethod
    def of(outcomes: Floats, *, is_binary: bool) -> "Calibration":
        """`outcomes` is by whether the truth is positive, whether the model was right, and bin."""
        (fp, tn), (fn, tp) = outcomes
        shares = answers(outcomes) / outcomes.sum()
        if not is_binary:
            return Calibration(np.tile(_chance(tp + tn, fp + fn), 2), shares, False)
        # A threshold may fall inside a bin, and then the prediction says more than the bin does.
        by_bin = _chance(hits=tp + fn, misses=fp + tn)
        return Calibration(np.r_[_blend(fn, tn, by_bin), _blend(tp, fp, by_bin)], shares, True)

    def with_errors(self, errors: list[float]) -> "Calibration":
        return self._replace(error=float(np.sqrt(np.mean(np.square([_ERROR_BEFORE_ANY, *errors])))))

    def expected(self, scores: Floats) -> tuple[Floats, Floats]:
        """The headline's hits and errors, among predictions that are counted as the arrays are."""
        passed, flagged = np.split(scores * self.chances, 2, axis=-1)
        if not self.is_binary:
            hits = (passed + flagged).sum(axis=-1)
            return hits, scores.sum(axis=-1) - hits
        hits = flagged.sum(axis=-1)
        return hits, scores[..., COARSE_BINS:].sum(axis=-1) - hits + passed.sum(axis=-1)

    def f1(self, scores: Floats) -> Floats:
        """The positive class's for a binary model, else micro F1. NaN with no scores."""
        return _f1(*self.expected(scores), is_binary=self.is_binary)

    def by_chance(self, scores: Floats, z: float) -> tuple[Floats, Floats]:
        """The range that F1 would have if the calibration were exact."""
        hits, errors = self.expected(scores)
        low, high = wilson(hits, hits + errors, z)
        return (f1_of_jaccard(low), f1_of_jaccard(high)) if self.is_binary else (low, high)

    def bounded(self, scores: Floats, unknown: Floats) -> BoundedScores:
        """For rows of scores. At the low end, the share `unknown` of each is all wrong."""
        f1, (low, high) = self.f1(scores), self.by_chance(scores, Z_95)
        below, above = (np.hypot(end - f1, Z_95 * self.error) for end in (low, high))
        below += f1 * np.maximum(unknown, self._unsure_excess(scores))
        return BoundedScores(f1, np.maximum(f1 - below, 0), np.minimum(f1 + above, 1))

    def _unsure_excess(self, scores: Floats) -> Floats:
        """The share of right answers that is expected of unsure scores beyond their usual number.

        Traffic of a new kind has such scores, and is wrong more often than they promise.
        """
        right = self.chances.copy()
        if self.is_binary:
            right[:COARSE_BINS] = 1 - right[:COARSE_BINS]
        is_unsure, events = right < right @ self.shares, np.maximum(scores.sum(axis=-1), 1)
        least, _ = wilson(scores @ is_unsure, events)
        chance = ratio(scores @ (right * is_unsure), scores @ is_unsure)
        excess = np.maximum(least - self.shares @ is_unsure, 0) * np.nan_to_num(chance)
        return np.asarray(np.nan_to_num(ratio(excess * events, scores @ right)))


def answers(outcomes: Floats) -> Floats:
    """Labeled scores, as a calibration's arrays have them."""
    (fp, tn), (fn, tp) = outcomes
    return np.concatenate([tn + fn, tp + fp])


def true_f1(outcomes: Floats, *, is_binary: bool) -> float:
    (fp, tn), (fn, tp) = outcomes.sum(axis=-1)
    return float(_f1(tp if is_binary else tp + tn, fp + fn, is_binary=is_binary))


def _f1(hits: Floats, errors: Floats, *, is_binary: bool) -> Floats:
    return fbeta(hits, errors, 0) if is_binary else ratio(hits, hits + errors)


def _chance(hits: Floats, misses: Floats) -> Floats:
    """The hit rate of each bin, drawn from its neighbors where a bin is empty."""
    filled = (hits + misses > 0).nonzero()[0]
    return np.interp(np.arange(COARSE_BINS), filled, ratio(hits, hits + misses)[filled])


def _blend(hits: Floats, misses: Floats, fallback: Floats) -> Floats:
    return np.where(hits + misses > 0, ratio(hits, hits + misses), fallback)
