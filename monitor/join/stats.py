"""What the join can say of itself: coverage, delay, and what is waiting or was lost."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from monitor.arrays import Floats
from monitor.stored.join import StoredJoinStats, StoredModelJoin

DELAY_BOUNDS = (1, 10, 60, 300, 1800, 3600, 21600, 86400, 259200, 604800, 2592000)
_COVERAGE_GRAINS = 100


@dataclass
class ModelStats:
    """One model's part. Its lists and dicts are replaced, never changed, so a copy shares them."""

    pending: int = 0
    """Predictions held that have no label."""
    expired: int = 0
    assumed: int = 0
    delays: list[int] = field(default_factory=lambda: [0] * (len(DELAY_BOUNDS) + 1))
    delay_sum: float = 0.0
    predicted: dict[int, int] = field(default_factory=dict)
    """Predictions within the horizon, by the start of the period they were made in."""
    labeled: dict[int, int] = field(default_factory=dict)

    @property
    def coverage(self) -> float | None:
        predicted = sum(self.predicted.values())
        return sum(self.labeled.values()) / predicted if predicted else None

    def note(self, predicted: Floats, made: Floats, known: Floats, horizon: float) -> None:
        """Counts the times of new predictions, and of each first pair's prediction and label."""
        grain = max(1, int(horizon // _COVERAGE_GRAINS))
        self.predicted = _with(self.predicted, predicted // grain * grain)
        self.labeled = _with(self.labeled, made // grain * grain)
        delays = np.maximum(known - made, 0)
        gains = np.bincount(np.searchsorted(DELAY_BOUNDS, delays), minlength=len(self.delays))
        self.delays = (self.delays + gains).tolist()
        self.delay_sum += float(delays.sum())

    def forget_before(self, time: float, horizon: float) -> None:
        first = time - horizon / _COVERAGE_GRAINS
        self.predicted = {start: n for start, n in self.predicted.items() if start >= first}
        self.labeled = {start: n for start, n in self.labeled.items() if start >= first}

    def dump(self) -> StoredModelJoin:
        return StoredModelJoin(
            pending=self.pending,
            expired=self.expired,
            assumed=self.assumed,
            delays=self.delays,
            delay_sum=self.delay_sum,
            predicted=self.predicted,
            labeled=self.labeled,
        )

    @classmethod
    def load(cls, stored: StoredModelJoin) -> Self:
        return cls(
            pending=stored.pending,
            expired=stored.expired,
            assumed=stored.assumed,
            delays=stored.delays,
            delay_sum=stored.delay_sum,
            predicted=stored.predicted,
            labeled=stored.labeled,
        )


def _with(counts: dict[int, int], starts: Floats) -> dict[int, int]:
    distinct, gains = (part.tolist() for part in np.unique(starts.astype(int), return_counts=True))
    return counts | {
        start: counts.get(start, 0) + n for start, n in zip(distinct, gains, strict=True)
    }


@dataclass
class JoinStats:
    """Counts of what the join holds and has let go of."""

    entries: int = 0
    waiting_labels: int = 0
    """Ids held that have a label and have had no prediction."""
    orphans: int = 0
    """Such ids that reached the horizon."""
    evicted_matched: int = 0
    evicted_pending: int = 0
    models: dict[str, ModelStats] = field(default_factory=dict)

    @property
    def unmatched_labels(self) -> int:
        """Those that have met no prediction, whether or not they still may."""
        return self.waiting_labels + self.orphans

    def of(self, model: str) -> ModelStats:
        return self.models.get(model) or self.models.setdefault(model, ModelStats())

    def keep_only(self, models: Collection[str]) -> None:
        """Forgets other models, unless they still have predictions waiting."""
        if len(self.models) > len(models):
            self.models = {
                name: stats
                for name, stats in self.models.items()
                if name in models or stats.pending
            }

    def dump(self) -> StoredJoinStats:
        return StoredJoinStats(
            entries=self.entries,
            waiting_labels=self.waiting_labels,
            orphans=self.orphans,
            evicted_matched=self.evicted_matched,
            evicted_pending=self.evicted_pending,
            models={name: stats.dump() for name, stats in self.models.items()},
        )

    @classmethod
    def load(cls, stored: StoredJoinStats) -> Self:
        return cls(
            entries=stored.entries,
            waiting_labels=stored.waiting_labels,
            orphans=stored.orphans,
            evicted_matched=stored.evicted_matched,
            evicted_pending=stored.evicted_pending,
            models={name: ModelStats.load(stats) for name, stats in stored.models.items()},
        )

    def held(self) -> "JoinStats":
        """Only what it holds now, with none of what has happened."""
        models = {
            name: ModelStats(stats.pending) for name, stats in self.models.items() if stats.pending
        }
        return JoinStats(self.entries, self.waiting_labels, models=models)

    def add_held(self, other: "JoinStats") -> None:
        self.entries += other.entries
        self.waiting_labels += other.waiting_labels
        for name, theirs in other.models.items():
            self.of(name).pending += theirs.pending

    def add_history(self, other: "JoinStats") -> None:
        """All that `add_held` leaves out."""
        self.orphans += other.orphans
        self.evicted_matched += other.evicted_matched
        self.evicted_pending += other.evicted_pending
        for name, theirs in other.models.items():
            ours = self.of(name)
            ours.expired += theirs.expired
            ours.assumed += theirs.assumed
            ours.delays = np.add(ours.delays, theirs.delays).tolist()
            ours.delay_sum += theirs.delay_sum
            ours.predicted = dict(Counter(ours.predicted) + Counter(theirs.predicted))
            ours.labeled = dict(Counter(ours.labeled) + Counter(theirs.labeled))

    def copy(self) -> "JoinStats":
        return replace(self, models={name: replace(stats) for name, stats in self.models.items()})
