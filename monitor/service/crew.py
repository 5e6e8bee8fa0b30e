"""What `run` knows of its workers: which partitions they keep up with, and what it has refused."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping

from monitor.events.times import iso
from monitor.kafka.reader import Partition
from monitor.kafka.survey import Span
from monitor.kafka.tally_message import Header, Unusable

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 10.0
_REFUSAL_STANDS_SECONDS = 600.0
_NAMED = 5


class Crew:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._last: dict[Partition, tuple[float, Header]] = {}
        self._goals: dict[Partition, tuple[float, int]] = {}
        """An end that has not been counted up to, and when it was first seen."""
        self._refusals: dict[str, tuple[float, str]] = {}

    def heard(self, partition: Partition, header: Header) -> None:
        self._last[partition] = time.monotonic(), header

    def refuse(self, partition: Partition, offset: int, fault: Unusable) -> None:
        sentence = (
            f"A tally was not summed, because it {fault} (topic {partition[0]} partition "
            f"{partition[1]} offset {offset})."
        )
        if str(fault) not in self._refusals:
            log.warning("%s", sentence)
        self._refusals[str(fault)] = time.monotonic(), sentence

    def is_at_end(self, partition: Partition) -> bool:
        """By its worker's latest word, if that is recent."""
        last = self._last.get(partition)
        return last is not None and last[1].at_end and not _is_long_ago(last[0])

    def follow(self, spans: Mapping[Partition, Span], offsets: Mapping[Partition, int]) -> None:
        goals = {p: self._goals[p] for p in self._goals.keys() & spans.keys()}
        self._goals = {}
        for partition, span in spans.items():
            offset, goal = offsets.get(partition, span.first), goals.get(partition)
            if offset < span.end:
                is_unmet = goal and offset < goal[1]
                self._goals[partition] = goal if goal and is_unmet else (time.monotonic(), span.end)

    def shortfalls(self, partitions: Collection[Partition]) -> Iterator[str]:
        """A sentence for each way in which the counts are incomplete."""
        heard = {p: self._last[p] for p in partitions if p in self._last}
        silent = {
            p for p in partitions if _is_long_ago(heard[p][0] if p in heard else self._started)
        }
        if silent:
            written = [heard[p][1].written for p in silent if p in heard]
            since = f" since {iso(max(written))}" if len(written) == len(silent) else ""
            yield (
                f"No `f1mon count` worker has reported on {_listed(silent)}{since}. Windows are "
                "incomplete, and detectors wait."
            )
        if late := {p for p, (seen, _) in self._goals.items() if _is_long_ago(seen)} - silent:
            yield (
                f"Counting is over {PATIENCE_SECONDS:g} seconds behind on {_listed(late)}. Windows "
                "are incomplete, and detectors wait."
            )

    def refusals(self) -> list[str]:
        oldest = time.monotonic() - _REFUSAL_STANDS_SECONDS
        self._refusals = {why: own for why, own in self._refusals.items() if own[0] > oldest}
        return [sentence for _, sentence in self._refusals.values()][:_NAMED]


def _is_long_ago(moment: float) -> bool:
    return time.monotonic() - moment > PATIENCE_SECONDS


def _listed(partitions: Collection[Partition]) -> str:
    names = [f"{topic}/{number}" for topic, number in sorted(partitions)]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
