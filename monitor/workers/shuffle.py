"""The join's first stage: sends each event to the partition of the shuffle topic that has its id.

An id's events keep their order. A partition hears how far the sources have got only after all the
events that this covers. An alias is kept where its own hash says, and gets a row that links it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

import numpy as np

from monitor.arrays import Ints
from monitor.events.columns import AnyColumn, Column, Events, Role
from monitor.events.packing import pack_events
from monitor.join import entry as entries
from monitor.join.entry import HeldLabel
from monitor.kafka.protocols import KeyedValue
from monitor.kafka.shuffle_message import Progress, Shuffled, pack
from monitor.names import may_respell, plain_id
from monitor.tasks.tallier import events_by_model

_EVENTS_A_MESSAGE = 10_000


@dataclass
class Shuffle:
    """Holds events until they are packed for a transaction."""

    topic: str
    partitions: int
    feature_names: dict[str, dict[int, str]] = field(default_factory=dict)
    """By model."""
    too_large: int = 0
    """Events that fit in no message, until the caller takes note of them."""
    _events: list[Events] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._events)

    def add(self, events: Events) -> None:
        if len(events):
            self._events.append(events)
        if "alias" in events.further and len(links := _links(events)):
            self._events.append(links)

    def forward(self, labels: Sequence[tuple[bytes, HeldLabel]]) -> None:
        """An alias's labels, each for the id that has that key."""
        if labels:
            weights = np.array([label.weight for _, label in labels], np.float64)
            further: dict[str, AnyColumn] = {} if np.isnan(weights).all() else {"weight": weights}
            if any(sources := [label.source for _, label in labels]):
                further["label_source"] = Column.of(sources)
            rows = replace(
                _blank(np.array([label.time for _, label in labels]), Role.FORWARDED),
                id=Column.of([entries.id_of(key) for key, _ in labels]),
                model=Column.of([label.model for _, label in labels]),
                label=Column.of([label.value for _, label in labels]),
                further=further,
            )
            self._events.append(rows)

    def messages(self, progress: list[Progress], limit: int) -> Iterator[KeyedValue]:
        parts, self._events = self._events, []
        events = Events.concat(parts) if parts else _blank(np.zeros(0), Role.EVENT)
        targets = self._targets(events)
        for partition in range(self.partitions):
            its_events = events[np.flatnonzero(targets == partition)] if len(events) else events
            for value in self._values(its_events, progress, limit):
                yield KeyedValue(b"", value, self.topic, partition)
        self.feature_names = {}

    def _targets(self, events: Events) -> Ints:
        """An event with no id meets no other, so any partition will do."""
        names = [name or "" for name in events.id.names]
        if may_respell("".join(names)):
            names = list(map(plain_id, names))
        hashes = np.fromiter(map(crc32, map(str.encode, names)), np.int64, len(names))
        anywhere = np.arange(len(events)) // 1000 + events.time.astype(np.int64)
        return np.where(events.id.present, hashes[events.id.codes], anywhere) % self.partitions

    def _values(self, events: Events, progress: list[Progress], limit: int) -> Iterator[bytes]:
        if not len(events):
            if progress:
                yield pack(Shuffled(progress=progress))
        elif (
            len(events) <= _EVENTS_A_MESSAGE
            and len(value := self._value(events, progress)) <= limit
        ):
            yield value
        elif len(events) == 1:
            self.too_large += int(events.role[0] not in (Role.LINK, Role.FORWARDED))
            yield from self._values(events[:0], progress, limit)
        else:
            yield from self._values(events[: len(events) // 2], [], limit)
            yield from self._values(events[len(events) // 2 :], progress, limit)

    def _value(self, events: Events, progress: list[Progress]) -> bytes:
        models = self.feature_names.keys() & events_by_model(events.model).keys()
        names = {model: self.feature_names[model] for model in sorted(models)}
        packed = pack_events(events.compacted())
        return pack(Shuffled(packed, names_by_model=names, progress=progress))


def _blank(times: np.ndarray, role: Role) -> Events:
    none = Column.empty(len(times))
    return Events(
        time=times,
        score=np.full(len(times), np.nan),
        role=np.full(len(times), int(role)),
        model=none,
        prediction=none,
        label=none,
        segments=Column(np.zeros((len(times), 1), np.int64), [None]),
        id=none,
        item=none,
    )


def _links(events: Events) -> Events:
    is_call = events.prediction.present | (events.role == Role.CONTEXT)
    calls = events[np.flatnonzero(is_call & events.id.present & events.column("alias").present)]
    return replace(
        _blank(calls.time, Role.LINK), id=calls.column("alias"), further={"alias": calls.id}
    )
