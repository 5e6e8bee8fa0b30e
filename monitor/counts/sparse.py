"""Sparse counts. Nothing here changes in place, so a snapshot can share it across threads."""

from collections.abc import Iterable, Iterator

import numpy as np
import numpy.typing as npt

from monitor.arrays import Bools, Ints, no_ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.scores.sums import sum_by
from monitor.stored.codec import Frozen, decode, encode

_FEW_RUNS, _MANY = 16, 1000
_NONE = no_ints()


def run_starts(ordered: Ints) -> Ints:
    """Where each run of equal values begins."""
    is_start = np.empty(len(ordered), np.bool_)
    is_start[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_start[1:])
    return is_start.nonzero()[0]


def run_sums(values: Ints, firsts: Ints) -> Ints:
    """A running sum is faster for many short runs, and exact even where it wraps."""
    if len(firsts) == len(values):
        return values.copy()
    if len(firsts) < _MANY:
        return np.add.reduceat(values, firsts)
    running = np.zeros(len(values) + 1, np.int64)
    values.cumsum(out=running[1:])
    return running.take(np.append(firsts[1:], len(values))) - running.take(firsts)


def stable_order(values: Ints) -> Ints:
    """NumPy sorts 16-bit keys by radix, and sorts numbers several times faster than indexes."""
    if len(values) < _MANY:
        return values.argsort(kind="stable")
    low, place_bits = int(values.min()), len(values).bit_length()
    bits = (int(values.max()) - low).bit_length()
    if bits <= 16:
        return (values - low).astype(np.uint16).argsort(kind="stable")
    if bits + place_bits < 64:
        with_places = (values - low) << place_bits | np.arange(len(values))
        with_places.sort()
        return with_places & ((1 << place_bits) - 1)
    return values.argsort(kind="stable")


class Counts(Frozen):
    """Keys are sorted and distinct, and no value is zero."""

    __slots__ = ("keys", "values")

    def __init__(self, keys: Ints = _NONE, values: Ints = _NONE) -> None:
        self.keys, self.values = keys, values

    @staticmethod
    def of(keys: Ints, values: Ints, *, in_runs: bool = False) -> "Counts":
        """The values summed by key. `in_runs` says that the keys are a few sorted runs."""
        if not len(keys):
            return Counts()
        order = keys.argsort(kind="stable" if in_runs else None)
        keys = keys.take(order)
        firsts = run_starts(keys)
        keys, sums = keys.take(firsts), run_sums(values.take(order), firsts)
        return Counts(keys, sums).where(sums != 0)

    @staticmethod
    def sum(parts: Iterable["Counts"]) -> "Counts":
        filled = [part for part in parts if len(part.keys)]
        if len(filled) < 2:
            return filled[0] if filled else Counts()
        keys = np.concatenate([part.keys for part in filled])
        return Counts.of(keys, np.concatenate([part.values for part in filled]), in_runs=True)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts.sum([self, other])

    def __neg__(self) -> "Counts":
        return Counts(self.keys, -self.values)

    def __sub__(self, other: "Counts") -> "Counts":
        return self + -other

    def where(self, keep: Bools) -> "Counts":
        kept = keep.nonzero()[0]
        return self if len(kept) == len(keep) else Counts(self.keys[kept], self.values[kept])

    def of_slice(self, code: int) -> "Counts":
        """One slice's counts, as if they were the whole model's."""
        part = self._range(code, cells.SLICE_SHIFT)
        return Counts(self.keys[part] & cells.WITHIN_SLICE, self.values[part])

    def measure(self, measure: Measure) -> tuple[Ints, Ints, Ints]:
        """The classes, details and values of one measure of the whole model."""
        part = self._range(measure, cells.MEASURE_SHIFT)
        keys = self.keys[part]
        return cells.class_of(keys), cells.detail_of(keys), self.values[part]

    def total(self, measure: Measure) -> int:
        return int(self.values[self._range(measure, cells.MEASURE_SHIFT)].sum())

    def by_class(self, measure: Measure, size: int) -> Ints:
        part = self._range(measure, cells.MEASURE_SHIFT)
        return sum_by(cells.class_of(self.keys[part]), self.values[part], size)

    def by_detail(self, measure: Measure, size: int) -> Ints:
        part = self._range(measure, cells.MEASURE_SHIFT)
        return sum_by(cells.detail_of(self.keys[part]), self.values[part], size)

    def by_slice(self, measure: Measure, size: int) -> Ints:
        part: Bools = cells.measure_of(self.keys) == int(measure)
        return sum_by(cells.slice_of(self.keys[part]), self.values[part], size)

    def _range(self, prefix: int, shift: int) -> slice:
        search = self.keys.searchsorted
        return slice(search(prefix << shift), search((prefix + 1) << shift))


class PackedCounts(Frozen):
    """Counts that are compressed as in a checkpoint, to about a quarter of their size."""

    __slots__ = ("data",)

    def __init__(self, data: npt.NDArray[np.uint8]) -> None:
        self.data = data

    @staticmethod
    def of(counts: Counts) -> "PackedCounts":
        # A copy, since the encoder leaves room to spare.
        return PackedCounts(np.frombuffer(encode(counts), np.uint8).copy())

    def counts(self) -> Counts:
        return decode(self.data.data, Counts)


