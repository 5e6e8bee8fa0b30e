"""The histograms of labeled scores, put together from their bins and the finer bins of the tails.

A score in a probability's first or last bin is counted in that tail as well. The first release
counted no tails, so a row that holds its counts has fewer scores in a tail than in its bin. Such a
row keeps the bin whole: old and new scores are then tied, and never put in a wrong order.
"""

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts.cells import Measure
from monitor.metrics.count_rows import CountRows
from monitor.scores.histograms import ScoreHistograms
from monitor.scores.ranking import (
    BINS,
    LOW_TAIL_BINS,
    PROBABILITY,
    TAIL_BINS,
    WITH_TAILS,
    Scale,
)
from monitor.scores.sums import distinct, sum_by
from monitor.tasks import scoring
from monitor.tasks.base import Task


def histograms_of(counts: CountRows, task: Task) -> ScoreHistograms:
    """Positives against negatives or, where the score is a confidence, right against wrong."""
    bit = (scoring.TRUTH_IS_POSITIVE if task.average == "binary" else scoring.WAS_RIGHT) // BINS
    scores = counts.measure(Measure.SCORES)
    rows, values = scores.rows, scores.values
    outcomes, bins = np.divmod(scores.details, BINS)
    at_an_end = (bins == 0) | (bins == BINS - 1)
    if task.scale is not PROBABILITY or not at_an_end.any():
        nowhere = np.zeros(len(rows), np.bool_)
        return _summed(rows, bins, outcomes & bit, values, nowhere, counts.size, task.scale)

    tails = counts.measure(Measure.SCORE_TAILS)
    tail_outcomes, tail_bins = np.divmod(tails.details, TAIL_BINS)
    is_high = tail_bins >= LOW_TAIL_BINS
    ends, tail_ends = 2 * rows + (bins > 0), 2 * tails.rows + is_high
    in_bins = sum_by(ends, values * at_an_end, 2 * counts.size)
    is_split = np.isclose(in_bins, sum_by(tail_ends, tails.values, 2 * counts.size), 1e-12, 1e-6)
    kept, used = ~(at_an_end & is_split[ends]), is_split[tail_ends]
    # An unsplit tail goes in the lowest of its bins, so that as a threshold it flags all of itself.
    bins = np.where(bins > 0, bins + LOW_TAIL_BINS - 1, 0)
    tail_bins = np.where(is_high, tail_bins + BINS - 2, tail_bins)
    return _summed(
        np.r_[rows[kept], tails.rows[used]],
        np.r_[bins[kept], tail_bins[used]],
        np.r_[outcomes[kept], tail_outcomes[used]] & bit,
        np.r_[values[kept], tails.values[used]],
        np.r_[at_an_end[kept], np.zeros(used.sum(), np.bool_)],
        counts.size,
        WITH_TAILS,
    )


def _summed(
    rows: Ints, bins: Ints, positive: Ints, values: Ints, unsplit: Bools, size: int, scale: Scale
) -> ScoreHistograms:
    width = len(scale.centers)
    places, cell_of_count = distinct(rows * width + bins)
    of_positives = np.where(positive, values, 0)
    return ScoreHistograms(
        rows=places // width,
        bins=places % width,
        positives=sum_by(cell_of_count, of_positives, len(places)),
        negatives=sum_by(cell_of_count, values - of_positives, len(places)),
        row_count=size,
        scale=scale,
        unsplit=np.bincount(cell_of_count[unsplit], minlength=len(places)) > 0,
    )
