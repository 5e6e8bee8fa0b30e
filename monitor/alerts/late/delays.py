"""How long a model's labels take, and whether errors take as long as right answers.

Labels are counted by age, in bins that widen with it, and fade over weeks. A young model has had
less time to show the higher ages, so each bin is set against the time for which it could be filled.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates.tables import NEVER
from monitor.arrays import Floats, Ints
from monitor.counts import cells, stamps
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts, MinuteCounts

EDGES = np.unique(np.r_[0, np.rint(2 ** np.arange(0, 23, 1 / 8))]).astype(np.int64)
"""In minutes. Each bin runs from its edge to the next."""
AGES = len(EDGES) - 1
_LEAST_EXPOSURE = 0.05
_GROWTH_LABELS = 100


def age_bins(stamped: Ints) -> Ints:
    return np.asarray(EDGES.searchsorted(stamps.delay_of(stamped).clip(0), "right") - 1)


def dated(stamped: Ints) -> Ints:
    """The minutes of the predictions, but none later than its label's."""
    return np.minimum(stamps.predicted_at(stamped), stamps.counted_at(stamped))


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
    truths: Counts = field(default_factory=Counts)
    """The hits and misses by class, while it is growing."""
    run: float = 0.0
    """The errors since the last minute with a right answer, likewise."""
    newest: int = -NEVER
    """The latest prediction that has had a label."""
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
        if self.is_growing and len(whole):
            self.truths += whole.where(np.isin(measures, [Measure.TP, Measure.FN])).counts()
            counted = stamps.counted_at(whole.minutes)
            last_right = counted[measures == Measure.TP].max(initial=-NEVER)
            earlier = self.run if last_right == -NEVER else 0.0
            self.run = earlier + float(errors @ (counted > last_right))
            predicted = stamps.predicted_at(whole.minutes)
            newest = np.maximum.accumulate(np.maximum(predicted, self.newest))
            self.newest, first = int(newest[-1]), self.first_prediction
            is_old = predicted - first <= tuning.FIRST_PREDICTIONS * (newest - first)
            is_old &= ages > tuning.PROMPT
            self.lately = self.lately + np.array([labels.sum(), labels @ is_old])

    def learn(
        self, now: int, predictions: Counts, horizon: int, cohorts_agree: Callable[[], bool]
    ) -> None:
        """From what has been added since it last did."""
        exposed_since = np.maximum(self.until, self.first_prediction + EDGES[:-1])
        self.exposure = self.exposure + (now - exposed_since).clip(0)
        was_growing, is_one_sided = self.is_growing, False
        if self.is_growing:
            (labels, old), is_one_sided = self.lately, self._is_one_sided(predictions)
            may_grow = old > tuning.STILL_COMING * labels or is_one_sided
            made = predictions.total(Measure.PREDICTIONS)
            is_complete = self.labels[0].sum() >= tuning.NEARLY_ALL * made > 0
            is_in_reach = now - self.first_prediction < horizon
            self.is_growing = bool(may_grow and is_in_reach and not is_complete)
            self.lately = self.lately * _GROWTH_LABELS / max(labels, _GROWTH_LABELS)
        gap, clarity = self._gap()
        is_found = clarity > tuning.UNEVEN_Z and gap > tuning.UNEVEN_GAP
        if self.is_growing:
            is_known = self.labels[0].sum() >= tuning.FEWEST_LABELS
            self.is_uneven = bool(is_found or (is_one_sided and is_known))
        else:
            # A real fall looks the same, so cohorts must confirm it once they are old enough to.
            is_still = self.is_uneven and not was_growing and gap > tuning.UNEVEN_GAP / 2
            self.is_uneven = is_still or (is_found and cohorts_agree())
        passed = 0 if self.is_growing else max(now - self.until, 0)
        fade = 0.5 ** (passed / max(tuning.DELAYS_HALF_LIFE, 2 * self.longest))
        self.labels, self.right = fade * self.labels, fade * self.right
        self.exposure, self.until = fade * self.exposure, now

    def _is_one_sided(self, predictions: Counts) -> bool:
        """Whether right answers, or the commonest class, may yet be confirmed in bulk."""
        labels, made = self.labels[0].sum(), predictions.total(Measure.PREDICTIONS)
        classes, _, predicted = predictions.measure(Measure.PREDICTED)
        if labels >= made / 2 or not len(classes):
            return False
        is_commonest = cells.class_of(self.truths.keys) == classes[predicted.argmax()]
        due = labels * predicted.max() / made
        is_absent = self.truths.values[is_commonest].sum() < tuning.HARDLY_ANY * due
        return bool(is_absent or not self.right.any() or self.run * tuning.HARDLY_ANY >= 1)

    def _gap(self) -> tuple[float, float]:
        """Between the ages of errors and of right answers, with Kolmogorov and Smirnov's figure."""
        errors, right = float(self.labels[2].sum()), float(self.right.sum())
        if not (errors and right):
            return 0.0, 0.0
        gap = float(np.abs(self.labels[2].cumsum() / errors - self.right.cumsum() / right).max())
        return gap, gap * (errors * right / (errors + right)) ** 0.5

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
