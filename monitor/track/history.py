"""The counts that the history has yet to be given, under their names.

They are gathered into numbered batches. A checkpoint seals the open one and carries all that are
not yet written, so a batch is in the history's database once or not at all. With no database,
nothing is sealed, and the open batch is the whole history. Batches are replaced and never changed.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.counts import cells
from monitor.counts.calendar import QUARTER
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import Slice
from monitor.counts.weights import plain_keys
from monitor.stored.checkpoint import StoredHistory, StoredNamedCounts

_MEASURES = [
    Measure.PREDICTIONS,
    Measure.LABELED,
    Measure.TP,
    Measure.FP,
    Measure.FN,
    Measure.CONFUSION,
    Measure.REPEATS,
    Measure.TASK,
    Measure.TASK_SUMS,
]
_IS_KEPT = np.isin(
    cells.measure_of(plain_keys(np.arange(cells.MEASURE_NUMBERS) << cells.MEASURE_SHIFT)), _MEASURES
)
_MOST_PARTS = 32


class NamedCounts(NamedTuple):
    """Some of one model's counts, with the names that their codes had."""

    classes: Sequence[str]
    slices: Sequence[Slice]
    counts: MinuteCounts


Batch = dict[str, tuple[NamedCounts, ...]]
"""By model."""


@dataclass
class HistoryLog:
    sealed: dict[int, Batch] = field(default_factory=dict)
    """By number."""
    open: Batch = field(default_factory=dict)
    number: int = 1
    """Of the open batch."""
    counted_before: int | None = None
    """While a lost state is rebuilt: the history has the counts of earlier minutes already."""
    whole_from: dict[str, int] = field(default_factory=dict)
    """For a model that is older than the history: it lacks the counts of earlier minutes."""

    def add_corrections(self, model: str, own: NamedCounts) -> None:
        """One cannot take back a pair that the history never had."""
        first = self.whole_from.get(model, -math.inf)
        self.add(model, own._replace(counts=own.counts.where(own.counts.minutes >= first)))

    def add(self, model: str, own: NamedCounts) -> None:
        if not len(own.counts):
            return
        is_kept = _IS_KEPT[cells.measure_of(own.counts.keys)]
        if self.counted_before is not None:
            is_kept &= own.counts.minutes >= self.counted_before
        if not is_kept.any():
            return
        parts = (*self.open.get(model, ()), own._replace(counts=own.counts.where(is_kept)))
        self.open[model] = parts if len(parts) % _MOST_PARTS else _compacted(parts)

    def seal(self) -> dict[int, Batch]:
        """Returns all that are not known to be written."""
        batch = {model: _compacted(parts) for model, parts in self.open.items()}
        self.sealed, self.open = self.sealed | {self.number: batch}, {}
        self.number += 1
        return self.sealed

    def release(self, written: int) -> None:
        self.sealed = {number: own for number, own in self.sealed.items() if number > written}

    def batches(self) -> dict[int, Batch]:
        return self.sealed | {self.number: dict(self.open)}

    @property
    def size(self) -> int:
        batches = self.sealed.values()
        return sum(
            len(own.counts) for batch in batches for parts in batch.values() for own in parts
        )

    def dump(self) -> StoredHistory:
        """Right after `seal`."""
        batches = {
            number: {
                model: [
                    StoredNamedCounts(list(c), list(s), counts.dump()) for c, s, counts in parts
                ]
                for model, parts in batch.items()
            }
            for number, batch in self.sealed.items()
        }
        return StoredHistory(batches, self.number, self.counted_before, self.whole_from)

    @classmethod
    def load(cls, stored: StoredHistory) -> Self:
        sealed = {
            number: {
                model: tuple(
                    NamedCounts(own.classes, own.slices, MinuteCounts.load(own.counts))
                    for own in parts
                )
                for model, parts in batch.items()
            }
            for number, batch in stored.batches.items()
        }
        return cls(sealed, {}, stored.next_number, stored.counted_before, stored.whole_from)


def _compacted(parts: Sequence[NamedCounts]) -> tuple[NamedCounts, ...]:
    """A large first part is left as it is, so that each count is summed only a few times."""
    first, *rest = parts
    if len(first.counts) > 4 * sum(len(own.counts) for own in rest) and rest:
        return first, combined(rest)
    return (combined(parts),)


def combined(parts: Iterable[NamedCounts]) -> NamedCounts:
    """By the quarter of an hour, under one list of names."""
    classes: dict[str, int] = {}
    slices: dict[Slice, int] = {}
    found: dict[tuple[int, int], list[NamedCounts]] = {}
    for own in parts:
        found.setdefault((id(own.classes), id(own.slices)), []).append(own)
    recoded = []
    for same in found.values():
        class_to = np.array([classes.setdefault(name, len(classes)) for name in same[0].classes])
        slice_to = np.array([slices.setdefault(name, len(slices)) for name in same[0].slices])
        counts = MinuteCounts.concat(own.counts for own in same)
        recoded.append(
            MinuteCounts(
                counts.minutes, cells.recoded(counts.keys, slice_to, class_to), counts.values
            )
        )
    return NamedCounts(list(classes), list(slices), MinuteCounts.concat(recoded).summed(QUARTER))
