"""Which minutes a row has learned. Its spans do not overlap, and cover its pending counts too."""

import numpy as np

from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.tables import Rates
from monitor.arrays import Bools, Ints


def extend(rates: Rates, rows: Ints, minutes: Ints, lengths: Ints, is_learned: Bools) -> None:
    """After a step of these rows. One that is not learned ends its row's span."""
    table, spans = rates.spans, rates.rows.span[rows] * is_learned
    if len(new := (is_learned & (spans == NONE)).nonzero()[0]):
        spans[new] = table.allocate(len(new))
        table.row[spans[new]], table.start[spans[new]] = rows[new], (minutes + 1 - lengths)[new]
    rates.rows.span[rows] = spans
    table.end[spans[is_learned]] = minutes[is_learned]


def commit(rates: Rates, rows: Ints) -> None:
    ids = rates.spans_of(rows)
    np.maximum.at(rates.rows.committed_until, rates.spans.row[ids], rates.spans.end[ids])


def discard(rates: Rates, rows: Ints) -> None:
    table, ids = rates.spans, rates.spans_of(rows)
    table.end[ids] = np.minimum(table.end[ids], rates.rows.committed_until[table.row[ids]])
    table.free(ids[table.end[ids] < table.start[ids]])
    rates.rows.span[rows] = NONE


def replace(rates: Rates, rows: Ints, start: int, end: int) -> None:
    """The rows have a level that is made of these minutes, or of none if `start` is the later."""
    table = rates.spans
    table.free(rates.spans_of(rows))
    rates.rows.span[rows], rates.rows.committed_until[rows] = NONE, end
    if start <= end:
        ids = table.allocate(len(rows))
        table.row[ids], table.start[ids], table.end[ids] = rows, start, end
