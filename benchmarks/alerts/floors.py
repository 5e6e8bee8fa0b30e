"""The user's floors: quiet on the floor, prompt below it, and one incident while F1 hovers."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.fleet import groups, slice_labels
from benchmarks.alerts.generator import (
    DAY,
    WEEK,
    Sample,
    class_f1,
    error_for,
    expected,
    seeded,
    simulate,
    steady,
    volume,
)
from benchmarks.alerts.model import Watched, label_rows, opened_in, subject_of, watched_together
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.detectors.f1_drop import F1Drop
from monitor.alerts.detectors.floors import Floors
from monitor.alerts.driver import judge
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.rates.tables import Rates
from monitor.alerts.rates.watch import Watch
from monitor.arrays import Floats

FLOOR = 0.85


class _NoDrops(F1Drop):
    @property
    def watches(self) -> list[Watch]:
        return []


_FLOORS_ALONE = _NoDrops, Floors


def on_the_floor(months: float = 3) -> Iterator[Result]:
    """Every class, and micro F1, has a floor at exactly its true and steady F1."""
    pages = 0
    for rng, rates, errors in groups("floors", months):
        sample = expected(volume(rng, len(errors), rates), errors[:, :, None]).draw(rng)
        tables, fleet = Rates(), []
        for error in errors[0].tolist():
            of_classes = {str(code): f1 for code, f1 in enumerate(class_f1(error).tolist())}
            # The headline of a set is micro F1.
            floors = {"min_f1": 1 - error, "min_class_f1": of_classes}
            fleet.append(Watched(subject_of(5, task="set", alerts=floors), _FLOORS_ALONE, tables))
        for start in range(0, len(errors), WEEK):
            closed = (
                own.closed(slice_labels(sample, row, start, start + WEEK))
                for row, own in enumerate(fleet)
            )
            judge(
                tables, [(own.alerts, minutes) for own, minutes in zip(fleet, closed, strict=True)]
            )
        pages += sum(len(own.incidents()) for own in fleet)
    yield at_most(
        f"Fleet exactly on its class and micro floors, {months:g} months: pages", pages, 3
    )


def macro_incidents(samples: Iterable[Sample]) -> list[list[Incident]]:
    subject, runs = subject_of(5, alerts={"min_f1": FLOOR}), ((label_rows(own),) for own in samples)
    return [
        own.incidents(Kind.F1_DROP) for own in watched_together(subject, runs, _FLOORS_ALONE, 20)
    ]


def _run(rng: Generator, errors: Floats, rate: float = 10, thrice: bool = False) -> Sample:
    sample = simulate(rng, np.array([rate / (3 if thrice else 1)]), errors)
    return sample.thrice() if thrice else sample


def hovering(rng: Generator, thrice: bool = False) -> Sample:
    """Healthy for a day, then four days of crossing the floor every three hours, then healthy."""
    levels = [0.93] * 8 + [FLOOR - 0.06, FLOOR + 0.01] * 16 + [0.93] * 8
    errors = np.array([error_for(level) for level in levels])
    return _run(rng, errors.repeat(180)[:, None], thrice=thrice)


def macro(runs: int = 20) -> Iterator[Result]:
    rng = seeded("macro floor")
    for name, rate, thrice in (("", 10, False), (", events counted thrice", 10, True)):
        on_it = (_run(rng, steady(WEEK, 1, FLOOR), rate, thrice) for _ in range(runs))
        pages = sum(map(len, macro_incidents(on_it)))
        yield at_most(f"Macro F1 wanders about its floor{name}: pages in {runs} weeks", pages, 1)
        found = macro_incidents(hovering(rng, thrice) for _ in range(runs))
        once = [len(own) == 1 and own[0].resolved is not None for own in found]
        dips = f"Macro F1 dips under it 16 times{name}"
        yield share_of(f"{dips}: no second page", [len(own) <= 1 for own in found], 0.9)
        # Counted thrice, the dips hold too little evidence to be sure of a page at all.
        yield share_of(f"{dips}: one page, one resolve", once, None if thrice else 0.9)
    for below in (0.1, 0.03):
        errors = np.vstack([steady(DAY, 1, 0.93), steady(3 * DAY, 1, FLOOR - below)])
        delays, samples = [], [_run(rng, errors) for _ in range(runs)]
        for sample, incidents in zip(samples, macro_incidents(samples), strict=True):
            ends = [opened_in(incident) + 1 for incident in incidents]
            delays.append(sample.labels[DAY : ends[0]].sum() if ends else np.inf)
        yield delay(f"Macro F1 falls to {below} under its floor: labels to page", delays)
