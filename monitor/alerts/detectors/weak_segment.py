"""A segment value that is new, and far below the rest of its model.

Such a value would only learn its own level as normal. So it is held against the model's other
labels of the same time, until it is clearly no weak one or has had labels enough to tell. A value
is new if it comes after its model is armed and its segment has had as many labels, so a segment
that only begins to be sent has none.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import moves, tuning
from monitor.alerts.detector import BaselineChange, Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.explanation import Explanation, Weakness
from monitor.alerts.incidents import Alert, Kind
from monitor.alerts.rates.cusum import recovery_likelihood
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import POOL, class_f1, class_rate, table_design_effects, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import MISSING, OOD, OTHER, VERSION, slice_name
from monitor.scores.intervals import wilson
from monitor.tasks.base import class_table

_LOOKS = Reading(
    Source.LABELS,
    Pace(tuning.WEAK_LOOK_EVERY, patience=tuning.STEP_MINUTES),
    cells.FOR_F1,
    has_slices=True,
)


@dataclass
class Newcomer:
    """Its errors and trials are of the stream that is compared, and are divided by their noise."""

    onset: int
    labels: int = 0
    errors: float = 0.0
    trials: float = 0.0
    rest_errors: float = 0.0
    rest_trials: float = 0.0
    has_hits: bool = False
    """Whether it has had a label of that stream. With none, any false alarm gives an F1 of 0."""
    recovery: float | None = None
    """While it fires."""


@dataclass
class WeakSegment(Detector):
    name = "weak_segment"

    known: list[Slice] = field(default_factory=list)
    """The values that have had a label."""
    segment_labels: dict[str, int] = field(default_factory=dict)
    newcomers: dict[Slice, Newcomer] = field(default_factory=dict)

    def reading(self, model: WatchedModel) -> Reading:
        return _LOOKS

    def update(self, step: Step, model: WatchedModel) -> None:
        counts = step.counts
        is_armed = model.f1.rows.row(WHOLE, model).is_armed
        for name in self.meet(counts, model):
            if is_armed:
                self.newcomers[name] = Newcomer(step.first_minute)
        for name, newcomer in list(self.newcomers.items()):
            if len(own := counts.of_slice(model.slices.index(name))):
                self._judge(name, newcomer, own, counts.of_slice(WHOLE_MODEL) - own, model)

    def meet(self, counts: Counts, model: WatchedModel) -> list[Slice]:
        """Notes the values in these counts, and returns those that are new to their segment."""
        labels = counts.by_slice(Measure.LABELED, len(model.slices))
        known, before, new = set(self.known), dict(self.segment_labels), []
        for code in np.flatnonzero(labels > 0).tolist():
            segment, value = name = model.slices[code]
            if segment in ("", VERSION, OOD) or value in (MISSING, OTHER):
                continue
            self.segment_labels[segment] = self.segment_labels.get(segment, 0) + int(labels[code])
            if name not in known:
                self.known.append(name)
                new += [name] if before.get(segment, 0) >= tuning.ARM_AT else []
        return sorted(new)

    def _judge(
        self, name: Slice, newcomer: Newcomer, own: Counts, rest: Counts, model: WatchedModel
    ) -> None:
        (errors, trials, has_hits), of_rest = _sums(own, model), _sums(rest, model)
        newcomer.labels += own.total(Measure.LABELED)
        newcomer.errors, newcomer.trials = newcomer.errors + errors, newcomer.trials + trials
        newcomer.rest_errors += of_rest[0]
        newcomer.rest_trials += of_rest[1]
        newcomer.has_hits |= has_hits
        found, far = _weakness(newcomer, model), tuning.BLIND_DROP
        if newcomer.recovery is not None:
            healthy, failing = _rates(found.rest_f1 - np.array([far / 4, far]), model).tolist()
            gain = float(recovery_likelihood(errors, trials, healthy, failing))
            most = tuning.MOST_RECOVERY_PER_STEP * max(1, trials / tuning.STEP_LABELS)
            newcomer.recovery = max(0.0, newcomer.recovery + min(gain, most))
            if newcomer.recovery > tuning.RECOVERED:
                self._mend(name, model)
            return
        best, worst = _f1(
            np.array(wilson(newcomer.errors, newcomer.trials, tuning.MARGIN_Z)), model
        )
        is_enough = newcomer.has_hits and newcomer.labels >= tuning.FEWEST_LABELS
        if is_enough and found.f1 < found.rest_f1 - far and best < found.rest_f1 - far / 2:
            newcomer.recovery = 0.0
        elif worst > found.rest_f1 - far or newcomer.trials >= tuning.WEAK_LABELS:
            del self.newcomers[name]

    def _mend(self, name: Slice, model: WatchedModel) -> None:
        """What its row has learned is the weak level, so it learns afresh."""
        del self.newcomers[name]
        if not (row := model.f1.rows.row(name, model)).is_open:
            with moves.noted(model, moves.Why.RESET):
                row.clear()

    def firing(self, model: WatchedModel) -> list[Alert]:
        names = (name for name, newcomer in self.newcomers.items() if newcomer.recovery is not None)
        return [Alert(Kind.WEAK_SEGMENT, name, "rest") for name in sorted(names)]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        newcomer = self.newcomers[alert.slice]
        return Explanation(newcomer.onset, weakness=_weakness(newcomer, model))

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self.newcomers[alert.slice] = Newcomer(model.next_minute(Source.LABELS))

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        """Its row has been learning the level all along."""
        if (self.newcomers[alert.slice].recovery or 0) > tuning.RECOVERED / 2:
            raise NothingToAccept
        found = _weakness(self.newcomers.pop(alert.slice), model)
        what = f"F1 that is expected of {slice_name(*alert.slice)}"
        return [BaselineChange(what, found.rest_f1, found.f1)]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            self.known, self.segment_labels, self.newcomers = [], {}, {}
            return
        self.meet(file.counts, model)
        labels = file.counts.by_slice(Measure.LABELED, len(model.slices))
        for code in np.flatnonzero(labels >= tuning.FEWEST_LABELS).tolist():
            self.newcomers.pop(model.slices[code], None)

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        left = set(model.slices)
        self.known = [name for name in self.known if name in left]
        self.newcomers = {name: it for name, it in self.newcomers.items() if name in left}
        segments = {segment for segment, _ in left}
        self.segment_labels = {key: n for key, n in self.segment_labels.items() if key in segments}


def _stream(model: WatchedModel) -> int:
    """A binary model's positive class, or else the pool: a value may have only a few classes."""
    is_binary = model.task.average == "binary"
    return (model.task.positive_code(model.classes) or POOL) if is_binary else POOL


