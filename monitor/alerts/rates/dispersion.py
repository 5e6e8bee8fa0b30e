"""How many times noisier a stream's errors are than independent, unweighted ones would be.

Repeated events and runs of errors hold less evidence than their number suggests. A row's labels are
cut into blocks, and each block is compared with the one before. Differences are used because plain
variance would mistake a drop for noise. Their sums stay pending until the baseline commits them, so
the edges of an outage are not taken for noise either.

Weights add noise of their own, the design effect, which is worked out and not measured.
"""

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates.observations import Sums, Totals
from monitor.alerts.rates.tables import RateKind, Rates
from monitor.arrays import Floats, Ints
from monitor.scores.classes import ratio
from monitor.scores.intervals import WeightedShare


def learn(
    rates: Rates, streams: Ints, errors: Floats, trials: Floats, rows: Ints, events: Floats
) -> None:
    """From one step of these streams, whose rows had so many events in it."""
    np.add.at(rates.streams.block_errors, streams, errors)
    np.add.at(rates.streams.block_trials, streams, trials)
    before = rates.rows.dispersion_events[rows]
    rates.rows.dispersion_events[rows] = before + events
    if len(ended := rows[before % tuning.BLOCK_LABELS + events >= tuning.BLOCK_LABELS]):
        _end_block(rates, ended)


def _end_block(rates: Rates, rows: Ints) -> None:
    streams, (ids, sizes) = rates.streams, rates.streams_of(rows)
    is_pair = rates.rows.has_last_block[rows].repeat(sizes)
    errors, trials = streams.block_errors[ids], streams.block_trials[ids]
    last_trials = streams.last_trials[ids]
    more_errors = (errors - streams.last_errors[ids]) * is_pair
    more_trials = (trials - last_trials) * is_pair
    np.add.at(streams.errors_squared, ids, more_errors * more_errors)
    np.add.at(streams.errors_by_trials, ids, more_errors * more_trials)
    np.add.at(streams.trials_squared, ids, more_trials * more_trials)
    np.add.at(streams.pair_trials, ids, (trials + last_trials) / 2 * is_pair)
    streams.last_errors[ids], streams.last_trials[ids] = errors, trials
    streams.block_errors[ids] = streams.block_trials[ids] = 0
    rates.rows.has_last_block[rows] = True


def measured(rates: Rates, totals: Totals) -> tuple[Floats, Floats]:
    """The dispersion beyond what weights account for, which is at least 1; and their effect."""
    of_production = Sums(*rates.streams.weights[totals.streams].T).plus(totals.pending)
    effects = design_effects(of_production, totals.pools)
    return np.fmax(ratio(*_with_pending(rates, totals)) / effects, 1), effects


def design_effects(sums: Sums, pools: Ints) -> Floats:
    """Exactly 1 with no weights."""
    if np.array_equal(sums.trials, sums.trial_squares):
        return np.ones(len(pools))
    hits, hit_squares = sums.trials - sums.errors, sums.trial_squares - sums.error_squares
    typical = sums.typical_weights()[pools]
    share = WeightedShare.of(hits, sums.errors, hit_squares, sums.error_squares, typical)
    return np.where(sums.trials[pools] == sums.trial_squares[pools], 1, share.design_effect())


def _with_pending(rates: Rates, totals: Totals) -> tuple[Floats, Floats]:
    """The squared differences, as observed and as independent errors would have had them."""
    streams, ids, pending = rates.streams, totals.streams, totals.pending
    usual = totals.committed.plus(pending).rates()
    # A share has all of its pool's trials, also those from before its first hit.
    tried = np.where(rates.rows.kind[totals.rows] == RateKind.SHARE, ids[totals.pools], ids)
    observed = streams.errors_squared[ids] - 2 * usual * streams.errors_by_trials[ids]
    observed += usual**2 * streams.trials_squared[tried]
    # More errors are noisier by themselves, which is no reason to doubt a drop. A stream with only
    # a few pending trials leans on its usual rate.
    lately = (pending.errors + tuning.FEWEST_LABELS * usual) / (
        pending.trials + tuning.FEWEST_LABELS
    )
    expected = 2 * lately * (1 - lately) * streams.pair_trials[tried]
    return streams.observed[ids] + observed, streams.expected[ids] + expected


def commit(rates: Rates, totals: Totals) -> None:
    streams, ids = rates.streams, totals.streams
    streams.observed[ids], streams.expected[ids] = _with_pending(rates, totals)
    _clear_pending(rates, ids)


def discard(rates: Rates, totals: Totals) -> None:
    _clear_pending(rates, totals.streams)
    rates.rows.has_last_block[totals.rows] = False
    rates.streams.block_errors[totals.streams] = rates.streams.block_trials[totals.streams] = 0


def _clear_pending(rates: Rates, streams: Ints) -> None:
    rates.streams.errors_squared[streams] = rates.streams.errors_by_trials[streams] = 0
    rates.streams.trials_squared[streams] = rates.streams.pair_trials[streams] = 0
