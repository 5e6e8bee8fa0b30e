"""Small seeded runs of the benchmark's scenarios."""

from functools import partial

import numpy as np
import pytest

from benchmarks.alerts import coverage, drops, healthy, slices, traffic
from benchmarks.alerts.fleet import watch
from benchmarks.alerts.generator import (
    DAY,
    WEEK,
    error_for,
    expected,
    noisy,
    seeded,
    simulate,
    steady,
    volume,
)
from benchmarks.alerts.results import quantile
from monitor.scores.classes import ClassTable


@pytest.mark.parametrize(
    "scenario",
    [
        partial(healthy.many_classes, 1, WEEK),
        partial(traffic.drift, 2),
        partial(traffic.class_mix, 2),
        partial(traffic.new_classes, 3),
        partial(slices.segments, 1),
        partial(slices.versions, 2),
        partial(slices.fairness, 1),
        partial(coverage.coverage, 2000),
    ],
    ids=lambda scenario: scenario.func.__name__,
)
def test_targets_are_met(scenario):
    results = [result for result in scenario() if result.met is not None]
    assert results
    assert [result for result in results if not result.met] == []


def test_the_generator_gives_the_macro_f1_that_is_asked_for():
    sample = simulate(seeded("generator"), np.array([500.0]), steady(WEEK, 1, 0.93))
    table = ClassTable(*(counts.sum(axis=(0, 1)) for counts in (sample.tp, sample.fp, sample.fn)))
    assert table.macro_f1() == pytest.approx(0.93, abs=0.003)
    assert error_for(0.93) == pytest.approx(0.06511, abs=1e-5)


def test_healthy_slices_stay_quiet_even_when_counted_thrice():
    rates, errors = np.geomspace(0.1, 100, 8), steady(2 * WEEK, 8, 0.9)
    assert watch(simulate(seeded("quiet"), rates, errors)).page_count == 0
    assert watch(simulate(seeded("quiet"), rates / 3, errors).thrice()).page_count == 0


def test_an_abrupt_drop_pages_within_a_few_hundred_labels():
    assert quantile(drops.delays_of(drops.ABRUPT, 20, follow=DAY), 0.9) <= 320


def test_a_daily_swing_is_learned_and_a_drop_on_top_of_it_still_pages():
    rng, errors = seeded("swing"), steady(2 * WEEK + DAY, 8, 0.96)
    errors[2 * WEEK :] = error_for(0.88)
    labels = volume(rng, len(errors), np.full(8, 100.0))
    run = watch(expected(labels, noisy(rng, errors, daily=0.02)).draw(rng))
    assert [bool(pages) and pages[0] >= 2 * WEEK for pages in run.pages] == [True] * 8
