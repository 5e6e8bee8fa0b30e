"""A slow fall of the whole model's F1: whole days against the spread of earlier days.

A block is as many whole days (UTC) as give enough labels. Days differ for real reasons, so the
noise is measured between blocks and not worked out from their size. Each block is tested once, when
the first label of a later day comes. The baseline is the first blocks that raised no suspicion.
"""

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.detector import BaselineChange, Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.explain import explain
from monitor.alerts.explanation import DailyF1, Explanation
from monitor.alerts.incidents import Alert, Kind
from monitor.alerts.present import steady_from
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.scores.classes import ClassTable
from monitor.scores.mix import at_mix_of
from monitor.tasks.base import class_table

_BLOCKS = Reading(
    Source.LABELS,
    Pace(tuning.DECAY_BLOCK_LABELS, period=tuning.DAY),
    ~cells.FROM_SCORES,
    has_slices=True,
)
# As many as it takes to open the ticket.
_FEWEST_BLOCKS = 5


class DailyLevel(NamedTuple):
    """Of the baseline's blocks."""

    mean: float
    spread: float
    labels: float


@dataclass
class F1Decay(Detector):
    name = "f1_decay"

    learned: list[Counts] = field(default_factory=list)
    """The whole model's counts in each block of the baseline."""
    baseline: Counts = field(default_factory=Counts)
    """Their sum, for every slice."""
    level: DailyLevel | None = None
    first_day: int | None = None
    """Earlier days are left out: what remains of one after a page is not like a whole one."""
    is_paged: bool = False
    evidence: float = 0.0
    recovery: float = 0.0
    is_open: bool = False
    onset: int = 0
    since_onset: Counts = field(default_factory=Counts)
    latest: list[Counts] = field(default_factory=list)
    """The whole model's counts in the last week's worth of blocks since the onset."""

    def reading(self, model: WatchedModel) -> Reading:
        return _BLOCKS

    def update(self, step: Step, model: WatchedModel) -> None:
        start, _ = model.context.reference or (step.first_minute // tuning.DAY * tuning.DAY, 0)
        first_day = max(-(-start // tuning.DAY), self.first_day or step.first_minute // tuning.DAY)
        block = step.by_minute.between(first_day * tuning.DAY, math.inf).counts()
        if not self.is_paged and 2 * block.total(Measure.LABELED) >= tuning.DECAY_BLOCK_LABELS:
            self._judge(block, max(step.first_minute, first_day * tuning.DAY), model)

    def _judge(self, block: Counts, first_minute: int, model: WatchedModel) -> None:
        """Tests the block, which may open or resolve the alert, and learns it if all is calm."""
        whole = block.of_slice(WHOLE_MODEL)
        if self.level is not None and not math.isnan(
            gain := self._shortfall(whole, self.level, model)
        ):
            if not self.evidence and not self.is_open:
                self.onset, self.since_onset, self.latest = first_minute, Counts(), []
            self.since_onset += block
            self.latest = [*self.latest, whole][-7:]
            if self.is_open:
                self.recovery = max(0.0, self.recovery - gain)
                if self.recovery > tuning.DECAY_THRESHOLD:
                    self._forget_evidence()
                return
            self.evidence = max(0.0, self.evidence + gain)
            self.is_open = self.evidence > tuning.DECAY_THRESHOLD
        if self.evidence < tuning.DECAY_LEARN_UNDER and len(self.learned) < tuning.DECAY_FREEZE_AT:
            self.learned.append(whole)
            self.baseline += block
            if self.level is not None or len(self.learned) >= tuning.DECAY_ARM_AT:
                self._fit(model)

    def _shortfall(self, block: Counts, level: DailyLevel, model: WatchedModel) -> float:
        """How many deviations the block is under the limit. NaN if it has no F1."""
        margin = _margin(level, model)
        # A block with far fewer labels than the baseline's is noisier than they were.
        thinness = max(1, tuning.DECAY_THIN_SHARE * level.labels / block.total(Measure.LABELED))
        gap = (level.mean - margin - self._score(block, model)) / (level.spread * thinness**0.5)
        return float(np.clip(gap, -tuning.DECAY_MOST_STEP, tuning.DECAY_MOST_STEP))

    def _score(self, block: Counts, model: WatchedModel) -> float:
        """The better of its F1 and that at the baseline's class mix, so the mix is no decay."""
        table, usual = (class_table(side, len(model.classes)) for side in (block, self.baseline))
        plain = _f1(table, model)
        return (
            plain
            if math.isnan(plain)
            else float(np.fmax(plain, _f1(at_mix_of(table, usual), model)))
        )

    def _fit(self, model: WatchedModel) -> None:
        scores = [self._score(block, model) for block in self.learned]
        if len(scores := [score for score in scores if not math.isnan(score)]) < _FEWEST_BLOCKS:
            return
        spread = max(stdev(scores), tuning.DECAY_LEAST_SPREAD)
        if self.level is not None and len(self.learned) < tuning.DECAY_ARM_AT:
            # Too few blocks have come since an accepted level to tell its spread.
            spread = self.level.spread
        labels = fmean(block.total(Measure.LABELED) for block in self.learned)
        self.level = DailyLevel(fmean(scores), spread, labels)

    def _forget_evidence(self) -> None:
        self.evidence, self.recovery, self.is_open = 0.0, 0.0, False
        self.since_onset, self.latest = Counts(), []

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [Alert(Kind.F1_DECAY, WHOLE, "days")] if self.is_open else []

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        assert self.level is not None
        change = explain(Comparison(model.context, self.baseline, self.baseline, self.since_onset))
        return Explanation(self.onset, change, daily_f1=DailyF1(self.level.mean, self.level.spread))

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self._forget_evidence()

    def adapt(self, model: WatchedModel) -> None:
        """A page takes over, and its days say nothing of a slow fall."""
        if self.is_paged != model.is_paging:
            self.is_paged = model.is_paging
            self._start_again_tomorrow(model)

    def _start_again_tomorrow(self, model: WatchedModel) -> None:
        self._forget_evidence()
        self.first_day = model.next_minute(Source.LABELS) // tuning.DAY + 1

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        assert self.level is not None
        scores = np.array([self._score(block, model) for block in self.latest])
        variance, margin = self.level.spread**2, _margin(self.level, model)
        start = steady_from(scores, np.ones(len(scores)), variance, margin, len(scores) - 1)
        latest = self.latest[start:]
        if (
            self.recovery
            and fmean(self._shortfall(block, self.level, model) for block in latest) < 0
        ):
            raise NothingToAccept
        before = _f1(class_table(self.baseline, len(model.classes)), model)
        segments = self.since_onset - self.since_onset.of_slice(WHOLE_MODEL)
        self.learned, self.baseline = latest, Counts.sum([*latest, segments])
        self.level = self.level._replace(mean=float(scores[start:].mean()))
        self._fit(model)
        self._forget_evidence()
        after = _f1(class_table(self.baseline, len(model.classes)), model)
        return [BaselineChange("F1 over whole days", before, after)]

    def move_level(self, baseline: Counts, by: float, model: WatchedModel) -> None:
        """Keeps the spread, so that the test stays armed while it learns the new level's days."""
        if self.is_open:
            return
        self._start_again_tomorrow(model)
        self.learned, self.baseline = [], baseline if self.level else Counts()
        if self.level:
            self.level = self.level._replace(mean=self.level.mean + by)

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """A file tells nothing of how days differ."""
        if file is None:
            self._start_again_tomorrow(model)
            self.learned, self.baseline, self.level = [], Counts(), None

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self.learned = [remap.counts(block) for block in self.learned]
        self.latest = [remap.counts(block) for block in self.latest]
        self.baseline, self.since_onset = (
            remap.counts(self.baseline),
            remap.counts(self.since_onset),
        )


def _margin(level: DailyLevel, model: WatchedModel) -> float:
    room = tuning.DECAY_TOLERANCE_SHARE * (1 - level.mean)
    return max(tuning.DECAY_MARGIN * level.spread, min(model.settings.tolerance, room))


def _f1(table: ClassTable, model: WatchedModel) -> float:
    return float(model.task.headline(table, model.classes).value)
