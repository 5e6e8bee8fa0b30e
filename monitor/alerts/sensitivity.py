"""What a baseline cannot see: a drop that is too small for it, and a slice that was never well."""

from operator import itemgetter

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.f1_rows import F1Rows
from monitor.alerts.learned import Learned, StreamLimits
from monitor.alerts.rates.cusum import log_likelihood
from monitor.alerts.rates.hourly import HOURS_A_WEEK
from monitor.alerts.streams import POOL, class_f1, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.tally import WHOLE
from monitor.counts.weights import has_weights, squared, typical_weight, weighed
from monitor.names import OTHER, VERSION
from monitor.scores.classes import ClassTable, Squares
from monitor.scores.intervals import f1_interval

_RATES = np.linspace(0, 1, 2001)
_OF_CLASSES = Measure.TP, Measure.FP, Measure.FN


def stream_limits(rows: F1Rows, model: WatchedModel) -> dict[int, StreamLimits]:
    """Of the whole model's pool and positive class."""
    streams, weeks, found = model.rates.streams, model.rates.weeks, {}
    ids = {POOL: model.rates.rows.pool[rows.rows[WHOLE]]}
    if positive := model.task.positive_code(model.classes):
        [ids[positive]] = rows.streams.find(np.array([positive << cells.CLASS_SHIFT]))
    for code, stream in ids.items():
        week = streams.week[stream]
        noise = streams.dispersion[stream] * (streams.design_effect[stream] or 1)
        by_hour = weeks.limit[week].copy() if week else np.full(HOURS_A_WEEK, streams.limit[stream])
        found[code] = StreamLimits(by_hour, float(streams.level[stream]), float(noise))
    return found


def smallest_drop(model: ModelContext, learned: Learned, minute: int, labels_a_day: float) -> float:
    """The fall in F1 whose expected evidence reaches the threshold within a day.

    It is judged by the median of the limits of the next 24 hours. It is 1 if no fall would do.
    """
    code = model.positive or POOL
    if (stream := learned.limits.get(code)) is None:
        return 1.0
    of_day = stream.by_hour[(minute // 60 + np.arange(24)) % HOURS_A_WEEK]
    limit = np.median(np.where(of_day > 0, of_day, 1))
    whole = learned.labels.counts.of_slice(WHOLE_MODEL)
    _, usual_trials = table_streams(model.table(whole))
    days = whole.total(Measure.LABELED) / max(labels_a_day, tuning.SENSITIVITY_LABELS)
    trials = usual_trials[code] / days if days else 0.0
    evidence = log_likelihood(_RATES * trials, trials, limit).max(axis=0)
    detected = _RATES[evidence > model.settings.threshold * stream.noise]
    if not len(detected):
        return 1.0
    rates = np.array([stream.level, detected[0]])
    before, after = 1 - rates if code == POOL else class_f1(rates)
    return float(before - after)


def far_below_rest(model: ModelContext, learned: Learned) -> list[int]:
    """The slices that have learned as normal an F1 far under that of the rest of the model.

    It is the positive class's F1 for a binary model. Otherwise it is micro F1, because a slice that
    has few classes has a macro F1 that cannot be compared.
    """
    counts, size = learned.labels.with_pending, len(model.slices)
    if model.positive is not None:
        counts = counts.where(cells.class_of(counts.keys) == model.positive)
    squares = None
    if has_weights(counts.keys):
        of_tp, of_fp, of_fn = (squared(counts).by_slice(kind, size) for kind in _OF_CLASSES)
        squares = Squares(of_tp, of_fp, of_fn, typical_weight(counts))
    tp, fp, fn = (weighed(counts).by_slice(kind, size) for kind in _OF_CLASSES)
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
