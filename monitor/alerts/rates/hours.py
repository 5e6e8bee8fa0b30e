"""What is normal for each hour of the week, where that differs from a stream's level.

A row is young for its first two weeks. Those are counted by half hour, and `hourly.tables` makes
bounds of them. Only the first week can raise a bound, and the second confirms it or takes it back.
Hours do count through an incident, since that is how a rhythm first shows itself, but they are used
only once it has ended by itself.

Later a row is counted only while its dips are looked for, and `set_dips` is then the one way to
raise a bound. A thin half hour is not kept, and nor is one that is of no more use.
"""

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import cusum, hourly, limits
from monitor.alerts.rates.hourly import SLOTS_COUNTED
from monitor.alerts.rates.states import IS_QUANTILE
from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.tables import NEVER, RateKind, Rates
from monitor.alerts.streams import odds_of
from monitor.arrays import Bools, Floats, Ints
from monitor.counts.sparse import run_starts
from monitor.scores.intervals import wilson

_COUNTED_FOR = 2 * tuning.WEEK + tuning.DAY
_STREAMS_AT_ONCE = 250


def is_young(rates: Rates, rows: Ints, minutes: Ints | int) -> Bools:
    """Whether each row's weeks may still change at the next midnight."""
    return np.asarray(minutes - rates.rows.hours_since[rows] < _COUNTED_FOR)


def learn(rates: Rates, ids: Ints, minutes: Ints, errors: Floats, trials: Floats) -> None:
    """From one step of these streams."""
    streams, half_hours = rates.streams, minutes // 30
    if len(moving_on := (streams.half_hour[ids] != half_hours).nonzero()[0]):
        moved = ids[moving_on]
        _end_half_hour(rates, moved)
        streams.half_hour[moved] = half_hours[moving_on]
        np.minimum.at(rates.rows.hours_since, streams.row[moved], minutes[moving_on])
    np.add.at(streams.half_hour_errors, ids, errors)
    np.add.at(streams.half_hour_trials, ids, trials)
    variance = errors * (1 - errors / (trials + tuning.SLOT_TRIALS))
    surely = (errors - tuning.PEAK_Z * np.sqrt(variance)) / np.maximum(trials, 1)
    np.maximum.at(streams.half_hour_peak, ids, surely)


def _end_half_hour(rates: Rates, ids: Ints) -> None:
    """Keeps it for the streams that have enough in it to differ from a level."""
    streams = rates.streams
    errors, trials = streams.half_hour_errors[ids], streams.half_hour_trials[ids]
    is_enough = _is_enough(errors, trials) | (streams.keeps_thin_hours[ids] & (trials > 0))
    # A class's share has trials in every half hour, however rare the class is.
    is_share = rates.rows.kind[streams.row[ids]] == RateKind.SHARE.value
    is_absent = (errors == 0) & (streams.level[ids] * trials < tuning.SLOT_EXPECTED)
    if len(kept := (is_enough & ~(is_share & is_absent & (streams.key[ids] != 0))).nonzero()[0]):
        slots = _keep(rates, ids[kept], streams.half_hour[ids[kept]], errors[kept], trials[kept])
        rates.half_hours.peak[slots] = streams.half_hour_peak[ids[kept]]
    streams.half_hour_errors[ids] = streams.half_hour_trials[ids] = streams.half_hour_peak[ids] = 0


def _is_enough(errors: Floats, trials: Floats) -> Bools:
    return (errors >= tuning.SLOT_ERRORS) | (trials >= tuning.SLOT_TRIALS)


def are_all_kept(rates: Rates, stream: int, now: int) -> bool:
    """Whether a young stream has nearly every one of its half hours, and not only its bad ones."""
    _, trials, _, squares = rates.streams.weights[stream].tolist()
    half_hours = (now - rates.rows.hours_since[rates.streams.row[stream]]) / 30
    is_busy = trials**2 > 2 * tuning.SLOT_TRIALS * half_hours * squares
    return bool(is_busy or rates.streams.keeps_thin_hours[stream])


def _keep(rates: Rates, streams: Ints, half_hours: Ints, errors: Floats, trials: Floats) -> Ints:
    table = rates.half_hours
    ids = table.allocate(len(streams))
    table.stream[ids], table.half_hour[ids] = streams, half_hours
    table.errors[ids], table.trials[ids] = errors, trials
    return ids


