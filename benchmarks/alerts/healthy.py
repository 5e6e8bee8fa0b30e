"""False pages: fleets in which nothing is wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.alerts.fleet import (
    GROUP,
    MONTH,
    first_days,
    groups,
    page_count,
    watch_each,
    watch_together,
)
from benchmarks.alerts.generator import (
    DAY,
    WEEK,
    Sample,
    error_for,
    expected,
    noisy,
    seeded,
    simulate,
    volume,
)
from benchmarks.alerts.results import Result, at_most, figure
from monitor.arrays import Floats


def stress(months: float = 3) -> Iterator[Result]:
    pages = dict.fromkeys(("a one-day reference", "every event counted thrice", "bursts"), 0)
    for rng, rates, errors in groups("stress", months):
        sample = simulate(rng, rates, errors)
        minute, row = (rng.random(errors.shape) < 1 / WEEK).nonzero()
        bursts = np.stack([minute, row, 0 * row, 0 * row + 1]).repeat(20, axis=1)
        thrice = simulate(rng, rates / 3, errors).thrice()
        with_bursts = Sample.of(sample.tp, np.hstack([sample.mistakes, bursts]))
        runs = watch_together([sample, thrice, with_bursts], [first_days(1), {}, {}])
        for name, run in zip(pages, runs, strict=True):
            pages[name] += run.page_count
    for name, count in pages.items():
        yield at_most(f"Fleet with {name}, {months:g} months: pages", count, 6)


def many_classes(slices: int = 40, minutes: int = MONTH) -> Iterator[Result]:
    shares = 1 / np.arange(1, 151)
    shares /= shares.sum()

    def drawn(index: int) -> Sample:
        rng = seeded("many classes", index)
        labels = volume(rng, minutes, np.array([10.0]))
        return expected(labels, rng.uniform(0.02, 0.4, 150), shares).draw(rng, shares)

    pages = page_count(map(drawn, range(slices)))
    yield at_most(f"150 classes, {slices} slices: pages", pages, 1)


def _fleet_errors(name: str, index: int, minutes: int) -> Floats:
    levels = seeded(name, "levels", index).uniform(0.85, 0.97, GROUP)
    return np.tile([error_for(f1) for f1 in levels], (minutes, 1))


def late_labels(slices: int = 80) -> Iterator[Result]:
    """Errors are reported after half an hour on average, and right answers after six hours."""
    matured = on_arrival = 0
    for index in range(slices // GROUP):
        rng = seeded("late", index)
        labels = volume(rng, MONTH, np.resize([10.0, 100.0], GROUP))
        means = expected(labels, noisy(rng, _fleet_errors("late", index, MONTH)))
        in_time = replace(means, right=means.right * (1 - np.exp(-DAY / 360)))
        waited, not_waited = watch_together([in_time.draw(rng), means.delayed(360, 30).draw(rng)])
        matured, on_arrival = matured + waited.slices_paged, on_arrival + not_waited.slices_paged
    yield at_most(f"Late labels, 24-hour maturity: slices paged of {slices}", matured, 1)
    yield Result(f"Late labels, taken on arrival: slices paged of {slices}", figure(on_arrival))


def swinging(daily: float, weekly: float, minutes: int, slices: int) -> int:
    """How many slices of 100 labels a minute page when their error rate has these rhythms."""

    def drawn(index: int) -> Sample:
        rng = seeded("rhythm", daily, weekly, index)
        errors = noisy(rng, _fleet_errors("rhythm", index, minutes), daily, weekly)
        labels = volume(rng, minutes, np.full(GROUP, 100.0))
        return expected(labels, errors).draw(rng)

    return sum(run.slices_paged for _, run in watch_each(map(drawn, range(slices // GROUP))))


def rhythms(slices: int = 40) -> Iterator[Result]:
    of = f"busy slices paged of {slices}"
    yield at_most(f"Daily swing of 0.02, two weeks: {of}", swinging(0.02, 0, 2 * WEEK, slices), 2)
    for name, daily, weekly in (
        ("Daily swing of 0.02", 0.02, 0),
        ("Daily swing of 0.03", 0.03, 0),
        ("Weekly swing of 0.02", 0.005, 0.02),
    ):
        yield Result(f"{name}, 37 days: {of}", figure(swinging(daily, weekly, MONTH, slices)))
    both = swinging(0.02, 0.02, MONTH, slices)
    yield at_most(f"Daily and weekly swings of 0.02 each, 37 days: {of}", both, 1)
