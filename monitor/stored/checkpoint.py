"""The top of a checkpoint, and the parts of it that are outside the tracker."""

from monitor.stored.base import Stored
from monitor.stored.counts import StoredMinuteCounts
from monitor.stored.track import StoredTracker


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


class StoredPipeline(Stored):
    """All that has been counted or is waiting to be."""

    tracker: StoredTracker
    join: StoredJoin | None
    items: dict[str, dict[int, tuple[int, int, dict[int, int]]]]
    """By model and an item's digest: its runs, whether the first was right, and its answers."""
    losses: list[tuple[str, str, str, int]]
    """Events that were not counted: their kind, model and version, and how many."""


class StoredOffsets(Stored):
    """Where reading from Kafka resumes."""

    next: dict[str, dict[int, int]]
    topic_ids: dict[str, str]
    gaps: dict[str, float]


class StoredDeliveries(Stored):
    """The replies to requests that had a key, and the senders that have more to come."""

    replies: dict[bytes, dict[str, int]]
    holds: dict[str, tuple[float, float, list[str] | None]]
    """As `storage.deliveries.Hold` has them."""
    rows: dict[str, bytes]
    """By delivery: a bit for each row that was counted, compressed with Zstandard."""


class StoredNamedCounts(Stored):
    model: str
    scheme: str
    classes: list[str]
    slices: list[tuple[str, str]]
    counts: StoredMinuteCounts


class StoredBatch(Stored):
    counts: list[StoredNamedCounts]
    gaps: list[tuple[str, str, int, int]]
    """As `track.history.Gap` has them."""


class StoredHistory(Stored):
    """The batches that the history's database may not have yet, by number."""

    lineage: str
    batches: dict[int, StoredBatch]
    next_number: int
    last_minute: int
    first_minutes: list[tuple[int, int]]
    lost_at: int
    whole_from: dict[str, int]


class StoredCheckpoint(Stored):
    """The whole payload of the checkpoint file."""

    settings: str
    """As JSON, without secrets, to tell what has changed since."""
    pipeline: StoredPipeline
    offsets: StoredOffsets
    deliveries: StoredDeliveries
    history: StoredHistory | None
    journal_segment: int
    """The first segment of the journal whose events have not been counted."""
    generation: int
    store_generation: int
    """`join_changes` take the join's store from this generation to `generation`."""
    join_changes: dict[bytes, bytes | None]
