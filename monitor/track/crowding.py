"""Keeps a model whose events hold long lists within `limits.wide_cells`.

Each class of a list is counted in each of the event's slices, so the caps on names alone would let
a few megabytes of events fill any memory. A segment value is wide while it has far more cells than
events. Other values, however many or large, and the whole model's counts are never touched.
"""

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.track.model import Model
from monitor.track.windowed_counts import WindowedCounts

_WIDE = 50
"""Cells for each labeled event."""


def make_room(model: Model, most_cells: int) -> None:
    """Once its wide values have more cells than that, a model's new values go to `(other)`.

    Should they grow on to twice as many, the widest go there too.
    """
    labels, names = model.labels, model.dictionary.names
    names.is_crowded = False
    if len(labels.overall) + len(labels.unmerged) <= most_cells:
        return
    sizes, events = _by_slice(labels, len(names.slices))
    values = np.array([code for name in names.segments() for code in names.values(name)], np.int64)
    wide = values[sizes[values] > _WIDE * np.maximum(events[values], 1)]
    excess = int(sizes[wide].sum()) - most_cells
    names.is_crowded = excess > 0
    needed = names.slices.codes(model.alerts.needed_names()[1])
    spare = np.setdiff1d(wide, needed)
    # Folding rewrites every count, so it waits until it can free many.
    if min(excess, sizes[spare].sum()) > most_cells:
        spare = spare[np.argsort(events[spare] / sizes[spare], kind="stable")]
        leaving = spare[sizes[spare].cumsum() <= excess]
        # Values whose predictions still wait for their labels would be the next to grow wide.
        waiting = np.setdiff1d(values[sizes[values] == 0], needed)
        leaving = np.r_[leaving, np.setdiff1d(waiting, names.slices.versions)]
        model.remap(model.dictionary.fold_values(leaving, int(events[leaving].sum())))


def _by_slice(labels: WindowedCounts, slices: int) -> tuple[Ints, Ints]:
    """Cells and labeled events, without the cost of a merge."""
    sizes, events = np.zeros((2, slices), np.int64)
    parts: list[Counts | MinuteCounts] = [labels.overall, labels.unmerged.counts()]
    for part in parts:
        codes = cells.slice_of(part.keys)
        sizes += np.bincount(codes, minlength=slices)
        is_event = cells.measure_of(part.keys) == int(Measure.LABELED)
        np.add.at(events, codes[is_event], part.values[is_event])
    return sizes, events
