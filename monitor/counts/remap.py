"""One change to what a model's codes mean, which every holder of its counts must apply."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
import numpy.typing as npt

from monitor.arrays import Ints, no_ints
from monitor.counts import cells
from monitor.counts.sparse import Counts, MinuteCounts

FREED = -1
T = TypeVar("T")
ArrayT = TypeVar("ArrayT", bound=npt.NDArray[Any])


@dataclass(frozen=True)
class Renumbering:
    """What becomes of the codes of a model's classes, or of its slices."""

    freed: Ints = field(default_factory=no_ints)
    """In order. What was known under these codes is forgotten."""
    closes_up: bool = False
    """Whether later codes move down to fill the gaps. Otherwise other names are about to."""

    def codes(self, old: Ints) -> Ints:
        new = old - self.freed.searchsorted(old) if self.closes_up else old
        return np.where(np.isin(old, self.freed), FREED, new)

    def code(self, old: int) -> int:
        return int(self.codes(np.array(old)))

    def remaining(self, by_code: Iterable[T]) -> list[T]:
        freed = set(self.freed.tolist())
        return [entry for code, entry in enumerate(by_code) if code not in freed]

    def entries(self, by_code: ArrayT) -> ArrayT:
        """A copy for the new codes, in which a freed code that is still in use has zero."""
        freed, entries = self.freed[self.freed < len(by_code)], by_code.copy()
        entries[freed] = 0
        return cast(ArrayT, np.delete(entries, freed, axis=0)) if self.closes_up else entries


@dataclass(frozen=True)
class Remap:
    """A slot is freed when its counts move elsewhere, so that another name can have its code."""

    slice_to: Ints
    """By slice: where its counts go. At -1 they are dropped."""
    class_to: Ints
    slices: Renumbering = field(default_factory=Renumbering)
    classes: Renumbering = field(default_factory=Renumbering)
    new_missing: tuple[int, ...] = ()
    """The `(missing)` slices of new segments. All earlier events belong to them."""
    drops_scores: bool = False

    @staticmethod
    def freeing(slice_to: Ints, class_to: Ints, *, closes_up: bool = False) -> "Remap":
        """Frees each code whose counts go to another. All of these are the codes as they were."""
        slices, classes = (
            Renumbering(np.flatnonzero(to != np.arange(len(to))), closes_up)
            for to in (slice_to, class_to)
        )
        if closes_up:
            slice_to, class_to = slices.codes(slice_to), classes.codes(class_to)
        return Remap(slice_to, class_to, slices, classes)

    def without_new_missing(self) -> "Remap":
        """For holders in which a new slice starts empty."""
        return replace(self, new_missing=())

    def counts(self, counts: Counts) -> Counts:
        sources, keys = self._apply(counts.keys)
        return Counts.of(keys, counts.values[sources])

    def minute_counts(self, counts: MinuteCounts) -> MinuteCounts:
        sources, keys = self._apply(counts.keys)
        return MinuteCounts(counts.minutes[sources], keys, counts.values[sources])

    def _apply(self, keys: Ints) -> tuple[Ints, Ints]:
        """For each new key, the index of the old one that it comes from; and the new keys."""
        keys = cells.recoded(keys, self.slice_to, self.class_to)
        is_kept = keys >= 0
        if self.drops_scores:
            is_kept &= ~cells.FROM_SCORES[cells.measure_of(keys)]
        is_whole = (cells.slice_of(keys) == cells.WHOLE_MODEL) & cells.is_per_slice(keys)
        kept, copied = np.flatnonzero(is_kept), np.flatnonzero(is_kept & is_whole)
        copies = [keys[copied] | (code << cells.SLICE_SHIFT) for code in self.new_missing]
        sources = [kept, *(copied for _ in copies)]
        return np.concatenate(sources), np.concatenate([keys[kept], *copies])
