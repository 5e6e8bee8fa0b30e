"""Sums each offset of the input once, from whatever ranges the workers have written.

`Reader.offsets` holds each partition's first offset that is not counted, exactly as when `run`
reads events. A range that begins there is summed, and one that ends by there is skipped. Any
other offsets, in a hole or in a range that straddles that point, are read from the input itself.
"""

import time
from collections import defaultdict, deque
from typing import NamedTuple

from monitor.kafka import tally_counts
from monitor.kafka.batches import before
from monitor.kafka.reader import Partition, Reader
from monitor.kafka.tally_message import Header, Unusable
from monitor.service.crew import Crew
from monitor.service.live import Live


class Arrived(NamedTuple):
    header: Header
    counts: bytes
    partition: Partition
    offset: int
    """Its place in the tally topic."""
    read_at: float


class Ranges:
    def __init__(self, live: Live, events: Reader, crew: Crew) -> None:
        self.waiting: dict[Partition, deque[Arrived]] = defaultdict(deque)
        self.waiting_bytes = 0
        self.holes: dict[Partition, int] = {}
        """Partitions whose events are being read, and up to which offset."""
        self._live, self._events, self._crew = live, events, crew
        self._intake = live.pipeline.intake
        events.restrict(())

    def add(self, arrived: Arrived) -> None:
        self.waiting[arrived.header.topic, arrived.header.partition].append(arrived)
        self.waiting_bytes += _weight(arrived)

    def advance(self, timeout: float) -> None:
        self._read_holes(timeout)
        # In turns, so that no partition's counts wait long for another's minutes to close.
        ready = [partition for partition in self.waiting if partition not in self.holes]
        while ready and not self._live.is_full:
            ready = [partition for partition in ready if self._take_next(partition)]
        self._events.restrict(self.holes)

    def _read_holes(self, timeout: float) -> None:
        events, ids = self._events, dict(self._events.topic_ids)
        batches, now = events.poll(timeout), time.time()
        for batch in batches:
            self._live.feed(before(batch, self.holes[batch.source, batch.partition or 0]), now)
        for partition, end in list(self.holes.items()):
            if ids.get(partition[0]) not in (None, events.topic_ids.get(partition[0])):
                del self.holes[partition]  # It was a hole in a topic that is gone.
            elif events.offsets.get(partition, -1) >= end:
                events.offsets[partition] = self.holes.pop(partition)

    def _take_next(self, partition: Partition) -> bool:
        """Whether there may be more to take just now."""
        queue = self.waiting[partition]
        if not self._settle(partition, queue[0]):
            return False
        self.waiting_bytes -= _weight(queue.popleft())
        if not queue:
            del self.waiting[partition]
        return bool(queue)

    def _settle(self, partition: Partition, arrived: Arrived) -> bool:
        """False while the range has to wait."""
        events, header = self._events, arrived.header
        span, known_id = events.spans().get(partition), events.topic_ids.get(header.topic)
        is_other_topic = None not in (known_id, header.topic_id) and known_id != header.topic_id
        if is_other_topic or (span is None and partition not in events.offsets):
            if events.surveyed_at <= arrived.read_at:
                return False  # The worker may know of a change that is not known here yet.
            if is_other_topic:
                return True
        start = min(header.first, span.first) if span else header.first
        offset = events.offsets.setdefault(partition, start)
        where = f"topic {header.topic} partition {header.partition}"
        if offset == header.cut_from:
            events.gap(f"The log of {where} was cut back from offset {offset} to {header.first}.")
            offset = header.first
        if offset != header.first and offset < header.next:
            end = header.first if offset < header.first else header.next
            if span is None:
                if events.surveyed_at <= arrived.read_at or partition in events.lag():
                    return False
            elif span.start < end:
                self.holes[partition] = end
                return False
            events.gap(f"Offsets {offset} to {end - 1} of {where} were deleted uncounted.")
            offset = events.offsets[partition] = end
        if offset == header.first and not self._sum(partition, arrived):
            return True
        self._crew.heard(partition, header)
        return True

    def _sum(self, partition: Partition, arrived: Arrived) -> bool:
        try:
            tally, recent_rejects = tally_counts.decode(arrived.counts)
        except Unusable as fault:
            self._crew.refuse(arrived.partition, arrived.offset, fault)
            return False
        self._intake.add_tally(tally)
        self._intake.recent_rejects.extend(recent_rejects)
        self._events.offsets[partition] = arrived.header.next
        if tally.models and arrived.header.reached is not None:
            self._live.sources.reach(partition, arrived.header.reached, time.time())
        return True


def _weight(arrived: Arrived) -> int:
    return len(arrived.counts) + 600
