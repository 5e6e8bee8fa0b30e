"""Long real logs through the whole pipeline, with default settings and in their own order."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from benchmarks.alerts.generator import DAY, START, WEEK, seeded
from benchmarks.alerts.playback import Event, Playback, read_log
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Incident, Kind
from monitor.events.columns import Column, Events

_RHYTHMS = {"flights_busy": (1, 0), "stops_busy": (1, 0), "metro_busy": (8, 5)}
"""The most pages in the first week, and after it."""
_DROP, _SOON = 0.10, 42
_HEALTHY_DAYS = {"stops": (35, 85), "carrier": (7, 14), "beijing": (150, 1200), "elec2": (45, 70)}
"""When a drop may begin: once there is a baseline, and well before the log's own first incident."""
_REDRAWN = "stops", "carrier", "beijing", "elec2"
_ABOUT_F1 = Kind.F1_DROP, Kind.F1_DECAY


def _events(name: str) -> Events:
    return Playback({}).decode(_log(name))


def _log(name: str) -> list[Event]:
    return read_log(name if name == "elec2" else f"streams/{name}")


def without_segments(name: str) -> Events:
    return Playback({}).decode([event | {"segments": {}} for event in _log(name)])


def _opened(incidents: list[Incident], *kinds: Kind) -> list[float]:
    return [incident.opened for incident in incidents if incident.kind in kinds]


def _tickets(incidents: list[Incident]) -> list[float]:
    return [incident.opened for incident in incidents if incident.kind != Kind.F1_DROP]


def _first(check: str, times: list[float], earliest: str, latest: str) -> Result:
    dates = [datetime.fromtimestamp(time, UTC).date().isoformat() for time in times]
    met = bool(dates) and earliest <= dates[0] <= latest
    return Result(check, "; then ".join(dates) or "none", f"{earliest} to {latest}", met)


def rhythms() -> Iterator[Result]:
    for name, (most_early, most_later) in _RHYTHMS.items():
        events = _events(name)
        week_ends = events.time[0] // 86400 * 86400 + 60 * WEEK
        incidents = Playback({}).play(events).incidents()
        pages, tickets = _opened(incidents, Kind.F1_DROP), _tickets(incidents)
        early, early_tickets = (sum(time < week_ends for time in own) for own in (pages, tickets))
        yield at_most(f"{name}: pages in the first week", early, most_early)
        yield at_most(f"{name}: pages after day 7", len(pages) - early, most_later)
        yield Result(f"{name}: tickets in the first week", str(early_tickets))
        yield at_most(f"{name}: tickets after day 7", len(tickets) - early_tickets, 1)

        # From the second Sunday on, everything happens an hour earlier or later by UTC.
        change, later = week_ends + 60 * 6 * DAY, 0
        for hour in (-3600, 3600):
            times = np.where(events.time < change, events.time, events.time + hour)
            order = np.argsort(times, kind="stable")
            moved = Playback({}).play(events[order], times[order]).incidents()
            later += sum(time > change for time in _opened(moved, Kind.F1_DROP))
        yield Result(f"{name}: pages after the clocks go forward, and back", str(later))


def drawn_again(events: Events, per_minute: int, name: object, weeks: int = 4) -> Events:
    """Weeks of the log's own events, each in its own hour of the week, on a shifted clock."""
    rng, count = seeded("redrawn", name, per_minute), per_minute * weeks * WEEK
    drawn = rng.integers(len(events.time), size=count)
    in_week = (events.time[drawn] // 3600 * 3600 + rng.uniform(0, 3600, count)) % (60 * WEEK)
    first = 60 * (START + rng.integers(WEEK))
    times = first + in_week + 60 * WEEK * rng.integers(weeks, size=count)
    order = np.argsort(times)
    return replace(events[drawn[order]], time=times[order])


def redrawn() -> Iterator[Result]:
    """More real rhythms, in which every incident is false."""
    for per_minute in (1, 5, 20):
        early = pages = tickets = 0
        for name in _REDRAWN:
            events = drawn_again(without_segments(name), per_minute, name)
            incidents, week_ends = Playback({}).play(events).incidents(), events.time[0] + 60 * WEEK
            early += sum(time < week_ends for time in _opened(incidents, Kind.F1_DROP))
            pages += sum(time >= week_ends for time in _opened(incidents, Kind.F1_DROP))
            tickets += sum(time >= week_ends for time in _tickets(incidents))
        check = f"{len(_REDRAWN)} logs at {per_minute} a minute"
        yield Result(
            f"{check}: pages in week 1; pages and tickets after it", f"{early}; {pages}, {tickets}"
        )


def changes() -> Iterator[Result]:
    stops = _opened(Playback({}).play(_events("stops")).incidents(), *_ABOUT_F1)
    yield _first("stops: first page or decay", stops, "2017-10-01", "2017-10-31")

    carrier = Playback({}).play(_events("carrier")).incidents()
    yield _first(
        "carrier: first page or decay", _opened(carrier, *_ABOUT_F1), "2013-02-01", "2013-03-01"
    )
    yield at_most("carrier: pages", len(_opened(carrier, Kind.F1_DROP)), 1)

    beijing = Playback({}).play(_events("beijing")).incidents()
    yield at_most("beijing: pages and decays", len(_opened(beijing, *_ABOUT_F1)), 0)

    occupancy = Playback({}).play(_events("occupancy")).incidents()
    yield at_most("occupancy: tickets", len(_tickets(occupancy)), 2)
    yield _first(
        "occupancy: first page", _opened(occupancy, Kind.F1_DROP), "2015-02-17", "2015-02-18"
    )


def _spoiled(events: Events, begin: int, name: str) -> Events:
    """From `begin` on, right answers turn wrong at random, so that accuracy falls by the drop."""
    truth, answer = np.array(events.label.tolist()), np.array(events.prediction.tolist())
    rng, is_right = seeded("real drop", name, begin), truth == answer
    turns = is_right & (rng.random(len(truth)) < _DROP / is_right.mean())
    turns[:begin], answers = False, answer.copy()
    while (still_right := np.flatnonzero(turns & (truth == answer))).size:
        answer[still_right] = rng.choice(answers, len(still_right))
    return replace(events, prediction=Column.of(answer.tolist()))


def drops(runs: int = 10) -> Iterator[Result]:
    """A drop counts as caught only if that comes before anything that the untouched log opens."""
    waits = []
    for name, days in _HEALTHY_DAYS.items():
        events, delays = _events(name), []
        own = _opened(Playback({}).play(events).incidents(), *_ABOUT_F1)
        for day in np.linspace(*days, runs).tolist():
            begins = events.time[0] + 86400 * day
            ends = min((time for time in own if time > begins), default=np.inf)
            begin, end = events.time.searchsorted([begins, ends - 60])
            run = Playback({}).play(_spoiled(events[:end], begin, name))
            found = [i for i in run.incidents() if i.kind in _ABOUT_F1 and i.opened > begins]
            delays.append(run.index(found[0]) + 1 - begin if found else np.inf)
            waits.append((found[0].opened - begins) / 86400 if found else np.inf)
        yield delay(f"{_DROP:.2f} drop put into {name}: labels to page or decay", delays)
    yield share_of("Those drops: caught", np.isfinite(waits).tolist(), 0.9)
    yield share_of(
        f"Those drops: caught within {_SOON} days", [wait <= _SOON for wait in waits], 0.85
    )
