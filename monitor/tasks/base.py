"""What every kind of task has: classes with tp, fp and fn, and the scores that follow from them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.counts.cells import Measure
from monitor.counts.sheet import Selection, Sheet
from monitor.counts.sparse import Counts
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Events, Value
from monitor.names import class_name
from monitor.scores.classes import ClassTable, Confusions, defined
from monitor.scores.intervals import f1_interval, macro_interval, wilson
from monitor.scores.ranking import PROBABILITY, Scale
from monitor.settings import ModelSettings

Scores = dict[str, Any]
_CLASS_MEASURES = Measure.TP, Measure.FP, Measure.FN


class Malformed(Rejected):
    """A value does not suit the task. The text follows "the label" or "the prediction"."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.BAD_PREDICTION, detail)


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> list[float] | None:
        return None if math.isnan(self.value) else [self.low, self.high]


def class_table(counts: Counts, size: int) -> ClassTable:
    """The table of one slice. Only the whole model's has confusions."""
    # A correction to a pair that was counted under `(other)` can leave a count below zero.
    tp, fp, fn = (np.maximum(counts.by_class(m, size), 0) for m in _CLASS_MEASURES)
    confusions = Confusions(*counts.measure(Measure.CONFUSION))
    return ClassTable(tp, fp, fn, confusions if len(confusions.count) else None)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Task(ABC):
    name: ClassVar[str]
    average: ClassVar[str] = "macro"
    """Which average is the headline F1."""
    single_label: ClassVar[bool] = False
    """Whether each event has exactly one true and one predicted class."""

    def __init__(self, settings: ModelSettings, name_length: int) -> None:
        self.settings, self.name_length = settings, name_length
        self.scale = Scale.linear(*settings.score_range) if settings.score_range else PROBABILITY
        self._folds_case, self._aliases = settings.fold_case, dict[str, str]()
        self._aliases = {self.spell(old): self.spell(new) for old, new in settings.aliases.items()}
        self.positive = self.spell(settings.positive or "1")

    @abstractmethod
    def parse(self, value: Value) -> Hashable:
        """A prediction or label in a form that equal answers share. Raises `Malformed`."""

    @abstractmethod
    def count_predictions(self, sheet: Sheet, predictions: Column[Value]) -> None:
        """Counts what needs no label."""

    @abstractmethod
    def count_pairs(
        self, sheet: Sheet, rows: Selection, labels: Column[Value], predictions: Column[Value]
    ) -> Bools:
        """Counts tp, fp, fn and the task's own cells. Returns which events were wholly right."""

    @abstractmethod
    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        """The scores that only this kind of task has."""

    def parse_label(self, value: Value) -> Hashable:
        return self.parse(value)

    def complete(self, events: Events, own: Bools) -> Events:
        """Fills in what the rows `own` may leave out."""
        return events

    def resolved(self, overall: Counts, classes: Sequence[str]) -> "Task":
        """The task to score by, given everything that the model has sent."""
        return self

    def is_positive(self, values: Column[Value]) -> tuple[Bools, Bools] | None:
        """Which values are the positive class, and which could be a binary model's at all."""
        return None

    def spell(self, name: str) -> str:
        name = name.casefold() if self._folds_case else name
        return self._aliases.get(name, name)

    def class_of(self, raw: Any) -> str:
        """One element of a list, as a class."""
        if not isinstance(raw, str | int | float) or (name := class_name(raw)) is None:
            raise Malformed("holds something that is not a class name")
        return self.checked(self.spell(name))

    def checked(self, name: str) -> str:
        if len(name) > self.name_length:
            detail = f"has a class of {len(name)} characters, over limits.name_length"
            raise Rejected(Reason.NAME_TOO_LONG, f"{detail} ({self.name_length})")
        return name

    def headline(self, table: ClassTable, classes: Sequence[str], known: int = 0) -> Estimate:
        if self.average == "macro":
            return Estimate(table.macro_f1(), *macro_interval(table, known))
        pooled = table.pooled()
        return Estimate(float(pooled.fbeta()[0]), *(float(end[0]) for end in f1_interval(pooled)))

    def headline_parts(self, table: ClassTable, classes: Sequence[str]) -> tuple[float, float]:
        """Precision and recall, averaged as the headline is."""
        if self.average != "macro":
            table = table.pooled()
        return table.average(table.precision(), table.present), table.average(
            table.recall(), table.present
        )

    def scores(
        self, counts: Counts, classes: Sequence[str], known: int = 0, *, per_class: bool = True
    ) -> Scores:
        """`known` is how many classes the slice has, should these counts have missed some."""
        table = class_table(counts, len(classes))
        headline, present = self.headline(table, classes, known), table.present
        by_class = self._by_class(table)
        return {
            "n": counts.total(Measure.LABELED),
            "predictions": counts.total(Measure.PREDICTIONS),
            "headline_f1": defined(headline.value),
            "headline_interval": headline.interval,
            **dict.fromkeys(("accuracy", "balanced_accuracy", "mcc")),
            "macro": {k: defined(table.average(v, present)) for k, v in by_class.items()},
            "micro": self.pooled_scores(table),
            "weighted": {k: defined(table.average(v, table.support)) for k, v in by_class.items()},
            **self.own_scores(counts, table, classes),
            "classes": _per_class(table, by_class, classes) if per_class else {},
        }

    def pooled_scores(self, table: ClassTable) -> Scores:
        return {key: defined(value[0]) for key, value in self._by_class(table.pooled()).items()}

    def _by_class(self, table: ClassTable) -> dict[str, Floats]:
        scores = {"precision": table.precision(), "recall": table.recall(), "f1": table.fbeta()}
        return scores | ({"fbeta": table.fbeta(self.settings.beta)} if self.settings.beta else {})


def _per_class(table: ClassTable, scores: dict[str, Floats], classes: Sequence[str]) -> Scores:
    present = table.present.nonzero()[0]
    columns = {**scores, "support": table.support, "tp": table.tp, "fp": table.fp, "fn": table.fn}
    rows = zip(*(column[present].tolist() for column in columns.values()), strict=True)
    intervals = np.column_stack(f1_interval(table))[present].tolist()
    found = {
        classes[code]: {key: v if v == v else None for key, v in zip(columns, row, strict=True)}
        | {"f1_interval": interval}
        for code, row, interval in zip(present.tolist(), rows, intervals, strict=True)
    }
    return dict(sorted(found.items()))


def single_label_scores(table: ClassTable) -> Scores:
    right, n = int(table.tp.sum()), int(table.support.sum())
    return {
        "accuracy": share(right, n),
        "accuracy_interval": [float(end) for end in wilson(right, n)] if n else None,
        "balanced_accuracy": defined(table.balanced_accuracy()),
        "mcc": defined(table.mcc()),
    }
