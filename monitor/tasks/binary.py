"""Two classes, of which the positive one gives the headline."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.events.columns import Column, Value
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import f1_interval
from monitor.tasks.base import Estimate, Scores, Task
from monitor.tasks.multiclass import Multiclass

ZERO_AND_ONE = ("0", "1")
_STRAY_SHARE, _JUNK_SHARE = 0.005, 0.1


class Binary(Multiclass):
    name = "binary"
    average = "binary"

    def is_positive(self, values: Column[Value]) -> tuple[Bools, Bools]:
        positive = values.mapped(self.parse, self.positive.__eq__) == 1
        return positive, np.ones(len(positive), np.bool_)

    def positive_code(self, classes: Sequence[str]) -> int | None:
        return classes.index(self.positive) if self.positive in classes else None

    def headline(self, table: ClassTable, classes: Sequence[str], known: int = 0) -> Estimate:
        one = table.only(self.positive_code(classes))
        return Estimate(float(one.fbeta()[0]), *(float(end[0]) for end in f1_interval(one)))

    def headline_parts(self, table: ClassTable, classes: Sequence[str]) -> tuple[float, float]:
        one = table.only(self.positive_code(classes))
        return float(one.precision()[0]), float(one.recall()[0])

    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        binary = self.pooled_scores(table.only(self.positive_code(classes)))
        return super().own_scores(counts, table, classes) | {"binary": binary}


class Undeclared(Multiclass):
    """No `task` and no `positive`: counted so that it can be scored as either kind."""

    def is_positive(self, values: Column[Value]) -> tuple[Bools, Bools]:
        digit = values.mapped(self.parse, defaultdict(int, {"0": 1, "1": 2}).__getitem__)
        return digit == 2, digit > 0

    def resolved(self, overall: Counts, classes: Sequence[str]) -> Task:
        predicted, right, missed = (
            overall.by_class(measure, len(classes))
            for measure in (Measure.PREDICTED, Measure.TP, Measure.FN)
        )
        seen, is_stray = predicted + right + missed, np.ones(len(classes), np.bool_)
        is_stray[[classes.index(name) for name in ZERO_AND_ONE if name in classes]] = False
        digits, strays = int(seen[~is_stray].sum()), int(seen[is_stray].sum())
        # A value such as "error", which is never a right answer, is no class however common.
        is_junk = right.any() and not right[is_stray].any()
        # One stray event holds up to two stray values.
        most = max(2, (_JUNK_SHARE if is_junk else _STRAY_SHARE) * digits)
        if strays <= most and 2 * strays < digits:
            return Binary(self.settings, self.name_length)
        return self
