"""From counts to errors and trials: of each step for the test, and of a baseline for a fit.

A class's errors are fp + fn, out of tp + fp + fn trials, so its error rate fixes its F1. A pool
counts each fp and fn as half, so its error rate is one less micro F1.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from monitor.alerts.rates.tables import RateKind, Rates
from monitor.arrays import Bools, Floats, Ints
from monitor.counts.sparse import run_starts, stable_order
from monitor.counts.weights import has_weights, square_parts, weight_parts
from monitor.scores.classes import ratio


class Role(IntEnum):
    """What a count is to its row. Checkpoints store the numbers."""

    SHOWN = 0
    """Part of the baseline that is shown, and of no test."""
    LABEL = 1
    RIGHT = 2
    HALF_WRONG = 3
    """A false positive or a false negative, of which a wrong answer makes one each."""
    WRONG = 4
    PREDICTION = 5
    HIT = 6
    """A hit for its own stream, among predictions that another count holds."""
    PREDICTION_AND_HIT = 7
    """A prediction that is a hit for its own stream, and for the pool."""
    PREDICTION_AND_OWN_HIT = 8


_EVENTS, _ERRORS, _TRIALS, _POOL_ERRORS, _POOL_TRIALS = np.array(
    [
        (0, 0, 0, 0, 0),  # SHOWN
        (1, 0, 0, 0, 0),  # LABEL
        (0, 0, 1, 0, 1),  # RIGHT
        (0, 1, 1, 0.5, 0.5),  # HALF_WRONG
        (0, 1, 1, 1, 1),  # WRONG
        (1, 0, 0, 0, 1),  # PREDICTION
        (0, 1, 0, 0, 0),  # HIT
        (1, 1, 0, 1, 1),  # PREDICTION_AND_HIT
        (1, 1, 0, 0, 1),  # PREDICTION_AND_OWN_HIT
    ]
).T.copy()


class Sums(NamedTuple):
    """Errors and trials are sums of weights, and the squares are those of the weights."""

    errors: Floats
    trials: Floats
    error_squares: Floats
    trial_squares: Floats

    def rates(self) -> Floats:
        """0 where there is no trial."""
        return np.fmax(ratio(self.errors, self.trials), 0)

    def typical_weights(self) -> Floats:
        if self.trial_squares is self.trials:
            return np.ones(len(self.trials))
        has_trials = np.minimum(self.trials, self.trial_squares) > 0
        return np.where(has_trials, ratio(self.trial_squares, self.trials), 1.0)

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))


class Observed(NamedTuple):
    """An entry for each step and stream that had a trial, in order of step and row."""

    steps: Ints
    streams: Ints
    rows: Ints
    is_pool: Bools
    events: Floats
    """Those of its row in the step."""
    sums: Sums
    order: Ints
    """The counts that went in, in the same order."""
    entries: Ints
    """For each of those, its entry."""


def observe(rates: Rates, steps: Ints, cells: Ints, values: Ints, minutes: Ints) -> Observed:
    """Each count is of a cell in a step, and `minutes` has each step's."""
    streams = rates.cells.stream[cells]
    silent_steps, silent_streams = _every_share(rates, steps, rates.streams.row[streams], minutes)
    by_row = rates.by_row
    keys = np.concatenate([steps, silent_steps]) * len(by_row.streams)
    keys += by_row.places[np.concatenate([streams, silent_streams])]
    order = stable_order(keys)
    keys = keys[order]
    is_first = np.diff(keys, prepend=-1) != 0
    entry_steps, places = np.divmod(keys[is_first], len(by_row.streams))
    of_counts = (order < len(cells)).nonzero()[0]
    order, entries = order[of_counts], (is_first.cumsum() - 1)[of_counts]

    streams = by_row.streams[places]
    rows = rates.streams.row[streams]
    firsts = run_starts(entry_steps * len(rates.rows) + rows)
    streams[firsts] = rates.rows.pool[rows[firsts]]
    pools = firsts.repeat(np.diff(firsts, append=len(rows)))
    events, sums = _summed(rates, cells[order], values[order], entries, pools, rows)
    return Observed(
        entry_steps, streams, rows, pools == np.arange(len(rows)), events, sums, order, entries
    )


