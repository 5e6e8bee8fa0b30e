"""A tally's cells in a model's own codes, with what is past the caps folded."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Rows
from monitor.counts.tally import ModelTally
from monitor.names import MISSING
from monitor.track.vocabulary import Vocabulary


def _sum_of(tally: ModelTally, axis: int, size: int, *measures: Measure) -> Ints:
    """The measures' counts by slice (axis 1) or, for the whole model, by class (axis 3)."""
    sums = np.zeros(size, np.int64)
    for table in (tally.traffic, tally.labeled, tally.corrections):
        chosen = np.isin(table[2], measures) & ((table[1] == WHOLE_MODEL) | (axis == 1))
        np.add.at(sums, table[axis, chosen], np.abs(table[5, chosen]))
    return sums


def class_weights(tally: ModelTally) -> Ints:
    """How often each of the tally's classes occurs, as a prediction or as a label."""
    return _sum_of(tally, 3, len(tally.classes), Measure.PREDICTED, Measure.TP, Measure.FN)


def slice_weights(tally: ModelTally) -> Ints:
    """How many events each of the tally's slices has."""
    sums = (_sum_of(tally, 1, len(tally.slices), m) for m in (Measure.PREDICTIONS, Measure.LABELED))
    return np.maximum(next(sums), next(sums))


def as_rows(table: Ints, slice_codes: Ints, class_codes: Ints) -> Rows:
    minutes, slices, measures, classes, details, counts = table
    keys = cells.recode(slices, measures, classes, details, slice_codes, class_codes)
    return Rows(minutes.copy(), keys, counts.copy()).where(keys >= 0)


def with_missing(rows: Rows, vocabulary: Vocabulary, events: Measure | None) -> Rows:
    """Adds each segment's `(missing)`: the whole model less the segment's values.

    `events` counts each event once, which shows cheaply where nothing is missing.
    """
    return Rows.concat([rows, *_missing(rows, vocabulary, events)]) if len(rows) else rows


def _missing(rows: Rows, vocabulary: Vocabulary, events: Measure | None) -> Iterator[Rows]:
    size = len(vocabulary.slices)
    slices = cells.slice_of(rows.keys)
    if events is not None:
        counted = (cells.measure_of(rows.keys) == int(events)).nonzero()[0]
        totals = np.bincount(slices[counted], rows.values[counted], size)
    for segment, codes in vocabulary.segments().items():
        if events is not None and totals[codes].sum() == totals[WHOLE_MODEL]:
            continue
        signs = np.zeros(size, np.int64)
        signs[codes], signs[WHOLE_MODEL] = -1, 1
        chosen = ((signs[slices] != 0) & cells.is_per_slice(rows.keys)).nonzero()[0]
        missing = vocabulary.slice_code((segment, MISSING)) << cells.SLICE_SHIFT
        keys = rows.keys[chosen] & cells.WITHIN_SLICE | missing
        yield Rows(rows.minutes[chosen], keys, rows.values[chosen] * signs[slices[chosen]])
