"""Topics and offsets, through kafka-python's admin client."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    IncompatibleBrokerVersion,
    InvalidTopicError,
    KafkaError,
    NoError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownBrokerIdError,
    UnknownTopicOrPartitionError,
    for_code,
)

from monitor.kafka.causes import client_failure, connection_failure
from monitor.kafka.kafka_python.config import build
from monitor.kafka.kafka_python.consumer import KafkaPythonConsumer
from monitor.kafka.protocols import REQUEST_SECONDS, Consumer, Partition, Topic, TopicFault
from monitor.settings import KafkaSettings

_FAULTS = {
    UnknownTopicOrPartitionError.errno: TopicFault.MISSING,
    TopicAuthorizationFailedError.errno: TopicFault.DENIED,
    InvalidTopicError.errno: TopicFault.INVALID,
}


class KafkaPythonCluster:
    """Provides `Cluster`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        config = {"request_timeout_ms": int(REQUEST_SECONDS * 1000)}
        self._admin, self._connections = build(KafkaAdminClient, settings, config)

    def describe(self, topics: Sequence[str]) -> dict[str, Topic | TopicFault]:
        self._connections.errors.clear()
        try:
            return {found["name"]: _topic(found) for found in self._admin.describe_topics(topics)}
        except KafkaError:
            raise connection_failure(self._settings, list(self._connections.errors)) from None

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> str | None:
        wanted = {"num_partitions": partitions, "replication_factor": -1, "configs": dict(config)}
        try:
            # Its own exceptions would quote the whole request and response.
            [found] = self._admin.create_topics({topic: wanted}, raise_errors=False)["topics"]
        except KafkaError as error:
            return type(error).__name__
        if (refusal := for_code(found["error_code"])) in (NoError, TopicAlreadyExistsError):
            return None
        return ": ".join(filter(None, [refusal.message, found.get("error_message")]))

    def config(self, topic: str) -> dict[str, str]:
        try:
            asked = [ConfigResource("topic", topic)]
            found = self._admin.describe_configs(asked, config_filter="all")["topic"][topic]
        except IncompatibleBrokerVersion:
            return {}
        except KafkaError:
            raise connection_failure(self._settings, list(self._connections.errors)) from None
        return {name: entry["value"] for name, entry in found.items() if entry["value"]}

    def offsets(self, partitions: Collection[Partition], millis: int) -> dict[Partition, int]:
        asked = {TopicPartition(*partition): millis for partition in partitions}
        try:
            found = self._admin.list_partition_offsets(asked, "read_committed")
        except UnknownBrokerIdError as error:
            # It forgets a broker that was away, for five minutes. A new client knows them all.
            raise client_failure(self._settings, "A broker is unknown", repr(error)) from None
        except KafkaError:
            return {}
        return {Partition(*partition): answer.offset for partition, answer in found.items()}

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        places = {TopicPartition(*p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        try:
            outcomes = set(
                self._admin.alter_group_offsets(self._settings.group_id, places).values()
            )
        except KafkaError as error:
            outcomes = {type(error)}
        if outcomes & {NotCoordinatorError, UnknownBrokerIdError}:
            # It never looks a coordinator up again.
            raise client_failure(self._settings, "The commit failed", "the coordinator has moved")
        return outcomes == {NoError}

    def open_consumer(self, offsets: Mapping[Partition, int]) -> Consumer:
        return KafkaPythonConsumer(self._settings, offsets, self._connections.broker_version_data)

    def close(self) -> None:
        self._admin.close()


def _topic(found: dict[str, Any]) -> Topic | TopicFault:
    if found["error_code"]:
        return _FAULTS.get(found["error_code"], TopicFault.UNAVAILABLE)
    leaders = {each["partition_index"]: each["leader_id"] for each in found["partitions"]}
    return Topic(
        str(found["topic_id"]) if found.get("topic_id") else None,
        frozenset(leaders),
        frozenset(number for number, leader in leaders.items() if leader < 0),
    )
