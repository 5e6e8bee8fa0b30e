"""F1 drops against the learned baseline, for a model and each of its slices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from monitor.alerts.comparison import POOL, Comparison, streams, table_streams
from monitor.alerts.cusum import log_likelihood
from monitor.alerts.detector import Detector, Rule, widen_f1
from monitor.alerts.explain import explain
from monitor.alerts.grid import Grid, zeros
from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.memory import Memory
from monitor.alerts.narrate import narrate
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts, Rows
from monitor.names import OTHER, VERSION

DROP, CLASS_MIX = "baseline", "class_mix"


class State(IntEnum):
    CLOSED = 0
    COVERED = 1
    """Down with the rest of the model, which speaks for it."""
    TICKET = 2
    """Down, but no more than the class mix accounts for."""
    PAGE = 3


@dataclass
class Verdicts(Grid):
    state: Ints = field(default_factory=zeros(0, dtype=np.int64))
    onset: Ints = field(default_factory=zeros(0, dtype=np.int64))
    unexplained: Floats = field(default_factory=zeros(0))
    """Under a ticket: the evidence of a drop that the class mix does not account for."""


@dataclass
class DropWatch:
    detector: Detector = field(default_factory=Detector)
    verdicts: Verdicts = field(default_factory=Verdicts)
    memory: Memory = field(default_factory=Memory)

    def take(self, steps: Steps, subject: Subject) -> Iterator[Signal]:
        rows, classes = self._prepare(subject)
        n = steps.table(Measure.LABELED, rows)[:, :, 0]
        e, m = streams(*steps.class_tables(rows, classes))
        others = [code for code, (_, value) in enumerate(subject.slices[:rows]) if value == OTHER]
        for table in (n, e, m):
            table[:, [*others, *range(subject.watched_slices, rows)]] = 0
        learned = np.zeros((len(steps), rows + 1), np.bool_)
        remembered = 0
        for piece in self.detector.run(steps.minutes, n, e, m, self._rule(subject)):
            learned[piece.start : piece.stop, :rows] = piece.learned
            if piece.crossed or piece.resolved or piece.stop == len(steps):
                # A version learns nothing, but which versions the baseline saw is worth knowing.
                versions = self.detector.bounds.follows.nonzero()[0]
                learned[remembered : piece.stop, versions] = learned[remembered : piece.stop, :1]
                span = steps.span(remembered, piece.stop)
                kept = learned[steps.step_of_row[span], np.minimum(steps.slice_of_row[span], rows)]
                self.memory.add(steps.rows.take(span), steps.rows.take(span).where(kept))
                remembered = piece.stop
            minute = int(steps.minutes[piece.stop - 1])
            for code in piece.resolved:
                yield from self._resolve(code, minute, subject)
            for code in piece.crossed:
                yield from self._judge(code, minute, subject)

    def _prepare(self, subject: Subject) -> tuple[int, int]:
        self.detector.grow(subject.watched_slices, len(subject.classes))
        rows, classes = self.detector.shape
        self.verdicts.grow(rows, classes)
        bounds = self.detector.bounds
        bounds.follows[:] = [segment == VERSION for segment, _ in subject.slices[:rows]]
        bounds.paused[:] = self.verdicts.state[WHOLE_MODEL] != State.CLOSED
        return rows, classes

    @staticmethod
    def _rule(subject: Subject) -> Rule:
        return Rule.of(subject.settings, widen_f1, subject.settings.tolerance)

    def compare(self, subject: Subject, onset: int, code: int = WHOLE_MODEL) -> Comparison:
        return Comparison(subject, self.memory.baseline(onset), self.memory.since(onset), code)

    def earliest_onset(self) -> int | None:
        onsets = np.r_[self.detector.cusums.since.ravel(), self.verdicts.onset]
        return int(onsets[onsets != 0].min()) if onsets.any() else None

    def _judge(self, code: int, minute: int, subject: Subject) -> Iterator[Signal]:
        cusums, verdicts = self.detector.cusums, self.verdicts
        if not cusums.is_open[code]:
            return
        threshold, peaks = subject.settings.threshold, cusums.peaks(code)
        onset, state = cusums.onset(code), verdicts.state[code]
        comparison = self.compare(subject, onset, code)
        if code != WHOLE_MODEL and state != State.TICKET:
            model_open = bool(cusums.is_open[WHOLE_MODEL])
            model_falling = model_open or cusums.peaks(WHOLE_MODEL).max() > threshold / 3
            if model_falling and not comparison.stands_out(int(peaks.argmax())):
                verdicts.state[code] = State.COVERED
                cusums.next_report[code] = peaks.max() * (2 if model_open else 1.25)
                return

        kind, cause = Kind.F1_DROP, DROP
        if self._mix_accounts_for(comparison, peaks > threshold):
            cusums.forget_evidence(code)
            cusums.next_report[code] = threshold
            if state == State.TICKET:
                return
            kind, cause = Kind.DRIFT, CLASS_MIX
        verdicts.state[code] = State.PAGE if cause == DROP else State.TICKET
        verdicts.onset[code] = onset
        self.memory.unlearn(onset, code)
        if code == WHOLE_MODEL:
            self.detector.bounds.paused[:] = True
        explanation = explain(comparison)
        lead = "" if cause == DROP else "The mix of true classes changed. "
        if cause == CLASS_MIX and explanation["cause"] != "traffic":
            # The figures lean the other way, but are too few to blame the model.
            explanation["cause"] = None
        summary = lead + narrate(explanation)
        yield Signal(minute, kind, cause, subject.slices[code], summary, onset, explanation)

    def _mix_accounts_for(self, comparison: Comparison, crossed: Bools) -> bool:
        cusums, verdicts, code = self.detector.cusums, self.verdicts, comparison.code
        ticketed = verdicts.state[code] == State.TICKET
        if not ticketed and not comparison.mix_shifted():
            return False
        e, m = table_streams(comparison.now)
        limits = comparison.limits_at_this_mix(cusums.limit[code])
        evidence = log_likelihood(e[None, None], m[None, None], limits[None])[0, :, 0]
        crossed[POOL] |= cusums.limit[code, POOL] > 0
        left = (evidence / np.maximum(cusums.dispersion[code], 1))[:, crossed].max()
        verdicts.unexplained[code] = max(0.0, verdicts.unexplained[code] + left)
        threshold = comparison.subject.settings.threshold
        return bool(verdicts.unexplained[code] < (threshold if ticketed else threshold / 2))

    def _resolve(self, code: int, minute: int, subject: Subject) -> Iterator[Signal]:
        self.reset(code)
        yield Signal(minute, Kind.F1_DROP, DROP, subject.slices[code])
        yield Signal(minute, Kind.DRIFT, CLASS_MIX, subject.slices[code])

    def reset(self, code: int) -> None:
        """Closes a slice. Those that the model spoke for start again from no evidence."""
        if code >= len(self.verdicts.state):
            return
        covered = (self.verdicts.state == State.COVERED).nonzero()[0].tolist()
        for row in [code, *covered] if code == WHOLE_MODEL else [code]:
            self.detector.cusums.close(row)
            self.verdicts.clear_rows(row)
        if code == WHOLE_MODEL:
            self.detector.bounds.paused[:] = False

    def accept(self, codes: Ints, onset: int | None, subject: Subject) -> None:
        """Restarts the slices' learning, from what they have done since `onset` if there is one."""
        rows, classes = self._prepare(subject)
        codes = codes[codes < rows]
        memory = self.memory
        level = Counts() if onset is None else memory.since(onset)
        level = level.where(np.isin(cells.slice_of(level.keys), codes))
        others = memory.baseline()
        memory.settled = others.where(~np.isin(cells.slice_of(others.keys), codes)) + level
        memory.unsettled = Rows()
        self.forget(codes)
        self.detector.bounds.past_reference[codes] = True
        self._prepare(subject)
        if len(level):
            steps = Steps(Rows.at(memory.now, level))
            learns = [value != OTHER and segment != VERSION for segment, value in subject.slices]
            n = steps.table(Measure.LABELED, rows)[:, :, 0] * learns[:rows]
            e, m = streams(*steps.class_tables(rows, classes))
            self.detector.learn(steps.minutes, n, e, m, self._rule(subject))

    def forget(self, codes: Ints) -> None:
        codes = codes[codes < len(self.verdicts.state)]
        self.detector.relearn(codes)
        self.verdicts.clear_rows(codes)
