"""Predictions and scores that an event gives only indirectly, and answers that it lacks.

A score leaves here as the model's `score_of` says that scores are, and is made the positive class's
only when it is counted. So a change of that setting also holds for what a join has stored.
"""

import math
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from monitor.events import probabilities
from monitor.events.batch import Reason, Rejected
from monitor.events.codebooks import Faults, as_json
from monitor.events.columns import Column, Events, Role, Value
from monitor.events.documents import Documents
from monitor.events.literals import structure
from monitor.events.paths import values_at
from monitor.events.readers import are_joined
from monitor.events.spread import SpreadProbabilities, classes_of
from monitor.events.steps import has_path
from monitor.names import DEFAULT_MODEL, UNANSWERED, class_name
from monitor.settings import Fields, ModelSettings, Settings, Source

_DIGITS = {"0", "1"}
_PAIRS = [("1", "0"), ("yes", "no"), ("y", "n"), ("positive", "negative"), ("pos", "neg")]
_OPPOSITE = {"-1": "1"} | {
    case(one): case(other)
    for pair in _PAIRS
    for one, other in (pair, pair[::-1])
    for case in (str.lower, str.title, str.upper)
}
_EMPTY_LIST = b"[]"


class Answering(Protocol):
    """What deriving needs to know of a model's task. `tasks.base.Task` describes each."""

    single_label: ClassVar[bool]
    ranks_classes: ClassVar[bool]
    takes_sets: ClassVar[bool]
    needs_prediction: ClassVar[bool]
    settings: ModelSettings
    positive: str

    def spell(self, name: str) -> str: ...

    def has_opposite_score(self, prediction: Value) -> bool: ...

    def opposite(self, score: float) -> float: ...


TaskOf = Callable[[str], Answering]


class Answer(NamedTuple):
    """A prediction and its score, either of which may be missing."""

    prediction: Value | None
    score: float


