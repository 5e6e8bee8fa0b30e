"""How many errors two slices have in common, which no count holds.

Slices that share events have their errors in the same classes at the same moments. Where the model
has `m` errors in one class and moment, and the slices have `a` and `b` of those, `a * b` counts the
shared errors once and, besides, pairs of different errors. How often such a pair falls to the two
slices shows in the pairs from different moments, so that part can be taken away.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerts.streams import POOL
from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import MinuteCounts
from monitor.scores.classes import ratio


class SharedErrors(NamedTuple):
    """In the units of a stream's errors."""

    estimate: float
    deviation: float


def shared_errors(recent: MinuteCounts, code: int, others: list[int], stream: int) -> SharedErrors:
    """Between one slice and `others`, which are values of one segment."""
    is_error = np.isin(cells.measure_of(recent.keys), [int(Measure.FP), int(Measure.FN)])
    if stream != POOL:
        is_error &= cells.class_of(recent.keys) == stream
    errors = recent.where(is_error)
    kinds, kind = np.unique(errors.keys & cells.WITHIN_SLICE, return_inverse=True)
    moments, moment = np.unique(errors.minutes, return_inverse=True)

    def table(codes: list[int]) -> Floats:
        found = np.zeros((len(moments), len(kinds)))
        np.add.at(
            found, (moment, kind), errors.values * np.isin(cells.slice_of(errors.keys), codes)
        )
        return found

    model, ours, theirs = table([WHOLE_MODEL]), table([code]), table(others)
    total, together = model.sum(axis=0), (ours * theirs).sum(axis=0)
    our_share, their_share = (np.fmax(ratio(t.sum(axis=0), total), 0) for t in (ours, theirs))
    pairs_within = (model * (model - 1)).sum(axis=0)
    pairs_across = total**2 - (model**2).sum(axis=0)
    by_chance = ratio(ours.sum(axis=0) * theirs.sum(axis=0) - together, pairs_across)
    by_chance = np.where(pairs_across > 0, by_chance, our_share * their_share)

    estimate = float((together - pairs_within * by_chance).sum())
    at_most = float(np.minimum(ours, theirs).sum())
    variance = pairs_within * our_share * (1 - our_share) * their_share * (1 - their_share)
    # The pool counts an error once, and these tables have it as a miss and as a false alarm.
    unit = 2 if stream == POOL else 1
    return SharedErrors(min(estimate, at_most) / unit, math.sqrt(variance.sum()) / unit)
