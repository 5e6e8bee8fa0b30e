"""The one seam: what was counted since the last flush, as deltas that can be added in any order.

A tally carries names, so it means the same in any process. Its cells are a table with six rows
(minute, slice, measure, class, detail, count) whose slices and classes index its own name lists.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from monitor.arrays import Ints
from monitor.names import OTHER

Slice = tuple[str, str]
"""A segment and its value."""
WHOLE: Slice = ("", "")


def no_cells() -> Ints:
    return np.zeros((6, 0), np.int64)


def latest(*times: float | None) -> float | None:
    return max((time for time in times if time is not None), default=None)


@dataclass
class ModelTally:
    classes: list[str] = field(default_factory=lambda: [OTHER])
    slices: list[Slice] = field(default_factory=lambda: [WHOLE])
    """Without `(missing)`, which is whatever a segment's other values leave of the whole."""
    traffic: Ints = field(default_factory=no_cells)
    """Events and predictions, at their own time."""
    labeled: Ints = field(default_factory=no_cells)
    """Predictions that met their truth."""
    corrections: Ints = field(default_factory=no_cells)
    """As `labeled`, possibly negative, and never shown to detectors."""
    last_prediction: float | None = None
    last_label: float | None = None


@dataclass
class Tally:
    models: dict[str, ModelTally] = field(default_factory=dict)
    outcomes: dict[str, int] = field(default_factory=Counter)
    """Messages that belong to no model's cells: tombstones, duplicates, waiting labels."""
    rejects: dict[str, int] = field(default_factory=Counter)
    """By reason."""
