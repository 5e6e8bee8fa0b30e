"""Fairness incidents: two groups whose rates are apart by more than the limit, beyond doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Floats, Ints
from monitor.counts.cells import Measure
from monitor.names import OTHER
from monitor.scores.classes import ratio
from monitor.scores.fairness import Groups
from monitor.scores.intervals import wilson
from monitor.settings import AlertSettings

CAUSE = "groups"
_RATES = {"selection_rate": "selection rate", "fpr": "false positive rate", "fnr": "miss rate"}
_Z = 4.0
_LOOK_EVERY = 100
# A rate's counts are halved once they pin it down this well, so that it follows the present.
_ENOUGH_TRIALS, _ENOUGH_HITS, _MOST_TRIALS = 5000, 200, 1_000_000


def _past_limit(rate: int, lower: float, higher: float, settings: AlertSettings) -> bool:
    if rate == 0:
        return lower < settings.min_selection_ratio * higher
    return higher - lower > settings.max_odds_difference


@dataclass
class DisparityWatch:
    labels: int = 0
    shares: Floats = field(default_factory=lambda: np.zeros((0, len(_RATES), 2)))
    """Hits and trials by slice and rate."""
    open: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    """By segment: the rate, and the slices that had it lowest and highest."""

    def take(self, steps: Steps, subject: Subject) -> Iterator[Signal]:
        task, segments = subject.task, subject.task.settings.fairness_segments
        if not segments or task.average != "binary":
            return
        size = len(subject.slices)
        n = steps.table(Measure.LABELED, size)[:, :, 0]
        positive = np.array([name == task.positive for name in subject.classes], np.float64)
        tp, fp, fn = (table @ positive for table in steps.class_tables(size, len(positive)))
        shares = Groups(n, tp, fp, fn).shares()
        gains = np.stack([np.stack(shares[rate], axis=-1) for rate in _RATES], axis=2)
        self.shares = np.pad(self.shares, ((0, size - len(self.shares)), (0, 0), (0, 0)))
        groups = {
            segment: np.flatnonzero([s == segment and v != OTHER for s, v in subject.slices])
            for segment in segments
        }
        labels = self.labels + n[:, 0].cumsum()
        looks = (labels // _LOOK_EVERY > (labels - n[:, 0]) // _LOOK_EVERY).nonzero()[0].tolist()
        self.labels, start = int(labels[-1]), 0
        for step in looks:
            self.shares += gains[start : step + 1].sum(axis=0)
            start = step + 1
            for segment, codes in groups.items():
                yield from self._look(int(steps.minutes[step]), segment, codes, subject)
            hits, trials = self.shares[..., 0], self.shares[..., 1]
            known = (trials > _ENOUGH_TRIALS) & (np.minimum(hits, trials - hits) > _ENOUGH_HITS)
            self.shares[known | (trials > _MOST_TRIALS)] /= 2
        self.shares += gains[start:].sum(axis=0)

    def _look(self, minute: int, segment: str, codes: Ints, subject: Subject) -> Iterator[Signal]:
        codes = codes[self.shares[codes, 0, 1] >= subject.task.settings.min_group_size]
        if len(codes) < 2:
            return
        low, high = wilson(self.shares[codes, :, 0], self.shares[codes, :, 1], _Z)
        proven = [
            (rate, int(codes[high[:, rate].argmin()]), int(codes[low[:, rate].argmax()]))
            for rate in range(len(_RATES))
            if _past_limit(rate, high[:, rate].min(), low[:, rate].max(), subject.settings)
        ]
        was_open = segment in self.open
        if proven:
            self.open[segment] = proven[0]
            if not was_open:
                yield self._signal(minute, segment, proven, subject)
        elif was_open and not _past_limit(
            self.open[segment][0], *self._rates(*self.open[segment]), subject.settings
        ):
            del self.open[segment]
            yield Signal(minute, Kind.FAIRNESS, CAUSE, (segment, ""))

    def _rates(self, rate: int, lower: int, higher: int) -> tuple[float, float]:
        first, second = ratio(*self.shares[[lower, higher], rate].T).tolist()
        return first, second

    def _signal(
        self, minute: int, segment: str, proven: list[tuple[int, int, int]], subject: Subject
    ) -> Signal:
        gaps, sentences = [], []
        for rate, lower, higher in proven:
            key, words = list(_RATES.items())[rate]
            low, high = self._rates(rate, lower, higher)
            least, most = subject.slices[lower][1], subject.slices[higher][1]
            gaps.append({"rate": key, "groups": {least: low, most: high}})
            sentences.append(f"The {words} is {low:.1%} for {least} and {high:.1%} for {most}.")
        summary = " ".join(sentences)
        return Signal(minute, Kind.FAIRNESS, CAUSE, (segment, ""), summary, minute, {"gaps": gaps})

    def reset(self, segment: str, subject: Subject) -> None:
        self.open.pop(segment, None)
        self.forget(np.flatnonzero([name == segment for name, _ in subject.slices]))

    def forget(self, codes: Ints) -> None:
        self.shares[codes[codes < len(self.shares)]] = 0
