"""A partition's join as a compacted topic has it, and the copy of that on a worker's disk.

Each transaction writes one `Commit`, in records that are numbered without a gap. Applying the
commits in order gives the store and its state. Once nothing that a commit wrote is still in use,
its records get tombstones, oldest first. The copy starts afresh after any gap in the numbers, and
each commit says which records have tombstones, so `salvage` can tell compaction from a loss. The
copy holds only what Kafka has committed, and applying a commit twice is harmless.

A commit is a MessagePack map, compressed with zstd and its checksum, and cut into as many records
as it needs. A record's key is its number in decimal. In its value, sizes are in bytes, and numbers
are unsigned and big-endian:

    15  the text "f1mon changelog"
     2  the format
     8  the record's number
     4  which part of its commit it is, from 0
     4  how many parts the commit has
        that part of the compressed commit
"""

import math
import shutil
import struct
import time
from pathlib import Path

import msgspec
import zstandard
from msgspec import structs

from monitor.join.state import MATCHES, JoinState
from monitor.join.stats import JoinStats
from monitor.join.store import Changes
from monitor.kafka.protocols import KafkaFailure, KeyedValue, Partition
from monitor.storage.rocks import RocksStore, StoreCorrupt
from monitor.stored.join import StoredArrivals, StoredJoin, StoredJoinStats

FORMAT = 1
BEGIN_AGAIN = "Begin again with another tally_topic and group_id, and a new state_dir for `run`."
_MAGIC = b"f1mon changelog"
_PREFIX = struct.Struct(f">{len(_MAGIC)}sHQII")
_POSITION = b"position"
_SAVE_SECONDS, _TOMBSTONES_AT_ONCE, _BUFFER_MIB = 5.0, 1000, 8

Spans = dict[bytes, dict[int, tuple[int, int]]]
"""By each queue's prefix, its chunks."""


class Summary(msgspec.Struct):
    """What a partition knows beside its store and queues. Its field names are on the wire."""

    partitions: int = 0
    offset: int | None = None
    """The first of the shuffle partition that has not been joined."""
    tallies: int = 0
    latest: float = -math.inf
    """The latest time that any event has had."""
    sources_reached: float = -math.inf
    waits: list[tuple[float, bytes]] = []
    horizons: dict[str, float] = {}
    held: StoredJoinStats = msgspec.field(default_factory=lambda: JoinStats().dump())
    first_records: dict[int, int] = {}
    """By the hour that `latest` was in: the first record that wrote to the store then."""
    obsolete_before: int = 0
    """Earlier records have their tombstones."""


class Commit(msgspec.Struct):
    summary: Summary
    changes: Changes
    spans: dict[bytes, dict[int, tuple[int, int] | None]]
    """Those that changed. None is for one that is gone."""
    keeps_first_records: bool = False
    """They are as before, and so left out of the summary. Most commits are little else."""
    salvaged_from: int | None = None
    """Records were lost, and this commit makes a sound join of those from this number on."""


class _Position(msgspec.Struct):
    topic_id: str | None
    offset: int = 0
    """No later than that of the next record."""
    next_record: int = 0
    summary: Summary = msgspec.field(default_factory=Summary)
    spans: Spans = {}
    whole_from: int = 0
    """The copy has had every record from this one on, and nothing of earlier ones."""
    lost_until: float = math.inf
    """No event of those earlier records has a later time."""
    is_checked: bool = False
    """It was found whole, and has met no gap or salvage since."""


