"""What `run` knows of its workers: which partitions they keep up with, and what it has refused.

Nothing here is saved, and nothing here changes a count. After a restart every worker gets
`PATIENCE_SECONDS` to report before it is called silent. All moments are on the monotonic clock.
"""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from monitor.events.times import iso
from monitor.kafka.metadata import PartitionBounds
from monitor.kafka.protocols import Partition
from monitor.kafka.tally_message import TallyHeader, Unusable

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 10.0
_REFUSAL_STANDS_SECONDS = 600.0
_NAMED = 5


class _LatestTally(NamedTuple):
    """The latest tally or heartbeat for an input partition."""

    heard_at: float
    header: TallyHeader


class _Goal(NamedTuple):
    """An end of a partition that has not been counted up to, and when it was first seen."""

    seen_at: float
    end: int


class _RefusedTally(NamedTuple):
    """The latest tally that was refused for one cause."""

    refused_at: float
    sentence: str


class WorkerHealth:
    """Turns what workers send, and fail to send, into warnings."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._reports: dict[Partition, _LatestTally] = {}
        self._goals: dict[Partition, _Goal] = {}
        self._refused: dict[str, _RefusedTally] = {}

    def heard(self, partition: Partition, header: TallyHeader) -> None:
        self._reports[partition] = _LatestTally(time.monotonic(), header)

    def refuse(self, partition: Partition, offset: int, fault: Unusable) -> None:
        self.warn(f"A tally was not summed, because it {fault}", partition, offset)

    def warn(self, cause: str, partition: Partition, offset: int) -> None:
        sentence = (
            f"{cause} (topic {partition.topic} partition {partition.number} offset {offset})."
        )
        if cause not in self._refused:
            log.warning("%s", sentence)
        self._refused[cause] = _RefusedTally(time.monotonic(), sentence)

    def is_at_end(self, partition: Partition) -> bool:
        """By its worker's latest word, if that is recent."""
        report = self._reports.get(partition)
        return report is not None and report.header.at_end and not _is_long_ago(report.heard_at)

    def follow(
        self, all_bounds: Mapping[Partition, PartitionBounds], offsets: Mapping[Partition, int]
    ) -> None:
        """Keeps each goal until it is met, and then makes the partition's end the next one."""
        earlier, self._goals = self._goals, {}
        for partition, bounds in all_bounds.items():
            offset = offsets.get(partition, bounds.first)
            if offset >= bounds.end:
                continue
            goal = earlier.get(partition)
            if goal is None or offset >= goal.end:
                goal = _Goal(time.monotonic(), bounds.end)
            self._goals[partition] = goal

    def shortfalls(self, partitions: Collection[Partition]) -> Iterator[str]:
        """A sentence for each way in which the counts are incomplete."""
        silent = set(filter(self._is_silent, partitions))
        if silent:
            since = ""
            if silent <= self._reports.keys():
                written = max(self._reports[partition].header.written for partition in silent)
                since = f" since {iso(written)}"
            yield (
                f"No `f1mon count` worker has reported on {_listed(silent)}{since}. Windows are "
                "incomplete, and detectors wait."
            )
        overdue = {
            partition for partition, goal in self._goals.items() if _is_long_ago(goal.seen_at)
        }
        if late := overdue - silent:
            yield (
                f"Counting is over {PATIENCE_SECONDS:g} seconds behind on {_listed(late)}. Windows "
                "are incomplete, and detectors wait."
            )

    def refusals(self) -> list[str]:
        """A sentence for each cause for which a tally was refused lately."""
        oldest = time.monotonic() - _REFUSAL_STANDS_SECONDS
        self._refused = {
            cause: refused
            for cause, refused in self._refused.items()
            if refused.refused_at > oldest
        }
        return [refused.sentence for refused in self._refused.values()][:_NAMED]

    def _is_silent(self, partition: Partition) -> bool:
        report = self._reports.get(partition)
        return _is_long_ago(report.heard_at if report else self._started)


def _is_long_ago(moment: float) -> bool:
    return time.monotonic() - moment > PATIENCE_SECONDS


def _listed(partitions: Collection[Partition]) -> str:
    names = [f"{topic}/{number}" for topic, number in sorted(partitions)]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
