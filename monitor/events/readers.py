"""Raw values to columns, with one reader for each kind of field.

A reader returns one value for every row. It notes a bad value in `faults` and gives that row no
value, so that one event never spoils its neighbors. The codebooks only ever grow; the decoder
bounds their memory by replacing the whole `ColumnReader`.
"""

import struct
from contextlib import suppress
from typing import Any

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.events.batch import Reason, Rejected
from monitor.events.codebooks import Codebook, Faults, checked_name, value_of
from monitor.events.columns import AnyColumn, Column, Value
from monitor.events.documents import Documents
from monitor.events.embeddings import packed_vectors
from monitor.events.ood import ood_scores
from monitor.events.paths import values_at
from monitor.events.probabilities import is_structure, may_be_probabilities
from monitor.events.segments import SegmentReader
from monitor.events.steps import all_none
from monitor.events.times import BAD, TimeReader
from monitor.names import DEFAULT_MODEL, are_plain, class_name, is_blank
from monitor.settings import Settings
from monitor.settings.fields import EVENT_FIELDS, FieldKind, Fields

LIGHTEST, HEAVIEST = 1e-4, 1e6
"""The range of a weight other than 0, within which fixed point is exact enough."""
_WITHOUT_COLUMN = (FieldKind.VERSION, FieldKind.PROBABILITIES, FieldKind.FEATURES)


def active_fields(fields: Fields, settings: Settings) -> list[str]:
    """The names of the fields that are read under these settings."""
    wanted = {"id"} if settings.keeps_examples else set()
    return [
        name
        for name, field in EVENT_FIELDS.items()
        if getattr(fields, name) is not None
        and (settings.join or not field.join_only or name in wanted)
    ]


def are_joined(settings: Settings, models: Column[str], predictions: Column[Value]) -> Bools:
    """Which rows go through the join. A label that names no model may be for any that has one."""
    if settings.join is None:
        return np.zeros(len(models.codes), np.bool_)
    by_model = models.mapped(settings.joins, absent=settings.joins(DEFAULT_MODEL)) == 1
    return np.asarray(by_model | ~(models.present | predictions.present))


class ColumnReader:
    """Reads the active fields of one source, and remembers the codes of the names it has seen."""

    def __init__(self, fields: Fields, settings: Settings, times: TimeReader) -> None:
        self._fields, self._limit = fields, settings.limits.name_length
        self._settings, self._times = settings, times
        active = active_fields(fields, settings)
        kinds = {name: EVENT_FIELDS[name].kind for name in active}
        # A row keeps its first fault, so this order decides the reason for a reject.
        self._order = sorted(
            (name for name in active if kinds[name] not in _WITHOUT_COLUMN),
            key=lambda name: (
                kinds[name] is FieldKind.TIME,
                EVENT_FIELDS[name].lenient,
                kinds[name],
            ),
        )
        self._names = {
            name: self._name_book(name) for name in active if kinds[name] is FieldKind.NAME
        }
        self._answers = Codebook(self._answer)
        self.saw_probabilities = False
        """Whether any prediction or label so far may have been a probability for each class."""
        self._segments = SegmentReader(fields, settings)

    @property
    def size(self) -> int:
        """About how many bytes its codebooks hold."""
        names = sum(book.size for book in self._names.values())
        return names + self._answers.size + self._segments.size

    def read(self, documents: Documents, faults: Faults) -> dict[str, AnyColumn]:
        columns: dict[str, Any] = {}
        for name in self._order:
            is_lenient = EVENT_FIELDS[name].lenient and name not in self._fields.model_fields_set
            found = Faults()
            if EVENT_FIELDS[name].kind is FieldKind.SEGMENTS:
                columns[name] = self._segments.read(documents, columns["model"], found)
            else:
                columns[name] = self._column(name, documents, found)
            if found and EVENT_FIELDS[name].join_only:
                is_joined = are_joined(self._settings, columns["model"], columns["prediction"])
                found = {row: fault for row, fault in found.items() if is_joined[row]}
            if not is_lenient:
                for row, fault in found.items():
                    faults.setdefault(row, fault)
        return columns

    def _column(self, name: str, documents: Documents, faults: Faults) -> AnyColumn:
        kind = EVENT_FIELDS[name].kind
        values = values_at(documents, getattr(self._fields, name))
        match kind:
            case FieldKind.NUMBER if name == "ood_score":
                return ood_scores(values)
            case FieldKind.NUMBER if name == "weight":
                return _weights(values, faults)
            case FieldKind.NUMBER:
                return _numbers(name, values, faults)
            case FieldKind.VECTOR:
                return packed_vectors(values)
            case FieldKind.FLAG:
                return flags(values)
            case FieldKind.TIME:
                return self._time(name, values, faults)
            case FieldKind.ANSWER:
                return self._answers.column(values, faults)
            case FieldKind.NAME:
                if all_none(values):
                    return Column.empty(len(values))
                return self._names[name].column(values, faults)
            case FieldKind.ID:
                if are_plain(values, self._limit):
                    return Column(np.arange(1, len(values) + 1), [None, *values])
                return self._name_book(name).column(values, faults)
        raise NotImplementedError(f"no reader for fields of kind {kind.name}")

    def _time(self, name: str, values: list[Any], faults: Faults) -> Floats:
        times = np.full(len(values), np.nan) if all_none(values) else self._times.all(values)
        for row in np.flatnonzero(times == BAD).tolist():
            faults[row] = Rejected(
                Reason.BAD_TIME, f"the {name} {self._times.why_bad(values[row])}"
            )
        return times

    def _answer(self, raw: Any) -> Value | None:
        value = value_of(raw)
        if value and not self.saw_probabilities:
            self.saw_probabilities = may_be_probabilities(value)
        return value

    def _name_book(self, name: str) -> Codebook[str]:
        return Codebook(checked_name(f"the {name}", self._limit))


def flags(values: list[Any]) -> Bools:
    if all_none(values):
        return np.zeros(len(values), np.bool_)
    return np.array([isinstance(value, str | int) and class_name(value) == "1" for value in values])


def _numbers(name: str, values: list[Any], faults: Faults) -> Floats:
    with suppress(struct.error, OverflowError):
        return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(values, np.float64, len(values))
    numbers = np.full(len(values), np.nan)
    for row, value in enumerate(values):
        try:
            if value is not None and not (isinstance(value, str) and is_blank(value)):
                numbers[row] = float(value)
        except (TypeError, ValueError, OverflowError):
            # A score that has parts is left for the deriver to read.
            if name != "score" or not is_structure(value):
                faults.setdefault(row, Rejected(Reason.BAD_SCORE, f"the {name} must be a number"))
    return numbers


def _weights(values: list[Any], faults: Faults) -> Floats:
    """An empty cell is no weight. NaN, as a number or as text, is more likely a division by 0."""
    unreadable = Faults()
    weights = _numbers("weight", values, unreadable)
    is_bad = (weights > HEAVIEST) | ((weights < LIGHTEST) & (weights != 0))
    for row in np.isnan(weights).nonzero()[0].tolist():
        is_bad[row] = values[row] is not None and str(values[row]).strip().lower() == "nan"
    for row in [*unreadable, *is_bad.nonzero()[0].tolist()]:
        detail = f"the weight must be 0, or a number from {LIGHTEST:g} to {HEAVIEST:,.0f}"
        faults.setdefault(row, Rejected(Reason.BAD_WEIGHT, detail))
    return weights
