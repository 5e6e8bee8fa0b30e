"""The record of how a model's F1 baseline has moved, other than by learning its first labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitor.alerts.rates.states import IS_ARMED
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.scores.classes import defined

if TYPE_CHECKING:
    from monitor.alerts.watched import WatchedModel

_KEPT = 500
_NOTABLE = 0.005
"""A smaller move of the headline is no news, and that of a class is then given in its place."""


class Why(StrEnum):
    """A public name, in the report."""

    GAIN = "gain"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    FILE = "file"
    RESET = "reset"
    """By an operator; or a weak value has caught up, the judge has changed, or a young model's
    errors prove to come after other delays than its right answers."""


class BaselineMove(NamedTuple):
    """Checkpoints store it as an array, so the order is their format."""

    time: float
    why: Why
    slice: Slice
    before: float
    after: float | None
    """None where the baseline is to be learned afresh."""
    class_name: str | None = None
    hours: str | None = None
    """In words, if it has moved for those alone."""


def note(model: "WatchedModel", move: BaselineMove) -> None:
    """The list is replaced and never changed, so a snapshot can share it."""
    model.f1.moves = [*model.f1.moves[1 - _KEPT :], move]
    model.untold_moves = [*model.untold_moves[1 - _KEPT :], move]


@contextmanager
def noted(model: "WatchedModel", why: Why) -> Iterator[None]:
    """Notes what the block does to the baseline of each slice that had one."""
    before = _baselines(model)
    yield
    after = _baselines(model)
    for name, old in sorted(before.items()):
        if move := _move(BaselineMove(model.time, why, name, 0, None), old, after.get(name), model):
            note(model, move)


def _baselines(model: "WatchedModel") -> dict[Slice, Counts]:
    rows, counts = model.f1.rows.rows, model.f1.rows.label_baseline(model).counts
    return {
        name: counts.of_slice(code)
        for code, name in enumerate(model.slices)
        if name in rows and IS_ARMED[model.rates.rows.phase[rows[name]]]
    }


def _move(
    move: BaselineMove, old: Counts, new: Counts | None, model: "WatchedModel"
) -> BaselineMove | None:
    if new is not None and np.array_equal(old.values, new.values):
        return None
    tables = [model.context.table(side) for side in (old, new or Counts())]
    before, after = (defined(model.context.headline(table)) for table in tables)
    if before is None:
        return None
    if after is None or abs(after - before) >= _NOTABLE:
        return move._replace(before=before, after=after)
    was, now = (table.fbeta() for table in tables)
    # The clearest change, since a rare class's F1 swings by itself.
    clarity = np.nan_to_num(np.abs(now - was) * np.sqrt(tables[1].support))
    code = min(np.flatnonzero(clarity == clarity.max()).tolist(), key=model.classes.__getitem__)
    if not abs(now[code] - was[code]) > model.settings.tolerance:
        return None
    name = model.classes[code]
    return move._replace(class_name=name, before=float(was[code]), after=float(now[code]))
