"""The fleet's step against the textbook's CUSUM, which takes one stream at a time."""

import math

import numpy as np
import pytest

from monitor.alerts.rates import cusum
from monitor.alerts.rates.observations import Observations
from monitor.alerts.rates.tables import RateKind, Rates
from monitor.alerts.tuning import ODDS_RATIOS


def textbook(errors, trials, limit, dispersion, cap):
    """One stream's strongest sum after each minute."""
    sums, peaks = [0.0] * len(ODDS_RATIOS), []
    for wrong, total in zip(errors, trials, strict=True):
        for index, odds in enumerate(ODDS_RATIOS):
            worse = odds * limit / (1 - limit + odds * limit)
            step = wrong * math.log(worse / limit)
            step += (total - wrong) * math.log((1 - worse) / (1 - limit))
            sums[index] = max(0.0, sums[index] + min(step / dispersion, cap))
        peaks.append(max(sums))
    return peaks


def pools(limits, dispersions, threshold):
    """A row for each limit, with no stream but its pool."""
    rates = Rates()
    rows = np.array([rates.add_row(RateKind.F1) for _ in limits])
    streams, rates.rows.threshold[rows] = rates.rows.pool[rows], threshold
    rates.streams.limit[streams] = rates.streams.bound[streams] = limits
    rates.streams.dispersion[streams] = dispersions
    return rates, streams


def step(rates, streams, minute, errors, trials, cap=3):
    ones, none = np.ones(len(streams)), np.zeros(0, np.int64)
    rows, minutes = rates.streams.row[streams], np.full(len(streams), minute)
    counts = errors * ones, trials * ones, trials * ones, ones, cap * ones, trials * ones
    seen = Observations(streams, rows, ones > 0, minutes, *counts, ones, none, none, none)
    return cusum.test(rates, seen)


@pytest.mark.parametrize("seed", range(5))
def test_the_evidence_is_the_textbook_s_and_crosses_when_that_does(seed):
    """From streams that have a trial now and then, to some that have hundreds a minute."""
    rng = np.random.default_rng(seed)
    limits, dispersions = rng.uniform(0.02, 0.6, 12), rng.uniform(1, 3, 12)
    trials = rng.poisson(10 ** rng.uniform(-1, 2.5, 12), (200, 12))
    errors = rng.binomial(trials, limits * rng.uniform(0.8, 1.5, 12))
    columns = zip(errors.T, trials.T, limits, dispersions, strict=True)
    expected = np.array([textbook(*column, cap=3) for column in columns]).T
    assert 0 < (expected > 10).any(axis=0).sum() < 12

    rates, streams = pools(limits, dispersions, threshold=10)
    for minute, peaks in enumerate(expected):
        tried = trials[minute] > 0
        outcome = step(rates, streams[tried], minute, errors[minute, tried], trials[minute, tried])
        np.testing.assert_allclose(outcome.peaks, peaks[tried], atol=1e-9)
        assert outcome.crossed.tolist() == streams[tried & (peaks > 10)].tolist()


def test_the_example_in_the_module_is_right():
    assert cusum.log_likelihood(20, 100, 0.1)[1].round(1) == 4.3
    assert cusum.log_likelihood(10, 100, 0.1)[1].round(1) == -2.6


@pytest.mark.parametrize("failing", range(1, 30, 4))
def test_recovery_takes_the_same_good_minutes_however_long_the_failure_was(failing):
    def good_minutes_needed(failing):
        rates, streams = pools([0.2], [1], threshold=15)
        rates.streams.level[streams], rates.rows.trigger[rates.streams.row[streams]] = 0.1, streams
        for minute, errors in enumerate([37] * failing + [0] * 20):
            if len(step(rates, streams, minute, errors, 100).recovered):
                return minute + 1 - failing
        return None

    assert good_minutes_needed(failing) == good_minutes_needed(0) == 6