def fit(rates: Rates, rows: Ints, now: Ints) -> None:
    """Makes the rows' weeks from whole days, less any incident that is still open."""
    midnight = now // tuning.DAY * tuning.DAY
    # The evening's bounds reach into the new day, so trouble that goes on must not raise them.
    onsets = np.maximum(cusum.suspicious_since(rates, rows), midnight - hourly.REACH_MINUTES)
    began = rates.rows.began[rows]
    until = np.zeros(len(rates.rows), np.int64)
    until[rows] = np.minimum(np.where(began != NEVER, began, onsets), midnight) // 30

    streams, _ = rates.streams_of(rows)
    is_over = rates.streams.half_hour[streams] < until[rates.streams.row[streams]]
    _end_half_hour(rates, streams[is_over])
    forget_normal_hours(rates, streams, np.arange(hourly.HOURS_A_WEEK))

    table, ids = rates.half_hours, rates.half_hours_of(streams)
    ids = ids[_is_enough(table.errors[ids], table.trials[ids]) & ~table.is_trouble[ids]]
    of_row = rates.streams.row[rates.half_hours.stream[ids]]
    first = rates.rows.hours_since // 60 * 2
    slots = rates.half_hours.half_hour[ids] - first[of_row]
    is_used = (slots >= 0) & (slots < np.minimum(until - first, SLOTS_COUNTED)[of_row])
    is_used &= ~_in_outage(rates, ids, of_row * SLOTS_COUNTED + slots, is_used)
    _fit_weeks(rates, ids[is_used], slots[is_used], (until - first) // 2)
    limits.apply_tolerance(rates, streams)


def _in_outage(rates: Rates, ids: Ints, row_slots: Ints, is_used: Bools) -> Bools:
    """The half hours in which a row lost so much of its F1 that it is no rhythm."""
    table = rates.half_hours
    is_f1_pool = rates.streams.mask(rates.rows.pool[rates.rows.kind == RateKind.F1])
    pools = np.flatnonzero(is_f1_pool[table.stream[ids]] & is_used)
    lowest, _ = wilson(table.errors[ids[pools]], table.trials[ids[pools]], tuning.HOUR_Z)
    usual_f1 = 1 - rates.streams.level[table.stream[ids[pools]]]
    return np.isin(row_slots, row_slots[pools[1 - lowest < tuning.OUTAGE_SHARE * usual_f1]])


def _fit_weeks(rates: Rates, ids: Ints, slots: Ints, hours_known: Ints) -> None:
    """From these half hours, each at its slot since its row's first hour."""
    table = rates.half_hours
    streams = table.stream[ids]
    is_pool = rates.streams.mask(rates.rows.pool)[streams]
    rows, row_places = np.unique(rates.streams.row[streams[is_pool]], return_inverse=True)
    has_traffic = np.zeros((len(rows) + 1, SLOTS_COUNTED), np.bool_)
    has_traffic[row_places, slots[is_pool]] = True

    # Most streams are spared a table. A share that keeps within its tolerance needs none.
    room = (rates.rows.tolerance * (rates.rows.kind == RateKind.SHARE))[rates.streams.row]
    gaps = np.abs(table.errors[ids] / table.trials[ids] - rates.streams.level[streams])
    kept = np.flatnonzero(rates.streams.mask(streams[gaps >= room[streams]])[streams])
    kept = kept[np.argsort(streams[kept] * SLOTS_COUNTED + slots[kept])]
    streams, slots, ids = streams[kept], slots[kept], ids[kept]
    is_next, level = np.diff(streams * 2 * SLOTS_COUNTED + slots) == 1, _normal(rates, streams)
    may_differ = hourly.may_differ(table.errors[ids], table.trials[ids], is_next, level)
    is_kept = rates.streams.mask(streams[may_differ])[streams]
    streams, slots, ids = streams[is_kept], slots[is_kept], ids[is_kept]

    bounds = np.append(run_starts(streams)[::_STREAMS_AT_ONCE], len(streams)).tolist()
    for part in map(slice, bounds, bounds[1:]):
        some, places = np.unique(streams[part], return_inverse=True)
        errors, trials = np.zeros((2, len(some), SLOTS_COUNTED), table.errors.dtype)
        np.add.at(errors.ravel(), places * SLOTS_COUNTED + slots[part], table.errors[ids[part]])
        np.add.at(trials.ravel(), places * SLOTS_COUNTED + slots[part], table.trials[ids[part]])
        of_row = rates.streams.row[some]
        bound, level = hourly.tables(
            errors,
            trials,
            has_traffic[np.where(np.isin(of_row, rows), rows.searchsorted(of_row), -1)],
            mean=_normal(rates, some)[:, None],
            first_hour=rates.rows.hours_since[of_row, None] // 60,
            hours_known=hours_known[of_row, None],
        )
        differs = np.asarray(bound.any(axis=1) | ~np.isnan(level).all(axis=1))
        _set_weeks(rates, some[differs], bound[differs], level[differs])


def _normal(rates: Rates, streams: Ints) -> Floats:
    """What an hour must differ from. Production is seldom as low as a file's own quantile."""
    is_quantile = IS_QUANTILE[rates.rows.phase[rates.streams.row[streams]]]
    return np.where(is_quantile, rates.streams.limit[streams], rates.streams.level[streams])


def _set_weeks(rates: Rates, streams: Ints, bounds: Floats, levels: Floats) -> None:
    weeks = _weeks_of(rates, streams)
    rates.weeks.bound[weeks], rates.weeks.level[weeks] = bounds, levels


def _weeks_of(rates: Rates, streams: Ints) -> Ints:
    """A stream that has none is given one."""
    lacking = streams[rates.streams.week[streams] == NONE]
    rates.streams.week[lacking] = rates.weeks.allocate(len(lacking))
    return rates.streams.week[streams]


def set_dips(rates: Rates, streams: Ints, bounds: Floats) -> None:
    """By stream and hour of the week. No bound is lowered."""
    weeks = _weeks_of(rates, streams)
    rates.weeks.dip[weeks] = np.maximum(rates.weeks.dip[weeks], bounds)
    limits.apply_tolerance(rates, streams)


def forget_dips(rates: Rates, streams: Ints, hours: Ints) -> None:
    rates.weeks.dip[rates.streams.week[streams, None], hours] = 0
    forget_normal_hours(rates, streams, hours)
    limits.apply_tolerance(rates, streams)


def forget_normal_hours(rates: Rates, streams: Ints, hours: Ints) -> None:
    """These hours of the week are like the level again. A week that has nothing left is freed."""
    streams = streams[rates.streams.week[streams] != NONE]
    table, weeks = rates.weeks, rates.streams.week[streams]
    table.bound[weeks[:, None], hours], table.level[weeks[:, None], hours] = 0, np.nan
    is_plain = np.isnan(table.level[weeks]).all(axis=1)
    is_plain &= ~(table.bound[weeks] + table.dip[weeks]).any(axis=1)
    table.free(weeks[is_plain])
    rates.streams.week[streams[is_plain]] = NONE


def mark_trouble(rates: Rates, rows: Ints, start: int, end: int) -> None:
    """The half hours from the minute `start` through `end` are left out of what is normal."""
    streams, _ = rates.streams_of(rows)
    _end_half_hour(rates, streams)
    table, ids = rates.half_hours, rates.half_hours_of(streams)
    is_within = (table.half_hour[ids] >= start // 30) & (table.half_hour[ids] <= end // 30)
    table.is_trouble[ids[is_within]] = True


def trim(rates: Rates, rows: Ints, now: Ints) -> None:
    """Of rows that are no longer young, it keeps only what dips are still looked for in."""
    first = np.full(len(rates.rows), NEVER)
    first[rows] = np.where(now < rates.rows.counted_until[rows], now - tuning.DIPS_KEPT, NEVER)
    table, ids = rates.half_hours, rates.half_hours_of(rates.streams_of(rows)[0])
    table.free(ids[30 * table.half_hour[ids] < first[rates.streams.row[table.stream[ids]]]])


def start_again(rates: Rates, rows: Ints) -> None:
    streams, _ = rates.streams_of(rows)
    _end_half_hour(rates, streams)
    rates.drop_hours(streams)
    rates.rows.hours_since[rows] = NEVER


def copy(rates: Rates, sources: Ints, streams: Ints, now: int) -> None:
    """Gives streams that have counted nothing the hours of others, as of the last midnight."""
    table, target = rates.half_hours, np.zeros(len(rates.streams), np.int64)
    target[sources], ids = streams, _before_day_of(rates, sources, now)
    ids = ids[~table.is_trouble[ids]]
    _keep(
        rates, target[table.stream[ids]], table.half_hour[ids], table.errors[ids], table.trials[ids]
    )
    has_week = (weeks := rates.streams.week[sources]) != NONE
    _set_weeks(
        rates,
        streams[has_week],
        rates.weeks.bound[weeks[has_week]],
        rates.weeks.level[weeks[has_week]],
    )
    rates.weeks.dip[rates.streams.week[streams[has_week]]] = rates.weeks.dip[weeks[has_week]]


def follow_level(rates: Rates, streams: Ints, before: Floats, since: int) -> None:
    """Moves the streams' hours by as much, in odds, as their levels have moved.

    Those from the day of `since` on are at the new level already, and a dip is what it was.
    """
    factors = np.ones(len(rates.streams))
    factors[streams] = odds_of(rates.streams.level[streams]) / odds_of(before)

    def moved(error_rates: Floats, factor: Floats) -> Floats:
        return np.asarray(error_rates * factor / (error_rates * factor + 1 - error_rates))

    table, ids = rates.half_hours, _before_day_of(rates, streams, since)
    error_rates = moved(table.errors[ids] / table.trials[ids], factors[table.stream[ids]])
    table.errors[ids] = error_rates * table.trials[ids]
    streams = streams[rates.streams.week[streams] != NONE]
    weeks = rates.streams.week[streams]
    for by_hour in (rates.weeks.bound, rates.weeks.level):
        by_hour[weeks] = moved(by_hour[weeks], factors[streams, None])
    limits.apply_tolerance(rates, streams)


def _before_day_of(rates: Rates, streams: Ints, minute: int) -> Ints:
    ids = rates.half_hours_of(streams)
    return ids.compress(30 * rates.half_hours.half_hour[ids] < minute // tuning.DAY * tuning.DAY)
