"""Where a running monitor's events come from, beside HTTP."""

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import Protocol

from monitor.alerts.baseline import FREEZE_AFTER
from monitor.kafka.dead_letters import DeadLetters
from monitor.kafka.reader import Partition, Reader
from monitor.service.live import Live
from monitor.settings import KafkaSettings, Settings
from monitor.storage.checkpoint import Offsets
from monitor.view.snapshot import Health

_BACKLOG = 5000
_STUCK_SECONDS = 10.0
_REVIEW_SECONDS = 0.1
_GAPS_SHOWN = 5


class Input(Protocol):
    def poll(self, timeout: float) -> bool:
        """Feeds the pipeline what has come. Returns whether it may have waited for that."""

    def at_end(self) -> dict[Hashable, bool]:
        """For each of its sources, whether there is nothing more to read just now."""

    def health(self) -> Health: ...

    def offsets(self) -> Offsets:
        """Where to resume, given all that has been fed."""

    def close(self) -> None: ...


class NoInput:
    def __init__(self, offsets: Offsets | None = None) -> None:
        self._offsets = offsets or Offsets()

    def poll(self, timeout: float) -> bool:
        return False

    def at_end(self) -> dict[Hashable, bool]:
        return {}

    def health(self) -> Health:
        return Health()

    def offsets(self) -> Offsets:
        return self._offsets

    def close(self) -> None:
        pass


def rebuild_from(settings: Settings, now: float) -> float:
    """How far back to read with no checkpoint: the longest window, and a baseline before it."""
    if settings.clock == "event":
        return 0.0
    minutes = max(settings.window_minutes.values()) + FREEZE_AFTER
    horizon = settings.join.horizon if settings.join else 0
    periods = [model.alerts.reference for model in (settings.defaults, *settings.models.values())]
    starts = [period.start.timestamp() for period in periods if period]
    return max(0.0, min([now - 60 * minutes, *starts]) - horizon)


def by_partition(offsets: Offsets) -> dict[Partition, int]:
    return {(t, p): offset for t, own in offsets.next.items() for p, offset in own.items()}


def reader_offsets(reader: Reader) -> Offsets:
    offsets = Offsets(topic_ids=dict(reader.topic_ids))
    for (topic, partition), offset in reader.offsets.items():
        offsets.next.setdefault(topic, {})[partition] = offset
    return offsets


def reader_health(reader: Reader) -> Health:
    return Health(
        catching_up=not reader.caught_up,
        problems=(*filter(None, [reader.problem]), *reader.gaps[-_GAPS_SHOWN:]),
        kafka_connected=reader.connected,
        lag=reader.lag(),
        gaps=len(reader.gaps),
    )


class KafkaInput:
    def __init__(self, live: Live, kafka: KafkaSettings, offsets: Offsets) -> None:
        settings, self._live = live.pipeline.settings, live
        formats = {topic: settings.source(topic).format for topic in kafka.topics}
        since = rebuild_from(settings, time.time())
        self._reader = Reader(
            kafka, kafka.topics, by_partition(offsets), since, offsets.topic_ids, formats
        )
        self._dead_letters = DeadLetters(kafka) if kafka.dead_letter_topic else None
        self._waiting_since: dict[Partition, float] = {}
        self._reviewed = 0.0

    def poll(self, timeout: float) -> bool:
        batches, now = self._reader.poll(timeout), time.time()
        for batch in batches:
            rejects = self._live.feed(batch, now).rejects
            self._waiting_since.pop((batch.source, batch.partition or 0), None)
            if self._dead_letters:
                self._dead_letters.send(batch, rejects)
        if abs(now - self._reviewed) > _REVIEW_SECONDS:
            self._reviewed = now
            self._pause_those_ahead(now)
        return True

    def _pause_those_ahead(self, now: float) -> None:
        """Only a backlog that is moving holds others up: a partition that is down does not."""
        behind = [partition for partition, lag in self._reader.lag().items() if lag > _BACKLOG]
        self._waiting_since = {p: self._waiting_since.get(p, now) for p in behind}
        moving = [p for p in behind if now - self._waiting_since[p] < _STUCK_SECONDS]
        ahead = self._live.sources.ahead(moving)
        self._waiting_since |= dict.fromkeys(ahead, now)
        self._reader.pause(ahead)

    def at_end(self) -> dict[Hashable, bool]:
        reader, ended = self._reader, self._reader.at_end()
        # Until the broker answers, nobody knows what partitions there are.
        return {"kafka": reader.connected, **{p: p in ended for p in reader.lag()}}

    def health(self) -> Health:
        failed = self._dead_letters.failed if self._dead_letters else None
        return replace(reader_health(self._reader), dead_letters_failed=failed)

    def offsets(self) -> Offsets:
        self._reader.commit()
        return reader_offsets(self._reader)

    def close(self) -> None:
        self._reader.close()
        if self._dead_letters:
            self._dead_letters.close()
