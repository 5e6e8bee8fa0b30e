"""How often the 95% intervals that people see hold the true F1."""

from collections.abc import Iterator

import numpy as np

from benchmarks.alerts.generator import SHARES, class_f1, error_for, seeded
from benchmarks.alerts.results import Result
from monitor.scores.classes import ClassTable, Confusions
from monitor.scores.intervals import f1_interval, macro_interval, wilson


def _coverage(labels: int, macro_f1: float, runs: int) -> list[float]:
    """Of the commonest class, micro F1 and macro F1."""
    error, size = error_for(macro_f1), len(SHARES)
    chances = error * np.outer(SHARES / (1 - SHARES), SHARES)
    np.fill_diagonal(chances, SHARES * (1 - error))
    draws = seeded("coverage", labels, macro_f1).multinomial(labels, chances.ravel(), runs)
    truths, held = np.array([class_f1(error)[0], 1 - error, macro_f1]), []
    for matrix in draws.reshape(runs, size, size):
        tp = matrix.diagonal().copy()
        np.fill_diagonal(matrix, 0)
        truth, predicted = matrix.nonzero()
        confusions = Confusions(truth, predicted, matrix[truth, predicted])
        table = ClassTable(tp, matrix.sum(axis=0), matrix.sum(axis=1), confusions)
        low, high = f1_interval(table)
        ends = np.array([(low[0], high[0]), wilson(tp.sum(), labels), macro_interval(table, size)])
        held.append((ends[:, 0] <= truths) & (truths <= ends[:, 1]))
    return [float(share) for share in np.mean(held, axis=0)]


def coverage(runs: int = 5000) -> Iterator[Result]:
    found = [_coverage(labels, f1, runs) for labels in (30, 100, 1000) for f1 in (0.75, 0.93)]
    targets = {"a common class": 0.93, "micro F1": 0.93, "macro F1": 0.94}
    for (what, least), worst in zip(targets.items(), np.min(found, axis=0), strict=True):
        check = f"Interval of {what}: lowest coverage at 30, 100 and 1,000 labels"
        yield Result(check, f"{worst:.1%}", f"≥ {least:.0%}", bool(worst >= least))
