"""Two groups of a binary model whose rates are apart by more than the limit, beyond doubt.

Each group keeps the hits and trials of three rates, and they are looked at every so many labels. A
segment fires from the look that proves a gap, until none is proved and the last proved one is
within the limit by its plain rates.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import Detector, Reading
from monitor.alerts.explanation import Explanation, Gap
from monitor.alerts.incidents import Alert, Kind
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.counts.weights import squared, weighed
from monitor.scores.classes import ratio
from monitor.scores.fairness import Groups, is_group, weighted_share
from monitor.scores.intervals import WeightedShare
from monitor.settings import AlertSettings

_RATES = ("selection_rate", "fpr", "fnr")
_LOOKS = Reading(Source.LABELS, Pace(tuning.FAIRNESS_LOOK_EVERY), cells.FOR_F1, has_slices=True)


class Pair(NamedTuple):
    rate: int
    """An index into `_RATES`."""
    lowest: int
    """The slice that has it lowest."""
    highest: int


@dataclass
class Fairness(Detector):
    name = "fairness"
    why_not_accepted = "a gap between groups is held to a limit in the settings, not to a baseline"

    sums: Floats = field(default_factory=lambda: np.zeros((0, 4, len(_RATES))))
    """By slice: each rate's hits and trials, and the sums of their squared weights."""
    gaps: dict[str, Pair] = field(default_factory=dict)
    """The segments that are firing."""

    @property
    def hits(self) -> Floats:
        return self.sums[:, 0]

    @property
    def trials(self) -> Floats:
        return self.sums[:, 1]

    def reading(self, model: WatchedModel) -> Reading | None:
        return _LOOKS if _segments(model) else None

    def update(self, step: Step, model: WatchedModel) -> None:
        counts = step.counts
        gains = np.concatenate([_shares(of, model) for of in (weighed(counts), squared(counts))], 1)
        gains[: len(self.sums)] += self.sums
        self.sums = gains
        for segment in _segments(model):
            self._look(segment, _groups(segment, model), model)
        self._fade()

    def _weighted(self) -> WeightedShare:
        """By slice and rate."""
        hits, trials, of_hits, of_trials = self.sums.swapaxes(0, 1)
        typical = float(np.fmax.reduce(ratio(of_trials, trials), axis=None, initial=0)) or 1.0
        return weighted_share((hits, trials), (of_hits, of_trials), typical)

    def _look(self, segment: str, codes: Ints, model: WatchedModel) -> None:
        if proved := self._proved_gaps(codes, model):
            self.gaps[segment] = proved[0]
        elif gap := self.gaps.get(segment):
            lowest, highest = self._rates(gap)
            if not _is_past_limit(gap.rate, lowest, highest, model.settings):
                del self.gaps[segment]

    def _proved_gaps(self, codes: Ints, model: WatchedModel) -> list[Pair]:
        shares = self._weighted()
        trials = self.trials / shares.design_effect()
        # Every labeled event is a trial of the selection rate.
        codes = codes[trials[codes, 0] >= model.task.settings.min_group_size]
        if len(codes) < 2:
            return []
        lows, highs = (ends[codes] for ends in shares.interval(tuning.FAIRNESS_Z))
        return [
            Pair(rate, int(codes[high.argmin()]), int(codes[low.argmax()]))
            for rate, (low, high) in enumerate(zip(lows.T, highs.T, strict=True))
            if _is_past_limit(rate, high.min(), low.max(), model.settings)
        ]

    def _rates(self, gap: Pair) -> tuple[float, float]:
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

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [Alert(Kind.FAIRNESS, (segment, ""), "groups") for segment in self.gaps]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        segment, _ = alert.slice
        gaps = []
        for pair in self._proved_gaps(_groups(segment, model), model) or [self.gaps[segment]]:
            groups = (model.slices[code][1] for code in (pair.lowest, pair.highest))
            gaps.append(Gap(_RATES[pair.rate], dict(zip(groups, self._rates(pair), strict=True))))
        return Explanation(model.next_minute(Source.LABELS) - 1, gaps=gaps)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        segment, _ = alert.slice
        self._forget(np.flatnonzero([name == segment for name, _ in model.slices]))

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        slices = remap.slices
        self._forget(slices.freed)
        self.sums = slices.entries(self.sums)
        self.gaps = {
            segment: Pair(gap.rate, slices.code(gap.lowest), slices.code(gap.highest))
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

    def adapt(self, model: WatchedModel) -> None:
        self.gaps = {name: pair for name, pair in self.gaps.items() if name in _segments(model)}


def _segments(model: WatchedModel) -> list[str]:
    return model.task.settings.fairness_segments if model.task.average == "binary" else []


def _shares(counts: Counts, model: WatchedModel) -> Floats:
    """By slice: each rate's hits, and its trials."""
    size, positive = len(model.slices), model.task.positive_code(model.classes)
    flagged = counts.where(cells.class_of(counts.keys) == (-1 if positive is None else positive))
    labels = counts.by_slice(Measure.TP, size) + counts.by_slice(Measure.FN, size)
    tp, fp, fn = (flagged.by_slice(of, size) for of in (Measure.TP, Measure.FP, Measure.FN))
    shares = Groups(labels, tp, fp, fn).shares()
    return np.stack([shares[rate] for rate in _RATES], axis=-1).swapaxes(0, 1).astype(np.float64)


def _groups(segment: str, model: WatchedModel) -> Ints:
    """In order of name, which settles ties."""
    named = sorted((name, code) for code, name in enumerate(model.slices) if name[0] == segment)
    return np.array([code for (_, value), code in named if is_group(value)], np.int64)


def _is_past_limit(rate: int, lowest: float, highest: float, settings: AlertSettings) -> bool:
    if _RATES[rate] == "selection_rate":
        return lowest < settings.min_selection_ratio * highest
    return highest - lowest > settings.max_odds_difference
