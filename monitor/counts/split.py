"""One tally that several models were counted in, as a tally for each."""

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np

from monitor.arrays import Ints
from monitor.counts.cells import DETAIL_IS_CLASS
from monitor.counts.sparse import stable_order
from monitor.counts.tally import ModelTally, TallyCells

NameT = TypeVar("NameT")


def split_tally(joint: ModelTally, models: int) -> list[ModelTally]:
    """In `joint`, a cell's minute is its real one times `models`, plus its model's number."""
    if models == 1:
        return [joint]
    tables = joint.tables
    cells = TallyCells.concat(tables)
    minutes, model = np.divmod(cells.minutes, models)
    slice_names, slices = _codes_by_model(joint.slices, cells.slices, model, models)
    confusions = DETAIL_IS_CLASS[cells.measures].nonzero()[0]
    class_names, classes = _codes_by_model(
        joint.classes,
        np.append(cells.classes, cells.details[confusions]),
        np.append(model, model[confusions]),
        models,
    )
    details = cells.details.copy()
    classes, details[confusions] = np.split(classes, [len(cells)])

    part = model * len(tables) + np.repeat(np.arange(len(tables)), list(map(len, tables)))
    order = stable_order(part)
    columns = [
        col[order] for col in (minutes, slices, cells.measures, classes, details, cells.counts)
    ]
    bounds = part[order].searchsorted(np.arange(models * len(tables) + 1)).tolist()
    parts = (TallyCells(*[col[start:end] for col in columns]) for start, end in pairwise(bounds))
    return [
        ModelTally(its_classes, its_slices).with_tables(islice(parts, len(tables)))
        for its_classes, its_slices in zip(class_names, slice_names, strict=True)
    ]


def _codes_by_model(
    names: Sequence[NameT], codes: Ints, model: Ints, models: int
) -> tuple[list[list[NameT]], Ints]:
    """Each model's names, which all begin with that of code 0, and the codes into those lists."""
    zeros, keys = np.arange(models) * len(names), model * len(names) + codes
    used, places = np.unique(np.append(zeros, keys), return_inverse=True)
    firsts = places[:models]
    listed = [names[code] for code in (used % len(names)).tolist()]
    by_model = [listed[start:end] for start, end in pairwise([*firsts.tolist(), len(used)])]
    return by_model, places[models:] - firsts[model]
