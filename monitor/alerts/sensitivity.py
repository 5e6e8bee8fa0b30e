"""What a baseline cannot see: a drop that is too small for it, and a slice that was never well."""

from operator import itemgetter

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.baseline import Baseline
from monitor.alerts.batch import ModelContext
from monitor.alerts.cusum import log_likelihood
from monitor.alerts.reference import ReferenceCounts
from monitor.alerts.rule import Rule
from monitor.alerts.streams import POOL, class_f1
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.weights import has_weights, squared, typical_weight, weighed
from monitor.names import OTHER, VERSION
from monitor.scores.classes import ClassTable, Squares
from monitor.scores.intervals import f1_interval

_RATES = np.linspace(0, 1, 2001)


def smallest_drop(
    baseline: Baseline, stream: int, minute: int, labels_a_day: float, rule: Rule
) -> float:
    """The fall in a stream's F1 whose expected evidence reaches the threshold within a day.

    It is judged by the median of the limits of the next 24 hours. It is 1 if no fall would do.
    """
    level, minutes = baseline.level, minute + 60 * np.arange(24)
    if not len(found := np.flatnonzero(baseline.lines.streams == stream)):
        return 1.0
    own = found[0]
    limits = baseline.limits(np.full(24, own), minutes, rule)
    limit = np.median(np.where(limits > 0, limits, 1))
    labels = max(labels_a_day, tuning.SENSITIVITY_LABELS)
    trials = (
        labels * level.trials[own] / max(level.given[WHOLE_MODEL] or level.labels[WHOLE_MODEL], 1)
    )
    evidence = log_likelihood(_RATES * trials, np.asarray(trials), limit).max(axis=0)
    detected = _RATES[evidence > rule.threshold * level.dispersion[own]]
    if not len(detected):
        return 1.0
    rates = np.array([level.healthy[own], detected[0]])
    before, after = 1 - rates if stream == POOL else class_f1(rates)
    return float(before - after)


def far_below_rest(model: ModelContext, reference: ReferenceCounts) -> list[int]:
    """The slices that have learned as normal an F1 far under that of the rest of the model.

    It is the positive class's F1 for a binary model. Otherwise it is micro F1, because a slice that
    has few classes has a macro F1 that cannot be compared.
    """
    counts, size = reference.baseline + reference.pending, len(model.slices)
    if model.task.average == "binary" and model.task.positive in model.classes:
        is_positive = cells.class_of(counts.keys) == model.classes.index(model.task.positive)
        counts = counts.where(is_positive)
    kinds, squares = (Measure.TP, Measure.FP, Measure.FN), None
    if has_weights(counts.keys):
        of_tp, of_fp, of_fn = (squared(counts).by_slice(own, size) for own in kinds)
        squares = Squares(of_tp, of_fp, of_fn, typical_weight(counts))
    tp, fp, fn = (weighed(counts).by_slice(own, size) for own in kinds)
    table = ClassTable(tp, fp, fn, squares=squares)
    _, highest = f1_interval(table, tuning.MARGIN_Z)
    segments, found = np.array([segment for segment, _ in model.slices]), []
    # With no positives, any false alarm gives an F1 of 0.
    is_low = (highest < 1 - tuning.BLIND_DROP) & (table.support > 0)
    for code in np.flatnonzero(is_low).tolist():
        segment, value = model.slices[code]
        if code == WHOLE_MODEL or segment == VERSION or value == OTHER:
            continue
        is_rest = segments == segment
        is_rest[code] = False
        rest = table.mapped(itemgetter(is_rest)).pooled()
        lowest, _ = f1_interval(rest, tuning.MARGIN_Z)
        if highest[code] + tuning.BLIND_DROP < lowest[0]:
            found.append(code)
    return found
