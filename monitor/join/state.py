"""What a checkpoint keeps of a join, beside its store.

Every entry in the store has its key in one of the `arrivals` queues, so each one expires in the
end. The `matches` queue holds keys that have had a pair, which are the first to go at the cap. A
queue may name a key twice, or one that is gone. `JoinStats` counts exactly what the store holds.
"""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, Self

from monitor.join.entry import JoinEntry
from monitor.join.notes import KeysByMinute
from monitor.join.stats import JoinStats
from monitor.join.store import Overlay, Queue
from monitor.stored.join import StoredArrivals, StoredJoin

MATCHES, _ARRIVALS, _SPARED = b"m", b"a", b"s"


class Arrivals(NamedTuple):
    """Keys that come due `wait` seconds after the end of their minute."""

    wait: float
    queue: Queue

    @property
    def is_spared(self) -> bool:
        """Whether an eviction has passed its keys over."""
        return self.queue.prefix.startswith(_SPARED)


@dataclass
class JoinState:
    arrivals: list[Arrivals] = field(default_factory=list)
    matches: Queue = field(default_factory=lambda: Queue(MATCHES))
    stats: JoinStats = field(default_factory=JoinStats)
    horizons: dict[str, float] = field(default_factory=dict)
    """By model, as they were when the queues were filled."""

    @property
    def queues(self) -> list[Queue]:
        return [*(queue for _, queue in self.arrivals), self.matches]

    def follow(self, horizons: dict[str, float]) -> None:
        if horizons != self.horizons:
            shortest, self.horizons = min(horizons.values()), horizons
            self.arrivals = [Arrivals(min(wait, shortest), queue) for wait, queue in self.arrivals]

    def forget_horizon(self, model: str) -> None:
        """If the model comes back, the next `follow` takes that for a change, which is safe."""
        self.horizons = {name: wait for name, wait in self.horizons.items() if name != model}

    def push_arrivals(self, overlay: Overlay, by_horizon: dict[float, KeysByMinute]) -> None:
        for horizon, by_minute in by_horizon.items():
            self.queue_of(horizon).push(overlay, by_minute)

    def queue_of(self, horizon: float, *, is_spared: bool = False) -> Queue:
        for arrivals in self.arrivals:
            if (arrivals.wait, arrivals.is_spared) == (horizon, is_spared):
                return arrivals.queue
        self.arrivals = [waiting for waiting in self.arrivals if waiting.queue.chunks]
        taken = {waiting.queue.prefix for waiting in self.arrivals}
        prefixes = (b"%s%d/" % (_SPARED if is_spared else _ARRIVALS, number) for number in count())
        prefix = next(prefix for prefix in prefixes if prefix not in taken)
        self.arrivals.append(Arrivals(horizon, Queue(prefix)))
        return self.arrivals[-1].queue

    def delete(self, overlay: Overlay, key: bytes, entry: JoinEntry) -> None:
        overlay.changes[key] = None
        self.stats.entries -= 1
        if entry.is_waiting:
            self.stats.waiting_labels -= 1

    def dump(self) -> StoredJoin:
        return StoredJoin(
            arrivals=[
                StoredArrivals(wait=wait, prefix=queue.prefix, chunks=queue.dump())
                for wait, queue in self.arrivals
            ],
            matches=self.matches.dump(),
            horizons=self.horizons,
            stats=self.stats.dump(),
        )

    @classmethod
    def load(cls, stored: StoredJoin) -> Self:
        arrivals = [
            Arrivals(waiting.wait, Queue.load(waiting.prefix, waiting.chunks))
            for waiting in stored.arrivals
        ]
        matches = Queue.load(MATCHES, stored.matches)
        return cls(arrivals, matches, JoinStats.load(stored.stats), stored.horizons)
