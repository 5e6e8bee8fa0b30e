"""F1 before the labels arrive, and how far out that may be."""

from collections.abc import Sequence

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.weights import weighed
from monitor.metrics.metric import Metric
from monitor.metrics.scored_part import can_calibrate
from monitor.metrics.series import Series, interval_of
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.metrics.withheld import Figures
from monitor.scores.estimate import Calibration
from monitor.scores.intervals import BoundedScores
from monitor.scores.ranking import COARSE_BINS
from monitor.tasks import scoring
from monitor.tasks.base import Task

_CALIBRATION_EVENTS = 300


def coarse_outcomes(task: Task, whole: Counts) -> Floats:
    return np.asarray(scoring.outcomes(weighed(whole)) @ np.eye(COARSE_BINS)[task.scale.coarse])


def calibration(task: Task, classes: Sequence[str], whole: Counts) -> Calibration | None:
    """From some of the whole model's labels, if they have enough scores and a fair part does."""
    if not task.single_label or whole.total(Measure.SCORES) < _CALIBRATION_EVENTS:
        return None
    if not can_calibrate(task, classes, whole):
        return None
    return Calibration.of(coarse_outcomes(task, whole), is_binary=task.average == "binary")


def _can_be_estimated(counts: SliceCounts) -> Bools:
    can = {span: counts.model.calibration(span) is not None for span in set(counts.spans)}
    if not any(can.values()) or counts.model.contradiction:
        return np.zeros(counts.size, np.bool_)
    is_calibrated = np.array([can[span] for span in counts.spans])
    has_scores = counts.has(Measure.CONFIDENCE) & ~counts.withholds(Figures.ESTIMATE)
    return np.asarray(is_calibrated & has_scores)


@once
def _estimates(counts: SliceCounts) -> BoundedScores:
    cells, scores = counts.measure(Measure.CONFIDENCE), np.zeros((counts.size, 2 * COARSE_BINS))
    scores[cells.rows, cells.details] = cells.values.clip(0)
    found = np.full((3, counts.size), np.nan)
    spans = np.array(counts.spans)
    codes = np.array(counts.codes)
    for span in set(counts.spans):
        if of_span := counts.model.calibration(span):
            rows = spans == span
            found[:, rows] = of_span.bounded(
                scores[rows], counts.model.unknown_shares(span)[codes[rows]]
            )
    return BoundedScores(*found)


_SERIES = Series(
    "f1mon_estimated_f1",
    "An estimate of binary or micro F1 from the scores, calibrated on the latest labels.",
    section="Score metrics",
)
# The page and the text report show these beside the headline.
ESTIMATED_F1 = Metric(
    key="estimated_f1",
    compute=lambda counts: _estimates(counts).value,
    kind=Figures.ESTIMATE,
    slices=_can_be_estimated,
    in_baseline=False,
    series=_SERIES,
)
ESTIMATED_INTERVAL = Metric(
    key="estimated_f1_interval",
    compute=lambda counts: _estimates(counts).intervals(),
    kind=Figures.ESTIMATE,
    slices=_can_be_estimated,
    in_baseline=False,
    series=interval_of(_SERIES),
    exported_for_segments=False,
)

METRICS = (ESTIMATED_F1, ESTIMATED_INTERVAL)