class LocalCopy:
    def __init__(self, path: Path, partition: Partition, topic_id: str | None) -> None:
        """Raises OSError. A copy that is damaged, or of another topic, starts empty."""
        self._path, self._partition = path, partition
        self._parts: list[bytes] = []
        self._saved_at = time.monotonic()
        try:
            self.store = RocksStore(path, _BUFFER_MIB)
            [saved] = self.store.get_many([_POSITION])
        except StoreCorrupt:
            shutil.rmtree(path)
            self.store, saved = RocksStore(path, _BUFFER_MIB), None
        self.position = (
            msgspec.msgpack.decode(saved, type=_Position) if saved else _Position(topic_id)
        )
        if not saved or self.position.topic_id != topic_id:
            self._start_afresh(_Position(topic_id))

    def _start_afresh(self, position: _Position) -> None:
        self.store.close()
        shutil.rmtree(self._path)
        self.store, self.position, self._parts = RocksStore(self._path, _BUFFER_MIB), position, []

    def _skip_to(self, record: int) -> None:
        self._start_afresh(_Position(self.position.topic_id, next_record=record, whole_from=record))

    def state(self) -> JoinState:
        summary, spans = self.position.summary, self.position.spans
        arrivals = [
            StoredArrivals(wait, prefix, spans.get(prefix, {})) for wait, prefix in summary.waits
        ]
        stored = StoredJoin(arrivals, spans.get(MATCHES, {}), summary.horizons, summary.held)
        return JoinState.load(stored)

    def follow(self, value: object, offset: int) -> None:
        """Takes the changelog's next record."""
        if (
            not isinstance(value, bytes)
            or len(value) < _PREFIX.size
            or not value.startswith(_MAGIC)
        ):
            return
        _, written_as, number, part, parts = _PREFIX.unpack_from(value)
        if written_as != FORMAT:
            raise KafkaFailure(f"The changelog has format {written_as}. Upgrade this worker.")
        if number < self.position.next_record:
            return
        if number > self.position.next_record + len(self._parts):
            self._skip_to(number - part + parts if part else number)
            if part:
                return
        self._parts.append(value[_PREFIX.size :])
        if len(self._parts) == parts:
            data, self._parts = b"".join(self._parts), []
            topic, partition = self._partition
            try:
                commit = msgspec.msgpack.decode(zstandard.decompress(data), type=Commit)
            except (zstandard.ZstdError, msgspec.DecodeError):
                raise KafkaFailure(
                    f"Topic {topic} is damaged at offset {offset} of partition {partition}, so the "
                    f"join cannot be rebuilt. {BEGIN_AGAIN}"
                ) from None
            if commit.salvaged_from and commit.salvaged_from > self.position.whole_from:
                # This copy has ids that the join has given up, and no queue would let them go.
                self._skip_to(commit.salvaged_from)
                raise KafkaFailure(
                    f"Partition {partition} of the join lost records, and is rebuilt without them."
                )
            self.apply(commit, parts, offset + 1)

    def apply(self, commit: Commit, records: int, next_offset: int) -> None:
        self.store.apply(commit.changes)
        position = self.position
        for prefix, changed in commit.spans.items():
            spans = position.spans.setdefault(prefix, {})
            for minute, span in changed.items():
                if span is None:
                    spans.pop(minute, None)
                else:
                    spans[minute] = span
        if commit.keeps_first_records:
            commit.summary.first_records = position.summary.first_records
        position.summary, position.offset = commit.summary, max(position.offset, next_offset)
        position.is_checked &= commit.salvaged_from is None
        if position.next_record == position.whole_from:
            position.lost_until = commit.summary.latest
        position.next_record += records
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        self.store.apply({_POSITION: msgspec.msgpack.encode(self.position)})
        self._saved_at = time.monotonic()

    def commit_of(
        self, summary: Summary, state: JoinState, changes: Changes, *, is_salvaged: bool = False
    ) -> Commit:
        """What takes this copy to `state`. It fills in the rest of `summary`."""
        old, number = self.position.summary, self.position.next_record
        salvaged_from = self.position.whole_from if is_salvaged else None
        if salvaged_from is not None:
            # The loss may have taken `first_records`, so all that is left counts as in use.
            first = max(salvaged_from, old.obsolete_before)
            summary.first_records = {int(summary.latest // 3600): first}
            old = structs.replace(old, first_records=summary.first_records, obsolete_before=first)
        summary.waits = [(wait, queue.prefix) for wait, queue in state.arrivals]
        summary.horizons, summary.held = state.horizons, state.stats.held().dump()
        queues = state.queues
        spans: dict[bytes, dict[int, tuple[int, int] | None]] = {}
        if changes:
            summary.first_records = {int(summary.latest // 3600): number} | old.first_records
            now: Spans = {prefix: {} for prefix in self.position.spans}
            now |= {queue.prefix: dict(queue.chunks) for queue in queues}
            for prefix, chunks in now.items():
                before = self.position.spans.get(prefix, {})
                spans[prefix] = dict.fromkeys(before.keys() - chunks.keys())
                spans[prefix].update(chunks.items() - before.items())
            # Whatever is in use has a place in a queue, under a minute no later than its events.
            oldest = min((min(queue.chunks) for queue in queues if queue.chunks), default=math.inf)
            in_use = summary.first_records.items()
            summary.first_records = {hour: at for hour, at in in_use if (hour + 1) * 60 > oldest}
        needed = min(summary.first_records.values(), default=number)
        summary.obsolete_before = min(needed, old.obsolete_before + _TOMBSTONES_AT_ONCE)
        if is_same := not is_salvaged and summary.first_records == old.first_records:
            summary.first_records = {}
        return Commit(summary, changes, spans, is_same, salvaged_from)

    def records_of(self, commit: Commit, limit: int) -> tuple[list[KeyedValue], list[KeyedValue]]:
        """Its own records, and the tombstones that follow them."""
        compressor = zstandard.ZstdCompressor(1, write_checksum=True)
        data = compressor.compress(msgspec.msgpack.encode(commit))
        starts = range(0, len(data), room := limit - _PREFIX.size)
        records = []
        for part, start in enumerate(starts):
            number = self.position.next_record + part
            prefix = _PREFIX.pack(_MAGIC, FORMAT, number, part, len(starts))
            records.append(
                KeyedValue(b"%d" % number, prefix + data[start : start + room], *self._partition)
            )
        first = max(self.position.summary.obsolete_before, commit.salvaged_from or 0)
        obsolete = range(first, commit.summary.obsolete_before)
        return records, [KeyedValue(b"%d" % number, None, *self._partition) for number in obsolete]
