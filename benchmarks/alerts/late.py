"""Labels that come hours or weeks after their predictions, with only `join.horizon` set."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, SHARES, START, seeded
from benchmarks.alerts.labels import Predictions, joined, play
from benchmarks.alerts.life import day_of
from benchmarks.alerts.playback import Playback
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Incident, Kind
from monitor.arrays import Floats
from monitor.counts.calendar import Period
from monitor.view.history import History, Query

RUNS, _MOST = 20, 0.95
OUTAGE_DAYS = 3


def fraud(rng: Generator, days: int, outage: float | None, per_minute: float = 1) -> Predictions:
    """One in ten is positive. F1 is 0.77, and 0.42 for three days from the day `outage`."""
    made = Predictions.of(rng, days, per_minute, [0.9, 0.1])
    is_out = outage is not None and (made.days >= outage) & (made.days < outage + OUTAGE_DAYS)
    misses = np.where(is_out, 0.58, 0.23)
    return made.erring(np.where(made.truth, misses, misses / 9))


def weeks_late(made: Predictions) -> Predictions:
    return made.labeled(made.rng.uniform(30 * DAY, 40 * DAY, len(made)))


def began_on(incident: Incident) -> float:
    return (incident.began - START) / DAY


def daily_f1(playback: Playback) -> Floats:
    periods = History(playback.pipeline.snapshot(), "default", Query(by=Period.DAY)).periods
    return np.array([period["headline_f1"] for period in periods], np.float64)


def recounted_f1(made: Predictions) -> Floats:
    days = made.days.astype(np.int64)
    hits = np.bincount(days, made.truth & made.answers)
    return np.asarray(2 * hits / (2 * hits + np.bincount(days, made.is_wrong)))


def outages() -> Iterator[Result]:
    is_one, waits, is_recount = [], [], []
    for run in range(RUNS):
        rng = seeded("late outage", run)
        made = weeks_late(fraud(rng, 45, outage := rng.uniform(10, 35)))
        playback = play(joined("45d"), made.events())
        pages = playback.incidents(Kind.F1_DROP)
        is_one.append(len(pages) == 1 and abs(began_on(pages[0]) - outage) <= 1)
        waits.append(day_of(pages[0]) - outage - 30 if pages else np.inf)
        is_recount.append(bool(np.allclose(daily_f1(playback)[:45], recounted_f1(made))))
    check = "Three days at 0.42 for 0.77, labels 30 to 40 days late"
    yield share_of(f"{check}: one page, dated within a day", is_one, _MOST)
    yield delay(f"{check}: days from its first label to the page", waits)
    yield share_of(f"{check}: each day of the history equals a recount", is_recount, 1)


def errors_first(made: Predictions, minutes: float, times: float = 10) -> Predictions:
    """Errors are reported after so many minutes on average, and right answers later."""
    return made.labeled(made.rng.exponential(np.where(made.is_wrong, minutes, times * minutes)))


def surging(rng: Generator, days: int, per_minute: float = 2) -> Predictions:
    """A healthy model at 0.9 whose traffic triples in the last third, as a new version begins."""
    made = Predictions.of(rng, days, 3 * per_minute, list(SHARES))
    is_new = made.days >= 2 * days / 3
    kept = is_new | (rng.random(len(made)) < 1 / 3)
    versions = np.where(is_new & (rng.random(len(made)) < 0.5), "v2", "v1")[kept]
    truth = made.truth[kept]
    return Predictions(rng, made.minutes[kept], truth, truth, {"version": versions}).erring(0.1)


_HEALTHY: dict[str, tuple[int, Callable[[Generator], Predictions]]] = {
    "Errors after half an hour, right answers after five": (
        9,
        lambda rng: errors_first(surging(rng, 9, 4), 30),
    ),
    "Errors after a day, right answers after ten": (
        75,
        lambda rng: errors_first(surging(rng, 75, 0.4), DAY),
    ),
    "Errors after five hours, right answers after half an hour": (
        9,
        lambda rng: errors_first(surging(rng, 9, 4), 300, 0.1),
    ),
    "All after 30 to 40 days": (80, lambda rng: weeks_late(fraud(rng, 80, None, 0.6))),
}


def healthy() -> Iterator[Result]:
    for name, (days, make) in _HEALTHY.items():
        paged = 0
        for run in range(RUNS):
            events = make(seeded("late and healthy", name, run)).events(until_day=days)
            floor = {"alerts": {"min_f1": 0.7}}
            paged += bool(play(joined("90d", floor), events).incidents(Kind.F1_DROP))
        yield at_most(f"{name}, healthy, with a floor: runs of {RUNS} that paged", paged, 0)


_DELAYS: dict[str, Callable[[Predictions], Predictions]] = {
    "Labels at once": lambda made: made.labeled(0),
    "Labels within ten minutes": lambda made: made.labeled(made.rng.uniform(0, 10, len(made))),
    "Four in five at once, the rest after days": lambda made: made.labeled(
        made.rng.exponential(3 * DAY, len(made)) * (made.rng.random(len(made)) < 0.2)
    ),
    "Labels after six hours on average": lambda made: made.labeled(
        made.rng.exponential(360, len(made))
    ),
    "Errors after an hour, right answers after ten": lambda made: errors_first(made, 60),
}


def falls() -> Iterator[Result]:
    for name, label in _DELAYS.items():
        waits, is_one = [], []
        for run in range(RUNS):
            made = Predictions.of(seeded("late falls", run), 14, 2, list(SHARES))
            made.erring(np.where((made.days >= 10) & (made.days < 10.5), 0.35, 0.1))
            pages = play(joined("30d"), label(made).events(14)).incidents(Kind.F1_DROP)
            waits.append((day_of(pages[0]) - 10) * DAY if pages else np.inf)
            is_one.append(len(pages) == 1 and abs(began_on(pages[0]) - 10) < 0.25)
        check = f"{name}, half a day at 0.65 for 0.9"
        yield share_of(f"{check}: one page, dated within six hours", is_one, _MOST)
        yield delay(f"{check}: minutes to page", waits)


def late() -> Iterator[Result]:
    yield from outages()
    yield from healthy()
    yield from falls()
