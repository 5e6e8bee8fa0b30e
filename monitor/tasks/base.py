"""What every kind of task has: classes with tp, fp and fn, and a headline F1 over them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Numbers
from monitor.counts.cells import MISSED, WHOLE_MODEL, Measure
from monitor.counts.counter import CellCounter, Selection
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.weights import squared, typical_weight, weighed
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Events, Value
from monitor.names import UNANSWERED, class_name
from monitor.scores.classes import Amount, ClassCounts, ClassTable, Confusions, Squares
from monitor.scores.intervals import BoundedScore, BoundedScores, bounded_f1, bounded_macro_f1
from monitor.scores.ranking import PROBABILITY, Scale
from monitor.scores.sums import sum_by
from monitor.settings import Limits, ModelSettings

ScoreT = TypeVar("ScoreT", float, Floats)
_CLASS_MEASURES = Measure.TP, Measure.FP, Measure.FN


class Malformed(Rejected):
    """A value does not suit the task. The text follows "the label" or "the prediction"."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.BAD_PREDICTION, detail)


class Polarity(NamedTuple):
    """How a binary model would read each value."""

    is_positive: Bools
    is_binary: Bools
    """Whether the value could be a binary model's at all."""


def class_table(counts: Counts, size: int) -> ClassTable:
    """The table of one slice. Only the whole model's has confusions."""
    whole = counts.of_slice(WHOLE_MODEL)
    sums, squares = weighed(whole), None
    if sums is not whole:
        squares = Squares(*_by_class(squared(whole), size), typical_weight(whole))
    confusions = Confusions(*sums.measure(Measure.CONFUSION))
    return ClassTable(
        *_by_class(sums, size), confusions if len(confusions.count) else None, squares
    )


def unanswered_by_class(counts: Counts, size: int) -> Numbers:
    """Those of one slice's misses that were taken for nothing, where each event has one class."""
    classes, details, values = counts.measure(Measure.UNANSWERED)
    return np.asarray(sum_by(classes[details == MISSED], values[details == MISSED], size))


def _by_class(counts: Counts, size: int) -> tuple[Numbers, Numbers, Numbers]:
    # A correction to a pair that was counted under `(other)` can leave a count below zero.
    tp, fp, fn = (np.maximum(counts.by_class(measure, size), 0) for measure in _CLASS_MEASURES)
    return tp, fp, fn


