"""Tasks whose values have parts. Each distinct pair is compared once, however often it occurs."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts.cells import Measure
from monitor.counts.sheet import EVERY, Selection, Sheet, among
from monitor.counts.sparse import Counts
from monitor.events.columns import Column, Value
from monitor.events.parsing import parse_cell, parse_json
from monitor.settings import ModelSettings
from monitor.tasks.base import Scores, Task, share

Parsed = TypeVar("Parsed", bound=Hashable)
StructuredT = TypeVar("StructuredT", bound="Structured[Any]")
_REMEMBERED_BYTES, _ENTRY_BYTES = 4 << 20, 40
Cell = tuple[Measure, str | None, int, int]
"""A measure, a class if it has one, a detail and a count."""
Comparison = tuple[bool, list[Cell], Sequence[float]]
"""Whether the event was wholly right, its cells, and its part in each of the task's sums."""


def remembered(
    parse: Callable[[StructuredT, Value], Parsed],
) -> Callable[[StructuredT, Value], Parsed]:
    """For a task's one costly parser, which screening and counting both call on each value."""

    def recall(task: StructuredT, value: Value) -> Parsed:
        found: Parsed | None = task.parsed.get(value)
        if found is None:
            if task.parsed_bytes > _REMEMBERED_BYTES:
                task.parsed, task.parsed_bytes = {}, 0
            found = task.parsed[value] = parse(task, value)
            task.parsed_bytes += len(value) + _ENTRY_BYTES
        return found

    return recall


class Structured(Task, Generic[Parsed]):
    def __init__(self, settings: ModelSettings, name_length: int) -> None:
        super().__init__(settings, name_length)
        self.parsed: dict[Value, Any] = {}
        self.parsed_bytes = 0

    @abstractmethod
    def parse(self, value: Value) -> Parsed: ...

    @abstractmethod
    def predicted_classes(self, prediction: Parsed) -> Iterable[str]: ...

    @abstractmethod
    def compare(self, label: Parsed, prediction: Parsed) -> Comparison: ...

    def parse_label(self, value: Value) -> Parsed:
        return self.parse(value)

    def count_predictions(self, sheet: Sheet, predictions: Column[Value]) -> None:
        distinct = predictions.compacted()
        cells: list[list[Cell]] = [
            [(Measure.PREDICTED, name, 0, 1) for name in self.predicted_classes(self.parse(value))]
            for value in distinct.names
            if value is not None
        ]
        _spread(sheet, EVERY, distinct.codes - 1, cells)

    def count_pairs(
        self, sheet: Sheet, rows: Selection, labels: Column[Value], predictions: Column[Value]
    ) -> Bools:
        truths = {code: self.parse_label(value) for code, value in labels.used()}
        answers = {code: self.parse(value) for code, value in predictions.used()}
        width = len(predictions.names)
        pairs, which = np.unique(labels.codes * width + predictions.codes, return_inverse=True)
        compared = [self.compare(truths[p // width], answers[p % width]) for p in pairs.tolist()]
        right, cells, sums = zip(*compared, strict=True)
        _spread(sheet, rows, which, cells)
        for index, amounts in enumerate(np.array(sums, np.float64).T):
            sheet.add(Measure.TASK_SUMS, index, rows, amounts[which])
        return np.array(right, np.bool_)[which]


def as_list(value: Value) -> list[Any] | None:
    """The list that a value is or, as in a table's cell, spells."""
    if isinstance(value, bytes):
        found = parse_json(value)
    else:
        found = parse_cell(value) if value[0] == "[" and value[-1] == "]" else None
    return found if isinstance(found, list) else None


def _spread(sheet: Sheet, rows: Selection, which: Ints, cells: Sequence[list[Cell]]) -> None:
    """Counts `cells[which[i]]` for each event `i`."""
    tables: dict[Measure, list[int]] = defaultdict(list)
    for owner, own in enumerate(cells):
        for measure, name, detail, count in own:
            if count:
                tables[measure] += owner, 0 if name is None else sheet.code(name), detail, count
    for measure, table in tables.items():
        owners, classes, details, counts = np.array(table, np.int64).reshape(-1, 4).T
        sizes = np.bincount(owners, minlength=len(cells))
        events = np.repeat(np.arange(len(which)), sizes[which])
        firsts = (sizes.cumsum() - sizes)[which] - (sizes[which].cumsum() - sizes[which])
        entry = firsts[events] + np.arange(len(events))
        sheet.count(measure, among(rows, events), classes[entry], details[entry], counts[entry])


EXACT, EMPTY_PREDICTIONS, EMPTY_LABELS, BOTH_EMPTY = range(4)
FIRST_FREE_DETAIL = 4
Item = tuple[str, Any]
"""A class, and whatever tells items of that class apart."""


def compare_items(label: Sequence[Item], prediction: Sequence[Item]) -> Comparison:
    """Two lists as sets. A per-event score with nothing to judge is 1."""
    truth, answer = set(label), set(prediction)
    cells: list[Cell] = [
        (Measure.TP if item in truth else Measure.FP, item[0], 0, 1) for item in prediction
    ]
    missed = [item for item in label if item not in answer]
    cells += [(Measure.FN, name, 0, 1) for name, _ in missed]
    exact, hits = truth == answer, len(truth) - len(missed)
    flags = exact, not answer, not truth, not answer and not truth
    cells += [(Measure.TASK, None, detail, 1) for detail, flag in enumerate(flags) if flag]
    sizes = len(answer), len(truth), (len(answer) + len(truth)) / 2
    return exact, cells, [hits / size if size else 1.0 for size in sizes]


def item_scores(counts: Counts) -> Scores:
    n = counts.total(Measure.LABELED)
    _, details, values = counts.measure(Measure.TASK)
    flags = dict(zip(details.tolist(), values.tolist(), strict=True))
    sums = zip(("precision", "recall", "f1"), counts.sums(Measure.TASK_SUMS, 3), strict=True)
    return {
        "exact_match": share(flags.get(EXACT, 0), n),
        "per_event": {name: share(total, n) for name, total in sums},
        "empty_predictions": flags.get(EMPTY_PREDICTIONS, 0),
        "empty_labels": flags.get(EMPTY_LABELS, 0),
        "both_empty": flags.get(BOTH_EMPTY, 0),
    }
