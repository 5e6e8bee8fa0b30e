"""The sequential test: is a stream's error rate past its limit, and is it healthy again?

It is Page's CUSUM (1954) for a binomial rate. For each stream and each of a few odds ratios:

    evidence = max(0, evidence + min(log likelihood ratio / noise, cap))

The ratio is that of "the odds of an error are so many times those at the limit" against "they are
at the limit". At a limit of 0.1, 20 errors in 100 trials give 4.3 for an odds ratio of 2, and 10
give -2.6. `noise` allows for errors that are not independent, and `cap` keeps one bad step from
alerting by itself.

A row crosses when any evidence of any of its streams passes the threshold, and the busiest such
stream is its trigger. The same kind of sum on the trigger alone, of healthy against failing, says
when the row has recovered.
"""

from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import limits
from monitor.alerts.rates.observations import Observations
from monitor.alerts.rates.tables import NEVER, RateKind, Rates
from monitor.arrays import Bools, Floats, Ints, no_ints

_ODDS = np.array(tuning.ODDS_RATIOS)[:, None]
_LOG_ODDS, _EXTRA_ODDS = np.log(_ODDS), _ODDS - 1
_NO_ROWS = no_ints()


class Outcome(NamedTuple):
    peaks: Floats
    """Each observed stream's strongest evidence."""
    crossed: Ints
    """The streams that open their row, outrank its trigger, or have passed its `rejudge_at`."""
    recovered: Ints
    """Rows."""


def log_likelihood(errors: Floats | float, trials: Floats | float, limit: Floats | float) -> Floats:
    """The ratio's logarithm, by odds ratio and stream."""
    return errors * _LOG_ODDS - trials * np.log(1 + limit * _EXTRA_ODDS)  # type: ignore[no-any-return]


def poisson_log_likelihood(errors: Floats, allowed: Floats) -> Floats:
    """The same for a number of errors against the number allowed, whatever the trials."""
    return np.asarray(errors * _LOG_ODDS - allowed * _EXTRA_ODDS)


def recovery_likelihood(
    errors: Floats | float, trials: Floats | float, healthy: Floats | float, failing: Floats | float
) -> Floats:
    """The log likelihood ratio of the healthy rate against the failing one."""
    failing = np.minimum(np.maximum(failing, 0.002), 0.999)
    healthy = np.minimum(np.maximum(healthy, 0.001), 0.99 * failing)
    of_errors = errors * np.log(healthy / failing)
    return np.asarray(of_errors + (trials - errors) * np.log((1 - healthy) / (1 - failing)))


def test(rates: Rates, seen: Observations) -> Outcome:
    """Takes one step."""
    streams, rows, ids = rates.streams, rates.rows, seen.streams
    held_to = streams.held_to[ids]
    limit = limits.at(rates, held_to, seen.minutes)
    noise = limits.noise(rates, held_to, seen.weights)
    trials = np.maximum(seen.trials, tuning.LEAST_TRIALS * streams.share[held_to] * seen.of_pool)

    gain = log_likelihood(seen.errors, trials, limit) * ((limit > 0) / noise)
    evidence = np.maximum(0, streams.evidence.take(ids, axis=0).T + np.minimum(gain, seen.caps))
    streams.evidence[ids] = evidence.T

    peaks = np.maximum.reduce(evidence)
    onsets = np.minimum(streams.suspicious_since[ids], seen.minutes)
    streams.suspicious_since[ids] = np.where(peaks > tuning.SUSPICIOUS, onsets, NEVER)
    streams.last_trial[ids] = seen.minutes

    recovered = _NO_ROWS
    if len(triggers := (rows.trigger[seen.rows] == ids).nonzero()[0]):
        recovered = _recover(rates, seen, triggers, noise[triggers])
    if len(past := (peaks > rows.threshold[seen.rows]).nonzero()[0]):
        outranks = streams.rank[held_to[past]] > rows.trigger_rank[seen.rows[past]]
        past = past[outranks | (peaks[past] > rows.rejudge_at[seen.rows[past]])]
    return Outcome(peaks, ids[past], recovered)


def _recover(rates: Rates, seen: Observations, triggers: Ints, noise: Floats) -> Ints:
    rows, held_to = seen.rows[triggers], rates.streams.held_to[seen.streams[triggers]]
    healthy, failing = limits.recovery_rates(rates, held_to, seen.minutes[triggers])
    gain = recovery_likelihood(seen.errors[triggers], seen.trials[triggers], healthy, failing)
    # Errors end a step of labels, so its long steps are the lucky ones, and count for no more.
    worth = np.where(rates.rows.kind[rows] == RateKind.SHARE, seen.lengths[triggers], 1)
    gain = np.minimum(gain / noise, tuning.MOST_RECOVERY_PER_STEP * worth)
    gain *= ~limits.is_lull(rates, held_to, seen.minutes[triggers], rates.rows.began[rows])
    rates.rows.recovery[rows] = recovery = np.maximum(0, rates.rows.recovery[rows] + gain)
    return rows[recovery > tuning.RECOVERED]


def suspicious_since(rates: Rates, rows: Ints) -> Ints:
    """By row, the onset of its strongest stream that is suspicious, or `NEVER`.

    A stream that its row has long gone on without does not count.
    """
    streams, sizes = rates.streams_of(rows)
    since, last_trial = rates.streams.suspicious_since[streams], rates.streams.last_trial
    of_row = last_trial[rates.rows.pool[rows]].repeat(sizes)
    found = np.flatnonzero((since != NEVER) & (last_trial[streams] >= of_row - tuning.GONE_AFTER))
    peaks = rates.streams.evidence[streams[found]].max(axis=1)
    found = found[np.lexsort([-since[found], peaks])]
    onsets = np.full(len(rows), NEVER)
    onsets[np.arange(len(rows)).repeat(sizes)[found]] = since[found]
    return onsets


def is_gone(rates: Rates, rows: Ints) -> Bools:
    """Whether each row's model has long gone on without it."""
    last_trial, pool = rates.streams.last_trial, rates.rows.pool
    of_model = last_trial[pool[rates.rows.model_row[rows]]]
    return np.asarray(last_trial[pool[rows]] < of_model - tuning.GONE_AFTER)
