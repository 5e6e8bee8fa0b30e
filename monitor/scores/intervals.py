"""Confidence intervals for shares and for F1."""

import math

import numpy as np

from monitor.arrays import Floats
from monitor.scores.classes import Amount, ClassTable

Z_95 = 1.96


def wilson(hits: Amount, trials: Amount, z: float = Z_95) -> tuple[Floats, Floats]:
    """The Wilson score interval; 0 to 1 with no trials."""
    spread = z * np.sqrt(hits * ((trials - hits) / np.maximum(trials, 1e-12)) + z * z / 4)
    center, scale = hits + z * z / 2, trials + z * z
    return np.maximum((center - spread) / scale, 0), np.minimum((center + spread) / scale, 1)


def f1_of_jaccard(jaccard: Floats) -> Floats:
    return 2 * jaccard / (1 + jaccard)


def f1_interval(table: ClassTable, z: float = Z_95) -> tuple[Floats, Floats]:
    """Per class. F1 is a monotone function of tp / (tp + fp + fn), which is a plain share."""
    low, high = wilson(table.tp, table.tp + table.fp + table.fn, z)
    return f1_of_jaccard(low), f1_of_jaccard(high)


def macro_interval(table: ClassTable, known: int = 0, z: float = Z_95) -> tuple[float, float]:
    """The envelope of a delta-method interval and one built from the classes' own.

    `known` is how many classes there are, so that those the sample missed widen the interval.
    """
    present = table.present
    seen = int(present.sum())
    if not seen:
        return math.nan, math.nan
    known = max(known, seen)
    f1 = np.fmax(table.fbeta(), 0)
    size = np.maximum(table.support + table.predicted, 1)
    slope = f1 / size
    errors = float((table.fp + table.fn) @ slope**2)
    if (cells := table.confusions) is not None:
        shared = 2 * float(cells.count @ (slope[cells.truth] * slope[cells.predicted]))
    else:
        # The most that errors shared by two classes can add.
        shared = errors
    variance = float(table.tp @ (2 * (1 - f1) / size) ** 2) + errors + shared
    independent = float((f1 * (1 - f1) * (2 - f1) / size).sum())
    inflation = min(max(variance / independent, 1), 2) if independent else 1

    low, high = f1_interval(table, z)
    below = math.sqrt(inflation * ((f1 - low)[present] ** 2).sum())
    above = math.sqrt(inflation * ((high - f1)[present] ** 2).sum())
    total, half = float(f1.sum()), z * math.sqrt(variance)
    lowest = min((total - half) / seen, (total - below) / known)
    highest = max((total + half) / seen, (total + known - seen + above) / known)
    return max(lowest, 0.0), min(highest, 1.0)
