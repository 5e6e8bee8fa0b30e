"""A segment value that is new, and far below the rest of its model.

Such a value would only learn its own level as normal. So it is held against the model's other
labels of the same time, until it is clearly no weak one or has had labels enough to tell. A value
is new if it comes after its model is armed and its segment has had as many labels, so a segment
that only begins to be sent has none. Weak values of other segments that came with it share its
alert, as a new market's language and cities do.

`standing` says what is weak, and what has caught up. Versions and `ood` are left out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import moves, tuning
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.explanation import Explanation
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.standing import Standing, standings
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import MISSING, OOD, OTHER, VERSION, slice_name

_LOOKS = Reading(
    Source.LABELS,
    Pace(tuning.WEAK_LOOK_EVERY, patience=tuning.DAY // 2),
    cells.FOR_F1,
    has_slices=True,
)


@dataclass
class Sample:
    """A value's labels from one minute on."""

    since: int
    whole_before: Counts
    """The whole model's counts until then."""
    own: Counts = field(default_factory=Counts)
    judge_at: float = tuning.FEWEST_LABELS

    @property
    def labels(self) -> int:
        return self.own.total(Measure.LABELED)


@dataclass
class Newcomer:
    first: Sample
    latest: Sample | None = None
    """While it fires: the labels since it was last seen to be weak."""
    key: Slice | None = None
    """While it fires, the value that names its alert."""

    @property
    def samples(self) -> list[Sample]:
        return [self.first, self.latest] if self.latest else [self.first]


