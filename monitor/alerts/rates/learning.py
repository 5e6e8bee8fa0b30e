"""How a row comes to know what is normal: it learns from each step, and is fitted now and then.

A row arms at its first fit, and is fitted again as its events grow, until it freezes. Its level
must never learn trouble. So it skips bursts, learns nothing while it is open or paused, commits
only while nothing is suspicious, and drops what is pending when it opens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import cusum, dispersion, hours, limits, spans
from monitor.alerts.rates.observations import Observations, Totals, totals
from monitor.alerts.rates.states import IS_ARMED, IS_GIVEN, LEARNS, Event, Phase
from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.tables import NEVER, RateKind, Rates
from monitor.arrays import Bools, Floats, Ints
from monitor.scores.classes import ratio
from monitor.scores.intervals import wilson


def learn(rates: Rates, seen: Observations) -> None:
    """From one step, once it has been tested."""
    rows, pools = rates.rows, seen.is_pool.nonzero()[0]
    ids, minutes = seen.rows[pools], seen.minutes[pools]
    lately = rates.streams.lately[seen.streams]
    surprise = (seen.errors - lately * seen.trials) / (seen.trials + tuning.LATELY * seen.weights)
    rates.streams.lately[seen.streams] = lately + surprise

    phases = rows.phase[ids]
    is_counting = hours.is_young(rates, ids, minutes) | (minutes < rows.counted_until[ids])
    is_counting &= (phases != Phase.FOLLOWING.value) & (rows.kind[ids] != RateKind.FLOOR.value)
    if not np.count_nonzero(is_active := is_counting | LEARNS[phases]):
        return
    events, row_of_entry = seen.events[pools], seen.is_pool.cumsum() - 1
    is_usable = (minutes >= rows.reference_start[ids]) & ~_is_burst(rates, seen, pools)
    np.add.at(rows.volume_steps, ids, 1.0 * is_active)
    np.add.at(
        rows.volume_log_sum, ids, np.log(np.maximum(events / seen.lengths[pools], 1)) * is_active
    )

    is_learned = is_usable & _is_learning(rates, ids)
    spans.extend(rates, ids, minutes, seen.lengths[pools], is_learned)
    if len(learning := ids[is_learned]):
        is_taken = is_learned[row_of_entry]
        np.add.at(rates.cells.pending, seen.cells, seen.values * is_taken[seen.entries])
        np.add.at(rows.pending_events, learning, events[is_learned])
        np.minimum.at(rows.first_minute, learning, minutes[is_learned])
        errors, trials = seen.errors * is_taken, seen.trials * is_taken
        dispersion.learn(rates, seen.streams, errors, trials, learning, events[is_learned])

    is_counted = is_usable & is_counting
    if len(counted := is_counted[row_of_entry].nonzero()[0]):
        streams = seen.streams[counted]
        effects = limits.design_effects(rates, streams, seen.weights[counted])
        errors, trials = seen.errors[counted] / effects, seen.trials[counted] / effects
        hours.learn(rates, streams, seen.minutes[counted], errors, trials)


def _is_learning(rates: Rates, ids: Ints) -> Bools:
    rows = rates.rows
    is_held_up = rows.is_paused[rows.model_row[ids]] | (rows.trigger[ids] != NONE)
    return np.asarray(LEARNS[rows.phase[ids]] & ~is_held_up)


def _is_burst(rates: Rates, seen: Observations, pools: Ints) -> Bools:
    """By row: whether the step holds many times a minute's usual events, and is unlike them."""
    minutes_worth = seen.events[pools] / rates.rows.usual_volume[seen.rows[pools]]
    is_large = minutes_worth > seen.lengths[pools] + (tuning.BURST_VOLUME - 1)
    if not np.count_nonzero(is_large):
        return is_large
    noise = limits.noise(rates, seen.streams, seen.weights)
    level = rates.streams.level[seen.streams]
    low, high = wilson(seen.errors / noise, seen.trials / noise, tuning.BURST_Z)
    is_unlike = (rates.streams.bound[seen.streams] > 0) & (
        (low > level + 1e-9) | (high < level - 1e-9)
    )
    return np.asarray(is_large & np.logical_or.reduceat(is_unlike, pools))


class FitTime(NamedTuple):
    """A chance for a model's rows to be fitted, before the minute `now` is tested."""

    now: int
    previous: int
    """The chance before it."""
    last_step: int
    is_deadline: bool
    """Midnight or the end of a reference period lies between the two."""


