"""Sums each tally of the workers' join once, by its number within its partition.

Unlike a range of the input, such a tally cannot be made again from the events. So one that is
missing is reported as a gap, and one from other settings is summed, with a warning.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from monitor.kafka import joined_tally
from monitor.kafka.protocols import Partition
from monitor.kafka.tally_message import Unusable
from monitor.names import printable
from monitor.service.live import Live
from monitor.service.ranges import ReceivedTally
from monitor.service.worker_health import PATIENCE_SECONDS, WorkerHealth
from monitor.settings import KafkaSettings
from monitor.storage.checkpoint import Offsets


class JoinedTallies:
    def __init__(
        self,
        live: Live,
        kafka: KafkaSettings,
        saved: Offsets,
        workers: WorkerHealth,
        report_gap: Callable[[str], None],
    ) -> None:
        self._live, self._workers, self._report_gap = live, workers, report_gap
        self.topic = kafka.shuffle_topic
        self._partitions = [Partition(self.topic, n) for n in range(kafka.join_partitions)]
        self._next = dict(saved.next.get(self.topic, {}))
        self._topic_id = saved.topic_ids.get(self.topic)
        self.parts: dict[int, list[ReceivedTally]] = defaultdict(list)
        """Of tallies whose last part has not been read."""
        self._started = time.monotonic()
        self._current_at: dict[Partition, float] = {}

    def add(self, received: ReceivedTally) -> None:
        header, number = received.header, received.header.partition
        if header.topic_id != self._topic_id:
            if self._topic_id and header.topic_id:
                self._report_gap(
                    "The workers' join has begun again, so events may count twice. Start `run` "
                    "with a new state_dir."
                )
            self._topic_id, self._next = header.topic_id, {}
        expected = self._next.get(number, header.first)
        if header.first < expected:
            return
        self.parts[number].append(received)
        if header.next == header.first:
            return
        parts = [
            part.counts for part in self.parts.pop(number) if part.header.first == header.first
        ]
        try:
            tally, stats = joined_tally.decode(parts)
        except Unusable as fault:
            self._workers.refuse(received.tally_partition, received.tally_offset, fault)
            return
        if header.first > expected:
            self._report_gap(
                f"Tallies {expected} to {header.first - 1} of partition {number} of the join were "
                "lost, and with them their counts."
            )
        for gap in header.gaps:
            self._report_gap(printable(gap))
        self._next[number] = header.next
        self._live.pipeline.add_joined(number, tally, stats)
        if header.reached is not None:
            self._live.reach(header.input_partition, header.reached)
        if header.at_end and self._live.now() - header.written < PATIENCE_SECONDS:
            self._current_at[header.input_partition] = time.monotonic()

    def at_end(self) -> dict[Hashable, bool]:
        """Never, since each partition's watermark already allows for idle sources."""
        return dict.fromkeys(self._partitions, False)

    @property
    def has_caught_up(self) -> bool:
        return self._current_at.keys() >= set(self._partitions)

    def shortfalls(self) -> Iterator[str]:
        oldest = time.monotonic() - PATIENCE_SECONDS
        if late := sum(self._current_at.get(p, self._started) < oldest for p in self._partitions):
            yield (
                f"The workers' join is behind on {late} of its {len(self._partitions)} partitions. "
                "Windows are incomplete, and detectors wait."
            )

    def save_in(self, offsets: Offsets) -> None:
        offsets.next[self.topic] = dict(self._next)
        if self._topic_id:
            offsets.topic_ids[self.topic] = self._topic_id
