"""Events as columns of codes, which is the form that everything after the decoder works on."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Ints

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

Value = str | bytes
"""A prediction or label: a class name, or a list as JSON."""


class Role(IntEnum):
    EVENT = 0
    RETRACTION = 1
    CONTEXT = 2
    """Only segments, for the prediction with the same id."""


@dataclass(frozen=True)
class Column(Generic[T]):
    """Code 0 means no value. A name may have several codes, and codes may go unused."""

    codes: Ints
    names: list[T | None]

    @staticmethod
    def of(values: Sequence[U | None]) -> "Column[U]":
        book = {name: code for code, name in enumerate(dict.fromkeys([None, *values]))}
        return Column(np.fromiter(map(book.__getitem__, values), np.int64, len(values)), list(book))

    @staticmethod
    def empty(length: int) -> "Column[Any]":
        return Column(np.broadcast_to(_ZERO, length), _NO_NAMES)

    @staticmethod
    def concat(columns: Sequence["Column[U]"]) -> "Column[U]":
        parts = [column.codes for column in columns]
        names = columns[0].names
        if all(column.names is _NO_NAMES for column in columns):
            return Column.empty(sum(map(len, parts)))
        if any(column.names is not names for column in columns):
            names, offsets = [None], {}
            for index, column in enumerate(columns):
                if id(column.names) not in offsets:
                    offsets[id(column.names)] = len(names) - 1
                    names += column.names[1:]
                parts[index] = np.where(column.codes, column.codes + offsets[id(column.names)], 0)
        if parts[0].ndim == 2 and len(widths := {part.shape[1] for part in parts}) > 1:
            parts = [np.pad(part, ((0, 0), (0, max(widths) - part.shape[1]))) for part in parts]
        return Column(np.concatenate(parts), names)

    @property
    def present(self) -> Bools:
        return self.codes > 0

    def __getitem__(self, index: Ints | slice) -> "Column[T]":
        if self.names is _NO_NAMES and not isinstance(index, slice):
            return Column.empty(len(index))
        codes = self.codes[index] if isinstance(index, slice) else self.codes.take(index, axis=0)
        return Column(codes, self.names)

    def _used(self) -> tuple[list[int], Iterator[Any]]:
        codes = (np.bincount(self.codes.ravel())[1:].nonzero()[0] + 1).tolist()
        return codes, map(self.names.__getitem__, codes)

    def distinct(self) -> Iterator[T]:
        """The name of each code that occurs."""
        return self._used()[1]

    def used(self) -> Iterator[tuple[int, T]]:
        """Each code that occurs, and its name."""
        return zip(*self._used(), strict=True)

    def mapped(self, *steps: Callable[[Any], Any], absent: int = -1) -> Ints:
        """The number that `steps`, one after another, make of each name. Called once per code."""
        numbers = np.full(len(self.names), absent, np.int64)
        codes, values = self._used()
        for step in steps:
            values = map(step, values)
        numbers[codes] = list(values)
        return numbers.take(self.codes)

    def compacted(self) -> "Column[T]":
        """The same column with one code for each name that occurs."""
        book: dict[T | None, int] = {None: 0}
        codes = self.mapped(lambda name: book.setdefault(name, len(book)), absent=0)
        return Column(codes, list(book))

    def tolist(self) -> list[T | None]:
        return list(map(self.names.__getitem__, self.codes.tolist()))

    def replaced(self, rows: Ints, values: Sequence[T | None]) -> "Column[T]":
        new, codes = Column.of(values), self.codes.copy()
        codes[rows] = np.where(new.codes, new.codes + len(self.names) - 1, 0)
        return Column(codes, self.names + new.names[1:])


_NO_NAMES: list[Any] = [None]
_ZERO = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Events:
    time: Floats
    """Epoch seconds. NaN only in a replay, until the spool gives such events a time."""
    score: Floats
    role: Ints
    model: Column[str]
    prediction: Column[Value]
    label: Column[Value]
    segments: Column[tuple[str, str]]
    """A row of codes per event, each for a segment and its value. The version comes first."""
    id: Column[str]
    item: Column[str]

    @staticmethod
    def concat(parts: Sequence["Events"]) -> "Events":
        if len(parts) == 1:
            return parts[0]
        by_field = zip(*(part._columns() for part in parts), strict=True)
        joined: list[Any] = [
            Column.concat(same) if isinstance(same[0], Column) else np.concatenate(same)
            for same in by_field
        ]
        return Events(*joined)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Ints | slice) -> "Events":
        return Events(*(column[index] for column in self._columns()))

    @property
    def versions(self) -> Column[tuple[str, str]]:
        return Column(self.segments.codes[:, 0], self.segments.names)

    def where(self, keep: Bools) -> "Events":
        return self if keep.all() else self[keep.nonzero()[0]]

    def compacted(self) -> "Events":
        columns: list[Any] = [
            c.compacted() if isinstance(c, Column) else c for c in self._columns()
        ]
        return Events(*columns)

    def _columns(self) -> list[Any]:
        return [getattr(self, column.name) for column in fields(self)]


@dataclass(frozen=True)
class Joined:
    """What a join makes of some events. Pairs carry the time that they count at."""

    predictions: Events
    pairs: Events
    corrected: Events
    """Pairs that detectors must not see: corrected ones, and those labeled after maturity."""
    withdrawn: Events
    """Pairs that were counted before and no longer hold."""
    last_labels: dict[str, float]
    """The time of each model's latest label."""