class Task(ABC):
    """How one kind of prediction is read and counted. Its metrics are in `monitor.metrics`."""

    name: ClassVar[str]
    average: ClassVar[str] = "macro"
    """Which average is the headline F1."""
    headline_name: ClassVar[str] = "F1"
    has_classes: ClassVar[bool] = True
    """Without any to miss, F1, precision and recall are one number."""
    single_label: ClassVar[bool] = False
    """Whether each event has exactly one true and one predicted class."""
    ranks_classes: ClassVar[bool] = False
    """Whether a prediction can be made from a probability for each class."""
    takes_sets: ClassVar[bool] = False
    """Whether an answer is a set, so that an empty cell is an answer too."""
    needs_prediction: ClassVar[bool] = True
    """Whether a labeled event with an empty prediction is unanswered."""

    def __init__(self, settings: ModelSettings, limits: Limits) -> None:
        self.settings, self.limits = settings, limits
        self.scale = Scale.linear(*settings.score_range) if settings.score_range else PROBABILITY
        self._folds_case, self._aliases = settings.fold_case, dict[str, str]()
        # `spell` reads the aliases, so they are spelled while there are none.
        self._aliases = {self.spell(old): self.spell(new) for old, new in settings.aliases.items()}
        self.positive = self.spell(settings.positive or "1")
        self.named_classes = {self.positive, *map(self.spell, settings.alerts.min_class_f1)}
        self._no_label = set(map(self.spell, settings.no_label))
        self._shares = {self.spell(name): share for name, share in settings.label_sampling.items()}
        others = self._shares.keys() - {"*", self.positive}
        if len(others) == 1 and (settings.positive or others == {"0"}):
            # A binary model has not flagged an event that it did not answer.
            self._shares.setdefault(UNANSWERED, self._shares[others.pop()])
        self.way_of_counting = settings.model_dump_json(exclude={"alerts", "baseline", "join"})
        """Tasks in which this is equal make the same counts of the same events."""

    @abstractmethod
    def parse(self, value: Value) -> Hashable:
        """A prediction or label in a form that equal answers share. Raises `Malformed`."""

    @abstractmethod
    def count_predictions(
        self, counter: CellCounter, rows: Selection, predictions: Column[Value]
    ) -> None:
        """Counts what needs no label."""

    @abstractmethod
    def count_pairs(
        self,
        counter: CellCounter,
        rows: Selection,
        labels: Column[Value],
        predictions: Column[Value],
    ) -> Bools:
        """Counts tp, fp, fn and the task's own cells. Returns which events were wholly right."""

    @abstractmethod
    def count_misses(self, counter: CellCounter, rows: Selection, labels: Column[Value]) -> None:
        """Counts events that got no answer: each misses its true classes, and flags none."""

    def parse_label(self, value: Value) -> Hashable:
        return self.parse(value)

    def is_no_label(self, label: Value) -> bool:
        return isinstance(label, str) and self.spell(label) in self._no_label

    def is_no_answer(self, prediction: Value) -> bool:
        return isinstance(prediction, str) and self.spell(prediction) == UNANSWERED

    def classes_in(self, prediction: Value) -> Iterable[str]:
        return [str(self.parse(prediction))]

    def classes_in_label(self, label: Value) -> Iterable[str]:
        return self.classes_in(label)

    def outcomes(self, label: Value, prediction: Value) -> Counter[tuple[Measure, str]]:
        """What one event adds to each class's tp, fp and fn."""
        truth, answer = str(self.parse(label)), str(self.parse(prediction))
        if prediction == UNANSWERED:
            return Counter([(Measure.FN, truth)])
        wrong = [(Measure.FN, truth), (Measure.FP, answer)]
        return Counter([(Measure.TP, truth)] if truth == answer else wrong)

    def sampling_weight(self, prediction: Value) -> float:
        """One over the chance of a label, which is the highest that any of its classes has."""
        if not self._shares:
            return 1.0
        rest = self._shares.get("*", 1.0)
        shares = (self._shares.get(name, rest) for name in self.classes_in(prediction))
        return 1 / max(shares, default=rest)

    def complete(self, events: Events, rows: Bools) -> Events:
        """Fills in what the `rows` may leave out."""
        return events

    def resolved(self, overall: Counts, classes: Sequence[str]) -> "Task":
        """The task to score by, given everything that the model has sent."""
        return self

    def changes(self, before: Counts, counts: MinuteCounts, classes: Sequence[str]) -> list[int]:
        """The minutes with which `resolved` changes, as the model sends these after `before`."""
        return []

    def ambiguity(self, labels: Counts, classes: Sequence[str]) -> str | None:
        """If the whole model's counts show that its values have two readings, how to choose one."""
        return None

    def polarity(self, values: Column[Value]) -> Polarity | None:
        """None for a task that can never be binary."""
        return None

    def positive_code(self, classes: Sequence[str]) -> int | None:
        return classes.index(self.positive) if self.positive in classes else None

    def spell(self, name: str) -> str:
        name = name.casefold() if self._folds_case else name
        return self._aliases.get(name, name)

    def has_opposite_score(self, prediction: Value) -> bool:
        """Whether `score_of` makes the score beside this prediction the negative class's."""
        if self.settings.score_of != "predicted" or isinstance(prediction, bytes):
            return self.settings.score_of == "negative"
        name = self.spell(prediction)
        return name != self.positive if self.settings.positive else name == "0"

    def opposite(self, score: ScoreT) -> ScoreT:
        """The other class's score."""
        return sum(self.settings.score_range or (0.0, 1.0)) - score

    def class_of(self, raw: Any) -> str:
        """One element of a list, as a class."""
        if not isinstance(raw, str | int | float) or (name := class_name(raw)) is None:
            raise Malformed("holds something that is not a class name")
        return self.checked(self.spell(name))

    def checked(self, name: str) -> str:
        if len(name) > self.limits.name_length:
            detail = f"has a class of {len(name)} characters, over limits.name_length"
            raise Rejected(Reason.NAME_TOO_LONG, f"{detail} ({self.limits.name_length})")
        return name

    def headlines(
        self, table: ClassCounts, classes: Sequence[str], known: Amount = 0
    ) -> BoundedScores:
        """For each slice. `known` is how many classes it has, should the table have missed some."""
        if self.average == "macro":
            return bounded_macro_f1(table, known)
        return bounded_f1(table.pooled())

    def precisions_and_recalls(
        self, table: ClassCounts, classes: Sequence[str]
    ) -> tuple[Floats, Floats]:
        """For each slice, averaged as the headline is."""
        if self.average == "macro":
            present = table.present
            return table.average(table.precision(), present), table.average(table.recall(), present)
        pooled = table.pooled()
        # As inside any average, an undefined part is 0 once there is something to judge.
        lowest = np.where(pooled.present, 0, np.nan)
        return np.fmax(pooled.precision(), lowest), np.fmax(pooled.recall(), lowest)

    def headline(self, table: ClassTable, classes: Sequence[str], known: int = 0) -> BoundedScore:
        """`headlines` for a single slice."""
        return BoundedScore(*(part.item() for part in self.headlines(table, classes, known)))

    def headline_parts(self, table: ClassTable, classes: Sequence[str]) -> tuple[float, float]:
        """`precisions_and_recalls` for a single slice."""
        precision, recall = self.precisions_and_recalls(table, classes)
        return precision.item(), recall.item()
