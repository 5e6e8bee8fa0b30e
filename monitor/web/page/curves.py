"""The precision-recall, ROC and reliability curves, each in a box of 100 by 100."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.metrics import score_quality
from monitor.metrics.layout import spelled_beta
from monitor.metrics.values import SliceScores
from monitor.scores.classes import defined, fbeta, ratio
from monitor.web.page.formats import percent, score, significant

_DIAGONAL = "M0,100 100,0"


class Dot(NamedTuple):
    """A marked point of a curve, and what it says when pointed at."""

    left: float
    top: float
    text: str


@dataclass(frozen=True)
class Curve:
    """One drawing. Its lines are SVG paths."""

    title: str
    figure: str
    axes: tuple[str, str]
    line: str
    guide: str
    """What chance would draw or, for reliability, perfection."""
    dots: list[Dot]
    note: str


class ThresholdTable(NamedTuple):
    """A row for each threshold that the counts tell apart, from the lowest, as it is written."""

    columns: list[str]
    rows: list[list[str]]
    bins: list[tuple[float, float]]
    """The lowest score of each row's bin, and the lowest above it. The last row has no bin.

    They are rounded as they are written, so that typing a threshold that is shown gives its row.
    """
    best: int


def threshold_table(scores: SliceScores) -> ThresholdTable | None:
    if scores.value(score_quality.BEST_THRESHOLD) is None:
        return None
    histograms, task = scores.counts.histograms, scores.counts.task
    in_row = histograms.rows == scores.row
    tp, fp = (flagged[in_row] for flagged in histograms.flagged)
    betas = {"F1": 1, f"F{spelled_beta(task)}": task.settings.beta or 1}
    edges = histograms.scale.edges.copy()
    # The top of the scale is itself in the last bin.
    edges[-1] = np.nextafter(edges[-1], np.inf)
    lows, tops = (edges[histograms.bins[in_row] + step].tolist() for step in (0, 1))
    written = _told_apart({*lows, *tops})
    columns = (
        (written[low] for low in lows),
        map(score, map(defined, ratio(tp, tp + fp))),
        map(score, ratio(tp, tp[0]).tolist()),
        *(map(score, map(defined, fbeta(tp, fp, tp[0] - tp, beta))) for beta in betas.values()),
        map(percent, ratio(tp + fp, tp[0] + fp[0]).tolist()),
    )
    best = score_quality.best_thresholds(scores.counts).bins[scores.row]
    flags_nothing = [
        "Above every score",
        score(None),
        score(0),
        *[score(0)] * len(betas),
        percent(0),
    ]
    return ThresholdTable(
        ["Threshold", "Precision", "Recall", *betas, "Flagged"],
        [*map(list, zip(*columns, strict=True)), flags_nothing],
        [(float(written[low]), float(written[top])) for low, top in zip(lows, tops, strict=True)],
        int(histograms.bins[in_row].searchsorted(best)),
    )


def _told_apart(edges: set[float]) -> dict[float, str]:
    """Each with the fewest digits that set it apart from its neighbors."""
    ordered, found = sorted(edges), {}
    for at, edge in enumerate(ordered):
        near = ordered[max(at - 1, 0) : at + 2]
        for digits in range(3, 18):
            if len({significant(one, digits) for one in near}) == len(near):
                break
        found[edge] = significant(edge, digits)
    return found


def curves(scores: SliceScores) -> list[Curve]:
    found = []
    if scores.value(score_quality.ROC_AUC) is not None:
        found += _ranking(scores)
    if scores.has(score_quality.CALIBRATION_ERROR):
        found.append(_reliability(scores))
    return found


def _xy(x: float, y: float) -> tuple[float, float]:
    return round(100 * float(x), 1), round(100 - 100 * float(y), 1)


def _path(xs: Floats, ys: Floats) -> str:
    corners = dict.fromkeys(map(_xy, xs.tolist(), ys.tolist()))
    return "M" + " ".join(f"{x},{y}" for x, y in corners)


def _ranking(scores: SliceScores) -> list[Curve]:
    histograms = scores.counts.histograms
    in_row = histograms.rows == scores.row
    tp, fp = (flagged[in_row] for flagged in histograms.flagged)
    recall, precision, false_rate = ratio(tp, tp[0]), ratio(tp, tp + fp), ratio(fp, fp[0])
    best_bin = score_quality.best_thresholds(scores.counts).bins[scores.row]
    some, best = tp + fp > 0, histograms.bins[in_row].searchsorted(best_bin)
    _, chance = _xy(0, precision[0])
    goal = f"F{spelled_beta(scores.counts.task)}"
    note = f"Dot: the best threshold for {goal}. Dashed: chance."
    at_best = (
        f"Best threshold for {goal}, {significant(scores.value(score_quality.BEST_THRESHOLD))}: "
        f"precision {precision[best]:.3f} and recall {recall[best]:.3f}"
    )
    return [
        Curve(
            "Precision and recall",
            f"Average precision {score(scores.value(score_quality.AVERAGE_PRECISION))}",
            ("Recall", "Precision"),
            _path(recall[some], precision[some]),
            f"M0,{chance}H100",
            [Dot(*_xy(recall[best], precision[best]), at_best)],
            note,
        ),
        Curve(
            "ROC",
            f"Area {score(scores.value(score_quality.ROC_AUC))}",
            ("False positive rate", "True positive rate"),
            _path(np.r_[false_rate, 0], np.r_[recall, 0]),
            _DIAGONAL,
            [Dot(*_xy(false_rate[best], recall[best]), at_best)],
            note,
        ),
    ]


def _reliability(scores: SliceScores) -> Curve:
    events, mean, observed = (part[scores.row] for part in scores.counts.histograms.reliability())
    some = events > 0
    dots = [
        Dot(*_xy(scored, share), f"{labels:,.0f} labels scored about {scored:.2f}: {share:.1%}")
        for labels, scored, share in zip(events[some], mean[some], observed[some], strict=True)
    ]
    return Curve(
        "Reliability",
        f"Calibration error {score(scores.value(score_quality.CALIBRATION_ERROR))}",
        ("Score", "Share positive" if scores.counts.task.average == "binary" else "Share right"),
        _path(mean[some], observed[some]),
        _DIAGONAL,
        dots,
        "Dashed: perfect calibration.",
    )
