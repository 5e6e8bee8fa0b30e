"""Deep falls in pockets that are too small to page for their whole model.

A pocket that has fallen is followed, block by block, until it has been healthy for over a week. It
is left out of the search for others meanwhile. Its ticket can therefore open again after a page or
an operator has closed it, stays open over the gaps of one that keeps returning, and stays shut once
it is accepted. At most one pocket has a ticket at a time.

`hidden_falls` has the search, which leaves out the hours of recurring dips. It misses a fall that
is slower than the blocks that are kept, or that begins during a page. A pocket has recovered once
its error rate is clearly under the half of its rise, or its traffic has gone.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import hidden_falls, pockets, tuning
from monitor.alerts.detector import Detector, FileBaseline, Reading
from monitor.alerts.detectors.f1_decay import F1Decay
from monitor.alerts.detectors.f1_recurring import F1Recurring
from monitor.alerts.explanation import Condition, Explanation, Move
from monitor.alerts.forgetting import is_named_by
from monitor.alerts.hidden_falls import Block, HiddenFall
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.sampled import error_rate, weighted_labels, worth
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import POOL, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.counts.cells import Measure
from monitor.counts.forgotten import Forgotten
from monitor.counts.rows import Rows
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.counts.weights import with_weights
from monitor.names import MISSING
from monitor.scores.classes import ratio

_BLOCKS = Reading(
    Source.LABELS,
    Pace(tuning.POCKET_BLOCK_LABELS, period=tuning.POCKET_BLOCK_MINUTES),
    with_weights(Measure.TP, Measure.FP, Measure.FN),
)
_ALERT = Alert(Kind.F1_DECAY, WHOLE, "pocket")


@dataclass
class FallenPocket:
    found: HiddenFall
    onset: int
    """Of its latest fall, as are the errors."""
    errors: float
    judged_until: int
    down_until: int
    is_down: bool = True
    has_returned: bool = False
    is_open: bool = False
    is_accepted: bool = False

    @property
    def limit(self) -> float:
        return (self.found.errors.before + self.found.errors.now) / 2

    def follow(self, rows: Rows, now: int) -> bool:
        """Returns whether the latest labels show that it is down. Too few wait for more."""
        rows = rows.where(rows.time >= 60 * self.judged_until)
        own = rows.where(pockets.meets(rows, self.found.where))
        if (labels := worth(own)) < tuning.FEWEST_LABELS:
            if self.found.share * worth(rows) > 2 * tuning.FEWEST_LABELS + 4 * labels:
                self.is_down, self.judged_until = False, now
            return False
        excess = (error_rate(own) - self.limit) / math.sqrt(self.limit * (1 - self.limit) / labels)
        if excess < -tuning.POCKET_RECOVERED_Z:
            self.is_down, self.judged_until = False, now
        if excess <= (0 if self.is_open and self.is_down else tuning.NARROWER_Z):
            return False
        if not self.is_down:
            self.onset, self.has_returned = self.judged_until, True
        self.is_down, self.errors = True, error_rate(own)
        self.judged_until = self.down_until = now
        return True

    @property
    def is_over(self) -> bool:
        return not self.is_down and self.judged_until - self.down_until >= tuning.POCKET_KEPT


@dataclass
class PocketFall(Detector):
    name = "pocket_fall"

    blocks: list[Block] = field(default_factory=list)
    fallen: list[FallenPocket] = field(default_factory=list)
    is_paged: bool = False

    @property
    def ticketed(self) -> FallenPocket | None:
        return next((pocket for pocket in self.fallen if pocket.is_open), None)

    def reading(self, model: WatchedModel) -> Reading:
        return _BLOCKS

    def update(self, step: Step, model: WatchedModel) -> None:
        table = model.context.table(step.counts)
        if model.is_paging or math.isnan(rate := float(ratio(*table_streams(table))[POOL])):
            return
        block = Block(step.first_minute, step.events, rate)
        self.blocks = [*self.blocks, block][-tuning.POCKET_BLOCKS :]
        has_parts = len(model.slices) > 1 or model.context.feature_names
        onset = hidden_falls.likely_onset(self.blocks) if has_parts else None
        if onset is None and not self.fallen:
            return
        rows, now, ticketed = _labels(model), model.next_minute(Source.LABELS), self.ticketed
        down = [pocket for pocket in self.fallen if pocket.follow(rows, now)]
        if onset is not None and len(self.fallen) < tuning.POCKETS_FOLLOWED:
            for pocket in self.fallen:
                rows = rows.where(~pockets.meets(rows, pocket.found.where))
            if found := hidden_falls.search(rows, onset, self.blocks, model.context):
                down.append(FallenPocket(found, found.onset, found.errors.now, now, now))
                self.fallen.append(down[-1])
        if ticketed:
            ticketed.is_open = ticketed.is_down or ticketed.has_returned
        elif unheard := [pocket for pocket in down if not pocket.is_accepted]:
            unheard[0].is_open = True
        self.fallen = [pocket for pocket in self.fallen if not pocket.is_over]

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [_ALERT] if self.ticketed else []

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        pocket = self.ticketed
        assert pocket is not None
        errors = Move(pocket.found.errors.before, pocket.errors)
        return Explanation(pocket.onset, pocket_errors=errors)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        for pocket in self.fallen:
            pocket.is_open, pocket.judged_until = False, model.next_minute(Source.LABELS)

    def forget_value(self, gone: Forgotten, model: WatchedModel) -> None:
        self.fallen = [
            pocket for pocket in self.fallen if not is_named_by(pocket.found.where, gone)
        ]

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        pocket = self.ticketed
        assert pocket is not None
        pocket.is_open, pocket.is_accepted = False, True
        # The loss must not come back as a slow decay.
        before, baseline = pocket.found.errors.before, model.f1.rows.label_baseline(model).counts
        loss = pocket.found.share * (pocket.errors - before)
        model.detector(F1Decay).move_level(baseline, -loss, model)
        return [BaselineChange("accuracy in the pocket", 1 - before, 1 - pocket.errors)]

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        if not (pocket := self.ticketed):
            return
        rows = _labels(model)
        is_then = (rows.time >= 60 * pocket.onset) & (rows.time < 60 * pocket.down_until)
        own = rows.where(is_then & pockets.meets(rows, pocket.found.where))
        if len(own) >= tuning.FEWEST_LABELS and error_rate(own) < pocket.limit:
            self.fallen.remove(pocket)

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        self.blocks, self.fallen = [], []

    def adapt(self, model: WatchedModel) -> None:
        """A page takes over, and a pocket ends with the segment or feature that it is of."""
        if model.is_paging or self.is_paged:
            self.blocks, self.is_paged = [], model.is_paging
            self.reset(_ALERT, model)
        self.fallen = [
            pocket
            for pocket in self.fallen
            if all(_is_known(condition, model) for condition in pocket.found.where)
        ]


def _is_known(condition: Condition, model: WatchedModel) -> bool:
    if condition.is_feature:
        return condition.name in model.context.feature_names.values()
    segment, value = condition.name, condition.value
    return any(segment == name and value in (known, MISSING) for name, known in model.slices)


def _labels(model: WatchedModel) -> Rows:
    rows = weighted_labels(model.sample.rows(model.time - 60 * model.label_lag))
    return rows.where(~model.detector(F1Recurring).are_in_dips((rows.time // 60).astype(np.int64)))
