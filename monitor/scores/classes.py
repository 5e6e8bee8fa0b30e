"""True positives, false positives and false negatives by class, and the scores that follow.

Each formula is written once, on `ClassCounts`. It works cell by cell, and goes from a slice's cells
to the slice through `total`. `ClassTable` holds one slice, and `ClassCells` holds many.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

import numpy as np

from monitor.arrays import Bools, Floats, Ints, Numbers, no_ints
from monitor.scores.sums import sum_by

Amount = Numbers | float
ArrayT = TypeVar("ArrayT", bound=Numbers | Bools)
_LARGEST_SQUARED_IN_64_BITS = 1 << 31
_ROUNDING = 1e-9


def ratio(part: Amount, whole: Amount) -> Floats:
    """NaN where `whole` is zero."""
    return np.asarray(part / np.where(whole == 0, np.nan, whole))


def defined(score: Floats | float) -> float | None:
    value = float(score)
    return None if math.isnan(value) else value


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def fbeta(tp: Amount, fp: Amount, fn: Amount, beta: float = 1.0) -> Floats:
    weighted = (1 + beta**2) * np.asarray(tp, np.float64)
    return ratio(weighted, weighted + beta**2 * np.asarray(fn, np.float64) + fp)


@dataclass(frozen=True)
class Confusions:
    """The cells off the diagonal of a confusion matrix. Both ends index the class counts."""

    truth: Ints = field(default_factory=no_ints)
    predicted: Ints = field(default_factory=no_ints)
    count: Ints = field(default_factory=no_ints)


class Squares(NamedTuple):
    """The sums of the squared weights behind each count, which say how much it is worth."""

    tp: Numbers
    fp: Numbers
    fn: Numbers
    typical_weight: float
    """What an error that the sample has missed would weigh."""


@dataclass(frozen=True)
class ClassCounts(ABC):
    """Counts, or sums of weights, with one cell for each class of a slice."""

    tp: Numbers
    fp: Numbers
    fn: Numbers
    confusions: Confusions | None = None
    squares: Squares | None = None
    """None where every weight is 1."""

    @abstractmethod
    def total(self, values: Numbers) -> Numbers:
        """For each slice, the sum of its cells' values."""

    @abstractmethod
    def for_cells(self, of_slices: ArrayT) -> ArrayT:
        """For each cell, its slice's value."""

    @abstractmethod
    def weighted_total(self, values: Floats, weights: Numbers | Bools) -> Floats:
        """For each slice, the sum of its cells' values times their weights."""

    @abstractmethod
    def divisor(self, weights: Numbers | Bools) -> Floats:
        """For each slice, the sum of its cells' weights; NaN in place of 0."""

    @abstractmethod
    def total_over_confusions(self, values: Floats) -> Floats:
        """For each slice, the sum over its errors of the product of both classes' values.

        It is NaN for a slice that has no confusions.
        """

    @abstractmethod
    def pooled(self) -> "ClassTable":
        """One cell for each slice, with all its classes as one. Its scores are micro averages."""

    @abstractmethod
    def only(self, code: int | None) -> "ClassTable":
        """One cell for each slice, with this class alone. None is a class never seen."""

    @property
    def support(self) -> Numbers:
        return self.tp + self.fn

    @property
    def predicted(self) -> Numbers:
        return self.tp + self.fp

    @property
    def present(self) -> Bools:
        return self.tp + self.fp + self.fn > 0

    def mapped(self, change: Callable[[Numbers], Numbers]) -> "ClassTable":
        """A table of what `change` makes of each kind of count, and of its squares alike."""
        squared = self.squares
        squares = squared and Squares(
            change(squared.tp), change(squared.fp), change(squared.fn), squared.typical_weight
        )
        return ClassTable(change(self.tp), change(self.fp), change(self.fn), squares=squares)

    def precision(self) -> Floats:
        return ratio(self.tp, self.predicted)

    def recall(self) -> Floats:
        return ratio(self.tp, self.support)

    def fbeta(self, beta: float = 1.0) -> Floats:
        return fbeta(self.tp, self.fp, self.fn, beta)

    def average(self, scores: Floats, weights: Numbers | Bools) -> Floats:
        """For each slice. An undefined score counts as 0 inside an average."""
        return self.weighted_total(np.fmax(scores, 0.0), weights) / self.divisor(weights)

    def balanced_accuracy(self) -> Floats:
        return self.average(self.recall(), self.support > 0)

    def mcc(self) -> Floats:
        hits, truths, answers = self.tp, self.support, self.predicted
        if max(truths.sum(), answers.sum()) >= _LARGEST_SQUARED_IN_64_BITS:
            # Python's integers keep the differences of huge squares exact.
            hits, truths, answers = (counts.astype(object) for counts in (hits, truths, answers))
        labeled = self.total(truths)
        agreement = self.total(hits) * labeled
        agreement -= self.total(np.asarray(truths * answers))
        spread_of_truths = np.asarray(labeled**2 - self.total(truths**2), np.float64)
        # No answer is one more thing that a model can say.
        unanswered = labeled - self.total(answers)
        squared_answers = self.total(answers**2) + unanswered**2
        spread_of_answers = np.asarray(labeled**2 - squared_answers, np.float64)
        spread = np.maximum(spread_of_truths * spread_of_answers, 0)
        # With one class on either side there is no spread, whatever real numbers round to.
        for side, more in ((truths, False), (answers, unanswered > _ROUNDING * labeled)):
            spread = np.where(self.total((side > 0).astype(np.int64)) + more > 1, spread, 0)
        return ratio(np.asarray(agreement, np.float64), np.sqrt(spread))


