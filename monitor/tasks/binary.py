"""Two classes, of which the positive one gives the headline."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints, Numbers
from monitor.counts.cells import WHOLE_MODEL, Measure, any_of, class_of, measure_of
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.events.columns import Column, Value
from monitor.scores.classes import Amount, ClassCounts
from monitor.scores.intervals import BoundedScores, bounded_f1
from monitor.tasks.base import Polarity, Task
from monitor.tasks.multiclass import Multiclass

ZERO_AND_ONE = ("0", "1")
_STRAY_SHARE, _JUNK_SHARE = 0.005, 0.1
_MENTIONS = any_of(Measure.PREDICTED, Measure.TP, Measure.FN)


class Binary(Multiclass):
    """Every class but the positive one is a negative."""

    name = "binary"
    average = "binary"

    def polarity(self, values: Column[Value]) -> Polarity:
        positive = values.mapped(self.parse, self.positive.__eq__) == 1
        return Polarity(is_positive=positive, is_binary=np.ones(len(positive), np.bool_))

    def headlines(
        self, table: ClassCounts, classes: Sequence[str], known: Amount = 0
    ) -> BoundedScores:
        return bounded_f1(table.only(self.positive_code(classes)))

    def precisions_and_recalls(
        self, table: ClassCounts, classes: Sequence[str]
    ) -> tuple[Floats, Floats]:
        positive = table.only(self.positive_code(classes))
        return positive.precision(), positive.recall()


class Undeclared(Multiclass):
    """No `task` and no `positive`: counted so that it can be scored as either kind."""

    def polarity(self, values: Column[Value]) -> Polarity:
        digit = values.mapped(self.parse, defaultdict(int, {"0": 1, "1": 2}).__getitem__)
        return Polarity(is_positive=digit == 2, is_binary=digit > 0)

    def resolved(self, overall: Counts, classes: Sequence[str]) -> Task:
        if not any(name in classes for name in ZERO_AND_ONE):
            return self
        whole = overall.of_slice(WHOLE_MODEL)
        return self._binary if _is_binary(_mentions(whole, classes).sum(axis=1)) else self

    @cached_property
    def _binary(self) -> Binary:
        return Binary(self.settings, self.limits)

    def changes(self, before: Counts, counts: MinuteCounts, classes: Sequence[str]) -> list[int]:
        if not any(name in classes for name in ZERO_AND_ONE):
            return []
        minutes, places = np.unique(counts.minutes, return_inverse=True)
        gains = [
            np.bincount(places + 1, row, len(minutes) + 1) for row in _mentions(counts, classes)
        ]
        is_binary = _is_binary(
            _mentions(before, classes).sum(axis=1)[:, None] + np.cumsum(gains, axis=1)
        )
        return list(minutes[is_binary[1:] != is_binary[:-1]].tolist())


def _mentions(whole: Counts | MinuteCounts, classes: Sequence[str]) -> Ints:
    """What each count adds to those of 0 and 1 and of other classes, and to their right ones."""
    is_digit = np.zeros(len(classes), np.bool_)
    is_digit[[classes.index(name) for name in ZERO_AND_ONE if name in classes]] = True
    is_digit, measures = is_digit[class_of(whole.keys)], measure_of(whole.keys)
    seen, right = whole.values * _MENTIONS[measures], whole.values * (measures == Measure.TP)
    return np.array([seen * is_digit, seen * ~is_digit, right * is_digit, right * ~is_digit])


def _is_binary(mentions: Numbers) -> Bools:
    digits, strays, right_digits, right_strays = mentions
    # A value such as "error", which is never a right answer, is no class however common.
    is_junk = (right_digits > 0) & (right_strays <= 0)
    # One stray event holds up to two stray values.
    most = np.maximum(2, np.where(is_junk, _JUNK_SHARE, _STRAY_SHARE) * digits)
    return np.asarray((strays <= most) & (2 * strays < digits))
