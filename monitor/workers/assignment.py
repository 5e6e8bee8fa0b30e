"""The partitions that a worker has just now, and what it has read of them since its last commit.

Each partition that has been read has one open range, which begins where its last packed range
ended. A range never spans a jump in the offsets. After a rebalance or a failure the whole
assignment is thrown away, with all that it has not committed.
"""

import math
from collections.abc import Mapping
from itertools import chain

from msgspec import structs

from monitor.events.batch import Batch, Reason
from monitor.events.columns import Events
from monitor.events.embeddings import NeighborsOf
from monitor.health import RecentReject
from monitor.kafka.batches import partition_of
from monitor.kafka.protocols import Partition
from monitor.kafka.reader import TopicReader
from monitor.kafka.shuffle_message import Progress
from monitor.kafka.tally_message import TallyHeader, time_or_none
from monitor.pipeline import Aggregator
from monitor.service.clock import CheckedClock
from monitor.service.config_fingerprint import DIGEST_VERSION, config_fingerprint
from monitor.service.live import in_parts
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.tasks.tallier import events_by_model
from monitor.track.watermarks import Watermarks
from monitor.workers.offset_range import OffsetRange, TransactionBatch
from monitor.workers.shuffle import Shuffle

HEARTBEAT_SECONDS, _PROGRESS_SECONDS = 2.0, 1.0
# Bounds on what is held until a commit.
_MOST_MESSAGES, _MOST_BYTES, _MOST_WORK = 150_000, 64 << 20, 4_000_000


