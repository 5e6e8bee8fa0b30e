"""A path through levels, such as category, subcategory and flag. Its class is the whole path."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.sheet import Selection, Sheet, among
from monitor.counts.sparse import Counts
from monitor.events.columns import Column, Value
from monitor.names import MISSING, class_name
from monitor.scores.classes import ClassTable, defined
from monitor.tasks.base import Malformed, Scores, share, single_label_scores
from monitor.tasks.structured import Cell, Comparison, Structured, as_list, remembered

MAX_LEVELS = 32
# Each level has one detail for each of these.
TP, FP, FN, EVENTS, RIGHT_ABOVE, RIGHT_DOWN_TO_HERE = _KINDS = range(6)
Path = tuple[str, ...]


class Hierarchy(Structured[Path]):
    name = "hierarchy"
    single_label = True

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

    def compare(self, label: Path, prediction: Path) -> Comparison:
        whole_truth, whole_answer = self._separator.join(label), self._separator.join(prediction)
        cells: list[Cell] = [(Measure.TP, whole_truth, 0, 1)]
        if label != prediction:
            cells = [(Measure.FN, whole_truth, 0, 1), (Measure.FP, whole_answer, 0, 1)]
        right_above = True
        for level, (truth, answer) in enumerate(zip_longest(label, prediction, fillvalue=MISSING)):
            right = truth == answer
            own: list[tuple[str | None, int, bool]] = [
                (truth, TP if right else FN, True),
                (answer, FP, not right),
                (None, EVENTS, True),
                (None, RIGHT_ABOVE, right_above),
                (None, RIGHT_DOWN_TO_HERE, right_above and right),
            ]
            cells += [(Measure.TASK, name, level * len(_KINDS) + kind, n) for name, kind, n in own]
            right_above &= right
        return label == prediction, cells, ()

    def count_pairs(
        self, sheet: Sheet, rows: Selection, labels: Column[Value], predictions: Column[Value]
    ) -> Bools:
        right = super().count_pairs(sheet, rows, labels, predictions)
        wrong = (~right).nonzero()[0]
        truth, answer = (
            side[wrong].mapped(lambda value: sheet.code(self._separator.join(self.parse(value))))
            for side in (labels, predictions)
        )
        sheet.count(Measure.CONFUSION, among(rows, wrong), truth, answer)
        return right

    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        codes, details, values = counts.measure(Measure.TASK)
        depth = int(details.max(initial=-1)) // len(_KINDS) + 1
        dense = np.zeros((depth * len(_KINDS), len(classes)), np.int64)
        dense[details, codes] = values
        levels = []
        for own in dense.reshape(depth, len(_KINDS), len(classes)):
            totals = own.sum(axis=1).tolist()
            levels.append(
                {
                    "n": totals[EVENTS],
                    "accuracy": share(totals[TP], totals[EVENTS]),
                    "conditional_accuracy": share(totals[RIGHT_DOWN_TO_HERE], totals[RIGHT_ABOVE]),
                    "f1": defined(ClassTable(own[TP], own[FP], own[FN]).macro_f1()),
                }
            )
        scores = single_label_scores(table)
        return scores | {"strict_accuracy": scores["accuracy"], "levels": levels}
