"""Labels that are corrected after a row has learned them.

A row's spans are the minutes that it has learned, so that a correction changes only what its label
went into. Corrections are then held beside the baseline until the latest labels bear them out. That
matters because the test sees each label as it first comes: where a share of the labels is always
corrected later, a corrected baseline would be one that no new label could meet.
"""

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import limits
from monitor.alerts.rates.observations import totals
from monitor.alerts.rates.states import IS_ARMED, IS_GIVEN
from monitor.alerts.rates.tables import Rates
from monitor.arrays import Ints
from monitor.counts.cells import FIRST_EXTRA, measure_of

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
    table = rates.cells
    first = totals(rates, rows)
    later = totals(
        rates,
        rows,
        (table.committed + table.corrections, table.pending + table.pending_corrections),
    )
    old, new = (sums.committed.plus(sums.pending) for sums in (first, later))
    lately, middle = rates.streams.lately[first.streams], (old.rates() + new.rates()) / 2
    worth = np.minimum(old.trials, tuning.LATELY) / (middle * (1 - middle) + tuning.LOWEST_LIMIT)
    nearer = worth * ((lately - old.rates()) ** 2 - (lately - new.rates()) ** 2)
    return rows.compress(np.bincount(first.rows, nearer, len(rates.rows))[rows] >= 0)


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
