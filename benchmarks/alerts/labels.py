"""Simulated predictions whose labels come apart from them, for the whole pipeline."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, START, sine
from benchmarks.alerts.life import events_of
from benchmarks.alerts.playback import Playback
from monitor.arrays import Bools, Floats, Ints
from monitor.events.columns import Column, Events
from monitor.track.history import HistoryLog
from monitor.track.tracker import Baselines, no_baselines

_AT_ONCE = 15_000


@dataclass
class Predictions:
    """Arrays are by prediction. Classes are numbers, and a binary model's positive one is 1."""

    rng: Generator
    minutes: Floats
    """Since the run began."""
    truth: Ints
    answers: Ints
    names: dict[str, Any] = field(default_factory=dict)
    """The version and the segments, each as an array of text."""
    labels: list[Events] = field(default_factory=list)

    @staticmethod
    def of(rng: Generator, days: int, per_minute: float, shares: list[float]) -> "Predictions":
        """Traffic follows the clock, and every answer is right so far."""
        counts = rng.poisson(per_minute * (1 + sine(rng, days * DAY, 1, DAY)[:, 0] / 2))
        minutes = np.sort(np.arange(days * DAY).repeat(counts) + rng.random(counts.sum()))
        truth = rng.choice(len(shares), len(minutes), p=shares)
        return Predictions(rng, minutes, truth, truth.copy())

    def __len__(self) -> int:
        return len(self.minutes)

    @property
    def days(self) -> Floats:
        return self.minutes / DAY

    @property
    def is_wrong(self) -> Bools:
        return np.asarray(self.answers != self.truth)

    def flipped(self, chance: Floats | float) -> Ints:
        """The truth, with that chance of any other class in its place."""
        size = int(self.truth.max()) + 1
        steps = self.rng.integers(1, size, len(self)) * (self.rng.random(len(self)) < chance)
        return np.asarray((self.truth + steps) % size)

    def erring(self, chance: Floats | float) -> "Predictions":
        self.answers = self.flipped(chance)
        return self

    def labeled(
        self,
        delays: Floats | float,
        labels: Ints | None = None,
        source: str | None = None,
        chosen: Bools | None = None,
    ) -> "Predictions":
        """Adds a label for each one, or each chosen one, after so many minutes."""
        values = self.truth if labels is None else labels
        events = events_of(self.minutes + delays, {"label": values, "prediction": values})
        further = {"label_source": Column.of([source] * len(self))} if source else {}
        events = replace(
            events, id=self._ids(), prediction=Column.empty(len(self)), further=further
        )
        self.labels.append(events if chosen is None else events.where(chosen))
        return self

    def _ids(self) -> Column[str]:
        return Column(np.arange(1, len(self) + 1), [None, *map(str, range(len(self)))])

    def events(self, until_day: float = math.inf) -> Events:
        predicted = events_of(self.minutes, {"prediction": self.answers, **self.names})
        events = Events.concat([replace(predicted, id=self._ids()), *self.labels])
        events = events.where(events.time < (START + until_day * DAY) * 60)
        return events[events.time.argsort(kind="stable")]


def joined(
    horizon: str,
    model: dict[str, Any] | None = None,
    baselines: Baselines = no_baselines,
    **settings: Any,
) -> Playback:
    """It keeps a history."""
    playback = Playback(model or {}, baselines, join={"horizon": horizon}, **settings)
    playback.pipeline.tracker.history = HistoryLog()
    return playback


def play(playback: Playback, events: Events, at_once: int = _AT_ONCE) -> Playback:
    """In batches of whole minutes, as a replay would."""
    minutes = events.time // 60
    cuts = np.unique(minutes.searchsorted(minutes[::at_once])).tolist()
    for start, end in zip(cuts, [*cuts[1:], len(events)], strict=True):
        playback.play(events[start:end].compacted())
    return playback