class Assignment:
    """Reads some partitions into ranges, and packs those for one transaction at a time."""

    def __init__(
        self,
        settings: Settings,
        reader: TopicReader,
        partitions: frozenset[Partition],
        committed: Mapping[Partition, int],
        clock: CheckedClock,
        neighbors_of: NeighborsOf,
        shuffle: Shuffle | None = None,
    ) -> None:
        self._neighbors_of = neighbors_of
        self._clock = clock
        self._shuffle, self._shuffled_at = shuffle, -math.inf
        self.partitions = partitions
        self._settings, self._reader, self._tasks = settings, reader, Tasks(settings)
        self._aggregators = {partition: self._new_aggregator() for partition in partitions}
        topics = {partition.topic for partition in partitions}
        self._fingerprints = {topic: config_fingerprint(settings, topic) for topic in topics}
        self._watermarks = Watermarks(settings.max_skew, event_clock=True)
        self._sent: dict[Partition, TallyHeader] = {}
        self._held_messages = self._held_bytes = self._packed_work = 0
        reader.offsets.clear()
        reader.offsets.update(committed)
        reader.jumps.clear()
        reader.restrict(partitions)
        self._open = {partition: self._begin(partition, at) for partition, at in committed.items()}
        self._closed: list[OffsetRange] = []

    def _new_aggregator(self) -> Aggregator:
        return Aggregator(self._settings, self._tasks, neighbors_of=self._neighbors_of)

    @property
    def is_full(self) -> bool:
        is_wide = self._work() - self._packed_work >= _MOST_WORK
        return is_wide or self._held_messages >= _MOST_MESSAGES or self._held_bytes >= _MOST_BYTES

    def _work(self) -> int:
        return sum(aggregator.total_work for aggregator in self._aggregators.values())

    def read(self, timeout: float) -> bool:
        """Returns whether anything came."""
        batches, now = self._reader.poll(timeout), self._clock.now()
        while self._reader.jumps:
            self._jump(*self._reader.jumps.popitem())
        for batch in chain.from_iterable(map(in_parts, batches)):
            partition = partition_of(batch)
            decoded = self._open[partition].add(batch, now, self._clock.leeway)
            self._watermarks.observe(partition, decoded.events.time, now)
            self._clock.witness(decoded.events.time, now)
            if self._shuffle is not None:
                self._send_on(self._shuffle, partition, decoded.events)
            self._held_messages += len(batch.messages)
            self._held_bytes += _size(batch)
        for partition, offset_range in self._open.items():
            offset = self._reader.offsets.get(partition, offset_range.header.next)
            if offset != offset_range.header.next:
                offset_range.header = structs.replace(offset_range.header, next=offset)
        return bool(batches)

    def _send_on(self, shuffle: Shuffle, partition: Partition, events: Events) -> None:
        shuffle.add(events)
        if events.features is not None:
            names = self._aggregators[partition].feature_names
            for model in events_by_model(events.model):
                shuffle.feature_names.setdefault(model, {}).update(names.of(model))

    def _pack_shuffle(self, shuffle: Shuffle, limit: int, transaction: TransactionBatch) -> None:
        now, ended = self._clock.now(), self._reader.at_end()
        if not self._open or (not shuffle and abs(now - self._shuffled_at) < _PROGRESS_SECONDS):
            return
        # The join expires ids by this time.
        certain = now - self._clock.doubt
        self._shuffled_at, progress = now, []
        for partition in self._open:
            reached = time_or_none(self._watermarks.reached(partition))
            at_end = partition in ended and self._watermarks.has_settled(partition, now)
            progress.append(Progress(partition, reached, at_end, certain))
        transaction.messages += shuffle.messages(progress, limit)
        if shuffle.too_large:
            detail = "the event is too large for the shuffle topic"
            # Through a range that has read something, so that its tally is written.
            busy = max(
                self._open, key=lambda p: self._open[p].header.next - self._open[p].header.first
            )
            for _ in range(shuffle.too_large):
                self._aggregators[busy].reject(
                    RecentReject(now, Reason.TOO_LARGE, shuffle.topic, detail)
                )
            shuffle.too_large = 0

    def pack(self, limit: int) -> tuple[TransactionBatch, dict[Partition, int]]:
        """All that was read, with a heartbeat for partitions that are due one."""
        transaction, offsets, now = TransactionBatch(), {}, self._clock.now()
        ended, known = self._reader.at_end(), self._reader.lag()
        if self._shuffle is not None:
            self._pack_shuffle(self._shuffle, limit, transaction)
        for offset_range in self._closed:
            offset_range.pack(limit, transaction)
            offsets[offset_range.header.input_partition] = offset_range.header.next
        for partition, offset_range in self._open.items():
            header = offset_range.header = structs.replace(
                offset_range.header,
                reached=time_or_none(self._watermarks.reached(partition)),
                at_end=partition in ended,
                written=now,
            )
            # A deleted topic takes no commit.
            if partition in known and (partition in offsets or self._is_news(partition, header)):
                offset_range.pack(limit, transaction)
                offsets[partition], self._sent[partition] = header.next, header
                self._open[partition] = self._begin(partition, header.next)
        if transaction.messages and self._shuffle is not None:
            # Offsets are what the group fences, so even a report of progress goes with some.
            offsets |= {p: span.header.next for p, span in self._open.items() if p in known}
        self._closed, self._held_messages, self._held_bytes = [], 0, 0
        self._packed_work = self._work()
        return transaction, offsets

    def _is_news(self, partition: Partition, header: TallyHeader) -> bool:
        last = self._sent.get(partition)
        return (
            last is None
            or (last.next, last.at_end) != (header.next, header.at_end)
            or header.first != header.next
            or abs(header.written - last.written) >= HEARTBEAT_SECONDS
        )

    def _jump(self, partition: Partition, offset: int) -> None:
        """A range never spans offsets that were not there to be read, so `run` sees the gap."""
        # What was read before the jump stays in the aggregator that has it.
        self._aggregators[partition] = self._new_aggregator()
        new = self._begin(partition, offset)
        if old := self._open.get(partition):
            self._closed.append(old)
            if old.header.topic_id == new.header.topic_id and offset < old.header.next:
                new.header = structs.replace(new.header, cut_from=old.header.next)
        self._open[partition] = new

    def _begin(self, partition: Partition, offset: int) -> OffsetRange:
        topic, number = partition
        header = TallyHeader(
            digest=self._fingerprints[topic],
            digest_version=DIGEST_VERSION,
            topic=topic,
            topic_id=self._reader.topic_ids.get(topic),
            partition=number,
            partitions=max(number + 1, self._reader.partition_count(topic)),
            first=offset,
            next=offset,
            reached=None,
            at_end=False,
            written=self._clock.now(),
        )
        return OffsetRange(
            self._aggregators[partition], header, tallies_events=self._shuffle is None
        )


def _size(batch: Batch) -> int:
    """From a sample. A message that was decoded by a schema is weighed as it was stored."""
    count = len(batch.messages)
    some = range(0, count, count // 4 + 1)
    return sum(len(batch.record(index).value or b"") for index in some) * count // len(some)
