"""How far each source has got in event time, which is what lets a minute close."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from monitor.arrays import Floats
from monitor.track.model import Clock

SETTLE_SECONDS = 2.0
"""A source at its end that moved this recently may be in the middle of a back-fill."""
AHEAD_SECONDS = 600.0
Key = TypeVar("Key", bound=Hashable)


@dataclass
class _Source:
    reached: float = -math.inf
    last: float | None = None
    moved_at: float = -math.inf
    entered: float | None = None
    """Where it stood before the events since the last flush, if there are any."""


class Sources:
    def __init__(self, jump: float, event_clock: bool) -> None:
        """An event more than `jump` ahead of the one before counts only once another agrees."""
        self._jump, self._event_clock = jump, event_clock
        self._sources: dict[Hashable, _Source] = {}

    def observe(self, key: Hashable, times: Floats, arrival: float) -> None:
        if not len(times):
            return
        source = self._sources.setdefault(key, _Source())
        if source.entered is None:
            source.entered = max(source.reached, float(times[:2].min()))
        if source.last is None:
            # The very first event has only the next to vouch for it.
            source.last = float(times[:2].min())
        before = np.append(source.last, times[:-1])
        trusted = np.where(times - np.maximum(before, source.reached) <= self._jump, times, before)
        # `before` may itself be a stray, but then `times` is the lower of the two.
        reached = float(np.minimum(trusted, times).max())
        source.last = float(times[-1])
        if reached > source.reached:
            source.reached, source.moved_at = reached, arrival

    def reach(self, key: Hashable, time: float, arrival: float) -> None:
        """For a source whose progress is known without looking at its events."""
        source = self._sources.setdefault(key, _Source())
        if source.entered is None:
            source.entered = source.reached
        if time > source.reached:
            source.reached, source.moved_at = time, arrival

    def reached(self, key: Hashable) -> float:
        return self._sources.get(key, _Source()).reached

    def clock(self, arrival: float, at_end: Mapping[Hashable, bool]) -> Clock:
        """The clock for the events observed since the last call. `at_end` has every source."""
        latest = max((source.reached for source in self._sources.values()), default=-math.inf)
        now = latest if self._event_clock else arrival
        position = min(
            (self._position(key, end, arrival) for key, end in at_end.items()), default=now
        )
        position = min(position, now)
        entered = [s.entered for s in self._sources.values() if s.entered is not None]
        for source in self._sources.values():
            source.entered = None
        return Clock(now, position, min([position, *entered]))

    def ahead(self, keys: Collection[Key]) -> set[Key]:
        """Those to pause, so that what waits for the slowest of them stays small."""
        reached = {key: self._sources.get(key, _Source()).reached for key in keys}
        slowest = min(reached.values(), default=0)
        return {key for key in keys if reached[key] > slowest + AHEAD_SECONDS}

    def _position(self, key: Hashable, at_end: bool, arrival: float) -> float:
        source = self._sources.get(key) or _Source()
        return (
            math.inf if at_end and arrival - source.moved_at >= SETTLE_SECONDS else source.reached
        )
