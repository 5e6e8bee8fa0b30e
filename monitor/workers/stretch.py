"""Consecutive offsets of one partition, from their reading to their tally messages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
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
        if counts is not None and len(value := pack(header, counts)) <= limit:
            parcel.messages.append((f"{header.topic}/{header.partition}".encode(), value))
            parcel.rejected += [(p.batch, p.rejects) for p in self._pieces if p.rejects]
            parcel.outcomes.update(tally.outcomes, accepted=self._accepted)
            parcel.rejects.update(tally.rejects)
            return
        for own, pieces in self._parts():
            part = Stretch(self._intake, own)
            for piece in pieces:
                part.add(piece.batch, piece.arrival)
            part.pack(limit, parcel)

    def _parts(self) -> Iterator[tuple[Header, list[_Piece]]]:
        header, pieces = self.header, self._pieces
        if len(pieces) == 1:
            batch, arrival, _ = pieces[0]
            if len(batch.messages) == 1:
                fault = Rejected(Reason.TOO_LARGE, "its counts are too large for the tally topic")
                yield header, [_Piece(replace(batch, messages=[fault]), arrival)]
                return
            size = len(batch.messages)
            pieces = [
                _Piece(part_of(batch, *s), arrival) for s in ((0, size // 2), (size // 2, size))
            ]
        before, after = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
        middle = after[0].batch.record(0).position
        yield structs.replace(header, next=middle, reached=None, at_end=False), before
        yield structs.replace(header, first=middle, cut_from=None), after
