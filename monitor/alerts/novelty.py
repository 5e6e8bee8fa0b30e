"""Classes that the baseline never saw, once they are a real share of the traffic."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.baseline import ARM_AT, FREEZE_AFTER, FREEZE_AT, MARGIN_Z, REFIT_GROWTH
from monitor.alerts.cusum import Cusums
from monitor.alerts.detector import reference_minutes
from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.steps import Subject
from monitor.arrays import Bools, Floats, Ints, no_ints, padded
from monitor.counts.tally import WHOLE
from monitor.scores.intervals import wilson

_TOLERANCE = 0.01


@dataclass
class NoveltyWatch:
    seen: Ints = field(default_factory=no_ints)
    """Each class's count while learning."""
    known: Ints = field(default_factory=no_ints)
    """`seen` as of the last fit."""
    suspects: Ints = field(default_factory=no_ints)
    """Each class's count since the evidence last stood at nothing."""
    next_fit: float = ARM_AT
    armed_at: int | None = None
    frozen: bool = False
    cusums: Cusums = field(default_factory=Cusums)

    def unknown(self, size: int) -> Bools | None:
        """None until there is a baseline. `(other)` is never a new class."""
        if self.armed_at is None:
            return None
        return np.asarray((padded(self.known, size) == 0) & (np.arange(size) > 0))

    def take(self, minutes: Ints, table: Floats, what: str, subject: Subject) -> Iterator[Signal]:
        """`table` is minutes x classes, and `what` is the word for the things it counts."""
        size, cusums = table.shape[1], self.cusums
        cusums.grow(1, 1)
        self.seen, self.suspects = padded(self.seen, size), padded(self.suspects, size)
        counts, totals = table.astype(np.int64), table.sum(axis=1)
        period = reference_minutes(subject.settings)
        start = int(minutes.searchsorted(period[0])) if period and self.armed_at is None else 0
        while start < len(minutes):
            learning = not self.frozen and not cusums.lead[0]
            stop = len(minutes)
            if learning:
                running = self.seen.sum() + totals[start:].cumsum()
                stop = min(start + int(running.searchsorted(self.next_fit)) + 1, stop)
            if (unknown := self.unknown(size)) is not None:
                stop, signal = self._test(minutes, counts, start, stop, unknown, what, subject)
                yield from signal
            if learning and cusums.lead[0]:
                # The classes that are being reported must not become known meanwhile.
                known = padded(self.known, size) > 0
                self.seen = (self.seen + counts[start : stop - 1].sum(axis=0)) * known
            elif learning:
                self.seen = self.seen + counts[start:stop].sum(axis=0)
                if self.seen.sum() >= self.next_fit:
                    self._fit(int(minutes[stop - 1]), period)
            start = stop

    def _test(
        self,
        minutes: Ints,
        counts: Ints,
        start: int,
        stop: int,
        unknown: Bools,
        what: str,
        subject: Subject,
    ) -> tuple[int, list[Signal]]:
        part = counts[start:stop]
        e, m = (c.sum(axis=1).astype(np.float64)[:, None, None] for c in (part[:, unknown], part))
        # With no cap, since a ticket can afford to trust one busy minute.
        outcome = self.cusums.advance(minutes[start:stop], e, m, subject.settings.threshold, np.inf)
        stop, onset = start + outcome.length, self.cusums.onset(0)
        if not onset or onset >= minutes[start]:
            self.suspects = np.zeros_like(self.suspects)
        if onset:
            self.suspects = self.suspects + counts[start:stop][minutes[start:stop] >= onset].sum(0)
        minute = int(minutes[stop - 1])
        if not outcome.crossed:
            return stop, [Signal(minute, Kind.NEW_CLASS, what)] * len(outcome.resolved)
        new, names = self.suspects * unknown, subject.classes
        codes = sorted(new.nonzero()[0].tolist(), key=lambda code: (-new[code], names[code]))
        share = float(new.sum() / max(self.suspects.sum(), 1))
        listed = ", ".join(names[code] for code in codes[:5])
        more = f" and {len(codes) - 5} more" if len(codes) > 5 else ""
        summary = f"Classes that the baseline never saw are {share:.0%} of {what}: {listed}{more}."
        details = {"new_classes": [names[code] for code in codes[:20]], "new_class_share": share}
        return stop, [Signal(minute, Kind.NEW_CLASS, what, WHOLE, summary, onset, details)]

    def _fit(self, minute: int, period: tuple[int, int] | None) -> None:
        n = int(self.seen.sum())
        if self.cusums.evidence.any():
            # A fit now would make the suspects known.
            self.next_fit = n * 1.01
            return
        self.known, self.next_fit = self.seen, n * REFIT_GROWTH
        self.armed_at = minute if self.armed_at is None else self.armed_at
        self.frozen = n >= FREEZE_AT and minute >= self.armed_at + FREEZE_AFTER
        self.frozen |= period is not None and minute >= period[1] > self.armed_at
        # Good and Turing: the classes seen once say how much of a long tail is still to come.
        once = int((self.seen == 1).sum())
        limit = float(wilson(once, n, MARGIN_Z)[1]) + _TOLERANCE
        self.cusums.limit[:], self.cusums.healthy[:] = limit * (limit < 0.9), once / n
        self.cusums.dispersion[:] = 1

    def reset(self) -> None:
        self.cusums.close(slice(None))

    def onsets(self) -> list[int]:
        return [] if self.cusums.lead.any() else self.cusums.since[self.cusums.since != 0].tolist()

    def forget(self, codes: Ints) -> None:
        self.seen, self.known, self.suspects = (
            counts * ~np.isin(np.arange(len(counts)), codes)
            for counts in (self.seen, self.known, self.suspects)
        )
