"""Cuts events into pieces that are each counted in bounded memory.

An event adds to a cell for each of its classes in each of its slices, so a few kilobytes can add to
tens of thousands. That is its work. Events that share their slices and minute share their cells,
and a cell costs far more memory than an addition to it does.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts.sparse import Counts, run_starts
from monitor.events.batch import Rejected
from monitor.events.columns import Events, Joined, Value
from monitor.names import DEFAULT_MODEL
from monitor.tasks import Tasks

PIECE_WORK = 2_000_000
_PIECE_CELLS, _MOST_WORK = 1_000_000, 16 * PIECE_WORK
_WIDE_EVENT = 1000
_NAME_BYTES, _BYTES_PER_CLASS = 32, 4
_CELLS_PER_WEIGHTED = 5
_OUTCOMES = 3
"""A class has a cell for its hits, one for its misses and one for its false alarms."""
_COLUMN_STEP = 1_000_000_007


def work_of(events: Events, tasks: Tasks, segments: int = 0) -> Ints:
    """By event, and roughly: it goes by the length of the values, which needs no parsing.

    `segments` is how many its model has, since it counts in the `(missing)` of those that it lacks.
    """
    listed = events.label.mapped(_listed, absent=0) + events.prediction.mapped(_listed, absent=0)
    slices = 1 + max(segments, events.segments.codes.shape[1] + tasks.most_crosses)
    return np.asarray((2 + listed * _weighting(events, tasks)) * slices)


def _listed(value: Value) -> int:
    return max(0, len(value) - _NAME_BYTES) // _BYTES_PER_CLASS


def _weighting(events: Events, tasks: Tasks) -> int:
    return _CELLS_PER_WEIGHTED if tasks.has_sampling or "weight" in events.further else 1


class ClassCells:
    """At most how many cells the classes of the events so far will take."""

    def __init__(self, tasks: Tasks, segments_of: Callable[[str], int]) -> None:
        """`segments_of` says how many segments a model had before these events."""
        self._tasks, self._segments_of = tasks, segments_of
        self._segments: dict[str | None, int] = {}
        self._classes: set[str] = set()
        self._additions = Counts()
        """By a hash of the model, the minute and the slice."""

    def add(self, events: Events) -> int:
        """Returns the new total."""

        @cache
        def size(model: str | None, value: Value | None) -> int:
            task = self._tasks[model or DEFAULT_MODEL]
            try:
                classes = [] if value is None else list(task.classes_in_label(value))
            except Rejected:  # A label may wait to meet a model that can read it.
                return 0
            self._classes.update(classes)
            return len(classes)

        models, sides = events.model.tolist(), (events.label, events.prediction)
        sizes = np.array([list(map(size, models, side.tolist())) for side in sides], np.int64)
        slices, is_counted = self._slices(events)
        slices += (events.model.mapped(hash) + events.time.astype(np.int64) // 60)[:, None]
        additions = sizes.sum(axis=0).repeat(is_counted.sum(axis=1))
        self._additions += Counts.of(slices[is_counted], additions)
        return int(np.minimum(self._additions.values, _OUTCOMES * len(self._classes)).sum())

    def _slices(self, events: Events) -> tuple[Ints, Bools]:
        """A row of hashes for each event, and which of them stand for slices of its model.

        A column with no value stands for the whole model, or for a segment's `(missing)`.
        """
        named, models = events.segments, events.model.compacted()
        rows, columns = named.present.nonzero()
        has_column = np.zeros((len(models.names), named.codes.shape[1]), np.bool_)
        has_column[models.codes[rows], columns] = True
        seen = has_column.sum(axis=1)
        for name, count in zip(models.names, seen.tolist(), strict=True):
            known = self._segments.get(name) or self._segments_of(name or DEFAULT_MODEL)
            self._segments[name] = max(known, count)
        further = 1 + np.array([self._segments[name] for name in models.names]) - seen
        is_further = np.arange(further.max()) < further[:, None]
        is_cross = np.ones((len(seen), self._tasks.most_crosses), np.bool_)
        is_counted = np.hstack([has_column, is_further, is_cross])[models.codes]
        slices = np.tile(np.arange(is_counted.shape[1]) * _COLUMN_STEP, (len(events), 1))
        np.copyto(slices[:, : has_column.shape[1]], named.mapped(hash), where=named.present)
        if crosses := is_cross.shape[1]:
            slices[:, -crosses:] += slices.sum(axis=1, keepdims=True)
        return slices, is_counted


def in_pieces(events: Events, tasks: Tasks, segments: int = 0) -> list[Events]:
    """In their order. There is always one piece at least."""
    cuts = _cuts(events, tasks, segments)
    return [events[cut] for cut in cuts] if len(cuts) > 1 else [events]


def joined_in_pieces(joined: Joined, tasks: Tasks, segments: int = 0) -> list[Joined]:
    """A pair is withdrawn only after it has been added. The last has all that is never wide."""
    parts = joined.parts()
    if sum(work_of(part, tasks, segments).sum() for part in parts.values()) <= PIECE_WORK:
        return [joined]
    empty = replace(joined, **{name: part[:0] for name, part in parts.items()})  # type: ignore[arg-type]

    def pieces(*names: str) -> Iterator[Joined]:
        for cut in _cuts(parts[names[0]], tasks, segments):
            yield replace(empty, duels={}, **{name: parts[name][cut] for name in names})  # type: ignore[arg-type]

    return [
        *pieces("predictions"),
        *pieces("moved_to", "moved_from"),
        *pieces("pairs"),
        *pieces("corrected"),
        *pieces("withdrawn"),
        *pieces("audits"),
        replace(empty, requests=joined.requests, conflicts=joined.conflicts),
    ]


def _cuts(events: Events, tasks: Tasks, segments: int) -> list[slice]:
    work = work_of(events, tasks, segments)
    starts = run_starts((work.cumsum() - work) // PIECE_WORK).tolist()
    cuts = [slice(*bounds) for bounds in pairwise([*starts, len(events)])]
    if len(cuts) < 2 or work.mean() < _WIDE_EVENT:
        return cuts
    # Wide events that share their cells stay together, or each piece would repeat them all.
    longer, cells = cuts[:1], ClassCells(tasks, lambda _: segments)
    most = _PIECE_CELLS // _weighting(events, tasks)
    cells.add(events[cuts[0]])
    for cut in cuts[1:]:
        both = slice(longer[-1].start, cut.stop)
        if cells.add(events[cut]) <= most and work[both].sum() <= _MOST_WORK:
            longer[-1] = both
        else:
            longer.append(cut)
            cells = ClassCells(tasks, lambda _: segments)
            cells.add(events[cut])
    return longer
