"""What a trusted source's audits show, for a model whose other labels are a judge's.

The judge's errors lower F1 by themselves. So the other detectors hold such a model only to what it
has scored under the same judge. Its floors and its test set are held against audited scores here,
and each source's agreement against what that used to be.

A floor pages when the corrected score of some span of the latest blocks is surely under it, and the
trusted labels alone agree. It recovers once the audits since then are clearly over it. A fall in
agreement, as `agreement` finds it, is a ticket. If the audits then leave little of the judge's fall
to the model, its page resolves and its baseline is learned afresh. That waits while a segment value
or a version has a page of its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alerts import moves, tuning
from monitor.alerts.agreement import Slip, by_block, find_slip, followed
from monitor.alerts.audited import Block, Blocks, audited_table, bounded, trusted_table
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.detectors.f1_decay import F1Decay
from monitor.alerts.detectors.floors import Floors, floors_of, headline_floor
from monitor.alerts.detectors.outages import Outages
from monitor.alerts.detectors.pocket_fall import PocketFall
from monitor.alerts.explanation import Agreement, AuditedScore, Explanation, Floor
from monitor.alerts.incidents import Alert, BaselineChange, Kind, Resolution
from monitor.alerts.learned import Learned
from monitor.alerts.rates.states import PAGED
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.names import OTHER
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import Z_95, BoundedScore

_TEST_SET = "test set"
_LOOKS = Reading(
    Source.LABELS,
    Pace(tuning.AUDITS_LOOK_EVERY, patience=tuning.DAY // 2),
    cells.FOR_F1 | cells.any_of(Measure.AUDITS, Measure.SOURCES),
)


class Shortfall(NamedTuple):
    """Checkpoints store it as an array."""

    onset: int
    opened: int
    """The first minute of the labels that came after it was found."""


@dataclass
class Audits(Detector):
    name = "audits"

    blocks: Blocks = field(default_factory=Blocks)
    tested: Counts = field(default_factory=Counts)
    """The whole model's in the baseline file, until an operator accepts a level under it."""
    shortfalls: dict[str, Shortfall] = field(default_factory=dict)
    """By the name of the floor, or of the test set."""
    slips: dict[str, Slip] = field(default_factory=dict)
    since: dict[str, int] = field(default_factory=dict)
    """By source or by floor, the first minute that still counts."""
    paged_until: int | None = None

    def reading(self, model: WatchedModel) -> Reading | None:
        return _LOOKS if model.context.has_judge else None

    def update(self, step: Step, model: WatchedModel) -> Resolution | None:
        if not self.blocks.add(step.counts, step.first_minute):
            return None
        for name, floor in self._floors(model).items():
            self._hold_to(name, floor, model)
        for source in _judges(model):
            if source in self.slips:
                self._follow_slip(source, model)
            elif slip := find_slip(self._blocks_of(source), source, model.settings.tolerance):
                self.slips[source] = slip
        for source, slip in self.slips.items():
            if not slip.is_learned and self._has_model_held(slip.onset, model):
                self.slips[source] = slip._replace(is_learned=True)
                _learn_judge_afresh(model)
        if model.is_paging:
            self.paged_until = step.minute
        # Only the other detectors' alerts end because of the judge.
        return Resolution.RECOVERED if model.ending else None

    def _floors(self, model: WatchedModel) -> dict[str, Floor]:
        floors = floors_of(model.task)
        if len(self.tested):
            table = model.context.table(self.tested)
            low = bounded(table, headline_floor(model.task), tuning.TEST_SET_Z, model.context).low
            if low > model.settings.tolerance:
                floors[_TEST_SET] = headline_floor(model.task, low - model.settings.tolerance)
        return floors

    def _score(self, first: float, floor: Floor, z: float, model: WatchedModel) -> BoundedScore:
        table = audited_table(self.blocks.between(first), model.context)
        return bounded(table, floor, z, model.context)

    def _hold_to(self, name: str, floor: Floor, model: WatchedModel) -> None:
        shortfall = self.shortfalls.get(name)
        first = shortfall.opened if shortfall else self.since.get(name, -np.inf)
        if not (shortfall or model.is_paging or self.paged_until is None):
            # The audits of a fall that has paged and recovered must not page for it again.
            first = max(first, self.paged_until + self.blocks.audit_lag)
        starts = [block.first_minute for block in self.blocks.whole if block.first_minute >= first]
        spans = {min(span, len(starts)) for span in tuning.AUDIT_SPANS} - {0}
        for start in (starts[-span] for span in sorted(spans)):
            if shortfall is None:
                if self._is_surely_under(start, floor, model):
                    opened = model.next_minute(Source.LABELS)
                    self.shortfalls[name] = Shortfall(start, opened)
                    return
            elif self._score(start, floor, tuning.AUDIT_RECOVERED_Z, model).low > floor.at:
                del self.shortfalls[name]
                self.since[name] = start
                return

    def _is_surely_under(self, first: int, floor: Floor, model: WatchedModel) -> bool:
        value, low, high = self._score(first, floor, tuning.AUDIT_Z, model)
        # Near 1 the upper end is drawn in, but the error of a few audits is not.
        if not max(high, 2 * value - low) < floor.at:
            return False
        # Late audits are of an earlier judge, who may have been better than today's.
        trusted = trusted_table(self.blocks.between(first), model.context)
        return not bounded(trusted, floor, tuning.AUDIT_RECOVERED_Z, model.context).high > floor.at

    def _blocks_of(self, source: str) -> list[Block]:
        first = self.since.get(source, -np.inf)
        return [block for block in self.blocks.whole if block.first_minute >= first]

    def _follow_slip(self, source: str, model: WatchedModel) -> None:
        slip = self.slips[source] = followed(self.slips[source], self._blocks_of(source), source)
        if slip.recovery > tuning.SLIP_RECOVERED:
            del self.slips[source]
            self.since[source] = self.blocks.whole[-1].first_minute
            if slip.is_learned and not model.is_paging:
                _learn_judge_afresh(model)

    def _has_model_held(self, onset: int, model: WatchedModel) -> bool:
        """Whether the judge accounts for the fall of its F1, and so for any page that is open."""
        pages = [case for case in model.f1.policy.cases.values() if case.verdict in PAGED]
        if any(case.key != WHOLE for case in pages):
            return False
        onset, context = min([onset, *(case.onset for case in pages)]), model.context
        sides = self.blocks.between(-np.inf, onset), self.blocks.between(onset)

        def fall(tables: Iterable[ClassTable]) -> float:
            before, now = (
                bounded(it, headline_floor(model.task), 0, context).value for it in tables
            )
            return before - now

        by_audits = fall(audited_table(side, context) for side in sides)
        by_judge = fall(model.context.table(side) for side in sides)
        return by_audits < max(model.settings.tolerance, tuning.JUDGES_PART * by_judge)

    def firing(self, model: WatchedModel) -> list[Alert]:
        pages = [Alert(Kind.F1_DROP, WHOLE, name) for name in sorted(self.shortfalls)]
        return pages + [Alert(Kind.LABEL_QUALITY, WHOLE, source) for source in sorted(self.slips)]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        if alert.kind == Kind.LABEL_QUALITY:
            slip, trusted = self.slips[alert.name], model.task.settings.label_sources[0]
            fall = slip.of_all_labels
            agreement = Agreement(fall.before, fall.now, alert.name, trusted, slip.audits)
            audited = self._audited(slip.onset, headline_floor(model.task), model)
            return Explanation(slip.onset, agreement=agreement, audited=audited)
        floor, onset = self._floors(model)[alert.name], self.shortfalls[alert.name].onset
        audited = self._audited(onset, floor, model)
        assert audited is not None
        if alert.name != _TEST_SET:
            return Explanation(onset, floor=floor, audited=audited)
        tested = msgspec.structs.replace(audited, test_f1=self._test_f1(model))
        return Explanation(onset, audited=tested)

    def _test_f1(self, model: WatchedModel) -> float:
        return model.context.headline(model.context.table(self.tested))

    def _audited(self, onset: int, floor: Floor, model: WatchedModel) -> AuditedScore | None:
        value, low, high = map(float, self._score(onset, floor, Z_95, model))
        return None if np.isnan(value) else AuditedScore(floor.figure, value, [low, high], None)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        """A source's earlier agreement is kept, so a slip that goes on is found again."""
        if alert.kind == Kind.F1_DROP:
            del self.shortfalls[alert.name]
            self.since[alert.name] = model.next_minute(Source.LABELS)
        else:
            onset = self.slips.pop(alert.name).onset
            self.blocks.whole = [it for it in self.blocks.whole if it.first_minute < onset]

    def refusal(self, alert: Alert) -> str | None:
        is_floor = alert.kind == Kind.F1_DROP and alert.name != _TEST_SET
        return Floors.why_not_accepted if is_floor else None

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        if alert.kind == Kind.LABEL_QUALITY:
            slip = self.slips[alert.name]
            if slip.recovery > tuning.SLIP_RECOVERED / 2:
                raise NothingToAccept
            self.since[alert.name] = self.slips.pop(alert.name).onset
            fall = slip.of_all_labels
            return [BaselineChange(f"agreement of {alert.name}", fall.before, fall.now)]
        before = self._test_f1(model)
        now = self._score(self.shortfalls[alert.name].onset, headline_floor(model.task), 0, model)
        self.reset(alert, model)
        self.tested = Counts()
        return [BaselineChange("F1 as the audits correct it", before, float(now.value))]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        whole = file.counts.of_slice(WHOLE_MODEL) if file else Counts()
        is_enough = whole.total(Measure.LABELED) >= tuning.FEWEST_LABELS
        self.tested = whole.where(cells.FOR_F1[cells.measure_of(whole.keys)] & is_enough)
        self.shortfalls.pop(_TEST_SET, None)
        if file is None:
            self.blocks, self.slips, self.since = Blocks(), {}, {}

    def adapt(self, model: WatchedModel) -> None:
        if not model.context.has_judge:
            self.blocks, self.slips, self.shortfalls = Blocks(), {}, {}
        elif self.shortfalls:
            floors = self._floors(model)
            self.shortfalls = {name: it for name, it in self.shortfalls.items() if name in floors}

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self.blocks.forget(remap)
        self.tested = remap.counts(self.tested)

    def show(self, learned: Learned, model: WatchedModel) -> None:
        if model.context.has_judge:
            found = [by_block(self._blocks_of(source), source) for source in _judges(model)]
            learned.agreement = np.hstack(found)
            learned.agreement[0] -= self.blocks.audit_lag


def _judges(model: WatchedModel) -> list[str]:
    """The sources that are audited."""
    return [*model.task.settings.label_sources[1:], OTHER]


def _learn_judge_afresh(model: WatchedModel) -> None:
    """F1 under another judge has another level, which is no fall or gain of the model."""
    with moves.noted(model, moves.Why.RESET):
        model.f1.learn_afresh(model)
    for kind in (F1Decay, PocketFall, Outages):
        model.detector(kind).set_baseline(None, model)
    model.ending = Resolution.JUDGE
