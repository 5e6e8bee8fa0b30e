"""All that is known of one id, as the join's store holds it.

The structs are stored as MessagePack arrays, so the order of their fields is the stored format and
their names are not. A new field goes at the end with a default, so that older entries decode.
"""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.counts.tally import Slice
from monitor.events.columns import (
    Column,
    Events,
    FurtherValues,
    Value,
    Verdicts,
    further_columns,
)
from monitor.join.store import Overlay
from monitor.names import plain_id

_LABELS_KEPT_PER_MODEL, _LABELS_KEPT = 8, 400
_BIN = "<i8"
Sketch = tuple[bytes, float]
"""Of an embedding that is out of distribution, with its distance."""
PackedSegments = bytes
"""MessagePack of the version's slice or nil, and then the other slices."""


class HeldPrediction(msgspec.Struct, array_like=True, gc=False):
    """One model version's prediction, and how it is counted so far."""

    model: str
    version: str | None
    time: float
    value: Any
    score: float
    segments: PackedSegments
    item: str | None
    counted: Any = None
    """The label that it is counted with now."""
    counted_at: float | None = None
    """The time of its first pair. Corrections count at the same time."""
    further: FurtherValues | None = None
    """The event's other fields, which its pairs carry too."""
    counted_weight: float = 1.0
    """Settings may change, and a pair must be taken back at the weight that it was given."""
    counted_delay: int = 0
    """The minutes by which the history has its pair before `counted_at`."""
    counted_verdicts: tuple[tuple[str, Any], ...] | None = None
    """As `Verdicts`, if its model has `label_sources`."""
    bins: bytes = b""
    """Its features' keys for the sample, as `packed_bins` has them."""

    def pair(self, key: bytes | None) -> "Pair":
        """As it is counted now."""
        assert self.counted_at is not None
        counted = self.counted_weight, self.counted_delay, self.counted_verdicts
        return Pair(self, self.counted, self.counted_at, key, *counted)


class HeldLabel(msgspec.Struct, array_like=True, gc=False):
    """A label, for one model or for all that predicted the id."""

    model: str | None
    time: float
    value: Any
    """None takes back earlier labels."""
    weight: float | None = None
    source: str | None = None

    def is_like(self, other: "HeldLabel") -> bool:
        """Whether one corrects the other."""
        return self.model == other.model and self.source == other.source


class RequestContext(msgspec.Struct, array_like=True, gc=False):
    """The segments of a request that was logged apart from its response."""

    time: float
    segments: PackedSegments
    bins: bytes = b""
    sketch: Sketch | None = None


class JoinEntry(msgspec.Struct, array_like=True, gc=False):
    """The predictions and labels that share an id."""

    predictions: list[HeldPrediction] = []
    labels: list[HeldLabel] = []
    """In order of time, then of arrival."""
    context: RequestContext | None = None
    was_predicted: bool = False
    """Stays true when its predictions have expired. An alias has it too, and so never waits."""
    alias_of: dict[bytes, float] = {}
    """The keys of the entries that have this id as their alias, and the time of each."""
    was_shared: bool = False
    """Set once a prediction has expired from an id that several models predicted."""

    @property
    def is_shared(self) -> bool:
        return self.was_shared or len({held.model for held in self.predictions}) > 1

    @property
    def is_waiting(self) -> bool:
        """Whether it is a label that has met no prediction."""
        return bool(self.labels) and not self.was_predicted

    def prediction_of(self, model: str, version: str | None) -> HeldPrediction | None:
        for held in self.predictions:
            if held.model == model and held.version == version:
                return held
        return None

    def add_label(self, label: HeldLabel) -> bool:
        """Returns whether it says anything new."""
        if not self.labels:
            self.labels.append(label)
            return True
        alike = list(filter(label.is_like, self.labels))
        latest = alike[-1] if alike else None
        is_news = latest is None or (
            label.time >= latest.time
            and (label.value != latest.value or label.weight not in (None, latest.weight))
        )
        labels = [other for other in self.labels if other != label]
        labels.append(label)
        labels.sort(key=lambda other: other.time)
        if len(alike) >= _LABELS_KEPT_PER_MODEL and len(labels) > len(self.labels):
            # The first one dates the pair, so the second is the one to go.
            _, second, *_ = filter(label.is_like, labels)
            labels.remove(second)
        self.labels = labels[-_LABELS_KEPT:]
        return is_news


class Pair(msgspec.Struct, gc=False):
    """A prediction, its label, and the time that they count at. It is never stored."""

    prediction: HeldPrediction
    label: Value | None
    time: float
    key: bytes | None = None
    weight: float = 1.0
    delay: int = 0
    verdicts: Verdicts | None = None


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(JoinEntry).decode
_decode_segments = msgspec.msgpack.Decoder(list[Slice | None]).decode


def load(overlay: Overlay, keys: list[bytes]) -> dict[bytes, JoinEntry]:
    """In the order of `keys`, so that what follows does not depend on hashing."""
    found = overlay.get_many(keys)
    return dict(zip(found, map(decode, found.values()), strict=True))


