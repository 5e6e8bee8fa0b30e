"""Each event's segments, as a row of codes."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from monitor.arrays import Ints
from monitor.events.batch import Reason, Rejected
from monitor.events.codebooks import Codebook, Faults, checked_name, segment_value
from monitor.events.columns import Column
from monitor.events.documents import Documents
from monitor.events.literals import structure
from monitor.events.paths import values_at
from monitor.events.steps import steps
from monitor.names import DEFAULT_MODEL, VERSION, class_name, is_blank, plain_name
from monitor.settings import Fields, Settings
from monitor.settings.fields import FieldPath

Edges = tuple[float, ...]
_NO_SEGMENTS: dict[str, Any] = {}


def segment_paths(fields: Fields) -> dict[str, FieldPath] | None:
    """Each named segment's path; None when segments are the keys of an object."""
    if isinstance(fields.segments, str):
        return None
    if isinstance(fields.segments, dict):
        return fields.segments
    return dict(named_paths(fields.segments))


def named_paths(paths: Sequence[str]) -> dict[str, str]:
    """Each path under its last step, where that tells it from the others."""
    last_steps = [steps(path)[-1] for path in paths]
    return {
        last if last_steps.count(last) == 1 and not last.isdigit() else path: path
        for last, path in zip(last_steps, paths, strict=True)
    }


class SegmentReader:
    """Reads the version and the segments. Their codebooks all share one list of names."""

    def __init__(self, fields: Fields, settings: Settings) -> None:
        self._fields, self._settings = fields, settings
        self._paths = segment_paths(fields)
        self._names: list[tuple[str, str] | None] = [None]
        self._books: dict[tuple[str, Edges], Codebook[tuple[str, str]]] = {}
        self._bins = {model: settings.bins_of(model) for model in (None, *settings.models)}
        self._binned_by_model = {name for model in settings.every_model for name in model.bins}
        self._segment_name = checked_name("a segment's name", settings.limits.name_length)

    @property
    def size(self) -> int:
        return sum(book.size for book in self._books.values())

    def read(
        self, documents: Documents, models: Column[str], faults: Faults
    ) -> Column[tuple[str, str]]:
        versions = values_at(documents, self._fields.version)
        columns = {VERSION: self._codes(VERSION, versions, models, faults)}
        extra: list[Ints] = []
        if self._paths is not None:
            found = {name: values_at(documents, path) for name, path in self._paths.items()}
        elif documents.segments is not None:
            found = documents.segments
        else:
            assert isinstance(self._fields.segments, str)
            objects = list(values_at(documents, self._fields.segments))
            keys = self._keys(objects, faults)
            if len(keys) > self._settings.limits.segments:
                keys, extra = [], self._pack(objects, columns, models, faults)
            found = {key: list(map(dict.get, objects, repeat(key))) for key in keys}
        for key, values in found.items():
            try:
                if (segment := self._segment_name(key)) is None:
                    continue
            except Rejected as fault:
                for row, value in enumerate(values):
                    if value is not None:
                        faults.setdefault(row, fault)
                continue
            codes = self._codes(segment, values, models, faults)
            # Two keys may spell one segment. An event still has one value of it.
            earlier = columns.get(segment)
            columns[segment] = codes if earlier is None else np.where(earlier, earlier, codes)
        return Column(np.column_stack([*columns.values(), *extra]), self._names)

    def _codes(
        self, segment: str, values: Sequence[Any], models: Column[str], faults: Faults
    ) -> Ints:
        if segment not in self._binned_by_model:
            return self._book(segment, self._edges(segment, None)).codes(values, faults)
        numbers = {self._edges(segment, DEFAULT_MODEL): 0}
        which = models.mapped(
            lambda model: numbers.setdefault(self._edges(segment, model), len(numbers)), absent=0
        )
        codes = np.zeros(len(values), np.int64)
        for edges, number in numbers.items():
            if rows := np.flatnonzero(which == number).tolist():
                found = Faults()
                codes[rows] = self._book(segment, edges).codes([values[row] for row in rows], found)
                for at, fault in found.items():
                    faults.setdefault(rows[at], fault)
        return codes

    def _edges(self, segment: str, model: str | None) -> Edges:
        return tuple(self._bins.get(model, self._bins[None]).get(segment, ()))

    def _book(self, segment: str, edges: Edges) -> Codebook[tuple[str, str]]:
        if (book := self._books.get((segment, edges))) is None:
            # A version such as "2.0" is a name, not a number.
            spell = plain_name if segment == VERSION else class_name
            name_of = checked_name(f"segment {segment!r}", self._settings.limits.name_length, spell)
            normalize = segment_value(segment, name_of, edges)
            book = self._books[segment, edges] = Codebook(normalize, self._names)
        return book

    def _keys(self, objects: list[Any], faults: Faults) -> list[str]:
        """The keys of all the objects. Text is parsed, and what is no object becomes empty."""
        if set(map(type, objects)) != {dict}:
            for row, value in enumerate(objects):
                if not isinstance(value, dict):
                    found = structure(value)
                    objects[row] = found if type(found) is dict else _NO_SEGMENTS
                    if objects[row] is _NO_SEGMENTS and value and not is_blank(str(value)):
                        fault = Rejected(Reason.BAD_SEGMENTS, "segments must be an object")
                        faults.setdefault(row, fault)
        return sorted(set().union(*objects))

    def _pack(
        self, objects: list[Any], columns: dict[str, Ints], models: Column[str], faults: Faults
    ) -> list[Ints]:
        """Event by event, for a batch with so many keys that a column for each would be huge."""
        limit = self._settings.limits.segments
        columns[VERSION] = columns[VERSION].copy()
        packed = np.zeros((len(objects), min(limit, max(map(len, objects)))), np.int64)
        for row, (values, model) in enumerate(zip(objects, models.tolist(), strict=True)):
            try:
                if len(values) > limit:
                    detail = f"{len(values)} segments is over limits.segments ({limit})"
                    raise Rejected(Reason.BAD_SEGMENTS, detail)
                codes: dict[str, int] = {}
                for key, value in sorted(values.items()):
                    if value is not None and (segment := self._segment_name(key)) is not None:
                        value_faults: Faults = {}
                        book = self._book(segment, self._edges(segment, model or DEFAULT_MODEL))
                        code = int(book.codes([value], value_faults)[0])
                        if value_faults:
                            raise value_faults[0]
                        codes[segment] = codes.get(segment) or code
                version = codes.pop(VERSION, 0)
                columns[VERSION][row] = columns[VERSION][row] or version
                packed[row, : len(codes)] = list(codes.values())
            except Rejected as fault:
                faults.setdefault(row, fault.with_traceback(None))
        return list(packed.T)
