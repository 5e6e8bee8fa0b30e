"""What the tasks whose events are two lists share."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.tasks.contributions import Contributions
from monitor.tasks.structured import Judgment, Structured

# The details of `Measure.TASK`, and the sums of `Measure.TASK_SUMS`. Triples have 4 to 9.
EXACT, EMPTY_PREDICTIONS, EMPTY_LABELS, BOTH_EMPTY = range(4)
FIRST_FREE_DETAIL = 4
EQUALLY_LONG, UNEQUALLY_LONG = 10, 11
"""Two lists of which one or both repeat an item."""
EVENT_PRECISION, EVENT_RECALL, EVENT_F1 = range(3)
_FEWEST_REPEATING, _LEAST_REPEATING_SHARE, _MOST_UNEQUAL_SHARE = 5, 0.05, 0.02

Item = tuple[str, Any]
"""A class, and what tells its items apart. Stored digests of repeated runs rest on this form."""
Items = tuple[Item, ...]


class _WithRepeats(Items):
    """The distinct items of a list that was longer."""

    written: int

    @classmethod
    def of(cls, items: Iterable[Item], written: int) -> Self:
        found = cls(items)
        found.written = written
        return found


def distinct_items(items: list[Item]) -> Items:
    distinct = sorted(set(items))
    return tuple(distinct) if len(distinct) == len(items) else _WithRepeats.of(distinct, len(items))


class Lists(Structured[Items]):
    """Two lists as sets. A per-event score with nothing to judge is 1."""

    takes_sets = True

    def placed(self, items: list[Any]) -> Items:
        """Each item as the class of its place, which matches only in that place."""
        return tuple((self.class_of(item), (str(at),)) for at, item in enumerate(items))

    def predicted_classes(self, prediction: Items) -> Iterable[str]:
        return sorted({name for name, _ in prediction})

    def compare(self, label: Items, prediction: Items, adds: Contributions) -> Judgment:
        if type(label) is _WithRepeats or type(prediction) is _WithRepeats:
            true, answered = (getattr(side, "written", len(side)) for side in (label, prediction))
            adds.add(Measure.TASK, detail=EQUALLY_LONG if true == answered else UNEQUALLY_LONG)
        truth, answer = set(label), set(prediction)
        hits = len(truth)
        for item in prediction:
            adds.add(Measure.TP if item in truth else Measure.FP, item[0])
        for item in label:
            if item not in answer:
                adds.add(Measure.FN, item[0])
                hits -= 1
        exact = truth == answer
        if exact:
            adds.add(Measure.TASK, detail=EXACT)
        if not answer:
            adds.add(Measure.TASK, detail=EMPTY_PREDICTIONS)
        if not truth:
            adds.add(Measure.TASK, detail=EMPTY_LABELS)
        if not answer and not truth:
            adds.add(Measure.TASK, detail=BOTH_EMPTY)
        precision = hits / len(answer) if answer else 1.0
        recall = hits / len(truth) if truth else 1.0
        f1 = 2 * hits / (len(answer) + len(truth)) if answer or truth else 1.0
        return exact, [precision, recall, f1]

    def ambiguity(self, labels: Counts, classes: Sequence[str]) -> str | None:
        _, details, counts = labels.measure(Measure.TASK)
        equal, unequal = (counts[details == kind].sum() for kind in (EQUALLY_LONG, UNEQUALLY_LONG))
        fewest = max(_FEWEST_REPEATING, _LEAST_REPEATING_SHARE * labels.total(Measure.LABELED))
        if (
            self.settings.by_position is not None
            or equal < fewest
            or unequal > _MOST_UNEQUAL_SHARE * equal
        ):
            return None
        return (
            "its lists repeat items, and each prediction is as long as its label. If they have one "
            "class for each word or place, set `by_position: true`. If each is a set, in which "
            "order and repeats mean nothing, set `by_position: false`."
        )
