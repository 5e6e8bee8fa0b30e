"""Steps: closed minutes, gathered until they hold enough to be worth a look.

Where a step ends depends on the events alone, and never on the evidence or on how the events were
batched. Every count is in exactly one step, and a step has the time of its last minute.

If a thin model stops in the middle of a step, its last error is not judged until labels come again.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.counts import cells
from monitor.counts.sparse import NO_COUNTS, NO_PILE, Counts, MinuteCounts, Pile


class Source(StrEnum):
    """The three kinds of counts, whose minutes close at their own times."""

    LABELS = "labels"
    TRAFFIC = "traffic"
    """All predictions, whether or not they have a label."""
    FEATURES = "features"


class Pace(NamedTuple):
    """When a step ends. By default it is with every minute that has events."""

    events: float = 0
    """With the minute that brings it to this many,"""
    minutes: int = 1
    """provided that it has this many minutes."""
    errors: float = math.inf
    """Or with the minute that brings it to this many."""
    patience: int | None = None
    """Or with the first minute of a new period of this length, such as a half hour."""
    period: int | None = None
    """Or else only once a whole period of this length is over, such as a day."""
    ungathered: int = 0
    """The first so many steps are a minute each."""


class Step(msgspec.Struct):
    first_minute: int
    minute: int
    """Its last."""
    judged: int
    """The minute after which it is judged: its last, or the first of the next whole period."""
    events: int
    length: int
    """How many minutes it has."""
    gathered: MinuteCounts = NO_COUNTS
    """The counts of several steps, of which it has `start:stop`."""
    start: int = 0
    stop: int = 0

    @property
    def by_minute(self) -> MinuteCounts:
        return self.gathered[self.start : self.stop]

    @property
    def counts(self) -> Counts:
        return self.by_minute.counts()


@dataclass
class Gatherer:
    """Holds the minutes of the step that has not ended yet."""

    held: MinuteCounts = NO_COUNTS
    pile: Pile = NO_PILE
    """More of them, which have not been added up."""
    first_minute: int = 0
    last_minute: int = 0
    events: int = 0
    errors: float = 0.0
    length: int = 0
    ended: int = 0
    """The last minute of the step before."""
    steps: int = 0
    """How many have ended."""

    def cut(
        self, minutes: Iterable[int], events: Iterable[int], errors: Iterable[float], pace: Pace
    ) -> list[Step]:
        """The steps that these minutes end, which have no counts yet."""
        steps, (most_events, fewest_minutes, most_errors, patience, period, ungathered) = [], pace
        for minute, new_events, new_errors in zip(minutes, events, errors, strict=False):
            is_next = period and self.length and minute // period != self.last_minute // period
            if is_next and self.events >= most_events:
                steps.append(self._end(minute))
            if not self.length:
                self.first_minute = minute
            self.last_minute = minute
            self.events += new_events
            self.errors += new_errors
            self.length += 1
            if not period and (
                (self.events >= most_events and self.length >= fewest_minutes)
                or self.errors >= most_errors
                or self.steps < ungathered
                or (patience and minute // patience != self.ended // patience)
            ):
                steps.append(self._end(minute))
        return steps

    def _end(self, judged: int) -> Step:
        step = Step(self.first_minute, self.last_minute, judged, self.events, self.length)
        self.ended, self.events, self.errors, self.length = self.last_minute, 0, 0.0, 0
        self.steps += 1
        return step

    def take(self, counts: MinuteCounts, steps: Sequence[Step], pace: Pace) -> MinuteCounts:
        """The counts of these steps, from these and from those that it holds. It holds the rest."""
        if not steps:
            self.pile += counts
            if self.pile.outweighs(len(self.held)):
                self.held, self.pile = _merged(self.all_held(), pace.period or 1), NO_PILE
            return NO_COUNTS
        held, is_due = self.all_held(), counts.minutes <= steps[-1].minute
        self.held, self.pile = counts.where(~is_due), NO_PILE
        if len(held):
            # Time goes back when history is filled in after a few test events.
            held = held.moved_to(np.minimum(held.minutes, steps[0].minute))
        return MinuteCounts.concat([held, counts.where(is_due)])

    def gather(
        self, counts: MinuteCounts, minutes: list[int], events: list[int], pace: Pace
    ) -> list[Step]:
        """The steps that these minutes end, with their counts. Those must be in order of minute."""
        steps = self.cut(minutes, events, repeat(0), pace)
        gathered, start = self.take(counts, steps, pace), 0
        stops = gathered.minutes.searchsorted([step.minute for step in steps], "right")
        for step, stop in zip(steps, stops.tolist(), strict=True):
            step.gathered, step.start, step.stop, start = gathered, start, stop, stop
        return steps

    def drop(self) -> None:
        """The step begins again, with the next minute."""
        self.held, self.pile = NO_COUNTS, NO_PILE
        self.events, self.errors, self.length = 0, 0.0, 0

    def change(self, changed: Callable[[MinuteCounts], MinuteCounts]) -> None:
        self.held, self.pile = changed(self.all_held()), NO_PILE

    def all_held(self) -> MinuteCounts:
        return MinuteCounts.concat([self.held, self.pile.counts()])


def _merged(counts: MinuteCounts, period: int) -> MinuteCounts:
    """By period, so that they take little room. The whole model's counts keep their hours."""
    grain = np.where(counts.keys <= cells.WITHIN_SLICE, min(period, 60), period)
    return counts.moved_to(counts.minutes // grain * grain).summed()
