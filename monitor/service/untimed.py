"""In a replay, a label with no time takes the time of its prediction.

Such labels wait in a file until every log is read. Only then, and only if there are any, are the
predictions' times indexed by id, on disk. Of several predictions for an id, the first counts.
"""

import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.arrays import Bools
from monitor.events.columns import Events, Role
from monitor.names import DEFAULT_MODEL, plain_id
from monitor.storage.rocks import RocksStore

_TIME = struct.Struct("d")


def are_untimed_labels(events: Events) -> Bools:
    is_label = ~events.prediction.present & (events.role != Role.CONTEXT)
    return np.asarray(is_label & np.isnan(events.time))


def dated(labels: Iterable[Events], in_order: Iterable[Events], index: Path) -> Iterator[Events]:
    """The labels with their predictions' times. One that has no prediction keeps its own."""
    with closing(RocksStore(index)) as store:
        for events in in_order:
            _index(events.where(events.prediction.present & events.id.present), store)
        for events in labels:
            keys = list(map(_key, events.id.tolist(), events.model.tolist()))
            times = [
                time if found is None else _TIME.unpack(found)[0]
                for time, found in zip(events.time.tolist(), store.get_many(keys), strict=True)
            ]
            yield replace(events, time=np.array(times))


def _index(predictions: Events, store: RocksStore) -> None:
    first: dict[bytes, bytes] = {}
    columns = (predictions.column(name).tolist() for name in ("id", "alias", "model", "time"))
    for event_id, alias, model, time in zip(*columns, strict=True):
        for name in filter(None, (event_id, alias)):
            for key in (_key(name, None), _key(name, model or DEFAULT_MODEL)):
                first.setdefault(key, _TIME.pack(time))
    known = store.get_many(list(first))
    store.apply({key: first[key] for key, found in zip(first, known, strict=True) if found is None})


def _key(name: str | None, model: str | None) -> bytes:
    """A label that names no model is for any."""
    return f"{plain_id(name or '')}\0{model or ''}".encode()
