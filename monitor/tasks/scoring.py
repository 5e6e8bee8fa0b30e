"""The events' own scores, for any task: histograms and sums, and the metrics that follow."""

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import Measure
from monitor.counts.sheet import Selection, Sheet, among, selected
from monitor.counts.sparse import Counts
from monitor.events.columns import Events
from monitor.scores.classes import defined, fbeta, ratio
from monitor.scores.ranking import BINS, COARSE_BINS, PROBABILITY, Histogram
from monitor.tasks.base import Scores, Task, share

MEAN, SQUARED_ERROR, LOG_LOSS = range(3)
_UNUSABLE_SHARE = 0.01
_EPSILON = np.finfo(np.float64).eps
_CALIBRATION_EVENTS = 300


def score_bins(task: Task, scores: Floats) -> Ints:
    """Each score's bin; -1 where there is none or it is outside the model's range."""
    usable = (scores >= task.scale.edges[0]) & (scores <= task.scale.edges[-1])
    bins, chosen = np.full(len(scores), -1), selected(usable)
    bins[chosen] = task.scale.bins(scores[chosen])
    return bins


def count_confidence(task: Task, sheet: Sheet, events: Events, bins: Ints) -> None:
    if (unusable := (bins < 0) & ~np.isnan(events.score)).any():
        sheet.count(Measure.UNUSABLE_SCORES, selected(unusable))
    scored = selected(bins >= 0)
    details = task.scale.coarse[bins[scored]]
    if sides := task.is_positive(events.prediction[scored]):
        details += COARSE_BINS * sides[0]
    sheet.count(Measure.CONFIDENCE, scored, details=details)


def count_scores(
    task: Task, sheet: Sheet, rows: Selection, events: Events, bins: Ints, right: Bools
) -> None:
    scored = selected(bins >= 0)
    rows, scores = among(rows, scored), events.score[scored]
    if not len(scores):
        return
    sides = task.is_positive(events.label[scored])
    outcome = right[scored] + (2 * sides[0] if sides else 0)
    sheet.count(Measure.SCORES, rows, details=outcome * BINS + bins[scored])
    low, high = task.scale.edges[[0, -1]]
    sheet.add(Measure.SCORE_SUMS, MEAN, rows, (scores - low) / (high - low))
    if sides and task.scale is PROBABILITY and sides[1].any():
        binary = selected(sides[1])
        of_truth = np.where(sides[0], scores, 1 - scores)[binary]
        rows = among(rows, binary)
        sheet.count(Measure.PROBABILITIES, rows)
        sheet.add(Measure.SCORE_SUMS, SQUARED_ERROR, rows, (1 - of_truth) ** 2)
        sheet.add(Measure.SCORE_SUMS, LOG_LOSS, rows, -np.log(np.maximum(of_truth, _EPSILON)))


def _outcomes(counts: Counts) -> Ints:
    """Labeled scores by whether the truth is positive, whether the model was right, and bin."""
    return counts.by_detail(Measure.SCORES, 4 * BINS).reshape(2, 2, BINS)


def confidences(counts: Counts) -> Ints:
    """All scores by whether the prediction is positive, and coarse bin."""
    return counts.by_detail(Measure.CONFIDENCE, 2 * COARSE_BINS).reshape(2, COARSE_BINS)


def histogram(task: Task, counts: Counts) -> Histogram | None:
    """Positives against negatives or, where the score is a confidence, right against wrong."""
    unusable, scored = counts.total(Measure.UNUSABLE_SCORES), counts.total(Measure.SCORES)
    # The scores that happen to lie in range would give a confident wrong answer.
    if scored <= 0 or unusable > _UNUSABLE_SHARE * counts.total(Measure.CONFIDENCE):
        return None
    negatives, positives = _outcomes(counts).sum(axis=1 if task.average == "binary" else 0)
    return Histogram(positives, negatives, task.scale)


def score_metrics(task: Task, counts: Counts) -> Scores:
    if (scores := histogram(task, counts)) is None:
        return {}
    mean, squared_error, log_loss = counts.sums(Measure.SCORE_SUMS, 3)
    low, high = task.scale.edges[[0, -1]].tolist()
    metrics: Scores = {"mean_score": low + (high - low) * mean / counts.total(Measure.SCORES)}
    if task.average == "binary":
        metrics["roc_auc"] = defined(scores.roc_auc())
        metrics["average_precision"] = defined(scores.average_precision())
        if scores.positives.any():
            best, value = scores.best_bin(task.settings.beta or 1)
            metrics |= {"best_threshold": float(task.scale.edges[best]), "best_fbeta": value}
    if task.scale is PROBABILITY:
        metrics["calibration_error"] = defined(scores.calibration_error())
        if task.average == "binary":
            n = counts.total(Measure.PROBABILITIES)
            metrics |= {"brier": share(squared_error, n), "log_loss": share(log_loss, n)}
    return metrics


def calibration(task: Task, baseline: Counts) -> Floats | None:
    """By prediction and coarse bin, the baseline's share of positives or else of right answers."""
    if not task.single_label or baseline.total(Measure.SCORES) < _CALIBRATION_EVENTS:
        return None
    then = _outcomes(baseline) @ np.eye(COARSE_BINS)[task.scale.coarse]
    if task.average != "binary":
        return np.tile(_chance(*then.sum(axis=0)[::-1]), (2, 1))
    # A threshold may fall inside a bin, and then the prediction says more than the bin does.
    by_bin = _chance(*then.sum(axis=1)[::-1])
    return np.array(
        [_blend(then[1, 0], then[0, 1], by_bin), _blend(then[1, 1], then[0, 0], by_bin)]
    )


def estimated_f1(task: Task, chances: Floats, traffic: Counts) -> float | None:
    """F1 before labels arrive: the positive class's for a binary model, else micro F1."""
    now = confidences(traffic)
    passed, flagged = (now * chances).sum(axis=1).tolist()
    if task.average != "binary":
        return share(passed + flagged, int(now.sum()))
    return defined(fbeta(flagged, float(now[1].sum()) - flagged, passed))


def _chance(hits: Floats, misses: Floats) -> Floats:
    """The hit rate of each bin, drawn from its neighbors where a bin is empty."""
    filled = (hits + misses > 0).nonzero()[0]
    return np.interp(np.arange(COARSE_BINS), filled, ratio(hits, hits + misses)[filled])


def _blend(hits: Floats, misses: Floats, fallback: Floats) -> Floats:
    return np.where(hits + misses > 0, ratio(hits, hits + misses), fallback)
