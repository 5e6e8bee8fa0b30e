"""How well the events' own scores rank, and how well they are calibrated."""

from monitor.arrays import Bools, Floats
from monitor.counts.cells import Measure
from monitor.metrics.averages import PRECISION, RECALL, ClassScore
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage, binary_tasks
from monitor.metrics.series import Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.scores.classes import ClassTable, ratio
from monitor.scores.histograms import BestThresholds
from monitor.scores.ranking import PROBABILITY
from monitor.tasks import scoring
from monitor.tasks.base import Task

_PANEL = "Model scores"
RANKING_BOUND = 0.002
"""ROC-AUC and average precision are this close, unless the report says otherwise."""


def _series(name: str, text: str) -> Series:
    return Series(name, text, section="Score metrics")


def tasks_with_probabilities(task: Task) -> bool:
    return task.scale is PROBABILITY


def _binary_tasks_with_probabilities(task: Task) -> bool:
    return binary_tasks(task) and tasks_with_probabilities(task)


def _has_scores(counts: SliceCounts) -> Bools:
    return counts.has_scores


def _has_scored_positives(counts: SliceCounts) -> Bools:
    if not counts.has_scores.any():
        return counts.has_scores
    return counts.has_scores & counts.histograms.has_positives


@once
def best_thresholds(counts: SliceCounts) -> BestThresholds:
    return counts.histograms.best_thresholds(counts.task.settings.beta or 1)


@once
def _ranking_doubt(counts: SliceCounts) -> Floats:
    return counts.histograms.ranking_doubt()


def _is_ranking_in_doubt(counts: SliceCounts) -> Bools:
    scored = _has_scored_positives(counts)
    return scored & (_ranking_doubt(counts) > RANKING_BOUND) if scored.any() else scored


def _mean_score(counts: SliceCounts) -> Floats:
    """Scores are summed as shares of the model's range."""
    low, high = float(counts.task.scale.edges[0]), float(counts.task.scale.edges[-1])
    total = (high - low) * counts.real_sum(Measure.SCORE_SUMS, scoring.MEAN)
    return low + ratio(total, counts.total(Measure.SCORES))


def _mean_loss(counts: SliceCounts, index: int) -> Floats:
    return ratio(counts.real_sum(Measure.SCORE_SUMS, index), counts.total(Measure.PROBABILITIES))


@once
def _table_at_best_threshold(counts: SliceCounts) -> ClassTable:
    return counts.histograms.at_threshold(best_thresholds(counts).bins)


def _at_best_threshold(score: ClassScore) -> Metric:
    key = f"{score.key}_at_best_threshold"
    return Metric(
        key=key,
        compute=lambda counts: score.of(_table_at_best_threshold(counts), counts.task),
        tasks=binary_tasks,
        slices=_has_scored_positives,
        in_baseline=False,
        series=_series(f"f1mon_{key}", f"The {score.key} at the best threshold."),
        page=OnPage(f"{score.title} at that threshold", panel=_PANEL, position=430 + score.column),
        text=InText(f"{score.key} there", 150 + score.column),
    )


# The page shows these beside the curves that they sum up.
ROC_AUC = Metric(
    key="roc_auc",
    compute=lambda counts: counts.histograms.roc_auc(),
    tasks=binary_tasks,
    slices=_has_scores,
    in_baseline=False,
    series=_series("f1mon_roc_auc", "The area under the ROC curve."),
    text=InText("ROC-AUC", 100),
)
AVERAGE_PRECISION = Metric(
    key="average_precision",
    compute=lambda counts: counts.histograms.average_precision(),
    tasks=binary_tasks,
    slices=_has_scores,
    in_baseline=False,
    series=_series("f1mon_average_precision", "The area under the precision-recall curve."),
    text=InText("average precision", 110),
)
RANKING_DOUBT = Metric(
    key="ranking_doubt",
    compute=_ranking_doubt,
    tasks=binary_tasks,
    slices=_is_ranking_in_doubt,
    in_baseline=False,
    page=OnPage("Doubt in both areas", panel=_PANEL, position=450),
)
BEST_THRESHOLD = Metric(
    key="best_threshold",
    compute=lambda counts: counts.histograms.scale.edges[best_thresholds(counts).bins],
    tasks=binary_tasks,
    slices=_has_scored_positives,
    in_baseline=False,
    series=_series(
        "f1mon_best_threshold", "The score threshold that would give the highest F-beta."
    ),
    page=OnPage("Best threshold for F{beta}", NumberFormat.SIGNIFICANT, _PANEL, position=430),
    text=InText("best threshold for F{beta}", 150),
)
CALIBRATION_ERROR = Metric(
    key="calibration_error",
    compute=lambda counts: counts.histograms.calibration_error(),
    tasks=tasks_with_probabilities,
    slices=_has_scores,
    in_baseline=False,
    series=_series(
        "f1mon_calibration_error", "The expected calibration error over ten equal bins."
    ),
    text=InText("calibration error", 140),
)

METRICS = (
    Metric(
        key="mean_score",
        compute=_mean_score,
        slices=_has_scores,
        in_baseline=False,
        series=_series("f1mon_mean_score", "The mean score of labeled events."),
        page=OnPage("Mean score", panel=_PANEL, position=400),
    ),
    ROC_AUC,
    AVERAGE_PRECISION,
    RANKING_DOUBT,
    BEST_THRESHOLD,
    Metric(
        key="best_fbeta",
        compute=lambda counts: best_thresholds(counts).fbeta,
        tasks=binary_tasks,
        slices=_has_scored_positives,
        in_baseline=False,
        series=_series("f1mon_best_fbeta", "The F-beta at that threshold."),
        page=OnPage("F{beta} at that threshold", panel=_PANEL, position=440),
    ),
    _at_best_threshold(PRECISION),
    _at_best_threshold(RECALL),
    CALIBRATION_ERROR,
    Metric(
        key="brier",
        compute=lambda counts: _mean_loss(counts, scoring.SQUARED_ERROR),
        tasks=_binary_tasks_with_probabilities,
        slices=_has_scores,
        in_baseline=False,
        series=_series("f1mon_brier", "The mean squared error of the scores."),
        page=OnPage("Brier score", panel=_PANEL, position=410),
        text=InText("Brier", 120),
    ),
    Metric(
        key="log_loss",
        compute=lambda counts: _mean_loss(counts, scoring.LOG_LOSS),
        tasks=_binary_tasks_with_probabilities,
        slices=_has_scores,
        in_baseline=False,
        series=_series("f1mon_log_loss", "The mean negative log likelihood of the truth."),
        page=OnPage("Log loss", panel=_PANEL, position=420),
        text=InText("log loss", 130),
    ),
)
