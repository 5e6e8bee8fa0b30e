"""Sparse counts of chosen slices, read a measure at a time for all of them at once.

A row is one slice over one span of time. Rows are numbered in the order in which they were asked
for, and never change. Every array here has one element for each row or for each count that exists,
so none grows with slices times classes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats, Ints, no_ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.metrics.withheld import Withheld
from monitor.scores.classes import ClassCells, Confusions
from monitor.scores.sums import distinct, sum_by

_MEASURE_NUMBERS = np.arange(cells.MEASURE_NUMBERS + 1, dtype=np.uint8)
_CLASS_MEASURES = Measure.TP, Measure.FP, Measure.FN


class ChosenSlices(NamedTuple):
    """Some slices of one span."""

    span: str
    counts: Sequence[Counts]
    """The span's counts, in parts that have no measure in common."""
    codes: Sequence[int]
    withheld: Sequence[Withheld] = ()

    def mapped(self, change: Callable[[Counts], Counts]) -> "ChosenSlices":
        return self._replace(counts=list(map(change, self.counts)))


class MeasureCells(NamedTuple):
    """The counts of one measure, sorted by row, class and detail."""

    rows: Ints
    classes: Ints
    details: Ints
    values: Ints


class CountRows:
    """The counts of the chosen slices, sorted by measure and then by row."""

    def __init__(self, chosen: Sequence[ChosenSlices]) -> None:
        self.size = 0
        keys, values, owners, lengths = [no_ints()], [no_ints()], [], []
        for part in chosen:
            codes = np.array(part.codes, np.int64)
            bounds = np.array([codes, codes + 1]) << cells.SLICE_SHIFT
            for counts in part.counts:
                starts, ends = counts.keys.searchsorted(bounds).tolist()
                for row, (start, end) in enumerate(zip(starts, ends, strict=True), self.size):
                    keys.append(counts.keys[start:end])
                    values.append(counts.values[start:end])
                    owners.append(row)
                    lengths.append(end - start)
            self.size += len(codes)
        joined = np.concatenate(keys)
        # NumPy sorts bytes in linear time.
        measures = cells.measure_of(joined).astype(np.uint8)
        order = measures.argsort(kind="stable")
        self._starts: list[int] = measures[order].searchsorted(_MEASURE_NUMBERS).tolist()
        self._rows = np.array(owners, np.int64).repeat(lengths)[order]
        self._keys, self._values = joined[order], np.concatenate(values)[order]

    @property
    def has_weights(self) -> bool:
        return self._starts[cells.FIRST_EXTRA] < len(self._keys)

    def has_negative(self, measures: Sequence[Measure]) -> Bools:
        """Which rows have a count below zero of any of these measures."""
        # A sum of weights that was taken back in full may be off by its rounding.
        below = (self._values < -1e-6).nonzero()[0]
        below = below[np.isin(cells.measure_of(self._keys[below]), measures)]
        return np.bincount(self._rows[below], minlength=self.size) > 0

    def _drop_labels(self, rows: Bools) -> None:
        kept = (cells.is_traffic(self._keys) | ~rows[self._rows]).nonzero()[0]
        self._starts = kept.searchsorted(self._starts).tolist()
        self._rows, self._keys = self._rows[kept], self._keys[kept]
        self._values = self._values[kept]

    def _range(self, measure: Measure) -> slice:
        return slice(self._starts[measure], self._starts[measure + 1])

    def measure(self, measure: Measure) -> MeasureCells:
        span = self._range(measure)
        keys = self._keys[span]
        return MeasureCells(
            self._rows[span], cells.class_of(keys), cells.detail_of(keys), self._values[span]
        )

    def has(self, measure: Measure) -> Bools:
        """Which rows have any count of the measure."""
        return np.bincount(self._rows[self._range(measure)], minlength=self.size) > 0

    def total(self, measure: Measure, detail: int | None = None) -> Ints:
        """For each row, the sum of a measure or of one of its details."""
        span = self._range(measure)
        rows, values = self._rows[span], self._values[span]
        if detail is not None:
            wanted = cells.detail_of(self._keys[span]) == detail
            rows, values = rows[wanted], values[wanted]
        return sum_by(rows, values, self.size)

    def real_sum(self, measure: Measure, index: int) -> Floats:
        """For each row, one of a measure's sums of real numbers, from its fixed-point halves."""
        high, low = self.total(measure, 2 * index), self.total(measure, 2 * index + 1)
        return (high * float(1 << cells.SUM_SPLIT) + low) / cells.SUM_UNIT

    def classes_seen(self) -> Ints:
        """For each row, how many classes occur as a truth or as a prediction."""
        span = self._class_range()
        places = _places(self._rows[span], cells.class_of(self._keys[span]))
        seen, _ = distinct(places[self._values[span] > 0])
        return np.bincount(seen >> cells.CLASS_SHIFT, minlength=self.size)

    def class_cells(self) -> ClassCells:
        """tp, fp and fn of the classes that occur in each row."""
        span = self._class_range()
        counted = span.start + (self._values[span] > 0).nonzero()[0]
        keys = self._keys[counted]
        places, cell_of_count = distinct(_places(self._rows[counted], cells.class_of(keys)))
        table = np.zeros((len(_CLASS_MEASURES), len(places)), self._values.dtype)
        table[cells.measure_of(keys) - int(Measure.TP), cell_of_count] = self._values[counted]
        tp, fp, fn = table
        rows, classes = np.divmod(places, 1 << cells.CLASS_SHIFT)
        return ClassCells(
            tp,
            fp,
            fn,
            self._confusions(places),
            rows=rows,
            classes=classes,
            row_count=self.size,
            has_confusions=self.has(Measure.CONFUSION),
        )

    def class_counts_at(self, at: ClassCells) -> tuple[Floats, Floats, Floats]:
        """tp, fp and fn for the cells of a table that has the same rows."""
        held, wanted = self.class_cells(), _places(at.rows, at.classes)
        places = _places(held.rows, held.classes)
        _, ours, theirs = np.intersect1d(places, wanted, assume_unique=True, return_indices=True)
        table = np.zeros((len(_CLASS_MEASURES), len(wanted)))
        table[:, theirs] = held.tp[ours], held.fp[ours], held.fn[ours]
        return table[0], table[1], table[2]

    def by_detail_at(self, measure: Measure, details: int, at: ClassCells) -> Floats:
        """By detail, a measure's count for each cell of a table that has the same rows."""
        held, wanted = self.measure(measure), _places(at.rows, at.classes)
        places = _places(held.rows, held.classes)
        is_wanted = np.isin(places, wanted) & (held.details < details) & (held.values > 0)
        table = np.zeros((details, len(wanted)))
        columns = wanted.searchsorted(places[is_wanted])
        table[held.details[is_wanted], columns] = held.values[is_wanted]
        return table

    def _class_range(self) -> slice:
        """The three measures of a class have numbers in a run."""
        return slice(self._range(Measure.TP).start, self._range(Measure.FN).stop)

    def _confusions(self, places: Ints) -> Confusions | None:
        """Those whose two classes both have a cell."""
        errors = self.measure(Measure.CONFUSION)
        if not len(errors.rows) or not len(places):
            return None
        wanted = _places(errors.rows, np.array([errors.classes, errors.details]))
        ends = np.minimum(places.searchsorted(wanted), len(places) - 1)
        found = np.logical_and(*(places[ends] == wanted))
        truth, predicted = ends[:, found]
        return Confusions(truth, predicted, errors.values[found])


def _places(rows: Ints, classes: Ints) -> Ints:
    """One number for a row and a class, which sorts as the pair does."""
    return rows << cells.CLASS_SHIFT | classes
