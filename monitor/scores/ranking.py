"""Scores of scores: ranking and calibration from histograms of positives and negatives."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.scores.classes import fbeta, ratio

BINS = 256
COARSE_BINS = 20
_LOGITS = 12
_STEPS_IN_A_BIN = 16


@dataclass(frozen=True)
class Scale:
    """How scores fall into bins."""

    edges: Floats
    """Each bin's lowest score, and the top of the last."""
    centers: Floats
    coarse: Ints
    """The coarse bin that each bin lies in."""
    in_logits: bool = False

    @staticmethod
    def linear(low: float, high: float) -> "Scale":
        edges = np.linspace(low, high, BINS + 1)
        return Scale(edges, (edges[1:] + edges[:-1]) / 2, np.arange(BINS) * COARSE_BINS // BINS)

    @staticmethod
    def logit() -> "Scale":
        """Fine near 0 and 1, where rare classes live, with an edge on each multiple of 0.05."""
        edges = 1 / (1 + np.exp(-np.linspace(-_LOGITS, _LOGITS, BINS + 1)))
        round_edges = np.arange(COARSE_BINS + 1) / COARSE_BINS
        edges[np.abs(edges - round_edges[:, None]).argmin(axis=1)] = round_edges
        coarse = round_edges.searchsorted(edges[:-1], side="right") - 1
        return Scale(edges, (edges[1:] + edges[:-1]) / 2, coarse, in_logits=True)

    def bins(self, scores: Floats) -> Ints:
        """For scores within the edges. A guess that is then corrected beats a search."""
        if self.in_logits:
            inside = np.clip(scores, 1e-9, 1 - 1e-9)
            place = (np.log(inside / (1 - inside)) + _LOGITS) / (2 * _LOGITS)
        else:
            place = (scores - self.edges[0]) / (self.edges[-1] - self.edges[0])
        guess = np.clip(place * BINS, 0, BINS - 1).astype(np.int64)
        guess += scores >= self.edges[1:].take(guess)
        guess -= scores < self.edges.take(guess)
        return np.asarray(np.minimum(guess, BINS - 1))


PROBABILITY = Scale.logit()


@dataclass(frozen=True)
class Histogram:
    positives: Ints
    negatives: Ints
    scale: Scale

    def flagged(self) -> tuple[Ints, Ints]:
        """True and false positives when each bin's lowest score is the threshold."""
        return self.positives[::-1].cumsum()[::-1], self.negatives[::-1].cumsum()[::-1]

    def roc_auc(self) -> float:
        pairs = float(self.positives.sum()) * float(self.negatives.sum())
        beaten = self.negatives.cumsum() - self.negatives / 2
        return float(self.positives @ beaten / pairs) if pairs else math.nan

    def average_precision(self) -> float:
        """Scores in a crowded bin are taken as evenly mixed, and in a lone bin as tied."""
        total = self.positives.sum()
        if not total:
            return math.nan
        tp, fp = self.flagged()
        filled = np.r_[False, self.positives + self.negatives > 0, False]
        has = self.positives > 0
        tied = ~(filled[:-2] | filled[2:])[has]
        gained, lost = self.positives[has], self.negatives[has]
        # The share of the bin's positives, and of its negatives, at or above each positive.
        through = (np.arange(_STEPS_IN_A_BIN)[:, None] + 0.5) / _STEPS_IN_A_BIN
        rank = np.where(tied, gained, through * (gained - 1) + 1)
        passed = np.where(tied, lost, lost * rank / (gained + 1))
        hits = tp[has] - gained + rank
        precision = (hits / (hits + fp[has] - lost + passed)).mean(axis=0)
        return float(gained @ precision / total)

    def reliability(self, groups: int = 10) -> tuple[Floats, Floats, Floats]:
        """Per group of equal width: events, their mean score, and the share that is positive."""
        group = self.scale.coarse * groups // COARSE_BINS
        both = self.positives + self.negatives
        events, scores, positives = (
            np.bincount(group, weights, groups).astype(np.float64)
            for weights in (both, both * self.scale.centers, self.positives)
        )
        return events, ratio(scores, events), ratio(positives, events)

    def calibration_error(self) -> float:
        events, scores, observed = self.reliability()
        return float(ratio(np.nansum(events * np.abs(scores - observed)), events.sum()))

    def best_bin(self, beta: float) -> tuple[int, float]:
        """The bin whose lowest score is the threshold with the highest F-beta, and that F-beta."""
        tp, fp = self.flagged()
        scores = np.fmax(fbeta(tp, fp, tp[0] - tp, beta), 0)
        best = int(np.where(self.positives > 0, scores, -1).argmax())
        return best, float(scores[best])
