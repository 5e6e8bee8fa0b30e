"""How often errors begin: the error rate of the hours that follow good ones.

Real errors come in runs, and a few long runs make a healthy model's days differ by more than a
real fall would. How often a run begins is far steadier. Where an hour has many labels, this is
hardly other than the plain error rate.
"""

from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np

from monitor.alerts import tuning
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.weights import weight_parts, with_weights
from monitor.scores.classes import ratio

_RIGHT, _WRONG = with_weights(Measure.TP), with_weights(Measure.FP, Measure.FN)


def fresh_error_rate(whole_model: MinuteCounts) -> float:
    """Each hour counts by the share of right answers in the one before it. NaN with none."""
    _, hours = np.unique(whole_model.minutes // 60, return_inverse=True)
    measures = cells.measure_of(whole_model.keys)
    amounts = weight_parts(whole_model.keys, whole_model.values)
    right = np.bincount(hours, amounts * _RIGHT[measures]).clip(0)
    errors = np.bincount(hours, amounts * _WRONG[measures]).clip(0) / 2
    worth = np.append(1, np.fmax(ratio(right, right + errors), 0)[:-1])[: len(right)]
    return float(ratio(worth @ errors, worth @ (right + errors)))


@dataclass
class FreshErrors:
    """The test of that rate, block by block, beside the test of F1."""

    learned: list[float] = field(default_factory=list)
    evidence: float = 0.0

    def excess(self, rate: float, thinness: float, tolerance: float) -> float:
        """How many deviations a block is over the limit. Until there is one, it is healthy."""
        if len(self.learned) < tuning.DECAY_ARM_AT or np.isnan(rate):
            return -tuning.DECAY_MOST_STEP
        spread = max(stdev(self.learned), tuning.DECAY_LEAST_SPREAD)
        least = max(tuning.FRESH_ERRORS_LEAST_MARGIN, tolerance)
        limit = fmean(self.learned) + max(tuning.FRESH_ERRORS_MARGIN * spread, least)
        gap = (rate - limit) / (spread * thinness**0.5)
        return float(np.clip(gap, -tuning.DECAY_MOST_STEP, tuning.DECAY_MOST_STEP))

    def learn(self, rate: float) -> None:
        if len(self.learned) < tuning.DECAY_FREEZE_AT and not np.isnan(rate):
            self.learned.append(rate)
