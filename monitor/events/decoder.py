"""A batch of messages to columns of events. A bad message is set aside with its reason.

Which keys are parsed, and how each becomes a column, follows from the table in `settings.fields`.
A decoder remembers names and usual values from one batch to the next, but only for speed: what a
message decodes to never depends on the messages before it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.events.adaptive import AdaptiveParser
from monitor.events.batch import Batch, Reason, Reject, Rejected
from monitor.events.codebooks import Faults
from monitor.events.columns import Column, Events, Role
from monitor.events.derive import Deriver, TaskOf
from monitor.events.documents import DocumentReader, Documents
from monitor.events.envelopes import ENVELOPES, debezium
from monitor.events.envelopes.parts import ALIAS, CONTEXT, UPDATE
from monitor.events.feature_names import FeatureTexts
from monitor.events.features import FeatureReader, feature_paths
from monitor.events.paths import values_at
from monitor.events.readers import ColumnReader, active_fields, are_joined, flags
from monitor.events.segments import segment_paths
from monitor.events.spread import GATHERED, SpreadProbabilities
from monitor.events.steps import top_keys
from monitor.events.times import TimeReader
from monitor.settings import Fields, Settings, Source
from monitor.settings.fields import ANSWER_FIELDS, EVENT_FIELDS, FieldKind, FieldPath

# Codebooks start afresh once they hold this much, so that junk cannot grow them without bound.
_FORGET_AFTER_BYTES = 4 << 20
# The objects of this many messages fit in a core's cache.
_PART = 2500
_NOWHERE = "$nowhere"


@dataclass
class Decoded:
    """One row per document, faulty ones included, until `finish` takes those out."""

    events: Events
    origins: Ints
    """The message that each row came from."""
    faults: Faults
    rejects: list[Reject]
    skipped: int
    feature_texts: FeatureTexts = field(default_factory=FeatureTexts)
    skips: list[int] = field(default_factory=list)
    """Rows that hold nothing to count, which is no fault."""
    rejected: list[Events] = field(default_factory=list)
    """What could be read of the rows that `finish` has rejected."""

    @staticmethod
    def concat(parts: Sequence["Decoded"]) -> "Decoded":
        events = Events.concat([part.events for part in parts])
        whole = Decoded(events, np.concatenate([part.origins for part in parts]), {}, [], 0)
        start = 0
        for part in parts:
            whole.faults |= {start + row: fault for row, fault in part.faults.items()}
            whole.rejects += part.rejects
            whole.skipped += part.skipped
            start += len(part.events)
        return whole

    def reject(self, rows: Bools, reason: Reason, detail: str) -> None:
        fault = Rejected(reason, detail)
        for row in rows.nonzero()[0].tolist():
            self.faults.setdefault(row, fault)

    def finish(self) -> None:
        if not (self.faults or self.skips):
            return
        events, good = self.events, np.ones(len(self.events), np.bool_)
        good[[*self.faults, *self.skips]] = False
        for row in self.skips:
            self.faults.pop(row, None)
        self.rejects += [
            Reject(int(self.origins[row]), fault.reason, fault.detail)
            for row, fault in self.faults.items()
        ]
        self.rejects.sort()
        self.rejected.append(events[np.array(list(self.faults), np.int64)])
        self.events, self.origins = events.where(good), self.origins[good]
        self.skipped += len(self.skips)
        self.faults, self.skips = {}, []


class Decoder:
    """Decodes the batches of one source."""

    def __init__(self, source: Source, settings: Settings, task_of: TaskOf) -> None:
        envelope = ENVELOPES[source.envelope] if source.envelope else None
        self._enveloped = envelope is not None
        fields = _one_field_a_path(_with_envelope_keys(source), settings)
        if source.envelope == "debezium":
            envelope = partial(debezium.unwrap_for, fields)
        if spread := SpreadProbabilities.of(fields.probabilities):
            envelope = spread.after(envelope)
            fields = fields.model_copy(update={"probabilities": GATHERED})
        self._settings, self._fields = settings, fields
        self._deriver = Deriver(source, fields, settings, task_of)
        self._features = None
        self._has_requests = source.envelope == "kserve"
        if fields.features:
            self._features = FeatureReader(fields.features, settings.limits)
        self._active = active_fields(fields, settings)
        self._documents = DocumentReader(self._new_parser(), envelope, settings.limits)
        self._times = TimeReader(settings.history.zone, source.date_order)
        self._columns = ColumnReader(fields, settings, self._times)

    def _new_parser(self) -> AdaptiveParser:
        paths: list[FieldPath] = []
        few_valued: list[FieldPath] = []
        for name in self._active:
            if EVENT_FIELDS[name].kind is FieldKind.FEATURES:
                paths += feature_paths(getattr(self._fields, name))
            elif EVENT_FIELDS[name].kind is not FieldKind.SEGMENTS:
                paths.append(getattr(self._fields, name))
            if EVENT_FIELDS[name].few_values:
                few_valued.append(getattr(self._fields, name))
        segments = self._fields.segments
        if (named := segment_paths(self._fields)) is None:
            paths.append(str(segments))
        else:
            paths += named.values()
            few_valued += named.values()
        if self._enveloped:
            paths += [CONTEXT, UPDATE]
        # Its keys keep the table's order, because msgspec is fastest when messages do too.
        uses = Counter(key for path in paths for key in sorted(top_keys(path)))

        def is_alone(path: FieldPath) -> bool:
            """Whether the path is a top-level key that nothing else reads."""
            return top_keys(path) == {path} and uses[str(path)] == 1

        return AdaptiveParser(
            keys=list(uses) or [CONTEXT],
            categories=[str(path) for path in few_valued if is_alone(path)],
            segments=segments if isinstance(segments, str) and is_alone(segments) else None,
        )

    def decode(self, batch: Batch, arrival: float | None, leeway: float = 0) -> Decoded:
        """Without `arrival`, as in a replay, events with no time keep NaN and none is future.

        `leeway` is how many seconds later than `arrival` the true time may be.
        """
        if self._columns.size > _FORGET_AFTER_BYTES:
            self._columns = ColumnReader(self._fields, self._settings, self._times)
        every = range(len(batch.messages))
        starts = every[::_PART] or [0]
        texts = FeatureTexts()
        parts = [self._decode(batch, every[start : start + _PART], texts) for start in starts]
        decoded = parts[0] if len(parts) == 1 else Decoded.concat(parts)
        events, decoded.feature_texts = decoded.events, texts
        if arrival is not None:
            if (untimed := np.isnan(events.time)).any():
                stamps = batch.times()[decoded.origins[untimed]] if batch.times else np.nan
                events.time[untimed] = np.where(np.isnan(stamps), arrival, stamps)
            skew = self._settings.max_skew
            detail = f"the time is more than max_skew ({skew:g}s) ahead of the clock"
            decoded.reject(events.time > arrival + leeway + skew, Reason.FUTURE, detail)
        return decoded

    def _decode(self, batch: Batch, part: range, texts: FeatureTexts) -> Decoded:
        documents = self._documents.read(batch, part)
        faults = Faults()
        columns = self._columns.read(documents, faults)
        columns["role"] = self._roles(documents, columns.pop("retracted", None))
        columns.setdefault("id", Column.empty(len(documents.origins)))
        events = Events.from_columns(columns)
        events = self._deriver.complete(events, documents, faults, self._columns.saw_probabilities)
        if self._features:
            # KServe logs a call's features with its request, apart from the prediction.
            has_inputs = (
                events.role == Role.CONTEXT if self._has_requests else events.prediction.present
            )
            features, bins = self._features.read(documents, has_inputs, events.model.codes, texts)
            events = replace(events, features=features, bins=bins)
        if self._enveloped and self._settings.join:
            is_empty = ~(events.prediction.present | events.label.present)
            events.role[is_empty & flags(values_at(documents, UPDATE))] = Role.RETRACTION
        if (is_retraction := events.role == Role.RETRACTION).any():
            is_joined = are_joined(self._settings, events.model, events.prediction)
            events.role[is_retraction & ~is_joined] = Role.EVENT
        rows = documents.origins
        origins = (
            np.arange(rows.start, rows.stop)
            if isinstance(rows, range)
            else np.array(rows, np.int64)
        )
        return Decoded(events, origins, faults, documents.rejects, documents.skipped)

    def _roles(self, documents: Documents, retracted: Any) -> Ints:
        """`retracted` is that field's flags, or None without a join."""
        roles = np.zeros(len(documents.origins), np.int64)
        if retracted is not None:
            roles[retracted] = Role.RETRACTION
        if self._enveloped:
            roles[flags(values_at(documents, CONTEXT))] = Role.CONTEXT
        return roles


