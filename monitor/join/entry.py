"""All that is known of one id. Entries are stored as arrays, so new fields go at the end."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from monitor.counts.tally import Slice
from monitor.events.columns import Column, Events, Value

_LABELS_KEPT = 8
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
        self.labels = labels
        return is_news


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Entry).decode
_decode_segments = msgspec.msgpack.Decoder(list[Slice | None]).decode


def packed_segments(events: Events) -> Iterator[Segments]:
    names, packed = events.segments.names, {}
    for row in map(tuple, events.segments.codes.tolist()):
        if row not in packed:
            packed[row] = encode([names[row[0]], *(names[code] for code in row[1:] if code)])
        yield packed[row]


def merged(own: Segments, context: Segments) -> Segments:
    """A prediction's segments, and those that only its request had."""
    version, *slices = _decode_segments(own)
    other_version, *others = _decode_segments(context)
    have = {name[0] for name in slices if name}
    return encode(
        [version or other_version, *slices, *(s for s in others if s and s[0] not in have)]
    )


def as_events(pairs: list[tuple[Prediction, Value | None, float]]) -> Events:
    """From predictions, their labels and the times that they count at."""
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