def fit_due(rates: Rates, candidates: Sequence[tuple[list[int], FitTime]]) -> None:
    """Does whatever has fallen due for these rows since their previous `FitTime`."""
    rows = rates.rows
    ids = np.array([row for listed, _ in candidates for row in listed], np.int64)
    has_grown = rows.events[ids] + rows.pending_events[ids] >= rows.events_for_fit[ids]
    if not np.count_nonzero(has_grown) and not any(time.is_deadline for _, time in candidates):
        return
    times = np.array([time for _, time in candidates])
    now, previous, last_step, _ = times.repeat([len(listed) for listed, _ in candidates], axis=0).T
    has_hours = rows.hours_since[ids] != NEVER
    is_new_day = now // tuning.DAY > previous // tuning.DAY
    is_seasonal = is_new_day & has_hours & hours.is_young(rates, ids, last_step)
    if (has_paused := now - last_step > tuning.WEEK).any():
        # A trial run, long before the real traffic, must not use up the weeks of learning.
        was_brief = has_paused & has_hours & (last_step - rows.hours_since[ids] < 6 * tuning.DAY)
        hours.start_again(rates, ids[was_brief])
        rows.first_minute[ids[has_paused & (rows.phase[ids] == Phase.LEARNING)]] = NEVER

    end = rows.reference_end[ids]
    if (has_ended := (previous < end) & (end <= now)).any():
        _fit_reference(rates, ids[has_ended], now[has_ended])
        is_seasonal |= has_ended & has_hours
    is_seasonal &= (end <= now) & (rows.hours_since[ids] != NEVER)
    is_due = (end <= now) & _is_learning(rates, ids)
    is_due &= has_grown | (is_seasonal & IS_ARMED[rows.phase[ids]])
    if is_due.any():
        is_calm = _is_calm(rates, ids)
        is_due &= is_calm | (rows.phase[ids] != Phase.UNPROVEN)
        committed = _fit(rates, ids[is_due], is_calm[is_due], now[is_due])
        _commit_unarmed_slices(rates, ids, committed)
    is_seasonal &= IS_ARMED[rows.phase[ids]]
    if (is_fitted := is_due | is_seasonal).any():
        limits.fit(rates, ids[is_fitted], now[is_fitted])
    if is_seasonal.any():
        hours.fit(rates, ids[is_seasonal], now[is_seasonal])
    if (is_final := is_new_day & (end <= now) & ~hours.is_young(rates, ids, now)).any():
        hours.trim(rates, ids[is_final], now[is_final])


def events_for_next_fit(at_fit: Floats) -> Floats:
    growth = np.where(
        at_fit < tuning.YOUNG_LABELS, tuning.REFIT_GROWTH, tuning.SETTLED_REFIT_GROWTH
    )
    return np.asarray(np.maximum(tuning.ARM_AT, growth * at_fit))


def _is_calm(rates: Rates, ids: Ints) -> Bools:
    rows = rates.rows
    is_suspicious = cusum.suspicious_since(rates, ids) != NEVER
    holds_up = is_suspicious & rows.is_model_wide[ids] & ~cusum.is_gone(rates, ids)
    is_held_up = rows.mask(rows.model_row[ids[holds_up]])[rows.model_row[ids]]
    return np.asarray(~is_suspicious & ~is_held_up)


def _fit(rates: Rates, ids: Ints, is_calm: Bools, now: Ints) -> Ints:
    """Commits what it can trust, and returns the rows that did."""
    rows = rates.rows
    rows.change_phase(ids, Event.PROVED)
    learned = rows.events[ids] + rows.pending_events[ids]
    rows.events_for_fit[ids] = events_for_next_fit(learned)
    age = now - rows.first_minute[ids]
    # A young baseline's margin is too wide to find a drop suspicious, so it looks for itself.
    is_young = (age < tuning.DAY) | (learned < tuning.YOUNG_LABELS)
    is_worse = rows.mask(_rows_with_worse_pending(rates, totals(rates, ids[is_young])))[ids]
    commits = (rows.phase[ids] == Phase.LEARNING) | (is_calm & ~is_worse)
    _commit(rates, ids[commits])
    has_settled = (learned >= tuning.FREEZE_AT) & (age >= tuning.FREEZE_AFTER)
    rows.change_phase(ids[commits & has_settled], Event.SETTLED)
    return ids.compress(commits)


