"""One table of counts per class, and each score as a small function over it."""

import math
from dataclasses import dataclass, field

import numpy as np

from monitor.arrays import Bools, Floats, Ints, Numbers, no_ints

Amount = Numbers | float


def ratio(part: Amount, whole: Amount) -> Floats:
    """NaN where `whole` is zero."""
    return np.asarray(part / np.where(whole == 0, np.nan, whole))


def defined(score: Floats | float) -> float | None:
    value = float(score)
    return None if math.isnan(value) else value


def fbeta(tp: Amount, fp: Amount, fn: Amount, beta: float = 1.0) -> Floats:
    weighted = (1 + beta**2) * np.asarray(tp, np.float64)
    return ratio(weighted, weighted + beta**2 * fn + fp)


@dataclass(frozen=True)
class Confusions:
    """The cells off the diagonal of a confusion matrix."""

    truth: Ints = field(default_factory=no_ints)
    predicted: Ints = field(default_factory=no_ints)
    count: Ints = field(default_factory=no_ints)


@dataclass(frozen=True)
class ClassTable:
    tp: Numbers
    fp: Numbers
    fn: Numbers
    confusions: Confusions | None = None

    @property
    def support(self) -> Numbers:
        return self.tp + self.fn

    @property
    def predicted(self) -> Numbers:
        return self.tp + self.fp

    @property
    def present(self) -> Bools:
        return self.tp + self.fp + self.fn > 0

    def precision(self) -> Floats:
        return ratio(self.tp, self.predicted)

    def recall(self) -> Floats:
        return ratio(self.tp, self.support)

    def fbeta(self, beta: float = 1.0) -> Floats:
        return fbeta(self.tp, self.fp, self.fn, beta)

    def pooled(self) -> "ClassTable":
        """All classes as one, whose scores are the micro averages."""
        tp, fp, fn = (counts.sum(keepdims=True) for counts in (self.tp, self.fp, self.fn))
        return ClassTable(tp, fp, fn)

    def only(self, code: int | None) -> "ClassTable":
        """One class alone; an empty one when it has never been seen."""
        part = slice(0) if code is None else slice(code, code + 1)
        return ClassTable(self.tp[part], self.fp[part], self.fn[part]).pooled()

    def average(self, scores: Floats, weights: Numbers | Bools) -> float:
        """An undefined score counts as 0 inside an average."""
        total = weights.sum()
        return float(np.fmax(scores, 0) @ weights / total) if total else math.nan

    def macro_f1(self) -> float:
        return self.average(self.fbeta(), self.present)

    def balanced_accuracy(self) -> float:
        return self.average(self.recall(), self.support > 0)

    def mcc(self) -> float:
        # Python integers: the squares of large counts overflow 64 bits.
        present = self.present
        truths, answers = self.support[present].tolist(), self.predicted[present].tolist()
        n = sum(truths)
        agreement = int(self.tp.sum()) * n - sum(map(int.__mul__, truths, answers))
        spread = (n * n - sum(t * t for t in truths)) * (n * n - sum(p * p for p in answers))
        return agreement / math.sqrt(spread) if spread > 0 else math.nan
