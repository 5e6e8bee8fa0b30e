"""What a monitor remembers of those who post to it. It is saved with every checkpoint.

A request that has a key is counted once, however often it comes, for as long as its key is among
the latest. A sender that says it has more holds the watermark at its last event, so that the
predictions which it has sent still wait when their labels come. The hold ends by itself.
"""

from dataclasses import dataclass, field
from typing import Self

from monitor.stored.checkpoint import StoredDeliveries

KEYS_KEPT = 20_000
HOLD_SECONDS = 300.0


@dataclass
class Deliveries:
    replies: dict[bytes, dict[str, int]] = field(default_factory=dict)
    """By a digest of each request's key, oldest first: the counts that it was answered with."""
    holds: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By sender: the event time that it has reached, and when it was last heard."""

    def remember(self, key: bytes, counts: dict[str, int]) -> None:
        self.replies[key] = counts
        if len(self.replies) > KEYS_KEPT:
            del self.replies[next(iter(self.replies))]

    def holding(self, now: float) -> list[str]:
        self.holds = {name: own for name, own in self.holds.items() if now - own[1] < HOLD_SECONDS}
        return list(self.holds)

    def renew_holds(self, now: float) -> None:
        """For a start: the time in which the monitor was down is not held against a sender."""
        self.holds = {name: (reached, now) for name, (reached, _) in self.holds.items()}

    def dump(self) -> StoredDeliveries:
        return StoredDeliveries(replies=self.replies, holds=self.holds)

    @classmethod
    def load(cls, stored: StoredDeliveries) -> Self:
        return cls(stored.replies, stored.holds)
