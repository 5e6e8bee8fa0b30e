"""Changes in what a model is asked: drift without labels, the class mix, and new classes."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import (
    DAY,
    SHARES,
    WEEK,
    Sample,
    error_for,
    expected,
    noisy,
    seeded,
    steady,
    volume,
)
from benchmarks.alerts.model import (
    Watched,
    label_rows,
    labels_to,
    opened_in,
    prediction_rows,
    rows_of,
    subject_of,
    watched_together,
)
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Kind
from monitor.arrays import Floats, Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.scores.ranking import COARSE_BINS

_RATE = np.array([10.0])
# The 9% class is the hard one, so more of it lowers the F1 of an unchanged model.
_DIFFICULTY = np.array([0.6, 0.6, 0.6, 4.0, 1.0])
_SHIFTED = np.array([0.25, 0.20, 0.14, 0.40, 0.01])


def _beta_bins(a: int, b: int) -> Floats:
    x = (np.arange(100 * COARSE_BINS) + 0.5) / (100 * COARSE_BINS)
    density = (x ** (a - 1) * (1 - x) ** (b - 1)).reshape(COARSE_BINS, -1).sum(axis=1)
    return np.asarray(density / density.sum())


def _drifting(rng: Generator, scores: bool, distance: float, follow: int) -> tuple[int, Ints]:
    """The minute of the change, and the predictions by minute and by class or score."""
    usual, other = (_beta_bins(5, 2), _beta_bins(2, 3)) if scores else (SHARES, np.eye(5)[3])
    begin, minutes = int(rng.integers(8 * DAY, 9 * DAY)), 9 * DAY + follow
    weight = (np.arange(minutes) >= begin)[:, None] * distance / (np.abs(usual - other).sum() / 2)
    return begin, rng.poisson(volume(rng, minutes, _RATE) * (usual + weight * (other - usual)))


def _drift_delays(
    rng: Generator, scores: bool, distance: float, follow: int, runs: int
) -> Iterator[float]:
    """Predictions until a ticket; 0 for a ticket before the change."""

    def traffic(counts: Ints) -> tuple[MinuteCounts, MinuteCounts]:
        if not scores:
            return MinuteCounts(), prediction_rows(counts)
        binned = rows_of(Measure.CONFIDENCE, counts[:, None], details=True)
        return MinuteCounts(), MinuteCounts.concat(
            [binned, prediction_rows(counts.sum(axis=1)[:, None])]
        )

    drawn = [_drifting(rng, scores, distance, follow) for _ in range(runs)]
    fleet = watched_together(subject_of(5), (traffic(counts) for _, counts in drawn), at_once=25)
    for (begin, counts), watched in zip(drawn, fleet, strict=True):
        tickets = watched.incidents(Kind.DRIFT)
        yield 0 if tickets and opened_in(tickets[0]) < begin else labels_to(tickets, counts, begin)


def drift(runs: int = 100) -> Iterator[Result]:
    for scores, what in ((True, "Scores"), (False, "Predicted classes")):
        rng = seeded("drift", what)
        slight = sum(wait < np.inf for wait in _drift_delays(rng, scores, 0.02, WEEK, runs))
        yield at_most(f"{what} move by 0.02 in total variation: tickets in {runs} runs", slight, 0)
        caught = [0 < wait <= 1000 for wait in _drift_delays(rng, scores, 0.2, DAY, runs)]
        yield share_of(f"{what} move by 0.20: ticket within 1,000 predictions", caught, 0.9)


def mix_change(
    rng: Generator, shift_at: int, drop_at: int | None, minutes: int, after: float = 0.75
) -> Sample:
    """The hard class goes from 9% to 40%. A drop adds the errors that take 0.93 to `after`."""
    clock = np.arange(minutes)[:, None, None]
    errors = noisy(rng, steady(minutes, 1, 0.93)) * _DIFFICULTY
    if drop_at is not None:
        errors += (clock >= drop_at) * (error_for(after) - error_for(0.93))
    shares = np.where(clock >= shift_at, _SHIFTED, SHARES)
    return expected(volume(rng, minutes, _RATE), errors, shares).draw(rng)


def class_mix(runs: int = 40) -> Iterator[Result]:
    rng = seeded("class mix")
    begins = rng.integers(8 * DAY, 9 * DAY, runs).tolist()
    shifted = ((label_rows(mix_change(rng, begin, None, 16 * DAY)),) for begin in begins)
    fleet = watched_together(subject_of(5), shifted, at_once=20)
    ticket_only = [[i.kind for i in watched.incidents()] == [Kind.DRIFT] for watched in fleet]
    yield share_of("Class mix alone, for a week: one ticket and no page", ticket_only, 0.95)
    for name, later, after in (
        ("Abrupt drop with a mix change", 0, 0.75),
        ("Abrupt drop a day into a mix change", DAY, 0.75),
        ("Drop of 0.07 a day into a mix change", DAY, 0.86),
    ):
        begins = rng.integers(8 * DAY, 9 * DAY, runs).tolist()
        samples = [mix_change(rng, begin, begin + later, 13 * DAY, after) for begin in begins]
        fleet = watched_together(subject_of(5), ((label_rows(own),) for own in samples), at_once=20)
        delays = [
            labels_to(watched.incidents(Kind.F1_DROP), sample.labels, begin + later)
            for watched, sample, begin in zip(fleet, samples, begins, strict=True)
        ]
        yield share_of(f"{name}: paged", np.isfinite(delays).tolist(), 0.95)
        yield delay(f"{name}: labels to page", delays)


def _long_tail(rng: Generator, shares: Floats, pull: Floats, minutes: int) -> Sample:
    """The model gives only the answers that have some `pull`."""
    errors = np.where(pull > 0, rng.uniform(0.02, 0.4, len(pull)), 1)
    return expected(volume(rng, minutes, _RATE), errors, shares).draw(rng, pull)


def new_classes(runs: int = 30) -> Iterator[Result]:
    rng, minutes = seeded("new classes"), 2 * DAY + 120
    usual = np.append(1 / np.arange(1, 151), np.zeros(5))
    usual /= usual.sum()
    changed = np.where(usual > 0, 0.8 * usual, 0.04)
    delays, junk, tail = [], 0, 0
    for begin in rng.integers(DAY, 2 * DAY, runs).tolist():
        shares = np.where(np.arange(minutes)[:, None, None] >= begin, changed, usual)
        sample = _long_tail(rng, shares, usual, minutes)
        tickets = Watched(subject_of(155)).take(label_rows(sample)).incidents(Kind.NEW_CLASS)
        delays.append(labels_to(tickets, sample.labels, begin))

        sample = _long_tail(rng, usual, usual, minutes)
        sample = Sample.of(sample.tp, np.c_[sample.mistakes, [begin, 0, 150, 0]])
        junk += len(Watched(subject_of(155)).take(label_rows(sample)).incidents())
    within = [labels <= 100 for labels in delays]
    yield share_of("Five new classes among 150 take a fifth: ticket within 100 labels", within, 0.9)
    yield delay("The same: labels to ticket", delays)
    yield at_most(f"One junk label: incidents in {runs} runs", junk, 0)

    zipf = 1 / np.arange(1, 1001) ** 1.2
    zipf /= zipf.sum()
    for _ in range(runs // 3):
        sample = _long_tail(rng, zipf, zipf, 2 * DAY)
        tail += len(Watched(subject_of(1000)).take(label_rows(sample)).incidents())
    yield at_most(
        f"A healthy tail of 1,000 classes, from cold: incidents in {runs // 3} runs", tail, 0
    )
