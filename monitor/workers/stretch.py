"""Consecutive offsets of one partition, from their reading to their tally messages."""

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
from monitor.kafka.tally_message import Header, pack
from monitor.pipeline import Intake

_REJECTS_PASSED_ON = 10


class _Piece(NamedTuple):
    batch: Batch
    arrival: float
    rejects: Sequence[Reject] = ()


@dataclass
class Parcel:
    """What one transaction carries, and what follows once it has committed."""

    messages: list[tuple[bytes, bytes]] = field(default_factory=list)
    rejected: list[tuple[Batch, Sequence[Reject]]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    rejects: Counter[str] = field(default_factory=Counter)


class Stretch:
    """Keeps its messages until it is packed, to count them again in parts if it is too large."""

    def __init__(self, intake: Intake, header: Header) -> None:
        self.header = header
        self._intake = intake
        self._pieces: list[_Piece] = []
        self._accepted = 0

    def add(self, batch: Batch, arrival: float) -> Decoded:
        decoded = self._intake.decode(batch, arrival)
        self._intake.add(decoded.events)
        self._pieces.append(_Piece(batch, arrival, decoded.rejects))
        self._accepted += len(decoded.events)
        return decoded

    def pack(self, limit: int, parcel: Parcel) -> None:
        header = self.header
        tally, _ = self._intake.flush(0)
        recent = list(self._intake.recent_rejects)[-_REJECTS_PASSED_ON:]
        self._intake.recent_rejects.clear()
        counts = tally_counts.encode(tally, recent) if self._pieces else b""
        value = None if counts is None else pack(header, counts)
        if value and len(value) <= limit:
            parcel.messages.append((f"{header.topic}/{header.partition}".encode(), value))
            parcel.rejected += [(p.batch, p.rejects) for p in self._pieces if p.rejects]
            parcel.outcomes.update(tally.outcomes, accepted=self._accepted)
            parcel.rejects.update(tally.rejects)
            return
        # More parts than the sizes suggest, because some cells recur in each of them.
        for own, pieces in self._parts(2 * len(value) // limit if value else 2):
            part = Stretch(self._intake, own)
            for piece in pieces:
                part.add(piece.batch, piece.arrival)
            part.pack(limit, parcel)

    def _parts(self, wanted: int) -> Iterator[tuple[Header, list[_Piece]]]:
        header, total = self.header, sum(len(piece.batch.messages) for piece in self._pieces)
        if total == 1:
            batch, arrival, _ = self._pieces[0]
            fault = Rejected(Reason.TOO_LARGE, "its counts are too large for the tally topic")
            yield header, [_Piece(replace(batch, messages=[fault]), arrival)]
            return
        groups = _grouped(self._pieces, math.ceil(total / wanted))
        for group, following in pairwise(groups):
            end = following[0].batch.record(0).position
            yield structs.replace(header, next=end, reached=None, at_end=False), group
            header = structs.replace(header, first=end, cut_from=None)
        yield header, groups[-1]


def _grouped(pieces: Sequence[_Piece], size: int) -> list[list[_Piece]]:
    """The same messages in the same order, `size` to a group."""
    groups: list[list[_Piece]] = []
    room = 0
    for batch, arrival, _ in pieces:
        start = 0
        while start < len(batch.messages):
            if not room:
                groups.append([])
                room = size
            part = part_of(batch, start, start + room)
            groups[-1].append(_Piece(part, arrival))
            start, room = start + len(part.messages), room - len(part.messages)
    return groups
