"""What a detector is given: closed minutes in order, and the model that they belong to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts, run_starts, stable_order
from monitor.counts.tally import Slice
from monitor.counts.weights import has_weights, plain_keys, square_parts, weight_parts
from monitor.names import MISSING, OTHER, VERSION
from monitor.settings import AlertSettings
from monitor.tasks.base import Task

_MOST_CELLS = 100_000
# Enough for the bins of a score, which is the widest table that does not go by class.
_FEWEST_COLUMNS = 40


@dataclass(frozen=True)
class ModelContext:
    """A model's task and settings, and the name of each of its codes."""

    task: Task
    classes: Sequence[str]
    slices: Sequence[Slice]
    most_slices: int
    has_baseline_file: bool = False
    feature_names: Mapping[int, str] = field(default_factory=dict)

    @property
    def settings(self) -> AlertSettings:
        return self.task.settings.alerts

    @cached_property
    def versions(self) -> list[int]:
        """The slices that are one version each."""
        named = enumerate(self.slices)
        return [
            code
            for code, (name, value) in named
            if name == VERSION and value not in (MISSING, OTHER)
        ]

    def is_shadow(self, code: int) -> bool:
        segment, value = self.slices[code]
        return segment == VERSION and value in self.task.settings.shadow_versions

    @property
    def watched_slices(self) -> int:
        """Slices with this code or a higher one are past `limits.streams`."""
        return min(len(self.slices), self.most_slices)


def read_by_detectors(counts: MinuteCounts) -> MinuteCounts:
    """Those of the counts that detectors and explanations use."""
    return counts.where(cells.is_for_alerts(counts.keys))


class MinuteBatch:
    """Counts in order of time. Each minute that has any is one step."""

    def __init__(self, ordered: MinuteCounts) -> None:
        self.counts = ordered
        starts = run_starts(ordered.minutes)
        self.minutes: Ints = ordered.minutes[starts]
        self._bounds = np.append(starts, len(ordered))
        self.step_of_count = np.repeat(np.arange(len(starts)), np.diff(self._bounds))
        self.slice_of_count = cells.slice_of(ordered.keys)
        self.measure_of_count = cells.measure_of(ordered.keys)

    @staticmethod
    def of(counts: MinuteCounts) -> "MinuteBatch":
        return MinuteBatch(counts[stable_order(counts.minutes)])

    def __len__(self) -> int:
        return len(self.minutes)

    def span(self, start: int, stop: int) -> slice:
        """Where the counts of the steps `start:stop` are."""
        return slice(self._bounds[start], self._bounds[stop])

    def split(self, columns: int) -> Iterator["MinuteBatch"]:
        """Parts in which a table with that many numbers for each step is of a modest size."""
        most = max(1, _MOST_CELLS // max(columns, _FEWEST_COLUMNS))
        for start in range(0, len(self), most):
            yield self._part(start, min(start + most, len(self)))

    def split_at(self, minute: int) -> tuple["MinuteBatch", "MinuteBatch"]:
        """The earlier minutes, and the rest."""
        step = int(self.minutes.searchsorted(minute))
        return self._part(0, step), self._part(step, len(self))

    def _part(self, start: int, stop: int) -> "MinuteBatch":
        return (
            self if stop - start == len(self) else MinuteBatch(self.counts[self.span(start, stop)])
        )

    def table(
        self, measure: Measure, slices: int, size: int = 1, *, details: bool = False
    ) -> Floats:
        """Steps x the first `slices` slices x classes, or details."""
        chosen = (
            (self.measure_of_count == int(measure)) & (self.slice_of_count < slices)
        ).nonzero()[0]
        within = (cells.detail_of if details else cells.class_of)(self.counts.keys[chosen])
        index = (self.step_of_count[chosen] * slices + self.slice_of_count[chosen]) * size + within
        table = np.bincount(index, self.counts.values[chosen], len(self) * slices * size)
        return table.astype(np.float64, copy=False).reshape(len(self), slices, size)

    def weighed(self) -> "MinuteBatch":
        """With sums of weights, which `table` adds up under the plain measures."""
        return self._with(weight_parts) if has_weights(self.counts.keys) else self

    def squared(self) -> "MinuteBatch":
        """The same for their squares."""
        return self._with(square_parts) if has_weights(self.counts.keys) else self

    def _with(self, parts: Callable[[Ints, Ints], Any]) -> "MinuteBatch":
        own = self.counts
        return MinuteBatch(
            MinuteCounts(own.minutes, plain_keys(own.keys), parts(own.keys, own.values))
        )

    def class_tables(self, slices: int, classes: int) -> tuple[Floats, Floats, Floats]:
        tp, fp, fn = (self.table(m, slices, classes) for m in (Measure.TP, Measure.FP, Measure.FN))
        return tp, fp, fn
