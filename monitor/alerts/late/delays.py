"""How long a model's labels take, and whether errors take as long as right answers.

Labels are counted by age, in bins that widen with it, and fade over weeks. A young model has had
less time to show the higher ages, so each bin is set against the time for which it could be filled.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.arrays import Floats, Ints
from monitor.counts import cells, stamps
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts

EDGES = np.unique(np.r_[0, np.rint(2 ** np.arange(0, 23, 1 / 8))]).astype(np.int64)
"""In minutes. Each bin runs from its edge to the next."""
AGES = len(EDGES) - 1
_LEAST_EXPOSURE = 0.05
_GROWTH_LABELS = 100


def age_bins(stamped: Ints) -> Ints:
    return np.asarray(EDGES.searchsorted(stamps.delay_of(stamped).clip(0), "right") - 1)


class Lateness(NamedTuple):
    """What has been learned, for a snapshot."""

    shares: Floats
    """Of all labels in the end, those that have come by each edge."""
    typical: int
    """The median age, in minutes."""
    longest: int
    is_growing: bool
    is_uneven: bool

    def completeness(self, youngest: float, oldest: float) -> float | None:
        """The share of their labels that predictions of these ages have, if that is known yet."""
        if self.is_growing:
            return None
        return float(np.interp(np.linspace(youngest, oldest, 25), EDGES, self.shares).mean())


@dataclass
class Delays:
    first_prediction: int
    until: int
    """The minute up to which labels have been learned."""
    is_growing: bool = True
    """Whether the model's first predictions still get labels, so the longest delay is unknown."""
    is_uneven: bool = False
    """Whether errors and right answers are reported after different delays."""
    labels: Floats = field(default_factory=lambda: np.zeros((3, AGES)))
    """By age: all labels, the sum of their ages, and the errors among their trials."""
    right: Floats = field(default_factory=lambda: np.zeros(AGES))
    exposure: Floats = field(default_factory=lambda: np.zeros(AGES))
    lately: Floats = field(default_factory=lambda: np.zeros(2))
    """About the last hundred labels, and those of them that were of the first predictions."""

    def add(self, stamped: MinuteCounts) -> None:
        whole = stamped.of_whole_model()
        measures, bins = cells.measure_of(whole.keys), age_bins(whole.minutes)
        ages = stamps.delay_of(whole.minutes).clip(0)
        labels = whole.values * (measures == Measure.LABELED)
        errors = whole.values * np.isin(measures, [Measure.FP, Measure.FN]) / 2
        self.labels = self.labels + [
            np.bincount(bins, of, AGES) for of in (labels, labels * ages, errors)
        ]
        self.right = self.right + np.bincount(bins, whole.values * (measures == Measure.TP), AGES)
        if self.is_growing:
            lives = stamps.counted_at(whole.minutes) - self.first_prediction
            is_old = (ages > tuning.PROMPT) & (ages > tuning.FIRST_PREDICTIONS * lives)
            self.lately = self.lately + np.array([labels.sum(), labels @ is_old])

    def learn(self, now: int, predictions: int, cohorts_agree: Callable[[], bool]) -> None:
        """From what has been added since it last did. `predictions` is the model's total."""
        self.exposure = self.exposure + (
            now - np.maximum(self.until, self.first_prediction + EDGES[:-1])
        ).clip(0)
        errors, right, was_growing = self.labels[2].sum(), self.right.sum(), self.is_growing
        if self.is_growing:
            labels, old = self.lately
            # Right answers may be confirmed in bulk, long after the last complaint.
            has_only_errors = right < errors / 9 and self.labels[0].sum() < predictions / 2
            self.is_growing = bool(old > tuning.STILL_COMING * labels or has_only_errors)
            self.lately = self.lately * _GROWTH_LABELS / max(labels, _GROWTH_LABELS)
        if errors and right:
            # The test of Kolmogorov and Smirnov.
            gap = np.abs(self.labels[2].cumsum() / errors - self.right.cumsum() / right).max()
            is_clear = gap * np.sqrt(errors * right / (errors + right)) > tuning.UNEVEN_Z
            # A real fall looks the same, so cohorts must confirm it once they are old enough to.
            is_still = self.is_uneven and not was_growing and gap > tuning.UNEVEN_GAP / 2
            is_found = is_clear and gap > tuning.UNEVEN_GAP
            self.is_uneven = bool(is_still or (is_found and (self.is_growing or cohorts_agree())))
        fade = 0.5 ** (max(now - self.until, 0) / max(tuning.DELAYS_HALF_LIFE, 2 * self.longest))
        self.labels, self.right = fade * self.labels, fade * self.right
        self.exposure, self.until = fade * self.exposure, now

    def _shares(self, by_age: Floats) -> Floats:
        """Those that have come by the end of each bin."""
        least = max(_LEAST_EXPOSURE * self.exposure.max(), 1e-9)
        sums = (by_age / np.maximum(self.exposure, least)).cumsum()
        return np.asarray(sums / sums[-1]) if sums[-1] > 0 else np.ones(AGES)

    def quantile(self, share: float) -> int:
        place = self._shares(self.labels[0]).searchsorted(share)
        return round(float(self.labels[1, place] / max(self.labels[0, place], 1e-300)))

    @property
    def longest(self) -> int:
        """The age by which nearly all errors, and nearly all right answers, have been reported."""
        kinds = map(self._shares, (self.labels[2], self.right))
        return int(EDGES[1 + max(shares.searchsorted(tuning.NEARLY_ALL) for shares in kinds)])

    @property
    def is_spread(self) -> bool:
        """Whether an hour's labels are those of many hours' predictions."""
        return self.quantile(0.9) - self.quantile(0.1) >= tuning.SPREAD_OUT

    def lateness(self) -> Lateness:
        shares = np.r_[0, self._shares(self.labels[0])]
        return Lateness(shares, self.quantile(0.5), self.longest, self.is_growing, self.is_uneven)
