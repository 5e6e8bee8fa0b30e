"""The partitions that a worker has just now, and what it has read of them since its last commit."""

import math
import time
from collections.abc import Mapping

from msgspec import structs

from monitor.events.batch import Batch
from monitor.kafka.reader import Partition, Reader
from monitor.kafka.tally_message import Header
from monitor.pipeline import Intake
from monitor.service.agreement import digest
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.track.progress import Sources
from monitor.workers.stretch import Parcel, Stretch

HEARTBEAT_SECONDS = 2.0
# Bounds on what is held until a commit.
_MOST_MESSAGES, _MOST_BYTES = 150_000, 64 << 20


class Share:
    def __init__(
        self,
        settings: Settings,
        reader: Reader,
        partitions: frozenset[Partition],
        committed: Mapping[Partition, int],
    ) -> None:
        self.partitions = partitions
        self._settings, self._reader, self._tasks = settings, reader, Tasks(settings)
        self._intakes = {partition: Intake(settings, self._tasks) for partition in partitions}
        self._digests = {topic: digest(settings, topic) for topic in {t for t, _ in partitions}}
        self._sources = Sources(settings.max_skew, event_clock=True)
        self._sent: dict[Partition, Header] = {}
        self._held_messages = self._held_bytes = 0
        reader.offsets.clear()
        reader.offsets.update(committed)
        reader.jumps.clear()
        reader.restrict(partitions)
        self._open = {partition: self._begin(partition, at) for partition, at in committed.items()}
        self._closed: list[Stretch] = []

    @property
    def is_full(self) -> bool:
        return self._held_messages >= _MOST_MESSAGES or self._held_bytes >= _MOST_BYTES

    def read(self, timeout: float) -> None:
        batches, now = self._reader.poll(timeout), time.time()
        while self._reader.jumps:
            self._jump(*self._reader.jumps.popitem())
        for batch in batches:
            partition = batch.source, batch.partition or 0
            decoded = self._open[partition].add(batch, now)
            self._sources.observe(partition, decoded.events.time, now)
            self._held_messages += len(batch.messages)
            self._held_bytes += _size(batch)
        for partition, stretch in self._open.items():
            offset = self._reader.offsets.get(partition, stretch.header.next)
            if offset != stretch.header.next:
                stretch.header = structs.replace(stretch.header, next=offset)

    def pack(self, limit: int) -> tuple[Parcel, dict[Partition, int]]:
        """All that was read, with a heartbeat for partitions that are due one."""
        parcel, offsets, now = Parcel(), {}, time.time()
        ended, known = self._reader.at_end(), self._reader.lag()
        for stretch in self._closed:
            stretch.pack(limit, parcel)
            offsets[stretch.header.topic, stretch.header.partition] = stretch.header.next
        for partition, stretch in self._open.items():
            reached = self._sources.reached(partition)
            header = stretch.header = structs.replace(
                stretch.header,
                reached=reached if math.isfinite(reached) else None,
                at_end=partition in ended,
                written=now,
            )
            # A deleted topic takes no commit.
            if partition in known and (partition in offsets or self._is_news(partition, header)):
                stretch.pack(limit, parcel)
                offsets[partition], self._sent[partition] = header.next, header
                self._open[partition] = self._begin(partition, header.next)
        self._closed, self._held_messages, self._held_bytes = [], 0, 0
        return parcel, offsets

    def _is_news(self, partition: Partition, header: Header) -> bool:
        last = self._sent.get(partition)
        return (
            last is None
            or (last.next, last.at_end) != (header.next, header.at_end)
            or header.first != header.next
            or abs(header.written - last.written) >= HEARTBEAT_SECONDS
        )

    def _jump(self, partition: Partition, offset: int) -> None:
        """A range never spans offsets that were not there to be read, so `run` sees the gap."""
        # What was read before the jump stays in the intake that has it.
        self._intakes[partition] = Intake(self._settings, self._tasks)
        new = self._begin(partition, offset)
        if old := self._open.get(partition):
            self._closed.append(old)
            if old.header.topic_id == new.header.topic_id and offset < old.header.next:
                new.header = structs.replace(new.header, cut_from=old.header.next)
        self._open[partition] = new

    def _begin(self, partition: Partition, offset: int) -> Stretch:
        topic, number = partition
        header = Header(
            digest=self._digests[topic],
            topic=topic,
            topic_id=self._reader.topic_ids.get(topic),
            partition=number,
            partitions=max(number + 1, self._reader.partition_count(topic)),
            first=offset,
            next=offset,
            reached=None,
            at_end=False,
            written=time.time(),
        )
        return Stretch(self._intakes[partition], header)


def _size(batch: Batch) -> int:
    """From a sample. A message that was decoded from Avro is weighed as it was stored."""
    count = len(batch.messages)
    some = range(0, count, count // 4 + 1)
    return sum(len(batch.record(index).value or b"") for index in some) * count // len(some)
