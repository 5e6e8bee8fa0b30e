"""The precision-recall, ROC and reliability curves, each in a box of 100 by 100."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats
from monitor.scores.classes import ratio
from monitor.scores.ranking import PROBABILITY, Histogram
from monitor.tasks import scoring
from monitor.tasks.base import Scores
from monitor.web.page.formats import score
from monitor.web.page.scope import Scope

_DIAGONAL = "M0,100 100,0"


@dataclass(frozen=True)
class Curve:
    title: str
    figure: str
    axes: tuple[str, str]
    line: str
    guide: str
    """What chance would draw or, for reliability, perfection."""
    dots: list[tuple[float, float, str]]
    note: str


def curves(scope: Scope, scores: Scores) -> list[Curve]:
    task = scope.view.task
    histogram = scoring.histogram(task, scope.span.of_slice(scope.code))
    if histogram is None:
        return []
    binary, found = task.average == "binary", []
    if binary and histogram.positives.any() and histogram.negatives.any():
        found += _ranking(histogram, scores, task.settings.beta or 1)
    if task.scale is PROBABILITY:
        found.append(_reliability(histogram, scores, "Share positive" if binary else "Share right"))
    return found


def _xy(x: float, y: float) -> tuple[float, float]:
    return round(100 * float(x), 1), round(100 - 100 * float(y), 1)


def _path(xs: Floats, ys: Floats) -> str:
    corners = dict.fromkeys(map(_xy, xs.tolist(), ys.tolist()))
    return "M" + " ".join(f"{x},{y}" for x, y in corners)


def _ranking(histogram: Histogram, scores: Scores, beta: float) -> list[Curve]:
    tp, fp = histogram.flagged()
    recall, precision, false_rate = ratio(tp, tp[0]), ratio(tp, tp + fp), ratio(fp, fp[0])
    some, best = tp + fp > 0, histogram.best_bin(beta)[0]
    chance = _xy(0, precision[0])[1]
    at_best = f"Best threshold, {scores['best_threshold']:.3g}"
    return [
        Curve(
            "Precision and recall",
            f"Average precision {score(scores['average_precision'])}",
            ("Recall", "Precision"),
            _path(recall[some], precision[some]),
            f"M0,{chance}H100",
            [(*_xy(recall[best], precision[best]), at_best)],
            "Dot: the best threshold. Dashed: chance.",
        ),
        Curve(
            "ROC",
            f"Area {score(scores['roc_auc'])}",
            ("False positive rate", "True positive rate"),
            _path(np.r_[false_rate, 0], np.r_[recall, 0]),
            _DIAGONAL,
            [(*_xy(false_rate[best], recall[best]), at_best)],
            "Dot: the best threshold. Dashed: chance.",
        ),
    ]


def _reliability(histogram: Histogram, scores: Scores, observed_name: str) -> Curve:
    events, mean, observed = histogram.reliability()
    some = events > 0
    groups = zip(events[some], mean[some], observed[some], strict=True)
    return Curve(
        "Reliability",
        f"Calibration error {score(scores['calibration_error'])}",
        ("Score", observed_name),
        _path(mean[some], observed[some]),
        _DIAGONAL,
        [(*_xy(x, y), f"{n:,.0f} labels scored about {x:.2f}: {y:.1%}") for n, x, y in groups],
        "Dashed: perfect calibration.",
    )
