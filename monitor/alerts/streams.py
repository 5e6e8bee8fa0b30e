"""Streams: the things whose error rates are tested.

A row is a slice of a model, and has one stream for each class. A class's errors are fp + fn, out of
tp + fp + fn trials, so its error rate fixes its F1. Stream 0, the pool, is all classes together,
and its error rate is one less micro F1. A detector of drift uses the same words for a share: the
hits are its errors, and all predictions are its trials.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from monitor.alerts.batch import MinuteBatch
from monitor.arrays import Bools, Floats, Ints, Numbers
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts, MinuteCounts, run_starts
from monitor.counts.weights import plain_keys, square_parts, weight_parts
from monitor.scores.classes import ClassTable, ratio
from monitor.scores.intervals import WeightedShare

POOL = 0


@dataclass(frozen=True)
class StreamCounts:
    """Errors and trials, for only those streams and minutes that have any.

    All but `minutes` have an entry for each such cell. Cells are in order of step, row and stream,
    and a row that has any cell in a step has one for its pool.
    """

    minutes: Ints
    """The minute of each step."""
    steps: Ints
    rows: Ints
    streams: Ints
    errors: Floats
    trials: Floats
    labels: Floats
    """How many events the cell's row has in its step."""
    squares: Floats | None = field(default=None, kw_only=True)
    """With weights, the sums of their squares: a column for errors, and one for trials."""

    @staticmethod
    def of_tables(
        minutes: Ints, labels: Floats, errors: Floats, trials: Floats, squares: Floats | None = None
    ) -> "StreamCounts":
        """`labels` is by step and row. The others are by step, row and stream."""
        is_cell = trials > 0
        is_cell[:, :, POOL] |= labels > 0
        steps, rows, streams = is_cell.nonzero()
        counts = errors[is_cell], trials[is_cell], labels[steps, rows]
        squares = None if squares is None else squares[is_cell]
        return StreamCounts(minutes, steps, rows, streams, *counts, squares=squares)

    def own_weights(self) -> Floats | float:
        """Each cell's typical weight, for where nothing better is known."""
        if self.squares is None:
            return 1.0
        return np.where(self.trials > 0, ratio(self.squares[:, 1], self.trials), 1.0)

    def scaled_down(self, by: Floats | float) -> Self:
        return replace(self, errors=self.errors / by, trials=self.trials / by, squares=None)

    def __len__(self) -> int:
        return len(self.minutes)

    @cached_property
    def pools(self) -> Ints:
        """Where the cells of pools are."""
        return np.flatnonzero(self.streams == POOL)

    def for_each_cell(self, of_pools: Bools) -> Bools:
        """Spreads what is known of each pool's cell to the other cells of its row and step."""
        return np.repeat(of_pools, np.diff(self.pools, append=len(self.steps)))

    def between(self, start: int, stop: int) -> Self:
        """The steps `start:stop`, numbered from 0."""
        if (start, stop) == (0, len(self)):
            return self
        own = slice(*self.steps.searchsorted([start, stop]))
        columns = (column[own] for column in self._columns())
        minutes, steps = self.minutes[start:stop], self.steps[own] - start
        return type(self)(minutes, steps, *columns, squares=self._squares_at(own))

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        own = keep.nonzero()[0]
        columns = (column[own] for column in self._columns())
        return type(self)(self.minutes, self.steps[own], *columns, squares=self._squares_at(own))

    def _squares_at(self, own: Ints | slice) -> Floats | None:
        return None if self.squares is None else self.squares[own]

    def _columns(self) -> tuple[Any, ...]:
        """The fields that follow `steps`."""
        return self.rows, self.streams, self.errors, self.trials, self.labels


@dataclass(frozen=True)
class LineCounts(StreamCounts):
    """The same, once each cell has its place in a scanner's arrays."""

    lines: Ints

    @staticmethod
    def of(counts: StreamCounts, lines: Ints) -> "LineCounts":
        columns: tuple[Any, ...] = *StreamCounts._columns(counts), lines
        return LineCounts(counts.minutes, counts.steps, *columns, squares=counts.squares)

    def _columns(self) -> tuple[Any, ...]:
        return *super()._columns(), self.lines


