"""The events' own scores, for any task: how they are counted, in histograms and sums."""

from dataclasses import replace

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among, selected
from monitor.counts.sparse import Counts
from monitor.events.columns import Events
from monitor.scores.ranking import BINS, COARSE_BINS, PROBABILITY, TAIL_BINS, tail_bins
from monitor.tasks.base import Task

# The sums of `Measure.SCORE_SUMS`.
MEAN, SQUARED_ERROR, LOG_LOSS = range(3)
# A detail of `Measure.SCORES` is the score's bin, with these bits set where they hold.
WAS_RIGHT, TRUTH_IS_POSITIVE = BINS, 2 * BINS
# A detail of `Measure.CONFIDENCE` is the coarse bin, plus this for a positive prediction.
PREDICTED_POSITIVE = COARSE_BINS
_EPSILON = np.finfo(np.float64).eps


def with_scores_of_positive(task: Task, events: Events) -> Events:
    if task.settings.score_of == "positive":
        return events
    is_opposite = events.prediction.mapped(task.has_opposite_score) == 1
    return replace(events, score=np.where(is_opposite, task.opposite(events.score), events.score))


def score_bins(task: Task, scores: Floats) -> Ints:
    """Each score's bin; -1 where there is none or it is outside the model's range."""
    usable = (scores >= task.scale.edges[0]) & (scores <= task.scale.edges[-1])
    bins, chosen = np.full(len(scores), -1), selected(usable)
    bins[chosen] = task.scale.bins(scores[chosen])
    return bins


def count_confidence(task: Task, counter: CellCounter, events: Events, bins: Ints) -> None:
    if (unusable := (bins < 0) & ~np.isnan(events.score)).any():
        counter.count(Measure.UNUSABLE_SCORES, selected(unusable))
    scored = selected(bins >= 0)
    details = task.scale.coarse[bins[scored]]
    if predicted := task.polarity(events.prediction[scored]):
        details += np.where(predicted.is_positive, PREDICTED_POSITIVE, 0)
    counter.count(Measure.CONFIDENCE, scored, details=details)


def count_scores(
    task: Task, counter: CellCounter, rows: Selection, events: Events, bins: Ints, right: Bools
) -> None:
    scored = selected(bins >= 0)
    rows, scores = among(rows, scored), events.score[scored]
    if not len(scores):
        return
    details = bins[scored] + np.where(right[scored], WAS_RIGHT, 0)
    if truth := task.polarity(events.label[scored]):
        details += np.where(truth.is_positive, TRUTH_IS_POSITIVE, 0)
    counter.count(Measure.SCORES, rows, details=details)
    if task.scale is PROBABILITY:
        _count_tails(counter, rows, scores, details)
    low, high = task.scale.edges[[0, -1]]
    counter.add(Measure.SCORE_SUMS, MEAN, rows, (scores - low) / (high - low))
    if truth and task.scale is PROBABILITY and truth.is_binary.any():
        binary = selected(truth.is_binary)
        of_truth = np.where(truth.is_positive, scores, 1 - scores)[binary]
        rows = among(rows, binary)
        counter.count(Measure.PROBABILITIES, rows)
        counter.add(Measure.SCORE_SUMS, SQUARED_ERROR, rows, (1 - of_truth) ** 2)
        counter.add(Measure.SCORE_SUMS, LOG_LOSS, rows, -np.log(np.maximum(of_truth, _EPSILON)))


def _count_tails(counter: CellCounter, rows: Selection, scores: Floats, details: Ints) -> None:
    lowest, highest = PROBABILITY.edges[[1, -2]]
    if len(tails := ((scores < lowest) | (scores >= highest)).nonzero()[0]):
        details = details[tails] // BINS * TAIL_BINS + tail_bins(scores[tails])
        counter.count(Measure.SCORE_TAILS, among(rows, tails), details=details)


def outcomes(counts: Counts) -> Ints:
    """Labeled scores by whether the truth is positive, whether the model was right, and bin."""
    return counts.by_detail(Measure.SCORES, 4 * BINS).reshape(2, 2, BINS)


def confidences(counts: Counts) -> Ints:
    """All scores by whether the prediction is positive, and coarse bin."""
    return counts.by_detail(Measure.CONFIDENCE, 2 * COARSE_BINS).reshape(2, COARSE_BINS)
