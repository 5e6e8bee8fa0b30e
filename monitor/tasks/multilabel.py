"""A list of classes per event, such as tags or an agent's tool calls."""

from collections.abc import Iterable, Sequence

from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.events.columns import Value
from monitor.scores.classes import ClassTable
from monitor.tasks.base import Malformed, Scores, share
from monitor.tasks.structured import (
    Comparison,
    Item,
    Structured,
    as_list,
    compare_items,
    item_scores,
    remembered,
)


class Multilabel(Structured[tuple[Item, ...]]):
    name = "multilabel"

    @remembered
    def parse(self, value: Value) -> tuple[Item, ...]:
        names = as_list(value)
        if names is None and self.settings.separator and isinstance(value, str):
            names = [part for part in value.split(self.settings.separator) if part.strip()]
        if names is None:
            raise Malformed("must be a list of classes, or text with the model's `separator` set")
        return tuple([(name, None) for name in sorted(set(map(self.class_of, names)))])

    def predicted_classes(self, prediction: tuple[Item, ...]) -> Iterable[str]:
        return (name for name, _ in prediction)

    def compare(self, label: tuple[Item, ...], prediction: tuple[Item, ...]) -> Comparison:
        return compare_items(label, prediction)

    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        decisions = counts.total(Measure.LABELED) * int(table.present.sum())
        wrong = int(table.fp.sum() + table.fn.sum())
        return item_scores(counts) | {"hamming_loss": share(wrong, decisions)}
