"""Where reading stands in each partition, and what to do when the log has moved from under it."""

import logging
import time
from collections.abc import Mapping

from monitor.kafka.seam import Fault, Partition, Topic
from monitor.kafka.survey import Span, Survey

log = logging.getLogger(__name__)

_GAPS_KEPT = 5


class Progress:
    def __init__(self, offsets: Mapping[Partition, int], topic_ids: Mapping[str, str]) -> None:
        self.offsets = dict(offsets)
        self.topic_ids = dict(topic_ids)
        self.gaps: dict[str, float] = {}
        """A sentence for each of the latest gaps, and when it was found."""
        self.gap_count = 0
        self.jumps: dict[Partition, int] = {}
        self.ends: dict[Partition, int | None] = {}
        """Every partition there is, and its last known end."""
        self._goals: dict[Partition, int | None] | None = None
        self._unproven: set[Partition] = set()
        self._recreated: set[str] = set()

    @property
    def caught_up(self) -> bool:
        if self._goals:
            self._goals = {
                partition: goal
                for partition, goal in self._goals.items()
                if goal is None or self.offsets.get(partition, -1) < goal
            }
        return self._goals == {}

    def lag(self) -> dict[Partition, int]:
        return {
            partition: max(0, end - self.offsets.get(partition, end)) if end else 0
            for partition, end in self.ends.items()
        }

    def follow(self, survey: Survey) -> bool:
        """Takes in what exists now. True when a topic was recreated, and must be read anew."""
        recreated = False
        for name, topic in survey.topics.items():
            if isinstance(topic, Topic):
                recreated |= self._identify(name, topic)
                for number in topic.partitions:
                    self.ends.setdefault((name, number), None)
            elif topic is Fault.MISSING:
                self._forget(name)
        self.ends.update({partition: span.end for partition, span in survey.spans.items()})
        if self._goals is None and self.ends:
            self._goals = dict(self.ends)
        elif self._goals:
            for partition, goal in self._goals.items():
                if span := survey.spans.get(partition):
                    self._goals[partition] = span.end if goal is None else min(goal, span.end)
        return recreated

    def place(self, spans: Mapping[Partition, Span]) -> dict[Partition, int]:
        """Where to read from. The spans must be newer than the last read."""
        for partition, span in spans.items():
            if (offset := self._place(partition, span)) != self.offsets.get(partition):
                self.offsets[partition] = self.jumps[partition] = offset
            self._unproven.discard(partition)
        return {partition: self.offsets[partition] for partition in spans}

    def _place(self, partition: Partition, span: Span) -> int:
        topic, number = partition
        offset = self.offsets.get(partition)
        where = f"topic {topic} partition {number}"
        if offset is None:
            return span.start if topic in self._recreated else span.first
        if offset < span.start:
            self.gap(f"Offsets {offset} to {span.start - 1} of {where} were deleted unread.")
            return span.start
        if offset <= span.end:
            return offset
        if topic in self.topic_ids and partition not in self._unproven:
            # What is left has been counted, so going back to the start would count it twice.
            self.gap(f"The log of {where} was cut back from offset {offset} to {span.end}.")
            return span.end
        self.gap(
            f"Offset {offset} is past the end of {where}, so the topic was probably recreated; "
            "reading it from the start."
        )
        return span.start

    def _identify(self, name: str, topic: Topic) -> bool:
        known = self.topic_ids.get(name)
        if topic.id is None:
            return False
        self.topic_ids[name] = topic.id
        if known in (None, topic.id):
            if known is None:
                # An id first learned now says nothing about offsets stored earlier.
                self._unproven.update(p for p in self.offsets if p[0] == name)
            return False
        self.gap(f"Topic {name} was recreated; reading it from the start.")
        self._recreated.add(name)
        self._forget(name)
        for partition in [partition for partition in self.offsets if partition[0] == name]:
            del self.offsets[partition]
        return True

    def _forget(self, name: str) -> None:
        self.ends = {partition: end for partition, end in self.ends.items() if partition[0] != name}
        if self._goals:
            # With no goal left, the next survey that finds a partition sets new ones.
            self._goals = {p: goal for p, goal in self._goals.items() if p[0] != name} or None

    def gap(self, sentence: str) -> None:
        log.warning("%s", sentence)
        self.gap_count += 1
        self.gaps[sentence] = time.time()
        if len(self.gaps) > _GAPS_KEPT:
            del self.gaps[min(self.gaps, key=self.gaps.__getitem__)]
