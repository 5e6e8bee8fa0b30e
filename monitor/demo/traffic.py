"""The demo's story, as JSON messages in time order.

A day of healthy history ends in three troubles, each of which clears and comes back at intervals:
a pocket of one segment has an outage, a model loses an input feature, and another gets more and
more traffic that is out of distribution. A class that no baseline saw appears along the way.
"""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

import msgspec

from monitor.demo.models import MODELS, Conditions, SimulatedEvent

HISTORY_SECONDS = 25 * 3600
_FULL_RATE_SECONDS = 70 * 60


class _Spell(NamedTuple):
    """A trouble that comes back. Times are minutes from the demo's start."""

    begins: int
    ends: int
    every: int

    def holds(self, minute: float) -> bool:
        phase = (minute - self.begins) % self.every
        return minute >= self.begins and phase < self.ends - self.begins


_OUTAGE = _Spell(-14, 3, every=45)
_LOST_FEATURE = _Spell(-45, 10, every=180)
_UNFAMILIAR_TRICKLE, _UNFAMILIAR_FLOOD = _Spell(-20, 20, every=180), _Spell(5, 20, every=180)


def _conditions(minute: float) -> Conditions:
    now = Conditions(
        degraded=_OUTAGE.holds(minute),
        novel=minute >= -40,
        rollout=minute >= -180,
        feature_lost=_LOST_FEATURE.holds(minute),
    )
    if _UNFAMILIAR_TRICKLE.holds(minute):
        return now._replace(unfamiliar_share=0.6 if _UNFAMILIAR_FLOOD.holds(minute) else 0.15)
    return now


class Traffic:
    """Makes the story's messages on demand. `time` is how far it has got, and never goes back."""

    def __init__(self, start: float, *, history: bool = True) -> None:
        self._start, self._random = start, Random(7)
        self.time = start - HISTORY_SECONDS if history else start
        self._count = 0

    def until(self, end: float) -> Iterator[tuple[float, bytes]]:
        """Each message from where the last call stopped, with its time."""
        while self.time < end:
            begin, self.time = self.time, min(end, self.time + 60)
            yield from sorted(self._between(begin, self.time))

    def _between(self, begin: float, end: float) -> Iterator[tuple[float, bytes]]:
        random, elapsed = self._random, begin - self._start
        conditions = _conditions(elapsed / 60)
        daily_factor = 1 + 0.3 * math.cos(2 * math.pi * elapsed / 86400)
        for name, model in MODELS.items():
            rate = (
                model.per_minute if elapsed > -_FULL_RATE_SECONDS else model.per_minute_in_history
            )
            time = begin
            while (time := time + random.expovariate(rate * daily_factor / 60)) < end:
                self._count += 1
                event: SimulatedEvent = {"id": f"{self._start:.0f}-{self._count}", "model": name}
                event |= {"ts": datetime.fromtimestamp(time, UTC), **model.make(random, conditions)}
                yield time, msgspec.json.encode(event)
