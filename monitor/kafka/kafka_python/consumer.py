"""Reading with kafka-python."""

from collections.abc import Collection, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import (
    KafkaError,
    LogTruncationError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch

from monitor.arrays import Floats
from monitor.events.batch import MessageMetadata
from monitor.kafka.causes import client_failure
from monitor.kafka.kafka_python.config import build
from monitor.kafka.protocols import (
    FETCH_BYTES,
    FETCH_WAIT_MS,
    Chunk,
    Fetched,
    Partition,
    record_times,
)
from monitor.settings import KafkaSettings

# No group: with one, polling would wait for its coordinator.
_CONFIG = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "allow_auto_create_topics": False,
    "fetch_max_wait_ms": FETCH_WAIT_MS,
    "fetch_max_bytes": FETCH_BYTES,
}
_value = attrgetter("value")


class _LenientBytes(bytearray):
    """Its slices decode whatever they hold."""

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _LenientBytes(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _RecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    """kafka-python's own fails at a header name that is not UTF-8, and never gets past it."""

    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return super()._read_msg()


memory_records.DefaultRecordBatch = _RecordBatch


class KafkaPythonConsumer:
    """Provides `Consumer`."""

    def __init__(
        self, settings: KafkaSettings, offsets: Mapping[Partition, int], versions: Any
    ) -> None:
        self._settings = settings
        self._offsets = {TopicPartition(*partition): at for partition, at in offsets.items()}
        self._consumer, _ = build(KafkaConsumer, settings, _CONFIG, versions)
        self._consumer.assign(list(self._offsets))
        for partition, offset in self._offsets.items():
            self._consumer.seek(partition, offset)

    def fetch(self, limit: int, timeout: float) -> Fetched:
        try:
            runs = self._consumer.poll(timeout * 1000, limit)
        except (OffsetOutOfRangeError, LogTruncationError):
            return Fetched(out_of_range=True)
        except TopicAuthorizationFailedError as error:
            return Fetched(denied=error.args[0])
        except Exception as error:  # noqa: BLE001 (each codec raises its own)
            cause = error if isinstance(error, KafkaError) else type(error).__name__
            raise client_failure(self._settings, "Reading from Kafka failed", cause) from None
        chunks = []
        # Positions also move past markers and aborted messages. The public position() would
        # walk every partition for each one.
        for partition, position in self._consumer._subscription.all_consumed_offsets().items():
            run = runs.get(partition, [])
            if run or position.offset != self._offsets[partition]:
                self._offsets[partition] = position.offset
                values, record = list(map(_value, run)), partial(_record, run)
                times = partial(_times, run)
                chunks.append(Chunk(Partition(*partition), values, record, position.offset, times))
        return Fetched(chunks)

    def pause(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause(*(TopicPartition(*partition) for partition in partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self._consumer.resume(*(TopicPartition(*partition) for partition in partitions))

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


def _times(messages: list[Any]) -> Floats:
    return record_times(map(attrgetter("timestamp"), messages))


def _record(messages: list[Any], index: int) -> MessageMetadata:
    message = messages[index]
    return MessageMetadata(message.offset, message.key, message.headers, message.value)
