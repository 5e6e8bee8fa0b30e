"""F1 as estimated from the scores: a clear fall of it, and the user's floor on it.

A fall is that of a block of predictions against the usual ones, both under today's calibration.
So only the scores can open it, and labels that move the calibration cannot. The usual scores are
learned for as long as all is calm, with how far healthy blocks fall short of them. Either alert
takes some blocks in a row to begin, and more to end. A fall opens nothing while its predictions get
their labels at once, since the test of F1 then knows better.
"""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.explanation import Estimate, Explanation, Move
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.tally import WHOLE
from monitor.metrics.contradiction import contradiction
from monitor.metrics.scored_part import differs_by_answer
from monitor.scores.estimate import Calibration
from monitor.scores.ranking import COARSE_BINS
from monitor.tasks import scoring

_LOOKS = Reading(
    Source.TRAFFIC,
    Pace(tuning.ESTIMATE_BLOCK_EVENTS, period=tuning.ESTIMATE_BLOCK_MINUTES),
    cells.any_of(Measure.CONFIDENCE, Measure.PREDICTED, Measure.PREDICTIONS),
)


def _no_scores() -> Floats:
    return np.zeros(2 * COARSE_BINS)


@dataclass
class _EstimateTest(Detector):
    is_open: bool = False
    against: int = 0
    """The blocks in a row that have spoken against `is_open`."""
    onset: int = 0
    suspicious_since: int | None = None
    """The first minute of the block that would follow a low one."""
    since_onset: Floats = field(default_factory=_no_scores)
    filling: Floats = field(default_factory=_no_scores)

    @abstractmethod
    def _is_low(
        self, scores: Floats, by: Calibration, minute: int, model: WatchedModel
    ) -> bool: ...

    def reading(self, model: WatchedModel) -> Reading | None:
        return _LOOKS if model.task.single_label and model.census.has_scores else None

    def update(self, step: Step, model: WatchedModel) -> None:
        counts, task = step.counts, model.task
        if not counts.total(Measure.CONFIDENCE) or (by := model.calibration()) is None:
            return
        classes = model.classes
        if differs_by_answer(task, classes, counts) or contradiction(task, counts, classes):
            return
        self.filling = self.filling + scoring.confidences(counts).ravel()
        if sum(by.expected(self.filling)) < tuning.ESTIMATE_BLOCK_TRIALS:
            return
        scores, self.filling = self.filling, _no_scores()
        if is_low := self._is_low(scores, by, step.minute, model):
            if not (self.is_open or self.against):
                self.onset, self.since_onset = step.first_minute, _no_scores()
            self.since_onset = self.since_onset + scores
        self.against = self.against + 1 if is_low != self.is_open else 0
        needed = tuning.ESTIMATE_CALM_BLOCKS if self.is_open else tuning.ESTIMATE_BLOCKS
        if self.against >= needed and (self.is_open or self._is_clear(scores, by, model)):
            self.is_open, self.against = not self.is_open, 0
        self.suspicious_since = step.minute + 1 if is_low and not self.is_open else None

    @abstractmethod
    def _is_clear(self, scores: Floats, by: Calibration, model: WatchedModel) -> bool:
        """Whether the low blocks since the onset, of which `scores` is the last, are a ticket."""

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [Alert(Kind.DRIFT, WHOLE, self.name)] if self.is_open else []

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self.is_open, self.against = False, 0

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        if remap.drops_scores:
            vars(self).update(vars(type(self)()))

    def _f1(self, scores: Floats, model: WatchedModel) -> float:
        by = model.calibration()
        return float(by.f1(scores)) if by else np.nan


@dataclass
class EstimatedFall(_EstimateTest):
    name = "estimated_fall"

    usual: Floats = field(default_factory=_no_scores)
    first_minute: int | None = None
    last_minute: int = 0
    record: float = 0.0
    """The furthest that a healthy block has fallen short. It fades, as `usual` does."""
    depth: float = 0.0
    earlier_depth: float = 0.0
    """The same of the present fall, and of the last that ended by itself."""

    def _is_low(self, scores: Floats, by: Calibration, minute: int, model: WatchedModel) -> bool:
        self.first_minute = minute if self.first_minute is None else min(self.first_minute, minute)
        margin = next(at for age, at in tuning.ESTIMATE_MARGINS if minute - self.first_minute < age)
        margin = max(margin, tuning.ESTIMATE_PAST_RECORD * self.record)
        fall = float(np.nan_to_num(by.f1(self.usual) - by.by_chance(scores, tuning.ESTIMATE_Z)[1]))
        is_armed = self.usual.sum() >= tuning.ESTIMATE_ARM_AT
        if is_armed and fall > (margin / 2 if self.is_open else margin):
            self.depth = max(self.depth, fall)
            return True
        if not self.is_open:
            self._learn(scores, fall * is_armed, minute)
        return False

    def _is_clear(self, scores: Floats, by: Calibration, model: WatchedModel) -> bool:
        if model.label_lag or model.timing.age or model.timing.is_holding:
            return True
        assert self.suspicious_since is not None
        labels = model.since(Source.LABELS, self.suspicious_since).of_whole_model(Measure.LABELED)
        return bool(labels.values.sum() < scores.sum() / 2)

    def _learn(self, scores: Floats, fall: float, minute: int) -> None:
        """A fall that has come and gone twice is one of the model's habits."""
        passed = max(minute - self.last_minute, 0) if self.last_minute else 0
        fade = 0.5 ** (passed / tuning.ESTIMATE_HALF_LIFE)
        self.usual, self.last_minute = fade * self.usual + scores, minute
        self.record = max(fade * self.record, fall, min(self.depth, self.earlier_depth))
        self.earlier_depth, self.depth = self.depth or fade * self.earlier_depth, 0.0

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        fall = Move(self._f1(self.usual, model), self._f1(self.since_onset, model))
        return Explanation(self.onset, estimated_f1=fall)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        if self.against:
            raise NothingToAccept
        before, self.usual, self.depth = self._f1(self.usual, model), self.since_onset, 0.0
        self.reset(alert, model)
        return [BaselineChange("F1 as estimated from scores", before, self._f1(self.usual, model))]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        vars(self).update(vars(EstimatedFall()))
        if file:
            scores = scoring.confidences(file.counts.of_slice(WHOLE_MODEL))
            self.usual = scores.ravel().astype(np.float64)


@dataclass
class EstimatedFloor(_EstimateTest):
    name = "estimated_floor"
    why_not_accepted = "the estimate of F1 is under a floor, which only the settings can lower"

    floor: float | None = None

    def reading(self, model: WatchedModel) -> Reading | None:
        return super().reading(model) if self.floor else None

    def _is_low(self, scores: Floats, by: Calibration, minute: int, model: WatchedModel) -> bool:
        assert self.floor is not None
        return bool(by.f1(scores) < self.floor)

    def _is_clear(self, scores: Floats, by: Calibration, model: WatchedModel) -> bool:
        assert self.floor is not None
        return bool(by.by_chance(self.since_onset, tuning.ESTIMATE_FLOOR_Z)[1] < self.floor)

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        assert self.floor is not None
        estimate = Estimate(self._f1(self.since_onset, model), self.floor)
        return Explanation(self.onset, estimated_floor=estimate)

    def adapt(self, model: WatchedModel) -> None:
        if self.floor != model.settings.min_estimated_f1:
            vars(self).update(vars(EstimatedFloor(floor=model.settings.min_estimated_f1)))

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        super().forget(remap, model)
        self.adapt(model)
