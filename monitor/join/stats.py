"""What the join can say of itself: coverage, delay, and what is waiting or was lost."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

DELAY_BOUNDS = (1, 10, 60, 300, 1800, 3600, 21600, 86400, 259200, 604800, 2592000)
_COVERAGE_GRAINS = 100


@dataclass
class ModelStats:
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

    def note(
        self, predicted: list[float], labeled: list[tuple[float, float]], horizon: float
    ) -> None:
        """Takes the times of new predictions, and of each first pair's prediction and label."""
        grain = max(1, int(horizon // _COVERAGE_GRAINS))
        made, known = np.array(labeled, np.float64).reshape(-1, 2).T
        for counts, times in ((self.predicted, np.array(predicted)), (self.labeled, made)):
            for start, n in Counter((times // grain * grain).astype(np.int64).tolist()).items():
                counts[start] = counts.get(start, 0) + n
        delays = np.maximum(known - made, 0)
        gains = np.bincount(np.searchsorted(DELAY_BOUNDS, delays), minlength=len(self.delays))
        self.delays = (self.delays + gains).tolist()
        self.delay_sum += float(delays.sum())

    def forget_before(self, time: float, horizon: float) -> None:
        for counts in (self.predicted, self.labeled):
            for start in [start for start in counts if start + horizon / _COVERAGE_GRAINS < time]:
                del counts[start]


@dataclass
class JoinStats:
    entries: int = 0
    waiting_labels: int = 0
    """Ids held that have a label and have had no prediction."""
    orphans: int = 0
    """Such ids that reached the horizon."""
    evicted_matched: int = 0
    evicted_pending: int = 0
    models: dict[str, ModelStats] = field(default_factory=dict)

    def of(self, model: str) -> ModelStats:
        return self.models.get(model) or self.models.setdefault(model, ModelStats())
