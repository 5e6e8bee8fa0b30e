"""A hierarchy's whole paths, and each of its levels."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import Measure
from monitor.metrics.classification import accuracy
from monitor.metrics.metric import (
    Breakdown,
    Entries,
    InText,
    Metric,
    NumberFormat,
    OnPage,
    tasks_named,
)
from monitor.metrics.series import WINDOW, Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.scores.classes import ClassCells, ratio
from monitor.scores.sums import distinct, sum_by
from monitor.tasks import hierarchy

_LEVEL_NAMES = [str(level + 1) for level in range(hierarchy.MAX_LEVELS)]


@dataclass(frozen=True)
class LevelCounts:
    """The task's own counts. Each row has an entry for every level down to its deepest."""

    entries: Entries
    entry: Ints
    """This and the following are by count."""
    kind: Ints
    classes: Ints
    values: Ints

    def total(self, kind: int) -> Ints:
        chosen: Bools = self.kind == kind
        return sum_by(self.entry[chosen], self.values[chosen], len(self.entries.rows))


@once
def _levels(counts: SliceCounts) -> LevelCounts:
    counted = counts.measure(Measure.TASK)
    level, kind = np.divmod(counted.details, hierarchy.DETAILS_PER_LEVEL)
    depths = np.zeros(counts.size, np.int64)
    np.maximum.at(depths, counted.rows, level + 1)
    first_entry = depths.cumsum() - depths
    rows = np.arange(counts.size).repeat(depths)
    order = np.arange(len(rows))
    entries = Entries(rows, order - first_entry[rows], _LEVEL_NAMES, order)
    return LevelCounts(
        entries, first_entry[counted.rows] + level, kind, counted.classes, counted.values
    )


def _accuracy(counts: SliceCounts) -> Floats:
    levels = _levels(counts)
    return ratio(levels.total(hierarchy.TP), levels.total(hierarchy.EVENTS))


def _conditional_accuracy(counts: SliceCounts) -> Floats:
    levels = _levels(counts)
    return ratio(levels.total(hierarchy.RIGHT_DOWN_TO_HERE), levels.total(hierarchy.RIGHT_ABOVE))


def _macro_f1(counts: SliceCounts) -> Floats:
    """Each level of each row is scored as a slice of its own."""
    levels, width = _levels(counts), len(counts.model.classes)
    places, cell_of_count = distinct(levels.entry * width + levels.classes)
    tp, fp, fn = (
        sum_by(cell_of_count, np.where(levels.kind == kind, levels.values, 0), len(places))
        for kind in (hierarchy.TP, hierarchy.FP, hierarchy.FN)
    )
    rows, classes = np.divmod(places, width)
    cells = ClassCells(tp, fp, fn, rows=rows, classes=classes, row_count=len(levels.entries.rows))
    return cells.average(cells.fbeta(), cells.present)


LEVELS = Breakdown(
    key="levels", label="level", entries=lambda counts: _levels(counts).entries, numbered=True
)
_HIERARCHIES = tasks_named("hierarchy")


def _level_series(name: str, text: str) -> Series:
    return Series(name, text, (*WINDOW, LEVELS.label), "Other tasks")


METRICS = (
    Metric(
        key="strict_accuracy",
        compute=accuracy,
        tasks=_HIERARCHIES,
        series=Series(
            "f1mon_strict_accuracy",
            "The share of events that were right at every level.",
            section="Other tasks",
        ),
        page=OnPage("Strict accuracy, every level right", NumberFormat.PERCENT, position=210),
        text=InText("strict accuracy", 200),
    ),
    Metric(
        key="n",
        by=LEVELS,
        compute=lambda counts: _levels(counts).total(hierarchy.EVENTS),
        tasks=_HIERARCHIES,
        text=InText("n", 10),
    ),
    Metric(
        key="accuracy",
        by=LEVELS,
        compute=_accuracy,
        tasks=_HIERARCHIES,
        series=_level_series(
            "f1mon_level_accuracy", "Accuracy at one level of a hierarchy, counted from 1."
        ),
        page=OnPage("Accuracy", NumberFormat.PERCENT, position=20),
        text=InText("accuracy", 20),
    ),
    Metric(
        key="conditional_accuracy",
        by=LEVELS,
        compute=_conditional_accuracy,
        tasks=_HIERARCHIES,
        series=_level_series(
            "f1mon_level_conditional_accuracy",
            "The same among events that were right at the levels above.",
        ),
        page=OnPage("If right above", NumberFormat.PERCENT, position=30),
        text=InText("given those above", 30),
    ),
    Metric(
        key="f1",
        by=LEVELS,
        compute=_macro_f1,
        tasks=_HIERARCHIES,
        series=_level_series("f1mon_level_f1", "Macro F1 at one level of a hierarchy."),
        page=OnPage("F1", position=10),
        text=InText("F1", 40),
    ),
)
