"""What a monitor remembers of those who post to it. It is saved with every checkpoint.

A request that has a key is counted once, however often it comes, for as long as its key is among
the latest. Of each of the latest deliveries of files, it knows which rows were counted. A sender
that says it has more holds the watermark at its last event, so that the predictions which it has
sent still wait when their labels come. The hold ends by itself, or when another sender takes up
the same delivery.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from monitor.arrays import Bools, Ints

KEYS_KEPT = 20_000
HOLD_SECONDS = 300.0
_ROW_BYTES_KEPT = 16 << 20


class Hold(NamedTuple):
    """Checkpoints store it as an array, so the order is part of their format."""

    reached: float
    heard: float
    models: list[str] | None
    """Those whose detectors wait. None is all."""


@dataclass
class Deliveries:
    replies: dict[bytes, dict[str, int]] = field(default_factory=dict)
    """By a digest of each request's key, oldest first: the counts that it was answered with."""
    holds: dict[str, Hold] = field(default_factory=dict)
    """By sender."""
    rows: dict[str, bytes] = field(default_factory=dict)
    """By delivery, oldest first: a bit for each row that was counted, compressed."""

    def remember(self, key: bytes, counts: dict[str, int]) -> None:
        self.replies[key] = counts
        if len(self.replies) > KEYS_KEPT:
            del self.replies[next(iter(self.replies))]

    def were_counted(self, delivery: str, rows: Ints) -> Bools:
        return np.asarray(self._bits(delivery, rows)[rows >> 3] >> (rows & 7) & 1 == 1)

    def note_counted(self, delivery: str, rows: Ints) -> None:
        bits = self._bits(delivery, rows)
        np.bitwise_or.at(bits, rows >> 3, (1 << (rows & 7)).astype(np.uint8))
        self.rows.pop(delivery, None)
        size = sum(map(len, self.rows.values()))
        while len(self.rows) >= KEYS_KEPT or size > _ROW_BYTES_KEPT:
            size -= len(self.rows.pop(next(iter(self.rows))))
        self.rows[delivery] = zstandard.compress(bits.tobytes(), 1)

    def _bits(self, delivery: str, rows: Ints) -> NDArray[np.uint8]:
        """A copy that is long enough for `rows`."""
        known = zstandard.decompress(self.rows[delivery]) if delivery in self.rows else b""
        length = int(rows.max(initial=0)) // 8 + 1
        return np.frombuffer(bytearray(known.ljust(length, b"\0")), np.uint8)

    def holding(self, now: float) -> dict[str, Hold]:
        holds = self.holds.items()
        self.holds = {name: hold for name, hold in holds if now - hold.heard < HOLD_SECONDS}
        return self.holds

    def renew_holds(self, now: float) -> None:
        """For a start: the time in which the monitor was down is not held against a sender."""
        self.holds = {name: hold._replace(heard=now) for name, hold in self.holds.items()}
