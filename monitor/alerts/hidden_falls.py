"""A search for a fall in a pocket, when no incident gives its onset.

Labels are cut into blocks. A search of the sample is costly, so it is made only where the latest
blocks have more errors than those before them. What it finds must be clearer than a pocket that
explains an open incident, and must still be there in the last block.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerts import pockets, tuning
from monitor.alerts.change import Change
from monitor.alerts.context import ModelContext
from monitor.alerts.explanation import Condition, Move
from monitor.alerts.sampled import error_rate, latest_part
from monitor.arrays import Bools
from monitor.counts.rows import FIRST_SEGMENT, Rows
from monitor.counts.tally import WHOLE
from monitor.names import VERSION

_FEWEST_BLOCKS = 3
"""On each side of an onset, so that a dip of a few hours opens nothing."""
_NEW = 10
"""A segment's value is new if its share of the labels has grown so many times."""


class Block(NamedTuple):
    first_minute: int
    labels: int
    error_rate: float


class HiddenFall(NamedTuple):
    onset: int
    where: tuple[Condition, ...]
    share: float
    errors: Move


def likely_onset(blocks: list[Block]) -> int | None:
    """The start of the block from which the whole model's errors are most clearly up, if at all."""
    labels, rates = np.array([(block.labels, block.error_rate) for block in blocks]).T
    usual, rises = float(np.average(rates, weights=labels)), {}
    for start in range(_FEWEST_BLOCKS, len(blocks) - _FEWEST_BLOCKS + 1):
        sides = slice(start), slice(start, None)
        before, now = (np.average(rates[side], weights=labels[side]) for side in sides)
        variance = usual * (1 - usual) * sum(1 / labels[side].sum() for side in sides)
        if variance > 0 and (rise := (now - before) / math.sqrt(variance)) > tuning.POCKET_HINT_Z:
            rises[blocks[start].first_minute] = rise
    return max(rises, key=rises.__getitem__, default=None)


def search(rows: Rows, onset: int, blocks: list[Block], context: ModelContext) -> HiddenFall | None:
    """The whole model dates a fall roughly, and the part that fits best then dates it well."""
    rows = rows.where(rows.time >= 60 * blocks[0].first_minute)
    if not (rough := _since(rows, onset)):
        return None
    part = pockets.best_fit(rough, context)
    if not part or len(own := rows.where(pockets.meets(rows, part))) < tuning.FEWEST_LABELS:
        return None
    onset = _own_onset(own)
    if not blocks[_FEWEST_BLOCKS - 1].first_minute < onset <= blocks[-_FEWEST_BLOCKS].first_minute:
        return None
    if not (change := _since(rows, onset)) or pockets.clarity(change, part) < tuning.POCKET_Z:
        return None
    where = pockets.search(change, WHOLE, context)
    if not where or pockets.clarity(change, where) < tuning.POCKET_TICKET_Z:
        return None
    rows, inside, is_before = change.rows, pockets.meets(change.rows, where), ~change.is_now
    rise, is_latest = change.rise(inside).rate, rows.time >= 60 * blocks[-1].first_minute
    is_deep = rise >= max(tuning.POCKET_LEAST_RISE, 2 * context.settings.tolerance)
    if not is_deep or change.rise(inside & (is_before | is_latest)).rate < rise / 2:
        return None
    before = error_rate(rows.where(inside & is_before))
    share = float(np.average(inside, weights=rows.weight * change.is_now))
    return HiddenFall(onset, where, share, Move(before, before + rise))


def _since(rows: Rows, onset: int) -> Change | None:
    if (is_now := rows.time >= 60 * onset).all() or not is_now.any():
        return None
    before = latest_part(rows.where(~is_now))
    now = rows.where(is_now & ~_is_of_a_new_value(rows, is_now))
    return Change.if_enough(before, now)


def _is_of_a_new_value(rows: Rows, is_now: Bools) -> Bools:
    """Traffic that was not there has not fallen. A new version serves the traffic that was."""
    codes = rows.codes[:, FIRST_SEGMENT:]
    before, now = (
        np.bincount(codes[side].ravel(), minlength=len(rows.names)) for side in (~is_now, is_now)
    )
    is_new = (now >= tuning.FEWEST_LABELS) & (now / is_now.sum() > _NEW * before / (~is_now).sum())
    is_new &= [bool(name) and name[0] != VERSION for name in rows.names]
    return np.asarray(is_new[codes].any(axis=1))


def _own_onset(rows: Rows) -> int:
    """The minute from which the errors of these rows are most clearly up."""
    before, after = rows.weight.cumsum()[:-1], rows.weight[::-1].cumsum()[::-1][1:]
    lack = (rows.weight * (error_rate(rows) - rows.is_wrong)).cumsum()[:-1]
    return int(rows.time[1:][(lack / np.sqrt(before * after)).argmax()] // 60)
