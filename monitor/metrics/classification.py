"""Accuracy, MCC, and the averages of the classes' precision, recall and F1."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Floats
from monitor.metrics.averages import F1, FBETA, PRECISION, RECALL, Average, ClassScore, kind_of
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage, binary_tasks
from monitor.metrics.series import WINDOW, Series
from monitor.metrics.slice_counts import SliceCounts
from monitor.scores.classes import ClassCounts
from monitor.scores.intervals import BoundedScores, precision_interval, recall_interval


def accuracy(counts: SliceCounts) -> Floats:
    return counts.pooled.recall()


def _accuracy_interval(counts: SliceCounts) -> Floats:
    ends = recall_interval(counts.pooled)
    return BoundedScores(accuracy(counts), *ends).intervals()


def _if_single_label(compute: Callable[[SliceCounts], Floats]) -> Callable[[SliceCounts], Floats]:
    """Every task has the key in the report, but it is null where an event has many classes."""

    def computed(counts: SliceCounts) -> Floats:
        return compute(counts) if counts.task.single_label else np.full(counts.size, np.nan)

    return computed


def _macro(counts: SliceCounts, score: ClassScore) -> Floats:
    return counts.classes.average(score.of(counts.classes, counts.task), counts.classes.present)


def _weighted(counts: SliceCounts, score: ClassScore) -> Floats:
    return counts.classes.average(score.of(counts.classes, counts.task), counts.classes.support)


_LABELS = (*WINDOW, "average")
_SERIES = {
    F1: Series("f1mon_f1", "F1, averaged over classes.", _LABELS),
    PRECISION: Series("f1mon_precision", "Precision, averaged over classes.", _LABELS),
    RECALL: Series("f1mon_recall", "Recall, averaged over classes.", _LABELS),
    FBETA: Series("f1mon_fbeta", "F-beta, averaged over classes.", (*_LABELS, "beta")),
}
_BINARY = Average(
    key="binary",
    title="Positive class",
    position=10,
    compute=lambda counts, score: score.of(counts.positive, counts.task),
    series=_SERIES,
    labels={"average": "binary"},
    tasks=binary_tasks,
    is_one_class=True,
)
_MACRO = Average(
    key="macro",
    title="Macro",
    position=20,
    compute=_macro,
    series=_SERIES,
    labels={"average": "macro"},
    f1_in_text=InText("macro F1", 20),
)
_MICRO = Average(
    key="micro",
    title="Micro",
    position=30,
    compute=lambda counts, score: score.of(counts.pooled, counts.task),
    series=_SERIES,
    labels={"average": "micro"},
    f1_in_text=InText("micro F1", 30),
)
_WEIGHTED = Average(
    key="weighted",
    title="Weighted",
    position=40,
    compute=_weighted,
    series=_SERIES,
    labels={"average": "weighted"},
    f1_in_text=InText("weighted F1", 40),
)
_BY_NAME = {average.key: average for average in (_BINARY, _MACRO, _MICRO)}


def _of_own_average(score: ClassScore, text: InText | None = None) -> Metric:
    """A score of the average that the task's headline is, which the report has under its name."""
    return Metric(
        key=None,
        compute=lambda counts: _BY_NAME[counts.task.average].compute(counts, score),
        tasks=score.tasks,
        text=text,
    )


def _of_positive(score: ClassScore, ends: Callable[[ClassCounts], tuple[Floats, Floats]]) -> Metric:
    def intervals(counts: SliceCounts) -> Floats:
        positive = counts.positive
        return BoundedScores(score.of(positive, counts.task), *ends(positive)).intervals()

    return Metric(
        key=f"{score.key}_interval",
        within=_BINARY.key,
        compute=intervals,
        kind=kind_of(score, is_one_class=True),
        tasks=binary_tasks,
        page=OnPage(f"{score.title}, 95% interval", position=210),
        text=InText(f"{score.key} within", 80),
    )


# The text report's tables of windows and segments show these three.
AVERAGED_F1 = _of_own_average(F1)
AVERAGED_PRECISION = _of_own_average(PRECISION)
AVERAGED_RECALL = _of_own_average(RECALL)
# The page shows this beside its estimate.
[MICRO_F1] = _MICRO.metrics(F1)

METRICS = (
    Metric(
        key="accuracy",
        compute=_if_single_label(accuracy),
        series=Series("f1mon_accuracy", "The share of labeled events that were right."),
        page=OnPage("Accuracy", NumberFormat.PERCENT, position=200),
        text=InText("accuracy", 10),
    ),
    Metric(
        key="balanced_accuracy",
        compute=_if_single_label(lambda counts: counts.classes.balanced_accuracy()),
        series=Series(
            "f1mon_balanced_accuracy", "The mean recall of the classes that occur as a label."
        ),
        page=OnPage("Balanced accuracy", NumberFormat.PERCENT, position=220),
        text=InText("balanced accuracy", 60),
    ),
    Metric(
        key="mcc",
        compute=_if_single_label(lambda counts: counts.classes.mcc()),
        series=Series("f1mon_mcc", "The Matthews correlation coefficient."),
        page=OnPage("Matthews correlation", position=230),
        text=InText("MCC", 70),
    ),
    *_MACRO.metrics(),
    *_MICRO.metrics(),
    *_WEIGHTED.metrics(),
    Metric(
        key="accuracy_interval", compute=_accuracy_interval, tasks=lambda task: task.single_label
    ),
    *_BINARY.metrics(),
    _of_positive(PRECISION, precision_interval),
    _of_positive(RECALL, recall_interval),
    _of_own_average(FBETA, InText("F{beta}", 50)),
)
