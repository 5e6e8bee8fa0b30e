"""All that is known of one id. Entries are stored as arrays, so new fields go at the end."""

from typing import Any

import msgspec
import numpy as np

from monitor.counts.tally import Slice
from monitor.events.columns import Column, Events, Value

_LABELS_KEPT, _ALL_LABELS_KEPT = 8, 400
Segments = bytes
"""MessagePack of the version's slice or nil, and then the other slices."""


class Prediction(msgspec.Struct, array_like=True, gc=False):
    model: str
    version: str | None
    time: float
    value: Any
    score: float
    segments: Segments
    item: str | None
    counted: Any = None
    """The label that it is counted with now."""
    counted_at: float | None = None


class Label(msgspec.Struct, array_like=True, gc=False):
    model: str | None
    time: float
    value: Any
    """None takes back earlier labels."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    predictions: list[Prediction] = []
    labels: list[Label] = []
    """In order of time, then of arrival."""
    context: tuple[float, Segments] | None = None
    was_predicted: bool = False

    @property
    def is_waiting(self) -> bool:
        """A label that has met no prediction."""
        return bool(self.labels) and not self.was_predicted

    def has(self, new: Prediction) -> bool:
        return any(p.model == new.model and p.version == new.version for p in self.predictions)

    def add_label(self, label: Label) -> bool:
        """Returns whether it says anything new."""
        if not self.labels:
            self.labels.append(label)
            return True
        same_model = [other for other in self.labels if other.model == label.model]
        latest = same_model[-1] if same_model else None
        is_news = latest is None or (label.time >= latest.time and label.value != latest.value)
        labels = sorted([*(o for o in self.labels if o != label), label], key=lambda o: o.time)
        if len(same_model) >= _LABELS_KEPT and len(labels) > len(self.labels):
            # The first one dates the pair, so the second is the one to go.
            labels.remove([other for other in labels if other.model == label.model][1])
        self.labels = labels[-_ALL_LABELS_KEPT:]
        return is_news


Pair = tuple[Prediction, Value | None, float]
"""A prediction, its label, and the time that they count at."""
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Entry).decode
_decode_segments = msgspec.msgpack.Decoder(list[Slice | None]).decode


def packed_segments(events: Events) -> list[Segments]:
    names, codes = events.segments.names, np.ascontiguousarray(events.segments.codes)
    rows = codes.view(f"V{codes.shape[1] * codes.itemsize}").ravel().tolist()
    packed = {}
    for row in set(rows):
        version, *others = memoryview(row).cast("q")
        packed[row] = encode([names[version], *(names[code] for code in others if code)])
    return list(map(packed.__getitem__, rows))


def merged(own: Segments, context: Segments) -> Segments:
    """A prediction's segments, and those that only its request had."""
    version, *slices = _decode_segments(own)
    other_version, *others = _decode_segments(context)
    have = {name[0] for name in slices if name}
    return encode(
        [version or other_version, *slices, *(s for s in others if s and s[0] not in have)]
    )


def as_events(pairs: list[Pair]) -> Events:
    predictions = [pair[0] for pair in pairs]
    combinations = Column.of([p.segments for p in predictions])
    rows = [_decode_segments(packed) if packed else [] for packed in combinations.names]
    width = max(1, *map(len, rows))
    slices = Column.of([name for row in rows for name in [*row, *[None] * (width - len(row))]])
    return Events(
        time=np.array([pair[2] for pair in pairs], np.float64),
        score=np.array([p.score for p in predictions], np.float64),
        role=np.zeros(len(pairs), np.int64),
        model=Column.of([p.model for p in predictions]),
        prediction=Column.of([p.value for p in predictions]),
        label=Column.of([pair[1] for pair in pairs]),
        segments=Column(slices.codes.reshape(-1, width)[combinations.codes], slices.names),
        id=Column.empty(len(pairs)),
        item=Column.of([p.item for p in predictions]),
    )
