"""F1 against its learned baseline, for a model and each of its slices.

The rates say when a slice is past its limits and when it has recovered, and the policy decides what
that means. While any slice is paged no slice learns, because slices overlap: a bad region or canary
is in the others' counts too. A paged slice that gets no more labels is let off that.

`rates.cusum` has the test, `rates.learning` and `rates.limits` the baseline, and `rates.hours` the
hours of the week. `policy` and `grouping` make one alert of slices that have one cause, and `blame`
names that cause. With a baseline file, the whole model's evidence has a head start.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from monitor.alerts import class_mix, f1_rows, tuning
from monitor.alerts.acceptance import AcceptedFall
from monitor.alerts.comparison import Comparison
from monitor.alerts.correcting import HeldCorrections, closing_what_is_mended
from monitor.alerts.detector import (
    FileBaseline,
    NothingToAccept,
    RateDetector,
    Reading,
    RowNews,
)
from monitor.alerts.detectors.f1_decay import F1Decay
from monitor.alerts.explain import explain
from monitor.alerts.explanation import Explanation, Trigger
from monitor.alerts.f1_rows import F1Rows
from monitor.alerts.grouping import Fall
from monitor.alerts.incidents import Alert, BaselineChange, Incident, Kind, Resolution
from monitor.alerts.learned import Learned
from monitor.alerts.moves import BaselineMove
from monitor.alerts.paged import PagedStreams
from monitor.alerts.policy import Case, Policy
from monitor.alerts.rates import cusum, learning
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import IS_ARMED, PAGED, TICKETED, Event, Phase, Verdict
from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.watch import Watch
from monitor.alerts.sensitivity import stream_limits
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import POOL, class_f1
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.forgotten import Forgotten
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import VERSION, slice_name
from monitor.scores.classes import defined

DROP, CLASS_MIX = "baseline", "class_mix"
_LOOKS = Reading(Source.LABELS, Pace(math.inf, patience=30), cells.any_of())


@dataclass
class F1Drop(RateDetector):
    name = "f1_drop"

    rows: F1Rows = field(default_factory=F1Rows)
    policy: Policy = field(default_factory=Policy)
    paged: PagedStreams = field(default_factory=PagedStreams)
    corrections: HeldCorrections = field(default_factory=HeldCorrections)
    moves: list[BaselineMove] = field(default_factory=list)

    @property
    def watches(self) -> list[Watch]:
        return [self.rows]

    def react(self, watch: Watch, news: RowNews, model: WatchedModel) -> None:
        for name in news.recovered:
            row, is_ticket = self.rows.row(name, model), self.policy.verdict(name) == Verdict.TICKET
            if is_ticket and not class_mix.has_gone(self.policy.cases[name], row.now):
                row.stay_open()
            else:
                self._close(name, model, tuning.LONGEST_RHYTHM)
        rows = {name: row for name in news.crossed if (row := self.rows.row(name, model)).is_open}
        by_onset = {
            onset: self.compare(model, onset) for onset in {row.onset for row in rows.values()}
        }
        found = [by_onset[row.onset].of(model.slices.index(name)) for name, row in rows.items()]
        # The slices that explain most are judged first, and the whole model last.
        for fallen in sorted(found, key=lambda c: (c.code == WHOLE_MODEL, -c.concentration(POOL))):
            name = model.slices[fallen.code]
            self.policy.judge(fallen, rows[name], self.rows.row(WHOLE, model))
            if self.policy.verdict(name) in PAGED:
                self.paged.note(name, self.policy.cases[name].key, model)
            self._pause_if_paged(model)

    def reading(self, model: WatchedModel) -> Reading:
        return _LOOKS

    def update(self, step: Step, model: WatchedModel) -> Resolution | None:
        for name, case in list(self.policy.cases.items()):
            case.is_gone = bool(cusum.is_gone(model.rates, np.array(self.rows.rows[name])))
            if case.verdict == Verdict.EXCUSED:
                self._follow_mix(name, case, model)
        if self.policy.cases:
            self._pause_if_paged(model)
        if not self.corrections:
            return None
        before = self.firing(model)
        with closing_what_is_mended(self, model):
            self._apply_corrections(model)
        return Resolution.CORRECTED if self.firing(model) != before else None

    def _follow_mix(self, name: Slice, case: Case, model: WatchedModel) -> None:
        does_last = class_mix.does_last(name, case, model)
        if does_last:
            self.policy.note(name, Event.MIX_LASTED)
        elif does_last is not None:
            self._close(name, model, tuning.LONGEST_RHYTHM)

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        self.corrections.add(corrections, model)
        self._apply_corrections(model)

    def _apply_corrections(self, model: WatchedModel) -> None:
        if self.corrections.apply(model):
            model.detector(F1Decay).set_baseline(None, model)

    def _pause_if_paged(self, model: WatchedModel) -> None:
        rates, whole = model.rates, self.rows.rows.get(WHOLE, NONE)
        if self.policy.stops_learning and not rates.rows.is_paused[whole]:
            # A slice that has not armed keeps its labels, which may have taken weeks to gather.
            ids = self.rows.row_ids
            learning.discard(rates, ids[IS_ARMED[rates.rows.phase[ids]]])
        rates.rows.is_paused[whole] = self.policy.stops_learning

    def _close(self, name: Slice, model: WatchedModel, longest_rhythm: int = 0) -> None:
        """Slices that the whole model spoke for start again from no evidence when it closes."""
        for closed in [name, *self.policy.inhibited()] if name == WHOLE else [name]:
            self.rows.row(closed, model).close(longest_rhythm)
            self.policy.note(closed, Event.RECOVERED)
        self._pause_if_paged(model)

    def compare(self, model: WatchedModel, onset: int, code: int = WHOLE_MODEL) -> Comparison:
        usual, recent = self.rows.label_baseline(model), model.since(Source.LABELS, onset)
        return Comparison(
            model.context, usual.counts, usual.by_slice, recent.counts(), code, recent
        )

    def firing(self, model: WatchedModel) -> list[Alert]:
        if not (cases := self.policy.cases):
            return []
        names, alerts = model.slices, []
        for fall in self.policy.falls(names):
            others = tuple(sorted(names[code] for code in fall.members if code != fall.key))
            is_dormant = all(cases[names[code]].is_gone for code in fall.members)
            alerts.append(Alert(Kind.F1_DROP, names[fall.key], DROP, others, is_dormant))
        ticketed = sorted(name for name, case in cases.items() if case.verdict in TICKETED)
        return [*alerts, *(Alert(Kind.DRIFT, name, CLASS_MIX) for name in ticketed)]

    def _fall_of(self, alert: Alert, model: WatchedModel) -> Fall | None:
        code = model.slices.index(alert.slice)
        if alert.name == DROP:
            return next(
                (fall for fall in self.policy.falls(model.slices) if fall.key == code), None
            )
        is_ticketed = self.policy.verdict(alert.slice) in TICKETED
        return Fall(code, [code], self.policy.cases[alert.slice].onset) if is_ticketed else None

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        fall = self._fall_of(alert, model)
        assert fall is not None
        name = model.slices[fall.key if fall.key in fall.members else fall.members[0]]
        row = self.rows.row(name, model)
        comparison = self.compare(model, fall.onset, fall.key)
        known = model.circumstances(fall.onset)
        change = explain(comparison, known, row.class_of(row.trigger))
        if alert.name == CLASS_MIX and change.cause != "traffic":
            # The figures lean the other way, but are too few to blame the model.
            change = msgspec.structs.replace(change, cause=None)
        return Explanation(fall.onset, change, trigger=_trigger(name, row))

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        fall = self._fall_of(alert, model)
        names = [model.slices[code] for code in fall.members] if fall else []
        event = Event.PAGE_CLOSED if alert.name == DROP else Event.TICKET_CLOSED
        for name in names:
            # A ticket and a page rest on the same evidence, and the one that was not named goes on.
            if (verdict := self.policy.note(name, event)) == Verdict.HEALTHY:
                self._close(name, model)
            elif verdict == Verdict.TICKET:
                self.rows.row(name, model).look_afresh()
        self._pause_if_paged(model)

    def absorb(
        self,
        page: Incident,
        incidents: list[Incident],
        holds: Callable[[Incident, Slice, int], bool],
        model: WatchedModel,
    ) -> bool:
        """Gives a page the later falls that its pocket `holds`. `incidents` are oldest first."""
        falls = {model.slices[fall.key]: fall for fall in self.policy.falls(model.slices)}
        keys = [c.alert.slice for c in page.causes if c.detector == self.name]
        if not page.where or not (keys := [key for key in keys if key in falls]):
            return False
        older = incidents[: incidents.index(page) + 1]
        spared = {cause.alert.slice for it in older if it.kind == page.kind for cause in it.causes}
        later = [key for key in falls if key not in spared and holds(page, key, falls[key].onset)]
        for case in self.policy.cases.values():
            if case.key in later and case.verdict in PAGED:
                case.key = keys[0]
        return bool(later)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        fall = self._fall_of(alert, model)
        assert fall is not None
        if alert.name == CLASS_MIX and self.policy.verdict(alert.slice) in PAGED:
            self.reset(alert, model)
            return []
        # Where the fall has spread to the whole model, the level is the one since then.
        onset = self.policy.cases[WHOLE].onset if WHOLE_MODEL in fall.members else fall.onset
        accepted = AcceptedFall(
            fall, model.since(Source.LABELS, onset), self.rows, self.policy, model
        )
        if accepted.is_over():
            raise NothingToAccept
        level = accepted.level
        self.reset(alert, model)
        return self._rebase(accepted, level, model)

    def accept_level(
        self, code: int, recent: MinuteCounts, model: WatchedModel
    ) -> list[BaselineChange]:
        """Changes nothing unless the slice is clearly apart from its baseline."""
        accepted = AcceptedFall(Fall(code, [code], 0), recent, self.rows, self.policy, model)
        f1 = self._baseline_f1(code, model)
        if self._is_armed(code, model) and accepted.is_apart():
            return self._rebase(accepted, accepted.level, model)
        return [BaselineChange(_f1_of(code, model), f1, f1)]

    def _rebase(
        self, accepted: AcceptedFall, level: Counts, model: WatchedModel
    ) -> list[BaselineChange]:
        """Gives a new level to the fall's slices, and to the others that it has moved."""
        chosen = accepted.moved_slices(level)
        before = {code: self._baseline_f1(code, model) for code in [accepted.fall.key, *chosen]}
        for code in chosen:
            self.rows.inherit(code, model)
            if self.policy.verdict(name := model.slices[code]) not in (*PAGED, *TICKETED):
                self.rows.row(name, model).close()
                self.policy.note(name, Event.RECOVERED)
        self.rows.set_level(chosen, level, Event.ACCEPTED, model)
        model.detector(F1Decay).gains.start_again(chosen)
        self._pause_if_paged(model)
        after = {code: self._baseline_f1(code, model) for code in before}
        if before.get(WHOLE_MODEL) != after.get(WHOLE_MODEL):
            # A fall that an operator has accepted must not come back as a slow decay.
            change = (after[WHOLE_MODEL] or 0) - (before[WHOLE_MODEL] or 0)
            model.detector(F1Decay).move_level(
                self.rows.label_baseline(model).counts, change, model
            )
        return [BaselineChange(_f1_of(code, model), before[code], after[code]) for code in before]

    def _is_armed(self, code: int, model: WatchedModel) -> bool:
        name = model.slices[code]
        is_new_version = name[0] == VERSION and name not in self.rows.rows
        is_armed = self.rows.row(WHOLE if is_new_version else name, model).is_armed
        return is_armed and code not in model.context.unwatched

    def _baseline_f1(self, code: int, model: WatchedModel) -> float | None:
        if not self._is_armed(code, model):
            return None
        source = WHOLE_MODEL if self.rows.are_following(model)[code] else code
        counts = self.rows.label_baseline(model).counts.of_slice(source)
        return defined(model.context.headline(model.context.table(counts)))

    def stop_version(self, name: Slice, model: WatchedModel) -> None:
        """Its row is freed unless that has a level of its own, so versions do not pile up."""
        self._close(name, model)
        if self.rows.row(name, model).phase == Phase.FOLLOWING:
            self.rows.drop([name], model.rates)

    def learn_afresh(self, model: WatchedModel) -> None:
        """Unlike `set_baseline`, it keeps the rows, so it can be done in the middle of a plan."""
        for name in list(self.rows.rows):
            self._close(name, model)
            if (row := self.rows.row(name, model)).phase != Phase.FOLLOWING:
                row.clear()
        self.paged, self.corrections = PagedStreams(), HeldCorrections()

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            self.rows.drop(self.rows.rows, model.rates)
            self.policy, self.paged, self.corrections = Policy(), PagedStreams(), HeldCorrections()
        else:
            self._take_file(file.counts, model)

    def set_version_baseline(self, name: Slice, counts: Counts | None, model: WatchedModel) -> None:
        if counts is not None:
            self._take_file(counts, model)
        elif name in self.rows.rows:
            self._close(name, model)
            self.rows.drop([name], model.rates)

    def _take_file(self, counts: Counts, model: WatchedModel) -> None:
        """For each slice that has enough labels in it, which may be one version's alone."""
        labels = counts.by_slice(Measure.LABELED, len(model.slices)) * f1_rows.is_watched(model)
        # A judge's errors are not in the file, so `Audits` holds the model to that.
        codes = np.flatnonzero(labels >= tuning.FEWEST_LABELS).tolist()
        if not codes or model.context.has_judge:
            return
        tested, *segments = codes
        model.detector(F1Decay).gains.start_again(codes)
        names = {model.slices[code] for code in codes}
        for name in list(self.rows.rows):
            if name in names or (tested == WHOLE_MODEL and self.rows.row(name, model).is_open):
                self._close(name, model)
        self.rows.inherit(tested, model)
        counts = counts.where(~cells.is_traffic(counts.keys))
        # A thin segment has to go on learning.
        thin = [code for code in segments if labels[code] < tuning.ARM_AT]
        thick = [code for code in segments if code not in thin]
        self.rows.set_level([tested], counts, Event.TESTED, model)
        self.rows.set_level(thick, counts, Event.GIVEN, model)
        self.rows.set_level(thin, counts, Event.ACCEPTED, model)
        row = self.rows.row(model.slices[tested], model)
        headline = [row.pool, *row.streams_of_class(model.context.positive)]
        model.rates.streams.evidence[headline] = tuning.HEAD_START * model.settings.threshold

    def adapt(self, model: WatchedModel) -> None:
        unwatched = {model.slices[code] for code in model.context.unwatched}
        for name, case in list(self.policy.cases.items()):
            if name in unwatched or case.key in unwatched:
                self._close(name, model)

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        # A fall whose key is dropped goes with it, and what is still down will cross again.
        for name, case in list(self.policy.cases.items()):
            if case.key not in model.slices or not self.rows.row(name, model).is_open:
                self._close(name, model)

    def forget_value(self, gone: Forgotten, model: WatchedModel) -> None:
        self.moves = [move for move in self.moves if not gone.covers(move.slice)]
        self.paged.latest = [it for it in self.paged.latest if not gone.covers(it.slice)]

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.labels = self.rows.label_baseline(model)
        learned.moves, learned.follows_model = self.moves, self.rows.are_following(model)
        phases = model.rates.rows.phase[[self.rows.rows.get(name, NONE) for name in model.slices]]
        learned.armed = IS_ARMED[np.where(learned.follows_model, phases[WHOLE_MODEL], phases)]
        if phases[WHOLE_MODEL] != Phase.LEARNING:
            learned.limits = stream_limits(self.rows, model)


def _trigger(name: Slice, row: Row) -> Trigger:
    code = row.class_of(row.trigger)
    limit = row.by_class(row.limits)[code]
    f1 = 1 - limit if code == POOL else class_f1(limit)
    return Trigger(*name, None if code == POOL else row.model.classes[code], round(float(f1), 4))


def _f1_of(code: int, model: WatchedModel) -> str:
    return "F1" if code == WHOLE_MODEL else f"F1 of {slice_name(*model.slices[code])}"
