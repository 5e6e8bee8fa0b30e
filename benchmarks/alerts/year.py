"""A year of a healthy model that has a real log's rhythms, and is retrained every week."""

import gc
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.alerts.generator import WEEK, seeded
from benchmarks.alerts.playback import Playback
from benchmarks.alerts.results import Result, at_most
from benchmarks.alerts.streams import drawn_again, without_segments
from monitor.alerts.incidents import Kind
from monitor.arrays import Ints
from monitor.events.columns import Column, Events
from monitor.names import VERSION
from monitor.stored import codec

_LOGS = "flights_busy", "stops_busy", "metro_busy", "stops", "carrier", "beijing", "elec2"
_RUNS, _WEEKS, _PER_MINUTE = 20, 52, 2
_VERSION_SPREAD = 0.01
"""The standard deviation of a version's F1."""


def _f1_per_accuracy(events: Events) -> float:
    """How much faster than its accuracy the log's F1 falls, when answers turn wrong at random."""
    worse = retrained(events, "v", -_VERSION_SPREAD, seeded("slope"))
    before, after = (
        f1_score(truth, answer, labels=["1"] if len({*truth}) == 2 else None, average="macro")
        for truth, answer in ((it.label.tolist(), it.prediction.tolist()) for it in (events, worse))
    )
    return float(before - after) / _VERSION_SPREAD


def retrained(events: Events, version: str, gain: float, rng: np.random.Generator) -> Events:
    """Answers turn right or wrong at random, so that accuracy moves by the gain."""
    truth, answer = np.array(events.label.tolist()), np.array(events.prediction.tolist())
    may_turn = (truth == answer) == (gain < 0)
    turns, answers = (
        may_turn & (rng.random(len(truth)) < abs(gain) / may_turn.mean()),
        answer.copy(),
    )
    answer[turns] = truth[turns]
    while gain < 0 and (still_right := np.flatnonzero(turns & (truth == answer))).size:
        answer[still_right] = rng.choice(answers, len(still_right))
    segments = Column(np.ones((len(events), 1), np.int64), [None, (VERSION, version)])
    return replace(events, prediction=Column.of(answer.tolist()), segments=segments)


def weeks(run: int, *, has_versions: bool = True) -> Iterator[Events]:
    name, rng = _LOGS[run % len(_LOGS)], seeded("year", run)
    log = without_segments(name)
    events = drawn_again(log, _PER_MINUTE, (name, run), _WEEKS)
    spread = _VERSION_SPREAD / _f1_per_accuracy(log)
    ends = events.time.searchsorted(events.time[0] + 60 * WEEK * np.arange(_WEEKS + 1)).tolist()
    for number, week in enumerate(map(slice, ends, ends[1:])):
        yield retrained(events[week], f"v{number * has_versions}", rng.normal(0, spread), rng)


def _sizes(*, has_versions: bool) -> Ints:
    """The bytes of the checkpoint, and of the pipeline's memory, after each quarter."""
    parts, sizes = list(weeks(0, has_versions=has_versions)), []
    tracemalloc.start()
    playback = Playback({})
    for number, events in enumerate(parts, 1):
        playback.play(events).times = events.time[-1:]
        if number % (_WEEKS // 4) == 0:
            checkpoint = len(codec.encode(playback.pipeline.dump()))
            gc.collect()
            sizes.append((checkpoint, tracemalloc.get_traced_memory()[0]))
    tracemalloc.stop()
    return np.transpose(sizes)


def year() -> Iterator[Result]:
    found = np.zeros((_RUNS, 2, 2), np.int64)
    """By run, whether it is after the first week, and whether it is a ticket."""
    for run in range(_RUNS):
        playback = Playback({})
        for events in weeks(run):
            playback.play(events)
        for incident in playback.incidents():
            is_later = incident.opened >= playback.times[0] + 60 * WEEK
            found[run, int(is_later), int(incident.kind != Kind.F1_DROP)] += 1
    check = f"{_RUNS} years of weekly versions"
    yield at_most(f"{check}: pages after the first week, in all", found[:, 1, 0].sum(), 0)
    yield at_most(f"{check}: most tickets after the first week", found[:, 1, 1].max(), 2)
    yield at_most(f"{check}: most tickets, with the first week's", found[:, :, 1].sum(1).max(), 2)
    first_week = "{}; {}".format(*found[:, 0].sum(axis=0))
    yield Result(f"{check}: pages and tickets in the first week", first_week)
    alone, by_week = _sizes(has_versions=False), _sizes(has_versions=True)
    for what, one, many in zip(("checkpoint", "memory"), alone, by_week, strict=True):
        yield Result(f"The {what} after each quarter, in kB", ", ".join(map(str, many // 1000)))
        yield at_most(f"The {what} after a year, over that at half", many[-1] / many[1], 1.1)
        yield at_most("The same, if every version has one name", one[-1] / one[1], 1.1)
