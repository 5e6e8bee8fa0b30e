"""One model's figures, worked out from a snapshot when somebody asks.

A view reads one snapshot, which never changes, so whatever it has worked out stays true.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from monitor.alerts.comparison import without_new_classes
from monitor.alerts.context import ModelContext
from monitor.alerts.sensitivity import far_below_rest, smallest_drop
from monitor.alerts.tuning import ARM_AT, DAY, FREEZE_AFTER, SPREAD_OUT
from monitor.arrays import Floats, Ints
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.counts.weights import has_weights, typical_weight, weighed
from monitor.metrics.classes import CLASS_F1, CLASSES
from monitor.metrics.contradiction import Contradiction, contradiction
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.estimate import calibration
from monitor.metrics.headline import HEADLINE_F1
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.values import SliceScores, values_of
from monitor.metrics.withheld import has_negative_labels
from monitor.names import INSIDE, OTHER, OUTSIDE, UNANSWERED, VERSION
from monitor.scores.classes import ClassTable, share
from monitor.scores.estimate import Calibration
from monitor.tasks.base import class_table, unanswered_by_class
from monitor.view.snapshot import OVERALL as OVERALL
from monitor.view.snapshot import ModelState, Snapshot, Span
from monitor.view.withheld import Withholding

# The least that is taken as normal. Labels that are joined often come once a day.
_SILENCE, _SILENCE_OF_LABELS, _SILENCE_OF_JOINED_LABELS = 15 * 60, 2 * 3600, 26 * 3600
DIFFERENT_OTHER = "(another other)"


class ModelView:
    """Gives metrics their counts, and reads what the detectors have learned."""

    def __init__(self, snapshot: Snapshot, state: ModelState) -> None:
        self.snapshot, self.state = snapshot, state
        self.name, self.classes, self.slices = state.name, state.classes, state.slices
        # Until production has spoken, a baseline file tells whether the model is binary.
        whole = state.overall.of_whole_model() or state.given.counts.of_slice(WHOLE_MODEL)
        has_file = "" in state.given.origins
        declared = ModelContext(state.declared_task, self.classes, self.slices, has_file)
        self.context = declared.resolved(whole, state.learned.slice_order)
        self.task = self.context.task
        lengths = snapshot.settings.window_minutes
        self.longest_window = max(lengths, key=lengths.__getitem__)
        join = snapshot.settings.join_of(self.name)
        self.label_lag = (join.matures_after or 0.0) if join else 0.0
        """By how many seconds its windows of labels trail behind its traffic."""
        self.has_join = join is not None
        self.assumed_label = join.assume_label if join else None
        self.withheld = Withholding(snapshot, state, self.context)
        self._known: dict[int, int] = {}
        self._usual_f1: dict[int, float] = {}

    def segment_values(self, span: Span) -> Iterator[tuple[int, Slice]]:
        """The slices that have events in the span, by name, without the whole model."""
        size = len(self.slices)
        if size == 1:
            return iter(())
        events = span.traffic.by_slice(Measure.PREDICTIONS, size)
        events += span.labels.by_slice(Measure.LABELED, size)
        codes = [code for code in events.nonzero()[0].tolist() if code != WHOLE_MODEL]
        return ((code, self.slices[code]) for code in sorted(codes, key=self.slices.__getitem__))

    def span(self, name: str) -> Span:
        return self.state.span(name)

    def counts(self, codes_by_span: Mapping[str, Sequence[int]]) -> SliceCounts:
        """A row for each of these slices over each of these spans, in this order."""
        chosen = [
            ChosenSlices(name, (span.traffic, span.labels), codes, self.withheld.of(name))
            for name, codes in codes_by_span.items()
            for span in [self.span(name)]
        ]
        return SliceCounts(self, chosen)

    def counts_of_all_slices(self, spans: Sequence[str]) -> SliceCounts:
        """For each span, the whole model and then every slice that has events in it."""
        return self.counts({name: self._active_slices(self.span(name)) for name in spans})

    def _active_slices(self, span: Span) -> list[int]:
        return [WHOLE_MODEL, *(code for code, _ in self.segment_values(span))]

    def known_classes(self, codes: Sequence[int]) -> Ints:
        """How many classes each slice has lately, of which a short window may miss some."""
        if missing := list(set(codes) - self._known.keys()):
            lately = self.state.windows[self.longest_window].labels
            seen = CountRows([ChosenSlices(self.longest_window, [lately], missing)]).classes_seen()
            self._known.update(zip(missing, seen.tolist(), strict=True))
        return np.array([self._known[code] for code in codes], np.int64)

    @cached_property
    def overall_classes(self) -> ClassTable:
        """The whole model's, over everything read."""
        return class_table(self.state.overall.labels, len(self.classes))

    @cached_property
    def typical_weight(self) -> float:
        """Going by the longest window, and by the rarest share in `label_sampling`."""
        labels = self.state.windows[self.longest_window].label_total.of_whole_model()
        labels = labels if len(labels) else self.state.overall.label_total.of_whole_model()
        shares = self.task.settings.label_sampling.values()
        seen = typical_weight(labels) if has_weights(labels.keys) else 1.0
        return max([seen, *(1 / share for share in shares)])

    @cached_property
    def version_strata(self) -> dict[int, Counts]:
        mature_before = self.label_time // 60 if self.label_lag else math.inf
        return self.state.version_counts.strata(mature_before)

    @cached_property
    def baseline_labels(self) -> Counts:
        return without_new_classes(
            self.state.learned.labels.counts, self.state.learned.unknown_labels
        )

    def calibration(self, span: str) -> Calibration | None:
        if span == OVERALL and self._overall_calibration:
            return self._overall_calibration
        return self.state.learned.calibration or self._baseline_calibration

    @cached_property
    def _overall_calibration(self) -> Calibration | None:
        """The latest labels say nothing of earlier times, which have their own."""
        if not (latest := self.state.learned.calibration):
            return None
        whole = self.state.mature.label_total.of_whole_model()
        found = None if self.is_settling else calibration(self.task, self.classes, whole)
        return found and found._replace(error=latest.error)

    @cached_property
    def _baseline_calibration(self) -> Calibration | None:
        """A judge's labels would give an estimate of the judge's F1."""
        labels = self.state.given.counts if self.context.has_judge else self.baseline_labels
        return calibration(self.task, self.classes, labels.of_slice(WHOLE_MODEL))

    def unknown_shares(self, span: str) -> Floats:
        shares = np.zeros(len(self.slices))
        if INSIDE in self.slices and OUTSIDE in self.slices:
            codes = [self.slices.index(side) for side in (INSIDE, OUTSIDE)]
            before, now = (
                counts.by_slice(Measure.PREDICTIONS, len(shares))[codes]
                for counts in (self.state.learned.traffic, self.span(span).traffic)
            )
            outside = now[1] / max(now.sum(), 1)
            shares += max(outside - before[1] / max(before.sum(), 1), 0)
            shares[codes] = 0, shares[WHOLE_MODEL] / (outside or 1)
        return shares

    @property
    def is_settling(self) -> bool:
        """Whether recent predictions' errors and right answers have come in unlike shares."""
        return (lateness := self.state.learned.lateness) is not None and lateness.is_uneven

    def label_age(self, span: str = OVERALL) -> float | None:
        """In seconds, the usual age of a label's prediction, if that is older than the span."""
        lateness, lengths = self.state.learned.lateness, self.snapshot.settings.window_minutes
        if lateness is None or lateness.typical < max(lengths.get(span, 0), SPREAD_OUT):
            return None
        return 60.0 * lateness.typical

    @cached_property
    def contradiction(self) -> Contradiction | None:
        """Over everything read or, since a producer may have changed, over the longest window."""
        found = (
            contradiction(self.task, self.span(name).traffic.of_slice(WHOLE_MODEL), self.classes)
            for name in (OVERALL, self.longest_window)
        )
        return next(filter(None, found), None)

    def is_armed(self, code: int) -> bool:
        return code < len(self.state.learned.armed) and bool(self.state.learned.armed[code])

    def baseline(self, code: int = WHOLE_MODEL) -> SliceScores | None:
        """What the slice scored while it was learning."""
        if not self.is_armed(code):
            return None
        return SliceScores(self._baseline_rows([self._baseline_slice(code)]))

    def baseline_counts(self, code: int) -> Counts:
        """As if the slice were the whole model."""
        return self.baseline_labels.of_slice(self._baseline_slice(code))

    def baseline_f1(self, codes: Sequence[int]) -> Floats:
        """The headline F1 of each slice's baseline; NaN until it has one."""
        sources = {code: self._baseline_slice(code) for code in codes if self.is_armed(code)}
        if missing := list(set(sources.values()) - self._usual_f1.keys()):
            found = values_of(HEADLINE_F1, self._baseline_rows(missing))
            self._usual_f1.update(zip(missing, found.tolist(), strict=True))
        usual = {code: self._usual_f1[source] for code, source in sources.items()}
        return np.array([usual.get(code, np.nan) for code in codes], np.float64)

    def test_class_f1(self, code: int = WHOLE_MODEL) -> dict[str, float]:
        """What each class scored in the baseline file, if there is one."""
        if not self.state.given.origins:
            return {}
        scores = SliceScores(self._test_counts([self._test_slice(code)]))
        return dict(zip(scores.names(CLASSES), scores.column(CLASS_F1).tolist(), strict=True))

    def test_f1(self, codes: Sequence[int]) -> Floats:
        """NaN where no file says."""
        if not self.state.given.origins:
            return np.full(len(codes), np.nan)
        sources, places = np.unique(list(map(self._test_slice, codes)), return_inverse=True)
        return np.asarray(values_of(HEADLINE_F1, self._test_counts(sources.tolist()))[places])

    def _test_slice(self, code: int) -> int:
        """A version with no file of its own has its model's."""
        segment, value = self.slices[code]
        return WHOLE_MODEL if segment == VERSION and value not in self.state.given.origins else code

    def _test_counts(self, codes: Sequence[int]) -> SliceCounts:
        chosen = ChosenSlices("baseline", [self.state.given.counts], codes)
        return SliceCounts(self, [chosen], is_baseline=True)

    def _baseline_slice(self, code: int) -> int:
        """A version has its model's baseline, unless an operator has accepted its own level."""
        return WHOLE_MODEL if self.state.learned.follows_model[code] else code

    def _baseline_rows(self, codes: Sequence[int]) -> SliceCounts:
        chosen = ChosenSlices("baseline", [self.baseline_labels], codes, self.withheld.of_baseline)
        return SliceCounts(self, [chosen], is_baseline=True)

    def has_stopped(self, code: int) -> bool:
        serving = self.state.serving.get(code)
        return serving is not None and serving.stopped_at is not None

    def is_serving(self, code: int) -> bool:
        """False for a version that is a shadow or has stopped, and True for any other slice."""
        return not self.has_stopped(code) and not self.context.is_shadow(code)

    def detector_state(self, code: int) -> str:
        unwatched = self.slices[code][1] == OTHER or code in self.context.unwatched
        if unwatched or self.context.is_shadow(code) or not self.context.settings.enabled:
            return "off"
        if self.is_armed(code):
            return "armed"
        is_thin = self._labels_a_minute(code) * FREEZE_AFTER < ARM_AT
        return "too_thin" if self._minutes_of_labels >= 60 and is_thin else "learning"

    @property
    def label_time(self) -> float:
        return self.snapshot.now - self.label_lag

    @property
    def _minutes_of_labels(self) -> float:
        return self.label_time / 60 - self.state.first_minute

    def _labels_a_minute(self, code: int) -> float:
        window = self.longest_window
        labels = self.state.windows[window].labels.of_slice(code).total(Measure.LABELED)
        length = self.snapshot.settings.window_minutes[window]
        return labels / max(1, min(self._minutes_of_labels, length))

    @cached_property
    def smallest_drop(self) -> float | None:
        """About the least fall in F1 that would page within a day, once it is armed."""
        if self.detector_state(WHOLE_MODEL) != "armed":
            return None
        labels_a_day = self._labels_a_minute(WHOLE_MODEL) * DAY
        minute = int(max(self.label_time, 0) // 60)
        return smallest_drop(self.context, self.state.learned, minute, labels_a_day)

    @cached_property
    def far_below_rest(self) -> list[int]:
        """The slices whose F1 has always been far under the rest's, and that no incident covers."""
        paged = {part for incident in self.state.open_incidents for part in incident.slices}
        codes = far_below_rest(self.context, self.state.learned)
        return [code for code in codes if self.slices[code] not in paged]

    def new_classes(self, span: Span) -> list[str]:
        """Those that the baseline never saw or, until there is one, true ones never predicted."""
        size = len(self.classes)
        true = span.labels.by_class(Measure.TP, size) > 0
        true |= span.labels.by_class(Measure.FN, size) > 0
        predicted = span.traffic.by_class(Measure.PREDICTED, size) > 0
        labels, predictions = (
            self.state.learned.unknown_labels,
            self.state.learned.unknown_predictions,
        )
        if labels is None:
            ever = self.state.overall.traffic.by_class(Measure.PREDICTED, size) > 0
            new = true & ~ever & ever.any() & (self.task.average != "binary")
        else:
            new = (
                labels & (true | predicted) & (True if predictions is None else predictions | true)
            )
        return sorted(self.classes[code] for code in np.flatnonzero(new).tolist() if code)

    def normal_silences(self) -> dict[str, float]:
        """In seconds, of predictions and of labels."""
        expect, state = self.task.settings.expect, self.state
        of_labels = _SILENCE_OF_JOINED_LABELS if self.has_join else _SILENCE_OF_LABELS
        return {
            "predictions": expect.predictions or state.predicting.longest_silence(_SILENCE),
            "labels": expect.labels or state.labeling.longest_silence(of_labels),
        }

    def label_coverage(self) -> float | None:
        """Of the predictions within the join's horizon or, with no join, the longest window."""
        if self.has_join and (join := self.snapshot.join):
            return join.models[self.name].coverage if self.name in join.models else None
        span = self.state.windows[self.longest_window]
        return share(span.labels.total(Measure.LABELED), span.traffic.total(Measure.PREDICTIONS))


def model_views(snapshot: Snapshot) -> list[ModelView]:
    return [ModelView(snapshot, state) for state in snapshot.models.values()]


def confusion(labels: Counts, classes: Sequence[str]) -> dict[str, dict[str, float]]:
    """Counts by truth and then prediction. Cells that are 0 are left out."""
    matrix: dict[str, dict[str, float]] = {}
    if has_negative_labels(labels.of_slice(WHOLE_MODEL)):
        return matrix
    labels = weighed(labels.of_slice(WHOLE_MODEL))
    for measure in (Measure.TP, Measure.CONFUSION):
        cells = (column.tolist() for column in labels.measure(measure))
        for truth, predicted, count in zip(*cells, strict=True):
            answer = classes[truth if measure == Measure.TP else predicted]
            if measure == Measure.CONFUSION and truth == predicted:
                answer = DIFFERENT_OTHER
            matrix.setdefault(classes[truth], {})[answer] = count
    for truth, count in enumerate(unanswered_by_class(labels, len(classes)).tolist()):
        if count:
            matrix.setdefault(classes[truth], {})[UNANSWERED] = count
    return {truth: dict(sorted(row.items())) for truth, row in sorted(matrix.items())}
