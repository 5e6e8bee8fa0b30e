"""Mistakes as examples: what tells an engineer which events to look at, and no payload."""

import math

from monitor.counts.examples import Example, rank
from monitor.events.columns import Events, Value
from monitor.names import UNANSWERED
from monitor.tasks.base import Task
from monitor.tasks.claims import Claims

_LONGEST_TEXT = 200


def examples_of(task: Task, mistakes: Events, most: int | None = None) -> list[Example]:
    """With `most`, only the first so many of each minute."""
    ids, times = mistakes.id.tolist(), mistakes.time.tolist()
    found: list[Example] = []
    minute, taken = math.nan, 0
    for row in sorted(range(len(ids)), key=lambda row: rank(ids[row], times[row])):
        minute, taken = times[row] // 60, taken + 1 if times[row] // 60 == minute else 1
        if most is None or taken <= most:
            found.append(_example(task, mistakes, row))
    return found


def _example(task: Task, events: Events, row: int) -> Example:
    prediction, label = (side.names[side.codes[row]] for side in (events.prediction, events.label))
    assert prediction is not None and label is not None
    segments = (events.segments.names[code] for code in events.segments.codes[row].tolist())
    score = float(events.score[row])
    # Claims come with the answer's own text, which is a payload.
    is_claims = isinstance(task, Claims)
    return Example(
        id=events.id.names[events.id.codes[row]],
        time=float(events.time[row]),
        prediction=None if is_claims else _text(task, prediction),
        label="unsupported claims" if is_claims else _text(task, label),
        score=score if math.isfinite(score) else None,
        segments=tuple(sorted(filter(None, segments))),
        classes=tuple(sorted({*task.classes_in(prediction), *task.classes_in(label)})),
    )


def _text(task: Task, value: Value) -> str:
    if task.single_label and value != UNANSWERED:
        return next(iter(task.classes_in(value)))
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
