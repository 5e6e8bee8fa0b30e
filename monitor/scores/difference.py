"""The difference between two samples' F1, and an interval that may be looked at again and again.

Macro F1 reads low on a small sample, so subtracting a canary's from production's is unfair to the
canary. Here each hit and error is instead given its worth, which is the slope of its class's F1 at
the counts of both samples together. The difference is that of the two samples' mean worth. It is 0
on average for equal models at any size, and tends to the plain difference as counts grow.

A stray class, which is predicted and never true, has F1 0 and no slope. It is left out of that sum,
and lowers the average of a side that clearly has it when the other does not.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.scores.classes import ClassTable, ratio

_ERROR_RATE, _USUAL_DIFFERENCE = 0.05, 0.05
# A sample's own size of a class is trusted about as much as this many trials of both together.
_SHRINKAGE = 40
_CLEARLY_ABSENT = 5
"""A side lacks a stray class once it would otherwise have had this many of it."""
_CHANGED_Z = 4.0
"""A canary may pause every night, and chance must not cost it the labels that it has."""


class Sample(NamedTuple):
    """A table with one cell for each F1 that is averaged, and the weight of its events."""

    table: ClassTable
    weight: float


class Discord(NamedTuple):
    """By cell, where two versions that met the same events did not fare alike."""

    hits: Floats
    """One of them found it, and the other missed it."""
    false_alarms: Floats


class Difference(NamedTuple):
    """The first sample's F1 less the second's."""

    value: float
    variance: float

    @property
    def upper_at_one_look(self) -> float:
        """The upper end of an ordinary 95% interval."""
        return self.value + 1.96 * math.sqrt(self.variance)

    def interval(self) -> tuple[float, float]:
        """A confidence sequence by Robbins's normal mixture: 95% for all looks together."""
        growth = 1 + _USUAL_DIFFERENCE**2 / self.variance
        spread = self.variance * (1 + self.variance / _USUAL_DIFFERENCE**2)
        half = math.sqrt(spread * math.log(growth / _ERROR_RATE**2))
        return max(self.value - half, -1.0), min(self.value + half, 1.0)


def latest_alike(differences: Sequence[Difference | None]) -> int:
    """Of differences in order of time, the place after the last that is unlike the later ones."""
    total = precision = 0.0
    for place, one in reversed(list(enumerate(differences))):
        if one is None:
            continue
        if precision:
            doubt = math.sqrt(one.variance + 1 / precision)
            if abs(one.value - total / precision) > _CHANGED_Z * doubt:
                return place + 1
        total += one.value / one.variance
        precision += 1 / one.variance
    return 0


def difference(
    strata: Sequence[tuple[Sample, Sample]], overlap: float, discord: Discord | None = None
) -> Difference | None:
    """None if either side has nothing to score. A stratum is a time in which both sides ran.

    Each is weighed as Mantel and Haenszel do, so a ramp in traffic is not taken for a difference.
    `overlap` is how many cells one event can be in error for. With `discord` there is one stratum.
    """
    if not strata:
        return None
    # By stratum, side, kind and cell. The kinds are hits and errors.
    counts = np.array([[_hits_and_errors(side.table) for side in pair] for pair in strata])
    squares = np.array([[_squares(side.table) for side in pair] for pair in strata])
    sizes = np.array([[side.weight for side in pair] for pair in strata])
    shares = sizes.prod(axis=1) / sizes.sum(axis=1)
    shares /= shares.sum()
    is_true = np.any([side.table.support > 0 for pair in strata for side in pair], axis=0)
    heavy = max(
        side.table.squares.typical_weight if side.table.squares else 1 for side in strata[0]
    )
    strays = _own_strays(counts[:, :, 1].sum(axis=0) * ~is_true / heavy, sizes.sum(axis=0))
    counts *= is_true
    hits, errors = counts.sum(axis=(0, 1)) / sizes.sum()
    size = 2 * hits + errors
    if not (cells := int((size > 0).sum())):
        return None

    expected = sizes.sum(axis=0)[:, None] * size
    seen = 2 * counts[:, :, 0].sum(axis=0) + counts[:, :, 1].sum(axis=0)
    relative = (seen + _SHRINKAGE * heavy) / (expected + _SHRINKAGE * heavy)
    worth = np.nan_to_num(ratio(2 * np.array([errors, -hits]), size**2))
    worth /= cells * relative.prod(axis=0)

    rates = np.einsum("t,tskc->skc", shares, counts / sizes[:, :, None, None])
    gap, level = (worth * (rates[0] - rates[1])).sum(), np.nansum(ratio(2 * hits, size)) / cells
    first, second = (level + np.array([gap, -gap]) / 2) * cells / (cells + strays)
    if discord:
        squared = discord.hits @ (worth[0] - worth[1]) ** 2 + discord.false_alarms @ worth[1] ** 2
        variance = overlap * float(squared) / sizes[0, 0] ** 2
    else:
        spreads = np.einsum("tskc,kc->ts", squares, worth**2 * [[max(overlap / 2, 1)], [overlap]])
        # A side that has been lucky so far is taken to be as noisy as both together.
        per_event = np.maximum(spreads.sum(axis=0) / sizes.sum(axis=0), spreads.sum() / sizes.sum())
        variance = float(shares**2 @ (per_event / sizes).sum(axis=1))
    # One more error in each cell, so that a class which has hardly been met is still in doubt.
    unseen = np.minimum(2 * heavy / expected.min(axis=0)[size > 0], 1) / cells
    return Difference(float(first - second), variance + float(unseen @ unseen))


def _own_strays(predictions: Floats, sizes: Floats) -> Ints:
    """For each side, how many classes it predicts that the other clearly does not."""
    otherwise = predictions * (sizes[::-1] / sizes)[:, None]
    return np.asarray(((predictions[::-1] == 0) & (otherwise >= _CLEARLY_ABSENT)).sum(axis=1))


def _hits_and_errors(table: ClassTable) -> Floats:
    return np.array([table.tp, table.fp + table.fn], np.float64)


def _squares(table: ClassTable) -> Floats:
    if squares := table.squares:
        return np.array([squares.tp, squares.fp + squares.fn], np.float64)
    return _hits_and_errors(table)
