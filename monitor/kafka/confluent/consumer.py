"""The hot path. Every pass over the messages is a C loop, and none makes an object per message."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import filterfalse, groupby
from operator import itemgetter, methodcaller
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from monitor.arrays import Floats
from monitor.events.batch import MessageMetadata
from monitor.kafka.causes import client_failure
from monitor.kafka.confluent.config import build, why
from monitor.kafka.protocols import (
    FETCH_BYTES,
    FETCH_WAIT_MS,
    Chunk,
    Fetched,
    Partition,
    record_times,
)
from monitor.settings import KafkaSettings

_CONFIG = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
    # The only word that what lies between the last message and the end is not for reading.
    "enable.partition.eof": True,
    "fetch.wait.max.ms": FETCH_WAIT_MS,
    "fetch.max.bytes": FETCH_BYTES,
    "message.max.bytes": FETCH_BYTES,  # No limit on reading, but it may not exceed the above.
    # Short, so that messages are still in the cache when they are read.
    "queued.min.messages": 4000,
    "queued.max.messages.kbytes": 8192,
    # With the default of a second, a queue this short would stand empty most of the time.
    "fetch.queue.backoff.ms": 2,
}
# The metadata poller reports missing topics, and reading needs no group.
_HARMLESS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
}
_Message: Any = Message


class ConfluentConsumer:
    """Provides `Consumer`."""

    def __init__(self, settings: KafkaSettings, offsets: Mapping[Partition, int]) -> None:
        self._settings = settings
        self._one_topic = len({topic for topic, _ in offsets}) == 1
        config = {**_CONFIG, "group.id": settings.group_id, "error_cb": lambda error: None}
        self._consumer: Any = build(Consumer, settings, config)
        self._consumer.assign([TopicPartition(*p, offset) for p, offset in offsets.items()])

    def fetch(self, limit: int, timeout: float) -> Fetched:
        try:
            messages = self._consumer.consume(limit, timeout)
        except KafkaException as error:
            raise client_failure(self._settings, "Reading from Kafka failed", why(error)) from None
        ends: dict[Partition, int] = {}
        denied: set[str] = set()
        out_of_range = False
        if any(map(_Message.error, messages)):
            for notice in filter(_Message.error, messages):
                code = notice.error().code()
                if code == KafkaError._PARTITION_EOF:
                    ends[Partition(notice.topic(), notice.partition())] = notice.offset()
                elif code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    denied.add(notice.topic())
                elif code in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
                    out_of_range = True
                elif code not in _HARMLESS:
                    what = f"Reading topic {notice.topic()} failed"
                    raise client_failure(self._settings, what, notice.error().str())
            messages = list(filterfalse(_Message.error, messages))
        runs: dict[Partition, list[Any]] = {partition: [] for partition in ends}
        for partition, run in self._runs(messages):
            runs.setdefault(partition, []).extend(run)
        chunks = [
            Chunk(
                partition,
                list(map(_Message.value, run)),
                partial(_record, run),
                max(ends.get(partition, 0), run[-1].offset() + 1 if run else 0),
                partial(_times, run),
            )
            for partition, run in runs.items()
        ]
        return Fetched(chunks, denied, out_of_range)

    def pause(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause([TopicPartition(*partition) for partition in partitions])

    def resume(self, partitions: Collection[Partition]) -> None:
        self._consumer.resume([TopicPartition(*partition) for partition in partitions])

    def close(self) -> None:
        self._consumer.close()

    def _runs(self, messages: list[Any]) -> Iterator[tuple[Partition, Iterator[Any]]]:
        if messages and self._one_topic:
            topics: Any = [(messages[0].topic(), messages)]
        else:
            topics = groupby(messages, _Message.topic)
        for topic, part in topics:
            for number, run in groupby(part, _Message.partition):
                yield Partition(topic, number), run


def _times(messages: list[Any]) -> Floats:
    return record_times(map(itemgetter(1), map(_Message.timestamp, messages)))


# The library returns a broken list together with its error. Python notices that in a call like this
# one, but not in a direct call that it has specialized.
_headers_of = methodcaller("headers")


def _record(messages: list[Any], index: int) -> MessageMetadata:
    message = messages[index]
    try:
        headers = _headers_of(message) or ()
    except (UnicodeError, SystemError):
        # A header's name is not UTF-8. The message keeps the broken list, which would crash Python.
        message.set_headers([])
        headers = ()
    return MessageMetadata(message.offset(), message.key(), headers, message.value())
