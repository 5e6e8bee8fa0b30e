"""What happens to a model after its first weeks, with default settings."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, seeded
from benchmarks.alerts.life import Life, day_of, events_of
from benchmarks.alerts.playback import Playback
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Kind
from monitor.arrays import Bools, Floats, Ints
from monitor.events.columns import Events

RUNS, _MOST = 20, 0.95
_FALL_ON, _DIPS_FROM, _NIGHTS = 60, 20, 25
_MEAN_LABELS = 2
"""In a minute."""


def _gains_at_once(rng: Generator) -> Life:
    life = Life.of(rng, _FALL_ON + 2, 0.80)
    return life.set_f1(life.days >= 20, 0.93).set_f1(life.days >= _FALL_ON, 0.82)


def _gains_by_version(rng: Generator, every: int) -> Life:
    """The last version before the fall is the first at 0.93."""
    life = Life.of(rng, _FALL_ON + 2, 0.80)
    versions, last = (life.days // every).astype(np.int64), _FALL_ON // every - 1
    for version in range(versions.max() + 1):
        life.set_f1(versions == version, 0.80 + 0.13 * min(version / last, 1))
    life.names["version"] = np.char.add("v", versions.astype(str))
    return life.set_f1(life.days >= _FALL_ON, 0.82)


def _launch_after_a_trial(rng: Generator) -> Life:
    life = Life.of(rng, _FALL_ON + 2, 0.80)
    life.names["version"] = np.where(life.days < 7, "trial", "launch")
    return life.set_f1(life.days >= 7, 0.93).set_f1(life.days >= _FALL_ON, 0.83)


LIVES: dict[str, Callable[[Generator], Life]] = {
    "0.80, then 0.93, then 0.82": _gains_at_once,
    "Weekly versions up to 0.93, then 0.82": lambda rng: _gains_by_version(rng, 7),
    "Daily versions up to 0.93, then 0.82": lambda rng: _gains_by_version(rng, 1),
    "A trial at 0.80, a launch at 0.93, then 0.83": _launch_after_a_trial,
}


def gains() -> Iterator[Result]:
    for name, make in LIVES.items():
        hours, early = [], 0
        for run in range(RUNS):
            found = make(seeded("gains", name, run)).played().incidents()
            early += sum(day_of(incident) <= _FALL_ON for incident in found)
            pages = [day_of(i) - _FALL_ON for i in found if i.kind == Kind.F1_DROP]
            hours.append(24 * min((day for day in pages if day > 0), default=np.inf))
        yield share_of(f"{name}: paged within two days", [wait <= 48 for wait in hours], _MOST)
        yield delay(f"{name}: hours to page", hours)
        yield at_most(f"{name}: incidents before the fall, in all", early, 0)


def nightly_dip(rng: Generator, days: int, start: float = 2) -> Life:
    life = Life.of(rng, days, 0.93)
    return life.set_f1((life.days >= _DIPS_FROM) & life.in_hours(start, start + 2), 0.70)


def dips() -> Iterator[Result]:
    """Each run's dip begins at another time of day, and so with another number of labels."""
    pages, tickets, bad_nights, last = [], [], [], _DIPS_FROM + _NIGHTS
    for run in range(RUNS):
        rng = seeded("dips", run)
        life = nightly_dip(rng, last + 1, start := rng.uniform(0, 22))
        life.set_f1((life.days >= last) & life.in_hours(start, start + 2), 0.30)
        found = life.played().incidents()
        before = [incident.kind for incident in found if day_of(incident) < last + start / 24]
        pages.append(before.count(Kind.F1_DROP))
        tickets.append([kind for kind in before if kind != Kind.F1_DROP] == [Kind.F1_RECURRING])
        hours = [24 * (day_of(i) - last) - start for i in found if i.kind == Kind.F1_DROP]
        bad_nights.append(any(0 < hour <= 2 for hour in hours))
    yield at_most(f"A nightly dip to 0.70: most pages in {_NIGHTS} nights", max(pages), 3)
    yield share_of("The same: one ticket, of the kind `f1_recurring`", tickets, 1)
    yield share_of("Then one night at 0.30: paged during it", bad_nights, _MOST)


