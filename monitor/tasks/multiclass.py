"""One true class and one predicted class per event."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from monitor.arrays import Bools, Ints
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.events.columns import Column, Value
from monitor.events.literals import structure
from monitor.names import class_name
from monitor.settings import Limits, ModelSettings
from monitor.tasks.base import Malformed, Task
from monitor.tasks.positions import looks_like_a_batch

_NAMES_REMEMBERED = 20_000


class Multiclass(Task):
    """A wrong answer is a false negative of one class and a false positive of another."""

    name = "multiclass"
    single_label = True
    ranks_classes = True

    def __init__(self, settings: ModelSettings, limits: Limits) -> None:
        super().__init__(settings, limits)
        self.parse = self.parse_label = lru_cache(_NAMES_REMEMBERED)(self.parse)  # type: ignore[method-assign]

    def parse(self, value: Value) -> str:
        if (parts := structure(value)) is not None:
            value = self._only_class(value, parts)
        assert isinstance(value, str)
        return self.checked(self.spell(value))

    def _only_class(self, value: Value, parts: Any) -> str:
        """With `task` set, a list can only be one class: in brackets, one-hot, or a name."""
        is_vector = isinstance(parts, list) and len(parts) > 1
        if is_vector and all(type(part) is float and part % 1 for part in parts):
            raise Malformed(
                "is a list of fractions. If it has a score for each class, point "
                "`fields.probabilities` (--probabilities) at it, or set `task: multilabel`"
            )
        if self.settings.task is None and is_vector and looks_like_a_batch(parts):
            raise Malformed(
                "is a list that repeats a class, as a batch of answers does; give each answer as "
                "an event of its own, or set `task: set` and `by_position: true`"
            )
        if self.settings.task is None:
            raise Malformed(
                "is a list or an object, which needs the model's `task` to be set (--task): "
                "multilabel for classes or 0/1 vectors, set for tags or items, hierarchy for "
                "levels, claims for verdicts, or multiclass if it is one class"
            )
        if isinstance(parts, list):
            names = parts if len(parts) == 1 else _one_hot(parts, self.settings.classes)
            if names and isinstance(names[0], str | int | float) and (name := class_name(names[0])):
                return name
        if isinstance(value, bytes):
            raise Malformed(f"is a list or an object, but the model's `task` is {self.name}")
        return value

    def count_predictions(
        self, counter: CellCounter, rows: Selection, predictions: Column[Value]
    ) -> None:
        counter.count(Measure.PREDICTED, rows, self._codes(counter, predictions))

    def count_misses(self, counter: CellCounter, rows: Selection, labels: Column[Value]) -> None:
        truth = self._codes(counter, labels)
        for measure in (Measure.FN, Measure.UNANSWERED):
            counter.count(measure, rows, truth)

    def count_pairs(
        self,
        counter: CellCounter,
        rows: Selection,
        labels: Column[Value],
        predictions: Column[Value],
    ) -> Bools:
        truth, predicted = self._codes(counter, labels), self._codes(counter, predictions)
        right: Bools = truth == predicted
        hits, misses = right.nonzero()[0], (~right).nonzero()[0]
        hit_rows, miss_rows = among(rows, hits), among(rows, misses)
        counter.count(Measure.TP, hit_rows, truth[hits])
        truth, predicted = truth[misses], predicted[misses]
        counter.count(Measure.FN, miss_rows, truth)
        counter.count(Measure.FP, miss_rows, predicted)
        for measure in (Measure.CONFUSION, Measure.SLICE_CONFUSION):
            counter.count(measure, miss_rows, truth, predicted)
        return right

    def _codes(self, counter: CellCounter, values: Column[Value]) -> Ints:
        return values.mapped(self.parse, counter.code)


def _one_hot(items: list[Any], classes: Sequence[str]) -> list[str]:
    """The one class that a vector marks, or none."""
    if items.count(1) != 1 or items.count(0) != len(items) - 1:
        return []
    if classes and len(classes) != len(items):
        raise Malformed(f"has {len(items)} places for the model's {len(classes)} `classes`")
    return [classes[items.index(1)] if classes else str(items.index(1))]
