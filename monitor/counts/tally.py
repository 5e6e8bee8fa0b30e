"""The one seam: what was counted since the last flush, as deltas that can be added in any order.

A tally carries names, so it means the same in any process. The slice and class codes of its cells
index its own lists of names.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from monitor.arrays import Bools, Ints, no_ints
from monitor.counts.cells import recoded_details
from monitor.counts.rows import Rows
from monitor.counts.sparse import NO_COUNTS, MinuteCounts
from monitor.names import OTHER

Slice = tuple[str, str]
"""A segment and its value."""
WHOLE: Slice = ("", "")


@dataclass(frozen=True, eq=False)
class TallyCells:
    """A table of counts with one entry in each column for each cell. A cell may come twice."""

    minutes: Ints = field(default_factory=no_ints)
    slices: Ints = field(default_factory=no_ints)
    measures: Ints = field(default_factory=no_ints)
    classes: Ints = field(default_factory=no_ints)
    details: Ints = field(default_factory=no_ints)
    counts: Ints = field(default_factory=no_ints)

    @staticmethod
    def concat(parts: Sequence["TallyCells"]) -> "TallyCells":
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else TallyCells()
        same_columns = zip(*(part.columns for part in filled), strict=True)
        return TallyCells(*map(np.concatenate, same_columns))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def columns(self) -> tuple[Ints, ...]:
        """In the constructor's order."""
        return self.minutes, self.slices, self.measures, self.classes, self.details, self.counts

    def where(self, keep: Bools) -> "TallyCells":
        if keep.all():
            return self
        kept = keep.nonzero()[0]
        return TallyCells(*(column[kept] for column in self.columns))

    def negated(self) -> "TallyCells":
        return replace(self, counts=-self.counts)

    def recoded(self, slice_to: Ints, class_to: Ints) -> "TallyCells":
        slices, classes = slice_to[self.slices], class_to[self.classes]
        details = recoded_details(self.measures, self.details, class_to)
        return TallyCells(self.minutes, slices, self.measures, classes, details, self.counts)


def latest(*times: float | None) -> float | None:
    return max((time for time in times if time is not None), default=None)


@dataclass
class ModelTally:
    """One model's part of a tally."""

    classes: list[str] = field(default_factory=lambda: [OTHER])
    slices: list[Slice] = field(default_factory=lambda: [WHOLE])
    """Without `(missing)`, which is whatever a segment's other values leave of the whole."""
    traffic: TallyCells = field(default_factory=TallyCells)
    """Events and predictions, at their own time."""
    labeled: TallyCells = field(default_factory=TallyCells)
    """Predictions that met their truth."""
    corrections: TallyCells = field(default_factory=TallyCells)
    """As `labeled`, and possibly negative. Detectors do not test them."""
    late: TallyCells = field(default_factory=TallyCells)
    late_corrections: TallyCells = field(default_factory=TallyCells)
    """Those of the last two that were predicted in another minute, again under `stamps`."""
    last_prediction: float | None = None
    last_label: float | None = None
    has_moves: bool = False
    """Whether `traffic` also moves earlier predictions between slices. Only a join does that."""
    features: MinuteCounts = NO_COUNTS
    """Under the keys of `feature_keys`, which need no list of names to be added."""
    feature_names: dict[int, str] = field(default_factory=dict)
    sample: list[Rows] = field(default_factory=list)
    """For the model's `Sample`, which thins them."""

    @property
    def tables(self) -> tuple[TallyCells, ...]:
        return self.traffic, self.labeled, self.corrections, self.late, self.late_corrections

    def with_tables(self, tables: Iterable[TallyCells]) -> "ModelTally":
        names = "traffic", "labeled", "corrections", "late", "late_corrections"
        changes: dict[str, Any] = dict(zip(names, tables, strict=True))
        return replace(self, **changes)


@dataclass
class Tally:
    """Every model's counts, and the messages that gave none."""

    models: dict[str, ModelTally] = field(default_factory=dict)
    outcomes: Counter[str] = field(default_factory=Counter)
    """Messages that belong to no model's cells: tombstones, duplicates, waiting labels."""
    rejects: Counter[str] = field(default_factory=Counter)
    """By reason."""