def new_market(rng: Generator, macro_f1: float, days: int = 24) -> tuple[Life, Bools]:
    """From day 20, a new region has 4% of the traffic."""
    life = Life.of(rng, days, 0.93)
    is_new = (life.days >= 20) & (rng.random(len(life.days)) < 0.04)
    life.names["region"] = np.where(is_new, "latam", life.names["region"])
    return life.set_f1(is_new, macro_f1), is_new


def weak_segments() -> Iterator[Result]:
    labels, false = [], 0
    for run in range(RUNS):
        life, is_new = new_market(seeded("weak segments", run), 0.45)
        playback = life.played()
        found = playback.incidents(Kind.WEAK_SEGMENT, ("region", "latam"))
        labels.append(is_new[: playback.index(found[0]) + 1].sum() if found else np.inf)
        life, _ = new_market(seeded("sound segments", run), 0.88, days=35)
        false += len(life.played().incidents())
    check = "A new value with 4% of the traffic at 0.45"
    yield share_of(f"{check}: a ticket within 300 labels", [n <= 300 for n in labels], _MOST)
    yield delay(f"{check}: its labels to the ticket", labels)
    yield at_most("A new value at 0.88, against the rest's 0.93: incidents in all", false, 0)


def by_day(rng: Generator, days: int) -> tuple[Floats, Ints]:
    """The minutes and the truth of a binary model whose positives all come from 08:00 to 18:00."""
    minutes = np.sort(rng.uniform(0, days * DAY, _MEAN_LABELS * days * DAY))
    is_day = (minutes / 60 - 8) % 24 < 10
    return minutes, (rng.random(len(minutes)) < 0.5 * is_day).astype(np.int64)


def answered(rng: Generator, minutes: Floats, truth: Ints, error: Floats | float) -> Events:
    is_wrong = rng.random(len(truth)) < error
    return events_of(minutes, {"label": truth, "prediction": truth ^ is_wrong})


def night_alarms(rng: Generator, at_night: float, day: int = 20) -> Playback:
    """From that day's midnight, 30% of the right answers turn wrong."""
    minutes, truth = by_day(rng, day + 2)
    errors = np.where((minutes / 60 - 8) % 24 < 10, 0.08, at_night)
    errors += 0.3 * (1 - errors) * (minutes >= day * DAY)
    return Playback({}).play(answered(rng, minutes, truth, errors))


def stormy(rng: Generator, days: int = 60) -> Playback:
    """Positives are missed more often, and are ten times as common on one afternoon in ten."""
    minutes = np.sort(rng.uniform(0, days * DAY, _MEAN_LABELS * days * DAY))
    is_stormy = (rng.random(days) < 0.1) & (np.arange(days) > 14)
    in_storm = is_stormy[(minutes // DAY).astype(np.int64)] & ((minutes / 60 - 12) % 24 < 6)
    truth = (rng.random(len(minutes)) < np.where(in_storm, 0.6, 0.06)).astype(np.int64)
    return Playback({}).play(answered(rng, minutes, truth, np.where(truth, 0.4, 0.03)))


def mixes() -> Iterator[Result]:
    for at_night in (0, 0.02, 0.08):
        runs = [
            night_alarms(seeded("night alarms", at_night, run), at_night) for run in range(RUNS)
        ]
        pages = [[DAY * (day_of(i) - 20) for i in run.incidents(Kind.F1_DROP)] for run in runs]
        waits = [own[0] if own and own[0] > 0 else np.inf for own in pages]
        check = f"False alarms from midnight, where nights usually have {at_night:.0%}"
        yield share_of(f"{check}: paged within an hour", [wait <= 60 for wait in waits], _MOST)
        yield delay(f"{check}: minutes to page", waits)
        yield at_most(f"{check}: class-mix tickets", sum(map(mix_tickets, runs)), 0)
    runs = [stormy(seeded("storms", run)) for run in range(RUNS)]
    yield at_most("Stormy afternoons: incidents", sum(len(run.incidents()) for run in runs), 0)


def mix_tickets(run: Playback) -> int:
    return sum(
        any(c.alert.name == "class_mix" for c in i.causes) for i in run.incidents(Kind.DRIFT)
    )
