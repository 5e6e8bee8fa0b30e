"""Sampled labels from before a fall, against those since its onset.

Everything here is worked out from four sums of weights: of the right and the wrong answers before,
and of the right and the wrong answers since. They are the first index of each array.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.sampled import worth
from monitor.arrays import Bools, Floats, Ints
from monitor.counts.rows import LABEL, PREDICTION, Rows
from monitor.counts.tally import Slice

_GROUPS, _FEWEST_OF_A_CLASS = 4, 10


class Rise(NamedTuple):
    """Of some rows' error rate."""

    rate: float
    deviation: float
    events: float
    """Since the onset."""

    def over(self, other: "Rise") -> float:
        """By how many deviations it is the larger."""
        return (self.rate - other.rate) / math.hypot(self.deviation, other.deviation)


@dataclass(frozen=True)
class Change:
    rows: Rows
    """Each period's weights add up to its worth, so that a heavy row does not pass for many."""
    groups: Ints

    @staticmethod
    def of(before: Rows, now: Rows) -> "Change":
        sides = (
            replace(side, weight=side.weight * worth(side) / side.weight.sum())
            for side in (before, now)
        )
        rows = Rows.concat(list(sides))
        return Change(rows, 2 * (np.arange(len(rows)) >= len(before)) + rows.is_wrong)

    @staticmethod
    def if_enough(before: Rows, now: Rows) -> "Change | None":
        is_enough = min(len(before), len(now)) >= tuning.FEWEST_LABELS
        return Change.of(before, now) if is_enough else None

    def where(self, keep: Bools) -> "Change":
        return Change(self.rows.where(keep), self.groups[keep])

    @property
    def is_now(self) -> Bools:
        return self.groups >= 2

    def sums_by(self, codes: Ints, size: int, among: Bools) -> Floats:
        places = self.groups * size + codes
        sums = np.bincount(places, self.rows.weight * among, _GROUPS * size)
        return sums.reshape(_GROUPS, size).astype(np.float64)

    @cached_property
    def _totals(self) -> Floats:
        return np.bincount(self.groups, self.rows.weight, _GROUPS)[:, None].astype(np.float64)

    def fits(self, inside: Floats) -> Floats:
        """How well each part of the rows explains the change: its deviance, and the rest's.

        It is 0 for a part that has not risen more than the rest.
        """
        outside = np.maximum(self._totals - inside, 0)
        (own, rise), (others, their_rise) = _deviance(inside), _deviance(outside)
        return np.where(rise > np.maximum(their_rise, 0), own + others, 0)

    def rise(self, among: Bools) -> Rise:
        weights = self.rows.weight * among
        sums, squares = (np.bincount(self.groups, of, _GROUPS) for of in (weights, weights**2))
        right, wrong = sums[0::2], sums[1::2]
        if not (sizes := right + wrong).all():
            return Rise(0, math.inf, float(sizes[1]))
        # With one more of each, so that a rate of 0 or 1 is not taken for certain.
        rates = (wrong + 1) / (sizes + 2)
        noise = (squares[1::2] + 1) * (1 - rates) ** 2 + (squares[0::2] + 1) * rates**2
        before, now = (wrong / sizes).tolist()
        return Rise(now - before, math.sqrt((noise / sizes**2).sum()), float(sizes[1]))

    def stands_out(self, inside: Bools, among: Bools) -> float:
        """By how many deviations its error rate has risen more than that of the others."""
        return self.rise(among & inside).over(self.rise(among & ~inside))

    def is_held_by(self, inside: Bools, part: Slice) -> bool:
        """Whether those rows hold the slice's loss, and have fallen far more than all others."""
        own, others = self.rise(inside), self.rise(~inside)
        least = max(tuning.POCKET_CONTRAST * others.rate, tuning.NARROWER_Z * own.deviation)
        if own.rate <= least or own.events > tuning.MOSTLY * (own.events + others.events):
            return False
        in_slice = self.rows.are_in(part)
        own, rest = self.rise(in_slice & inside), self.rise(in_slice & ~inside)
        # The rest is large, so its noise alone can look like a fair part of a small loss.
        loss, elsewhere = own.rate * own.events, max(rest.rate - rest.deviation, 0) * rest.events
        is_new = rest.deviation == math.inf and rest.events > own.events
        return loss > tuning.MOSTLY * (loss + elsewhere) and loss > 0 and not is_new

    def is_only_a_time(self, inside: Bools) -> bool:
        """A feature such as the hour tells an outage of all traffic from the calm that follows it.

        A true pocket stands out both before and after the middle of its own errors.
        """
        times = self.rows.time
        is_early = times < np.median(times[inside & self.is_now & self.rows.is_wrong])
        halves = (~self.is_now | half for half in (is_early, ~is_early))
        return bool((is_early & self.is_now).any()) and any(
            self.stands_out(inside, half) < tuning.HALF_Z for half in halves
        )

    def is_only_its_classes(self, inside: Bools) -> bool:
        """A class that falls everywhere, or grows, brings errors to wherever it is common."""
        labels, size = self.rows.codes[:, LABEL].astype(np.int64), len(self.rows.names)
        mix, rises = self.sums_by(labels, size, inside)[2:].sum(axis=0), []
        for among in (inside, ~inside):
            sums = self.sums_by(labels, size, among)
            is_known = np.minimum(sums[:2].sum(axis=0), sums[2:].sum(axis=0)) >= _FEWEST_OF_A_CLASS
            by_class = np.where(is_known, _deviance(sums)[1], self.rise(among).rate)
            rises.append(float(by_class @ mix / mix.sum()))
        own, others = rises
        return own < max(2 * others, self.rise(inside).rate / 2)

    def grown_confusions(self) -> tuple[tuple[str, str], ...]:
        """The labels and predictions of the few that make up most of the loss, if a few do."""
        rows, (before, now) = self.rows, self._totals.reshape(2, 2).sum(axis=1).tolist()
        counts, usual = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for row in np.flatnonzero(rows.is_wrong).tolist():
            label, prediction = (
                rows.names[rows.codes[row, side]][0] for side in (LABEL, PREDICTION)
            )
            if self.groups[row] >= 2:
                counts[label, prediction] += rows.weight[row]
            else:
                usual[label, prediction] += rows.weight[row] * now / before
        growths = {pair: count - usual[pair] for pair, count in counts.items()}
        least = max(growths.values(), default=0) / 4
        grown = [
            pair for pair in growths if growths[pair] > max(least, 2 * math.sqrt(usual[pair] + 1))
        ]
        is_most = sum(growths[pair] for pair in grown) > (counts.total() - usual.total()) / 2
        return tuple(sorted(grown)) if is_most else ()


def _deviance(sums: Floats) -> tuple[Floats, Floats]:
    """Of one error rate for both periods against one for each; and how far the rate has risen."""
    before, now = sums[:2], sums[2:]
    gain = _log_likelihood(before) + _log_likelihood(now) - _log_likelihood(before + now)
    rate_before, rate_now = (
        side[1] / np.maximum(side.sum(axis=0), 1e-12) for side in (before, now)
    )
    return 2 * gain, rate_now - rate_before


def _log_likelihood(sums: Floats) -> Floats:
    sums = np.maximum(sums, 1e-12)
    return np.asarray((sums * np.log(sums / sums.sum(axis=0))).sum(axis=0))
