"""All of one model's watches, and the incidents that their signals open and resolve."""

from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerts.disparity import DisparityWatch
from monitor.alerts.drift import ConfidenceWatch, MixWatch
from monitor.alerts.drops import CLASS_MIX, DROP, DropWatch
from monitor.alerts.explain import explain
from monitor.alerts.floors import FloorWatch
from monitor.alerts.incidents import Incident, Incidents, Kind, Signal
from monitor.alerts.narrate import narrate
from monitor.alerts.novelty import NoveltyWatch
from monitor.alerts.steps import Steps, Subject
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.rewrite import Rewrite
from monitor.counts.sparse import Rows
from monitor.counts.tally import WHOLE, Slice

_PER_SLICE = Measure.LABELED, Measure.TP, Measure.FP, Measure.FN
_WHOLE_ONLY = Measure.CONFUSION, Measure.SCORES, Measure.PREDICTIONS, Measure.PREDICTED
_WATCHED = np.zeros((2, max(Measure) + 1), np.bool_)
_WATCHED[:, _PER_SLICE] = _WATCHED[0, [*_WHOLE_ONLY, Measure.CONFIDENCE]] = True


def watched(rows: Rows) -> Rows:
    """The rows that detectors and explanations use."""
    in_segment = np.minimum(cells.slice_of(rows.keys), 1)
    return rows.where(_WATCHED[in_segment, cells.measure_of(rows.keys)])


