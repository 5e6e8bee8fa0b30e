"""Several tallies as one. Each has its own codes, so cells are matched by name."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from monitor.arrays import Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import ModelTally, Slice, Tally, latest

Name = TypeVar("Name", bound=Hashable)


def merge(tallies: Iterable[Tally]) -> Tally:
    outcomes: Counter[str] = Counter()
    rejects: Counter[str] = Counter()
    parts = defaultdict(list)
    for tally in tallies:
        outcomes.update(tally.outcomes)
        rejects.update(tally.rejects)
        for name, own in tally.models.items():
            parts[name].append(own)
    return Tally({name: _merge_model(own) for name, own in parts.items()}, outcomes, rejects)


def cell_count(tally: Tally) -> int:
    models = tally.models.values()
    return sum(t.shape[1] for m in models for t in (m.traffic, m.labeled, m.corrections))


def _merge_model(parts: Sequence[ModelTally]) -> ModelTally:
    if len(parts) == 1:
        return parts[0]
    classes: dict[str, int] = {}
    slices: dict[Slice, int] = {}
    codes = [(_codes(part.slices, slices), _codes(part.classes, classes)) for part in parts]

    def joined(tables: list[Ints]) -> Ints:
        whole, start = np.concatenate(tables, axis=1), 0
        for table, (slice_to, class_to) in zip(tables, codes, strict=True):
            _recode(whole[:, start : start + table.shape[1]], slice_to, class_to)
            start += table.shape[1]
        return _summed(whole)

    return ModelTally(
        list(classes),
        list(slices),
        joined([part.traffic for part in parts]),
        joined([part.labeled for part in parts]),
        joined([part.corrections for part in parts]),
        latest(*(part.last_prediction for part in parts)),
        latest(*(part.last_label for part in parts)),
    )


def _codes(names: Sequence[Name], known: dict[Name, int]) -> Ints:
    return np.array([known.setdefault(name, len(known)) for name in names], np.int64)


def _recode(table: Ints, slice_to: Ints, class_to: Ints) -> None:
    table[1], table[3] = slice_to[table[1]], class_to[table[3]]
    confusions = (table[2] == int(Measure.CONFUSION)).nonzero()[0]
    table[4, confusions] = class_to[table[4, confusions]]


def _summed(table: Ints) -> Ints:
    """Each cell once, which spares the tracker most of its sorting. It takes repeats too."""
    if not table.size:
        return table
    low = table[:5].min(axis=1)
    sizes = (table[:5].max(axis=1) - low + 1).tolist()
    if math.prod(sizes) >= 1 << 63:
        return table
    keys = table[0] - low[0]
    for row in range(1, 5):
        keys *= sizes[row]
        keys += table[row] - low[row]
    summed = Counts.of(keys, table[5])
    return np.vstack([np.unravel_index(summed.keys, sizes) + low[:, None], summed.values])