def _rows_with_worse_pending(rates: Rates, sums: Totals) -> Ints:
    trials, pending = sums.committed.trials, sums.pending.trials
    rise = ratio(sums.pending.errors, pending) - ratio(sums.committed.errors, trials)
    usual = sums.committed.plus(sums.pending).rates()
    noise = np.multiply(*dispersion.measured(rates, sums))
    variance = noise * usual * (1 - usual) * ratio(trials + pending, trials * pending)
    is_pool = sums.pools == np.arange(len(sums.pools))
    least_z = np.where(is_pool, tuning.HOLD_BACK_Z, tuning.HOLD_BACK_CLASS_Z)
    return np.asarray(
        sums.rows[(rise > tuning.HOLD_BACK_MARGIN) & (rise > least_z * np.sqrt(variance))]
    )


def _fit_reference(rates: Rates, ids: Ints, now: Ints) -> None:
    """At the end of a reference period. A row with too little in it goes on learning."""
    rows = rates.rows
    has_enough = rows.events[ids] + rows.pending_events[ids] >= tuning.ARM_AT
    is_ready = has_enough & (rows.phase[ids] == Phase.LEARNING)
    _commit(rates, ids[is_ready])
    _commit_unarmed_slices(rates, ids, ids[is_ready])
    rows.change_phase(ids[is_ready], Event.SETTLED)
    limits.fit(rates, ids[is_ready], now[is_ready])


def _commit(rates: Rates, ids: Ints) -> None:
    dispersion.commit(rates, sums := totals(rates, ids))
    _empty_pending(rates, sums, is_kept=True)
    rates.rows.events_for_fit[ids] = events_for_next_fit(rates.rows.events[ids])
    rates.rows.change_phase(ids, Event.FITTED)


def _commit_unarmed_slices(rates: Rates, ids: Ints, committed: Ints) -> None:
    """Along with their model, since explanations can use their counts long before they arm."""
    rows = rates.rows
    has_committed = rows.mask(committed)[rows.model_row[ids]]
    if len(ids := ids[has_committed & (rows.phase[ids] == Phase.LEARNING)]):
        _empty_pending(rates, totals(rates, ids), is_kept=True)


def discard(rates: Rates, ids: Ints) -> None:
    dispersion.discard(rates, sums := totals(rates, ids))
    _empty_pending(rates, sums, is_kept=False)
    rates.rows.events_for_fit[ids] = events_for_next_fit(rates.rows.events[ids])


def _empty_pending(rates: Rates, sums: Totals, *, is_kept: bool) -> None:
    rows, cells, ids = rates.rows, rates.cells, np.unique(sums.rows)
    rates.streams.weights[sums.streams] += np.column_stack(sums.pending)
    if is_kept:
        rows.events[ids] += rows.pending_events[ids]
        joining = rates.cells_of(sums.streams[~IS_GIVEN[rows.phase[sums.rows]]])
        cells.committed[joining] += cells.pending[joining]
        cells.corrections[joining] += cells.pending_corrections[joining]
    (spans.commit if is_kept else spans.discard)(rates, ids)
    rows.pending_events[ids] = 0
    emptied = rates.cells_of(sums.streams)
    cells.pending[emptied] = cells.pending_corrections[emptied] = 0


def replace_level(
    rates: Rates, ids: Ints, cells: Ints, values: Ints, event: Event, minutes: range
) -> None:
    """The rows' baseline becomes these counts of their cells. They keep their noise and rhythms.

    The counts are of `minutes`, which end at the present, and are none for a file.
    """
    now = minutes.stop
    rows = rates.rows
    discard(rates, ids)
    streams, _ = rates.streams_of(ids)
    fitted = streams[rates.streams.bound[streams] > 0]
    before = rates.streams.level[fitted]
    rates.cells.clear(rates.cells_of(streams))
    spans.replace(rates, ids, minutes.start, now - 1)
    rates.cells.committed[cells] = values
    rates.streams.held_to[streams] = streams
    rows.change_phase(ids, event)
    sums = totals(rates, ids)
    rows.events[sums.rows] = sums.committed_events * ~IS_GIVEN[rows.phase[sums.rows]]
    rows.events_for_fit[ids], rows.first_minute[ids] = events_for_next_fit(rows.events[ids]), now
    limits.fit(rates, ids, np.full(len(ids), now))
    hours.follow_level(rates, fitted, before, minutes.start)
