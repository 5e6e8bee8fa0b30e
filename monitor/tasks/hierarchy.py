"""A path through levels, such as category, subcategory and flag. Its class is the whole path."""

from collections.abc import Iterable
from itertools import zip_longest

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.events.columns import Column, Value
from monitor.names import MISSING, class_name
from monitor.tasks.base import Malformed
from monitor.tasks.contributions import Contributions
from monitor.tasks.structured import Judgment, Structured, as_list, remembered

MAX_LEVELS = 32
# Each level has a detail of `Measure.TASK` for each of these.
DETAILS_PER_LEVEL = 6
TP, FP, FN, EVENTS, RIGHT_ABOVE, RIGHT_DOWN_TO_HERE = range(DETAILS_PER_LEVEL)
Path = tuple[str, ...]


class Hierarchy(Structured[Path]):
    """Scored as multiclass over whole paths, and level by level."""

    name = "hierarchy"
    single_label = True
    ranks_classes = True

    @property
    def _separator(self) -> str:
        return self.settings.separator or "/"

    @remembered
    def parse(self, value: Value) -> Path:
        levels = as_list(value)
        if levels is None and isinstance(value, str):
            levels = list(self.spell(value).removeprefix(self._separator).split(self._separator))
        if levels is None:
            raise Malformed("must be a path or a list of levels")
        path = [
            MISSING
            if isinstance(level, str | None) and not class_name(level)
            else self.class_of(level)
            for level in levels
        ]
        while path and path[-1] == MISSING:
            path.pop()
        if not 1 <= len(path) <= MAX_LEVELS:
            raise Malformed(f"must have from 1 to {MAX_LEVELS} levels")
        self.checked(self._separator.join(path))
        return tuple(path)

    def predicted_classes(self, prediction: Path) -> Iterable[str]:
        return [self._separator.join(prediction)]

    def compare(self, label: Path, prediction: Path, adds: Contributions) -> Judgment:
        if label == prediction:
            adds.add(Measure.TP, self._separator.join(label))
        else:
            adds.add(Measure.FN, self._separator.join(label))
            adds.add(Measure.FP, self._separator.join(prediction))
        self._compare_levels(label, prediction, adds)
        return label == prediction, ()

    def miss(self, label: Path, adds: Contributions) -> None:
        for measure in (Measure.FN, Measure.UNANSWERED):
            adds.add(measure, self._separator.join(label))
        self._compare_levels(label, (), adds)

    def _compare_levels(self, label: Path, prediction: Path, adds: Contributions) -> None:
        right_so_far = True
        for level, (truth, answer) in enumerate(zip_longest(label, prediction, fillvalue=MISSING)):
            first = level * DETAILS_PER_LEVEL
            if truth == answer:
                adds.add(Measure.TASK, truth, first + TP)
            else:
                adds.add(Measure.TASK, truth, first + FN)
                if prediction:
                    adds.add(Measure.TASK, answer, first + FP)
            adds.add(Measure.TASK, detail=first + EVENTS)
            if right_so_far:
                adds.add(Measure.TASK, detail=first + RIGHT_ABOVE)
                right_so_far = truth == answer
            if right_so_far:
                adds.add(Measure.TASK, detail=first + RIGHT_DOWN_TO_HERE)

    def count_pairs(
        self,
        counter: CellCounter,
        rows: Selection,
        labels: Column[Value],
        predictions: Column[Value],
    ) -> Bools:
        right = super().count_pairs(counter, rows, labels, predictions)
        wrong = (~right).nonzero()[0]
        truth, answer = (
            side[wrong].mapped(lambda value: counter.code(self._separator.join(self.parse(value))))
            for side in (labels, predictions)
        )
        for measure in (Measure.CONFUSION, Measure.SLICE_CONFUSION):
            counter.count(measure, among(rows, wrong), truth, answer)
        return right