class MinuteCounts(Frozen):
    """Counts that still carry their minute, in any order and with repeats."""

    __slots__ = ("keys", "minutes", "values")

    def __init__(self, minutes: Ints = _NONE, keys: Ints = _NONE, values: Ints = _NONE) -> None:
        self.minutes, self.keys, self.values = minutes, keys, values

    @staticmethod
    def concat(parts: Iterable["MinuteCounts"]) -> "MinuteCounts":
        filled = [part for part in parts if len(part.keys)]
        if len(filled) < 2:
            return filled[0] if filled else NO_COUNTS
        return MinuteCounts(
            np.concatenate([part.minutes for part in filled]),
            np.concatenate([part.keys for part in filled]),
            np.concatenate([part.values for part in filled]),
        )

    @staticmethod
    def at(minute: int, counts: Counts) -> "MinuteCounts":
        return MinuteCounts(np.full(len(counts), minute, np.int64), counts.keys, counts.values)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Ints | slice) -> "MinuteCounts":
        return MinuteCounts(self.minutes[index], self.keys[index], self.values[index])

    def where(self, keep: Bools) -> "MinuteCounts":
        kept = keep.nonzero()[0]
        return self if len(kept) == len(keep) else self[kept]

    def between(self, start: float, end: float) -> "MinuteCounts":
        """Those of the minutes from `start` on, and before `end`."""
        return self.where((self.minutes >= start) & (self.minutes < end))

    def of_whole_model(self, measure: Measure | None = None) -> "MinuteCounts":
        """Of every measure, or of one."""
        if measure is None:
            return self.where(self.keys <= cells.WITHIN_SLICE)
        return self.where(self.keys >> cells.MEASURE_SHIFT == int(measure))

    def moved_to(self, minutes: Ints) -> "MinuteCounts":
        return MinuteCounts(minutes, self.keys, self.values)

    def by_key(self) -> "MinuteCounts":
        """In order of key, which makes every sum of them, or of a part of them, cheap."""
        descents = np.count_nonzero(self.keys[1:] < self.keys[:-1])
        if not descents:
            return self
        return self[np.argsort(self.keys, kind="stable" if descents < _FEW_RUNS else None)]

    def counts(self) -> Counts:
        ordered = self.by_key()
        firsts = run_starts(ordered.keys)
        sums = run_sums(ordered.values, firsts)
        return Counts(ordered.keys[firsts], sums).where(sums != 0)

    def summed(self, width: int = 1) -> "MinuteCounts":
        """With no repeats, in order of minute and key, and each at the start of its `width`."""
        if not len(self.keys):
            return self
        ordered = self.by_key()
        spans = ordered.minutes // width if width > 1 else ordered.minutes
        order = stable_order(spans)
        spans, keys = spans[order], ordered.keys[order]
        is_first = np.ones(len(keys), np.bool_)
        is_first[1:] = (keys[1:] != keys[:-1]) | (spans[1:] != spans[:-1])
        firsts = is_first.nonzero()[0]
        sums = run_sums(ordered.values[order], firsts)
        return MinuteCounts(spans[firsts] * width, keys[firsts], sums).where(sums != 0)

    def split_by(self, groups: Ints) -> Iterator[tuple[int, "MinuteCounts"]]:
        """The counts of each distinct value of `groups`, in rising order."""
        if not len(self):
            return
        if groups.min() == groups.max():
            yield int(groups[0]), self
            return
        order = stable_order(groups)
        ordered, groups = self[order], groups[order]
        starts = run_starts(groups).tolist()
        for start, end in zip(starts, [*starts[1:], len(ordered)], strict=True):
            yield int(groups[start]), ordered[start:end]


NO_COUNTS = MinuteCounts()


class Pile(Frozen):
    """Counts that have come a few at a time, and are added to a total only when that is worth it.

    Adding costs as much as the total is large, so a pile waits until it is as large itself.
    """

    __slots__ = ("_parts", "_size")
    _MOST_PARTS, _FEW_COUNTS = 20, 1000

    def __init__(self, newest: MinuteCounts = NO_COUNTS, older: "Pile | None" = None) -> None:
        parts: tuple[MinuteCounts, ...] = ()
        if older is not None:
            parts = older._parts if len(older._parts) < self._MOST_PARTS else (older.counts(),)
        self._parts: tuple[MinuteCounts, ...] = (*parts, newest)
        self._size: int = len(newest.keys) + (0 if older is None else older._size)

    def __len__(self) -> int:
        return self._size

    def __add__(self, counts: MinuteCounts) -> "Pile":
        return Pile(counts, self) if len(counts.keys) else self

    def counts(self) -> MinuteCounts:
        return MinuteCounts.concat(self._parts)

    def outweighs(self, total: int) -> bool:
        return self._size > max(self._FEW_COUNTS, total)

    def arrays(self) -> dict[str, Ints]:
        return self.counts().arrays()

    @classmethod
    def from_plain(cls, plain: dict[str, Ints]) -> "Pile":
        return cls(MinuteCounts.from_plain(plain))


NO_PILE = Pile()
