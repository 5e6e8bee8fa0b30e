"""Topics and offsets, through confluent-kafka's admin client."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any
from uuid import UUID

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
    admin,
)
from confluent_kafka.cimpl import NewTopic

from monitor.kafka.causes import connection_failure
from monitor.kafka.confluent.committer import Committer
from monitor.kafka.confluent.config import ConnectionErrors, build
from monitor.kafka.confluent.consumer import ConfluentConsumer
from monitor.kafka.protocols import (
    EARLIEST,
    LATEST,
    REQUEST_SECONDS,
    Consumer,
    Partition,
    Topic,
    TopicFault,
)
from monitor.settings import KafkaSettings

_FAULTS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART: TopicFault.MISSING,
    KafkaError.TOPIC_AUTHORIZATION_FAILED: TopicFault.DENIED,
    KafkaError.TOPIC_EXCEPTION: TopicFault.INVALID,
}
_admin: Any = admin
_Spec = _admin.OffsetSpec


class ConfluentCluster:
    """Provides `Cluster`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._errors = ConnectionErrors()
        config = {"allow.auto.create.topics": False, **self._errors.config}
        self._admin: Any = build(admin.AdminClient, settings, config)
        self._committer: Committer | None = None

    def describe(self, topics: Sequence[str]) -> dict[str, Topic | TopicFault]:
        asked = TopicCollection(list(topics))
        answers = self._admin.describe_topics(asked, request_timeout=REQUEST_SECONDS)
        self._await(answers.values())
        return {name: self._topic(answer) for name, answer in answers.items()}

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> str | None:
        wanted = NewTopic(topic, partitions, config=dict(config))
        answer = self._admin.create_topics([wanted], request_timeout=REQUEST_SECONDS)[topic]
        self._await([answer])
        if not answer.done():
            raise connection_failure(self._settings, self._errors.texts)
        try:
            answer.result()
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                return f"{error.name()}: {error.str()}"
        return None

    def config(self, topic: str) -> dict[str, str]:
        asked = [_admin.ConfigResource("topic", topic)]
        [answer] = self._admin.describe_configs(asked, request_timeout=REQUEST_SECONDS).values()
        self._await([answer])
        if _succeeded(answer):
            return {name: entry.value for name, entry in answer.result().items() if entry.value}
        error = answer.exception() if answer.done() else None
        if isinstance(error, KafkaException):
            code = error.args[0].code()
            if code > 0 or code == KafkaError._UNSUPPORTED_FEATURE:
                return {}
        raise connection_failure(self._settings, self._errors.texts)

    def offsets(self, partitions: Collection[Partition], millis: int) -> dict[Partition, int]:
        ends = {EARLIEST: _Spec.earliest(), LATEST: _Spec.latest()}
        spec = ends[millis] if millis in ends else _Spec.for_timestamp(millis)
        answers = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=REQUEST_SECONDS,
        )
        self._await(answers.values())
        return {
            Partition(asked.topic, asked.partition): answer.result().offset
            for asked, answer in answers.items()
            if _succeeded(answer)
        }

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        self._committer = self._committer or Committer(self._settings)
        return self._committer.commit(offsets)

    def open_consumer(self, offsets: Mapping[Partition, int]) -> Consumer:
        return ConfluentConsumer(self._settings, offsets)

    def close(self) -> None:
        if self._committer:
            self._committer.close()
        self._admin.__exit__(None, None, None)

    def _await(self, answers: Collection[Future[Any]]) -> None:
        """Answers arrive only while the client is polled."""
        while not self._errors.all_down and wait(answers, 0).not_done:
            self._admin.poll(0.005)

    def _topic(self, answer: Future[Any]) -> Topic | TopicFault:
        error = answer.exception() if answer.done() else TimeoutError()
        if error is None:
            self._errors.clear()
            found = answer.result()
            high = found.topic_id.get_most_significant_bits() % 2**64
            low = found.topic_id.get_least_significant_bits() % 2**64
            return Topic(
                str(UUID(int=high << 64 | low)) if high or low else None,
                frozenset(p.id for p in found.partitions),
                frozenset(p.id for p in found.partitions if p.leader is None or p.leader.id < 0),
            )
        # Negative codes are the client's own; the others come from a broker.
        if isinstance(error, KafkaException) and error.args[0].code() > 0:
            return _FAULTS.get(error.args[0].code(), TopicFault.UNAVAILABLE)
        raise connection_failure(self._settings, self._errors.texts)


def _succeeded(answer: Future[Any]) -> bool:
    return answer.done() and answer.exception() is None
