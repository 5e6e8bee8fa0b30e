"""How far a slice's error rate swings with the time of day and the day of the week."""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.grid import Grid, zeros
from monitor.arrays import Floats, Ints
from monitor.scores.intervals import wilson

DAY = 1440
_PARTS_OF_DAY, _DAYS = 8, 7
SLOTS = _PARTS_OF_DAY + _DAYS
_PART = np.arange(_PARTS_OF_DAY * _DAYS)
_SLOTS_OF_PART = (
    np.eye(SLOTS)[_PART % _PARTS_OF_DAY] + np.eye(SLOTS)[_PARTS_OF_DAY + _PART // _PARTS_OF_DAY]
)
_Z, _FEWEST_TRIALS = 2.0, 200


@dataclass
class Rhythm(Grid):
    """Of stream 0 alone, so that its size does not grow with the classes."""

    slots: Floats = field(default_factory=zeros(0, SLOTS, 2))
    """e and m in each part of the day, and then on each day of the week."""

    def learn(self, minutes: Ints, rows: Ints, counts: Floats) -> None:
        """`counts` holds e and m by minute and each of `rows`."""
        slots = _SLOTS_OF_PART[minutes // (DAY // _PARTS_OF_DAY) % len(_PART)]
        self.slots[rows] += slots.T @ counts.transpose(1, 0, 2)

    def swings(self, rows: Ints, dispersion: Floats) -> tuple[Floats, Floats]:
        """How far above the mean the worst part of the day, and the worst day, clearly are."""
        e, m = self.slots[rows].transpose(2, 0, 1) / dispersion[:, None]
        mean = e.sum(axis=1) / np.maximum(m.sum(axis=1), 1)
        above = np.maximum(wilson(e, m, _Z)[0] - mean[:, None], 0) * (m >= _FEWEST_TRIALS)
        return above[:, :_PARTS_OF_DAY].max(axis=1), above[:, _PARTS_OF_DAY:].max(axis=1)
