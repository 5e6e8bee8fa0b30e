"""A worker's loop. Whatever goes wrong, it drops what it has not committed and reads it again.

1. The group assigns partitions.
2. The group's offsets say where to resume, once earlier transactions have ended.
3. Tallies and offsets commit as one, and only if the assignment of step 1 still stands.
   With `join`, that transaction also has the shuffled events and the join's changelog.
4. Dead letters and counters follow the commit, so work that is dropped leaves no trace.
"""

import logging
import time
import uuid
from contextlib import closing
from functools import partial
from threading import Event

from monitor.kafka.clients import join_group
from monitor.kafka.dead_letters import DeadLetters
from monitor.kafka.protocols import (
    BATCH_BYTES,
    GroupMember,
    KafkaFailure,
    MessageTooLarge,
    Partition,
)
from monitor.kafka.reader import TopicReader
from monitor.kafka.topics import BY_KEY, Cleanup, ensure_topic
from monitor.service.clock import CheckedClock
from monitor.service.engine import FLUSH_SECONDS
from monitor.service.readers import open_reader, rebuild_from
from monitor.service.rejects import RejectLog
from monitor.service.reloader import Reloader, Trial
from monitor.service.setup import Setup
from monitor.settings import KafkaSettings, Settings
from monitor.storage.checkpoint import Offsets
from monitor.storage.ownership import free_folder
from monitor.storage.rocks import StoreCorrupt
from monitor.track.reconcile import of_the_join
from monitor.workers.assignment import Assignment
from monitor.workers.join_stage import JoinStage
from monitor.workers.shuffle import Shuffle
from monitor.workers.status import WorkerStatus

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_START_OVER_SECONDS = 60.0
# Under a broker's default of 1 MiB. A topic that takes less says so, and then this is lowered.
# Its max.message.bytes may be as low as 16 KiB.
_MESSAGE_BYTES = 1_000_000
_DAY = 86_400
# It is read within seconds. The days are for workers that were stopped with some still unread.
_SHUFFLE_CLEANUP = Cleanup.by_age(7 * _DAY)


