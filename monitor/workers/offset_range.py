"""Consecutive offsets of one partition, from their reading to their tally messages.

However a range is split to fit the tally topic, its messages cover the same offsets, each once and
in order. Only the last of them says how far the partition has got in event time.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from monitor.events.batch import Batch, Reason, Reject, Rejected
from monitor.events.decoder import Decoded
from monitor.kafka import tally_counts
from monitor.kafka.batches import part_of
from monitor.kafka.protocols import KeyedValue
from monitor.kafka.tally_message import TallyHeader, pack
from monitor.pipeline import Aggregator

_REJECTS_PASSED_ON = 10


class _ReadBatch(NamedTuple):
    """A batch as it was counted, kept in case it must be counted again."""

    batch: Batch
    arrival: float
    rejects: Sequence[Reject] = ()


@dataclass
class TransactionBatch:
    """What one transaction carries, and what follows once it has committed."""

    messages: list[KeyedValue] = field(default_factory=list)
    rejected: list[tuple[Batch, Sequence[Reject]]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    rejects: Counter[str] = field(default_factory=Counter)


class OffsetRange:
    """Keeps its messages until it is packed, to count them again in parts if it is too large."""

    def __init__(
        self, aggregator: Aggregator, header: TallyHeader, *, tallies_events: bool = True
    ) -> None:
        """With a join it tallies only the rejects, and the caller sends the events on."""
        self.header, self._tallies_events = header, tallies_events
        self._aggregator = aggregator
        self._batches: list[_ReadBatch] = []
        self._accepted = 0

    def add(self, batch: Batch, arrival: float) -> Decoded:
        decoded = self._aggregator.decode(batch, arrival)
        if self._tallies_events:
            self._aggregator.add(decoded.events)
        self._batches.append(_ReadBatch(batch, arrival, decoded.rejects))
        self._accepted += len(decoded.events)
        return decoded

    def pack(self, limit: int, transaction: TransactionBatch) -> None:
        header = self.header
        tally, _ = self._aggregator.flush(0)
        recent = list(self._aggregator.recent_rejects)[-_REJECTS_PASSED_ON:]
        self._aggregator.recent_rejects.clear()
        counts = tally_counts.encode(tally, recent) if self._batches else b""
        value = None if counts is None else pack(header, counts)
        if value and len(value) <= limit:
            transaction.messages.append(
                KeyedValue(f"{header.topic}/{header.partition}".encode(), value)
            )
            transaction.rejected += [
                (read.batch, read.rejects) for read in self._batches if read.rejects
            ]
            transaction.outcomes.update(tally.outcomes, accepted=self._accepted)
            transaction.rejects.update(tally.rejects)
            return
        # More parts than the sizes suggest, because some cells recur in each of them.
        for own, batches in self._parts(2 * len(value) // limit if value else 2):
            part = OffsetRange(self._aggregator, own, tallies_events=self._tallies_events)
            for read in batches:
                part.add(read.batch, read.arrival)
            part.pack(limit, transaction)

    def _parts(self, wanted: int) -> Iterator[tuple[TallyHeader, list[_ReadBatch]]]:
        header, total = self.header, sum(len(read.batch.messages) for read in self._batches)
        if total == 1:
            batch, arrival, _ = self._batches[0]
            fault = Rejected(Reason.TOO_LARGE, "its counts are too large for the tally topic")
            yield header, [_ReadBatch(replace(batch, messages=[fault]), arrival)]
            return
        groups = _grouped(self._batches, math.ceil(total / wanted))
        for group, following in pairwise(groups):
            end = following[0].batch.record(0).position
            yield structs.replace(header, next=end, reached=None, at_end=False), group
            header = structs.replace(header, first=end, cut_from=None)
        yield header, groups[-1]


def _grouped(batches: Sequence[_ReadBatch], size: int) -> list[list[_ReadBatch]]:
    """The same messages in the same order, `size` to a group."""
    groups: list[list[_ReadBatch]] = []
    room = 0
    for batch, arrival, _ in batches:
        start = 0
        while start < len(batch.messages):
            if not room:
                groups.append([])
                room = size
            part = part_of(batch, start, start + room)
            groups[-1].append(_ReadBatch(part, arrival))
            start, room = start + len(part.messages), room - len(part.messages)
    return groups
