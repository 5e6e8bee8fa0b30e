"""One model's whole `ModelAlerts`, fed the counts that the tracker would hand it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.alerts.generator import START, Sample
from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.context import ModelContext
from monitor.alerts.detector import Detector
from monitor.alerts.detectors import DETECTORS
from monitor.alerts.driver import judge
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.model import AlertState, ModelAlerts
from monitor.alerts.rates.tables import Rates
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import NO_COUNTS, MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import OTHER
from monitor.settings import Settings
from monitor.tasks import Tasks


def rows_of(
    measure: Measure, table: Ints, *, first_class: int = 1, details: bool = False
) -> MinuteCounts:
    """From a table by minute, slice and class or detail."""
    minute, part, index = table.nonzero()
    zero = np.zeros_like(index)
    within = (zero, index) if details else (index + first_class, zero)
    keys = cells.pack(part, zero + int(measure), *within)
    return MinuteCounts(START + minute, keys, table[minute, part, index])


def label_rows(sample: Sample, members: Sequence[Sequence[int]] = ()) -> MinuteCounts:
    """The model is the sum of the sample's slices, and each of `members` lists a segment's."""

    def sliced(table: Ints) -> Ints:
        return np.stack([table.sum(axis=1), *(table[:, own].sum(axis=1) for own in members)], 1)

    tp, fp, fn = map(sliced, (sample.tp, sample.fp, sample.fn))
    minute, _, truth, predicted = sample.mistakes
    zero = np.zeros_like(minute)
    confusions = cells.pack(zero, zero + int(Measure.CONFUSION), truth + 1, predicted + 1)
    parts = [
        rows_of(Measure.LABELED, (tp + fn).sum(axis=2, keepdims=True), first_class=0),
        *map(rows_of, (Measure.TP, Measure.FP, Measure.FN), (tp, fp, fn)),
        MinuteCounts(START + minute, confusions, zero + 1),
    ]
    return MinuteCounts.concat(parts)


def prediction_rows(predicted: Ints) -> MinuteCounts:
    """From the whole model's predictions by minute and class."""
    table = predicted[:, None]
    total = rows_of(Measure.PREDICTIONS, table.sum(axis=2, keepdims=True), first_class=0)
    return MinuteCounts.concat([total, rows_of(Measure.PREDICTED, table)])


def subject_of(classes: int, segments: Iterable[Slice] = (), **model: Any) -> ModelContext:
    """Classes are named 0, 1 and so on. `model` holds the model's settings."""
    settings = Settings.model_validate({"defaults": {"task": "multiclass", **model}})
    names = [OTHER, *map(str, range(classes))]
    return ModelContext(Tasks(settings).default, names, [WHOLE, *segments])


class Watched:
    def __init__(
        self,
        subject: ModelContext,
        kinds: Sequence[type[Detector]] = DETECTORS,
        rates: Rates | None = None,
    ) -> None:
        self.subject, self.rates = subject, rates or Rates()
        self.alerts = ModelAlerts(self.rates, subject, AlertState(), kinds)

    def closed(self, labeled: MinuteCounts, traffic: MinuteCounts = NO_COUNTS) -> ClosedMinutes:
        last = max(counts.minutes.max(initial=0) for counts in (labeled, traffic))
        return ClosedMinutes(self.subject, int(last) + 1, labeled, traffic)

    def take(self, labeled: MinuteCounts, traffic: MinuteCounts = NO_COUNTS) -> "Watched":
        judge(self.rates, [(self.alerts, self.closed(labeled, traffic))])
        return self

    def incidents(self, kind: Kind | None = None) -> list[Incident]:
        every = [*self.alerts.incidents.resolved, *self.alerts.incidents.open]
        return sorted((i for i in every if kind in (None, i.kind)), key=lambda i: i.opened)


def watched_together(
    subject: ModelContext,
    runs: Iterable[tuple[MinuteCounts, ...]],
    kinds: Sequence[type[Detector]] = DETECTORS,
    at_once: int = 10,
) -> Iterator[Watched]:
    """Each run's labels, and its traffic if it has any, as a model in a fleet of several."""
    remaining = iter(runs)
    while some := list(islice(remaining, at_once)):
        rates = Rates()
        fleet = [Watched(subject, kinds, rates) for _ in some]
        judge(rates, [(own.alerts, own.closed(*run)) for own, run in zip(fleet, some, strict=True)])
        yield from fleet


def opened_in(incident: Incident) -> int:
    """The minute of the run whose counts opened it."""
    return int(incident.opened // 60) - 1 - START


def labels_to(incidents: Sequence[Incident], counts: Ints, begin: int) -> float:
    """How many of `counts`, by minute, came from `begin` until the next incident opened."""
    ends = [minute for minute in map(opened_in, incidents) if minute >= begin]
    return float(counts[begin : ends[0] + 1].sum()) if ends else np.inf
