"""The partitions of the shuffle topic that a worker has just now.

A partition is first rebuilt: its local copy follows the changelog until it has the offset that the
group has committed. Only then is it read and joined. Other partitions go on meanwhile.
"""

import logging
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from monitor.kafka.batches import partition_of
from monitor.kafka.protocols import KafkaFailure, Partition
from monitor.kafka.reader import TopicReader
from monitor.kafka.shuffle_message import Progress
from monitor.kafka.tally_message import TallyHeader, time_or_none
from monitor.service.config_fingerprint import DIGEST_VERSION, config_fingerprint
from monitor.settings import KafkaSettings, Settings
from monitor.tasks import Tasks
from monitor.workers.changelog import BEGIN_AGAIN, LocalCopy
from monitor.workers.join_partition import JoinPartition
from monitor.workers.offset_range import TransactionBatch
from monitor.workers.shuffle import Shuffle

log = logging.getLogger(__name__)
_MOST_EVENTS = 100_000
_STUCK_SECONDS = 60.0
_LOST_OFFSETS = (
    "The join has counted events, but the workers' group has no offsets, so they would count "
    f"twice. Set kafka.group_id back, unless its offsets have expired. If so: {BEGIN_AGAIN}"
)


class JoinStage:
    def __init__(
        self,
        settings: Settings,
        kafka: KafkaSettings,
        reader: TopicReader,
        folder: Path,
        committed: Mapping[int, int | None],
    ) -> None:
        """`reader` has both of the join's topics, and `committed` each partition's offset."""
        self._settings, self._kafka, self._reader, self._folder = settings, kafka, reader, folder
        self._tasks, self._committed = Tasks(settings), committed
        self._copies: dict[int, LocalCopy] = {}
        self._ready: dict[int, JoinPartition] = {}
        self._began = self._last_record = time.monotonic()
        self._changelog_ends: dict[int, int] = {}
        sources = [settings.source(topic) for topic in kafka.topics]
        self._has_aliases = any(
            source.envelope == "kserve" or source.fields.alias for source in sources
        )
        reader.restrict(())
        reader.offsets.clear()
        reader.jumps.clear()

    @property
    def is_full(self) -> bool:
        return sum(join.held_events for join in self._ready.values()) >= _MOST_EVENTS

    @property
    def rebuilding(self) -> int:
        return len(self._committed) - len(self._ready)

    @property
    def problem(self) -> str | None:
        if not self.rebuilding or time.monotonic() - self._last_record < _STUCK_SECONDS:
            return None
        return (
            f"The join cannot be rebuilt, because topic {self._kafka.changelog_topic} lacks what "
            f"was committed. {BEGIN_AGAIN}"
        )

    def read(self, timeout: float) -> bool:
        """Returns whether anything came."""
        if self.rebuilding and self._reader.metadata_at > self._began:
            self._advance_rebuilds()
        batches = self._reader.poll(timeout)
        for batch in batches:
            topic, number = partition_of(batch)
            if topic == self._kafka.shuffle_topic:
                self._ready[number].add(batch, self._reader.report_gap)
                continue
            self._last_record = time.monotonic()
            for index, value in enumerate(batch.messages):
                self._copies[number].follow(value, batch.record(index).position)
        return bool(batches)

    def _advance_rebuilds(self) -> None:
        reader, wanted = self._reader, []
        for number, committed in self._committed.items():
            changelog = Partition(self._kafka.changelog_topic, number)
            shuffle = Partition(self._kafka.shuffle_topic, number)
            if number not in self._copies and changelog in reader.bounds():
                topic_id = reader.topic_ids.get(changelog.topic)
                copy = self._copies[number] = LocalCopy(
                    self._folder / str(number), changelog, topic_id
                )
                reader.offsets[changelog] = max(
                    copy.position.offset, reader.bounds()[changelog].start
                )
            if number in self._copies and number not in self._ready:
                offset, bounds = (
                    self._copies[number].position.summary.offset,
                    reader.bounds().get(changelog),
                )
                if committed is None:
                    is_rebuilt = bounds is not None and reader.offsets[changelog] >= bounds.end
                else:
                    is_rebuilt = offset is not None and offset >= committed
                if is_rebuilt and committed is None and offset is not None:
                    raise KafkaFailure(_LOST_OFFSETS)
                if is_rebuilt:
                    self._start(shuffle, offset)
            if number in self._copies:
                wanted.append(shuffle if number in self._ready else changelog)
        reader.restrict(wanted)

    def _start(self, shuffle: Partition, offset: int | None) -> None:
        header = TallyHeader(
            digest=config_fingerprint(self._settings, self._kafka.topics[0]),
            digest_version=DIGEST_VERSION,
            topic=shuffle.topic,
            topic_id=self._reader.topic_ids.get(self._kafka.changelog_topic),
            partition=shuffle.number,
            partitions=self._kafka.join_partitions,
            first=0,
            next=0,
            reached=None,
            at_end=False,
            written=0,
        )
        copy = self._copies[shuffle.number]
        self._ready[shuffle.number] = JoinPartition(self._settings, self._tasks, copy, header)
        for gap in self._ready[shuffle.number].gaps:
            self._reader.report_gap(gap)
        if offset is not None:
            self._reader.offsets[shuffle] = offset
            seconds = time.monotonic() - self._began
            log.info("Partition %d of the join is ready after %.1f s", shuffle.number, seconds)

    def pack(
        self, inputs: Collection[Partition], limit: int, transaction: TransactionBatch
    ) -> dict[Partition, int]:
        """Returns the offsets to commit. Each commit of a partition moves its offset on."""
        kafka, offsets, progress = self._kafka, {}, []
        shuffle, sources = Shuffle(kafka.shuffle_topic, kafka.join_partitions), list(inputs)
        if self._has_aliases and inputs:
            # Another partition may still have an alias's label to pass on.
            sources += [Partition(kafka.shuffle_topic, n) for n in range(kafka.join_partitions)]
        for number, join in self._ready.items():
            if join.has_news:
                partition = Partition(kafka.shuffle_topic, number)
                offset = offsets[partition] = self._reader.offsets[partition]
                joined = self._copies[number].position.summary.offset or 0
                if (resumed := self._reader.jumps.pop(partition, 0)) > joined:
                    join.gaps.append(
                        f"Offsets {joined} to {resumed - 1} of topic {partition.topic} partition "
                        f"{number} were deleted before they were joined."
                    )
                transaction.messages += join.pack(offset, sources, shuffle, limit)
                reached = time_or_none(join.claims.watermark(inputs))
                progress.append(Progress(partition, reached, False, time.time()))
        if self._has_aliases:
            transaction.messages += shuffle.messages(progress, limit)
        ends = self._reader.bounds().items()
        self._changelog_ends = {
            p.number: at.end for p, at in ends if p.topic == kafka.changelog_topic
        }
        return offsets

    def committed(self) -> None:
        for number, join in self._ready.items():
            join.committed(self._changelog_ends.get(number, 0))

    def close(self, *, is_damaged: bool = False) -> None:
        self._reader.restrict(())
        for number, copy in self._copies.items():
            with suppress(OSError):  # The changelog has whatever the copy lacks.
                copy.save()
            with suppress(OSError):
                copy.store.close()
            if is_damaged:
                shutil.rmtree(self._folder / str(number), ignore_errors=True)
