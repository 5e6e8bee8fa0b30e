"""What metrics are computed from: one model's counts for chosen slices and spans, as arrays.

A row is one slice over one span. An object is made for one reading of one snapshot, and its counts
never change. Each part is computed when it is first asked for and is then kept, so nobody may
write into an array that it hands out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, Protocol, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Ints, Numbers
from monitor.counts.cells import Measure
from monitor.counts.tally import Slice
from monitor.counts.weights import squared, weighed
from monitor.metrics.contradiction import Contradiction
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.score_histograms import histograms_of
from monitor.metrics.withheld import (
    NEGATIVE_LABELS,
    NEGATIVE_SCORES,
    OF_LABELS,
    OF_SCORES,
    Figures,
    Withheld,
)
from monitor.scores.audits import Audits, can_correct, corrected
from monitor.scores.classes import ClassCells, ClassTable, Squares
from monitor.scores.estimate import Calibration
from monitor.scores.histograms import ScoreHistograms
from monitor.tasks.base import Task

Part = TypeVar("Part")
_UNUSABLE_SHARE = 0.01


class ScoredModel(Protocol):
    """What metrics need to know of a model beyond the counts of a row."""

    task: Task
    classes: list[str]
    slices: list[Slice]

    def known_classes(self, codes: Sequence[int]) -> Ints:
        """How many classes each slice has lately, of which a short window may miss some."""

    def baseline_f1(self, codes: Sequence[int]) -> Floats:
        """Each slice's headline F1 while it was learning; NaN until it has a baseline."""

    def test_f1(self, codes: Sequence[int]) -> Floats:
        """Each slice's headline F1 in the baseline file; NaN where there is none."""

    @property
    def typical_weight(self) -> float:
        """What an event that a row's sample has missed may weigh."""

    @property
    def contradiction(self) -> Contradiction | None:
        """How its scores disagree with its predictions, if they do."""

    def calibration(self, span: str) -> Calibration | None:
        """What F1 is estimated by."""

    def unknown_shares(self, span: str) -> Floats:
        """By slice, how much more of its traffic than usual is out of distribution."""