def f1_streams(batch: MinuteBatch, is_watched: Bools, classes: int) -> StreamCounts:
    """Of the slices that `is_watched` picks. `(other)` has no stream: the pool takes its place."""
    rows, measures = len(is_watched), batch.measure_of_count
    in_range = np.minimum(batch.slice_of_count, rows)
    chosen = np.flatnonzero(cells.FOR_F1[measures] & np.append(is_watched, False)[in_range])
    index = batch.step_of_count[chosen] * rows + batch.slice_of_count[chosen]
    index = index * classes + cells.class_of(batch.counts.keys[chosen])
    order = np.argsort(index)
    chosen, index = chosen[order], index[order]
    keys, values, firsts = batch.counts.keys[chosen], batch.counts.values[chosen], run_starts(index)
    cell = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(index)))
    row_steps, streams = np.divmod(index[firsts], classes)
    # Labels are counted under class 0, so each row and step begins with a cell for its pool.
    pools = run_starts(row_steps)
    streams[pools] = POOL
    measures = measures[chosen]
    events = np.bincount(cell, values * (measures == Measure.LABELED), len(firsts))
    labels = np.repeat(events[pools].astype(np.float64), np.diff(pools, append=len(events)))

    def summed(kinds: Ints, amounts: Numbers) -> tuple[Floats, Floats]:
        errors, right = (
            np.bincount(cell, amounts * is_wanted, len(firsts)).astype(np.float64, copy=False)
            for is_wanted in ((kinds == Measure.FP) | (kinds == Measure.FN), kinds == Measure.TP)
        )
        errors[pools] = np.add.reduceat(errors, pools) / 2
        right[pools] = np.add.reduceat(right, pools)
        return errors, errors + right

    amounts: Numbers = values
    squares = None
    if measures.max(initial=0) >= cells.FIRST_EXTRA:
        measures, amounts = cells.measure_of(plain_keys(keys)), weight_parts(keys, values)
        squares = np.column_stack(summed(measures, square_parts(keys, values)))
    steps, slices = np.divmod(row_steps, rows)
    errors, trials = summed(measures, amounts)
    return StreamCounts(
        batch.minutes, steps, slices, streams, errors, trials, labels, squares=squares
    )


def f1_totals(counts: Counts, rows: int, classes: int) -> StreamCounts:
    """All of the counts as one step."""
    return f1_streams(MinuteBatch(MinuteCounts.at(0, counts)), np.ones(rows, np.bool_), classes)


def errors_and_trials(tp: Numbers, fp: Numbers, fn: Numbers) -> tuple[Floats, Floats]:
    """From tables whose last axis is the class, to tables whose last axis is the stream."""
    errors = (fp + fn).astype(np.float64)
    trials = tp + errors
    # Several times faster than `sum` along a short last axis.
    errors[..., POOL] = np.einsum("...k->...", errors) / 2
    trials[..., POOL] = np.einsum("...k->...", tp) + errors[..., POOL]
    return errors, trials


def table_streams(table: ClassTable) -> tuple[Floats, Floats]:
    return errors_and_trials(table.tp, table.fp, table.fn)


def table_design_effects(table: ClassTable) -> Floats | float:
    """By stream: how many times its variance is that of as many unweighted trials."""
    if (own := table.squares) is None:
        return 1.0
    errors, trials = table_streams(table)
    of_errors, of_trials = errors_and_trials(own.tp, own.fp, own.fn)
    hit_squares = of_trials - of_errors
    return WeightedShare.of(
        trials - errors, errors, hit_squares, of_errors, own.typical_weight
    ).design_effect()


def class_f1(rate: Floats) -> Floats:
    """A class's error rate is one less its Jaccard index."""
    return 2 * (1 - rate) / (2 - rate)


def class_rate(f1: Floats) -> Floats:
    return 2 * (1 - f1) / (2 - f1)
