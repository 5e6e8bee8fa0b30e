"""Warnings that a result cannot be right, with the setting that the counts show would mend it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.counts.cells import IGNORED, WHOLE_MODEL, Measure
from monitor.events.batch import Rejected
from monitor.metrics.contradiction import Contradiction
from monitor.names import OTHER, UNANSWERED
from monitor.scores.classes import ClassTable
from monitor.tasks import scoring, task_for
from monitor.view.model import ModelView
from monitor.view.snapshot import Snapshot
from monitor.view.warnings.naming import alike, listed, loosely

DEBEZIUM_ADVICE = (
    "Debezium sends decimals as base64 and dates as days, which only its schema tells: set the "
    "connector's `decimal.handling.mode` to `string`, or have it send the schema."
)
_FRACTION = re.compile(r"0?\.\d+|\d(\.\d+)?e-\d+")
_LIST = re.compile(r"\[.*,.*\]|\[['\"].*\]|\{.*\}|\(['\"].*\)|c\(.*\)")
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)")
_TRUTH_WORDS = {"yes", "no", "y", "n", "t", "f", "positive", "negative", "pos", "neg", "0", "1"}
_NO_LABEL = re.compile(r"(?i)-\d+|ignored?|skip(ped)?|none|n/?a|unlabell?ed|unknown|pending|[-?]")
_NO_ANSWER = re.compile(r"(?i)none|null|n/?a|[-?]|time[ _d]*out|error|failed|refus(al|ed)")
_FEWEST_FRACTIONS, _FEWEST_TO_JUDGE = 3, 20
_NOTABLE_SHARE, _NEARLY_ALL = 0.01, 0.9
# Labels outside the commonest class, before a perfect score is unlikely to be luck.
_PERFECT_FROM = 10
_FEWEST_OF_A_CLASS, _BACKWARD_SHARE = 10, 0.7
_CONTRADICTIONS = {
    Contradiction.OF_PREDICTED_CLASS: (
        "its scores contradict its predictions, so it has no score metrics: they are high "
        "even where it answers no. Set `score_of: predicted` if each is the predicted class's. "
        "If they come as vectors, set `classes` to their order."
    ),
    Contradiction.OF_NEGATIVE_CLASS: (
        "its scores contradict its predictions, so it has no score metrics: they are higher where "
        "it answers no. Set `score_of: negative` if they are the negative class's."
    ),
}


class Misreading(NamedTuple):
    text: str
    is_certain: bool = True
    """Otherwise the classes may be what they seem."""


def about_misreading(view: ModelView) -> list[str]:
    return [
        *_segments(view),
        *(found.text for found in misread_classes(view)),
        *_marks(view),
        *_unanswered(view),
        *_no_hit(view),
        *_classes(view),
        *_pair(view),
        *_scores(view),
        *_perfect(view),
    ]


def has_debezium(snapshot: Snapshot) -> bool:
    return any(source.envelope == "debezium" for source in snapshot.settings.sources.values())


def _segments(view: ModelView) -> Iterator[str]:
    for segment in sorted({segment for segment, _ in view.slices if segment}):
        if twins := alike((value for name, value in view.slices if name == segment), loosely):
            yield f"the {segment} values {listed(twins)} look alike, and count apart."
    if twins := alike({segment for segment, _ in view.slices}, loosely):
        yield f"the segments {listed(twins)} look alike, and count apart."


def _sides(view: ModelView) -> tuple[set[str], set[str]]:
    """The classes of the labels, and those that were predicted for them."""
    table = view.overall_classes
    true, predicted = (
        {name for name, total in zip(view.classes, side.tolist(), strict=True) if total} - {OTHER}
        for side in (table.support, table.predicted)
    )
    return true, predicted


def misread_classes(view: ModelView) -> Iterator[Misreading]:
    table, (true, predicted) = view.overall_classes, _sides(view)
    unanswered, labeled = _unanswered_of_labeled(view)
    if unanswered > _NEARLY_ALL * labeled > 0:
        yield Misreading(
            f"{unanswered:,} of {labeled:,} labeled events have an empty prediction. Check "
            "`fields.prediction` (--prediction). Set `threshold` if a score should give it, or "
            "`join` if it comes in another row."
        )
    elif found := _wrong_kind(view, true, predicted):
        yield found
    elif twins := alike(true | predicted, loosely):
        unpredicted = [view.classes.index(name) for name in (true - predicted).intersection(twins)]
        is_notable = table.support[unpredicted].sum() > _NOTABLE_SHARE * table.support.sum()
        yield Misreading(about_twins(twins), is_certain=bool(is_notable))
    elif true & predicted and predicted - true == {"0"} and len(true - predicted) == 1:
        text = (
            f'it predicts "0", which is never the truth, and never predicts '
            f"{listed(true - predicted)}. If its predictions come from scores, set `classes` to "
            "all its classes in their order."
        )
        yield Misreading(text, is_certain=False)
    elif true and predicted and not true & predicted:
        words = {name.lower() for name in true | predicted}
        two_ways = words <= _TRUTH_WORDS and not words <= {"0", "1"} and words & {"0", "1"}
        if (
            two_ways
            or min(len(true), len(predicted)) > 1
            or table.support.sum() >= _FEWEST_TO_JUDGE
        ):
            advice = (
                "Map each spelling to the other with `aliases`, keeping its case. If the "
                "predictions come from scores, set `classes` to the classes in their order."
                if _may_gain_by_renaming(table)
                else "No renaming would help, so check `fields.prediction` and `fields.label`."
            )
            yield Misreading(
                f"labels are {listed(true)} but predictions are {listed(predicted)}, so none "
                f"can match. {advice}"
            )


def about_twins(twins: list[str]) -> str:
    if of_case := alike(twins, str.casefold):
        return (
            f"classes {listed(of_case)} differ only in case, and count as different classes. "
            "Set `fold_case: true` if they are the same."
        )
    return f"classes {listed(twins)} look alike, and count apart. `aliases` can make them one."


def _may_gain_by_renaming(table: ClassTable) -> bool:
    """Tries the best names: each predicted class is called what its labels most often are."""
    if (errors := table.confusions) is None or table.support.sum() < _FEWEST_TO_JUDGE:
        return True
    hits = np.zeros(len(table.tp))
    np.maximum.at(hits, errors.predicted, errors.count)
    commonest, others = table.support.max(), table.support.sum() - table.support.max()
    return bool(not others or hits.sum() - commonest > others / 10)


def _wrong_kind(view: ModelView, true: set[str], predicted: set[str]) -> Misreading | None:
    """For classes that are something else, saved as text."""
    if _are_fractions(predicted, true):
        advice = (
            "Point `fields.score` (--score) at them, and set `threshold` (--threshold) to derive "
            "the class."
            if len(true) <= 2
            else "Point `fields.prediction` (--prediction) at the predicted class."
        )
        return Misreading(f"its predictions look like probabilities. {advice}")
    if _are_fractions(true, predicted):
        return Misreading(
            "its labels look like probabilities. Point `fields.label` (--label) at the true class."
        )
    if has_debezium(view.snapshot) and (coded := list(filter(_BASE64.fullmatch, true - predicted))):
        return Misreading(
            f"labels such as {listed(coded[:2])} look like encoded numbers. {DEBEZIUM_ADVICE}"
        )
    if view.task.settings.task in (None, "multiclass", "binary") and (
        found := _lists(view, true | predicted)
    ):
        example, separator = found
        advice = (
            f'set `task: multilabel` and `separator: "{separator}"`'
            if _splits_cleanly(view, example, separator)
            else "write them as JSON arrays"
        )
        text = f"classes such as {listed([example])} look like lists. If they are, {advice}."
        return Misreading(text, is_certain=False)
    return None


def _splits_cleanly(view: ModelView, name: str, separator: str) -> bool:
    settings = view.task.settings.model_copy(update={"task": "multilabel", "separator": separator})
    try:
        parts = task_for(settings, view.task.limits).classes_in(name)
    except Rejected:
        return False
    return not re.search(r"[][{}\"]", "".join(parts))


def is_mark(name: str) -> bool:
    """Whether a class is spelled as if it meant that there is no label, or no answer."""
    return bool(_NO_LABEL.fullmatch(name) or _NO_ANSWER.fullmatch(name))


def _marks(view: ModelView) -> Iterator[str]:
    task, (true, predicted) = view.task, _sides(view)
    if len(true & predicted) < 2 or not (task.single_label or task.settings.by_position):
        return
    labels = filter(_NO_LABEL.fullmatch, true - predicted)
    if marks := [name for name in labels if not task.is_no_label(name)]:
        yield (
            f"the label {listed(marks)} counts as a class. If it means that there is no label, "
            f"set `no_label: [{listed(marks)}]`."
        )
    answers = filter(_NO_ANSWER.fullmatch, sorted(predicted - true))
    if marks := [name for name in answers if not task.is_no_answer(name)]:
        yield (
            f"the prediction {listed(marks)} counts as a class. If it means that there is no "
            f'answer, set `aliases: {{{listed(marks[:1])}: "{UNANSWERED}"}}`.'
        )


def _unanswered_of_labeled(view: ModelView) -> tuple[int, int]:
    whole = view.state.overall.labels.of_slice(WHOLE_MODEL)
    by_kind = whole.by_detail(Measure.UNANSWERED, 2)
    return int(by_kind.sum()), whole.total(Measure.LABELED) + int(by_kind[IGNORED])


def _unanswered(view: ModelView) -> Iterator[str]:
    unanswered, labeled = _unanswered_of_labeled(view)
    if _NOTABLE_SHARE * labeled < unanswered <= _NEARLY_ALL * labeled:
        ignored = labeled - view.state.overall.labels.total(Measure.LABELED)
        fates = {0: "which count as misses", unanswered: "which are left out of its scores"}
        fate = fates.get(ignored, f"of which {ignored:,} are left out and the others are misses")
        yield f"it gave no answer for {unanswered:,} of {labeled:,} labeled events, {fate}."


def _no_hit(view: ModelView) -> Iterator[str]:
    table, (true, predicted) = view.overall_classes, _sides(view)
    is_large = min(table.fp.sum(), table.fn.sum()) >= _FEWEST_TO_JUDGE
    if view.task.name == "set" and true & predicted and is_large and not table.tp.any():
        yield "no predicted item equals a true one. Check that both sides spell items alike."


def _are_fractions(names: set[str], other: set[str]) -> bool:
    """Fractions that the other side has too are real classes, such as half stars."""
    fractions = sum(map(bool, map(_FRACTION.fullmatch, names - other)))
    is_most = 2 * fractions > len(names) and not any(map(_FRACTION.fullmatch, other))
    return fractions > 5 or (is_most and fractions >= min(_FEWEST_FRACTIONS, len(names)))


def _lists(view: ModelView, names: set[str]) -> tuple[str, str] | None:
    """A class in brackets, or one that joins others, and its separator."""
    if view.task.settings.task is not None:
        names = {name for name in names if "'" in name or '"' in name}
    if bracketed := sorted(filter(_LIST.fullmatch, names)):
        return bracketed[0], ","
    for separator in ",;|":
        for name in sorted(name for name in names if separator in name):
            if all(part.strip() in names for part in name.split(separator)):
                return name, separator
    return None


def _classes(view: ModelView) -> Iterator[str]:
    task, overall = view.task, view.state.overall
    seen = set(view.classes[1:])
    if task.average == "binary":
        strays = seen - {"0", "1"}
        if task.settings.positive is None and strays and strays != seen:
            yield (
                f"it is scored as binary, but also has the values {listed(strays)}. They "
                "count as negatives. Set `task: multiclass` if they are real classes."
            )
        if task.positive not in seen and seen - {"0"} and len(seen) > 1:
            yield (
                f'the positive class "{task.positive}" never occurs among {listed(seen)}. '
                "Set `positive` to one of them."
            )
    if new := view.new_classes(view.state.windows[view.longest_window]):
        since = (
            "never predicted"
            if view.state.learned.unknown_labels is None
            else "not in the baseline"
        )
        yield f"new classes ({since}): {listed(new)}."
    if unusable := overall.traffic.total(Measure.UNUSABLE_SCORES):
        low, high = task.scale.edges[[0, -1]]
        yield (
            f"scores outside {low:g} to {high:g} were ignored: {unusable:,}. "
            "Set `score_range` if scores are ranks or logits."
        )


def _pair(view: ModelView) -> Iterator[str]:
    """Exactly two classes can mean two things."""
    settings, seen = view.task.settings, set(view.classes[1:])
    if len(seen) != 2 or settings.task or view.task.average == "binary" or seen == {"0", "1"}:
        return
    has_scores = view.contradiction is Contradiction.OF_ONE_CLASS
    if has_scores or {name.lower() for name in seen} <= {"-1", *_TRUTH_WORDS}:
        lost = ", and it has no score metrics" if has_scores else ""
        yield (
            f"neither of its classes {listed(seen)} is known to be the positive one, so its F1 is "
            f"their average{lost}. Set `positive` (--positive) to the class that it detects."
        )


def _scores(view: ModelView) -> Iterator[str]:
    if view.contradiction in _CONTRADICTIONS:
        yield _CONTRADICTIONS[view.contradiction]
    elif view.task.average == "binary" and _ranks_backward(view):
        yield (
            "its scores rank negatives above positives. Set `score_of: negative` if they are the "
            "negative class's."
        )


def _ranks_backward(view: ModelView) -> bool:
    """This shows where predictions are made from the scores, and so cannot contradict them."""
    negatives, positives = scoring.outcomes(view.state.overall.labels).sum(axis=1).astype(float)
    if min(negatives.sum(), positives.sum()) < _FEWEST_OF_A_CLASS:
        return False
    backward = negatives @ (positives.cumsum() - positives)
    return bool(backward > _BACKWARD_SHARE * negatives.sum() * positives.sum())


def is_perfect(view: ModelView) -> bool:
    table = view.overall_classes
    has_errors = not view.task.has_classes or table.fp.any() or table.fn.any()
    return not has_errors and table.tp.sum() - table.tp.max() >= _PERFECT_FROM


def _perfect(view: ModelView) -> Iterator[str]:
    if is_perfect(view):
        yield (
            "every label equals its prediction, as when a model is compared with itself. "
            "Check that `fields.label` (--label) points at the truth."
        )
