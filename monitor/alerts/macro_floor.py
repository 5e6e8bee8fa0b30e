"""A floor on a macro average. That is no share of anything, so it is judged by its interval.

Labels are cut into blocks, and spans of the latest blocks are looked at in turn. `running` has each
class's tp, fp and fn so far, and a mark has them as of a block's start, so a span is a difference.

It opens when any span's interval is wholly under the floor. It closes when that of the labels since
then is wholly over it, or when a long span of them beats the floor by the tolerance. A class that
those labels lack counts as 0 there, since it may be the one that is failing.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.explanation import Figure, Floor
from monitor.arrays import Floats, padded
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts
from monitor.counts.weights import weighed
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import macro_interval, wilson

_MEASURES = Measure.TP, Measure.FP, Measure.FN


@dataclass(frozen=True)
class Mark:
    """The start of a block."""

    block: int
    minute: int
    running: Floats

    def is_needed(self, newest: int) -> bool:
        """Marks thin out with age, to those at which a span that is due can start."""
        age = newest - self.block
        spacing = 1 << max(age.bit_length() - 2, 0)
        return age < tuning.MACRO_SPANS[-1] and self.block % spacing == 0


@dataclass
class MacroTest:
    running: Floats = field(default_factory=lambda: np.zeros((3, 0)))
    marks: list[Mark] = field(default_factory=list)
    is_open: bool = False
    opened_at: int = 0
    """How many blocks there had been."""
    onset: int | None = None
    """Until it opens, the earliest that any span could have."""

    def update(
        self,
        block: ClassTable,
        first_minute: int,
        floor: Floor,
        tolerance: float,
        dispersion: float,
    ) -> None:
        number = self.marks[-1].block + 1 if self.marks else 0
        kept = [mark for mark in self.marks if mark.is_needed(number)]
        self.marks = [*kept, Mark(number, first_minute, self.running)]
        added: Floats = np.stack([block.tp, block.fp, block.fn])
        self.running = padded(self.running, len(block.tp)) + added

        # A span is looked at each time that a quarter of it is new.
        blocks = number + 1
        due = [s for s in tuning.MACRO_SPANS if blocks % (s // 4) == 0 and s < 2 * blocks]
        if self.is_open:
            due = [span for span in due if span <= blocks - self.opened_at]
            if any(self._has_recovered(span, floor, tolerance, dispersion) for span in due):
                self._close()
            return
        self.onset = self.marks[0].minute
        for span in due:
            if self._is_below(self._since(start := self._start(span)), floor, dispersion):
                self.is_open, self.opened_at, self.onset = True, blocks, start.minute
                return

    def correct(self, corrections: MinuteCounts, size: int, floor: Floor) -> None:
        """It closes if they lift the labels since its onset to the floor."""
        was_below = self._is_below_since_onset(floor)
        starts = np.array([mark.minute for mark in self.marks], np.int64)
        next_marks = starts.searchsorted(corrections.minutes, "right")
        for later, counts in corrections.split_by(next_marks):
            change = np.stack([weighed(counts.counts()).by_class(of, size) for of in _MEASURES])
            self.running = padded(self.running, size) + change
            self.marks[later:] = [
                replace(mark, running=padded(mark.running, size) + change)
                for mark in self.marks[later:]
            ]
        if was_below and not self._is_below_since_onset(floor):
            self._close()

    def _close(self) -> None:
        self.marks, self.is_open, self.onset = [], False, None

    def _is_below_since_onset(self, floor: Floor) -> bool:
        marks = [mark for mark in self.marks if self.is_open and mark.minute >= (self.onset or 0)]
        return bool(marks) and _macro(self._since(marks[0]), floor.figure) < floor.at

    def _since(self, mark: Mark) -> ClassTable:
        # A correction can take back a label that came too late to be counted here.
        return ClassTable(*(self.running - padded(mark.running, self.running.shape[1])).clip(0))

    def _start(self, span: int) -> Mark:
        first = self.marks[-1].block + 1 - span
        return self.marks[bisect_left(self.marks, first, key=lambda mark: mark.block)]

    def _is_below(self, table: ClassTable, floor: Floor, dispersion: float) -> bool:
        if not _macro(table, floor.figure) < floor.at:
            return False
        known = int(self._since(self.marks[0]).present.sum())
        # This far out, the interval is too narrow for a class with few trials: count it as perfect.
        is_thick = _trials(table) >= tuning.MACRO_FEWEST_TRIALS * dispersion
        tp, fp, fn = (np.where(is_thick, counts, 0) for counts in (table.tp, table.fp, table.fn))
        table = ClassTable(tp, fp, fn)
        _, high = _interval(table, floor.figure, known, tuning.MACRO_Z * math.sqrt(dispersion))
        return high < floor.at

    def _has_recovered(self, span: int, floor: Floor, tolerance: float, dispersion: float) -> bool:
        table = self._since(self._start(span))
        well_above = min(floor.at + tolerance, (1 + floor.at) / 2)
        if span >= tuning.MACRO_SETTLED_SPAN and _macro(table, floor.figure) > well_above:
            return True
        known = int(table.present.sum()) + self._absent_by_chance(table)
        z = tuning.MACRO_RECOVERED_Z * math.sqrt(dispersion)
        low, _ = _interval(table, floor.figure, known, z)
        return low > floor.at

    def _absent_by_chance(self, span: ClassTable) -> int:
        """How many classes are too rare to be missed from a span. One may be what is failing."""
        usual = _trials(self._since(self.marks[0]))
        expected = usual * _trials(span).sum() / max(usual.sum(), 1)
        return int(((usual > 0) & ~span.present & (expected < tuning.MACRO_FEWEST_TRIALS)).sum())

    def forget(self, remap: Remap) -> None:
        """A freed class's counts go to `(other)`, at every mark alike."""

        def folded(running: Floats) -> Floats:
            moved = np.zeros_like(running)
            np.add.at(moved.T, remap.class_to[: running.shape[1]], running.T)
            return moved[:, : len(remap.classes.entries(running.T))]

        self.running = folded(self.running)
        self.marks = [replace(mark, running=folded(mark.running)) for mark in self.marks]


def _trials(table: ClassTable) -> Floats:
    return np.asarray(table.tp + table.fp + table.fn)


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
    lowest, highest = scores.sum() - below, scores.sum() + above + known - len(scores)
    return float(lowest) / known, float(highest) / known
