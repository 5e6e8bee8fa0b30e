"""What each distinct value, or pair of values, adds to the counts.

A task works out each distinct case once, and `Contributions` then counts it for every event that
has it. Cases are numbered in the order in which they are finished. Nothing reaches the counter
before `count`, except that a class gets its code when it is first added.
"""

from collections import Counter, defaultdict

import numpy as np

from monitor.arrays import Ints
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.counts.sparse import Counts

_FEW_ENTRIES = 100


class Contributions:
    """Collects the counts of one case after another."""

    def __init__(self, counter: CellCounter) -> None:
        self._counter = counter
        self._case = 0
        # Flat lists of a case, a class, a detail and a count: an object for each costs too much.
        self._entries: dict[Measure, list[int]] = defaultdict(list)

    def add(
        self, measure: Measure, name: str | None = None, detail: int = 0, count: int = 1
    ) -> None:
        """Adds to the present case. `name` is the class, if the measure has one."""
        if count:
            code = 0 if name is None else self._counter.code(name)
            self._entries[measure] += self._case, code, detail, count

    def next_case(self) -> None:
        self._case += 1

    def count(self, rows: Selection, case_of_event: Ints) -> None:
        """Counts each of the events `rows` as its case."""
        for measure, entries in self._entries.items():
            cases, classes, details, counts = _summed(np.array(entries, np.int64).reshape(-1, 4))
            case_sizes = np.bincount(cases, minlength=self._case)
            case_starts = case_sizes.cumsum() - case_sizes
            # Each event gets a copy of its case's entries.
            sizes = case_sizes[case_of_event]
            events = np.repeat(np.arange(len(case_of_event)), sizes)
            shifts = case_starts[case_of_event] - (sizes.cumsum() - sizes)
            entry = np.arange(len(events)) + shifts[events]
            self._counter.count(
                measure, among(rows, events), classes[entry], details[entry], counts[entry]
            )


def _summed(entries: Ints) -> tuple[Ints, ...]:
    """A long list may have few classes, and every entry is copied for each of an event's slices."""
    *coordinates, counts = entries.T
    if np.bincount(coordinates[0]).max() <= _FEW_ENTRIES:
        return *coordinates, counts
    sizes = entries[:, :-1].max(axis=0) + 1
    summed = Counts.of(np.asarray(np.ravel_multi_index(coordinates, sizes)), counts)
    return *np.unravel_index(summed.keys, sizes), summed.values


class ClassOutcomes(Contributions):
    """Keeps one case's tp, fp and fn by class, and counts nothing."""

    def __init__(self) -> None:
        self.found: Counter[tuple[Measure, str]] = Counter()

    def add(
        self, measure: Measure, name: str | None = None, detail: int = 0, count: int = 1
    ) -> None:
        if name is not None and measure in (Measure.TP, Measure.FP, Measure.FN):
            self.found[measure, name] += count
