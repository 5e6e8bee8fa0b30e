"""Months of one simulated model's events, for the whole pipeline."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, SHARES, START, error_for, sine, wander
from benchmarks.alerts.playback import Event, Playback
from monitor.alerts.incidents import Incident
from monitor.arrays import Bools, Floats, Ints
from monitor.events.columns import Events

REGIONS = {"eu": 0.5, "us": 0.35, "apac": 0.15}
_FIELDS = "label", "prediction", "version"


@dataclass
class Life:
    """It has the standard five classes, and one to three labels a minute. Arrays are by event."""

    rng: Generator
    minutes: Floats
    """Since the run began."""
    truth: Ints
    errors: Floats
    """The chance of a wrong answer."""
    swing: Floats
    """What a healthy model's rhythms and noise add to that."""
    names: dict[str, Any] = field(default_factory=dict)
    """The version and the segments, each as an array of text."""

    @staticmethod
    def of(rng: Generator, days: int, macro_f1: float, per_minute: float = 2) -> "Life":
        counts = rng.poisson(per_minute * (1 + sine(rng, days * DAY, 1, DAY)[:, 0] / 2))
        whole = np.arange(days * DAY).repeat(counts)
        return Life(
            rng,
            minutes=np.sort(whole + rng.random(len(whole))),
            truth=rng.choice(len(SHARES), len(whole), p=SHARES),
            errors=np.full(len(whole), error_for(macro_f1)),
            swing=wander(rng, days * DAY, 1)[whole, 0],
            names={"region": rng.choice(list(REGIONS), len(whole), p=list(REGIONS.values()))},
        )

    @property
    def days(self) -> Floats:
        return self.minutes / DAY

    def in_hours(self, start: float, end: float) -> Bools:
        return np.asarray((self.minutes / 60 - start) % 24 < end - start)

    def set_f1(self, where: Bools, macro_f1: float) -> "Life":
        self.errors[where] = error_for(macro_f1)
        return self

    def events(self) -> Events:
        answers, size = self.truth.copy(), len(SHARES)
        is_wrong = self.rng.random(len(answers)) < self.errors + self.swing
        while len(again := np.flatnonzero(is_wrong & (answers == self.truth))):
            answers[again] = self.rng.choice(size, len(again), p=SHARES)
        return events_of(self.minutes, {"label": self.truth, "prediction": answers, **self.names})

    def played(self) -> Playback:
        return Playback({}).play(self.events())


def events_of(minutes: Floats, columns: dict[str, Any]) -> Events:
    """Each distinct event is decoded once. A column that is no field of an event is a segment."""
    kinds = np.zeros(len(minutes), np.int64)
    for column in columns.values():
        values, codes = np.unique(column, return_inverse=True)
        kinds = kinds * len(values) + codes
    _, firsts, places = np.unique(kinds, return_index=True, return_inverse=True)

    def event(row: int) -> Event:
        segments = {name: column[row].item() for name, column in columns.items()}
        fields = {name: segments.pop(name) for name in _FIELDS if name in segments}
        return fields | {"segments": segments}

    decoded = Playback({}).decode([event(row) for row in firsts.tolist()])
    return replace(decoded[places], time=(START + minutes) * 60)


def day_of(incident: Incident) -> float:
    """When it opened, since the run began."""
    return (incident.opened / 60 - START) / DAY
