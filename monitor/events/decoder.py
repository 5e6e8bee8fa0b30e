"""A batch of messages to columns of events. A bad message is set aside with its reason."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.events import derive
from monitor.events.batch import Batch, Reason, Reject, Rejected
from monitor.events.codebooks import Codebook, Faults, checked_name, value_of
from monitor.events.columns import Column, Events, Role
from monitor.events.documents import DocumentReader, Documents
from monitor.events.envelopes import ENVELOPES
from monitor.events.paths import top_keys, values_at
from monitor.events.segments import SegmentReader, segment_paths
from monitor.events.times import BAD, parse_times
from monitor.names import DEFAULT_MODEL, class_name, plain_name
from monitor.settings import Settings, Source
from monitor.settings.sources import Path

CONTEXT = "$context"
# Codebooks start afresh after this much input, so that junk cannot grow them without bound.
_FORGET_AFTER_BYTES = 16 << 20
_FORGET_AFTER_EVENTS = 100_000


@dataclass
class Decoded:
    """One row per document, faulty ones included, until `finish` takes those out."""

    events: Events
    origins: Sequence[int]
    faults: Faults
    rejects: list[Reject]
    skipped: int

    def reject(self, rows: Bools, reason: Reason, detail: str) -> None:
        fault = Rejected(reason, detail)
        for row in rows.nonzero()[0].tolist():
            self.faults.setdefault(row, fault)

    def finish(self) -> None:
        if not self.faults:
            return
        self.rejects += [
            Reject(self.origins[r], f.reason, f.detail) for r, f in self.faults.items()
        ]
        self.rejects.sort()
        good = np.ones(len(self.events), np.bool_)
        good[list(self.faults)] = False
        self.events = self.events.where(good)
        self.origins = np.array(self.origins)[good].tolist()
        self.faults = {}


class Decoder:
    def __init__(
        self, source: Source, settings: Settings, predicts_several: Callable[[str], bool]
    ) -> None:
        self._settings, self._fields = settings, source.fields
        self._predicts_several = predicts_several
        self._enveloped = source.envelope is not None
        self._probabilities = source.fields.probabilities or (
            "probabilities" if self._enveloped else None
        )
        self._thresholds = any(
            model.threshold is not None for model in (settings.defaults, *settings.models.values())
        )
        keys = sorted(set().union(*map(top_keys, self._paths())))
        envelope = ENVELOPES[source.envelope] if source.envelope else None
        self._documents = DocumentReader(keys or [CONTEXT], envelope, settings.limits)
        self._forget()

    def _paths(self) -> list[Path]:
        fields = self._fields
        paths = [fields.time, fields.model, fields.version, fields.prediction, fields.label]
        paths += [fields.score, fields.item]
        named = segment_paths(fields)
        paths += [str(fields.segments)] if named is None else named.values()
        paths += [self._probabilities] if self._probabilities else []
        paths += [CONTEXT] if self._enveloped else []
        return paths + ([fields.id, fields.retracted] if self._settings.join else [])

    def _forget(self) -> None:
        limit = self._settings.limits.name_length
        self._models = Codebook(checked_name("the model", limit))
        self._values = Codebook(value_of)
        self._items = Codebook(checked_name("the item", limit))
        self._segments = SegmentReader(self._fields, self._settings)
        self._bytes = self._events = 0

    def decode(self, batch: Batch, arrival: float | None) -> Decoded:
        """Without `arrival`, as in a replay, events with no time keep NaN and none is future."""
        if self._bytes > _FORGET_AFTER_BYTES or self._events > _FORGET_AFTER_EVENTS:
            self._forget()
        documents = self._documents.read(batch)
        self._bytes += documents.size
        self._events += len(documents.origins)
        fields, faults = self._fields, Faults()
        events = Events(
            time=self._times(documents, arrival),
            score=_scores(values_at(documents, fields.score), faults),
            role=self._roles(documents),
            model=self._models.column(values_at(documents, fields.model), faults),
            prediction=self._values.column(values_at(documents, fields.prediction), faults),
            label=self._values.column(values_at(documents, fields.label), faults),
            segments=self._segments.read(documents, faults),
            id=self._ids(documents, faults),
            item=self._item(documents, faults),
        )
        if self._probabilities or self._thresholds:
            events = self._derive(events, documents, faults)
        decoded = Decoded(events, documents.origins, faults, documents.rejects, documents.skipped)
        decoded.reject(events.time == BAD, Reason.BAD_TIME, "the time is not ISO 8601 or an epoch")
        if arrival is not None:
            skew = self._settings.max_skew
            detail = f"the time is more than max_skew ({skew:g}s) ahead of the clock"
            decoded.reject(events.time > arrival + skew, Reason.FUTURE, detail)
        return decoded

    def _times(self, documents: Documents, arrival: float | None) -> Floats:
        values = values_at(documents, self._fields.time)
        times = np.full(len(values), np.nan) if _all_none(values) else parse_times(values)
        if arrival is not None and len(rows := np.isnan(times).nonzero()[0]):
            records = (documents.batch.record(documents.origins[row]) for row in rows.tolist())
            times[rows] = [arrival if record.time is None else record.time for record in records]
        return times

    def _roles(self, documents: Documents) -> Any:
        roles = np.zeros(len(documents.origins), np.int64)
        flags = [(self._fields.retracted, Role.RETRACTION)] if self._settings.join else []
        for path, role in [*flags, (CONTEXT, Role.CONTEXT)] if self._enveloped else flags:
            if not _all_none(values := values_at(documents, path)):
                is_set = [isinstance(v, str | int) and class_name(v) == "1" for v in values]
                roles[np.array(is_set)] = role
        return roles

    def _ids(self, documents: Documents, faults: Faults) -> Column[str]:
        if not self._settings.join:
            return Column.empty(len(documents.origins))
        book = Codebook(checked_name("the id", self._settings.limits.name_length))
        return book.column(values_at(documents, self._fields.id), faults)

    def _item(self, documents: Documents, faults: Faults) -> Column[str]:
        values = values_at(documents, self._fields.item)
        if _all_none(values):
            return Column.empty(len(values))
        # Unless it was asked for, a field that happens to be called "item" spoils nothing.
        return self._items.column(values, faults if "item" in self._fields.model_fields_set else {})

    def _derive(self, events: Events, documents: Documents, faults: Faults) -> Events:
        vectors = values_at(documents, self._probabilities) if self._probabilities else None
        names = [name or DEFAULT_MODEL for name in events.model.tolist()]
        models = {name: self._settings.model(name) for name in set(names)}
        predictions, scores = events.prediction.tolist(), events.score.tolist()
        for row, name in enumerate(names):
            try:
                if vectors and vectors[row] not in (None, ""):
                    several = self._predicts_several(name)
                    top, score = derive.from_probabilities(models[name], vectors[row], several)
                    predictions[row] = predictions[row] or top
                    scores[row] = score if math.isnan(scores[row]) else scores[row]
                elif predictions[row] is None:
                    predictions[row] = derive.from_score(models[name], scores[row])
            except Rejected as fault:
                faults.setdefault(row, fault.with_traceback(None))
        return replace(events, prediction=Column.of(predictions), score=np.array(scores))


def _all_none(values: list[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def _scores(values: list[Any], faults: Faults) -> Floats:
    try:
        return np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        scores = np.full(len(values), np.nan)
    for row, value in enumerate(values):
        try:
            if value is not None and not (isinstance(value, str) and plain_name(value) is None):
                scores[row] = float(value)
        except (TypeError, ValueError, OverflowError):
            faults.setdefault(row, Rejected(Reason.BAD_SCORE, "the score must be a number"))
    return scores
