"""Labeled events that got no answer, as after a timeout or a refusal."""

import numpy as np

from monitor.arrays import Floats
from monitor.counts.cells import IGNORED, Measure
from monitor.metrics.count_rows import CountRows
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage
from monitor.metrics.series import Series
from monitor.metrics.withheld import Figures
from monitor.scores.classes import ratio


def unanswered_share(counts: CountRows) -> Floats:
    labeled = counts.total(Measure.LABELED) + counts.total(Measure.UNANSWERED, IGNORED)
    return ratio(counts.total(Measure.UNANSWERED), labeled)


def _share_if_any(counts: CountRows) -> Floats:
    return np.where(counts.has(Measure.UNANSWERED), unanswered_share(counts), np.nan)


METRICS = (
    Metric(
        key="unanswered",
        compute=lambda counts: counts.events.total(Measure.UNANSWERED),
        kind=Figures.NONE,
        needs_labels=False,
    ),
    Metric(
        key=None,
        compute=unanswered_share,
        kind=Figures.NONE,
        defined=lambda counts: counts.has(Measure.LABELED) | counts.has(Measure.UNANSWERED),
        series=Series("f1mon_unanswered_share", "The share of labeled events that got no answer."),
    ),
    Metric(
        key=None,
        compute=_share_if_any,
        kind=Figures.NONE,
        needs_labels=False,
        page=OnPage("Unanswered", NumberFormat.PERCENT, position=190),
        text=InText("unanswered share", 5),
    ),
)