class SliceCounts(CountRows):
    """The rows of one model, and the parts of them that several metrics share.

    Where events have weights it holds the sums of those, and `events` has the plain counts. A row
    whose counts of labels are withheld keeps none of them but `labeled`.
    """

    def __init__(
        self, model: ScoredModel, chosen: Sequence[ChosenSlices], *, is_baseline: bool = False
    ) -> None:
        super().__init__(chosen)
        self._chosen, self._unweighted = chosen, None
        if self.has_weights:
            self._unweighted = CountRows(chosen)
            super().__init__([part.mapped(weighed) for part in chosen])
        self.model, self.task, self.is_baseline = model, model.task, is_baseline
        self.spans = [part.span for part in chosen for _ in part.codes]
        """Each row's span."""
        self.codes = [code for part in chosen for code in part.codes]
        """Each row's slice."""
        self._parts: dict[object, Any] = {}
        self.labeled: Ints = np.maximum(self.events.total(Measure.LABELED), 0)
        self.unanswered: Ints = np.maximum(self.events.total(Measure.UNANSWERED), 0)
        self.withheld = self._reasons()
        """For each row that has any, the reasons why figures are withheld from it."""
        if (blank := self.withholds(Figures.LABEL_COUNTS)).any():
            self._drop_labels(blank)
            self.events._drop_labels(blank)

    def _reasons(self) -> dict[int, list[Withheld]]:
        found: dict[int, list[Withheld]] = {}
        for reason, measures in ((NEGATIVE_LABELS, OF_LABELS), (NEGATIVE_SCORES, OF_SCORES)):
            is_negative = self.has_negative(measures)
            if self._unweighted:
                is_negative |= self._unweighted.has_negative(measures)
            for row in is_negative.nonzero()[0].tolist():
                found.setdefault(row, [reason])
        first = 0
        for part in self._chosen:
            for reason in part.withheld:
                for row, code in enumerate(part.codes, first):
                    if reason.slices is None or self.model.slices[code] in reason.slices:
                        found.setdefault(row, []).append(reason)
            first += len(part.codes)
        return found

    def withholds(self, figures: Figures) -> Bools:
        """The rows from which any of these figures are withheld."""
        if figures not in self._parts:
            rows = self._parts[figures] = np.zeros(self.size, np.bool_)
            for row, reasons in self.withheld.items():
                rows[row] = any(reason.figures & figures for reason in reasons)
        found: Bools = self._parts[figures]
        return found

    def part(self, compute: Callable[["SliceCounts"], Part]) -> Part:
        """`compute(self)`, worked out only the first time."""
        if compute not in self._parts:
            self._parts[compute] = compute(self)
        found: Part = self._parts[compute]
        return found

    @property
    def events(self) -> CountRows:
        return self._unweighted or self

    @cached_property
    def weight(self) -> Numbers:
        """Of the labeled events."""
        return self.total(Measure.LABELED)

    @cached_property
    def predictions(self) -> Ints:
        return self.events.total(Measure.PREDICTIONS)

    @cached_property
    def classes(self) -> ClassCells:
        """Where a trusted source audits the labels, as its audits correct them."""
        if not self.is_corrected.any():
            return self.counted_classes
        return corrected(self.counted_classes, self.event_classes, self.audits)

    @cached_property
    def is_corrected(self) -> Bools:
        """By row. A baseline is what the detectors test, which is the judge's labels."""
        if self.is_baseline or not self.task.settings.label_sources:
            return np.zeros(self.size, np.bool_)
        return can_correct(self.event_classes, self.audits)

    @cached_property
    def event_classes(self) -> ClassCells:
        """The same cells, without weights or corrections."""
        tp, fp, fn = self.events.class_counts_at(self.counted_classes)
        return replace(self.counted_classes, tp=tp, fp=fp, fn=fn, squares=None)

    @cached_property
    def audits(self) -> Audits:
        details = len(Audits._fields)
        return Audits(*self.events.by_detail_at(Measure.AUDITS, details, self.counted_classes))

    @cached_property
    def counted_classes(self) -> ClassCells:
        plain, heavy = self.class_cells(), self.model.typical_weight
        if self._unweighted is None and (heavy == 1 or self.is_baseline):
            return plain
        squares = CountRows([part.mapped(squared) for part in self._chosen])
        return replace(plain, squares=Squares(*squares.class_counts_at(plain), heavy))

    @cached_property
    def pooled(self) -> ClassTable:
        """For each row, all classes as one."""
        return self.classes.pooled()

    @cached_property
    def positive(self) -> ClassTable:
        """For each row, the positive class alone."""
        return self.classes.only(self.task.positive_code(self.model.classes))

    @cached_property
    def has_scores(self) -> Bools:
        """The rows with labeled scores that mean what they should, hardly any out of range."""
        # The scores that happen to lie in range would give a confident wrong answer.
        most_unusable = _UNUSABLE_SHARE * self.total(Measure.CONFIDENCE)
        usable = self.total(Measure.UNUSABLE_SCORES) <= most_unusable
        usable &= ~self.withholds(Figures.SCORES)
        return usable & (self.total(Measure.SCORES) > 0) & (self.model.contradiction is None)

    @cached_property
    def histograms(self) -> ScoreHistograms:
        """Positives against negatives or, where the score is a confidence, right against wrong."""
        summed = histograms_of(self, self.task)
        if not self._unweighted:
            return summed
        return summed.of_events(histograms_of(self.events, self.task))


def once(compute: Callable[[SliceCounts], Part]) -> Callable[[SliceCounts], Part]:
    """Makes a function a lazy part of the counts, for work that a topic's metrics share."""

    @wraps(compute)
    def remembered(counts: SliceCounts) -> Part:
        return counts.part(compute)

    return remembered
