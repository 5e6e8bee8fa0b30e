"""Whether slices that have fallen have one cause.

They have if the errors that they share make up the loss of one of them. Where the errors are too
dense to tell how many are shared, the whole model's loss decides: with one cause, it has lost
little more than the larger of the two.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.explain import segment_shift
from monitor.alerts.overlap import shared_errors
from monitor.alerts.streams import table_streams
from monitor.counts.cells import WHOLE_MODEL, Measure


class Fall(NamedTuple):
    """Slices that are down for one cause."""

    key: int
    """The slice that explained it best when it began."""
    members: list[int]
    onset: int


def best_explanation(crossed: Comparison, stream: int) -> int:
    """The key for a fall that has just shown itself in this slice: often the slice itself."""
    if crossed.code == WHOLE_MODEL and segment_shift(crossed):
        return WHOLE_MODEL
    unwatched = crossed.context.unwatched
    best = next(
        (it for it in crossed.slices_that_stand_out(stream) if it.code not in unwatched), None
    )
    if best is None:
        return crossed.code
    if crossed.code == WHOLE_MODEL:
        holds_the_loss = best.excess[stream] > tuning.SHARED_LOSS * crossed.excess[stream]
        return best.code if holds_the_loss else WHOLE_MODEL
    is_better = best.concentration(stream) > crossed.concentration(stream)
    if is_better and _overlaps(crossed, [best.code], stream, began_together=True):
        return best.code
    return crossed.code


def fall_to_join(
    crossed: Comparison, stream: int, falls: list[Fall], onset: int, now: int
) -> Fall | None:
    """The open fall that this slice's is a part of, if any. Its evidence began at `onset`."""
    for fall in falls:
        if fall.key == crossed.code:
            return fall

    def unlikeness(fall: Fall) -> float:
        return float(abs(crossed.of(fall.key).excess[stream] - crossed.excess[stream]))

    for fall in sorted(falls, key=unlikeness):
        # A thin slice shows its part of a fall late, and then takes as long again to cross.
        began_together = now - onset >= (now - fall.onset) * tuning.TOGETHER_SHARE
        if crossed.code == WHOLE_MODEL:
            # A canary that has been rolled back is not the cause of what comes after it.
            is_part = any(crossed.of(code).now.support.any() for code in fall.members)
        elif fall.key == WHOLE_MODEL:
            is_part = began_together
        else:
            is_part = _overlaps(crossed, [fall.key, *fall.members], stream, began_together)
        if is_part:
            return fall
    return None


def _overlaps(crossed: Comparison, codes: list[int], stream: int, began_together: bool) -> bool:
    """Whether this slice's loss and that of the slices `codes` are largely the same errors."""
    slices = crossed.context.slices
    by_segment = defaultdict(list)
    for code in sorted(set(codes) - {WHOLE_MODEL}, key=slices.__getitem__):
        by_segment[slices[code][0]].append(crossed.of(code))
    groups = list(by_segment.values())
    if not groups or crossed.excess[stream] <= 0:
        return False
    if any(_has_same_counts(crossed, other) for others in groups for other in others):
        return True
    # The segment that explains the fall best stands for it. Two values of one segment share no
    # event, but can both be parts of a value of another.
    others = max(
        (others for others in groups if slices[others[0].code][0] != slices[crossed.code][0]),
        key=lambda others: sum(other.concentration(stream) for other in others),
        default=[],
    )
    if _loss(others, stream) <= 0:
        return False

    shared = shared_errors(crossed.recent_over_time, crossed.code, [o.code for o in others], stream)
    their_errors = sum(float(table_streams(other.now)[0][stream]) for other in others)
    needed = min(tuning.SHARED_LOSS * crossed.excess[stream], tuning.CONTAINED * their_errors)
    # Shared errors are counted as events, and what is needed is in weights.
    events = crossed.now_counts.total(Measure.FP) + crossed.now_counts.total(Measure.FN)
    needed *= events / float((crossed.now.fp + crossed.now.fn).sum())
    if shared.estimate > needed + tuning.SHARED_Z * shared.deviation:
        return True
    if shared.estimate < needed - tuning.APART_Z * shared.deviation:
        return False
    return _holds_the_models_loss(crossed, _loss(others, stream), stream, began_together)


def _loss(slices: list[Comparison], stream: int) -> float:
    return sum(float(part.excess[stream]) for part in slices)


def _holds_the_models_loss(
    crossed: Comparison, their_loss: float, stream: int, began_together: bool
) -> bool:
    """Where the counts could be either way, what began together is taken to have one cause."""
    smaller, larger = sorted([float(crossed.excess[stream]), their_loss])
    elsewhere = float(crossed.model.excess[stream]) - larger
    errors, trials = (float(counts[stream]) for counts in table_streams(crossed.model.now))
    usual_errors = (
        max(errors - float(crossed.model.excess[stream]), 1) * crossed.model.design_effects[stream]
    )
    doubt = tuning.OVERLAP_Z * math.sqrt(usual_errors + (tuning.WANDER * trials) ** 2)
    could_be_one = elsewhere < doubt
    could_be_two = elsewhere > tuning.SHARED_LOSS * smaller - doubt
    if could_be_one != could_be_two:
        return could_be_one
    return began_together if could_be_one else elsewhere < (1 - tuning.SHARED_LOSS) * smaller


def _has_same_counts(crossed: Comparison, other: Comparison) -> bool:
    """As two names for the same events have."""
    return all(map(np.array_equal, table_streams(crossed.now), table_streams(other.now)))
