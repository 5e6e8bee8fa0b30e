"""Reads a log through the real decoder, so that tests compare what would be counted."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from monitor.events.decoder import Decoder
from monitor.files.log import open_logs
from monitor.settings import Settings
from monitor.tasks import Tasks


class Event(NamedTuple):
    time: float | None
    prediction: str | None
    label: str | None
    score: float | None
    segments: dict[str, str]


@dataclass
class Read:
    events: list[Event] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    rejects: list[tuple[int, str]] = field(default_factory=list)
    notes: str = ""

    @property
    def pairs(self) -> list[tuple[str | None, str | None]]:
        return [(event.prediction, event.label) for event in self.events]


def at(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def read_path(path: str, **given: Any) -> Read:
    if order := given.pop("date_order", None):
        given["sources"] = {"*": {"date_order": order}}
    settings = Settings.model_validate(given)
    found = Read()
    for log in open_logs([path], settings):
        decoder = Decoder(log.source, settings, Tasks(settings).__getitem__)
        for batch in log.batches():
            decoded = decoder.decode(batch, None)
            decoded.finish()
            events, names = decoded.events, decoded.events.segments.names
            found.events += map(
                Event,
                map(_number, events.time.tolist()),
                events.prediction.tolist(),
                events.label.tolist(),
                map(_number, events.score.tolist()),
                (dict(names[c] for c in row if names[c]) for row in events.segments.codes.tolist()),
            )
            found.lines += [batch.record(index).position for index in decoded.origins]
            found.rejects += [(batch.record(r.message).position, r.reason) for r in decoded.rejects]
        found.notes = "\n".join(log.notes)
    return found


def reader(path: Path) -> Any:
    def read(content: str | bytes, **given: Any) -> Read:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(str(path), **given)

    return read


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value
