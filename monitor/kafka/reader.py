"""Reads every partition of some topics, from one thread that never waits for a broker.

`offsets` moves only as batches are handed over, so a consumer can be thrown away at any moment
and another opened there. That is the one answer to outages, new partitions, recreated topics and
offsets out of range.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping, Sequence

from monitor.events.batch import Batch
from monitor.kafka.causes import topic_problem
from monitor.kafka.feed import Feed
from monitor.kafka.framing import Unframer
from monitor.kafka.progress import Progress
from monitor.kafka.seam import Fault, Partition, Topic, Trouble
from monitor.kafka.survey import Span, Survey, Surveyor
from monitor.settings import KafkaSettings

__all__ = ["Partition", "Reader"]

log = logging.getLogger(__name__)

# In seconds.
STEP = 0.05
LONGEST_POLL = 2.0
FRESH = 5.0
RETRY = 2.0
# A client does not say that reading works again, so a failure stands until it stops recurring.
RECURS_WITHIN = 6.0


class Reader:
    def __init__(
        self,
        settings: KafkaSettings,
        topics: Sequence[str],
        offsets: Mapping[Partition, int],
        since: float,
        topic_ids: Mapping[str, str] = {},
        formats: Mapping[str, str] = {},
    ) -> None:
        """A partition that has no offset starts at its first record from `since` on."""
        self._progress = Progress(offsets, topic_ids)
        self.offsets = self._progress.offsets
        """The next offset to read, given everything that `poll` has returned."""
        self.topic_ids = self._progress.topic_ids
        self.gaps, self.gap = self._progress.gaps, self._progress.gap
        self.jumps = self._progress.jumps
        """Where reading began anew, in partitions that it could not simply go on with."""
        self.surveyed_at = 0.0
        """What is known of the topics is no older than this, on the monotonic clock."""
        self.caught_up = False
        """Every partition found at the start has been read to the end it had then."""
        self.connected = False
        self.problem: str | None = None
        self._unframer = Unframer(
            settings.schema_registry, {t: formats[t] for t in topics if t in formats}
        )
        self._surveyor = Surveyor(settings, topics, since)
        self._survey = self._surveyor.latest
        self._feed: Feed | None = None
        self._closing: list[threading.Thread] = []
        self._reopen_after = 0.0
        self._paused: frozenset[Partition] = frozenset()
        self._only: frozenset[Partition] | None = None
        self._denied: dict[str, float] = {}
        self._failures: dict[str, float] = {}
        self._logged: set[str] = set()

    def poll(self, timeout: float) -> list[Batch]:
        """Returns as soon as there are messages, with at most one batch a partition."""
        deadline = time.monotonic() + min(timeout, LONGEST_POLL)
        while True:
            try:
                if self._surveyor.latest is not self._survey:
                    self._follow(self._surveyor.latest)
                batches = self._read(min(STEP, max(0.0, deadline - time.monotonic())))
            except Trouble as trouble:
                self._failures[str(trouble)] = time.monotonic()
                self._drop_feed(RETRY)
                batches = []
            self.caught_up = self.caught_up or self._progress.caught_up
            self._report()
            if batches or time.monotonic() >= deadline:
                return batches

    @property
    def gap_count(self) -> int:
        return self._progress.gap_count

    def lag(self) -> dict[Partition, int]:
        return self._progress.lag()

    def at_end(self) -> set[Partition]:
        """Partitions read as far as they went at the last survey, normally half a second ago."""
        if not self._feed and self._only != frozenset():
            return set()
        held = self._feed.held if self._feed else {}
        return {
            partition
            for partition, span in self.spans().items()
            if self.offsets.get(partition, -1) >= span.end and partition not in held
        }

    def spans(self) -> Mapping[Partition, Span]:
        """By the last survey, if it is recent."""
        return self._survey.spans if time.monotonic() - self._survey.began <= FRESH else {}

    def partition_count(self, topic: str) -> int:
        found = self._survey.topics.get(topic)
        return len(found.partitions) if isinstance(found, Topic) else 0

    def restrict(self, partitions: Collection[Partition]) -> None:
        """Reads only these from now on. The others are surveyed, and their `offsets` may be set."""
        if self._only != (wanted := frozenset(partitions)):
            self._only = wanted
            self._drop_feed()
            self._surveyor.hurry()

    def pause(self, partitions: set[Partition]) -> None:
        """From now on `poll` returns nothing from exactly these."""
        self._paused = frozenset(partitions)

    def commit(self) -> None:
        """Tells the group where reading stands, for lag tools. Nothing depends on it."""
        if offsets := {p: self.offsets[p] for p in self._progress.ends if p in self.offsets}:
            self._surveyor.commit(offsets)

    def close(self) -> None:
        deadline = time.monotonic() + LONGEST_POLL
        self._drop_feed(float("inf"))
        self.connected = False
        self._surveyor.close(LONGEST_POLL)
        for thread in self._closing:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _follow(self, survey: Survey) -> None:
        self._survey = survey
        self.connected = survey.open_consumer is not None
        self.surveyed_at = survey.began if self.connected else self.surveyed_at
        recreated = self._progress.follow(survey)
        spans = {p: s for p, s in survey.spans.items() if self._only is None or p in self._only}
        if feed := self._feed:
            same = spans.keys() <= feed.partitions <= self._progress.ends.keys()
            if recreated or not same or not self.connected:
                self._drop_feed()
        elif survey.open_consumer and spans and survey.began > self._reopen_after:
            offsets = self._progress.place(spans)
            self._feed = Feed(survey.open_consumer(offsets), offsets)

    def _read(self, timeout: float) -> list[Batch]:
        feed = self._feed
        if feed is None:
            time.sleep(timeout)
            return []
        batches, offsets = feed.take(self._paused, self._unframer.batch)
        if not offsets:
            now = time.monotonic()
            resting = {topic for topic, when in self._denied.items() if now - when < RETRY}
            fetched = feed.fetch(timeout, self._paused, resting)
            for topic in fetched.denied:
                self._denied[topic] = self._failures[topic_problem(topic, Fault.DENIED)] = now
            batches, offsets = feed.take(self._paused, self._unframer.batch)
            if fetched.out_of_range:
                self._drop_feed()
        self.offsets.update(offsets)
        return batches

    def _drop_feed(self, rest: float = 0.0) -> None:
        # Offsets can be judged only by a survey that began after the last read.
        self._reopen_after = time.monotonic() + rest
        if self._feed:
            self._closing = [thread for thread in self._closing if thread.is_alive()]
            self._closing.append(self._feed.close())
            self._feed = None
            self._surveyor.hurry()

    def _report(self) -> None:
        oldest = time.monotonic() - RECURS_WITHIN
        self._failures = {text: when for text, when in self._failures.items() if when > oldest}
        problems = [*self._survey.problems, *self._failures]
        if self._unframer.problem:
            problems.append(self._unframer.problem)
        self.problem = problems[0] if problems else None
        for problem in problems:
            if problem not in self._logged:
                self._logged.add(problem)
                log.warning("%s", problem)
        # Not while disconnected, when one outage may go by several descriptions.
        if self.connected and (over := self._logged.difference(problems)):
            self._logged -= over
            if problems:
                log.info("No longer so: %s", " ".join(sorted(over)))
            else:
                log.info("Reading from Kafka works again.")