class Deriver:
    """Completes the events of one source. It keeps nothing between batches."""

    def __init__(self, source: Source, fields: Fields, settings: Settings, task_of: TaskOf) -> None:
        """`fields` are the source's as the decoder reads them."""
        columns = source.fields.probabilities
        is_served = source.envelope in ("kserve", "sagemaker")
        self._has_bare_answers = is_served and "prediction" not in source.fields.model_fields_set
        self._fields, self._task_of, self._settings = fields, task_of, settings
        self._column_classes = classes_of(columns) if isinstance(columns, list) else []
        self._spread = SpreadProbabilities.of(columns)
        models = settings.every_model
        self._has_thresholds = any(model.threshold is not None for model in models)
        self._has_sets = any(model.task in ("multilabel", "set") for model in models)

    def complete(
        self, events: Events, documents: Documents, faults: Faults, look_at_predictions: bool
    ) -> Events:
        events = self._derived(events, documents, faults, look_at_predictions)
        return self._with_unanswered(events, documents, faults)

    def _with_unanswered(self, events: Events, documents: Documents, faults: Faults) -> Events:
        """With a join, an empty prediction is the half of a row that has not come yet."""
        single = events.prediction
        if self._has_sets:
            of_default = self._task_of(DEFAULT_MODEL).takes_sets
            takes_sets = events.model.mapped(
                lambda name: self._task_of(name).takes_sets, absent=of_default
            )
            single = single.without(takes_sets == 1)
        is_empty = ~events.prediction.present | (single.mapped(_is_empty) == 1)
        if not is_empty.any():
            return events
        is_joined = are_joined(self._settings, events.model, events.prediction)
        empty = np.flatnonzero(is_empty & ~is_joined & (events.role == Role.EVENT))
        rows = [
            row
            for row, task in zip(empty.tolist(), self._tasks(events[empty]), strict=True)
            if row not in faults
            and task.needs_prediction
            and self._has_answer_field(task, documents.whole(row))
        ]
        if not rows:
            return events
        predictions = events.prediction.replaced(np.array(rows), [UNANSWERED] * len(rows))
        return replace(events, prediction=predictions)

    def _has_answer_field(self, task: Answering, document: dict[str, Any]) -> bool:
        """Whether the document has any field that would have given the prediction."""
        fields = self._fields
        paths = [fields.prediction, None if task.settings.threshold is None else fields.score]
        paths += (
            self._spread.holders(document) if self._spread else [str(fields.probabilities or "")]
        )
        return bool(document) and any(
            has_path(document, path) for path in paths if path and isinstance(path, str)
        )

    def _derived(
        self, events: Events, documents: Documents, faults: Faults, look_at_predictions: bool
    ) -> Events:
        vectors = self._vectors(events, documents)
        if self._has_sets:
            events = self._with_empty_lists(events, documents, vectors)
        chosen = np.zeros(len(events), np.bool_)
        if self._has_thresholds:
            is_scored = ~np.isnan(events.score)
            chosen = (is_scored & ~events.prediction.present) | (
                ~is_scored & self._has_bare_answers
            )
        chosen[list(vectors)] = True
        if look_at_predictions:
            chosen |= events.prediction.mapped(probabilities.may_be_probabilities) == 1
        if not chosen.any():
            return events
        rows = chosen.nonzero()[0]
        derivable = events[rows]
        answers = list(map(Answer, derivable.prediction.tolist(), derivable.score.tolist()))
        for at, (row, task) in enumerate(zip(rows.tolist(), self._tasks(derivable), strict=True)):
            try:
                answers[at] = self._answer(task, answers[at], vectors.get(row))
            except Rejected as fault:
                faults.setdefault(row, fault.with_traceback(None))
        scores = events.score.copy()
        predictions, scores[rows] = zip(*answers, strict=True)
        return replace(
            events, prediction=events.prediction.replaced(rows, predictions), score=scores
        )

    def _tasks(self, events: Events) -> list[Answering]:
        names = events.model.tolist()
        tasks = {name: self._task_of(name or DEFAULT_MODEL) for name in set(names)}
        return [tasks[name] for name in names]

    def _vectors(self, events: Events, documents: Documents) -> dict[int, Any]:
        """By row, its raw probabilities, or else a raw score that has parts."""
        found: dict[int, Any] = {}
        if np.isnan(events.score).any():
            scores = values_at(documents, self._fields.score)
            if scores.count(None) < len(scores):
                found = _filled(
                    (row, raw) for row, raw in enumerate(scores) if probabilities.is_structure(raw)
                )
        if isinstance(path := self._fields.probabilities, str):
            found |= _filled(enumerate(values_at(documents, path)))
        return found

    def _answer(self, task: Answering, given: Answer, vector: Any) -> Answer:
        prediction, score = given
        if prediction and _holds_probabilities(task, prediction):
            prediction, vector = None, prediction
        if vector is None and self._is_whole_score(task.settings, given):
            return _by_threshold(task, Answer(None, float(prediction or 0)))
        if vector is None:
            return _by_threshold(task, given)
        found = probabilities.unboxed(vector)
        if isinstance(found, list) and len(found) == 1 and probabilities.is_number(found[0]):
            derived = _by_threshold(task, Answer(prediction, found[0]))
        else:
            chances = probabilities.by_class(found, self._classes(task))
            derived = _from_chances(task, chances, prediction)
        return derived if math.isnan(score) else Answer(derived.prediction, score)

    def _is_whole_score(self, model: ModelSettings, answer: Answer) -> bool:
        """A server that answers with a bare probability sometimes gives exactly 0 or 1."""
        is_bare = self._has_bare_answers and math.isnan(answer.score)
        return is_bare and answer.prediction in _DIGITS and 0 < (model.threshold or 0) < 1

    def _classes(self, task: Answering) -> list[str]:
        """Columns that are named after the model's classes say their own order."""
        classes = task.settings.classes
        return (
            classes
            if classes and set(classes) != set(self._column_classes)
            else self._column_classes
        )

    def _with_empty_lists(
        self, events: Events, documents: Documents, vectors: Container[int]
    ) -> Events:
        """An empty cell is an empty list, unless it may be the half of a row that is not known."""
        labels = values_at(documents, self._fields.label)
        predictions = values_at(documents, self._fields.prediction)
        if "" not in labels and "" not in predictions:
            return events
        no_truth, no_answer = [], []
        is_joined = are_joined(self._settings, events.model, events.prediction)
        for row, task in enumerate(self._tasks(events)):
            label, prediction = labels[row], predictions[row]
            if not task.takes_sets or (is_joined[row] and None not in (label, prediction)):
                continue
            if prediction == "" and row not in vectors:
                no_answer.append(row)
            # Where lists have brackets, `[]` is the empty one, and an empty label is not yet known.
            if label == "" and task.settings.separator and task.ranks_classes:
                no_truth.append(row)
        return replace(
            events,
            label=_emptied(events.label, no_truth),
            prediction=_emptied(events.prediction, no_answer),
        )


