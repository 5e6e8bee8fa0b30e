"""Keeps asking the brokers what the topics hold, on a thread, so that reading never waits."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.kafka.causes import client_trouble, topic_problem
from monitor.kafka.clients import open_cluster
from monitor.kafka.seam import EARLIEST, LATEST, Cluster, Consumer, Fault, Partition, Topic, Trouble
from monitor.settings import KafkaSettings

INTERVAL = 0.5
LONGEST_RETRY = 4.0
COMMIT_ATTEMPTS = 5


class Span(NamedTuple):
    start: int
    end: int
    """Where committed messages end: an open transaction holds it back."""
    first: int
    """Where to start when no offset is stored."""


@dataclass(frozen=True)
class Survey:
    began: float
    """On the monotonic clock. All that it says was true at some time since."""
    problems: Sequence[str] = ()
    topics: Mapping[str, Topic | Fault] = field(default_factory=dict)
    spans: Mapping[Partition, Span] = field(default_factory=dict)
    open_consumer: Callable[[Mapping[Partition, int]], Consumer] | None = None
    """None when no broker answered."""


class Surveyor:
    def __init__(self, settings: KafkaSettings, topics: Sequence[str], since: float) -> None:
        self.latest = Survey(began=0.0)
        self._settings = settings
        self._topics = list(dict.fromkeys(topics))
        self._since = int(min(max(since, 0.0), 2.0**42) * 1000)
        self._cluster: Cluster | None = None
        # The partitions that each topic had when first seen. Later ones are read whole.
        self._original: dict[str, frozenset[int]] = {}
        self._first: dict[Partition, int] = {}
        self._commits: list[Mapping[Partition, int]] = []
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="kafka-survey", daemon=True)
        self._thread.start()

    def hurry(self) -> None:
        self._wake.set()

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        # Several tries, because a group's first commit waits for its coordinator.
        self._commits = [offsets] * COMMIT_ATTEMPTS

    def close(self, timeout: float) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)

    def _run(self) -> None:
        delay = INTERVAL
        while not self._closing:
            self._wake.clear()
            survey = self._attempt()
            if self.latest.open_consumer and set(survey.problems) - set(self.latest.problems):
                # A dropped idle connection, or a leader on the move, is not worth a warning.
                time.sleep(0.1)
                survey = self._attempt()
            self.latest = survey
            self._commit()
            delay = INTERVAL if survey.open_consumer else min(delay * 1.5, LONGEST_RETRY)
            if not self._closing:
                self._wake.wait(delay)
        self._commit()
        self._disconnect()

    def _attempt(self) -> Survey:
        began = time.monotonic()
        try:
            self._cluster = self._cluster or open_cluster(self._settings)
            return self._survey(self._cluster, began)
        except Trouble as trouble:
            problem = trouble
        except Exception as error:  # noqa: BLE001 (this thread must outlive any client's bug)
            problem = client_trouble(self._settings, "The Kafka client failed", repr(error))
        # The next client starts afresh: from the bootstrap servers, with secrets read again.
        self._disconnect()
        return Survey(began, [str(problem)])

    def _survey(self, cluster: Cluster, began: float) -> Survey:
        topics = cluster.describe(self._topics)
        found = {name: topic for name, topic in topics.items() if isinstance(topic, Topic)}
        for name, topic in topics.items():
            if isinstance(topic, Topic):
                self._original.setdefault(name, topic.partitions)
            elif topic is Fault.MISSING:
                self._original[name] = frozenset()
        led = [(name, n) for name, t in found.items() for n in sorted(t.partitions - t.leaderless)]
        spans = self._spans(cluster, led)
        faults = {name: topic for name, topic in topics.items() if isinstance(topic, Fault)}
        for name, topic in found.items():
            if any((name, number) not in spans for number in topic.partitions):
                faults[name] = Fault.UNAVAILABLE
        problems = [topic_problem(name, faults[name]) for name in sorted(faults)]
        return Survey(began, problems, topics, spans, cluster.open_consumer)

    def _spans(self, cluster: Cluster, partitions: list[Partition]) -> dict[Partition, Span]:
        starts = cluster.offsets(partitions, EARLIEST) if partitions else {}
        ends = cluster.offsets(starts, LATEST) if starts else {}
        timed = {p for p in ends if self._since and p[1] in self._original[p[0]]}
        if unasked := timed - self._first.keys():
            # Asked after the ends, so that "nothing that recent" skips nothing written meanwhile.
            for partition, offset in cluster.offsets(unasked, self._since).items():
                self._first[partition] = ends[partition] if offset < 0 else offset
        return {
            p: Span(starts[p], end, max(starts[p], self._first[p]) if p in timed else starts[p])
            for p, end in ends.items()
            if p in self._first or p not in timed
        }

    def _commit(self) -> None:
        attempts = self._commits
        with suppress(Exception):  # Only lag tools miss a commit.
            if self._cluster and attempts and self._cluster.commit(attempts.pop()):
                attempts.clear()

    def _disconnect(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            with suppress(Exception):
                cluster.close()
