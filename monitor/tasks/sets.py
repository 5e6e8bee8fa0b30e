"""Extracted entities, facts or triples against a reference. Only their types are kept."""

from collections.abc import Iterable, Sequence
from typing import Any

from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.events.columns import Value
from monitor.names import class_name
from monitor.scores.classes import ClassTable
from monitor.tasks.base import Malformed, Scores
from monitor.tasks.structured import (
    FIRST_FREE_DETAIL,
    Comparison,
    Structured,
    as_list,
    compare_items,
    item_scores,
    remembered,
)

UNTYPED = "(untyped)"
_TRIPLE = ("subject", "predicate", "object")
_LEVELS = ("entities", "relations")
Facts = tuple[tuple[str, tuple[str, ...]], ...]
"""Each item's type, and its subject and object if it is a triple, else its one text."""


class Sets(Structured[Facts]):
    name = "set"
    average = "micro"

    @remembered
    def parse(self, value: Value) -> Facts:
        if (items := as_list(value)) is None:
            raise Malformed("must be a list of items")
        return tuple(sorted(set(map(self._item, items))))

    def _item(self, raw: Any) -> tuple[str, tuple[str, ...]]:
        if isinstance(raw, dict):
            if all(key in raw for key in _TRIPLE):
                raw = [raw[key] for key in _TRIPLE]
            elif "type" in raw:
                rest = sorted((str(k), self._text(v)) for k, v in raw.items() if k != "type")
                return self.class_of(raw["type"]), (repr(rest),)
            else:
                raise Malformed("has an item with neither a type nor subject, predicate and object")
        if isinstance(raw, list | tuple):
            if len(raw) != len(_TRIPLE):
                raise Malformed("has a triple that is not [subject, predicate, object]")
            return self.class_of(raw[1]), (self._text(raw[0]), self._text(raw[2]))
        text = self._text(raw)
        if self.settings.separator:
            kind, found, rest_of_text = text.partition(self.settings.separator)
            if found:
                return self.class_of(kind), (rest_of_text.strip(),)
        return UNTYPED, (text,)

    def _text(self, raw: Any) -> str:
        if not isinstance(raw, str | int | float) or (text := class_name(raw)) is None:
            raise Malformed("has an item, or a part of one, that is empty or is not text")
        return self.spell(text)

    def predicted_classes(self, prediction: Facts) -> Iterable[str]:
        return sorted({kind for kind, _ in prediction})

    def compare(self, label: Facts, prediction: Facts) -> Comparison:
        exact, cells, sums = compare_items(label, prediction)
        relations = [{item for item in side if len(item[1]) == 2} for side in (label, prediction)]
        if any(relations):
            entities = [{end for _, ends in side for end in ends} for side in relations]
            counts = [*_matches(*entities), *_matches(*relations)]
            cells += [(Measure.TASK, None, d, n) for d, n in enumerate(counts, FIRST_FREE_DETAIL)]
        return exact, cells, sums

    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        scores = item_scores(counts)
        own = counts.by_detail(Measure.TASK, FIRST_FREE_DETAIL + 6)[FIRST_FREE_DETAIL:]
        if own.any():
            for level, (tp, fp, fn) in zip(_LEVELS, own.reshape(2, 3, 1), strict=True):
                scores[level] = self.pooled_scores(ClassTable(tp, fp, fn))
        return scores


def _matches(truth: set[Any], answer: set[Any]) -> tuple[int, int, int]:
    return len(truth & answer), len(answer - truth), len(truth - answer)
