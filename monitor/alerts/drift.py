"""Drift that needs no labels: a shift in the mix of predictions, or more of them unsure."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.baseline import ARM_AT
from monitor.alerts.detector import Detector, Piece, Rule, reference_minutes, widen_share
from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.memory import Memory
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.scores.classes import ratio
from monitor.scores.ranking import COARSE_BINS
from monitor.tasks.scoring import confidences

MIX, CONFIDENCE = "prediction_mix", "confidence"
_LOW_SHARE = 0.2


def _rule(subject: Subject) -> Rule:
    return Rule.of(subject.settings, widen_share, subject.settings.drift_tolerance)


@dataclass
class ShareWatch:
    detector: Detector = field(default_factory=Detector)
    memory: Memory = field(default_factory=Memory)

    def _run(
        self, steps: Steps, start: int, n: Floats, e: Floats, subject: Subject
    ) -> Iterator[tuple[int, int | None]]:
        """Tests the steps from `start` on. Yields minutes with their onset, or None to resolve."""
        n, e, cusums = n[start:], e[start:], self.detector.cusums
        m = np.broadcast_to(n[:, :, None], e.shape)
        learned = np.zeros(len(steps), np.bool_)
        remembered = start
        pieces: Iterator[Piece] = self.detector.run(steps.minutes[start:], n, e, m, _rule(subject))
        for piece in pieces:
            stop = start + piece.stop
            learned[start + piece.start : stop] = piece.learned[:, 0]
            if piece.crossed or stop == len(steps):
                self._remember(steps, remembered, stop, learned)
                remembered = stop
            if piece.crossed:
                self.memory.unlearn(cusums.onset(0), 0)
            if piece.crossed or piece.resolved:
                yield int(steps.minutes[stop - 1]), cusums.onset(0) if piece.crossed else None
        since = cusums.since[cusums.since != 0]
        self.memory.keep_since(int(since.min()) if len(since) and not cusums.lead[0] else None)

    def _remember(self, steps: Steps, start: int, stop: int, learned: Bools) -> None:
        span = steps.span(start, stop)
        rows = steps.rows.take(span)
        self.memory.add(rows, rows.where(learned[steps.step_of_row[span]]))

    def reset(self) -> None:
        self.detector.cusums.close(slice(None))

    def onsets(self) -> list[int]:
        since = self.detector.cusums.since
        return [] if self.detector.cusums.lead.any() else since[since != 0].tolist()


@dataclass
class MixWatch(ShareWatch):
    def take(self, steps: Steps, subject: Subject) -> Iterator[Signal]:
        # Stream 0 never counts a hit, which is just the past of a class that is new.
        self.detector.grow(1, len(subject.classes), like_first=True)
        n = steps.table(Measure.PREDICTIONS, 1)[:, :, 0]
        e = steps.table(Measure.PREDICTED, 1, len(subject.classes))
        e[:, :, 0] = 0
        for minute, onset in self._run(steps, 0, n, e, subject):
            if onset is None:
                yield Signal(minute, Kind.DRIFT, MIX)
                continue
            before, now = (
                ratio(c.by_class(Measure.PREDICTED, e.shape[2]), c.total(Measure.PREDICTIONS))
                for c in (self.memory.baseline(), self.memory.since(onset))
            )
            before, names = np.fmax(before, 0), subject.classes
            risen = (now - before > subject.settings.drift_tolerance / 2).nonzero()[0].tolist()
            risen.sort(key=lambda code: (before[code] - now[code], names[code]))
            moves = [(names[code], float(before[code]), float(now[code])) for code in risen[:5]]
            text = ", ".join(f"{name} from {old:.0%} to {new:.0%}" for name, old, new in moves)
            shares = [{"class": name, "before": old, "now": new} for name, old, new in moves]
            summary = f"The mix of predictions changed: {text or 'by a little in many classes'}."
            yield Signal(minute, Kind.DRIFT, MIX, WHOLE, summary, onset, {"shares": shares})


@dataclass
class ConfidenceWatch(ShareWatch):
    cut: int | None = None
    """Scores in coarse bins below this are low. It is chosen from the first few hundred."""
    two_sided: bool = False
    """A binary model is as sure of 0.1 as of 0.9."""

    def take(self, steps: Steps, subject: Subject) -> Iterator[Signal]:
        self.detector.grow(1, 1)
        table = steps.table(Measure.CONFIDENCE, 1, 2 * COARSE_BINS, details=True)
        bins = table.reshape(len(steps), 2, COARSE_BINS).sum(axis=1)
        start = 0 if self.cut is not None else self._choose_cut(steps, bins, subject)
        if start == len(steps):
            return
        n, e = bins.sum(axis=1)[:, None], (bins @ self._is_low())[:, None, None]
        for minute, onset in self._run(steps, start, n, e, subject):
            if onset is None:
                yield Signal(minute, Kind.DRIFT, CONFIDENCE)
                continue
            before, now = map(self.low_share, (self.memory.baseline(), self.memory.since(onset)))
            summary = f"Predictions with low confidence rose from {before:.0%} to {now:.0%}."
            explanation = {"low_confidence": {"before": before, "now": now}}
            yield Signal(minute, Kind.DRIFT, CONFIDENCE, WHOLE, summary, onset, explanation)

    def _choose_cut(self, steps: Steps, bins: Floats, subject: Subject) -> int:
        """Gathers the first scores. Returns the first step that is left to test."""
        period = reference_minutes(subject.settings)
        learned = steps.minutes >= period[0] if period else np.ones(len(steps), np.bool_)
        gathered = confidences(self.memory.baseline()).sum() + (bins.sum(axis=1) * learned).cumsum()
        stop = min(int(gathered.searchsorted(ARM_AT)) + 1, len(steps))
        self._remember(steps, 0, stop, learned)
        self.memory.keep_since(None)
        if gathered[stop - 1] >= ARM_AT:
            first = confidences(self.memory.baseline()).sum(axis=0)
            self.two_sided = subject.task.average == "binary"
            shares = [first @ self._is_low(cut) / first.sum() for cut in range(COARSE_BINS)]
            # Of equally good cuts the highest sees the most.
            self.cut = COARSE_BINS - 1 - int(np.abs(np.array(shares) - _LOW_SHARE)[::-1].argmin())
            n, e = np.full((1, 1), first.sum(), float), np.full((1, 1, 1), first @ self._is_low())
            self.detector.learn(steps.minutes[stop - 1 : stop], n, e, n[:, :, None], _rule(subject))
        return stop

    def _is_low(self, cut: int | None = None) -> Floats:
        return low_bins((self.cut or 0) if cut is None else cut, self.two_sided)

    def low_share(self, counts: Counts) -> float:
        return low_share(counts, self._is_low())


def low_bins(cut: int, two_sided: bool) -> Floats:
    bins: Ints = np.arange(COARSE_BINS)
    return ((np.maximum(bins, bins[::-1]) if two_sided else bins) < cut).astype(np.float64)


def low_share(counts: Counts, is_low: Floats) -> float:
    bins = confidences(counts).sum(axis=0)
    return float(bins @ is_low / max(bins.sum(), 1))
