"""From two weeks of counts by half hour, to a bound and a usual rate for each hour of the week.

A table is by stream and time, and counts time from the first hour of the stream's row.
"""

import numpy as np

from monitor.alerts import tuning
from monitor.arrays import Bools, Floats, Ints
from monitor.scores.intervals import wilson

HOURS_A_WEEK = 168
SLOTS_COUNTED = 2 * 2 * HOURS_A_WEEK
REACH_MINUTES = 90
"""Counts from this long before an hour begins can raise its bound."""
_FIRST_WEEK, _SECOND_WEEK = np.s_[:, :HOURS_A_WEEK], np.s_[:, HOURS_A_WEEK:]
_HOURS = np.arange(HOURS_A_WEEK)
# In days since the epoch, modulo 7.
_SATURDAY, _MONDAY = 2, 4


def tables(
    errors: Floats,
    trials: Floats,
    has_traffic: Bools,
    mean: Floats,
    first_hour: Ints,
    hours_known: Ints,
) -> tuple[Floats, Floats]:
    """The bounds, 0 for none, and the usual rates, NaN for none, by hour since the epoch."""
    # An hour starts at every half hour, because a peak need not keep to the hours of UTC.
    errors, trials = (by_slot + np.roll(by_slot, -1, axis=1) for by_slot in (errors, trials))
    rate, high = np.zeros((2, *trials.shape))
    is_worse, filled = np.zeros(trials.shape, np.bool_), trials.nonzero()
    slot_errors, slot_trials = errors[filled], trials[filled]
    rate[filled] = slot_errors / slot_trials
    high[filled] = wilson(slot_errors, slot_trials, tuning.HOUR_Z)[1]
    is_worse[filled] = _is_worse(slot_errors, slot_trials, mean[filled[0], 0])
    is_better = (high < mean) & (trials > 0)
    bound, bad_rate = (_worst_by_hour(np.where(is_worse, by_slot, 0)) for by_slot in (high, rate))
    usual = np.where(is_worse | is_better, rate, np.nan)[:, ::2][_FIRST_WEEK]

    # The second week takes back what it does not come near. An hour with no traffic says nothing.
    has_recurred = hours_known > _HOURS + HOURS_A_WEEK + 1
    has_recurred = has_recurred & (has_traffic[:, ::2] | has_traffic[:, 1::2])[_SECOND_WEEK]
    reached = _with_neighbors(_worst_by_hour(high)[_SECOND_WEEK])
    is_refuted = has_recurred & (reached < bad_rate[_FIRST_WEEK])
    raised, again = bound[_FIRST_WEEK], _with_neighbors(bound[_SECOND_WEEK])
    raised = np.where(is_refuted, np.minimum(raised, again), raised)
    usual[is_refuted] = np.nan

    # A bound covers the hour on either side too, so a change of the clocks does no harm.
    upper = _with_neighbors(raised)
    # What two days have in common at an hour is expected on every day.
    second_highest = np.sort(upper.reshape(-1, 7, 24), axis=1)[:, -2]
    is_seen = trials[:, ::2][_FIRST_WEEK] > 0
    guessed = np.where(hours_known <= _HOURS, _guessed(upper, is_seen, first_hour), 0)
    upper = np.maximum(np.maximum(upper, guessed), np.tile(second_highest, 7))

    from_epoch = np.arange(len(upper))[:, None], (_HOURS - first_hour) % HOURS_A_WEEK
    return upper[from_epoch], usual[from_epoch]


def may_differ(errors: Floats, trials: Floats, is_next: Bools, mean: Floats) -> Bools:
    """Whether each half hour of a list differs from its level, alone or with the one after it.

    `is_next` says which entries, from the second on, are that. It spares most streams a table.
    """
    differs = np.zeros(len(errors), np.bool_)
    pair = (
        by_slot + np.append(by_slot[1:] * is_next, 0)[: len(by_slot)]
        for by_slot in (errors, trials)
    )
    for hour_errors, hour_trials in ((errors, trials), tuple(pair)):
        differs |= wilson(hour_errors, hour_trials, tuning.HOUR_Z)[1] < mean
        differs |= _is_worse(hour_errors, hour_trials, mean)
    return differs


def _is_worse(errors: Floats, trials: Floats, mean: Floats) -> Bools:
    """Worse for sure, as busy hours can be, or probably worse by much, as thin ones can."""
    # Less half an error, since the interval is too sure of itself on a handful of trials.
    errors = np.maximum(errors - 0.5, 0)
    surely, probably = (wilson(errors, trials, z)[0] for z in (tuning.MARGIN_Z, tuning.HOUR_Z))
    return np.asarray((surely > mean) | (probably > mean + tuning.HOUR_MARGIN))


def _guessed(upper: Floats, is_seen: Bools, first_hour: Ints) -> Floats:
    """For the first week: a day of a new kind has no second to agree with, so the next trusts it.

    Those are the first day, Saturday and Monday. An hour's guess stands until it is seen again.
    """
    weekday = (first_hour + _HOURS) // 24 % 7
    is_new_kind = (_HOURS < 24) | (weekday == _SATURDAY) | (weekday == _MONDAY)
    guessed = np.zeros(upper.shape)
    for start in range(24, HOURS_A_WEEK, 24):
        day, day_before = np.s_[:, start : start + 24], np.s_[:, start - 24 : start]
        carried = np.where(is_seen[day_before], 0, guessed[day_before])
        guessed[day] = np.maximum(carried, np.where(is_new_kind[day_before], upper[day_before], 0))
    return guessed


def _worst_by_hour(by_half_hour: Floats) -> Floats:
    """For each hour, the highest of the three that overlap it."""
    return _with_neighbors(by_half_hour)[:, ::2]


def _with_neighbors(table: Floats) -> Floats:
    return np.maximum(table, np.maximum(np.roll(table, 1, axis=1), np.roll(table, -1, axis=1)))