def _every_share(rates: Rates, steps: Ints, rows: Ints, minutes: Ints) -> tuple[Ints, Ints]:
    """The steps and streams of the shares, which have trials even where they have no hit."""
    is_share = rates.rows.kind[rows] == RateKind.SHARE
    pairs = np.sort(steps[is_share] * len(rates.rows) + rows[is_share])
    steps, rows = np.divmod(pairs[run_starts(pairs)], len(rates.rows))
    streams, sizes = rates.streams_of(rows)
    steps = steps.repeat(sizes)
    has_begun = rates.streams.first_minute[streams] <= minutes[steps]
    return steps[has_begun], streams[has_begun]


class Totals(NamedTuple):
    """Of some rows' cells. Each array has an entry for each stream of those rows."""

    streams: Ints
    rows: Ints
    pools: Ints
    """The entry of its row's pool."""
    committed_events: Floats
    committed: Sums
    pending: Sums


def totals(rates: Rates, rows: Ints, by_cell: tuple[Ints, Ints] | None = None) -> Totals:
    """`by_cell` has counts to take in place of the committed and the pending ones."""
    of_committed, of_pending = by_cell or (rates.cells.committed, rates.cells.pending)
    streams, sizes = rates.streams_of(rows)
    entry_of = np.zeros(len(rates.streams), np.int64)
    entry_of[streams] = np.arange(len(streams))
    cells, pools = rates.cells_of(streams), (sizes.cumsum() - sizes).repeat(sizes)
    entries, rows = entry_of[rates.cells.stream[cells]], rows.repeat(sizes)
    events, committed = _summed(rates, cells, of_committed[cells], entries, pools, rows)
    _, pending = _summed(rates, cells, of_pending[cells], entries, pools, rows)
    return Totals(streams, rows, pools, events, committed, pending)


def _summed(
    rates: Rates, cells: Ints, values: Ints, entries: Ints, pools: Ints, rows: Ints
) -> tuple[Floats, Sums]:
    """By entry. `entries` has each cell's, and `pools` has each entry's pool's."""
    roles, keys, size = rates.cells.role[cells], rates.cells.key[cells], len(pools)
    pool_of_cell, is_pool = pools[entries], pools == np.arange(size)
    is_share = rates.rows.kind[rows] == RateKind.SHARE

    def errors_and_trials(amounts: Floats) -> tuple[Floats, Floats]:
        errors = np.bincount(entries, amounts * _ERRORS[roles], size)
        trials = np.bincount(entries, amounts * _TRIALS[roles], size)
        pool_errors = np.bincount(pool_of_cell, amounts * _POOL_ERRORS[roles], size)
        pool_trials = np.bincount(pool_of_cell, amounts * _POOL_TRIALS[roles], size)
        tried = np.where(is_pool | is_share, pool_trials[pools], trials).astype(np.float64)
        # An event that moves into a segment takes a hit from `(missing)` in a later minute.
        return np.where(is_pool, pool_errors, errors).clip(0, tried), tried

    amounts = values.astype(np.float64)
    events = np.bincount(pool_of_cell, amounts * _EVENTS[roles], size)[pools].astype(np.float64)
    if not has_weights(keys):
        errors, trials = errors_and_trials(amounts)
        return events, Sums(errors, trials, errors, trials)
    weights = weight_parts(keys, values)
    # Shares go by events, whatever those weigh.
    squares = np.where(is_share[entries], weights, square_parts(keys, values))
    return events, Sums(*errors_and_trials(weights), *errors_and_trials(squares))


class Observations(NamedTuple):
    """One step of each model that has one at a tick: an entry for each stream with a trial."""

    streams: Ints
    rows: Ints
    is_pool: Bools
    minutes: Ints
    errors: Floats
    trials: Floats
    of_pool: Floats
    """The trials of its row's pool."""
    weights: Floats
    """The typical weight of its trials."""
    caps: Floats
    """The most evidence that the step can give."""
    events: Floats
    lengths: Ints
    """How many minutes the step has gathered."""
    # An entry for each count that went into them.
    cells: Ints
    values: Ints
    entries: Ints
