"""Cuts files into the parts that `f1mon send` delivers, in order of time.

Rows are decoded here only to find their times and their faults. What travels is each row as it was
written. A part's key is a digest of its rows and of all before it. So the same files give the same
keys, in any order and with any flags, while equal parts of one sending do not.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.events.batch import Batch
from monitor.events.codebooks import as_json
from monitor.events.columns import Column, Events
from monitor.events.decoder import Decoded
from monitor.files.log import Log, UnreadableLog
from monitor.files.reading import BATCH
from monitor.pipeline import Aggregator
from monitor.service.merged_logs import UNTIMED, MergedLogs, Progress, merged_logs
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.web.file_parts import MOST_SOURCES, FilePart, FileRow

_PART_BYTES = 4 << 20


class Parcel(NamedTuple):
    """One request."""

    key: str
    body: bytes
    places: list[tuple[str, int]]
    """The file and line of each of its rows."""


@dataclass
class Sending:
    settings: Settings
    rejected: int = 0
    """Rows that were turned away here, and are not sent."""
    labels: int = 0
    notes: list[str] = field(default_factory=list)
    _files: list[tuple[str, int]] = field(default_factory=list)
    """Each one's name, and the number of its source."""
    _sources: dict[str, int] = field(default_factory=dict)

    def parcels(self, paths: Sequence[str], progress: Progress) -> Iterator[Parcel]:
        """Every file is read before the first is given. Raises `UnreadableLog`."""
        settings, sender, digest = self.settings, uuid.uuid4().hex, blake2b(digest_size=16)
        aggregator = Aggregator(settings, Tasks(settings))
        with (
            TemporaryDirectory(prefix="f1mon-") as scratch,
            merged_logs(paths, settings, aggregator, Path(scratch), progress, self._keep) as logs,
        ):
            self.notes = logs.notes
            sources = list(self._sources)
            parts = self._parts(logs, progress)
            following = next(parts, None)
            while following:
                (rows, places), following = following, next(parts, None)
                digest.update(msgspec.msgpack.encode(sorted(row.message for row in rows)))
                part = FilePart(sender, following is not None, sources, rows)
                yield Parcel(digest.hexdigest(), msgspec.msgpack.encode(part), places)

    def _keep(self, log: Log, batch: Batch, decoded: Decoded) -> Events:
        """A message with several events goes with its first."""
        source = log.source.model_dump_json(exclude_unset=True)
        file = log.name, self._sources.setdefault(source, len(self._sources))
        if len(self._sources) > MOST_SOURCES:
            raise UnreadableLog(f"the files have over {MOST_SOURCES} layouts; send them in groups")
        if self._files[-1:] != [file]:
            self._files.append(file)
        self.labels += int(decoded.events.label.present.sum())
        origins, firsts = np.unique(decoded.origins, return_index=True)
        self.rejected += len({own.message for own in decoded.rejects} - set(origins.tolist()))
        rows: list[tuple[int, int, bytes] | None] = [None]
        for origin in origins.tolist():
            message = batch.messages[origin]
            written = message if isinstance(message, bytes) else as_json(message)
            rows.append((len(self._files) - 1, batch.record(origin).position, written))
        codes = np.zeros(len(decoded.events), np.int64)
        codes[firsts] = np.arange(1, len(rows))
        further = {**decoded.events.further, "row": Column(codes, rows)}
        return replace(decoded.events, further=further, features=None)

    def _parts(
        self, logs: MergedLogs, progress: Progress
    ) -> Iterator[tuple[list[FileRow], list[tuple[str, int]]]]:
        limits = self.settings.limits
        most_rows, most_bytes = (
            min(BATCH, limits.request_events),
            min(_PART_BYTES, limits.request_bytes // 2),
        )
        rows: list[FileRow] = []
        places: list[tuple[str, int]] = []
        size = done = 0
        for events in logs.in_order.chunks(BATCH):
            for time, row in zip(events.time.tolist(), events.column("row").tolist(), strict=True):
                if row is None:
                    continue
                file, line, message = row
                if rows and (len(rows) == most_rows or size + len(message) > most_bytes):
                    yield rows, places
                    rows, places, size = [], [], 0
                name, source = self._files[file]
                rows.append(FileRow(source, None if time == UNTIMED else time, message))
                places.append((name, line))
                size += len(message)
            done += len(events)
            progress("Sending", done, logs.in_order.count)
        if rows:
            yield rows, places
