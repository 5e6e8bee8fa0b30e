"""What f1mon asks of a client library. `confluent` and `kafka_python` each provide it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from monitor.arrays import Floats
from monitor.events.batch import MessageMetadata

Headers = Sequence[tuple[str, bytes | None]]

# Kafka's own stand-ins for a time in a request for offsets.
EARLIEST = -2
LATEST = -1

REQUEST_SECONDS = 5.0
DELIVERY_SECONDS = 30.0
# Small, because a compressed fetch can swell twentyfold. A larger message still arrives.
FETCH_BYTES = 384 << 10
FETCH_WAIT_MS = 100
# Large, so that the topic's own limit decides what can be written.
SEND_BYTES = 64 << 20
# For workers. A broker's limit applies to a whole batch, so batches of several tallies stay small.
BATCH_BYTES = 8 << 10
SESSION_MS, HEARTBEAT_MS, TRANSACTION_MS, DISCOVERY_MS = 10_000, 500, 10_000, 3000


class Partition(NamedTuple):
    """One partition of a topic."""

    topic: str
    number: int


class KafkaFailure(Exception):
    """Something outside f1mon is wrong. The text is one sentence for people, with no secret."""


class MessageTooLarge(KafkaFailure):
    """The topic does not take a message of this size."""


class TopicFault(Enum):
    """Why a topic cannot be read."""

    MISSING = auto()
    DENIED = auto()
    INVALID = auto()
    UNAVAILABLE = auto()


class Topic(NamedTuple):
    """A topic as the brokers describe it."""

    id: str | None
    """A UUID, spelled alike by both clients. Brokers before 2.8 have none."""
    partitions: frozenset[int]
    leaderless: frozenset[int]


class Chunk(NamedTuple):
    """Consecutive messages of a partition. With none, it only moves the offset past a hole."""

    partition: Partition
    values: Sequence[bytes | None]
    record: Callable[[int], MessageMetadata]
    next_offset: int
    times: Callable[[], Floats] | None = None


class KeyedValue(NamedTuple):
    """A message to write."""

    key: bytes
    value: bytes | None
    topic: str | None = None
    """Unless it is for the transaction's own."""
    partition: int | None = None
    """Unless its key is to decide."""


class Fetched(NamedTuple):
    """What one fetch brought."""

    chunks: Sequence[Chunk] = ()
    denied: Collection[str] = ()
    """Topics that the broker would not let this user read."""
    out_of_range: bool = False
    """An offset is not in its partition, which is read no further."""


class Consumer(Protocol):
    """Reads committed messages from a fixed set of partitions. It is in no group."""

    def fetch(self, limit: int, timeout: float) -> Fetched:
        """After it raises `KafkaFailure`, messages may have been skipped: open another consumer."""

    def pause(self, partitions: Collection[Partition]) -> None: ...

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def close(self) -> None: ...


class Cluster(Protocol):
    """Requests to the brokers. Each may take `REQUEST_SECONDS`. Only `create` makes a topic."""

    def describe(self, topics: Sequence[str]) -> dict[str, Topic | TopicFault]:
        """Raises `KafkaFailure` when no broker answers."""

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> str | None:
        """The broker's words if it refuses. None when the topic was made or was already there."""

    def config(self, topic: str) -> dict[str, str]:
        """Empty if the broker will not say. Raises `KafkaFailure` when none answers."""

    def offsets(self, partitions: Collection[Partition], millis: int) -> dict[Partition, int]:
        """The first committed offset from that time on, or -1. Leaves out what got no answer."""

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """Whether it worked. Raises KafkaFailure if only a new client can make it work."""

    def open_consumer(self, offsets: Mapping[Partition, int]) -> Consumer:
        """Does not block, and may be called from another thread."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Writes messages outside any transaction."""

    failed: int
    """Messages that were taken by `send` and will never arrive."""
    problem: str | None
    """Why the last of them failed."""

    def send(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers = (),
        timestamp: float | None = None,
    ) -> None:
        """Queues a message, waiting while the queue is full. If it raises, nothing was queued."""

    def flush(self, timeout: float) -> bool:
        """Whether every message has by now either arrived or failed."""

    def close(self) -> None:
        """Drops what has not been flushed."""


class GroupMember(Protocol):
    """A worker's place in the consumer group, and its transactions. It reads no messages.

    Every rebalance revokes all partitions. Any call may raise `KafkaFailure`, and the caller must
    then call `resume` before it commits again.
    """

    assigned: frozenset[Partition] | None
    """None between assignments."""
    generation: int
    """Changes whenever `assigned` does, even to the same partitions."""

    def poll(self) -> None:
        """Takes part in rebalances. `assigned` changes only in here."""

    def resume(self) -> dict[Partition, int]:
        """The committed offsets of `assigned`, once no open transaction can change them."""

    def commit(
        self, topic: str, messages: Sequence[KeyedValue], offsets: Mapping[Partition, int]
    ) -> None:
        """Writes the messages and the offsets, or neither. If it raises, it may have done both."""

    def close(self) -> None: ...


def record_times(millis: Iterable[int]) -> Floats:
    found = np.fromiter(millis, np.int64)
    return np.where(found > 0, found / 1000, np.nan)