@dataclass
class WeakSegment(Detector):
    name = "weak_segment"

    labels: Counts = field(default_factory=Counts)
    """The number that each slice has had."""
    whole: Counts = field(default_factory=Counts)
    newcomers: dict[Slice, Newcomer] = field(default_factory=dict)

    def reading(self, model: WatchedModel) -> Reading:
        return _LOOKS

    def update(self, step: Step, model: WatchedModel) -> None:
        counts = step.counts
        added = counts.by_slice(Measure.LABELED, len(model.slices))
        if model.f1.rows.row(WHOLE, model).is_armed:
            for name in self._new_values(added, model):
                self.newcomers[name] = Newcomer(Sample(step.first_minute, self.whole))
        self.meet(counts)
        self.whole += counts.of_slice(WHOLE_MODEL)
        present = {
            name: code
            for code in (added.nonzero()[0].tolist() if self.newcomers else ())
            if (name := model.slices[code]) in self.newcomers
        }
        # The largest is first, so that it names an alert that several share.
        for name in sorted(present, key=lambda name: (-added[present[name]], name)):
            for sample in self.newcomers[name].samples:
                sample.own += counts.of_slice(present[name])
            self._judge(name, self.newcomers[name], model)

    def meet(self, counts: Counts) -> None:
        """The values that these counts have are not new from now on."""
        self.labels += counts.where(cells.measure_of(counts.keys) == Measure.LABELED)

    def _new_values(self, added: Ints, model: WatchedModel) -> Iterator[Slice]:
        """Those that these labels make more than a stray."""
        before = self.labels.by_slice(Measure.LABELED, len(model.slices))
        is_past = (before <= tuning.STRAYS) & (before + added > tuning.STRAYS)
        for code in np.flatnonzero(is_past).tolist():
            segment, value = model.slices[code]
            if segment not in ("", VERSION, OOD) and value not in (MISSING, OTHER):
                is_sent = [name == segment and other != MISSING for name, other in model.slices]
                if before[is_sent].sum() >= tuning.ARM_AT:
                    yield segment, value

    def _standings(self, sample: Sample, model: WatchedModel) -> list[Standing]:
        return standings(sample.own, self.whole - sample.whole_before - sample.own, model)

    def _judge(self, name: Slice, newcomer: Newcomer, model: WatchedModel) -> None:
        if (sample := newcomer.latest or newcomer.first).labels < sample.judge_at:
            return
        sample.judge_at, found = sample.labels * tuning.WEAK_GROWTH, self._standings(sample, model)
        is_weak, is_long = any(it.is_weak for it in found), sample.labels >= tuning.WEAK_LABELS
        # Its rarer classes must have had time to show.
        is_enough = sample.labels >= tuning.ARM_AT
        if is_weak or (newcomer.key and is_long):
            newcomer.key = newcomer.key or self._key_for(name, newcomer)
            newcomer.latest = Sample(model.next_minute(Source.LABELS), self.whole)
        elif newcomer.key and is_enough and all(it.has_caught_up for it in found):
            self._mend(name, model)
        elif not newcomer.key and (is_long or (is_enough and all(it.is_sound for it in found))):
            del self.newcomers[name]

    def _key_for(self, name: Slice, newcomer: Newcomer) -> Slice:
        keys = (
            other.key
            for other in self.newcomers.values()
            if other.key and abs(other.first.since - newcomer.first.since) < tuning.DAY
        )
        return min((key for key in keys if key[0] != name[0]), default=name)

    def _mend(self, name: Slice, model: WatchedModel) -> None:
        """What its row has learned is the weak level, so it learns afresh."""
        del self.newcomers[name]
        if not (row := model.f1.rows.row(name, model)).is_open:
            with moves.noted(model, moves.Why.RESET):
                row.clear()

    def _under(self, key: Slice) -> list[Slice]:
        return sorted(name for name, newcomer in self.newcomers.items() if newcomer.key == key)

    def firing(self, model: WatchedModel) -> list[Alert]:
        keys = sorted({newcomer.key for newcomer in self.newcomers.values() if newcomer.key})
        return [
            Alert(Kind.WEAK_SEGMENT, key, "rest", tuple(it for it in self._under(key) if it != key))
            for key in keys
        ]

    def _weakest(self, sample: Sample, model: WatchedModel) -> Standing:
        found = self._standings(sample, model)
        return next((it for it in found if it.is_weak), max(found, key=lambda it: it.gap))

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        sample = self.newcomers[alert.slice].first
        return Explanation(sample.since, weakness=self._weakest(sample, model).figures)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        for name in self._under(alert.slice):
            self.newcomers[name] = Newcomer(Sample(model.next_minute(Source.LABELS), self.whole))

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        """Their rows have been learning the level all along."""
        found = {}
        for name in self._under(alert.slice):
            enough = [
                it for it in self.newcomers[name].samples if it.labels >= tuning.FEWEST_LABELS
            ]
            found[name] = self._weakest((enough or [self.newcomers[name].first])[-1], model)
        if all(standing.has_caught_up for standing in found.values()):
            raise NothingToAccept
        self.newcomers = {name: it for name, it in self.newcomers.items() if name not in found}
        return [
            BaselineChange(
                f"{it.average} that is expected of {slice_name(*name)}", it.rest_f1, it.f1
            )
            for name, (it, _, _) in found.items()
        ]

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        corrections = corrections.where(cells.FOR_F1[cells.measure_of(corrections.keys)])
        whole = corrections.of_whole_model()
        self.whole += whole.counts()
        for name, newcomer in list(self.newcomers.items()):
            code = model.slices.index(name)
            own = corrections.where(cells.slice_of(corrections.keys) == code)
            for sample in newcomer.samples:
                sample.whole_before += whole.between(-math.inf, sample.since).counts()
                sample.own += own.between(sample.since, math.inf).counts().of_slice(code)
            if newcomer.key and len(own) and self._weakest(newcomer.first, model).has_caught_up:
                self._mend(name, model)

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            vars(self).update(vars(WeakSegment()))
            return
        self.meet(file.counts)
        labels = file.counts.by_slice(Measure.LABELED, len(model.slices))
        for code in np.flatnonzero(labels >= tuning.FEWEST_LABELS).tolist():
            self.newcomers.pop(model.slices[code], None)

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        def moved(counts: Counts) -> Counts:
            return remap.counts(counts).of_slice(WHOLE_MODEL)

        left = set(model.slices)
        self.labels, self.whole = remap.counts(self.labels), moved(self.whole)
        self.newcomers = {
            name: it for name, it in self.newcomers.items() if left >= {name, it.key or name}
        }
        for sample in (sample for it in self.newcomers.values() for sample in it.samples):
            sample.own, sample.whole_before = moved(sample.own), moved(sample.whole_before)
