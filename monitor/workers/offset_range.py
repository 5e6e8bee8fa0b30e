"""Consecutive offsets of one partition, from their reading to their tally messages.

However a range is split to fit the tally topic, its messages cover the same offsets, each once and
in order. Only the last of them says how far the partition has got in event time.

Counting here keeps no state, so a range whose count fails, or has too many cells, is split in the
same way. A single message that still fails is rejected, or it would end each worker in turn.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from monitor.counts.merge import cell_count, merge
from monitor.counts.tally import Tally
from monitor.events.batch import Batch, Message, Reason, Reject, Rejected
from monitor.events.decoder import Decoded
from monitor.kafka import tally_counts
from monitor.kafka.batches import part_of
from monitor.kafka.protocols import KeyedValue
from monitor.kafka.tally_message import TallyHeader, pack
from monitor.pipeline import Aggregator
from monitor.tasks.pieces import PIECE_WORK

log = logging.getLogger(__name__)
_REJECTS_PASSED_ON = 10
_MOST_CELLS = 1_500_000
_TOO_LARGE = Rejected(Reason.TOO_LARGE, "its counts are too large for the tally topic")
_FATAL = Rejected(Reason.SET_ASIDE, "counting it failed; the worker's log has the cause")


class _ReadBatch(NamedTuple):
    """A batch as it was counted, kept in case it must be counted again."""

    batch: Batch
    arrival: float
    leeway: float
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
        self._tally = Tally()
        self._fault: Rejected | None = None
        """Why the range has no one tally, if it has none."""

    def add(self, batch: Batch, arrival: float, leeway: float = 0) -> Decoded:
        try:
            decoded = self._aggregator.decode(batch, arrival, leeway)
        except Exception:  # noqa: BLE001 (each message is tried again, and its failure logged)
            batch = replace(batch, messages=list(self._decodable(batch, arrival, leeway)))
            decoded = self._aggregator.decode(batch, arrival, leeway)
        if self._tallies_events and not self._fault:
            self._aggregator.add(decoded.events)
            if self._aggregator.work > PIECE_WORK:
                self._count()
        self._batches.append(_ReadBatch(batch, arrival, leeway, decoded.rejects))
        self._accepted += len(decoded.events)
        return decoded

    def _decodable(self, batch: Batch, arrival: float, leeway: float) -> Iterator[Message]:
        for index, message in enumerate(batch.messages):
            try:
                self._aggregator.read(part_of(batch, index, index + 1), arrival, leeway)
            except Exception:
                log.exception("Set aside %s", batch.place(index))
                yield _FATAL
            else:
                yield message

    def _count(self) -> None:
        def gather(piece: Tally) -> None:
            self._tally = merge([self._tally, piece])
            if cell_count(self._tally) > _MOST_CELLS:
                raise Rejected(_TOO_LARGE.reason, _TOO_LARGE.detail)

        try:
            gather(self._aggregator.flush(0, gather)[0])
        except Rejected:
            self._tally, self._fault = Tally(), _TOO_LARGE
        except Exception:
            if sum(len(read.batch.messages) for read in self._batches) <= 1:
                log.exception("Counting a message failed")
            self._tally, self._fault = Tally(), _FATAL

    def pack(self, limit: int, transaction: TransactionBatch) -> None:
        self._count()
        header, tally, self._tally = self.header, self._tally, Tally()
        recent = list(self._aggregator.recent_rejects)[-_REJECTS_PASSED_ON:]
        self._aggregator.recent_rejects.clear()
        counts = tally_counts.encode(tally, recent) if self._batches else b""
        value = None if counts is None or self._fault else pack(header, counts)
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
        del tally
        # More parts than the sizes suggest, because some cells recur in each of them.
        for part_header, batches in self._parts(2 * len(value) // limit if value else 2):
            part = OffsetRange(self._aggregator, part_header, tallies_events=self._tallies_events)
            for read in batches:
                part.add(read.batch, read.arrival, read.leeway)
            part.pack(limit, transaction)

    def _parts(self, wanted: int) -> Iterator[tuple[TallyHeader, list[_ReadBatch]]]:
        header, total = self.header, sum(len(read.batch.messages) for read in self._batches)
        if total == 1:
            batch, arrival, leeway, _ = self._batches[0]
            rejected = replace(batch, messages=[self._fault or _TOO_LARGE])
            yield header, [_ReadBatch(rejected, arrival, leeway)]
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
    for batch, arrival, leeway, _ in batches:
        start = 0
        while start < len(batch.messages):
            if not room:
                groups.append([])
                room = size
            part = part_of(batch, start, start + room)
            groups[-1].append(_ReadBatch(part, arrival, leeway))
            start, room = start + len(part.messages), room - len(part.messages)
    return groups
