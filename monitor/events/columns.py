"""Events as columns of codes, which is the form that everything after the decoder works on.

All the columns of one `Events` have the same length. The fields that every task needs are typed
attributes. Any other field of `settings.fields` travels in `Events.further`, and stays with its
events when they are selected, joined end to end or written to disk.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Ints, end_to_end
from monitor.names import UNANSWERED
from monitor.settings.fields import EVENT_FIELDS, FieldKind

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

Value = str | bytes
"""A prediction or label: a class name, or a list as JSON."""
Verdicts = tuple[tuple[str, Value | None], ...]
"""Each source of a pair's labels and what it said, the most trusted first.

The first is always the model's most trusted source, with None if it has said nothing.
"""
_OF_PAIRS = {"delay": FieldKind.NUMBER, "verdicts": FieldKind.NAME}
"""The further columns that only a join gives. A delay is in minutes since the prediction."""
OF_EMBEDDINGS = {"fit": FieldKind.NUMBER, "distance": FieldKind.NUMBER, "sketch": FieldKind.NAME}
"""Those that take the place of an embedding. A join stores only a request's sketch."""
_TABLES = "features", "bins"


class Role(IntEnum):
    """What a row is to the join."""

    EVENT = 0
    RETRACTION = 1
    CONTEXT = 2
    """Only segments, for the prediction with the same id."""
    LINK = 3
    """Between partitions: the row's id is an alias of the id in its `alias`."""
    FORWARDED = 4
    """Between partitions: an alias's label or retraction, which has had its outcome already."""


@dataclass(frozen=True)
class Column(Generic[T]):
    """A code for each row, and the name of each code.

    Code 0 means no value. A name may have several codes, and codes may go unused.
    """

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
        return Column(end_to_end(parts), names)

    @property
    def present(self) -> Bools:
        return self.codes > 0

    def __getitem__(self, index: Ints | slice) -> "Column[T]":
        if self.names is _NO_NAMES and not isinstance(index, slice):
            return Column.empty(len(index))
        codes = self.codes[index] if isinstance(index, slice) else self.codes.take(index, axis=0)
        return Column(codes, self.names)

    def _used(self) -> tuple[list[int], Iterator[Any]]:
        """The codes that occur, and their names."""
        codes = (np.bincount(self.codes.ravel())[1:].nonzero()[0] + 1).tolist()
        return codes, map(self.names.__getitem__, codes)

    def distinct(self) -> Iterator[T]:
        """The name of each code that occurs."""
        _, names = self._used()
        return names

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

    def without(self, rows: Bools) -> "Column[T]":
        return Column(np.where(rows, 0, self.codes), self.names)

    def replaced(self, rows: Ints, values: Sequence[T | None]) -> "Column[T]":
        new, codes = Column.of(values), self.codes.copy()
        codes[rows] = np.where(new.codes, new.codes + len(self.names) - 1, 0)
        return Column(codes, self.names + new.names[1:])


_NO_NAMES: list[Any] = [None]
_ZERO = np.zeros(1, np.int64)
AnyColumn = Column[Any] | Floats | Ints | Bools
FurtherValues = dict[str, Any]
"""One event's further fields by name, without those that have no value."""


def _column_of(name: str, values: Sequence[Any]) -> AnyColumn:
    """The column of the field `name`, from plain values in which None is no value."""
    kind = _OF_PAIRS.get(name) or OF_EMBEDDINGS.get(name) or EVENT_FIELDS[name].kind
    if kind in (FieldKind.NUMBER, FieldKind.TIME):
        return np.array(values, np.float64)
    if kind is FieldKind.FLAG:
        return np.array(values, np.bool_)
    return Column.of(values)


def further_columns(rows: Sequence[FurtherValues | None]) -> dict[str, AnyColumn]:
    """Undoes `Events.further_rows`. Values of fields that are not in the table are left out."""
    found = set[str]().union(*filter(None, rows))
    return {
        name: _column_of(name, [row.get(name) if row else None for row in rows])
        for name in EVENT_FIELDS
        if name in found
    }


