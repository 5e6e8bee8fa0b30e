"""Turns away events that are well formed but make no sense for their model's task."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from monitor.arrays import Bools
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Events, Role, Value
from monitor.events.decoder import Decoded
from monitor.tasks import Tasks
from monitor.tasks.base import Malformed


def validate(decoded: Decoded, tasks: Tasks) -> None:
    """Notes a fault in `decoded` for each such event."""
    is_joined, is_unanswered = tasks.are_joined(decoded.events), decoded.events.is_unanswered
    for task, rows in tasks.by_task(decoded.events):
        events = decoded.events = task.complete(decoded.events, rows)
        _check(decoded, rows & ~is_unanswered, events.prediction, task.parse, "prediction")
        # A label that names no model is checked when it meets a prediction.
        labeled = rows & (events.model.present | events.prediction.present | ~is_joined)
        _check(decoded, labeled, events.label, task.parse_label, "label")
    events = decoded.events
    detail = (
        "the prediction is empty, and there is no label to count that against; "
        "if a score should give it, set the model's `threshold` (--threshold)"
    )
    decoded.reject(is_unanswered & ~events.label.present & ~is_joined, Reason.NO_PREDICTION, detail)
    unpredicted = ~events.prediction.present
    if not unpredicted.any():
        return
    joinable = events.label.present | (events.role != Role.EVENT)
    scored = unpredicted & ~np.isnan(events.score)
    detail = (
        "there is a score but no prediction; name it with --prediction or `fields.prediction`, "
        "set `threshold` (--threshold) if the model is binary, "
        "or point `fields.prediction` at the score if it is a class"
    )
    decoded.reject(scored & ~(joinable & is_joined), Reason.NO_PREDICTION, detail)
    detail = "there is neither a prediction nor a label; `fields` says where they are"
    decoded.reject(unpredicted & ~joinable, Reason.NO_PREDICTION, detail)
    detail = "a label without a prediction needs an id"
    decoded.reject(unpredicted & is_joined & ~events.id.present, Reason.NO_ID, detail)
    detail = (
        "there is no prediction; `fields.prediction` says where it is, "
        "and a label that comes alone needs `join` and an id"
    )
    decoded.reject(unpredicted & ~is_joined, Reason.NO_PREDICTION, detail)


def still_valid(events: Events, tasks: Tasks) -> Events:
    """Without the events that were stored or sent on under a task that has since changed."""
    if not len(events):
        return events
    decoded = Decoded(events, np.arange(len(events)), {}, [], 0)
    validate(decoded, tasks)
    decoded.finish()
    return decoded.events


def _check(
    decoded: Decoded,
    rows: Bools,
    values: Column[Value],
    parse: Callable[[Value], object],
    field: str,
) -> None:
    chosen = values.without(~rows)
    with suppress(Rejected):
        deque(map(parse, chosen.distinct()), maxlen=0)
        return
    faults: dict[int, Rejected] = {}
    for code, value in chosen.used():
        try:
            parse(value)
        except Rejected as fault:
            malformed = Reason.BAD_LABEL if field == "label" else Reason.BAD_PREDICTION
            reason = malformed if isinstance(fault, Malformed) else fault.reason
            faults[code] = Rejected(reason, f"the {field} {fault.detail}")
    for row in np.isin(chosen.codes, list(faults)).nonzero()[0].tolist():
        decoded.faults.setdefault(row, faults[int(values.codes[row])])