def _f1(rates: Floats, model: WatchedModel) -> Floats:
    return 1 - rates if _stream(model) == POOL else class_f1(rates)


def _rates(f1: Floats, model: WatchedModel) -> Floats:
    return 1 - f1 if _stream(model) == POOL else class_rate(np.maximum(f1, 0))


def _sums(counts: Counts, model: WatchedModel) -> tuple[float, float, bool]:
    table, stream = class_table(counts, len(model.classes)), _stream(model)
    whole = model.f1.rows.row(WHOLE, model)
    noise = whole.by_class(model.rates.streams.dispersion[whole.streams], absent=1)
    noise = (noise * table_design_effects(table))[stream]
    errors, trials = (max(float(side[stream] / noise), 0) for side in table_streams(table))
    return errors, trials, stream == POOL or bool(table.support[stream] > 0)


def _weakness(newcomer: Newcomer, model: WatchedModel) -> Weakness:
    """The baseline stands in for the rest where a value has its hours to itself."""
    whole, stream = model.f1.rows.row(WHOLE, model), _stream(model)
    usual = whole.by_class(model.rates.streams.level[whole.streams])[stream]
    rest = (newcomer.rest_errors + tuning.FEWEST_LABELS * usual) / (
        newcomer.rest_trials + tuning.FEWEST_LABELS
    )
    own = newcomer.errors / newcomer.trials if newcomer.trials else rest
    f1, rest_f1 = _f1(np.array([own, rest]), model).tolist()
    return Weakness(None if stream == POOL else model.classes[stream], f1, rest_f1, newcomer.labels)
