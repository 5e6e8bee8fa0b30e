"""Keeps the scores of a model's latest labels, on which F1 is estimated. It has no alerts.

Its labels are those that the detectors judge, so errors that are reported early are not among them
before their time. It also notes how wrong the estimate would have been for each few hundred, had it
been made with only the labels that were there when they were predicted.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import Detector, FileBaseline, Reading
from monitor.alerts.incidents import Alert
from monitor.alerts.learned import Learned
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.counts.weights import with_weights
from monitor.metrics.estimate import calibration, coarse_outcomes
from monitor.metrics.scored_part import can_calibrate
from monitor.scores.estimate import Calibration, answers, true_f1

_LOOKS = Reading(
    Source.LABELS,
    Pace(tuning.SCORE_BLOCK_LABELS, tuning.SCORE_BLOCK_STEPS),
    cells.FOR_F1 | with_weights(Measure.SCORES),
)
_SIZE = tuning.CALIBRATION_LABELS // tuning.SCORE_BLOCK_LABELS
_TESTED = tuning.ESTIMATE_TEST_LABELS // tuning.SCORE_BLOCK_LABELS


class Block(NamedTuple):
    """Checkpoints store it as an array."""

    last_minute: int
    worth: float
    """In blocks of the least size."""
    outcomes: Floats


@dataclass
class LatestScores(Detector):
    name = "latest_scores"
    why_not_accepted = "it has no alerts"

    blocks: list[Block] = field(default_factory=list)
    filling: Counts = field(default_factory=Counts)
    untested: float = 0.0
    errors: list[float] = field(default_factory=list)
    in_file: Counts = field(default_factory=Counts)
    """A baseline file's, for a model whose own labels are a judge's."""

    def reading(self, model: WatchedModel) -> Reading | None:
        is_of_use = model.task.single_label and model.census.has_scores
        return _LOOKS if is_of_use and not model.context.has_judge else None

    def update(self, step: Step, model: WatchedModel) -> None:
        self.filling += step.counts
        outcomes, worth = coarse_outcomes(model.task, self.filling), self._worth(model)
        age = model.label_lag + model.timing.age
        is_soon = self.blocks and 0 <= step.minute - self.blocks[-1].last_minute < age / _SIZE
        if not self.filling.total(Measure.SCORES):
            self.filling = Counts()
        elif worth >= 1 and not is_soon:
            if can_calibrate(model.task, model.classes, self.filling):
                self.blocks = [*self.blocks[-3 * _SIZE :], Block(step.minute, worth, outcomes)]
                self.untested += worth
            self.filling = Counts()
        if self.untested >= _TESTED:
            self._test(step.minute - age, model)

    def _worth(self, model: WatchedModel) -> float:
        """Where positives are rare, it is they that have to be enough."""
        labels = trials = self.filling.total(Measure.SCORES)
        if model.task.average == "binary":
            is_positive = cells.class_of(self.filling.keys) == model.context.positive
            of_positive = self.filling.where(is_positive)
            trials = sum(map(of_positive.total, (Measure.TP, Measure.FP, Measure.FN)))
        return min(labels / tuning.SCORE_BLOCK_LABELS, trials / tuning.SCORE_BLOCK_TRIALS)

    def _test(self, known_until: int, model: WatchedModel) -> None:
        tested, self.untested = _latest(self.blocks, _TESTED), 0.0
        earlier = [it for it in self.blocks[: -len(tested)] if it.last_minute <= known_until]
        if then := _calibration(earlier, _TESTED, model):
            outcomes = _sum(tested)
            error = then.f1(answers(outcomes)) - true_f1(outcomes, is_binary=then.is_binary)
            self.errors = [*self.errors[1 - tuning.ESTIMATE_ERRORS :], float(np.nan_to_num(error))]
        # What is older than the next test needs is let go.
        self.blocks = self.blocks[max(len(earlier) - len(_latest(earlier, _SIZE)), 0) :]

    def calibration(self, model: WatchedModel) -> Calibration | None:
        """The baseline's, until the latest labels are enough."""
        if latest := self._of_latest_labels(model):
            return latest
        usual = self.in_file
        if not model.context.has_judge:
            usual = model.f1.rows.label_baseline(model).counts.of_slice(WHOLE_MODEL)
        return calibration(model.task, model.classes, usual)

    def _of_latest_labels(self, model: WatchedModel) -> Calibration | None:
        found = _calibration(self.blocks, _SIZE, model)
        return found.with_errors(self.errors) if found else None

    def firing(self, model: WatchedModel) -> list[Alert]:
        return []

    def explain(self, alert: Alert, model: WatchedModel) -> NoReturn:
        raise NotImplementedError

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        raise NotImplementedError

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        vars(self).update(vars(LatestScores()))
        if file and model.context.has_judge:
            self.in_file = file.counts.of_slice(WHOLE_MODEL)

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self.filling, self.in_file = remap.counts(self.filling), remap.counts(self.in_file)
        if remap.drops_scores:
            self.blocks, self.errors, self.untested = [], [], 0.0

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.calibration = self._of_latest_labels(model)


def _latest(blocks: list[Block], worth: float) -> list[Block]:
    """As few as are worth that much, or else all."""
    sums = np.cumsum([block.worth for block in reversed(blocks)])
    return blocks[-int(sums.searchsorted(worth)) - 1 :]


def _sum(blocks: list[Block]) -> Floats:
    return np.asarray(np.sum([block.outcomes for block in blocks], axis=0))


def _calibration(blocks: list[Block], least: float, model: WatchedModel) -> Calibration | None:
    if sum(block.worth for block in blocks) < least:
        return None
    return Calibration.of(_sum(_latest(blocks, _SIZE)), is_binary=model.task.average == "binary")
