"""Other ways to alert. Each learns from the first week and gives a score by minute and slice."""

from dataclasses import replace

import numpy as np
from river.drift import ADWIN

from benchmarks.alerts.fleet import first_days, stream_tables, watch
from benchmarks.alerts.generator import DAY, WEEK, Sample, seeded
from monitor.arrays import Floats, Numbers

_FOR_MINUTES = 11
_CHUNK, _FEWEST_CHUNKS = 1000, 5


def _window(running: Numbers, minutes: int) -> Floats:
    """From running sums, the window that ends with each minute after the first week."""
    return np.asarray(running[WEEK:] - running[WEEK - minutes : -minutes], np.float64)


def _from_second_week(scores: Floats) -> Floats:
    return np.pad(scores, ((WEEK, 0), (0, 0)))


def _macro_f1(doubled_tp: Numbers, size: Numbers) -> Floats:
    present = np.einsum("...k->...", np.minimum(size, 1))
    return np.asarray(
        np.einsum("...k->...", doubled_tp / np.maximum(size, 1)) / np.maximum(present, 1)
    )


def _running(sample: Sample) -> tuple[Numbers, Numbers]:
    """Each class's F1 so far, as its numerator and denominator."""
    return 2 * sample.tp.cumsum(axis=0), (2 * sample.tp + sample.fp + sample.fn).cumsum(axis=0)


def likelihood_ratio(sample: Sample) -> Floats:
    """The strongest of five windows on every stream, against limits fitted as f1mon's."""
    e, m = stream_tables(sample)
    week = replace(sample, tp=sample.tp[:WEEK], fp=sample.fp[:WEEK], fn=sample.fn[:WEEK])
    rows = watch(week, **first_days(7)).rows
    streams = rows[0].rates.streams
    limits = np.array([row.by_class(streams.limit[row.streams]) for row in rows])
    dispersion = np.array([row.by_class(streams.dispersion[row.streams], 1) for row in rows])
    limits = np.where(limits > 0, limits, 1)
    best = np.zeros((len(e) - WEEK, e.shape[1]))
    e, m = e.cumsum(axis=0), m.cumsum(axis=0)
    for minutes in (5, 15, 60, 360, DAY):
        errors, trials = _window(e, minutes), _window(m, minutes)
        over = np.flatnonzero(errors > limits * trials)
        errors, trials, stream = errors.take(over), trials.take(over), over % limits.size
        q, right = limits.take(stream), trials - errors
        evidence = errors * np.log(errors / trials / q)
        evidence += right * np.log(np.maximum(right, 1e-9) / trials / (1 - q))
        evidence /= dispersion.take(stream)
        np.maximum.at(best.reshape(-1), over // e.shape[2], evidence)
    return _from_second_week(np.sqrt(2 * best))


def _threshold(sample: Sample, minutes: int, fewest_labels: int) -> Floats:
    hits, size = _running(sample)
    fall = _macro_f1(hits[WEEK], size[WEEK])
    fall = fall - _macro_f1(_window(hits, minutes), _window(size, minutes))
    fall = _from_second_week(fall * (_window(sample.labels.cumsum(0), minutes) >= fewest_labels))
    held = fall.copy()
    for back in range(1, _FOR_MINUTES):
        np.minimum(held[back:], fall[:-back], out=held[back:])
    return held


def day_threshold(sample: Sample) -> Floats:
    """How far 24-hour macro F1 has stayed below the first week's for ten minutes."""
    return _threshold(sample, DAY, 1000)


def hour_threshold(sample: Sample) -> Floats:
    """The same over one hour."""
    return _threshold(sample, 60, 100)


def chunk_sigmas(sample: Sample) -> Floats:
    """At the end of each chunk of labels, how many deviations its macro F1 is below the mean."""
    hits, size = _running(sample)
    chunks = sample.labels.cumsum(axis=0) // _CHUNK
    scores = np.zeros(chunks.shape)
    for row in range(chunks.shape[1]):
        ends = np.flatnonzero(np.diff(chunks[:, row], prepend=0))
        top, bottom = (np.diff(sums[ends, row], axis=0, prepend=0) for sums in (hits, size))
        f1, learned = _macro_f1(top, bottom), ends < WEEK
        if learned.sum() >= _FEWEST_CHUNKS:
            scores[ends, row] = (f1[learned].mean() - f1) / f1[learned].std(ddof=1) * ~learned
    return scores


def adwin(sample: Sample) -> Floats:
    """1 where river's ADWIN, fed each label's right or wrong, finds that errors rose."""
    rng, labels, wrong = seeded("adwin"), sample.labels, sample.fn.sum(axis=2)
    scores = np.zeros(labels.shape)
    for row in range(labels.shape[1]):
        minute = np.arange(len(labels)).repeat(labels[:, row])
        place = np.arange(len(minute)) - minute.searchsorted(np.arange(len(labels)))[minute]
        errors = (place < wrong[minute, row])[np.argsort(minute + rng.random(len(minute)))]
        detector, before = ADWIN(), 0.0
        # It looks for a change only at the end of each `clock` events.
        whole = len(errors) // detector.clock * detector.clock
        for look, part in enumerate(errors[:whole].reshape(-1, detector.clock).tolist(), 1):
            for error in part:
                detector.update(error)
            if detector.drift_detected and detector.estimation > before:
                scores[minute[look * detector.clock - 1], row] = 1
            before = detector.estimation
    return _from_second_week(scores[WEEK:])
