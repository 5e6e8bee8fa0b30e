"""Labels that are corrected after a row has learned them.

A row's spans are the minutes that it has learned, so that a correction changes only what its label
went into. Corrections are then held beside the baseline until the latest labels bear them out. That
matters because the test sees each label as it first comes: where a share of the labels is always
corrected later, a corrected baseline would be one that no new label could meet.
"""

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import limits
from monitor.alerts.rates.observations import Sums, totals
from monitor.alerts.rates.states import IS_ARMED, IS_GIVEN
from monitor.alerts.rates.tables import Rates
from monitor.arrays import Floats, Ints
from monitor.counts.cells import FIRST_EXTRA, measure_of
from monitor.scores.classes import ratio

_ROW_SHIFT = 36


def hold(rates: Rates, cells: Ints, minutes: Ints, values: Ints) -> bool:
    """Returns whether any of these corrections is of a label that was learned."""
    spans, rows = rates.spans, rates.streams.row[rates.cells.stream[cells]]
    # Id 0 is a span of no row, and comes first.
    order = np.argsort(spans.row << _ROW_SHIFT | spans.start)
    starts = (spans.row << _ROW_SHIFT | spans.start)[order]
    found = order[starts.searchsorted(rows << _ROW_SHIFT | minutes.clip(0), "right") - 1]
    is_learned = (spans.row[found] == rows) & (minutes <= spans.end[found])
    is_learned &= ~IS_GIVEN[rates.rows.phase[rows]]
    is_pending = minutes > rates.rows.committed_until[rows]
    np.add.at(rates.cells.pending_corrections, cells, values * (is_learned & is_pending))
    np.add.at(rates.cells.corrections, cells, values * (is_learned & ~is_pending))
    return bool(is_learned.any())


def rows_holding(rates: Rates, cells: Ints) -> Ints:
    """Those that hold corrections in any of these cells."""
    is_held = (rates.cells.corrections[cells] | rates.cells.pending_corrections[cells]) != 0
    return np.unique(rates.streams.row[rates.cells.stream[cells[is_held]]])


def borne_out(rates: Rates, rows: Ints) -> Ints:
    """Those whose latest labels are as near to the corrected baseline as to the one they have."""
    rows = rows[IS_ARMED[rates.rows.phase[rows]]]
    streams, old, new = _without_and_with(rates, rows)
    lately, middle = rates.streams.lately[streams], (old.rates() + new.rates()) / 2
    worth = np.minimum(old.trials, tuning.LATELY) / (middle * (1 - middle) + tuning.LOWEST_LIMIT)
    nearer = worth * ((lately - old.rates()) ** 2 - (lately - new.rates()) ** 2)
    by_row = np.bincount(rates.streams.row[streams], nearer, len(rates.rows))
    return rows.compress(by_row[rows] >= 0)


def errors_left(rates: Rates, rows: Ints) -> Floats:
    """By stream, the share of its usual error rate that is left after the corrections it holds."""
    streams, old, new = _without_and_with(rates, rows)
    left = np.ones(len(rates.streams))
    left[streams] = np.fmin(ratio(new.rates(), old.rates()), 1)
    return left


def _without_and_with(rates: Rates, rows: Ints) -> tuple[Ints, Sums, Sums]:
    """The rows' streams, and what those have learned without the held corrections and with them."""
    table = rates.cells
    corrected = table.committed + table.corrections, table.pending + table.pending_corrections
    first, later = totals(rates, rows), totals(rates, rows, corrected)
    return first.streams, first.committed.plus(first.pending), later.committed.plus(later.pending)


def apply(rates: Rates, rows: Ints, now: int) -> None:
    """The corrections that these rows hold join their baselines."""
    table, ids = rates.cells, rates.cells_of(rates.streams_of(rows)[0])
    # A late label is learned in a later minute than it is corrected in, or not at all.
    lowest = np.where(measure_of(table.key[ids]) < FIRST_EXTRA, 0, np.iinfo(np.int64).min)
    for counts, corrections in (
        (table.committed, table.corrections),
        (table.pending, table.pending_corrections),
    ):
        counts[ids], corrections[ids] = np.maximum(counts[ids] + corrections[ids], lowest), 0
    limits.fit(rates, rows, np.full(len(rows), now))
