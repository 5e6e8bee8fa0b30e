"""Tasks whose values have parts. Each distinct pair is compared once, however often it occurs."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Value
from monitor.events.literals import structure
from monitor.names import UNANSWERED
from monitor.settings import Limits, ModelSettings
from monitor.tasks.base import Task
from monitor.tasks.contributions import ClassOutcomes, Contributions

Parsed = TypeVar("Parsed", bound=Hashable)
StructuredT = TypeVar("StructuredT", bound="Structured[Any]")
_REMEMBERED_BYTES, _ENTRY_BYTES = 4 << 20, 40
_NAMES_OF_LISTS = {"choices", "labels", "classes", "tags", "entities", "spans", "items", "claims"}
Judgment = tuple[bool, Sequence[float]]
"""Whether an event was wholly right, and its part in each of the task's sums."""


def remembered(
    parse: Callable[[StructuredT, Value], Parsed],
) -> Callable[[StructuredT, Value], Parsed]:
    """For a task's one costly parser, which screening and counting both call on each value."""

    def recall(task: StructuredT, value: Value) -> Parsed:
        found: Parsed | None = task.parsed.get(value)
        if found is None:
            if task.parsed_bytes > _REMEMBERED_BYTES:
                task.parsed, task.parsed_bytes = {}, 0
            found = parse(task, value)
            task.check_classes(found, itemgetter(0))  # Each item begins with its class.
            task.parsed[value] = found
            task.parsed_bytes += len(value) + _ENTRY_BYTES
        return found

    return recall


class Structured(Task, Generic[Parsed]):
    """A task that says what one prediction, or one pair, adds to the counts."""

    def __init__(self, settings: ModelSettings, limits: Limits) -> None:
        super().__init__(settings, limits)
        self.parsed: dict[Value, Any] = {}
        self.parsed_bytes = 0

    @abstractmethod
    def parse(self, value: Value) -> Parsed: ...

    @abstractmethod
    def predicted_classes(self, prediction: Parsed) -> Iterable[str]: ...

    @abstractmethod
    def compare(self, label: Parsed, prediction: Parsed, adds: Contributions) -> Judgment:
        """Puts in `adds` what one event with this pair counts for."""

    def miss(self, label: Any, adds: Contributions) -> None:
        """As `compare`, for no answer. That is never right, even where nothing is true."""
        adds.add(Measure.UNANSWERED)
        for name, *_ in label:
            adds.add(Measure.FN, name)

    def check_classes(self, items: Any, class_of: Callable[[Any], Hashable]) -> None:
        limit = self.limits.event_classes
        if len(items) > limit and (classes := len(set(map(class_of, items)))) > limit:
            detail = f"has {classes} classes, over limits.event_classes ({limit})"
            raise Rejected(Reason.TOO_LARGE, detail)

    def parse_label(self, value: Value) -> Parsed:
        return self.parse(value)

    def classes_in(self, prediction: Value) -> Iterable[str]:
        return () if prediction == UNANSWERED else self.predicted_classes(self.parse(prediction))

    def outcomes(self, label: Value, prediction: Value) -> Counter[tuple[Measure, str]]:
        adds = ClassOutcomes()
        if prediction == UNANSWERED:
            self.miss(self.parse_label(label), adds)
        else:
            self.compare(self.parse_label(label), self.parse(prediction), adds)
        return adds.found

    def count_misses(self, counter: CellCounter, rows: Selection, labels: Column[Value]) -> None:
        distinct, adds = labels.compacted(), Contributions(counter)
        for value in filter(None, distinct.names):
            self.miss(self.parse_label(value), adds)
            adds.next_case()
        adds.count(rows, distinct.codes - 1)

    def count_predictions(
        self, counter: CellCounter, rows: Selection, predictions: Column[Value]
    ) -> None:
        distinct, adds = predictions.compacted(), Contributions(counter)
        for value in distinct.names:
            if value is not None:
                for name in self.predicted_classes(self.parse(value)):
                    adds.add(Measure.PREDICTED, name)
                adds.next_case()
        adds.count(rows, distinct.codes - 1)

    def count_pairs(
        self,
        counter: CellCounter,
        rows: Selection,
        labels: Column[Value],
        predictions: Column[Value],
    ) -> Bools:
        truths = {code: self.parse_label(value) for code, value in labels.used()}
        answers = {code: self.parse(value) for code, value in predictions.used()}
        width = len(predictions.names)
        pairs, which = np.unique(labels.codes * width + predictions.codes, return_inverse=True)
        adds, judgments = Contributions(counter), []
        for pair in pairs.tolist():
            judgments.append(self.compare(truths[pair // width], answers[pair % width], adds))
            adds.next_case()
        adds.count(rows, which)
        right, sums = zip(*judgments, strict=True)
        for index, amounts in enumerate(np.array(sums, np.float64).T):
            counter.add(Measure.TASK_SUMS, index, rows, amounts[which])
        return np.array(right, np.bool_)[which]


def as_list(value: Any) -> list[Any] | None:
    """The list that a value is or spells, or that an object only gives a usual name."""
    found = structure(value)
    if isinstance(found, dict) and len(found) == 1 and found.keys() <= _NAMES_OF_LISTS:
        (found,) = found.values()
    return found if isinstance(found, list) else None
