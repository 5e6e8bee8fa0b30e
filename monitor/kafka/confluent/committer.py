"""Commits for lag tools, through a consumer that reads nothing and joins no group.

The admin client must not make them. When one of its requests to a group's coordinator times out
before the coordinator is connected, librdkafka releases the request twice, and aborts the process
(`eonce->refcnt > 0`). At most one commit is under way at a time.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from monitor.kafka.confluent.config import build
from monitor.kafka.protocols import Partition
from monitor.settings import KafkaSettings

_WAIT_SECONDS = 2.0


class Committer:
    def __init__(self, settings: KafkaSettings) -> None:
        config = {
            "group.id": settings.group_id,
            "enable.auto.commit": False,
            "allow.auto.create.topics": False,
            "on_commit": self._note_answer,
            "error_cb": lambda error: None,
        }
        self._consumer: Any = build(Consumer, settings, config)
        self._is_waiting = self._succeeded = False

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """False at once while an earlier commit has had no answer."""
        self._consumer.poll(0)
        if self._is_waiting:
            return False
        places = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        self._consumer.commit(offsets=places, asynchronous=True)
        self._is_waiting, self._succeeded = True, False
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._is_waiting and time.monotonic() < deadline:
            self._consumer.poll(0.005)
        return self._succeeded

    def close(self) -> None:
        # Closing waits for the commit that is under way, which may take until its timeout.
        closing = threading.Thread(target=self._consumer.close, name="kafka-commit", daemon=True)
        closing.start()
        if not self._is_waiting:
            closing.join(_WAIT_SECONDS)

    def _note_answer(self, error: KafkaError | None, partitions: list[Any]) -> None:
        self._is_waiting = False
        self._succeeded = error is None and not any(each.error for each in partitions)
