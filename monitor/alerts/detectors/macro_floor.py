"""A floor on a macro average. That is no share of anything, so it is judged by its interval.

Labels are cut into blocks, and spans of the latest blocks are looked at in turn. `running` has each
class's tp, fp and fn so far, and a mark has them as of a block's start, so a span is a difference.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.batch import MinuteBatch, ModelContext
from monitor.alerts.detectors.floor import Figure, Floor
from monitor.arrays import Ints, padded
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import macro_interval, wilson
from monitor.stored.base import Stored


@dataclass(frozen=True)
class Mark:
    """The start of a block."""

    block: int
    minute: int
    running: Ints

    def is_needed(self, newest: int) -> bool:
        """Marks thin out with age, to those at which a span that is due can start."""
        age = newest - self.block
        return (
            age < tuning.MACRO_SPANS[-1] and self.block % (1 << max(age.bit_length() - 2, 0)) == 0
        )


class StoredMacroFloor(Stored):
    running: Ints
    marks: list[tuple[int, int, Ints]]
    block_labels: int | None
    labels: int
    last_block: tuple[float, float]
    observed: float
    expected: float
    is_open: bool
    opened_at: int
    onset: int | None
    excess: float


@dataclass
class MacroFloor:
    running: Ints = field(default_factory=lambda: np.zeros((3, 0), np.int64))
    marks: list[Mark] = field(default_factory=list)
    block_labels: int | None = None
    """In the block that is being filled, if there is one."""
    labels: int = 0
    last_block: tuple[float, float] = (0.0, 0.0)
    """Its pooled errors and trials."""
    observed: float = 0.0
    """The squared differences of adjacent blocks. Their ratio to `expected` is the dispersion."""
    expected: float = 0.0
    is_open: bool = False
    opened_at: int = 0
    """How many blocks there had been."""
    onset: int | None = None
    excess: float = 0.0
    """What the squares of the weights add up to, beyond the sum of `running`."""

    def update(self, batch: MinuteBatch, model: ModelContext, floor: Floor) -> Iterator[int]:
        """Yields each minute in which it opens or resolves."""
        size = len(model.classes)
        tables = np.stack(batch.weighed().class_tables(1, size), axis=1)[:, :, 0]
        squares = np.stack(batch.squared().class_tables(1, size), axis=1).sum(axis=(1, 2, 3))
        labeled = batch.table(Measure.LABELED, 1).ravel().astype(np.int64).tolist()
        self.running = padded(self.running, size)
        steps = zip(batch.minutes.tolist(), labeled, tables, squares.tolist(), strict=True)
        for minute, labels, table, of_squares in steps:
            self.excess += of_squares - float(table.sum())
            if self.block_labels is None:
                block = self.marks[-1].block + 1 if self.marks else 0
                kept = [mark for mark in self.marks if mark.is_needed(block)]
                self.marks, self.block_labels = [*kept, Mark(block, minute, self.running)], 0
            self.running, self.block_labels = self.running + table, self.block_labels + labels
            if self.block_labels >= tuning.MACRO_BLOCK_LABELS:
                self.labels, self.block_labels = self.labels + self.block_labels, None
                self._measure_noise()
                if self._has_changed(floor, model.settings.tolerance):
                    yield minute

    def _measure_noise(self) -> None:
        errors, trials = _pooled(self._since(self.marks[-1]))
        (last_errors, last_trials), self.last_block = self.last_block, (errors, trials)
        if last_trials:
            rate = (errors + last_errors) / (trials + last_trials)
            self.observed += (errors - last_errors - rate * (trials - last_trials)) ** 2
            self.expected += rate * (1 - rate) * (trials + last_trials)

    def _since(self, mark: Mark) -> ClassTable:
        return ClassTable(*(self.running - padded(mark.running, self.running.shape[1])))

    def _start(self, span: int) -> Mark:
        first = self.marks[-1].block + 1 - span
        return self.marks[bisect_left(self.marks, first, key=lambda mark: mark.block)]

    def _has_changed(self, floor: Floor, tolerance: float) -> bool:
        blocks = self.marks[-1].block + 1
        weight = 1 + self.excess / (float(self.running.sum()) or 1)
        dispersion = max(self.observed / self.expected, weight) if self.expected else weight
        dispersion += weight * tuning.UNSEEN_RUNS / self.labels
        # A span is looked at each time that a quarter of it is new.
        due = [
            span for span in tuning.MACRO_SPANS if blocks % (span // 4) == 0 and span < 2 * blocks
        ]
        if self.is_open:
            due = [span for span in due if span <= blocks - self.opened_at]
            if not any(self._has_recovered(span, floor, tolerance, dispersion) for span in due):
                return False
            self.reset()
            return True
        # Any span may yet open an incident, whose explanation needs the counts since it began.
        self.onset = self.marks[0].minute
        for span in due:
            if self._is_below(self._since(start := self._start(span)), floor, dispersion):
                self.is_open, self.opened_at, self.onset = True, blocks, start.minute
                return True
        return False

    def _is_below(self, table: ClassTable, floor: Floor, dispersion: float) -> bool:
        if not _macro(table, floor.figure) < floor.value:
            return False
        known = int(self._since(self.marks[0]).present.sum())
        # This far out, the interval is too narrow for a class with few trials: count it as perfect.
        is_thick = table.tp + table.fp + table.fn >= tuning.MACRO_FEWEST_TRIALS * dispersion
        tp, fp, fn = (np.where(is_thick, own, 0) for own in (table.tp, table.fp, table.fn))
        table = ClassTable(tp, fp, fn)
        _, high = _interval(table, floor.figure, known, tuning.MACRO_Z * math.sqrt(dispersion))
        return high < floor.value

    def _has_recovered(self, span: int, floor: Floor, tolerance: float, dispersion: float) -> bool:
        table = self._since(self._start(span))
        well_above = min(floor.value + tolerance, (1 + floor.value) / 2)
        if span >= tuning.MACRO_SETTLED_SPAN and _macro(table, floor.figure) > well_above:
            return True
        low, _ = _interval(table, floor.figure, 0, tuning.MACRO_RECOVERED_Z * math.sqrt(dispersion))
        return low > floor.value

    def open(self) -> None:
        self.is_open, self.opened_at = True, 0

    def reset(self) -> None:
        self.marks, self.block_labels, self.is_open, self.onset = [], None, False, None

    def remap(self, remap: Remap) -> None:
        """A freed class's counts go to `(other)`, at every mark alike."""

        def folded(running: Ints) -> Ints:
            moved = np.zeros_like(running)
            np.add.at(moved.T, remap.class_to[: running.shape[1]], running.T)
            return moved[:, : len(remap.classes.entries(running.T))]

        self.running = folded(self.running)
        self.marks = [replace(mark, running=folded(mark.running)) for mark in self.marks]

    def dump(self) -> StoredMacroFloor:
        return StoredMacroFloor(
            running=self.running,
            marks=[(mark.block, mark.minute, mark.running) for mark in self.marks],
            block_labels=self.block_labels,
            labels=self.labels,
            last_block=self.last_block,
            observed=self.observed,
            expected=self.expected,
            is_open=self.is_open,
            opened_at=self.opened_at,
            onset=self.onset,
            excess=self.excess,
        )

    @classmethod
    def load(cls, stored: StoredMacroFloor) -> Self:
        return cls(
            stored.running,
            [Mark(*mark) for mark in stored.marks],
            stored.block_labels,
            stored.labels,
            stored.last_block,
            stored.observed,
            stored.expected,
            stored.is_open,
            stored.opened_at,
            stored.onset,
            stored.excess,
        )


def _pooled(table: ClassTable) -> tuple[float, float]:
    errors = float((table.fp + table.fn).sum() / 2)
    return errors, float(table.tp.sum()) + errors


def _macro(table: ClassTable, figure: Figure) -> float:
    by_class = {"F1": table.fbeta, "precision": table.precision, "recall": table.recall}[figure]
    return float(table.average(by_class(), table.present))


def _interval(table: ClassTable, figure: Figure, known: int, z: float) -> tuple[float, float]:
    """`known` is how many classes there are. Those that the table lacks could have any score."""
    if figure == "F1":
        return macro_interval(table, known, z)
    hits = table.tp[table.present]
    trials = (table.predicted if figure == "precision" else table.support)[table.present]
    scores, (low, high) = hits / np.maximum(trials, 1), wilson(hits, trials, z)
    # A class with no trials scores 0 in the average, and that is no sampling error.
    below, above = (np.linalg.norm((end - scores)[trials > 0]) for end in (low, high))
    known = max(known, len(scores), 1)
    return float(scores.sum() - below) / known, float(
        scores.sum() + above + known - len(scores)
    ) / known
