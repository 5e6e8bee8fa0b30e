"""What `f1mon check` advises. Each piece is first tried on the sample, and dropped if it fails."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from monitor.events.batch import Reason
from monitor.events.literals import structure
from monitor.events.probabilities import are_probabilities, unboxed
from monitor.events.steps import value_in
from monitor.files.names import ESSENTIAL
from monitor.service.inspection import Findings, Inspection, Sample
from monitor.settings import Settings
from monitor.tasks.positions import as_tags, looks_like_a_batch
from monitor.tasks.structured import as_list
from monitor.view.model import ModelView, model_views
from monitor.view.warnings.misreading import is_perfect

_MESSAGES_TRIED, _PATHS_TRIED = 2000, 3
_FEWEST_TO_JUDGE, _CLEAR_Z, _MOST_MALFORMED = 10, 2.0, 0.1


class Guess(NamedTuple):
    """Settings of the model without which the sample would not count."""

    settings: dict[str, Any]
    remark: str

    @property
    def key(self) -> str:
        """The setting that it is about. Any others only go with that one."""
        return next(iter(self.settings))


class Advice(NamedTuple):
    samples: list[Sample]
    """Each with the `fields` that are advised for it."""
    guesses: list[Guess]
    withheld: str | None = None
    """What was absurd in the likeliest reading of the labels and predictions."""


class _Outcome(NamedTuple):
    events: int
    absurdity: str | None


def advise(settings: Settings, found: Sequence[Findings], now: float) -> Advice:
    """The labels and predictions are settled first, since they only make sense together."""
    advice = _answers(settings, found, now)
    fewest = max(_tried(settings, advice, now).events, 1)
    for at, findings in enumerate(found):
        for field in sorted(findings.suggestions.keys() - ESSENTIAL):
            for path in findings.suggestions[field][:_PATHS_TRIED]:
                samples = list(advice.samples)
                samples[at] = _with_fields(samples[at], {field: path})
                if _tried(settings, advice._replace(samples=samples), now).events >= fewest:
                    advice = advice._replace(samples=samples)
                    break
    return advice


def _answers(settings: Settings, found: Sequence[Findings], now: float) -> Advice:
    as_given = Advice([_as_given(settings, findings.sample) for findings in found], [])
    withheld = None
    for advice in _readings(settings, found):
        if advice == as_given:
            break
        # Columns with usual names are read unasked, however poorly or well the model does.
        is_guess = bool(advice.guesses) or advice.samples != [findings.sample for findings in found]
        if not (absurdity := _tried(settings, advice, now, is_guess=is_guess).absurdity):
            return advice
        withheld = withheld or absurdity
    return as_given._replace(withheld=withheld)


def _readings(settings: Settings, found: Sequence[Findings]) -> Iterator[Advice]:
    """The likeliest first. The last ones leave out what was suggested as a score."""
    tried: list[list[Sample]] = []
    for has_scores, *ranks in product((True, False), range(_PATHS_TRIED), range(_PATHS_TRIED)):
        rank = dict(zip(("label", "prediction"), ranks, strict=True))
        rank |= {"score": 0, "probabilities": 0} if has_scores else {}
        samples = []
        for findings in found:
            suggested = findings.suggestions.items()
            paths = {
                field: each[rank[field] % len(each)] for field, each in suggested if field in rank
            }
            samples.append(_with_fields(findings.sample, paths))
        if samples not in tried:
            tried.append(samples)
            guesses = {
                guess.key: guess
                for findings, sample in zip(found, samples, strict=True)
                for guess in _guesses(findings, sample)
                if not settings.models and getattr(settings.defaults, guess.key) is None
            }
            yield Advice(samples, list(guesses.values()))


def _with_fields(sample: Sample, paths: dict[str, Any]) -> Sample:
    fields = sample.source.fields.model_copy(update=paths)
    return sample._replace(source=sample.source.model_copy(update={"fields": fields}))


def _as_given(settings: Settings, sample: Sample) -> Sample:
    """Without the labels and predictions that were taken for their usual names."""
    given, found = settings.source(sample.name).fields, sample.source.fields
    changed = (field for field in ESSENTIAL if getattr(given, field) != getattr(found, field))
    return _with_fields(sample, {field: getattr(given, field) for field in changed})


def _tried(settings: Settings, advice: Advice, now: float, *, is_guess: bool = False) -> _Outcome:
    guessed = {key: value for guess in advice.guesses for key, value in guess.settings.items()}
    defaults = settings.defaults.model_copy(update=guessed)
    inspection = Inspection(settings.model_copy(update={"defaults": defaults}), now)
    found = [inspection.read(_shortened(sample)) for sample in advice.samples]
    events = sum(findings.events for findings in found)
    malformed = sum(
        findings.rejects[Reason.BAD_LABEL] + findings.rejects[Reason.BAD_PREDICTION]
        for findings in found
    )
    if not events or malformed > _MOST_MALFORMED * events:
        return _Outcome(events, "many events are rejected")
    labeled = [
        view for view in model_views(inspection.counted()) if view.overall_classes.present.any()
    ]
    absurdities = [_absurdity(view, is_guess=is_guess) for view in labeled]
    return _Outcome(events, absurdities[0] if absurdities and all(absurdities) else None)


def _shortened(sample: Sample) -> Sample:
    most = math.ceil(_MESSAGES_TRIED / max(len(sample.batches), 1))
    return sample._replace(
        batches=[replace(one, messages=one.messages[:most]) for one in sample.batches]
    )


def _absurdity(view: ModelView, *, is_guess: bool) -> str | None:
    table = view.overall_classes
    labels = float(table.support.sum())
    if view.withheld.ambiguous:
        return "the lists have two readings"
    if not table.tp.any() and labels >= _FEWEST_TO_JUDGE:
        return "no prediction is right"
    if not is_guess:
        return None
    if is_perfect(view):
        return "every label equals its prediction"
    if (
        view.task.single_label
        and min(labels, table.predicted.sum() - table.predicted.max()) >= _FEWEST_TO_JUDGE
    ):
        if labels == table.support.max():
            return "every label is the same"
        if table.mcc() * math.sqrt(labels) < _CLEAR_Z:
            return "the predictions are no better than chance"
    return None


def _guesses(findings: Findings, sample: Sample) -> Iterator[Guess]:
    def values(path: object) -> list[Any]:
        found = (
            value_in(document, path) for document in findings.documents if isinstance(path, str)
        )
        return [value for value in found if value not in (None, "")]

    fields = sample.source.fields
    labels, predictions, scores = map(values, (fields.label, fields.prediction, fields.score))
    # One message may be a whole table in a layout that is not read.
    if findings.messages > 1 and (guess := _task(labels, predictions)):
        yield guess
    if scores and not (predictions or findings.predictions or any(map(structure, scores))):
        yield Guess(
            {"threshold": 0.5}, "The threshold is a guess: give the one that the model uses."
        )


def _task(labels: list[Any], predictions: list[Any]) -> Guess | None:
    lists = [found for found in map(as_list, labels) if found is not None]
    if 0 < len(lists) < len(labels) and all(isinstance(item, str) for one in lists for item in one):
        remark = "The task is a guess: some labels are lists, and the others one class."
        return Guess({"task": "multilabel", "separator": ","}, remark)
    lists = lists if 2 * len(lists) > len(labels) else []
    answers = [found for found in map(unboxed, predictions) if isinstance(found, list)]
    are_vectors = answers and all(are_probabilities(one, exclusive=True) for one in answers)
    if lists and are_vectors and all(one.count(1) == 1 for one in lists):
        return Guess({"task": "multiclass"}, "The task is a guess: the labels look one-hot.")
    if labels and not lists and set(map(len, answers)) == {1}:
        return Guess({"task": "multiclass"}, "The task is a guess: each list holds one class.")
    if not (lists := lists if labels or are_vectors else answers):
        return None
    items = [item for one in lists for item in one]
    if any(isinstance(item, dict) and "verdict" in item for item in items):
        return Guess({"task": "claims"}, "The task is a guess: the lists hold verdicts.")
    if any(map(as_tags, lists)) or any(isinstance(item, list | dict) for item in items):
        return Guess({"task": "set"}, "The task is a guess: the lists hold tags or items.")
    is_aligned = list(map(len, lists)) == list(map(len, answers))
    # Vectors all have one length, and the last batch is usually shorter.
    is_ragged = len(set(map(len, lists))) > 1 and any(len(set(one)) < len(one) for one in lists)
    if is_aligned and (is_ragged or any(map(looks_like_a_batch, lists))):
        return None
    return Guess(
        {"task": "multilabel"},
        "The task is a guess: lists can also be a hierarchy, a set, or batches to unpack.",
    )
