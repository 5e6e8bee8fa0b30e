"""Versions whose answers are not served. They count in their own slice, and in no other.

An event is marked as it is decoded, with a segment that a join stores like any other. So when a
shadow goes live, corrections still take its earlier pairs from where they were counted.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.tally import ModelTally, TallyCells
from monitor.events.columns import Column, Events, Joined
from monitor.names import DEFAULT_MODEL, MISSING, VERSION
from monitor.tasks import Tasks

_MARK = ("", "shadow")
_NOT_FIGURES = [Measure.EVENTS, Measure.CONFLICTS, Measure.BY_VERSION]


def marked(events: Events, tasks: Tasks) -> Events:
    if not tasks.has_shadows or not len(events):
        return events
    versions, models = events.versions, events.model
    pairs, which = np.unique(
        models.codes * len(versions.names) + versions.codes, return_inverse=True
    )
    verdicts = []
    for model, version in zip(*np.divmod(pairs, len(versions.names)), strict=True):
        shadows = tasks[models.names[model] or DEFAULT_MODEL].settings.shadow_versions
        verdicts.append((part := versions.names[version]) is not None and part[1] in shadows)
    is_shadow = np.array(verdicts)[which] & events.prediction.present
    if not is_shadow.any():
        return events
    names = events.segments.names
    codes = np.column_stack([events.segments.codes, np.where(is_shadow, len(names), 0)])
    return replace(events, segments=Column(codes, [*names, _MARK]))


def are_shadows(events: Events) -> Bools:
    if _MARK not in events.segments.names:
        return np.zeros(len(events), np.bool_)
    return np.asarray((events.segments.mapped(_MARK.__eq__) == 1).any(axis=1))


def split(events: Events) -> tuple[Events, Events]:
    """Those that were served, and the shadows without their mark."""
    is_shadow = are_shadows(events)
    if not is_shadow.any():
        return events, events[:0]
    shadows = events.where(is_shadow)
    marks = shadows.segments
    unmarked = Column(np.where(marks.mapped(_MARK.__eq__) == 1, 0, marks.codes), marks.names)
    return events.where(~is_shadow), replace(shadows, segments=unmarked)


def split_joined(joined: Joined) -> tuple[Joined, Joined | None]:
    served: dict[str, Any] = {}
    shadows: dict[str, Any] = {}
    for name, events in joined.parts().items():
        served[name], shadows[name] = split(events)
    if not any(map(len, shadows.values())):
        return joined, None
    return replace(joined, **served), replace(joined, **shadows, duels={})


def in_own_slices(tally: ModelTally) -> ModelTally:
    """Of a tally that has only shadows, what belongs to their versions."""
    is_version = np.array([segment == VERSION for segment, _ in tally.slices])

    def narrowed(cells: TallyCells) -> TallyCells:
        is_no_figure = np.isin(cells.measures, _NOT_FIGURES)
        figures = cells.where(is_version[cells.slices] & ~is_no_figure)
        # `(missing)` is the whole model less its versions, and the whole model lacks these.
        offset = replace(figures, slices=np.full(len(figures), len(tally.slices)))
        return TallyCells.concat([cells.where(is_no_figure), figures, offset])

    slices = [*tally.slices, (VERSION, MISSING)]
    empty = ModelTally(tally.classes, slices, has_moves=tally.has_moves)
    return empty.with_tables(map(narrowed, tally.tables))
