"""The real logs with default settings: as they are, shuffled, and with a drop put in."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import seeded
from benchmarks.alerts.playback import LOGS, Event, Playback, played, read_log, six_a_minute
from benchmarks.alerts.results import Result, at_most, delay
from monitor.alerts.incidents import Incident, Kind
from monitor.counts.tally import WHOLE

CHANGES = {"elec2": 5424, "clinc150": 3000, "compas": 6216}
"""The index of the first event after each log's healthy phase."""
_HEALTHY, _FOLLOWED, _STEP = 3000, 5000, 600


def _first(check: str, indexes: Sequence[int], earliest: int, latest: int) -> Result:
    met = bool(indexes) and earliest <= indexes[0] <= latest
    measured = "; then ".join(f"{index:,}" for index in indexes) or "none"
    return Result(check, measured, f"{earliest:,} to {latest:,}", met)


def _indexes(run: Playback, incidents: list[Incident]) -> list[int]:
    return [run.index(incident) for incident in incidents]


def as_they_are() -> Iterator[Result]:
    for name, model in LOGS.items():
        events = read_log(name)
        run, change = played(events, model), CHANGES.get(name, len(events))
        early = sum(index < change for index in _indexes(run, run.incidents()))
        yield at_most(f"{name}, healthy phase: incidents of any kind or segment", early, 0)
        pages = _indexes(run, run.incidents(Kind.F1_DROP, WHOLE))
        if name == "elec2":
            yield _first("elec2: event of the first page", pages, change, 7500)
        elif name == "clinc150":
            yield _first("clinc150: event of the first page", pages, change, 3200)
            new = _indexes(run, run.incidents(Kind.NEW_CLASS))
            yield _first("clinc150: event of the new-class ticket", new, change, 3100)
            run = played([event | {"label": None} for event in events], model)
            unsure = [i for i in run.incidents(Kind.DRIFT) if i.explanation.low_confidence]
            check = "clinc150 without labels: event of the low-confidence ticket"
            yield _first(check, _indexes(run, unsure), change, 3400)
        elif name == "compas":
            later = (f"{i.kind} at {run.index(i):,}" for i in run.incidents())
            yield Result("compas, only positives from 6,216: incidents", "; ".join(later) or "none")


def _count(check: str, runs: list[Playback]) -> Iterator[Result]:
    pages = [page.slice for run in runs for page in run.incidents(Kind.F1_DROP)]
    yield at_most(f"{check}: pages of the model", pages.count(WHOLE), 0)
    yield at_most(f"{check}: pages of its segments", len(pages) - pages.count(WHOLE), 0)


def starts(count: int = 100) -> Iterator[Result]:
    events = Playback(LOGS["elec2"]).decode(read_log("elec2")[: CHANGES["elec2"]])
    runs = [Playback(LOGS["elec2"]).play(events[48 * start :]) for start in range(count)]
    yield from _count(f"elec2's healthy phase from {count} starts a day apart", runs)


def shuffles(count: int = 100) -> Iterator[Result]:
    pages = tickets = 0
    for name, model in LOGS.items():
        events, rng = Playback(model).decode(read_log(name)), seeded("shuffles", name)
        for _ in range(count):
            order = rng.permutation(len(events))
            found = Playback(model).play(events[order], six_a_minute(len(events))).incidents()
            pages += sum(incident.kind == Kind.F1_DROP for incident in found)
            tickets += sum(incident.kind != Kind.F1_DROP for incident in found)
    yield at_most(f"{count} shuffles of each log: pages, segments included", pages, 0)
    yield Result(f"{count} shuffles of each log: tickets", str(tickets))


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _spoiled(rng: Generator, event: Event, chance: float, answers: list[object]) -> Event:
    """Each right answer becomes a wrong one by `chance`."""
    truth, given = _items(event["label"]), list(_items(event["prediction"]))
    for place, answer in enumerate(given):
        if answer in truth and rng.random() < chance:
            while given[place] in truth or given.count(given[place]) > 1:
                given[place] = answers[rng.integers(len(answers))]
    return event | {"prediction": given if isinstance(event["label"], list) else given[0]}


def injected_delays(name: str, events: list[Event], drop: float, runs: int) -> list[float]:
    """Events until the model pages, once its micro F1 falls by `drop`."""
    sides = [(_items(event["label"]), _items(event["prediction"])) for event in events]
    hits = sum(len({*truth} & {*given}) for truth, given in sides)
    chance = drop / (2 * hits / sum(len(truth) + len(given) for truth, given in sides))
    answers = [answer for _, given in sides for answer in given]
    rng, healthy = seeded("injected", name, drop), min(_HEALTHY, len(events)) // 6 * 6
    decoded, times = Playback(LOGS[name]).decode(events), six_a_minute(healthy + _FOLLOWED)
    delays = []
    for _ in range(runs):
        run = Playback(LOGS[name])
        run.play(decoded[rng.permutation(len(events))[:healthy]], times[:healthy])
        while len(run.times) < len(times) and not run.incidents(Kind.F1_DROP):
            due = times[len(run.times) :][:_STEP]
            picked = rng.integers(len(events), size=len(due))
            run.play(run.decode([_spoiled(rng, events[i], chance, answers) for i in picked]), due)
        pages = _indexes(run, run.incidents(Kind.F1_DROP))
        delays.append(pages[0] + 1 - healthy if pages and pages[0] >= healthy else np.inf)
    return delays


def injection(runs: int = 30) -> Iterator[Result]:
    for name in LOGS:
        events = read_log(name)
        models = sorted({event.get("model", "") for event in events})
        each = [[event for event in events if event.get("model", "") == own] for own in models]
        worst = max((injected_delays(name, own, 0.2, runs) for own in each), key=np.median)
        which = f"{name}'s slowest model" if len(models) > 1 else name
        most = 1800 if name == "wnut17" else 600
        yield delay(f"0.20 drop put into {which}: events to page", worst, most)
        which = f"{name}'s first model" if len(models) > 1 else name
        slight = injected_delays(name, each[0], 0.1, runs // 3)
        yield delay(f"0.10 drop put into {which}: events to page", slight)
