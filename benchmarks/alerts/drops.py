"""Delays: how many labels pass before a drop pages, and before its end resolves."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import NamedTuple

import numpy as np

from benchmarks.alerts.fleet import GROUP, Run, groups, labels_until, page_count, watch_each
from benchmarks.alerts.generator import (
    DAY,
    WEEK,
    Sample,
    error_for,
    expected,
    noisy,
    seeded,
    volume,
)
from benchmarks.alerts.results import Result, at_most, delay, quantile, share_of
from monitor.arrays import Floats, Ints


class Drop(NamedTuple):
    name: str
    before: float
    after: float
    rate: float = 10
    ramp: int = 1
    """The minutes that the fall takes."""
    halves_rare_class: bool = False


ABRUPT = Drop("Abrupt, 0.93 to 0.75", 0.93, 0.75)
SMALL = Drop("Small, 0.90 to 0.85", 0.90, 0.85)
RARE = Drop("The 1% class's recall halves", 0.93, 0.93, halves_rare_class=True)
SEGMENT = Drop("Abrupt at 5 labels a minute", 0.93, 0.75, rate=5)
DECAY = Drop("Decay, 0.93 to 0.83 in a week", 0.93, 0.83, ramp=WEEK)
TARGETS = {
    ABRUPT: (220, 370),
    SMALL: (8000, 15_400),
    RARE: (6000, 9600),
    SEGMENT: (180, 310),
    DECAY: (46_000,),
}


def dropped(
    drop: Drop, runs: int, follow: int = WEEK, lasts: int | None = None, at_label: int = 0
) -> Iterator[tuple[Sample, Ints]]:
    """Groups of runs, with the minute in which each drop begins: on day nine, or `at_label`."""
    for index in range(runs // GROUP):
        rng = seeded(drop.name, lasts, at_label, index)
        minutes = follow + (lasts or 0) + (DAY if at_label else 9 * DAY)
        labels = volume(rng, minutes, np.full(GROUP, float(drop.rate)))
        begins = rng.integers(8 * DAY, 9 * DAY, GROUP)
        if at_label:
            begins = (labels.cumsum(axis=0) < at_label).sum(axis=0)
        age = np.arange(minutes)[:, None] - begins
        depth = np.clip((age + 1) / drop.ramp, 0, 1) * (age < (lasts or minutes))
        before, after = error_for(drop.before), error_for(drop.after)
        errors = noisy(rng, before + (after - before) * depth).repeat(5, axis=2)
        if drop.halves_rare_class:
            errors[:, :, -1] += depth * (1 - errors[:, :, -1]) / 2
        # Every run is followed for the same time.
        labels *= age < follow + (lasts or 0)
        yield expected(labels, errors).draw(rng), begins


def watch_drops(cases: Iterable[tuple[Sample, Ints]]) -> Iterator[tuple[Sample, Ints, Run]]:
    first, second = tee(cases)
    for (sample, run), (_, begins) in zip(watch_each(own for own, _ in first), second, strict=True):
        yield sample, begins, run


def delays_of(drop: Drop, runs: int, follow: int = WEEK, at_label: int = 0) -> Floats:
    cases = watch_drops(dropped(drop, runs, follow, at_label=at_label))
    return np.concatenate([labels_until(s.labels, at, run.pages) for s, at, run in cases])


def delays(runs: int = 200) -> Iterator[Result]:
    caught: list[bool] = []
    for drop, most in TARGETS.items():
        found = delays_of(drop, runs)
        caught += np.isfinite(found).tolist()
        yield delay(f"{drop.name}: labels to page", found, *most)
    yield share_of("Those five: detected", caught, 0.99)
    minutes = [
        min((page + 1 - begin for page in pages if page >= begin), default=np.inf)
        for _, begins, run in watch_drops(dropped(ABRUPT._replace(rate=100), min(runs, 100), DAY))
        for pages, begin in zip(run.pages, begins, strict=True)
    ]
    yield at_most("Abrupt at 100 labels a minute: median minutes to page", quantile(minutes), 6)


def early(runs: int = 200) -> Iterator[Result]:
    for drop, label, most in ((ABRUPT, 500, [2100]), (ABRUPT, 1000, [1100]), (SMALL, 3000, [])):
        found = delays_of(drop, runs, at_label=label)
        yield delay(f"{drop.name}, at label {label:,}: labels to page", found, *most)


def recovery(runs: int = 100) -> Iterator[Result]:
    once = []
    for drop, lasts, most in ((ABRUPT, 360, 1400), (SMALL, 2 * DAY, 1900), (RARE, 2 * DAY, 40_000)):
        waits = []
        for sample, begins, run in watch_drops(dropped(drop, runs, 5 * DAY, lasts)):
            once += [len(pages) == 1 for pages in run.pages]
            paged = np.array([bool(pages) for pages in run.pages])
            waits += labels_until(sample.labels, begins + lasts, run.resolves)[paged].tolist()
        yield delay(f"{drop.name}, undone: labels to resolve", waits, most)
    yield share_of("Those three: exactly one page", once, 0.99)


def _binary(labels: Floats, recall: Floats, index: int) -> Sample:
    shares = np.array([0.99, 0.01])
    errors = np.stack([np.full(labels.shape, 0.002 / 0.99), 1 - recall], axis=-1)
    return expected(labels, errors, shares).draw(seeded("binary", index), shares)


def binary(months: float = 3, runs: int = 200) -> Iterator[Result]:
    """One event in a hundred is positive; precision and recall are 0.8."""
    healthy = (
        _binary(volume(rng, len(errors), rates), np.full(errors.shape, 0.8), index)
        for index, (rng, rates, errors) in enumerate(groups("binary fleet", months))
    )
    pages = page_count(healthy)
    yield at_most(f"Binary fleet at 1% positives, {months:g} months: pages", pages, 2)

    def halved(index: int) -> tuple[Sample, Ints]:
        rng = seeded("binary drop", index)
        labels = volume(rng, 9 * DAY + WEEK, np.full(GROUP, 10.0))
        begins = rng.integers(8 * DAY, 9 * DAY, GROUP)
        recall = np.where(np.arange(len(labels))[:, None] < begins, 0.8, 0.4)
        return _binary(labels, recall, -1 - index), begins

    cases = watch_drops(map(halved, range(runs // GROUP)))
    found = np.concatenate([labels_until(s.labels, at, run.pages) for s, at, run in cases])
    yield delay("Binary, recall halves: labels to page", found, 9500)
