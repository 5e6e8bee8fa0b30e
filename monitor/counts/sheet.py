"""Turns one model's events into tally cells, for every slice at once."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import SUM_SPLIT, SUM_UNIT, WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import no_cells

NO_SLICE = -1
Selection = Ints | slice
EVERY = slice(None)


def selected(mask: Bools) -> Selection:
    return EVERY if mask.all() else mask.nonzero()[0]


def among(rows: Selection, part: Selection) -> Selection:
    """The events that `part` picks out of those in `rows`."""
    return part if isinstance(rows, slice) else rows[part]


class Sheet:
    def __init__(self, minutes: Ints, slices: Ints, code: Callable[[str], int]) -> None:
        """`slices` has a row of slice codes per event, filled up with `NO_SLICE`."""
        self.code = code
        """Gives the tally's code for a class."""
        first = int(minutes.min())
        if (span := int(minutes.max()) - first + 1) <= len(minutes):
            self._minutes, self._steps = np.arange(first, first + span), minutes - first
        else:
            self._minutes, self._steps = np.unique(minutes, return_inverse=True)
        # Each minute has one group per slice, after one for NO_SLICE that is thrown away.
        self._width = int(slices.max(initial=0)) + 2
        self._groups = np.ones((slices.shape[1] + 1, len(minutes)), np.int64)
        self._groups[1:] += slices.T
        self._groups += self._steps * self._width
        self._blocks: list[Ints] = []
        self._every: Ints | None = None

    def count(
        self,
        measure: Measure,
        events: Selection = EVERY,
        classes: Ints | None = None,
        details: Ints | None = None,
        weights: Ints | None = None,
    ) -> None:
        """Counts the chosen events. The other arrays have one entry per chosen event."""
        if events is EVERY and classes is details is weights is None:
            self._blocks.append(self._plain_cells(measure))
        else:
            self._blocks.append(self._cells(measure, events, classes, details, weights))

    def _plain_cells(self, measure: Measure) -> Ints:
        """Several measures simply count every event, which need be done only once."""
        if self._every is None:
            self._every = self._cells(Measure.PREDICTIONS, EVERY, None, None, None)
        cells = self._every[:, (self._every[1] == WHOLE_MODEL) | (measure < Measure.EVENTS)]
        cells[2] = measure
        return cells

    def add(self, measure: Measure, index: int, events: Selection, amounts: Floats) -> None:
        """Adds real amounts to the measure's sum number `index`."""
        fixed = np.rint(amounts * SUM_UNIT).astype(np.int64)
        high = self._cells(measure, events, None, None, fixed)
        low = high.copy()
        high[4], high[5] = 2 * index, high[5] >> SUM_SPLIT
        low[4], low[5] = 2 * index + 1, low[5] & (1 << SUM_SPLIT) - 1
        self._blocks += [high, low]

    def take(self) -> Ints:
        """The cells counted since the last call."""
        blocks, self._blocks = self._blocks, []
        return np.concatenate([no_cells(), *blocks], axis=1)

    def _cells(
        self,
        measure: Measure,
        events: Selection,
        classes: Ints | None,
        details: Ints | None,
        weights: Ints | None,
    ) -> Ints:
        whole_only = measure >= Measure.EVENTS
        groups = self._steps[None] if whole_only else self._groups
        groups = groups[:, events] if isinstance(events, slice) else groups.take(events, axis=1)
        if not groups.size:
            return no_cells()
        width = 1 if whole_only else self._width
        n_classes = 1 if classes is None else int(classes.max()) + 1
        n_details = 1 if details is None else int(details.max()) + 1
        within = (0 if classes is None else classes * n_details) + (
            0 if details is None else details
        )
        index = groups
        if classes is not None or details is not None:
            index = groups * (n_classes * n_details)
            index += within
        index = index.ravel()
        size = len(self._minutes) * width * n_classes * n_details
        index, counts = _sum_by(
            index, None if weights is None else np.tile(weights, len(groups)), size
        )
        cells = np.empty((6, len(index)), np.int64)
        index, cells[4] = _divmod(index, n_details)
        index, cells[3] = _divmod(index, n_classes)
        steps, cells[1] = _divmod(index, width)
        cells[0], cells[2], cells[5] = self._minutes[steps], measure, counts
        if whole_only:
            return cells
        cells[1] -= 1
        is_slice = cells[1] != NO_SLICE
        return cells if is_slice.all() else cells[:, is_slice]


def _divmod(values: Ints, by: int) -> tuple[Ints, Ints | int]:
    if by == 1:
        return values, 0
    quotient = values // by
    return quotient, values - quotient * by


def _sum_by(index: Ints, weights: Ints | None, size: int) -> tuple[Ints, Ints]:
    if size <= 4 * len(index) + 4096:
        if weights is None:
            dense = np.bincount(index)
        else:
            dense = np.zeros(size, np.int64)
            np.add.at(dense, index, weights)
        filled = (dense != 0).nonzero()[0]
        return filled, dense[filled]
    if weights is None:
        return np.unique(index, return_counts=True)
    summed = Counts.of(index, weights)
    return summed.keys, summed.values
