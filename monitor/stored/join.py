"""What is stored of the join, in a checkpoint and in the messages of workers."""

from monitor.stored.base import Stored


class StoredModelJoin(Stored):
    """One model's `join.stats.ModelStats`."""

    pending: int
    expired: int
    assumed: int
    delays: list[int]
    delay_sum: float
    predicted: dict[int, int]
    labeled: dict[int, int]


class StoredJoinStats(Stored):
    entries: int
    waiting_labels: int
    orphans: int
    evicted_matched: int
    evicted_pending: int
    models: dict[str, StoredModelJoin]


class StoredArrivals(Stored):
    wait: float
    prefix: bytes
    chunks: dict[int, tuple[int, int]]
    """By minute: the numbers of the queue's first chunk, and of the next free one."""


class StoredJoin(Stored):
    """The entries themselves are in the join's store."""

    arrivals: list[StoredArrivals]
    matches: dict[int, tuple[int, int]]
    horizons: dict[str, float]
    stats: StoredJoinStats
