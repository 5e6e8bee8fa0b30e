"""Closed minutes in order, as the dense tables that detectors take."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Rows, run_starts, stable_order
from monitor.counts.tally import Slice
from monitor.settings import AlertSettings
from monitor.tasks.base import Task

_MOST_CELLS = 200_000


@dataclass(frozen=True)
class Subject:
    """The model that is being watched."""

    task: Task
    classes: Sequence[str]
    slices: Sequence[Slice]
    max_streams: int

    @property
    def settings(self) -> AlertSettings:
        return self.task.settings.alerts

    @property
    def watched_slices(self) -> int:
        return min(len(self.slices), max(1, self.max_streams // len(self.classes)))


class Steps:
    def __init__(self, rows: Rows, *, in_order: bool = False) -> None:
        self.rows = rows if in_order else rows.take(stable_order(rows.minutes))
        starts = run_starts(self.rows.minutes)
        self.minutes: Ints = self.rows.minutes[starts]
        self._bounds = np.append(starts, len(rows))
        self.step_of_row = np.repeat(np.arange(len(starts)), np.diff(self._bounds))
        self.slice_of_row = cells.slice_of(self.rows.keys)
        self._measures = cells.measure_of(self.rows.keys)

    def __len__(self) -> int:
        return len(self.minutes)

    def span(self, start: int, stop: int) -> slice:
        """The rows of the steps `start:stop`."""
        return slice(self._bounds[start], self._bounds[stop])

    def split(self, cells_per_step: int, after: Sequence[int] = ()) -> Iterator["Steps"]:
        """Parts whose tables are of a modest size. A part also ends with each minute in `after`."""
        most = max(1, _MOST_CELLS // cells_per_step)
        cuts = {*range(0, len(self), most), len(self)}
        cuts |= set(self.minutes.searchsorted(np.array(after, np.int64), side="right").tolist())
        ordered = sorted(cuts)
        for start, stop in itertools.pairwise(ordered):
            whole = stop - start == len(self)
            yield self if whole else Steps(self.rows.take(self.span(start, stop)), in_order=True)

    def table(
        self, measure: Measure, slices: int, size: int = 1, *, details: bool = False
    ) -> Floats:
        """Minutes x the first `slices` slices x classes, or details."""
        rows = ((self._measures == int(measure)) & (self.slice_of_row < slices)).nonzero()[0]
        within = (cells.detail_of if details else cells.class_of)(self.rows.keys[rows])
        index = (self.step_of_row[rows] * slices + self.slice_of_row[rows]) * size + within
        table = np.bincount(index, self.rows.values[rows], len(self) * slices * size)
        return table.astype(np.float64, copy=False).reshape(len(self), slices, size)

    def class_tables(self, slices: int, classes: int) -> tuple[Floats, Floats, Floats]:
        tp, fp, fn = (self.table(m, slices, classes) for m in (Measure.TP, Measure.FP, Measure.FN))
        return tp, fp, fn