@dataclass(frozen=True)
class ClassTable(ClassCounts):
    """One slice, indexed by class code. A figure for the slice is a scalar."""

    def total(self, values: Numbers) -> Numbers:
        total: Numbers = np.add.reduce(values)
        return total

    def for_cells(self, of_slices: ArrayT) -> ArrayT:
        return of_slices

    def weighted_total(self, values: Floats, weights: Numbers | Bools) -> Floats:
        return _scalar(values.dot(weights))

    def divisor(self, weights: Numbers | Bools) -> Floats:
        return _scalar(np.add.reduce(weights) or math.nan)

    def total_over_confusions(self, values: Floats) -> Floats:
        if (errors := self.confusions) is None:
            return _scalar(math.nan)
        return self.weighted_total(values[errors.truth] * values[errors.predicted], errors.count)

    def pooled(self) -> "ClassTable":
        return self.mapped(lambda counts: counts.sum(keepdims=True))

    def only(self, code: int | None) -> "ClassTable":
        part = slice(0) if code is None else slice(code, code + 1)
        return self.mapped(lambda counts: counts[part].sum(keepdims=True))

    def macro_f1(self) -> float:
        return float(self.average(self.fbeta(), self.present))


def _scalar(value: float) -> Floats:
    """NumPy's scalars take part in array formulas, and are much quicker than arrays of one."""
    return cast(Floats, np.float64(value))


@dataclass(frozen=True, kw_only=True)
class ClassCells(ClassCounts):
    """Many slices, each a row, with a cell only for the classes that occur in it."""

    rows: Ints
    """Each cell's row, in rising order."""
    classes: Ints
    """Each cell's class code."""
    row_count: int
    has_confusions: Bools | None = None
    """By row. Only a whole model keeps its confusions."""

    def total(self, values: Numbers) -> Numbers:
        return sum_by(self.rows, values, self.row_count)

    def for_cells(self, of_slices: ArrayT) -> ArrayT:
        return cast(ArrayT, of_slices[self.rows])

    def weighted_total(self, values: Floats, weights: Numbers | Bools) -> Floats:
        return sum_by(self.rows, values * weights, self.row_count)

    def divisor(self, weights: Numbers | Bools) -> Floats:
        totals = sum_by(self.rows, weights.astype(np.float64), self.row_count)
        totals[totals == 0] = np.nan
        return totals

    def class_counts(self) -> Ints:
        """For each row, how many classes occur in it."""
        return np.bincount(self.rows[self.present], minlength=self.row_count)

    def total_over_confusions(self, values: Floats) -> Floats:
        if (errors := self.confusions) is None or self.has_confusions is None:
            return np.full(self.row_count, np.nan)
        products = errors.count * (values[errors.truth] * values[errors.predicted])
        totals = sum_by(self.rows[errors.truth], products, self.row_count)
        return np.where(self.has_confusions, totals, np.nan)

    def pooled(self) -> ClassTable:
        return self.mapped(self.total)

    def only(self, code: int | None) -> ClassTable:
        kept = no_ints() if code is None else (self.classes == code).nonzero()[0]
        return self.mapped(lambda counts: sum_by(self.rows[kept], counts[kept], self.row_count))
