"""The user's floors on a model's headline F1 and on single classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.baseline import Widen
from monitor.alerts.comparison import POOL, streams
from monitor.alerts.detector import Detector, Rule, widen_class, widen_share
from monitor.alerts.incidents import Kind, Signal
from monitor.alerts.macro import MacroFloor
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Floats, Ints
from monitor.counts.cells import Measure
from monitor.settings import AlertSettings

# A floor has no margin, so it takes more evidence, and assumes noise until that is measured.
_THRESHOLD = 19.2
_FIRST_DISPERSION = 6.0


def hold_to(detector: Detector, floors: Floats, widen: Widen, settings: AlertSettings) -> Rule:
    """Sets a detector's limits from F1 floors by row and stream, and returns the rule to run."""
    detector.grow(*floors.shape)
    cusums, perfect = detector.cusums, np.zeros(floors.shape)
    cusums.dispersion[~detector.baseline.armed] = _FIRST_DISPERSION
    cusums.limit = widen(perfect, 1 - floors)
    # Recovery needs room above the floor, even where the tolerance is 0.
    cusums.healthy = widen(perfect, 1 - floors - max(settings.tolerance, 0.005))
    return Rule(widen, 0, max(settings.threshold, _THRESHOLD), fixed=True)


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
        rule = hold_to(detector, np.full((1, 1), floor), widen, subject.settings)
        for piece in detector.run(minutes, n, e, m, rule):
            if piece.crossed or piece.resolved:
                onset = detector.cusums.onset(0) if piece.crossed else None
                yield int(minutes[piece.stop - 1]), onset

    def onsets(self) -> list[int]:
        since = [int(detector.cusums.since[0, 0]) for detector in self.detectors.values()]
        return [onset for onset in [*since, *(f.onset for f in self.macro.values())] if onset]

    def reset(self) -> None:
        self.macro.clear()
        for detector in self.detectors.values():
            detector.cusums.close(0)