def _with_envelope_keys(source: Source) -> Fields:
    """Turns on the fields that are off by default, but that an envelope gives."""
    keys = {}
    if source.envelope and not source.fields.probabilities:
        keys["probabilities"] = "probabilities"
    if source.envelope == "kserve" and "alias" not in source.fields.model_fields_set:
        keys["alias"] = ALIAS
    return source.fields.model_copy(update=keys)


def _one_field_a_path(fields: Fields, settings: Settings) -> Fields:
    """What a producer calls the prediction may be a score, and the other way round."""
    for name in ANSWER_FIELDS:
        if isinstance(fields.label, str) and getattr(fields, name) == fields.label:
            # Nothing is scored against itself. A default gives way to what was named.
            displaced = name if "label" in fields.model_fields_set else "label"
            fields = fields.model_copy(update={displaced: _NOWHERE})
    if fields.prediction == fields.score and "score" not in fields.model_fields_set:
        return fields.model_copy(update={"score": _NOWHERE})
    has_threshold = any(model.threshold is not None for model in settings.every_model)
    is_derived = has_threshold or "prediction" not in fields.model_fields_set
    if fields.prediction == fields.probabilities or (
        fields.prediction == fields.score and is_derived
    ):
        return fields.model_copy(update={"prediction": _NOWHERE})
    return fields
