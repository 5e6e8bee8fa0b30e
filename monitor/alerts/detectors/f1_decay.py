"""A slow fall of the whole model's F1: whole days against the spread of earlier days.

A block is as many whole days (UTC) as give enough labels. Days differ for real reasons, so the
noise is measured between blocks and not worked out from their size. Each block is tested once, when
the first label of a later day comes. The baseline is the first blocks that raised no suspicion,
or those of a lasting gain, which is looked for in the same blocks.

The limit is a margin under the mean of the baseline's blocks, and a CUSUM adds up how many
deviations each block is under it. A second one, in `fresh_errors`, tests how often errors begin.
Either opens the ticket. Both leave out the hours of a recurring dip, and the days of a page.
"""

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import NamedTuple, TypeVar

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.detectors.f1_recurring import F1Recurring
from monitor.alerts.explain import explain
from monitor.alerts.explanation import DailyF1, Explanation
from monitor.alerts.fresh_errors import FreshErrors, fresh_error_rate
from monitor.alerts.gains import Gain, Gains
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.learned import is_by_slice
from monitor.alerts.present import steady_start
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import POOL, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.scores.classes import ratio
from monitor.scores.mix import at_mix_of

CountsT = TypeVar("CountsT", Counts, MinuteCounts)
_BLOCKS = Reading(
    Source.LABELS, Pace(tuning.DECAY_BLOCK_LABELS, period=tuning.DAY), has_slices=True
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
    judged_until: int = 0
    fresh: FreshErrors = field(default_factory=FreshErrors)
    gains: Gains = field(default_factory=Gains)

    def reading(self, model: WatchedModel) -> Reading:
        return _BLOCKS

    def update(self, step: Step, model: WatchedModel) -> None:
        start, _ = model.context.reference or (step.first_minute // tuning.DAY * tuning.DAY, 0)
        first_day = max(-(-start // tuning.DAY), self.first_day or step.first_minute // tuning.DAY)
        block = _without_scores(step.by_minute).between(first_day * tuning.DAY, math.inf)
        self.judged_until = step.minute
        labels = block.of_whole_model(Measure.LABELED).values.sum()
        if not self.is_paged and 2 * labels >= tuning.DECAY_BLOCK_LABELS:
            self._judge(block, max(step.first_minute, first_day * tuning.DAY), model)
        is_left_out = model.detector(F1Recurring).are_in_dips(step.by_minute.minutes)
        is_left_out &= cells.slice_of(step.by_minute.keys) == WHOLE_MODEL
        days = step.by_minute.where(~is_left_out).counts()
        for gain in self.gains.add(days, step.first_minute, model):
            gain.apply(model)
            if gain.code == WHOLE_MODEL:
                self._follow(gain, model)

    def _judge(self, by_hour: MinuteCounts, first_minute: int, model: WatchedModel) -> None:
        """Tests the block, which may open or resolve the alert, and learns it if all is calm."""
        hours = by_hour.of_whole_model()
        hours = hours.where(~model.detector(F1Recurring).are_in_dips(hours.minutes))
        if not (whole := hours.counts()).total(Measure.LABELED):
            return
        block, fresh = by_hour.counts(), self._fresh_rate(hours, whole, model)
        shortfall = self._shortfall(whole, self.level, model) if self.level else math.nan
        if self.level and not math.isnan(shortfall):
            if not self._most_evidence and not self.is_open:
                self.onset, self.since_onset, self.latest = first_minute, Counts(), []
            self.since_onset += block
            self.latest = [*self.latest, whole][-7:]
            thinness, tolerance = _thinness(whole, self.level), model.settings.tolerance
            excess = self.fresh.excess(fresh, thinness, tolerance)
            if self.is_open:
                self.recovery = max(0.0, self.recovery - max(shortfall, excess))
                if self.recovery > tuning.DECAY_THRESHOLD:
                    self._forget_evidence()
                return
            self.evidence = max(0.0, self.evidence + shortfall)
            self.fresh.evidence = max(0.0, self.fresh.evidence + excess)
            self.is_open = self._most_evidence > tuning.DECAY_THRESHOLD
        if self._most_evidence >= tuning.DECAY_LEARN_UNDER:
            return
        self.fresh.learn(fresh)
        if len(self.learned) < tuning.DECAY_FREEZE_AT:
            self.learned.append(whole)
            self.baseline += block
            if self.level is not None or len(self.learned) >= tuning.DECAY_ARM_AT:
                self._fit(model)

    @property
    def _most_evidence(self) -> float:
        return max(self.evidence, self.fresh.evidence)

    def _fresh_rate(self, hours: MinuteCounts, whole: Counts, model: WatchedModel) -> float:
        """Less the part of it that a harder mix of classes accounts for."""
        table, usual = map(model.context.table, (whole, self.baseline))
        plain, at_mix = (ratio(*table_streams(t))[POOL] for t in (table, at_mix_of(table, usual)))
        return fresh_error_rate(hours) * float(np.fmin(ratio(at_mix, plain), 1))

    def _follow(self, gain: Gain, model: WatchedModel) -> None:
        """The days of a gain are the first of the new level, unless it has learned better ones."""
        days = _without_scores(gain.blocks.where(~is_by_slice(gain.blocks.keys)))
        blocks = [block.counts() for _, block in days.split_by(days.minutes)]
        scores = [score for it in blocks if not math.isnan(score := self._score(it, model))]
        if self.is_open or not scores or (self.level and fmean(scores) <= self.level.mean):
            return
        self.learned, self.fresh = blocks, FreshErrors()
        self.baseline = _without_scores(model.f1.rows.label_baseline(model).counts)
        self._forget_evidence()
        if self.level:
            self._fit(model)

    def _shortfall(self, block: Counts, level: DailyLevel, model: WatchedModel) -> float:
        """How many deviations the block is under the limit. NaN if it has no F1."""
        margin, thinness = _margin(level, model), _thinness(block, level)
        gap = (level.mean - margin - self._score(block, model)) / (level.spread * thinness**0.5)
        return float(np.clip(gap, -tuning.DECAY_MOST_STEP, tuning.DECAY_MOST_STEP))

    def _score(self, block: Counts, model: WatchedModel) -> float:
        """The better of its F1 and that at the baseline's class mix, so the mix is no decay."""
        table, usual = map(model.context.table, (block, self.baseline))
        if math.isnan(plain := model.context.headline(table)):
            return plain
        return float(np.fmax(plain, model.context.headline(at_mix_of(table, usual))))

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
        self.fresh.evidence = 0.0
        self.since_onset, self.latest = Counts(), []

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [Alert(Kind.F1_DECAY, WHOLE, "days")] if self.is_open else []

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        assert self.level is not None
        comparison = Comparison(model.context, self.baseline, self.baseline, self.since_onset)
        change = explain(comparison, model.circumstances(self.onset))
        return Explanation(self.onset, change, daily_f1=DailyF1(self.level.mean, self.level.spread))

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self._forget_evidence()

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        counts = _without_scores(corrections.between(self.onset, self.judged_until + 1).counts())
        if not (self.level and len(self.since_onset) and len(counts)):
            return
        before, self.since_onset = self.since_onset, self.since_onset + counts
        was, now = (
            self.level.mean - self._score(side.of_slice(WHOLE_MODEL), model)
            for side in (before, self.since_onset)
        )
        if now < _margin(self.level, model) / 2 <= was:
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
        start = steady_start(scores, np.ones(len(scores)), variance, margin, len(scores) - 1)
        latest = self.latest[start:]
        shortfalls = (self._shortfall(block, self.level, model) for block in latest)
        if self.recovery and fmean(shortfalls) < 0:
            raise NothingToAccept
        before = model.context.headline(model.context.table(self.baseline))
        segments = self.since_onset - self.since_onset.of_slice(WHOLE_MODEL)
        self.learned, self.baseline = latest, Counts.sum([*latest, segments])
        self.level = self.level._replace(mean=float(scores[start:].mean()))
        self._fit(model)
        self._forget_evidence()
        self.fresh = FreshErrors()
        self.gains.start_again([WHOLE_MODEL])
        after = model.context.headline(model.context.table(self.baseline))
        return [BaselineChange("F1 over whole days", before, after)]

    def move_level(self, baseline: Counts, by: float, model: WatchedModel) -> None:
        """Keeps the spread, so that the test stays armed while it learns the new level's days."""
        if self.is_open:
            return
        self._start_again_tomorrow(model)
        self.learned, self.baseline = [], baseline if self.level else Counts()
        self.fresh = FreshErrors()
        if self.level:
            self.level = self.level._replace(mean=self.level.mean + by)

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """A file tells nothing of how days differ."""
        if file is None:
            self._start_again_tomorrow(model)
            self.learned, self.baseline, self.level = [], Counts(), None
            self.fresh, self.gains = FreshErrors(), Gains()

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self.learned = [remap.counts(block) for block in self.learned]
        self.gains.forget(remap)
        self.latest = [remap.counts(block) for block in self.latest]
        self.baseline = remap.counts(self.baseline)
        self.since_onset = remap.counts(self.since_onset)


def _thinness(block: Counts, level: DailyLevel) -> float:
    """A block with far fewer labels than the baseline's is noisier than they were."""
    return max(1, tuning.DECAY_THIN_SHARE * level.labels / block.total(Measure.LABELED))


def _margin(level: DailyLevel, model: WatchedModel) -> float:
    room = tuning.DECAY_TOLERANCE_SHARE * (1 - level.mean)
    return max(tuning.DECAY_MARGIN * level.spread, min(model.settings.tolerance, room))


def _without_scores(counts: CountsT) -> CountsT:
    return counts.where(~cells.FROM_SCORES[cells.measure_of(counts.keys)])
