"""Each slice of a sample as a model of its own, through the shipped test of F1 with no policy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, START, Sample, error_for, seeded
from benchmarks.alerts.model import subject_of
from monitor.alerts import tuning
from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.detector import RateDetector, RowNews
from monitor.alerts.driver import judge
from monitor.alerts.explanation import Explanation
from monitor.alerts.f1_rows import F1Rows
from monitor.alerts.incidents import Alert
from monitor.alerts.model import AlertState, ModelAlerts
from monitor.alerts.rates import cusum
from monitor.alerts.rates.observations import Observations
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.tables import Rates
from monitor.alerts.rates.watch import Watch
from monitor.alerts.steps import Source, Step
from monitor.alerts.streams import errors_and_trials
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE

MONTH = 37 * DAY
"""A week to learn in, and thirty days."""
SLICES, GROUP = 200, 20
_SAMPLES_AT_ONCE, _DAYS_AT_ONCE = 5, 2


@dataclass(frozen=True)
class Run:
    pages: list[list[int]]
    """By slice, in minutes from the start."""
    resolves: list[list[int]]
    evidence: Floats
    """The strongest among the streams that had a trial, by minute and slice."""
    rows: list[Row]

    @property
    def page_count(self) -> int:
        return sum(map(len, self.pages))

    @property
    def slices_paged(self) -> int:
        return sum(map(bool, self.pages))


@dataclass
class _Crossings(RateDetector):
    """Notes when its row opens and closes, and so pages whenever the rates say so."""

    name = "crossings"

    rows: F1Rows = field(default_factory=F1Rows)
    pages: list[int] = field(default_factory=list)
    resolves: list[int] = field(default_factory=list)

    @property
    def watches(self) -> list[Watch]:
        return [self.rows]

    def react(self, watch: Watch, news: RowNews, model: WatchedModel) -> None:
        minute = model.next_minute(Source.LABELS) - 1 - START
        (self.pages if news.crossed else self.resolves).append(minute)
        if news.recovered:
            watch.row(WHOLE, model).close(tuning.LONGEST_RHYTHM)

    def reading(self, model: WatchedModel) -> None:
        return None

    def update(self, step: Step, model: WatchedModel) -> None:
        raise NotImplementedError

    def firing(self, model: WatchedModel) -> list[Alert]:
        return []

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        raise NotImplementedError

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        raise NotImplementedError


def stream_tables(sample: Sample) -> tuple[Floats, Floats]:
    """Errors and trials, with the pool as stream 0."""
    pad = ((0, 0), (0, 0), (1, 0))
    return errors_and_trials(*(np.pad(table, pad) for table in (sample.tp, sample.fp, sample.fn)))


def slice_labels(sample: Sample, row: int, start: int, end: int) -> MinuteCounts:
    """One slice's, as a whole model's."""
    tp, fp, fn = (table[start:end, row] for table in (sample.tp, sample.fp, sample.fn))
    table = np.column_stack([(tp + fn).sum(axis=1), tp, fp, fn])
    classes = np.arange(1, tp.shape[1] + 1) << cells.CLASS_SHIFT
    of_classes = (
        of << cells.MEASURE_SHIFT | classes for of in (Measure.TP, Measure.FP, Measure.FN)
    )
    keys = np.concatenate([[Measure.LABELED << cells.MEASURE_SHIFT], *of_classes])
    minutes, columns = table.nonzero()
    return MinuteCounts(START + start + minutes, keys[columns], table[minutes, columns])


def first_days(days: int) -> dict[str, Any]:
    """The settings that make them the reference period."""
    start, end = (datetime.fromtimestamp(60 * at, UTC) for at in (START, START + days * DAY))
    return {"reference": {"start": start, "end": end}}


def watch_together(samples: Sequence[Sample], settings: Sequence[dict[str, Any]] = ()) -> list[Run]:
    """As one fleet. They have the same minutes and classes, and may each have their settings."""
    minutes, _, classes = samples[0].tp.shape
    rates, subjects = (
        Rates(),
        [subject_of(classes, alerts=own) for own in settings or [{}] * len(samples)],
    )
    slices = [
        (subject, sample, row)
        for subject, sample in zip(subjects, samples, strict=True)
        for row in range(sample.tp.shape[1])
    ]
    models = [ModelAlerts(rates, subject, AlertState(), [_Crossings]) for subject, _, _ in slices]
    found = [model.model.detector(_Crossings) for model in models]
    ids = [own.rows.add_row(WHOLE, model.model) for own, model in zip(found, models, strict=True)]
    evidence, test = np.zeros((minutes, len(rates.rows))), cusum.test

    def recorded(rates: Rates, seen: Observations) -> cusum.Outcome:
        outcome = test(rates, seen)
        np.maximum.at(evidence[seen.minutes[0] - START], seen.rows, outcome.peaks)
        return outcome

    with patch.object(cusum, "test", recorded):
        for start in range(0, minutes, _DAYS_AT_ONCE * DAY):
            end = min(start + _DAYS_AT_ONCE * DAY, minutes)
            closed = (
                ClosedMinutes(subject, START + end, slice_labels(sample, row, start, end))
                for subject, sample, row in slices
            )
            judge(rates, list(zip(models, closed, strict=True)))
    rows = [own.rows.row(WHOLE, model.model) for own, model in zip(found, models, strict=True)]
    ends = np.cumsum([0, *(sample.tp.shape[1] for sample in samples)]).tolist()
    return [
        Run(
            [own.pages for own in found[part]],
            [own.resolves for own in found[part]],
            evidence[:, ids[part]],
            rows[part],
        )
        for part in map(slice, ends, ends[1:])
    ]


def watch(sample: Sample, **alerts: Any) -> Run:
    return watch_together([sample], [alerts])[0]


def watch_each(samples: Iterable[Sample]) -> Iterator[tuple[Sample, Run]]:
    """Several at a time, since a tick costs the same however few models it has."""
    remaining = iter(samples)
    while some := list(islice(remaining, _SAMPLES_AT_ONCE)):
        yield from zip(some, watch_together(some), strict=True)


def page_count(samples: Iterable[Sample]) -> int:
    return sum(run.page_count for _, run in watch_each(samples))


def groups(name: str, months: float) -> Iterator[tuple[Generator, Floats, Floats]]:
    """Fleet-months in parts that fit in memory: each part's generator, rates and error rates."""
    parts = SLICES // GROUP
    for index in range(round(months * parts)):
        rng = seeded(name, index)
        rates = 0.1 * 1000 ** (np.arange(index % parts, SLICES, parts) / (SLICES - 1))
        errors = [error_for(f1) for f1 in rng.uniform(0.85, 0.97, GROUP)]
        yield rng, rates, np.tile(errors, (MONTH, 1))


def labels_until(labels: Ints, begins: Ints, moments: list[list[int]]) -> Floats:
    """By slice, the labels from its `begins` to the end of the next of its `moments`."""
    found = np.full(len(begins), np.inf)
    for row, (begin, own) in enumerate(zip(begins, moments, strict=True)):
        if (end := next((minute for minute in own if minute >= begin), None)) is not None:
            found[row] = labels[begin : end + 1, row].sum()
    return found
