"""The user's floors on a model's headline F1 and on single classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.comparison import POOL, streams
from monitor.alerts.detector import Detector, Rule, widen_class, widen_share
from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Floats, Ints, padded
from monitor.counts.cells import Measure
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import macro_interval

# A floor has no margin, so it takes more evidence, and assumes noise until that is measured.
_THRESHOLD = 19.2
_FIRST_DISPERSION = 6.0

MACRO_Z = 4.5
_BLOCK_LABELS = 50
_SPANS = (4, 16, 64, 256)


@dataclass
class MacroFloor:
    """Macro F1 is no share of anything, so it is judged by its interval over recent spans."""

    labels: int = 0
    running: Ints = field(default_factory=lambda: np.zeros((3, 0), np.int64))
    """tp, fp and fn so far."""
    marks: list[tuple[int, Ints]] = field(default_factory=list)
    """The first minute of each recent block, and `running` before it."""
    in_block: bool = False
    open_span: int = 0
    onset: int | None = None

    def take(
        self, steps: Steps, subject: Subject, floor: float
    ) -> Iterator[tuple[int, int | None]]:
        """Yields each minute in which it opens, with the onset, or resolves, with None."""
        size = len(subject.classes)
        tables = np.stack(steps.class_tables(1, size), axis=1)[:, :, 0].astype(np.int64)
        labels = steps.table(Measure.LABELED, 1)[:, 0, 0].astype(np.int64).tolist()
        self.running = padded(self.running, size)
        for minute, n, table in zip(steps.minutes.tolist(), labels, tables, strict=True):
            if not self.in_block:
                self.marks = [*self.marks[1 - _SPANS[-1] :], (minute, self.running)]
            self.running, self.labels = self.running + table, self.labels + n
            self.in_block = self.labels < _BLOCK_LABELS
            if not self.in_block:
                self.labels = 0
                if self._changed(floor, subject.settings.tolerance):
                    yield minute, self.onset if self.open_span else None

    def _span(self, blocks: int) -> ClassTable:
        start = self.marks[-min(blocks, len(self.marks))][1]
        return ClassTable(*(self.running - padded(start, self.running.shape[1])))

    def _changed(self, floor: float, tolerance: float) -> bool:
        if len(self.marks) < _SPANS[0]:
            return False
        if self.open_span:
            # A short span's estimate is too noisy to end an incident by itself.
            settled = self._span(max(self.open_span, _SPANS[1])).macro_f1()
            fresh = (macro_interval(self._span(span), z=3)[0] for span in _SPANS[:-1])
            if not (settled > min(floor + tolerance, (1 + floor) / 2) or max(fresh) > floor):
                return False
            self.marks, self.open_span, self.onset = [], 0, None
            return True
        known = int(self._span(_SPANS[-1]).present.sum())
        self.onset = self.marks[-_SPANS[0]][0]
        for span in _SPANS:
            if (table := self._span(span)).macro_f1() < floor:
                self.onset = self.marks[-min(span, len(self.marks))][0]
                if macro_interval(table, known, MACRO_Z)[1] < floor:
                    self.open_span = span
                    return True
        return False


@dataclass
class FloorWatch:
    """Each floor is a cause of its own, named so that a changed floor is a new one."""

    detectors: dict[str, Detector] = field(default_factory=dict)
    macro: dict[str, MacroFloor] = field(default_factory=dict)

    def take(self, steps: Steps, subject: Subject) -> Iterator[Signal]:
        floors = self.wanted(subject)
        for cause in self.retire(subject):
            yield Signal(int(steps.minutes[0]), Kind.F1_DROP, cause)
        if not floors:
            return
        n = steps.table(Measure.LABELED, 1)[:, :, 0]
        e, m = streams(*steps.class_tables(1, len(subject.classes)))
        for cause, (what, name, floor) in floors.items():
            if what == "macro":
                changes = self.macro.setdefault(cause, MacroFloor()).take(steps, subject, floor)
            elif what == "micro" or name in subject.classes[1:]:
                stream = POOL if what == "micro" else subject.classes.index(name)
                own = e[:, :, stream, None], m[:, :, stream, None]
                changes = self._test(cause, steps.minutes, n, *own, floor, what, subject)
            else:
                continue
            which = f"F1 of class {name}" if what == "class" else f"{what.capitalize()} F1"
            for minute, onset in changes:
                summary = None if onset is None else f"{which} is below its floor of {floor:g}."
                yield Signal(minute, Kind.F1_DROP, cause, summary=summary, onset=onset or 0)

    @staticmethod
    def wanted(subject: Subject) -> dict[str, tuple[str, str, float]]:
        task, settings = subject.task, subject.settings
        floors = [("class", task.spell(name), f1) for name, f1 in settings.min_class_f1.items()]
        if settings.min_f1 is not None:
            what = ("class", task.positive) if task.average == "binary" else (task.average, "")
            floors.append((*what, settings.min_f1))
        return {f"floor:{what}:{name}:{f1:g}": (what, name, f1) for what, name, f1 in floors}

    def retire(self, subject: Subject) -> list[str]:
        """Forgets the floors that are no longer set, and returns their causes."""
        gone = sorted((self.detectors.keys() | self.macro.keys()) - self.wanted(subject).keys())
        for cause in gone:
            self.detectors.pop(cause, None)
            self.macro.pop(cause, None)
        return gone

    def _test(
        self,
        cause: str,
        minutes: Ints,
        n: Floats,
        e: Floats,
        m: Floats,
        floor: float,
        what: str,
        subject: Subject,
    ) -> Iterator[tuple[int, int | None]]:
        widen = widen_share if what == "micro" else widen_class
        detector = self.detectors.setdefault(cause, Detector())
        detector.grow(1, 1)
        cusums, perfect = detector.cusums, np.zeros((1, 1))
        if not detector.baseline.armed[0]:
            cusums.dispersion[:] = _FIRST_DISPERSION
        cusums.limit = widen(perfect, 1 - floor)
        # Recovery needs room above the floor, even where the tolerance is 0.
        cusums.healthy = widen(perfect, 1 - floor - max(subject.settings.tolerance, 0.005))
        rule = Rule(widen, 0, max(subject.settings.threshold, _THRESHOLD), fixed=True)
        for piece in detector.run(minutes, n, e, m, rule):
            if piece.crossed or piece.resolved:
                yield int(minutes[piece.stop - 1]), cusums.onset(0) if piece.crossed else None

    def onsets(self) -> list[int]:
        since = [int(detector.cusums.since[0, 0]) for detector in self.detectors.values()]
        return [onset for onset in [*since, *(f.onset for f in self.macro.values())] if onset]

    def reset(self) -> None:
        self.macro.clear()
        for detector in self.detectors.values():
            detector.cusums.close(0)
