"""Events as rows of their model's sample.

A row has an id, a score and the text of a list only if the model keeps `examples`, and then only
if it is a mistake or is out of distribution. Claims come with the answer's own text, which is a
payload, and is never kept.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from monitor.arrays import Bools, Ints, Singles
from monitor.counts.rows import FIRST_SEGMENT, ID, LABEL, PREDICTION, Name, Rows, Stratum
from monitor.counts.sample import keys_of, levels_of, mixed
from monitor.events.columns import Events, Value
from monitor.events.neighbors import SKETCH_BYTES
from monitor.names import UNANSWERED, may_respell, plain_id
from monitor.tasks.base import Task
from monitor.tasks.claims import Claims

_LONGEST_TEXT, _MOST_CLASSES = 200, 100


def labeled_rows(
    task: Task, pairs: Events, right: Bools, outcomes: Singles | None, *, is_joined: bool
) -> Rows:
    """`outcomes` has each one's tp, fp and fn, unless the task has single labels."""
    rows, weights = _rows(task, pairs, ~right, is_joined), pairs.weights
    return replace(
        rows,
        strata=(~right).view(np.uint8),
        weight=rows.weight if weights is None else weights,
        outcomes=rows.outcomes if outcomes is None else outcomes,
        bins=rows.bins if pairs.bins is None else pairs.bins,
    )


def out_rows(task: Task, predictions: Events, *, is_joined: bool) -> Rows:
    """Of predictions that all have a sketch."""
    unlabeled = replace(predictions, label=predictions.label.without(predictions.label.present))
    rows = _rows(task, unlabeled, np.ones(len(predictions), np.bool_), is_joined)
    sketches = np.frombuffer(b"".join(predictions.column("sketch").tolist()), np.uint8)
    return replace(
        rows,
        strata=np.full(len(rows), Stratum.OUT, np.uint8),
        distance=predictions.column("distance").astype(np.float32),
        sketches=sketches.reshape(-1, SKETCH_BYTES),
    )


def _rows(task: Task, events: Events, is_notable: Bools, is_joined: bool) -> Rows:
    book: dict[Name, int] = {(): 0}

    def code(name: Name) -> int:
        return book.setdefault(name, len(book))

    rows, keeps_examples = Rows.blank(events.time), task.settings.examples > 0
    codes = np.zeros((len(events), FIRST_SEGMENT + events.segments.codes.shape[1]), np.int32)
    codes[:, FIRST_SEGMENT:] = events.segments.mapped(code, absent=0)
    if keeps_examples:
        rows = replace(rows, score=np.where(is_notable, events.score, np.nan))
    for place, side in ((LABEL, events.label), (PREDICTION, events.prediction)):
        if task.single_label:
            codes[:, place] = side.mapped(partial(_class, task), code, absent=0)
        elif keeps_examples:
            name_of = partial(_claims if isinstance(task, Claims) else _list, task, place)
            codes[:, place] = side.without(~is_notable).mapped(name_of, code, absent=0)
    keys = _keys(events, is_notable & keeps_examples | is_joined, is_joined)
    if keys is not None:
        rows = replace(rows, keys=keys, levels=levels_of(keys))
    names = list(book)
    if keeps_examples:
        named = np.flatnonzero(is_notable & events.id.present)
        codes[named, ID] = len(names) + np.arange(len(named))
        names += [(name,) for name in events.id[named].tolist() if name]
    return replace(rows, codes=codes, names=names)


def _keys(events: Events, by_id: Bools, is_joined: bool) -> Ints | None:
    """A pair has another time than its prediction. Without a join, an id may come many times."""
    if not (by_id.any() or "sketch" in events.further):
        return None
    keys, named = np.zeros(len(events), np.int64), np.flatnonzero(by_id & events.id.present)
    ids = list(filter(None, events.id[named].tolist()))
    if is_joined and may_respell("".join(ids)):
        ids = list(map(plain_id, ids))
    keys[named] = keys_of(map(str.encode, ids))
    if is_joined:
        return keys
    if "sketch" in events.further:
        sketched = np.flatnonzero(events.column("sketch").present)
        keys[sketched] = keys_of(events.column("sketch")[sketched].tolist())
    return np.where(keys, mixed(events.time.view(np.int64)) + keys, 0)


def _class(task: Task, value: Value) -> Name:
    name = UNANSWERED if value == UNANSWERED else next(iter(task.classes_in(value)))
    return name, name


def _list(task: Task, place: int, value: Value) -> Name:
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
    return text, *sorted(set(task.classes_in(value)))[:_MOST_CLASSES]


def _claims(task: Task, place: int, value: Value) -> Name:
    return "unsupported claims" if place == LABEL else "", *sorted(set(task.classes_in(value)))
