"""The bins in which the events' own scores are counted, for ranking and calibration."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints

BINS = 256
COARSE_BINS = 20
_LOGITS = 12
# A probability's first and last bins are split again, since some models put most scores there.
LOW_TAIL_BINS, HIGH_TAIL_BINS = 384, 128
TAIL_BINS = LOW_TAIL_BINS + HIGH_TAIL_BINS
# Beyond these logits, the only floats left are 0 and 1.
_LOWEST_LOGIT, _HIGHEST_LOGIT = 744, 37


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
        guess[scores >= self.edges[1:].take(guess)] += 1
        guess[scores < self.edges.take(guess)] -= 1
        return np.asarray(np.minimum(guess, BINS - 1))


PROBABILITY = Scale.logit()


def _with_tails(scale: Scale) -> Scale:
    """Each tail bin is 1% wider in logits than the last. 0 and 1 have bins of their own."""
    inner = scale.edges[1:-1]
    start = np.log(inner[-1] / (1 - inner[-1]))
    low = np.exp(-np.geomspace(_LOWEST_LOGIT, start, LOW_TAIL_BINS)[1:-1])
    high = 1 - np.exp(-np.geomspace(start, _HIGHEST_LOGIT, HIGH_TAIL_BINS)[1:-1])
    edges = np.concatenate([[0, np.nextafter(0, 1)], low, inner, high, [1, 1]])
    # Tails matter to ranking only. For calibration each stays the one bin that it is.
    more = LOW_TAIL_BINS - 1, HIGH_TAIL_BINS - 1
    return Scale(edges, np.pad(scale.centers, more, "edge"), np.pad(scale.coarse, more, "edge"))


WITH_TAILS = _with_tails(PROBABILITY)
"""The low tail's bins, all of `PROBABILITY`'s but its first and last, and the high tail's."""


def tail_bins(scores: Floats) -> Ints:
    """For probabilities in the first or last bin. The high tail's numbers follow the low's."""
    bins = WITH_TAILS.edges[1:-1].searchsorted(scores, side="right")
    return np.where(bins < LOW_TAIL_BINS, bins, bins - (BINS - 2))
