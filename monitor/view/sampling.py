"""Finds, for one span of one model, the slices whose labels or scores are not a fair sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.alerts.context import ModelContext
from monitor.arrays import Bools
from monitor.counts.cells import MISSED, WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.metrics import coverage, scored_part
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.coverage import Coverage, Doubt, Strata
from monitor.metrics.unanswered import answered_labels, answered_traffic
from monitor.metrics.withheld import Figures, Why, Withheld
from monitor.names import MISSING, slice_name
from monitor.view.snapshot import Span

_SCORE_BINS = 5, 20
"""Wide bins need few labels, and narrow ones find a narrow band."""
_NEARLY_ALL = 0.99
_ENOUGH_LABELS = 500
_SEGMENT_CONTRAST, _SEGMENT_SHARE = 2, 0.1
_BIASED = Figures.CORRECTNESS | Figures.SCORES
HOW_TO_WEIGH = "If labels are sampled, set its `label_sampling`, or `fields.weight`."
# `label_sampling` has a share for each predicted class, so it cannot undo any other bias.
_HOW_TO_WEIGH_EACH = "If labels are sampled, give each its weight with `fields.weight`."
_MANY_UNANSWERED = 0.05


@dataclass(frozen=True)
class Sampling:
    context: ModelContext
    span: Span

    @cached_property
    def _answered(self) -> tuple[Counts, Counts]:
        """An event with no answer has no score, and is counted only if it has a label."""
        traffic, labels = self.span.traffic, self.span.labels
        return answered_traffic(traffic, labels), answered_labels(labels, self.context.task)

    def _of_slice(self, code: int) -> Counts:
        return Counts.sum(part.of_slice(code) for part in self._answered)

    @cached_property
    def whole(self) -> Counts:
        return self._of_slice(WHOLE_MODEL)

    def _rows_of(self, codes: list[int]) -> CountRows:
        return CountRows([ChosenSlices("", self._answered, codes)])

    @cached_property
    def _rows(self) -> CountRows:
        """A slice's row is its code."""
        return self._rows_of(list(range(len(self.context.slices))))

    @cached_property
    def _segments(self) -> dict[str, list[int]]:
        """The values that make up the whole model. A segment may come only with a label."""
        found: dict[str, list[int]] = {}
        predictions, labels = map(self._rows.total, (Measure.PREDICTIONS, Measure.LABELED))
        for code, (segment, value) in enumerate(self.context.slices):
            is_counted = predictions[code] > 0 and not self.context.is_shadow(code)
            if segment and is_counted and (value != MISSING or labels[code] > 0):
                found.setdefault(segment, []).append(code)
        return {segment: codes for segment, codes in found.items() if len(codes) > 1}

    def _named(self, chosen: Bools) -> frozenset[Slice]:
        return frozenset(self.context.slices[code] for code in np.flatnonzero(chosen).tolist())

    def by_class(self, doubt: Doubt) -> Coverage:
        context = self.context
        return Coverage(coverage.by_class(context.task, context.classes, self.whole), doubt)

    @cached_property
    def _score_strata(self) -> list[Strata]:
        bins = _SCORE_BINS if self.whole.total(Measure.SCORES) else ()
        return [coverage.by_score(self.context.task, self._rows, count) for count in bins]

    def _by_score(self, doubt: Doubt, *, within_answers: bool) -> list[Coverage]:
        groups = 2 if within_answers and self.context.task.average == "binary" else 1
        return [Coverage(strata._replace(groups=groups), doubt) for strata in self._score_strata]

    def _by_segment(self, codes: list[int], doubt: Doubt) -> Coverage:
        context, names = self.context, [slice_name(*self.context.slices[code]) for code in codes]
        strata = coverage.by_segment(context.task, context.classes, self._rows_of(codes), names)
        return Coverage(strata, doubt)

    def uneven_labels(self, doubt: Doubt, *, is_weighted_by_class: bool) -> list[Withheld]:
        """The whole model's reason comes first, if it has one."""
        scores = _first_biased(self._by_score(doubt, within_answers=True))
        classes, segments = None, {}
        if not is_weighted_by_class:
            if self.context.task.single_label:
                classes = _first_biased([self.by_class(doubt)])
            every = {name: self._by_segment(codes, doubt) for name, codes in self._segments.items()}
            segments = {name: found for name, found in every.items() if found.is_biased[0]}
        by_slice = np.zeros(len(self.context.slices), np.bool_)
        for found in self._by_score(doubt, within_answers=is_weighted_by_class):
            by_slice |= found.is_biased

        reasons = []
        if causes := [found for found in (scores, classes, *segments.values()) if found]:
            cause = max(causes, key=lambda found: found.deviance)
            predictions, labels = map(self._rows.total, (Measure.PREDICTIONS, Measure.LABELED))
            is_fair = (labels > 0) & (np.abs(labels - predictions) <= (1 - _NEARLY_ALL) * labels)
            if cause is not scores and cause is not classes:
                is_fair |= [segment in segments for segment, _ in self.context.slices] & ~by_slice
            is_fair[WHOLE_MODEL] = False
            figures = _BIASED if cause is classes and not scores else _BIASED | Figures.PRECISION
            if any(found and found.is_blind[0] for found in (scores, classes)):
                figures |= Figures.ESTIMATE
            kept = "Figures from labels" if figures & Figures.PRECISION else "Recall and F1"
            advice = HOW_TO_WEIGH if cause is classes else _HOW_TO_WEIGH_EACH
            text = f"{kept} are withheld, because {cause.described()}. {advice}"
            is_lacking = np.zeros_like(is_fair)
            if not (scores or classes) and all(one.is_lacking.any() for one in segments.values()):
                for segment, found in segments.items():
                    is_lacking[self._segments[segment]] = found.is_lacking
            unfair, lacking = self._named(~is_fair), self._named(is_lacking)
            reasons.append(Withheld(Why.UNEVEN_LABELS, text, figures, unfair, lacking))
            by_slice &= is_fair
        by_slice[WHOLE_MODEL] = False
        if by_slice.any():
            text = (
                "Figures from labels are withheld, because whether its predictions get a label "
                f"depends on their score or class. {HOW_TO_WEIGH}"
            )
            figures = _BIASED | Figures.PRECISION
            reasons.append(Withheld(Why.UNEVEN_LABELS, text, figures, self._named(by_slice)))
        return reasons

    @property
    def lacks_some_scores(self) -> bool:
        """Scores that are out of range have a rule of their own."""
        # A shadow is in its own slice alone.
        shadows = filter(self.context.is_shadow, self.context.versions)
        counts = Counts.sum([self.whole, *map(self._of_slice, shadows)])
        scored = counts.total(Measure.CONFIDENCE)
        lacks_some = scored < counts.total(Measure.PREDICTIONS)
        # Late labels may be of predictions from before there were scores.
        lacks_some |= counts.total(Measure.SCORES) < counts.total(Measure.LABELED)
        return lacks_some and counts.total(Measure.UNUSABLE_SCORES) < (1 - _NEARLY_ALL) * scored

    @property
    def is_large(self) -> bool:
        """Enough to show by itself that it is a fair sample."""
        return min(map(self.whole.total, (Measure.LABELED, Measure.PREDICTIONS))) >= _ENOUGH_LABELS

    @cached_property
    def _by_outcome(self) -> Bools:
        return scored_part.differs_by_outcome(self.context.task, self.context.classes, self._rows)

    @cached_property
    def _unevenly_scored_segments(self) -> list[str]:
        predictions, scored = map(self._rows.total, (Measure.PREDICTIONS, Measure.CONFIDENCE))
        found = []
        for segment, codes in self._segments.items():
            is_odd = scored_part.stands_out(predictions[codes], scored[codes], _SEGMENT_CONTRAST)
            if predictions[codes] @ is_odd >= _SEGMENT_SHARE * predictions[WHOLE_MODEL]:
                found.append(segment)
        return found

    @cached_property
    def what_scores_depend_on(self) -> str | None:
        """For the whole model, if having a score depends on anything."""
        if scored_part.differs_by_answer(self.context.task, self.context.classes, self.whole):
            return "what was predicted"
        if self._by_outcome[WHOLE_MODEL]:
            return "the label, or on whether the prediction was right"
        return next((f"its {segment}" for segment in self._unevenly_scored_segments), None)

    def scores_without_timeouts(self) -> Iterator[Withheld]:
        """Beside an F1 that counts many such misses, they would flatter the model."""
        if not (self.whole.total(Measure.CONFIDENCE) and self.whole.total(Measure.UNANSWERED)):
            return
        missed = self._rows.total(Measure.UNANSWERED, MISSED)
        is_many = missed > _MANY_UNANSWERED * (missed + self._rows.total(Measure.LABELED))
        if is_many.any():
            text = (
                "Score metrics and the estimate of F1 are withheld, because over "
                f"{_MANY_UNANSWERED:.0%} of its labeled events got no answer, and so have no score."
            )
            yield Withheld(
                Why.UNEVEN_SCORES, text, Figures.SCORES | Figures.ESTIMATE, self._named(is_many)
            )

    def uneven_scores(self, cause: str | None) -> Iterator[Withheld]:
        """`cause` is the whole model's, which a longer span may have shown."""
        rows = self._rows
        is_unfair = np.full(rows.size, cause is not None)
        for segment in self._unevenly_scored_segments:
            codes = self._segments[segment]
            is_unfair[codes] &= rows.total(Measure.LABELED)[codes] < _ENOUGH_LABELS
        is_unfair |= self._by_outcome
        is_unfair &= rows.has(Measure.CONFIDENCE) | rows.has(Measure.SCORES)
        because = (
            "because only some events have a score, and which ones depends on "
            f"{cause or 'the prediction or the label'}. Send a score with every event, or with a "
            "random part of them."
        )
        for part, total, what, figures in (
            (Measure.SCORES, Measure.LABELED, "Score metrics are", Figures.SCORES),
            (Measure.CONFIDENCE, Measure.PREDICTIONS, "The estimate of F1 is", Figures.NONE),
        ):
            if (chosen := is_unfair & (rows.total(part) < rows.total(total))).any():
                text, slices = f"{what} withheld, {because}", self._named(chosen)
                yield Withheld(Why.UNEVEN_SCORES, text, figures | Figures.ESTIMATE, slices)
            is_unfair &= ~chosen


def _first_biased(every: list[Coverage]) -> Coverage | None:
    """Going by the whole model."""
    return next((found for found in every if found.is_biased[WHOLE_MODEL]), None)