def key_of(name: str) -> bytes:
    return key_as_spelled(plain_id(name))


def key_as_spelled(name: str) -> bytes:
    """The first release kept the id 12.0 apart from 12, under this key."""
    return b"e" + name.encode()


def id_of(key: bytes | None) -> str | None:
    return key[1:].decode() if key else None


def alias_key(further: FurtherValues) -> bytes | None:
    return key_of(further["alias"]) if "alias" in further else None


def packed_segments(events: Events) -> list[PackedSegments]:
    """Each event's segments. A combination is encoded once, however many events have it."""
    names, codes = events.segments.names, np.ascontiguousarray(events.segments.codes)
    rows = codes.view(f"V{codes.shape[1] * codes.itemsize}").ravel().tolist()
    packed = {}
    for row in set(rows):
        version, *others = memoryview(row).cast("q")
        packed[row] = encode([names[version], *(names[code] for code in others if code)])
    return list(map(packed.__getitem__, rows))


def packed_bins(events: Events) -> list[bytes]:
    if events.bins is None or not events.bins.size:
        return [b""] * len(events)
    table = np.ascontiguousarray(events.bins, _BIN)
    rows: list[bytes] = table.view(f"V{table.shape[1] * table.itemsize}").ravel().tolist()
    return rows


def sketches_of(events: Events) -> list[Sketch | None]:
    if "sketch" not in events.further:
        return [None] * len(events)
    rows = zip(events.column("sketch").tolist(), events.column("distance").tolist(), strict=True)
    return [(sketch, distance) if sketch else None for sketch, distance in rows]


def with_sketches(events: Events, lent: list[Sketch | None]) -> Events:
    """Predictions that have no sketch of their own take their request's, if that came first."""
    if not any(lent):
        return events
    pairs = zip(sketches_of(events), lent, strict=True)
    sketches, distances = zip(*(own or its or (None, math.nan) for own, its in pairs), strict=True)
    columns: dict[str, Any] = {"sketch": Column.of(sketches), "distance": np.array(distances)}
    return replace(events, further={**events.further, **columns})


def _unpacked_bins(packed: list[bytes]) -> Ints | None:
    if not (width := max(map(len, packed), default=0)):
        return None
    table = np.array(packed, f"S{width}").view(_BIN).reshape(len(packed), -1)
    return table.astype(np.int64, copy=False)


def merged(segments: PackedSegments, context: PackedSegments) -> PackedSegments:
    """A prediction's segments, and those that only its request had."""
    version, *slices = _decode_segments(segments)
    context_version, *context_slices = _decode_segments(context)
    have = {segment for segment, _ in filter(None, slices)}
    for segment, value in filter(None, context_slices):
        if segment not in have:
            slices.append((segment, value))
    return encode([version or context_version, *slices])


def with_slice_replaced(segments: PackedSegments, old: Slice, new: Slice) -> PackedSegments:
    if old[1].encode() not in segments:
        return segments
    return encode([new if part == old else part for part in _decode_segments(segments)])


def version_names(events: Events) -> list[str | None]:
    """Each event's version, without the name of the segment that holds it."""
    versions = events.versions
    by_code = {code: version for code, (_, version) in versions.used()}
    return list(map(by_code.get, versions.codes.tolist()))


def as_events(pairs: list[Pair]) -> Events:
    """At the times and weights that they count with."""
    size, predictions = len(pairs), [pair.prediction for pair in pairs]
    combinations = Column.of([held.segments for held in predictions])
    rows = [_decode_segments(packed) if packed else [] for packed in combinations.names]
    width = max(1, *map(len, rows))
    slices = Column.of([name for row in rows for name in [*row, *[None] * (width - len(row))]])
    items, ids = [held.item for held in predictions], [id_of(pair.key) for pair in pairs]
    further = dict(further_columns([held.further for held in predictions]))
    further.pop("weight", None)
    if any(delays := [pair.delay for pair in pairs]):
        further["delay"] = np.array(delays, np.float64)
    if any(verdicts := [pair.verdicts for pair in pairs]):
        further["verdicts"] = Column.of(verdicts)
    weights = [pair.weight for pair in pairs]
    if weights.count(1) < size:
        further["weight"] = np.array(weights, np.float64)
    return Events(
        time=np.array([pair.time for pair in pairs], np.float64),
        score=np.array([held.score for held in predictions], np.float64),
        role=np.zeros(size, np.int64),
        model=Column.of([held.model for held in predictions]),
        prediction=Column.of([held.value for held in predictions]),
        label=Column.of([pair.label for pair in pairs]),
        segments=Column(slices.codes.reshape(-1, width)[combinations.codes], slices.names),
        id=Column(np.arange(1, size + 1) * np.array(list(map(bool, ids)), np.bool_), [None, *ids]),
        item=Column.of(items) if any(items) else Column.empty(size),
        further=further,
        bins=_unpacked_bins([held.bins for held in predictions]),
    )
