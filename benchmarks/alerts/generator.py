"""Simulated labels. Arrays run by minute, slice and class, and slices are independent."""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.random import Generator

from monitor.arrays import Floats, Ints

DAY, WEEK = 1440, 7 * 1440
START = 20_458 * DAY
"""The first minute of every run: Monday, 5 January 2026."""
SHARES = np.array([0.40, 0.30, 0.20, 0.09, 0.01])


def seeded(*name: object) -> Generator:
    return np.random.default_rng(zlib.crc32(repr(name).encode()))


@dataclass(frozen=True)
class Sample:
    tp: Ints
    fp: Ints
    fn: Ints
    mistakes: Ints
    """Each error's minute, slice, true class and predicted class, as four rows."""

    @classmethod
    def of(cls, tp: Ints, mistakes: Ints) -> Self:
        minute, row, truth, predicted = mistakes
        cell = (minute * tp.shape[1] + row) * tp.shape[2]
        fp, fn = (np.bincount(cell + side, minlength=tp.size) for side in (predicted, truth))
        return cls(tp, fp.reshape(tp.shape), fn.reshape(tp.shape), mistakes)

    @property
    def labels(self) -> Ints:
        return np.asarray(np.einsum("ijk->ij", self.tp + self.fn))

    def thrice(self) -> "Sample":
        return Sample.of(3 * self.tp, np.tile(self.mistakes, 3))


@dataclass(frozen=True)
class Expected:
    """The mean numbers of right and of wrong answers, by true class."""

    right: Floats
    wrong: Floats

    def delayed(self, right_after: float, wrong_after: float) -> "Expected":
        """As they arrive after exponential delays with these means."""
        right, wrong = _smoothed(self.right, right_after), _smoothed(self.wrong, wrong_after)
        return replace(self, right=np.maximum(right, 0), wrong=np.maximum(wrong, 0))

    def draw(self, rng: Generator, pull: Floats = SHARES) -> Sample:
        """An error goes to another class in proportion to `pull`."""
        wrong = rng.poisson(self.wrong)
        cells = np.flatnonzero(wrong)
        minute, row, truth = np.unravel_index(np.repeat(cells, wrong.flat[cells]), wrong.shape)
        edges = pull.cumsum()
        spot = rng.random(len(truth)) * (edges[-1] - pull[truth])
        spot += pull[truth] * (spot >= (edges - pull)[truth])
        predicted = edges[:-1].searchsorted(spot, side="right")
        return Sample.of(rng.poisson(self.right), np.stack([minute, row, truth, predicted]))


def _smoothed(values: Floats, mean_lag: float) -> Floats:
    decay, size = np.exp(-1 / mean_lag), 1 << int(len(values) + 20 * mean_lag).bit_length()
    kernel = np.fft.rfft((1 - decay) * decay ** np.arange(size))
    smooth = np.fft.irfft(np.fft.rfft(values.T, size) * kernel)
    return np.ascontiguousarray(smooth.T[: len(values)])


def sine(rng: Generator, minutes: int, rows: int, period: int) -> Floats:
    one = np.sin(2 * np.pi * np.arange(period)[:, None] / period + rng.uniform(0, 2 * np.pi, rows))
    return np.asarray(one[np.arange(minutes) % period])


def volume(rng: Generator, minutes: int, rates: Floats) -> Floats:
    """Labels per minute, with a daily rhythm."""
    return rates * (1 + 0.6 * sine(rng, minutes, len(rates), DAY))


def wander(
    rng: Generator, minutes: int, rows: int, daily: float = 0.005, weekly: float = 0
) -> Floats:
    """What a healthy error rate does: rhythms of the given amplitudes, and slow noise."""
    decay = np.exp(-1 / 120)
    noise = _smoothed(rng.standard_normal((minutes, rows)), 120)
    noise *= 0.005 * np.sqrt((1 + decay) / (1 - decay))
    noise += daily * sine(rng, minutes, rows, DAY) + weekly * sine(rng, minutes, rows, WEEK)
    return np.clip(noise, -daily - weekly - 0.01, daily + weekly + 0.01)


def expected(labels: Floats, errors: Floats, shares: Floats = SHARES) -> Expected:
    by_class = labels[:, :, None] * shares
    wrong = by_class * np.clip(errors, 0, 1)
    return Expected(by_class - wrong, wrong)


def noisy(rng: Generator, errors: Floats, daily: float = 0.005, weekly: float = 0) -> Floats:
    """Error rates by minute and slice, as they wander and jitter, ready to apply to any class."""
    minutes, rows = errors.shape
    errors = errors + wander(rng, minutes, rows, daily, weekly)
    return np.asarray(errors * rng.gamma(25, 1 / 25, errors.shape))[:, :, None]


def simulate(rng: Generator, rates: Floats, errors: Floats) -> Sample:
    """The standard five classes, given each slice's mean rate and its error rate by minute."""
    return expected(volume(rng, len(errors), rates), noisy(rng, errors)).draw(rng)


def class_f1(error: float) -> Floats:
    tp, leak = SHARES * (1 - error), SHARES / (1 - SHARES)
    fp = error * SHARES * (leak.sum() - leak)
    return np.asarray(2 * tp / (tp + fp + SHARES))


@cache
def error_for(macro_f1: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if class_f1(middle).mean() > macro_f1 else (low, middle)
    return low


def steady(minutes: int, rows: int, macro_f1: float) -> Floats:
    return np.full((minutes, rows), error_for(macro_f1))