class Worker:
    """One `f1mon count` process."""

    def __init__(self, reloader: Reloader, kafka: KafkaSettings, topic: str) -> None:
        self._reloader, self._kafka, self._topic = reloader, kafka, topic
        settings = self._settings
        self._reader = open_reader(settings, kafka, kafka.topics, Offsets())
        self._reader.restrict(())
        self._join_reader: TopicReader | None = None
        self._stage: JoinStage | None = None
        if settings.join:
            self._folder = free_folder(settings.state_dir / "workers")
        self._dead_letters = DeadLetters(kafka)
        self._rejects = RejectLog()
        # Its partitions have a past, though it has seen no event yet.
        self._clock = CheckedClock(last_event=0)
        self._group: GroupMember | None = None
        self._assignment: Assignment | None = None
        self._partitions: frozenset[Partition] = frozenset()
        self._generation = 0
        self._limit = _MESSAGE_BYTES
        self._committed = self._worked = time.monotonic()
        self._logged: set[str] = set()
        self.status = WorkerStatus(reloader, self._reader, self._dead_letters)

    @property
    def _settings(self) -> Settings:
        return self._reloader.setup.settings

    def run(self, stop: Event) -> None:
        with closing(self._reader), closing(self._dead_letters):
            try:
                while not stop.is_set():
                    try:
                        self._step()
                    except KafkaFailure as failure:
                        self._fail(failure)
                        stop.wait(_RETRY_SECONDS)
                    except OSError as error:
                        self._let_go(is_damaged=isinstance(error, StoreCorrupt))
                        self._fail(KafkaFailure(f"Cannot keep the join on disk: {error}."))
                        stop.wait(_RETRY_SECONDS)
                    self._reloader.serve(self)
                    if self.status.is_stale:
                        self.publish()
            finally:
                self._let_go()
                if self._join_reader:
                    self._join_reader.close()
                self._rejects.summarize()
                if self._group:
                    self._group.close()

    def publish(self) -> None:
        self.status.publish(self._partitions, self._stage, self._join_reader)

    def try_out(self, setup: Setup) -> Trial:
        """Its only state is the join's. The next step resumes by the settings that are in force."""
        old, new = self._settings, setup.settings
        effects = []
        for name in dict.fromkeys(["", *old.models, *new.models]):
            subject = f"Model {name}" if name else "A model"
            for effect in of_the_join(name, old, new):
                effects.append(effect._replace(sentence=f"{subject} {effect.sentence}."))

        def commit() -> None:
            self._let_go()
            self._reader.read_as(new.topic_sources)

        return Trial(effects, commit)

    def _step(self) -> None:
        if self._group and time.monotonic() - self._worked > _START_OVER_SECONDS:
            # A new client reads its secrets again, and a deleted tally topic is made again.
            self._let_go()
            self._group.close()
            self._group = None
        if self._group is None and self._reader.connected:
            self._group, self._worked = self._join(), time.monotonic()
        if group := self._group:
            group.poll()
            if group.generation != self._generation:
                self._generation = group.generation
                self._let_go()
            if self._assignment is None and group.assigned is not None and self._reader.connected:
                self._resume(group)
        if group is None or self._assignment is None:
            self._reader.poll(_POLL_SECONDS)
            return
        has_joined = self._stage is not None and self._stage.read(0)
        self._assignment.read(0 if has_joined else _POLL_SECONDS)
        is_full = self._assignment.is_full or (self._stage is not None and self._stage.is_full)
        if is_full or time.monotonic() - self._committed >= FLUSH_SECONDS:
            self._commit(group, self._assignment)

    def _join(self) -> GroupMember:
        now = time.time()
        wall = self._settings.model_copy(update={"clock": "wall"})
        # In whole hours, so that advice stays the same while a reference period recedes.
        kept = round(now - rebuild_from(wall, now)) // 3600 * 3600 + _DAY
        # One that exists may have any number of partitions.
        self._ensure_topic(self._topic, 1, Cleanup.by_age(kept))
        kafka, name = self._kafka, f"{self._kafka.group_id}-count"
        if self._settings.join:
            self._prepare_join()
            kafka = kafka.model_copy(update={"topics": [*kafka.topics, kafka.shuffle_topic]})
        return join_group(kafka, name, f"{name}-{uuid.uuid4().hex}")

    def _prepare_join(self) -> None:
        kafka = self._kafka
        topics = {kafka.shuffle_topic: _SHUFFLE_CLEANUP, kafka.changelog_topic: BY_KEY}
        for topic, cleanup in topics.items():
            found = self._ensure_topic(topic, kafka.join_partitions, cleanup)
            if found != kafka.join_partitions:
                raise KafkaFailure(
                    f"Topic {topic} has {found} partitions, and kafka.join_partitions is "
                    f"{kafka.join_partitions}. They must be equal."
                )
        if self._join_reader is None:
            self._join_reader = TopicReader(kafka, list(topics), {}, since=0)
            self._join_reader.restrict(())

    def _ensure_topic(self, topic: str, partitions: int, cleanup: Cleanup) -> int:
        return ensure_topic(
            self._kafka, topic, partitions, cleanup, partial(self._log, logging.WARNING)
        )

    def _resume(self, group: GroupMember) -> None:
        kafka, committed, shuffle = self._kafka, group.resume(), None
        partitions = self._partitions = group.assigned or frozenset()
        inputs = frozenset(place for place in partitions if place.topic in kafka.topics)
        if self._join_reader:
            shuffle = Shuffle(kafka.shuffle_topic, kafka.join_partitions)
            joined = {place.number: committed.get(place) for place in sorted(partitions - inputs)}
            self._stage = JoinStage(self._settings, kafka, self._join_reader, self._folder, joined)
        offsets = {place: offset for place, offset in committed.items() if place in inputs}
        self._assignment = Assignment(
            self._settings,
            self._reader,
            inputs,
            offsets,
            self._clock,
            self._reloader.setup.baselines.neighbors,
            shuffle,
        )
        self._committed = time.monotonic()
        self.status.joined = True
        if not partitions:
            self.status.problem = None
        names = ", ".join(f"{topic}/{number}" for topic, number in sorted(partitions))
        self._log(logging.INFO, f"Counting {names or 'no partition for now'}")

    def _commit(self, group: GroupMember, assignment: Assignment) -> None:
        transaction, offsets = assignment.pack(self._limit)
        if self._stage:
            offsets |= self._stage.pack(list(self._reader.lag()), self._limit, transaction)
        if transaction.messages:
            try:
                group.commit(self._topic, transaction.messages, offsets)
            except KafkaFailure as failure:
                self.status.failed_commits += 1
                if isinstance(failure, MessageTooLarge):
                    largest = max(len(message.value or b"") for message in transaction.messages)
                    self._limit = max(largest // 2, BATCH_BYTES)
                raise
            if self._stage:
                self._stage.committed()
            self.status.add(transaction)
            self._logged.clear()
            for batch, rejects in transaction.rejected:
                self._rejects.note(batch, rejects)
                self._dead_letters.send(batch, rejects)
        self._committed = self._worked = time.monotonic()

    def _fail(self, failure: KafkaFailure) -> None:
        self._let_go()
        self.status.problem = str(failure)
        self._log(logging.WARNING, str(failure))

    def _let_go(self, *, is_damaged: bool = False) -> None:
        if self._stage:
            self._stage.close(is_damaged=is_damaged)
        self._assignment, self._stage, self._partitions = None, None, frozenset()
        self._reader.restrict(())

    def _log(self, level: int, sentence: str) -> None:
        """Once between commits, however often the same step is tried again."""
        if sentence not in self._logged:
            self._logged.add(sentence)
            log.log(level, "%s", sentence)
