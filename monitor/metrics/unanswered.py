"""Labeled events that got no answer, as after a timeout or a refusal."""

import numpy as np

from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import IGNORED, MISSED, Measure
from monitor.counts.sparse import Counts
from monitor.metrics.count_rows import CountRows
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage
from monitor.metrics.series import Series
from monitor.metrics.withheld import Figures
from monitor.scores.classes import ratio
from monitor.tasks.base import Task


def answered_labels(labels: Counts, task: Task) -> Counts:
    """The plain counts of labeled events, as if those with no answer had not come."""
    missed = labels.where(
        (cells.measure_of(labels.keys) == Measure.UNANSWERED)
        & (cells.detail_of(labels.keys) == MISSED)
    )
    if not len(missed):
        return labels
    misses = [_counted_as(Measure.FN, missed, by_class=True)] if task.single_label else []
    return labels - Counts.sum([_counted_as(Measure.LABELED, missed), *misses])


def answered_traffic(traffic: Counts, labels: Counts) -> Counts:
    unanswered = labels.where(cells.measure_of(labels.keys) == Measure.UNANSWERED)
    return traffic - _counted_as(Measure.PREDICTIONS, unanswered) if len(unanswered) else traffic


def _counted_as(measure: Measure, counts: Counts, *, by_class: bool = False) -> Counts:
    zeros = np.zeros_like(counts.keys)
    classes = cells.class_of(counts.keys) if by_class else zeros
    return Counts.of(
        cells.pack(cells.slice_of(counts.keys), zeros + measure, classes, zeros), counts.values
    )


def unanswered_share(counts: CountRows) -> Floats:
    labeled = counts.total(Measure.LABELED) + counts.total(Measure.UNANSWERED, IGNORED)
    return ratio(counts.total(Measure.UNANSWERED), labeled)


def _share_if_any(counts: CountRows) -> Floats:
    return np.where(counts.has(Measure.UNANSWERED), unanswered_share(counts), np.nan)


METRICS = (
    Metric(
        key="unanswered",
        compute=lambda counts: counts.unanswered,
        kind=Figures.NONE,
        needs_labels=False,
    ),
    Metric(
        key=None,
        compute=unanswered_share,
        kind=Figures.LABEL_COUNTS,
        defined=lambda counts: counts.has(Measure.LABELED) | counts.has(Measure.UNANSWERED),
        series=Series("f1mon_unanswered_share", "The share of labeled events that got no answer."),
    ),
    Metric(
        key=None,
        compute=_share_if_any,
        kind=Figures.LABEL_COUNTS,
        needs_labels=False,
        page=OnPage("Unanswered", NumberFormat.PERCENT, position=190),
        text=InText("unanswered share", 5),
    ),
)
