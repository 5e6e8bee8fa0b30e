"""For tasks whose events are two lists: how the lists compare as wholes."""

from monitor.arrays import Floats
from monitor.counts.cells import Measure
from monitor.metrics.averages import F1, PRECISION, RECALL, Average, ClassScore
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage, tasks_named
from monitor.metrics.series import Series
from monitor.metrics.slice_counts import SliceCounts
from monitor.scores.classes import ratio
from monitor.tasks import lists

_LISTS = tasks_named("multilabel", "set")
_SECTION = "Other tasks"
_SUMS = {
    PRECISION: lists.EVENT_PRECISION,
    RECALL: lists.EVENT_RECALL,
    F1: lists.EVENT_F1,
}


def _exact_match(counts: SliceCounts) -> Floats:
    return ratio(counts.total(Measure.TASK, lists.EXACT), counts.weight)


def _mean_over_events(counts: SliceCounts, score: ClassScore) -> Floats:
    return ratio(counts.real_sum(Measure.TASK_SUMS, _SUMS[score]), counts.weight)


def _hamming_loss(counts: SliceCounts) -> Floats:
    decisions = counts.weight * counts.classes.class_counts()
    return ratio(counts.pooled.fp + counts.pooled.fn, decisions)


def _events(key: str, detail: int, title: str, position: int) -> Metric:
    return Metric(
        key=key,
        compute=lambda counts: counts.total(Measure.TASK, detail),
        tasks=_LISTS,
        page=OnPage(title, NumberFormat.COUNT, position=position),
    )


_PER_EVENT = Average(
    key="per_event",
    title="Per event",
    position=50,
    compute=_mean_over_events,
    series={F1: Series("f1mon_per_event_f1", "The mean of each event's own F1.", section=_SECTION)},
    f1_in_text=InText("per-event F1", 400),
    tasks=_LISTS,
)

METRICS = (
    Metric(
        key="exact_match",
        compute=_exact_match,
        tasks=_LISTS,
        series=Series(
            "f1mon_exact_match", "The share of events whose two lists were equal.", section=_SECTION
        ),
        page=OnPage("Exact match", NumberFormat.PERCENT, position=240),
        text=InText("exact match", 210),
    ),
    *_PER_EVENT.metrics(PRECISION, RECALL, F1),
    _events("empty_predictions", lists.EMPTY_PREDICTIONS, "Empty predictions", 260),
    _events("empty_labels", lists.EMPTY_LABELS, "Empty labels", 270),
    _events("both_empty", lists.BOTH_EMPTY, "Both empty", 280),
    Metric(
        key="hamming_loss",
        compute=_hamming_loss,
        tasks=tasks_named("multilabel"),
        series=Series(
            "f1mon_hamming_loss",
            "The share of wrong decisions over events and classes.",
            section=_SECTION,
        ),
        page=OnPage("Hamming loss", position=250),
    ),
)
