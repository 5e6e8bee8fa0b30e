"""Group membership and transactions, with confluent-kafka."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from monitor.kafka.causes import client_failure, no_transactions
from monitor.kafka.confluent.config import build, why
from monitor.kafka.deadline import in_time, transaction_seconds
from monitor.kafka.protocols import (
    BATCH_BYTES,
    DISCOVERY_MS,
    HEARTBEAT_MS,
    REQUEST_SECONDS,
    SEND_BYTES,
    SESSION_MS,
    TRANSACTION_MS,
    KafkaFailure,
    KeyedValue,
    MessageTooLarge,
    Partition,
)
from monitor.settings import KafkaSettings

_MEMBER = {
    # Makes `committed` wait for transactions that are still open.
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "allow.auto.create.topics": False,
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin",
    "session.timeout.ms": SESSION_MS,
    "heartbeat.interval.ms": HEARTBEAT_MS,
    "topic.metadata.refresh.interval.ms": DISCOVERY_MS,
    "metadata.max.age.ms": 900_000,
}
_WRITER = {
    "transaction.timeout.ms": TRANSACTION_MS,
    # A topic that the broker made by itself would have the wrong settings.
    "allow.auto.create.topics": False,
    "partitioner": "murmur2_random",
    "batch.size": BATCH_BYTES,
    "message.max.bytes": SEND_BYTES,
    "retry.backoff.ms": 20,
    "delivery.report.only.error": True,
}
_TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}


class ConfluentGroupMember:
    """Provides `GroupMember`. After a failed transaction, `resume` makes a new producer."""

    def __init__(self, settings: KafkaSettings, group: str, member: str) -> None:
        self.assigned: frozenset[Partition] | None = None
        self.generation = 0
        self._settings, self._member = settings, member
        self._patience = transaction_seconds(settings)
        self._metadata: Any = None
        self._producer: Any = None
        self._refusals: list[int] = []
        config = {**_MEMBER, "group.id": group, "error_cb": lambda error: None}
        self._consumer: Any = build(Consumer, settings, config)
        self._consumer.subscribe(settings.topics, self._assign, self._revoke)

    def poll(self) -> None:
        try:
            while (notice := self._consumer.poll(0)) is not None:
                if notice.error() and notice.error().code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise KafkaException(notice.error())
        except KafkaException as error:
            raise self._failure("Joining the workers' group failed", error) from None

    def resume(self) -> dict[Partition, int]:
        if self._producer is None:
            self._producer = self._new_producer()
        try:
            asked = [TopicPartition(*partition) for partition in self.assigned or ()]
            found = self._consumer.committed(asked, REQUEST_SECONDS) if asked else []
            if failed := [each.error for each in found if each.error]:
                raise KafkaException(failed[0])
        except KafkaException as error:
            raise self._failure("Finding where to resume failed", error) from None
        return {
            Partition(each.topic, each.partition): each.offset for each in found if each.offset >= 0
        }

    def _new_producer(self) -> Any:
        config = {
            **_WRITER,
            "transactional.id": self._member,
            "error_cb": lambda error: None,
            "on_delivery": lambda error, _, codes=self._refusals: codes.append(error.code()),
        }
        producer = build(Producer, self._settings, config)
        try:
            producer.init_transactions(self._patience)
        except KafkaException as error:
            raise no_transactions(self._settings, why(error)) from None
        return producer

    def commit(
        self, topic: str, messages: Sequence[KeyedValue], offsets: Mapping[Partition, int]
    ) -> None:
        producer, metadata, patience = self._producer, self._metadata, self._patience
        places = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]

        def transact() -> None:
            try:
                producer.begin_transaction()
                for key, value, other, number in messages:
                    producer.produce(other or topic, value, key, -1 if number is None else number)
                producer.send_offsets_to_transaction(places, metadata, patience)
                producer.commit_transaction(patience)
            except (KafkaException, BufferError):
                with suppress(KafkaException):  # The next producer, or the broker's timeout, will.
                    producer.abort_transaction(1)
                raise

        self._refusals.clear()
        try:
            in_time(transact, patience)
        except (KafkaException, BufferError, TimeoutError) as error:
            self._producer = None
            if _TOO_LARGE.intersection(self._refusals):
                raise MessageTooLarge(f"Topic {topic} refuses a tally as too large.") from None
            raise self._failure(f"Writing to topic {topic} failed", error) from None

    def close(self) -> None:
        self._producer = None
        with suppress(KafkaException):
            self._consumer.close()

    def _assign(self, consumer: Any, partitions: list[Any]) -> None:
        consumer.assign([])
        # Taken now, so that the broker refuses a commit for an assignment that is over.
        self._metadata = consumer.consumer_group_metadata()
        self.assigned = frozenset(Partition(each.topic, each.partition) for each in partitions)
        self.generation += 1

    def _revoke(self, consumer: Any, partitions: list[Any]) -> None:
        self.assigned = None
        self.generation += 1

    def _failure(self, what: str, error: Exception) -> KafkaFailure:
        return client_failure(self._settings, what, why(error))