def _filled(by_row: Iterable[tuple[int, Any]]) -> dict[int, Any]:
    """Those that hold anything. Text is parsed here, so that it is parsed only once."""
    parsed = ((row, structure(raw) or raw) for row, raw in by_row)
    return {row: value for row, value in parsed if not _is_empty(value)}


def _is_empty(raw: Any) -> bool:
    """Whether it is a null, or a list or an object with nothing but nulls in it."""
    if (parts := structure(raw)) is None:
        return not isinstance(raw, bytes) and class_name(raw) is None
    items = parts.values() if isinstance(parts, dict) else parts
    return all(item is None or item != item or item in ([], {}) for item in items)


def _emptied(column: Column[Value], rows: list[int]) -> Column[Value]:
    return column.replaced(np.array(rows), [_EMPTY_LIST] * len(rows)) if rows else column


def _holds_probabilities(task: Answering, prediction: Value) -> bool:
    if not task.ranks_classes or prediction in task.settings.classes:
        return False
    found = probabilities.unboxed(prediction)
    return probabilities.are_probabilities(found, exclusive=task.single_label)


def _by_threshold(task: Answering, answer: Answer) -> Answer:
    if answer.prediction or task.settings.threshold is None or math.isnan(answer.score):
        return answer
    is_negatives = task.settings.score_of == "negative"
    score = task.opposite(answer.score) if is_negatives else answer.score
    return _as_logged(task, _from_score(task, score), score)


def _as_logged(task: Answering, prediction: Value, of_positive: float) -> Answer:
    is_opposite = task.has_opposite_score(prediction)
    return Answer(prediction, task.opposite(of_positive) if is_opposite else of_positive)


def _from_score(task: Answering, score: float) -> str:
    model = task.settings
    positive = model.positive or "1"
    negative = next((name for name in model.classes if name != positive), _OPPOSITE.get(positive))
    if negative is None:
        detail = "the model's `classes` must name the class that a score under `threshold` means"
        # Even over the threshold, since the flagged events alone would give a wrong score.
        raise Rejected(Reason.BAD_PREDICTION, detail)
    assert model.threshold is not None
    return positive if score >= model.threshold else negative


def _from_chances(task: Answering, chances: dict[str, float], prediction: Value | None) -> Answer:
    """Keeps a prediction that the event gave."""
    model, top = task.settings, max(chances, key=chances.__getitem__)
    if not task.single_label:
        cut = 0.5 if model.threshold is None else model.threshold
        chosen = as_json([name for name, chance in chances.items() if chance >= cut])
        return Answer(prediction or chosen, chances[top])
    of_positive = _chance_of_positive(task, chances)
    if of_positive is None:
        return Answer(prediction or top, chances[top])
    if not prediction and model.threshold is not None:
        others = [name for name in chances if task.spell(name) != task.positive]
        if others and of_positive < model.threshold:
            prediction = max(others, key=chances.__getitem__)
        else:
            prediction = (model.positive or "1") if others else _from_score(task, of_positive)
    return _as_logged(task, prediction or top, of_positive)


def _chance_of_positive(task: Answering, chances: dict[str, float]) -> float | None:
    """None unless the model is binary, and the chances tell."""
    spelled = {task.spell(name): chance for name, chance in chances.items()}
    is_declared = task.settings.positive is not None or task.settings.task == "binary"
    if not is_declared and spelled.keys() != _DIGITS:
        return None
    if task.positive in spelled or len(spelled) > 1:
        return spelled.get(task.positive)
    # Only the top class was logged. It is the negative one, so the positive has less.
    (chance,) = spelled.values()
    return min(chance, 1 - chance)
