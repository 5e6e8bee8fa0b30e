"""The error rates that F1 is tested by, from a table of tp, fp and fn.

There is a stream for each class, under its code. `(other)` has none, so place 0 is free for the
pool, which is all classes together.
"""

import numpy as np

from monitor.arrays import Floats, Numbers
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import WeightedShare

POOL = 0


def errors_and_trials(tp: Numbers, fp: Numbers, fn: Numbers) -> tuple[Floats, Floats]:
    """From tables whose last axis is the class, to tables whose last axis is the stream."""
    errors = (fp + fn).astype(np.float64)
    trials = tp + errors
    # Several times faster than `sum` along a short last axis.
    errors[..., POOL] = np.einsum("...k->...", errors) / 2
    trials[..., POOL] = np.einsum("...k->...", tp) + errors[..., POOL]
    return errors, trials


def table_streams(table: ClassTable) -> tuple[Floats, Floats]:
    return errors_and_trials(table.tp, table.fp, table.fn)


def table_design_effects(table: ClassTable) -> Floats | float:
    """By stream: how many times its variance is that of as many unweighted trials."""
    if (squares := table.squares) is None:
        return 1.0
    errors, trials = table_streams(table)
    of_errors, of_trials = errors_and_trials(squares.tp, squares.fp, squares.fn)
    hit_squares = of_trials - of_errors
    return WeightedShare.of(
        trials - errors, errors, hit_squares, of_errors, squares.typical_weight
    ).design_effect()


def class_f1(rate: Floats) -> Floats:
    """A class's error rate is one less its Jaccard index."""
    return 2 * (1 - rate) / (2 - rate)


def odds_of(rates: Floats | float, margin: float = 1e-3) -> Floats:
    """The rates are first kept that far from 0 and from 1."""
    rates = np.clip(rates, margin, 1 - margin)
    return np.asarray(rates / (1 - rates))


def class_rate(f1: Floats) -> Floats:
    return 2 * (1 - f1) / (2 - f1)
