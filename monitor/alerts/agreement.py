"""How often a source of labels agrees with the trusted one, and whether that has slipped."""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.audited import Block
from monitor.alerts.explanation import Move
from monitor.alerts.rates.cusum import recovery_likelihood
from monitor.arrays import Floats
from monitor.counts.sparse import Counts
from monitor.scores.audits import agreement
from monitor.tasks import sources


class Slip(NamedTuple):
    """A source's agreement, before and since a minute. Checkpoints store it as an array."""

    onset: int
    before: float
    now: float
    audits: int
    of_all_labels: Move
    """The others are of the audits as they are, which may favor disputes."""
    recovery: float = 0.0
    is_learned: bool = False
    """Whether F1 under this judge has been learned afresh."""


def by_block(blocks: list[Block], source: str) -> Floats:
    """For each: its first minute, the source's audits, and those that differ."""
    rows, details = [], [sources.ARRIVED_COMPARED, sources.ARRIVED_AGREEING]
    for minute, counts in blocks:
        compared, agreeing = sources.of_source(counts, source)[details].sum(axis=1)
        rows.append((minute, compared, compared - agreeing))
    return np.array(rows, np.float64).reshape(-1, 3).T


def find_slip(blocks: list[Block], source: str, tolerance: float) -> Slip | None:
    """At the block that parts a higher agreement from a lower one most clearly."""
    minutes, audits, differing = by_block(blocks, source)
    if audits.sum() < 2 * tuning.FEWEST_AGREEMENTS:
        return None
    sizes = np.array([audits.cumsum()[:-1], audits.sum() - audits.cumsum()[:-1]])
    errors = np.array([differing.cumsum()[:-1], differing.sum() - differing.cumsum()[:-1]])
    rates = errors / np.maximum(sizes, 1)
    # The arcsine of a share has a variance that does not depend on the share.
    rises = 2 * np.diff(np.arcsin(np.sqrt(rates)), axis=0)[0]
    clarity = rises / np.sqrt((1 / np.maximum(sizes, 1)).sum(axis=0))
    clarity *= (sizes >= tuning.FEWEST_AGREEMENTS).all(axis=0)
    clarity *= rates[1] - rates[0] > tolerance
    if clarity.max(initial=0) < _least_clarity(minutes, audits):
        return None
    split = int(clarity.argmax())
    if (of_all_labels := _fall(blocks[: split + 1], blocks[split + 1 :], source)) is None:
        return None
    before, now = (1 - rates[:, split]).tolist()
    return Slip(int(minutes[split + 1]), before, now, int(sizes[1, split]), of_all_labels)


def _least_clarity(minutes: Floats, audits: Floats) -> float:
    """It keeps false tickets as rare by the day, however many audits a day brings."""
    a_day = audits[:-1].sum() * tuning.DAY / max(minutes[-1] - minutes[0], 1)
    return math.sqrt(tuning.SLIP_Z**2 + 2 * math.log(max(a_day / tuning.SLIP_AUDITS_A_DAY, 1)))


def _fall(earlier: list[Block], later: list[Block], source: str) -> Move | None:
    """Unless the audits have only come to hold more of the disputes."""
    details = [sources.LABELS, sources.ARRIVED_COMPARED, sources.ARRIVED_AGREEING]
    (before, of_before), (now, of_now) = (
        agreement(*sources.of_source(Counts.sum(block.counts for block in side), source)[details])
        for side in (earlier, later)
    )
    is_clear = before - now > tuning.SLIP_CONFIRMED_Z * np.sqrt(of_before + of_now)
    return Move(before, now) if is_clear else None


def followed(slip: Slip, blocks: list[Block], source: str) -> Slip:
    """With the last block's evidence that it is over."""
    minutes, audits, differing = by_block(blocks, source)
    if not slip.recovery:
        # The audits that first showed it are likely to have been its worst.
        is_since = minutes >= slip.onset
        slip = slip._replace(now=1 - float(differing @ is_since / max(audits @ is_since, 1)))
    gain = recovery_likelihood(differing[-1], audits[-1], 1 - slip.before, 1 - slip.now)
    return slip._replace(recovery=max(0.0, slip.recovery + float(gain)))
