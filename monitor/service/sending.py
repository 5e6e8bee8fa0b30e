"""Cuts files into the parts that `f1mon send` delivers, in order of time.

Rows are decoded here only to find their times and their faults. What travels is each row as it was
written, and its number in the delivery. The delivery's name and those numbers depend on the rows
and on how they are read, but not on the files' names or order, nor on which rows are rejected. A
part's key is a digest of its rows and of all before it, so it also tells a file that has grown.

While a delivery is under way the join lets no id expire, so models with `assume_label` wait for it
too, whether or not it has their rows.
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

from monitor.events.batch import Batch, Message, Rejected
from monitor.events.codebooks import as_json
from monitor.events.columns import Column, Events, Role
from monitor.events.decoder import Decoded
from monitor.files.log import Log, UnreadableLog
from monitor.files.reading import BATCH
from monitor.names import DEFAULT_MODEL
from monitor.pipeline import Aggregator
from monitor.service.merged_logs import UNTIMED, MergedLogs, Progress, merged_logs
from monitor.settings import Limits, Settings
from monitor.tasks import Tasks
from monitor.tasks.pieces import work_of
from monitor.web.file_parts import (
    MOST_MODELS,
    MOST_ROWS,
    MOST_SOURCES,
    FilePart,
    FileRow,
    reading_of,
)

_PART_BYTES = 4 << 20


class PartRequest(NamedTuple):
    """The request that delivers one `FilePart`."""

    key: str
    body: bytes
    places: list[tuple[str, int]]
    """The file and line of each of its rows."""


class _File:
    """One file, as far as it has been read."""

    def __init__(self, log: Log, source: int) -> None:
        self.log, self.source = log, source
        self.digest = blake2b(reading_of(log.source), digest_size=16)
        self.rows = 0
        self.omits_columns = False
        self.first_number = 0
        """That of its first row in the delivery, once every file has been read."""


@dataclass
class Sending:
    settings: Settings
    again: bool = False
    rejected: int = 0
    """Rows that were turned away here, and are not sent."""
    labels: int = 0
    notes: list[str] = field(default_factory=list)
    _files: list[_File] = field(default_factory=list)
    _models: set[str] = field(default_factory=set)
    _sources: dict[str, int] = field(default_factory=dict)

    def requests(self, paths: Sequence[str], progress: Progress) -> Iterator[PartRequest]:
        """Every file is read before the first is given. Raises `UnreadableLog`."""
        sender, digest = uuid.uuid4().hex, blake2b(digest_size=16)
        aggregator = Aggregator(self.settings, Tasks(self.settings))
        settings = _reading_long_rows(self.settings)
        with (
            TemporaryDirectory(prefix="f1mon-") as scratch,
            merged_logs(paths, settings, aggregator, Path(scratch), progress, self._keep) as logs,
        ):
            self.notes = logs.notes
            sources, delivery = list(self._sources), self._name_delivery()
            parts = self._parts(logs, progress)
            following = next(parts, None)
            while following:
                rows, places, has_pairs = following
                following = next(parts, None)
                digest.update(msgspec.msgpack.encode(sorted(row.message for row in rows)))
                part = FilePart(
                    sender,
                    following is not None,
                    sources,
                    rows,
                    delivery,
                    again=self.again,
                    has_pairs=has_pairs,
                    omits_columns=any(file.omits_columns for file in self._files),
                    models=sorted(self._models) if len(self._models) <= MOST_MODELS else None,
                )
                yield PartRequest(digest.hexdigest(), msgspec.msgpack.encode(part), places)

    def _name_delivery(self) -> str:
        """Also numbers the rows, with the files in the order of their digests."""
        digest, rows = blake2b(digest_size=16), 0
        for file in self._files:
            file.digest.update(file.log.checksum.to_bytes(4))
        for file in sorted(self._files, key=lambda file: file.digest.digest()):
            digest.update(file.digest.digest())
            file.first_number, rows = rows, rows + file.rows
        if rows > MOST_ROWS:
            raise UnreadableLog(f"the files have over {MOST_ROWS:,} rows; send them in groups")
        return digest.hexdigest()

    def _keep(self, log: Log, batch: Batch, decoded: Decoded) -> Events:
        """A message with several events goes with its first."""
        if not self._files or self._files[-1].log is not log:
            source = log.source.model_dump_json(exclude_unset=True)
            self._files.append(_File(log, self._sources.setdefault(source, len(self._sources))))
        if len(self._sources) > MOST_SOURCES:
            raise UnreadableLog(f"the files have over {MOST_SOURCES} layouts; send them in groups")
        file, events, messages = self._files[-1], decoded.events, list(map(_json, batch.messages))
        file.digest.update(b"\0".join([*messages, b""]))
        if len(self._models) <= MOST_MODELS:
            self._models.update(events.model.distinct())
            if (events.prediction.present & ~events.model.present).any():
                self._models.add(DEFAULT_MODEL)
        self.labels += int(events.label.present.sum())
        origins, firsts, sizes = np.unique(decoded.origins, return_index=True, return_counts=True)
        self.rejected += len({reject.message for reject in decoded.rejects} - set(origins.tolist()))
        is_label = events.label.present | (events.role == Role.RETRACTION)
        untimed = set(decoded.origins[is_label & np.isnan(events.time)].tolist())
        rows: list[tuple[int, int, bytes, int, int, bool] | None] = [None]
        for at, size in zip(origins.tolist(), sizes.tolist(), strict=True):
            place = len(self._files) - 1, batch.record(at).position
            rows.append((*place, messages[at], file.rows + at, size, at in untimed))
        file.rows += len(messages)
        file.omits_columns |= any(
            isinstance(row, dict) and len(row) < len(log.columns) for row in batch.messages
        )
        codes = np.zeros(len(events), np.int64)
        codes[firsts] = np.arange(1, len(rows))
        further = {**events.further, "row": Column(codes, rows)}
        return replace(events, further=further, features=None, bins=None)

    def _parts(
        self, logs: MergedLogs, progress: Progress
    ) -> Iterator[tuple[list[FileRow], list[tuple[str, int]], bool]]:
        """Each one's rows, their places, and whether any of them is a pair."""
        limits, tasks = self.settings.limits, Tasks(self.settings)
        most_rows = min(BATCH, limits.request_events)
        most_bytes = min(_PART_BYTES, limits.request_bytes // 2)
        rows: list[FileRow] = []
        places: list[tuple[str, int]] = []
        size = done = work = 0
        has_pairs = False
        for events in logs.in_order.chunks(BATCH):
            are_pairs = events.prediction.present & events.label.present
            columns = events.time.tolist(), events.column("row").tolist(), are_pairs.tolist()
            works = work_of(events, tasks).tolist()
            for time, row, is_pair, adds in zip(*columns, works, strict=True):
                work += adds
                if row is None:
                    continue
                index, line, message, number, count, is_untimed = row
                is_full = len(rows) == most_rows or work > limits.request_cells // 2
                if rows and (is_full or size + len(message) > most_bytes):
                    yield rows, places, has_pairs
                    rows, places, size, work, has_pairs = [], [], 0, adds, False
                file, time = self._files[index], None if time == UNTIMED else time
                number += file.first_number
                rows.append(FileRow(file.source, time, message, number, count, is_untimed))
                places.append((file.log.name, line))
                size, has_pairs = size + len(message), has_pairs or is_pair
            done += len(events)
            progress("Sending", done, logs.in_order.count)
        if rows:
            yield rows, places, has_pairs


def _json(message: Message) -> bytes:
    if isinstance(message, bytes):
        return message
    return b"" if isinstance(message, Rejected) else as_json(message)


def _reading_long_rows(settings: Settings) -> Settings:
    """A row past a low `limits.message_bytes` is rejected later, so that it is in the digest."""
    longest = max(settings.limits.message_bytes, Limits().message_bytes)
    limits = settings.limits.model_copy(update={"message_bytes": longest})
    return settings.model_copy(update={"limits": limits})
