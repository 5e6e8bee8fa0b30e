"""A floor on macro F1. It is no share of anything, so it is judged by its interval over spans."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.baseline import block_moments, dispersion_of
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Floats, Ints, padded
from monitor.counts.cells import Measure
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import macro_interval

MACRO_Z, _RECOVERED_Z = 4.0, 3.0
_BLOCK_LABELS, _FEWEST_TRIALS = 50, 10
_SPANS = tuple(4 << power for power in range(9))
"""In blocks."""
_SETTLED_SPAN = 256


@dataclass(frozen=True)
class Mark:
    """The start of a block."""

    block: int
    minute: int
    running: Ints

    def is_needed(self, newest: int) -> bool:
        """Marks thin out with age, to those at which a span that is due can start."""
        age = newest - self.block
        return age < _SPANS[-1] and self.block % (1 << max(age.bit_length() - 2, 0)) == 0


@dataclass
class MacroFloor:
    labels: int = 0
    """In the present block, if there is one."""
    running: Ints = field(default_factory=lambda: np.zeros((3, 0), np.int64))
    """tp, fp and fn so far."""
    marks: list[Mark] = field(default_factory=list)
    in_block: bool = False
    events: int = 0
    last_block: Floats = field(default_factory=lambda: np.zeros(2))
    moments: Floats = field(default_factory=lambda: np.zeros(5))
    """Of the pooled errors, as in a baseline."""
    open_span: int = 0
    opened_at: int = 0
    """How many blocks there had been."""
    onset: int | None = None

    def take(
        self, steps: Steps, subject: Subject, floor: float
    ) -> Iterator[tuple[int, int | None]]:
        """Yields each minute in which it opens, with the onset, or resolves, with None."""
        size = len(subject.classes)
        tables = np.stack(steps.class_tables(1, size), axis=1)[:, :, 0].astype(np.int64)
        labels = steps.table(Measure.LABELED, 1)[:, 0, 0].astype(np.int64).tolist()
        self.running = padded(self.running, size)
        for minute, n, table in zip(steps.minutes.tolist(), labels, tables, strict=True):
            if not self.in_block:
                block = self.marks[-1].block + 1 if self.marks else 0
                kept = [mark for mark in self.marks if mark.is_needed(block)]
                self.marks = [*kept, Mark(block, minute, self.running)]
            self.running, self.labels = self.running + table, self.labels + n
            self.in_block = self.labels < _BLOCK_LABELS
            if not self.in_block:
                self._close_block()
                if self._changed(floor, subject.settings.tolerance):
                    yield minute, self.onset if self.open_span else None

    def _close_block(self) -> None:
        table = self._since(self.marks[-1])
        errors = (table.fp + table.fn).sum() / 2
        block = np.array([errors, table.tp.sum() + errors])
        if self.events:
            self.moments = self.moments + block_moments(block, self.last_block)
        self.last_block, self.events, self.labels = block, self.events + self.labels, 0

    def _since(self, mark: Mark) -> ClassTable:
        return ClassTable(*(self.running - padded(mark.running, self.running.shape[1])))

    def _start(self, span: int) -> Mark:
        first = self.marks[-1].block + 1 - span
        return self.marks[bisect_left(self.marks, first, key=lambda mark: mark.block)]

    def _changed(self, floor: float, tolerance: float) -> bool:
        blocks = self.marks[-1].block + 1
        dispersion = float(dispersion_of(self.moments, self.events))
        # A span is looked at each time that a quarter of it is new.
        due = [span for span in _SPANS if blocks % (span // 4) == 0 and span < 2 * blocks]
        if self.open_span:
            due = [span for span in due if span <= blocks - self.opened_at]
            if not any(self._recovered(span, floor, tolerance, dispersion) for span in due):
                return False
            self.marks, self.open_span, self.onset = [], 0, None
            return True
        # Any span may yet open an incident, whose explanation needs the counts since it began.
        self.onset = self.marks[0].minute
        for span in due:
            if self._is_below(self._since(start := self._start(span)), floor, dispersion):
                self.open_span, self.opened_at, self.onset = span, blocks, start.minute
                return True
        return False

    def _is_below(self, table: ClassTable, floor: float, dispersion: float) -> bool:
        if not table.macro_f1() < floor:
            return False
        known = int(self._since(self.marks[0]).present.sum())
        # This far out, the interval is too narrow for a class with few trials: count it as perfect.
        thick = table.tp + table.fp + table.fn >= _FEWEST_TRIALS * dispersion
        table = ClassTable(table.tp * thick, table.fp * thick, table.fn * thick)
        return macro_interval(table, known, MACRO_Z * math.sqrt(dispersion))[1] < floor

    def _recovered(self, span: int, floor: float, tolerance: float, dispersion: float) -> bool:
        table = self._since(self._start(span))
        # Only a long span's estimate can be taken at its word.
        if span >= _SETTLED_SPAN and table.macro_f1() > min(floor + tolerance, (1 + floor) / 2):
            return True
        return macro_interval(table, z=_RECOVERED_Z * math.sqrt(dispersion))[0] > floor
