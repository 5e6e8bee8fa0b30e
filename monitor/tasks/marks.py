"""Values that a model's settings say are no label, or no answer."""

from dataclasses import replace

import numpy as np

from monitor.arrays import Bools
from monitor.events.codebooks import as_json
from monitor.events.columns import Events, Role, Value
from monitor.events.decoder import Decoded
from monitor.names import UNANSWERED, class_name
from monitor.tasks import Tasks
from monitor.tasks.base import Task
from monitor.tasks.positions import as_tags
from monitor.tasks.structured import as_list


def apply_marks(decoded: Decoded, tasks: Tasks) -> None:
    """No answer has no score. An event that is left with nothing to count is skipped."""
    events = _with_non_answers(decoded.events, tasks) if tasks.has_non_answers else decoded.events
    if (is_unanswered := events.is_unanswered).any():
        events = replace(events, score=np.where(is_unanswered, np.nan, events.score))
    if tasks.has_non_labels:
        is_unlabeled = _are_non_labels(events, tasks)
        events = replace(events, label=events.label.without(is_unlabeled))
        is_empty = (~events.prediction.present | is_unanswered) & np.isnan(events.score)
        decoded.skips = np.flatnonzero(
            is_unlabeled & is_empty & (events.role == Role.EVENT)
        ).tolist()
        for task, rows in tasks.by_task(events):
            if task.takes_sets and task.settings.no_label:
                events = _without_padding(events, task, rows)
    decoded.events = events


def _with_non_answers(events: Events, tasks: Tasks) -> Events:
    is_marked = np.zeros(len(events), np.bool_)
    for task, rows in tasks.by_task(events):
        is_marked |= events.prediction.without(~rows).mapped(task.is_no_answer) == 1
    marked = np.flatnonzero(is_marked)
    return replace(
        events, prediction=events.prediction.replaced(marked, [UNANSWERED] * len(marked))
    )


def _are_non_labels(events: Events, tasks: Tasks) -> Bools:
    found = np.zeros(len(events), np.bool_)
    for task, rows in tasks.by_task(events):
        found |= events.label.without(~rows).mapped(task.is_no_label) == 1
    # A label that names no model is judged by the model whose prediction it meets.
    is_for_any = tasks.are_joined(events) & ~(events.model.present | events.prediction.present)
    for task in tasks.named.values():
        found &= events.label.without(~is_for_any).mapped(task.is_no_label) != 0
    return found


def _without_padding(events: Events, task: Task, rows: Bools) -> Events:
    """Takes the places that have no label out of two lists that are compared place by place."""
    pairs = np.flatnonzero(rows & events.label.present & events.prediction.present)
    sides = zip(events.label[pairs].tolist(), events.prediction[pairs].tolist(), strict=True)
    trimmed = [_labeled_places(task, label, prediction) for label, prediction in sides]
    return replace(
        events,
        label=events.label.replaced(pairs, [label for label, _ in trimmed]),
        prediction=events.prediction.replaced(pairs, [prediction for _, prediction in trimmed]),
    )


def _labeled_places(
    task: Task, label: Value | None, prediction: Value | None
) -> tuple[Value | None, Value | None]:
    truth = as_list(label) or []
    answer = truth if prediction == UNANSWERED else as_list(prediction) or []
    places = [at for at, item in enumerate(truth) if not _is_padding(task, item)]
    if len(truth) != len(answer) or len(places) == len(truth):
        return label, prediction
    truth, answer = ([side[at] for at in places] for side in (truth, answer))
    if not (task.settings.by_position or as_tags(truth, task.settings.classes)):
        return label, prediction
    return as_json(truth), prediction if prediction == UNANSWERED else as_json(answer)


def _is_padding(task: Task, item: object) -> bool:
    return isinstance(item, str | int | float) and task.is_no_label(class_name(item) or "")