@dataclass(frozen=True)
class Events:
    """Some events, a row each."""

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
    further: Mapping[str, AnyColumn] = field(default_factory=dict)
    """The columns of the other fields, by name. Read them with `column`."""
    features: Ints | None = None
    """A row of entries per event, as `events.features` makes them. A join does not store them."""
    bins: Ints | None = None
    """A row of `feature_bins` keys per event, for the sample."""

    @staticmethod
    def from_columns(columns: Mapping[str, Any]) -> "Events":
        further = {name: column for name, column in columns.items() if name not in _ATTRIBUTES}
        tables = {name: further.pop(name, None) for name in _TABLES}
        return Events(**{name: columns[name] for name in _ATTRIBUTES}, further=further, **tables)

    @staticmethod
    def concat(parts: Sequence["Events"]) -> "Events":
        """The parts may come from sources that have different fields."""
        if len(parts) == 1:
            return parts[0]
        names = dict.fromkeys([*_ATTRIBUTES, *(name for part in parts for name in part.further)])
        columns = {}
        for name in names:
            same = [part.column(name) for part in parts]
            is_coded = isinstance(same[0], Column)
            columns[name] = Column.concat(same) if is_coded else np.concatenate(same)
        for name in _TABLES:
            if any(getattr(part, name) is not None for part in parts):
                columns[name] = end_to_end([part._table(name) for part in parts])
        return Events.from_columns(columns)

    def _table(self, name: str) -> Ints:
        table: Ints | None = getattr(self, name)
        return np.zeros((len(self), 0), np.int64) if table is None else table

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Ints | slice) -> "Events":
        return Events.from_columns({name: column[index] for name, column in self.columns().items()})

    def columns(self) -> dict[str, AnyColumn]:
        tables = {name: table for name in _TABLES if (table := getattr(self, name)) is not None}
        return {**{name: getattr(self, name) for name in _ATTRIBUTES}, **self.further, **tables}

    def column(self, name: str) -> Any:
        """A field's column, as its `FieldKind` describes it. A field that is off has no values."""
        if name in _ATTRIBUTES:
            return getattr(self, name)
        if name in self.further:
            return self.further[name]
        return _column_of(name, [None] * len(self))

    def further_rows(self) -> Sequence[FurtherValues | None]:
        """The further fields event by event, with None for an event that has none."""
        if not (names := [name for name in self.further if name not in OF_EMBEDDINGS]):
            return [None] * len(self)
        rows: list[FurtherValues] = [{} for _ in range(len(self))]
        for name in names:
            for row, value in zip(rows, self.further[name].tolist(), strict=True):
                if has_value(value):
                    row[name] = value
        return [row or None for row in rows]

    @property
    def versions(self) -> Column[tuple[str, str]]:
        return Column(self.segments.codes[:, 0], self.segments.names)

    @property
    def weights(self) -> Floats | None:
        """None if the field is off. An event that gives none weighs 1."""
        return np.nan_to_num(self.column("weight"), nan=1) if "weight" in self.further else None

    @property
    def is_unanswered(self) -> Bools:
        if UNANSWERED not in self.prediction.names:
            return np.zeros(len(self), np.bool_)
        return np.asarray(self.prediction.mapped(lambda value: value == UNANSWERED) == 1)

    def where(self, keep: Bools) -> "Events":
        return self if keep.all() else self[keep.nonzero()[0]]

    def compacted(self) -> "Events":
        columns = self.columns()
        for name, column in columns.items():
            if isinstance(column, Column):
                columns[name] = column.compacted()
        return Events.from_columns(columns)


_ATTRIBUTES = tuple(
    member.name for member in fields(Events) if member.name not in ("further", *_TABLES)
)


def has_value(cell: object) -> bool:
    """Whether an item of a column's `tolist()` says anything."""
    if isinstance(cell, float):
        return not math.isnan(cell)
    return cell is not None and cell is not False


class Duel(NamedTuple):
    """What two versions, in the order of their names, predicted for one labeled id."""

    minute: int
    versions: tuple[str, str]
    predictions: tuple[Value, Value]
    label: Value


@dataclass(frozen=True)
class Joined:
    """What a join makes of some events. Pairs carry the time that they count at."""

    predictions: Events
    pairs: Events
    corrected: Events
    """Pairs that detectors must not see: corrected ones, and those labeled after maturity."""
    withdrawn: Events
    """Pairs that were counted before and no longer hold."""
    audits: Events
    """Pairs that now have a trusted label, at the time of the label that last added to them."""
    moved_from: Events
    """Predictions that were counted before their request came, as they were counted."""
    moved_to: Events
    """The same predictions, with their request's segments."""
    requests: Events
    """Those that came apart from their predictions, for their features and embeddings."""
    conflicts: Events
    """Predictions that were left out as repeats of an id, though they differ from its first."""
    last_labels: dict[str, float]
    """The time of each model's latest label."""
    duels: Mapping[str, Counter[Duel]]
    """By model. One that a correction has undone counts as -1."""

    def parts(self) -> dict[str, Events]:
        """The fields that hold events, by name."""
        return {name: part for name, part in vars(self).items() if isinstance(part, Events)}
