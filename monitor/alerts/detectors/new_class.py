"""Classes that the baseline never saw, once they are a real share of labels or of predictions.

The known classes are those counted up to the last fit. A fit waits while there is any evidence of
new ones, and nothing is learned of them while the alert fires, so they cannot become known by
arriving slowly. A class is reported only once: if it goes away and comes back, as one does that
occurs only by day, it is no news.

The test is that of `rates.cusum` on one share. It is not among the fleet's rates, because what
counts as a hit changes with every fit.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.explanation import Explanation
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.learned import Learned
from monitor.alerts.rates.cusum import log_likelihood, recovery_likelihood
from monitor.alerts.steps import Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Floats, Ints, no_ints, padded
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.scores.intervals import wilson

_LISTED = 20


@dataclass
class NewClasses(Detector):
    counted: ClassVar[str]
    """The word for the things that it counts."""
    source: ClassVar[Source]
    measures: ClassVar[Bools]

    seen: Ints = field(default_factory=no_ints)
    """Each class's count while learning."""
    known: Ints = field(default_factory=no_ints)
    """`seen` as of the last fit."""
    is_no_news: Ints = field(default_factory=lambda: np.ones(1, np.int64))
    """1 for `(other)`, for the known classes, and for those of an alert that has recovered."""
    suspects: Ints = field(default_factory=no_ints)
    """Each class's count since the evidence became suspicious."""
    events_to_fit: float = tuning.ARM_AT
    armed_at: int | None = None
    is_frozen: bool = False
    limit: float = 0.0
    """On the share of new classes, or 0 for none."""
    healthy: float = 0.0
    evidence: Floats | None = None
    """By odds ratio, unless there is none."""
    recovery: float | None = None
    """While the alert fires."""
    last_hit: int = 0
    """The last step in which new classes were over the limit."""

    def reading(self, model: WatchedModel) -> Reading:
        return Reading(self.source, measures=self.measures)

    def update(self, step: Step, model: WatchedModel) -> None:
        reference, size = model.context.reference, len(model.classes)
        if reference and self.armed_at is None and step.minute < reference[0]:
            return
        if len(self.seen) < size:
            self.seen, self.is_no_news = padded(self.seen, size), padded(self.is_no_news, size)
        counts = step.by_minute
        classes, values = cells.class_of(counts.keys), counts.values
        total, is_learning = sum(values.tolist()), not self.is_frozen and self.recovery is None
        if code := model.context.positive:
            # A binary model is made for that class, however long it takes to come.
            self.is_no_news[code] = 1
        if self.limit:
            hits = total - int(values @ self.is_no_news[classes])
            if hits or self.evidence is not None or self.recovery is not None:
                self._test(hits, total, step.minute, model.settings.threshold)
            self.last_hit = step.minute if hits > self.limit * total else self.last_hit
            if self.suspicious_since is not None:
                self.suspects = padded(self.suspects, size)
                np.add.at(self.suspects, classes, values)
            if (self.recovery or 0) > tuning.RECOVERED and self._is_no_lull(step):
                self.is_no_news = np.sign(self.is_no_news + self.suspects)
                self._forget_evidence()
        if is_learning and self.recovery is not None:
            # The classes that are being reported must not become known meanwhile.
            self.events_to_fit += int(self.seen @ (padded(self.known, size) == 0))
            self.seen = self.seen * (padded(self.known, size) > 0)
        elif is_learning:
            np.add.at(self.seen, classes, values)
            self.events_to_fit -= total
            if self.events_to_fit <= 0:
                self._fit(step.minute, reference)

    def _is_no_lull(self, step: Step) -> bool:
        is_brief = self.last_hit - (self.suspicious_since or 0) < tuning.NEW_CLASS_LULL_AFTER
        return is_brief or step.minute - self.last_hit > tuning.DAY

    def _test(self, hits: int, total: int, minute: int, threshold: float) -> None:
        if self.recovery is not None:
            gain = float(recovery_likelihood(hits, total, self.healthy, self.limit))
            self.recovery = max(0.0, self.recovery + min(gain, tuning.MOST_RECOVERY_PER_STEP))
            return
        # With no cap, since a ticket can afford to trust one busy minute.
        before = 0 if self.evidence is None else self.evidence
        evidence = np.maximum(0, before + log_likelihood(hits, total, self.limit).ravel())
        peak = max(evidence.tolist())
        if peak <= tuning.SUSPICIOUS:
            self._forget_evidence()
        elif self.suspicious_since is None:
            self.suspicious_since = minute
        self.evidence = evidence if peak else None
        if peak > threshold:
            self.recovery, self.suspicious_since = 0.0, self.suspicious_since or minute

    def _forget_evidence(self) -> None:
        self.evidence = self.recovery = self.suspicious_since = None
        self.suspects = no_ints()

    def _fit(self, minute: int, reference: tuple[int, int] | None) -> None:
        total = int(self.seen.sum())
        if self.evidence is not None:
            # A fit now would make the suspects known.
            self.events_to_fit = total * (tuning.NEW_CLASS_RETRY_GROWTH - 1)
            return
        self._know(self.seen.copy())
        self.events_to_fit = total * (tuning.REFIT_GROWTH - 1)
        self.armed_at = minute if self.armed_at is None else self.armed_at
        self.is_frozen = total >= tuning.FREEZE_AT and minute >= self.armed_at + tuning.FREEZE_AFTER
        self.is_frozen |= reference is not None and minute >= reference[1] > self.armed_at
        # Good and Turing: the classes seen once say how much of a long tail is still to come.
        once = int((self.seen == 1).sum())
        limit = float(wilson(once, total, tuning.MARGIN_Z)[1]) + tuning.NEW_CLASS_TOLERANCE
        self.limit = limit if limit < tuning.NEW_CLASS_HIGHEST_LIMIT else 0.0
        self.healthy = once / total

    def _know(self, counts: Ints) -> None:
        self.known = counts
        self.is_no_news = np.sign(padded(self.is_no_news, len(counts)) + counts)

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [] if self.recovery is None else [Alert(Kind.NEW_CLASS, WHOLE, self.counted)]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        assert self.suspicious_since is not None
        new, names = self.suspects * (1 - self.is_no_news), model.classes
        codes = sorted(new.nonzero()[0].tolist(), key=lambda code: (-new[code], names[code]))
        return Explanation(
            self.suspicious_since,
            model.f1_since(self.suspicious_since),
            new_classes=[names[code] for code in codes[:_LISTED]],
            new_class_count=len(codes),
            new_class_share=float(new.sum() / max(self.suspects.sum(), 1)),
        )

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self._forget_evidence()
        # One event of the class in the step that has begun would make it known.
        model.feeds[self.source].gatherer.drop()

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        if (self.recovery or 0) > tuning.RECOVERED / 2:
            raise NothingToAccept
        before, suspects = int(np.count_nonzero(self.known)), padded(self.suspects, len(self.seen))
        self.seen = self.seen + suspects
        self.events_to_fit = self.events_to_fit - int(suspects.sum())
        self._know(padded(self.known, len(suspects)) + suspects)
        self._forget_evidence()
        what = f"number of classes among {self.counted}"
        return [BaselineChange(what, before, int(np.count_nonzero(self.known)))]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            vars(self).update(vars(type(self)()))
            return
        whole = file.counts.of_slice(cells.WHOLE_MODEL)
        counts = whole.where(self.measures[cells.measure_of(whole.keys)])
        if counts.values.sum() >= tuning.FEWEST_LABELS:
            self.set_baseline(None, model)
            self.seen = np.zeros(len(model.classes), np.int64)
            np.add.at(self.seen, cells.class_of(counts.keys), counts.values)
            self._fit(0, None)
            self.is_frozen = True

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        by_class = self.seen, self.known, self.is_no_news, self.suspects
        self.seen, self.known, self.is_no_news, self.suspects = map(remap.classes.entries, by_class)

    def _unknown(self, size: int) -> Bools | None:
        """None until there is a baseline. `(other)` is never a new class."""
        if self.armed_at is None:
            return None
        return np.asarray((padded(self.known, size) == 0) & (np.arange(size) > 0))


class NewLabels(NewClasses):
    name, counted, source = "new_labels", "labels", Source.LABELS
    measures = cells.any_of(Measure.TP, Measure.FN)

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        """The alert ends if too few labels of new classes are left."""
        if self.suspicious_since is None:
            return
        counts = corrections.between(self.suspicious_since, math.inf).of_whole_model()
        counts = counts.where(self.measures[cells.measure_of(counts.keys)])
        size = len(model.classes)
        is_new, suspects = 1 - padded(self.is_no_news, size), padded(self.suspects, size).copy()
        before = suspects @ is_new
        np.add.at(suspects, cells.class_of(counts.keys), counts.values)
        self.suspects = suspects.clip(0)
        if self.suspects @ is_new < min(before, self.limit * self.suspects.sum()):
            self._forget_evidence()

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.unknown_labels = self._unknown(len(model.classes))


class NewPredictions(NewClasses):
    name, counted, source = "new_predictions", "predictions", Source.TRAFFIC
    measures = cells.any_of(Measure.PREDICTED)

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.unknown_predictions = self._unknown(len(model.classes))
