"""Streams' counts in given half hours, and the bounds that a dip in those calls for."""

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import hours
from monitor.alerts.rates.hourly import HOURS_A_WEEK
from monitor.alerts.rates.tables import Rates
from monitor.alerts.streams import odds_of
from monitor.arrays import Floats, Ints
from monitor.scores.classes import ratio
from monitor.scores.intervals import wilson


def counts_in(rates: Rates, streams: Ints, half_hours: Ints) -> tuple[Floats, Floats, Floats]:
    """Errors, trials and peaks, by stream and half hour. The half hours must be in order."""
    table, ids, running = rates.half_hours, rates.half_hours_of(streams), rates.streams
    places = np.zeros(len(running), np.int64)
    places[streams] = np.arange(len(streams))
    lines = np.append(places[table.stream[ids]], places[streams])
    times = np.append(table.half_hour[ids], running.half_hour[streams])
    is_asked = np.isin(times, half_hours)
    at = lines[is_asked], half_hours.searchsorted(times[is_asked])
    errors, trials, peaks = np.zeros((3, len(streams), len(half_hours)))
    np.add.at(errors, at, np.append(table.errors[ids], running.half_hour_errors[streams])[is_asked])
    np.add.at(trials, at, np.append(table.trials[ids], running.half_hour_trials[streams])[is_asked])
    np.maximum.at(peaks, at, np.append(table.peak[ids], running.half_hour_peak[streams])[is_asked])
    return errors, trials, peaks


def raise_for(rates: Rates, rows: Ints, half_hours: Ints, period: int) -> None:
    """Gives each stream that fell in these half hours a bound for them, in every such period."""
    streams, _ = rates.streams_of(rows)
    streams = streams[rates.streams.limit[streams] > 0]
    errors, trials, peaks = counts_in(rates, streams, half_hours)
    all_errors, all_trials = errors.sum(axis=1), trials.sum(axis=1)
    level, rate = rates.streams.level[streams], np.fmax(ratio(all_errors, all_trials), 0)
    bounds = wilson(all_errors, all_trials, tuning.DIP_Z)[1] * (rate > level)

    # A class with too few half hours of its own is taken to fall as its pool does.
    odds_ratios = np.ones(len(rates.streams))
    odds_ratios[streams] = odds_of(np.maximum(rate, level)) / odds_of(level)
    odds = odds_of(level) * odds_ratios[rates.rows.pool[rates.streams.row[streams]]]
    is_thin = np.count_nonzero(trials, axis=1) < len(half_hours) / 2
    bounds = np.where(is_thin, np.maximum(odds / (1 + odds), bounds * (all_trials > 0)), bounds)

    places, of_row = np.zeros(len(rates.streams), np.int64), rates.streams.row[streams]
    places[streams] = np.arange(len(streams))
    pools = places[rates.rows.pool[[of_row, rates.rows.model_row[of_row]]]]
    by_hour, phases = np.zeros((len(streams), HOURS_A_WEEK)), half_hours % period
    for phase in np.unique(phases).tolist():
        of_phase = phases == phase
        surely = wilson(errors[:, of_phase].sum(axis=1), trials[:, of_phase].sum(axis=1))[0]
        bound, peak = np.maximum(bounds, surely), peaks[:, of_phase].mean(axis=1)
        # A dip of a few minutes is as much deeper than its half hour in a thin stream as in a pool.
        odds = odds_of(bound) * np.maximum(odds_of(peak) / odds_of(bound), 1)[pools].max(axis=0)
        bound = np.maximum(odds / (1 + odds) * (bound > 0), peak)
        # A bound covers the hour on either side too, so a change of the clocks does no harm.
        for hour in (np.arange(phase, 2 * HOURS_A_WEEK, period) // 2 + [[-1], [0], [1]]).flat:
            np.maximum(bound, by_hour[:, hour % HOURS_A_WEEK], out=by_hour[:, hour % HOURS_A_WEEK])
    by_hour *= (by_hour > rates.streams.bound[streams, None]) & (bounds > 0)[:, None]
    has_fallen = by_hour.any(axis=1)
    hours.set_dips(rates, streams[has_fallen], by_hour[has_fallen])