@dataclass
class Alerts:
    drops: DropWatch = field(default_factory=DropWatch)
    floors: FloorWatch = field(default_factory=FloorWatch)
    mix: MixWatch = field(default_factory=MixWatch)
    confidence: ConfidenceWatch = field(default_factory=ConfidenceWatch)
    new_labels: NoveltyWatch = field(default_factory=NoveltyWatch)
    new_predictions: NoveltyWatch = field(default_factory=NoveltyWatch)
    disparity: DisparityWatch = field(default_factory=DisparityWatch)
    incidents: Incidents = field(default_factory=Incidents)

    def take(self, traffic: Rows, labeled: Rows, subject: Subject, lag: float) -> list[Incident]:
        """Judges closed minutes, and returns the incidents that opened or resolved, in order."""
        classes = len(subject.classes)
        timed: list[tuple[float, Signal]] = []
        for part in Steps(traffic).split(classes + 40) if len(traffic) else ():
            predicted = part.table(Measure.PREDICTED, 1, classes)[:, 0]
            signals = [
                *self.mix.take(part, subject),
                *self.confidence.take(part, subject),
                *self.new_predictions.take(part.minutes, predicted, "predictions", subject),
            ]
            timed += [(0, signal) for signal in signals]
        steps = Steps(labeled)
        per_step = max(classes * len(subject.slices), 1)
        for part in steps.split(per_step) if len(labeled) else ():
            tp, _, fn = part.class_tables(1, classes)
            signals = [
                *self.floors.take(part, subject),
                *self.new_labels.take(part.minutes, (tp + fn)[:, 0], "labels", subject),
                *self.disparity.take(part, subject),
            ]
            timed += [(lag, signal) for signal in signals]
        timed.sort(key=lambda entry: entry[1].minute * 60 + entry[0])
        timed = self._with_drops(timed, steps, per_step, subject, lag)
        if not subject.settings.enabled:
            timed = []
        changes = [self.incidents.apply(signal, late) for late, signal in timed]
        onsets = [self.drops.earliest_onset(), *self.floors.onsets(), *self.new_labels.onsets()]
        onsets += [*self.mix.onsets(), *self.confidence.onsets(), *self.new_predictions.onsets()]
        onsets += [i.onset for i in self.incidents.open if i.kind != Kind.FAIRNESS]
        self.drops.memory.keep_since(min((o for o in onsets if o), default=None))
        return [incident for incident in changes if incident]

    def _with_drops(
        self,
        timed: list[tuple[float, Signal]],
        steps: Steps,
        per_step: int,
        subject: Subject,
        lag: float,
    ) -> list[tuple[float, Signal]]:
        """Runs the F1 watch, pausing at each other signal to tell it how F1 stood just then."""
        merged: list[tuple[float, Signal]] = []
        waiting = [(s.minute + int((late - lag) // 60), late, s) for late, s in reversed(timed)]

        def explain_before(minute: float) -> None:
            while waiting and waiting[-1][0] < minute:
                _, late, signal = waiting.pop()
                merged.append((late, self._explained(signal, subject)))

        pauses = [minute for minute, _, signal in waiting if signal.summary]
        for part in steps.split(per_step, pauses) if len(steps) else ():
            explain_before(part.minutes[0])
            merged += [(lag, signal) for signal in self.drops.take(part, subject)]
        explain_before(np.inf)
        # Within a minute a cause that begins comes first, so that an incident does not blink.
        return sorted(merged, key=lambda e: (e[1].minute * 60 + e[0], e[1].summary is None))

    def _explained(self, signal: Signal, subject: Subject) -> Signal:
        if signal.summary is None or signal.kind == Kind.FAIRNESS:
            return signal
        explanation = explain(self.drops.compare(subject, signal.onset))
        summary = f"{signal.summary} {narrate(explanation)}".strip()
        return replace(signal, summary=summary, explanation=explanation | signal.explanation)

    def resolve(self, incident: Incident, subject: Subject, now: float, why: str) -> Incident:
        """Ends an incident and forgets its evidence. If the trouble goes on, a new one opens."""
        causes = set(incident.causes)
        if incident.kind == Kind.FAIRNESS:
            self.disparity.reset(incident.slice[0], subject)
        elif incident.kind == Kind.NEW_CLASS:
            self.new_labels.reset()
            self.new_predictions.reset()
        elif incident.slice == WHOLE:
            watches = (self.mix, self.confidence) if incident.kind == Kind.DRIFT else (self.floors,)
            for watch in watches:
                watch.reset()
        if causes & {DROP, CLASS_MIX} and incident.slice in subject.slices:
            # A ticket and a page may both hang on one slice's evidence, which the page then keeps.
            others = (i for i in self.incidents.open if i.slice == incident.slice and i != incident)
            if DROP in causes or not any(DROP in other.causes for other in others):
                self.drops.reset(subject.slices.index(incident.slice))
        return self.incidents.resolve(incident, now, why)

    def accept(self, part: Slice, subject: Subject, now: float) -> list[Incident]:
        """Takes the present level of a slice, or of the whole model, as its baseline."""
        own = [i for i in self.incidents.open if part in (WHOLE, i.slice)]
        own = [incident for incident in own if incident.kind != Kind.FAIRNESS]
        onset = max((incident.onset for incident in own), default=None)
        resolved = [self.resolve(incident, subject, now, "accepted") for incident in own]
        code = subject.slices.index(part)
        codes = np.arange(len(subject.slices)) if code == WHOLE_MODEL else np.array([code])
        self.drops.accept(codes, onset, subject)
        if code == WHOLE_MODEL:
            self.mix, self.confidence = MixWatch(), ConfidenceWatch()
            self.new_labels, self.new_predictions = NoveltyWatch(), NoveltyWatch()
        return resolved

    def restart(self) -> None:
        """Forgets all evidence, so that whatever is still wrong opens an incident afresh."""
        for code in range(len(self.drops.verdicts.state)):
            self.drops.reset(code)
        for watch in (
            self.floors,
            self.mix,
            self.confidence,
            self.new_labels,
            self.new_predictions,
        ):
            watch.reset()
        self.disparity.open.clear()

    def forget(self, slices: Ints, classes: Ints, rewrite: Rewrite) -> None:
        """For slots that other names are about to take."""
        self.drops.forget(slices)
        self.disparity.forget(slices)
        if len(classes):
            self.drops.detector.clear_streams(classes)
            self.mix.detector.clear_streams(classes, like_first=True)
            self.new_labels.forget(classes)
            self.new_predictions.forget(classes)
            self.floors.macro.clear()
        for watch in (self.drops, self.mix, self.confidence):
            watch.memory.rewrite(rewrite)
