"""Tallies made without a worker, so that a test can choose their ranges."""

from collections.abc import Sequence
from random import Random
from typing import Any

from monitor.events.batch import Batch, MessageMetadata
from monitor.kafka.tally_message import TallyHeader
from monitor.pipeline import Aggregator
from monitor.service.config_fingerprint import config_fingerprint
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.workers.offset_range import OffsetRange, TransactionBatch
from tests.chaos.load import START, encoded, event

ARRIVAL = START + 1e6


def events(count: int) -> list[bytes]:
    random = Random(1)
    return [encoded(event(number, START + number, random, 0.3)) for number in range(count)]


def packed(
    messages: Sequence[bytes],
    first: int,
    end: int,
    topic: str = "events",
    limit: int = 1 << 20,
    settings: Settings | None = None,
    leeway: float = 0,
    **more: Any,
) -> TransactionBatch:
    """The range from `first` to `end` of a partition that holds `messages`."""
    settings = settings or Settings()
    usual = {"topic_id": None, "partition": 0, "partitions": 1, "reached": None, "at_end": True}
    own = {
        "digest": config_fingerprint(settings, topic),
        "topic": topic,
        "first": first,
        "next": end,
    }
    offset_range = OffsetRange(
        Aggregator(settings, Tasks(settings)), TallyHeader(**usual | own | more, written=START)
    )
    for start in range(first, end, 300):
        some = messages[start : min(start + 300, end)]
        batch = Batch(topic, some, lambda i, at=start: MessageMetadata(at + i), 0)
        offset_range.add(batch, ARRIVAL, leeway)
    offset_range.pack(limit, transaction := TransactionBatch())
    return transaction


def tally(
    messages: Sequence[bytes], first: int, end: int, topic: str = "events", **more: Any
) -> bytes:
    [message] = packed(messages, first, end, topic, **more).messages
    return message.value
