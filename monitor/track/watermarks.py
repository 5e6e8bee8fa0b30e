"""How far each source has got in event time, which is what lets a minute close.

A source's progress never goes back, and one stray date cannot move it: an event far ahead counts
only once the next agrees. The watermark is the progress of the slowest source, and is never past
the clock. A source that has settled at its end holds nobody back, and one that names its models
holds only those. Nothing here is saved.
"""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from monitor.arrays import Floats
from monitor.track.event_time import Clock

SETTLE_SECONDS = 2.0
"""A source at its end that gained on the clock this recently may be halfway through a back-fill."""
_GAIN_SECONDS = 10.0
AHEAD_SECONDS = 600.0
KeyT = TypeVar("KeyT", bound=Hashable)


@dataclass
class _SourceProgress:
    """What is known of one partition, or of one other source of events."""

    reached: float = -math.inf
    """The latest event time that can be trusted."""
    last_event: float | None = None
    """The time of its most recent event, trusted or not."""
    gained_at: float = -math.inf
    """When it last gained on the clock."""
    skew: float = -math.inf
    """How far it was ahead of the clock when it last gained on it, or the least since."""
    before_flush: float | None = None
    """Where it stood before the events since the last flush, if there are any."""

    def move(self, time: float, arrival: float) -> None:
        if time <= self.reached:
            return
        self.reached, skew = time, time - arrival
        if skew > self.skew + _GAIN_SECONDS:
            self.skew, self.gained_at = skew, arrival
        self.skew = min(self.skew, skew)


class Watermarks:
    """Follows every source, and makes a `Clock` of them at each flush."""

    def __init__(self, jump: float, event_clock: bool, resumed: float = -math.inf) -> None:
        """An event more than `jump` ahead of the one before counts only once another agrees."""
        self.jump, self._event_clock, self._resumed = jump, event_clock, resumed
        self._sources: dict[Hashable, _SourceProgress] = {}
        self.models: dict[Hashable, Collection[str]] = {}
        """Of the sources that have said whose events they bring."""

    def observe(self, key: Hashable, times: Floats, arrival: float) -> None:
        if not len(times):
            return
        source = self._sources.setdefault(key, _SourceProgress())
        if source.before_flush is None:
            source.before_flush = max(source.reached, float(times[:2].min()))
        if source.last_event is None:
            # A first event has the next to vouch for it or, coming alone, the clock so far.
            source.last_event, latest = float(times[:2].min()), self._latest()
            if len(times) == 1 and self._event_clock and math.isfinite(latest):
                source.last_event = min(source.last_event, latest)
        before = np.append(source.last_event, times[:-1])
        trusted = np.where(times - np.maximum(before, source.reached) <= self.jump, times, before)
        # `before` may itself be a stray, but then `times` is the lower of the two.
        reached = float(np.minimum(trusted, times).max())
        source.last_event = float(times[-1])
        source.move(reached, arrival)

    def reach(self, key: Hashable, time: float, arrival: float) -> None:
        """For a source whose progress is known without looking at its events."""
        source = self._sources.setdefault(key, _SourceProgress())
        if source.before_flush is None:
            source.before_flush = source.reached
        source.move(time, arrival)

    def put_back(self, time: float) -> None:
        """For a clock that was ahead."""
        self._resumed = min(self._resumed, time)
        for key, source in self._sources.items():
            self._sources[key] = _SourceProgress(min(source.reached, time))

    def reached(self, key: Hashable) -> float:
        return self._sources.get(key, _SourceProgress()).reached

    def has_settled(self, key: Hashable, arrival: float) -> bool:
        """Whether a source that is at its end holds nobody back."""
        return self._watermark(key, True, arrival) == math.inf

    def clock(self, arrival: float, at_end: Mapping[Hashable, bool]) -> Clock:
        """The clock for the events observed since the last call. `at_end` has every source."""
        now = self._latest() if self._event_clock else arrival
        marks = {key: self._watermark(key, ended, arrival) for key, ended in at_end.items()}
        watermark = min([now, *marks.values()])
        previous_watermark = watermark
        for source in self._sources.values():
            if source.before_flush is not None:
                previous_watermark = min(previous_watermark, source.before_flush)
            source.before_flush = None
        return Clock(now, watermark, previous_watermark, leads=self._leads(marks, now, watermark))

    def _leads(
        self, marks: Mapping[Hashable, float], now: float, watermark: float
    ) -> dict[str | None, float]:
        named = marks.keys() & self.models.keys()
        if not named or not math.isfinite(watermark):
            return {}
        shared = min([now, *(marks[key] for key in marks.keys() - named)])
        reached: dict[str | None, float] = {None: shared}
        for key in named:
            for model in self.models[key]:
                reached[model] = min(reached.get(model, shared), marks[key])
        return {model: time - watermark for model, time in reached.items()}

    def ahead(self, keys: Collection[KeyT]) -> set[KeyT]:
        """Those to pause, so that what waits for the slowest of them stays small."""
        reached = {key: self.reached(key) for key in keys}
        slowest = min(reached.values(), default=0)
        return {key for key in keys if reached[key] > slowest + AHEAD_SECONDS}

    def _latest(self) -> float:
        return max([self._resumed, *(source.reached for source in self._sources.values())])

    def _watermark(self, key: Hashable, at_end: bool, arrival: float) -> float:
        source = self._sources.get(key) or _SourceProgress()
        if at_end and arrival - source.gained_at >= SETTLE_SECONDS:
            return math.inf
        return source.reached
