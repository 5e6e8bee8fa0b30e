"""Two groups of a binary model whose rates are apart by more than the limit, beyond doubt.

Each group keeps the hits and trials of three rates, and they are looked at every so many labels. A
segment fires from the look that proves a gap, until none is proved and the last proved one is
within the limit by its plain rates.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.batch import MinuteBatch, ModelContext
from monitor.alerts.detector import Detector
from monitor.alerts.incidents import Alert, Description, Kind, Resolution
from monitor.arrays import Floats, Ints
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.scores.classes import ratio
from monitor.scores.fairness import Groups, is_group, weighted_share
from monitor.scores.intervals import WeightedShare
from monitor.settings import AlertSettings
from monitor.stored.base import Stored

_RATES = ("selection_rate", "fpr", "fnr")
_WORDS = {"selection_rate": "selection rate", "fpr": "false positive rate", "fnr": "miss rate"}


class Gap(NamedTuple):
    rate: int
    """An index into `_RATES`."""
    lowest: int
    """The slice that has it lowest."""
    highest: int


class StoredFairness(Stored):
    labels: int
    hits: Floats
    trials: Floats
    hit_squares: Floats
    trial_squares: Floats
    gaps: dict[str, tuple[int, int, int]]


@dataclass
class Fairness(Detector):
    name = "fairness"
    stored_as = StoredFairness
    needs_labels = True
    explained_by_f1 = False
    why_not_accepted = "a gap between groups is held to a limit in the settings, not to a baseline"

    labels: int = 0
    sums: Floats = field(default_factory=lambda: np.zeros((0, 4, len(_RATES))))
    """By slice: each rate's hits and trials, and the sums of their squared weights."""
    gaps: dict[str, Gap] = field(default_factory=dict)
    """The segments that are firing."""
    _looked_at: int = 0

    @property
    def hits(self) -> Floats:
        return self.sums[:, 0]

    @property
    def trials(self) -> Floats:
        return self.sums[:, 1]

    def update(self, batch: MinuteBatch, model: ModelContext) -> Iterator[int]:
        segments = model.task.settings.fairness_segments
        if not segments or model.task.average != "binary":
            self.gaps = {}
            yield int(batch.minutes[0])
            return
        for part in batch.split(len(model.slices) * len(model.classes)):
            yield from self._count(part, segments, model)

    def _count(self, batch: MinuteBatch, segments: list[str], model: ModelContext) -> Iterator[int]:
        size = len(model.slices)
        labels = batch.table(Measure.LABELED, size)[:, :, 0]
        gains = np.concatenate(
            [_shares(own, model) for own in (batch.weighed(), batch.squared())], 2
        )
        self.sums = np.pad(self.sums, ((0, size - len(self.sums)), (0, 0), (0, 0)))
        running = self.labels + labels[:, WHOLE_MODEL].cumsum()
        looks = np.diff(np.r_[self.labels, running] // tuning.FAIRNESS_LOOK_EVERY) > 0
        self.labels, start = int(running[-1]), 0
        groups = {segment: _groups(segment, model) for segment in segments}
        for step in looks.nonzero()[0].tolist():
            self.sums += gains[start : step + 1].sum(axis=0)
            start, self._looked_at = step + 1, int(batch.minutes[step])
            for segment, codes in groups.items():
                self._look(segment, codes, model)
            yield self._looked_at
            self._fade()
        self.sums += gains[start:].sum(axis=0)

    def _weighted(self) -> WeightedShare:
        """By slice and rate."""
        hits, trials, of_hits, of_trials = self.sums.swapaxes(0, 1)
        typical = float(np.fmax.reduce(ratio(of_trials, trials), axis=None, initial=0)) or 1.0
        return weighted_share((hits, trials), (of_hits, of_trials), typical)

    def _look(self, segment: str, codes: Ints, model: ModelContext) -> None:
        if proved := self._proved_gaps(codes, model):
            self.gaps[segment] = proved[0]
        elif gap := self.gaps.get(segment):
            lowest, highest = self._rates(gap)
            if not _is_past_limit(gap.rate, lowest, highest, model.settings):
                del self.gaps[segment]

    def _proved_gaps(self, codes: Ints, model: ModelContext) -> list[Gap]:
        shares = self._weighted()
        trials = self.trials / shares.design_effect()
        # Every labeled event is a trial of the selection rate.
        codes = codes[trials[codes, 0] >= model.task.settings.min_group_size]
        if len(codes) < 2:
            return []
        lows, highs = (ends[codes] for ends in shares.interval(tuning.FAIRNESS_Z))
        return [
            Gap(rate, int(codes[high.argmin()]), int(codes[low.argmax()]))
            for rate, (low, high) in enumerate(zip(lows.T, highs.T, strict=True))
            if _is_past_limit(rate, high.min(), low.max(), model.settings)
        ]

    def _rates(self, gap: Gap) -> tuple[float, float]:
        pair = [gap.lowest, gap.highest], gap.rate
        lowest, highest = ratio(self.hits[pair], self.trials[pair]).tolist()
        return lowest, highest

    def _fade(self) -> None:
        """A rate's counts are halved once they pin it down, so that it follows the present."""
        effect = self._weighted().design_effect()
        hits, trials = self.hits / effect, self.trials / effect
        rarer = np.minimum(hits, trials - hits)
        is_known = (trials > tuning.FAIRNESS_TRIALS) & (rarer > tuning.FAIRNESS_HITS)
        is_known |= trials > tuning.FAIRNESS_MOST_TRIALS
        self.sums /= np.where(is_known, 2, 1)[:, None]

    def firing(self, model: ModelContext) -> list[Alert]:
        return [Alert(Kind.FAIRNESS, (segment, ""), "groups") for segment in self.gaps]

    def describe(self, alert: Alert, model: ModelContext) -> Description:
        segment, _ = alert.slice
        gaps, sentences = [], []
        for gap in self._proved_gaps(_groups(segment, model), model):
            rate, (low, high) = _RATES[gap.rate], self._rates(gap)
            (_, least), (_, most) = model.slices[gap.lowest], model.slices[gap.highest]
            gaps.append({"rate": rate, "groups": {least: low, most: high}})
            sentences.append(
                f"The {_WORDS[rate]} is {low:.1%} for {least} and {high:.1%} for {most}."
            )
        return Description(self._looked_at, " ".join(sentences), {"gaps": gaps})

    def why_ended(self, alert: Alert, model: ModelContext) -> Resolution:
        return Resolution.RECOVERED if model.task.average == "binary" else Resolution.NOT_BINARY

    def reset(self, alert: Alert, model: ModelContext) -> None:
        segment, _ = alert.slice
        self._forget(np.flatnonzero([name == segment for name, _ in model.slices]))

    def remap(self, remap: Remap) -> None:
        slices = remap.slices
        self._forget(slices.freed)
        self.sums = slices.entries(self.sums)
        self.gaps = {
            segment: Gap(gap.rate, slices.code(gap.lowest), slices.code(gap.highest))
            for segment, gap in self.gaps.items()
        }

    def _forget(self, codes: Ints) -> None:
        codes = codes[codes < len(self.hits)]
        self.sums[codes] = 0
        self.gaps = {
            segment: gap
            for segment, gap in self.gaps.items()
            if gap.lowest not in codes and gap.highest not in codes
        }

    def apply_settings(self, model: ModelContext) -> list[str]:
        wanted = model.task.settings.fairness_segments if model.task.average == "binary" else []
        self.gaps = {segment: gap for segment, gap in self.gaps.items() if segment in wanted}
        return []

    def needed_slices(self) -> list[int]:
        return [code for gap in self.gaps.values() for code in (gap.lowest, gap.highest)]

    def dump(self) -> StoredFairness:
        gaps = {segment: (gap.rate, gap.lowest, gap.highest) for segment, gap in self.gaps.items()}
        return StoredFairness(
            labels=self.labels,
            hits=self.hits,
            trials=self.trials,
            hit_squares=self.sums[:, 2],
            trial_squares=self.sums[:, 3],
            gaps=gaps,
        )

    @classmethod
    def load(cls, stored: StoredFairness) -> Self:
        gaps = {segment: Gap(*gap) for segment, gap in stored.gaps.items()}
        sums = stored.hits, stored.trials, stored.hit_squares, stored.trial_squares
        return cls(stored.labels, np.stack(sums, axis=1), gaps)


def _shares(batch: MinuteBatch, model: ModelContext) -> Floats:
    """By step and slice: each rate's hits, and its trials."""
    is_positive = np.array([name == model.task.positive for name in model.classes])
    tp, fp, fn = batch.class_tables(len(model.slices), len(is_positive))
    of_positive = [own[:, :, is_positive].sum(axis=2) for own in (tp, fp, fn)]
    shares = Groups((tp + fn).sum(axis=2), of_positive[0], of_positive[1], of_positive[2]).shares()
    return np.moveaxis(np.stack([shares[rate] for rate in _RATES], axis=-1), 0, 2)


def _groups(segment: str, model: ModelContext) -> Ints:
    return np.flatnonzero([name == segment and is_group(value) for name, value in model.slices])


def _is_past_limit(rate: int, lowest: float, highest: float, settings: AlertSettings) -> bool:
    if _RATES[rate] == "selection_rate":
        return lowest < settings.min_selection_ratio * highest
    return highest - lowest > settings.max_odds_difference
