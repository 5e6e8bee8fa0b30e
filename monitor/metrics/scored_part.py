"""Whether the events that have a score can stand for all of them."""

from collections.abc import Sequence

import numpy as np

from monitor.arrays import Bools, Floats, Numbers
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.unanswered import answered_labels
from monitor.scores.classes import ratio
from monitor.scores.ranking import BINS
from monitor.tasks import scoring
from monitor.tasks.base import Task

_SURE_DEVIANCE = 20
"""Chance passes it once in 100,000 tries."""
_MOST_CONTRAST = 1.1


def stands_out(events: Numbers, scored: Numbers, contrast: float = _MOST_CONTRAST) -> Bools:
    """Along the last axis: which kinds of event surely have scores more or less than the rest."""
    events = np.maximum(events, 0)
    scored = np.asarray(np.clip(scored, 0, events), np.float64)
    all_events, all_scored = (part.sum(axis=-1, keepdims=True) for part in (events, scored))
    rest, rest_scored = all_events - events, all_scored - scored
    gain = _fit(events, scored) + _fit(rest, rest_scored) - _fit(all_events, all_scored)
    one, other = ratio(scored, events), ratio(rest_scored, rest)
    is_large = np.maximum(one, other) > contrast * np.minimum(one, other)
    return np.asarray(is_large & (2 * gain > _SURE_DEVIANCE))


def _fit(events: Numbers, scored: Numbers) -> Floats:
    """The log likelihood of a binomial count at its own rate."""
    parts = scored, events - scored
    return np.asarray(sum(n * np.log(np.maximum(n, 1) / np.maximum(events, 1)) for n in parts))


def differs_by_outcome(task: Task, classes: Sequence[str], rows: CountRows) -> Bools:
    """For each row, whether its labeled events have scores by how they turned out."""
    scores, labeled = rows.measure(Measure.SCORES), rows.total(Measure.LABELED)
    places = 4 * scores.rows + scores.details // BINS
    fp, tn, fn, tp = np.bincount(places, scores.values, 4 * rows.size).reshape(-1, 4).T
    if task.average == "binary":
        table = rows.class_cells().only(task.positive_code(classes))
        flagged = table.tp + table.fp
        splits = [
            ([table.tp, table.fp, table.fn, labeled - flagged - table.fn], [tp, fp, fn, tn]),
            ([flagged, labeled - flagged], [tp + fp, fn + tn]),
        ]
    elif task.single_label:
        right = rows.total(Measure.TP)
        splits = [([right, labeled - right], [tp + tn, fp + fn])]
    else:
        return np.zeros(rows.size, np.bool_)
    found = [stands_out(np.array(n).T, np.array(scored).T).any(axis=1) for n, scored in splits]
    return np.asarray(np.any(found, axis=0))


def can_calibrate(task: Task, classes: Sequence[str], baseline: Counts) -> bool:
    """Whether the whole model's labeled events that have a score are a fair part of them."""
    baseline = answered_labels(baseline, task)
    if baseline.total(Measure.SCORES) in (0, baseline.total(Measure.LABELED)):
        return True
    rows = CountRows([ChosenSlices("baseline", [baseline], [WHOLE_MODEL])])
    return not differs_by_outcome(task, classes, rows)[0]


def differs_by_answer(task: Task, classes: Sequence[str], whole: Counts) -> bool:
    """Whether a binary model's predictions have scores by what it answered. It needs no label."""
    if task.average != "binary" or (positive := task.positive_code(classes)) is None:
        return False
    predicted = whole.by_class(Measure.PREDICTED, len(classes))
    answers = np.array([predicted.sum() - predicted[positive], predicted[positive]])
    return bool(stands_out(answers, scoring.confidences(whole).sum(axis=1)).any())
