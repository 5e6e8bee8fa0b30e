"""The one owner of event time: it says where windows end and which minutes have closed.

`now` goes back only when the tracker puts it back, since expired buckets would return as empty
ones. A model's labels trail its traffic by its maturity. A minute closes once the watermark has
passed its end by `grace`. Nothing else in the tracker does arithmetic on these times.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from monitor.arrays import Numbers
from monitor.settings import Settings

FOREVER = 1e15
"""Further from the epoch than any time that an event can have."""
_YEAR_1971, _YEAR_2000 = 365 * 1440, 10_957 * 1440


class Clock(NamedTuple):
    """What the sources say of the time at one flush, in seconds since the epoch."""

    now: float
    watermark: float
    """Every source has delivered its events up to here."""
    previous_watermark: float
    """Where the sources stood before this flush's events, against which their age is judged."""
    shown_at: float = -math.inf
    """A later time of day that nothing has borne out yet. Only snapshots go by it."""
    leads: Mapping[str | None, float] = {}
    """How far each model's own watermark is ahead, since a source that is behind has only other
    models' events. Models that are not named are under None."""

    def certain_until(self, time: float) -> "Clock":
        watermarks = min(self.watermark, time), min(self.previous_watermark, time)
        return Clock(min(self.now, time), *watermarks, shown_at=self.now)


class Cutoffs(NamedTuple):
    """A clock, as it applies to traffic or to labels."""

    window_end: float
    closed_before: int
    """Earlier minutes are complete, and can go to the detectors."""
    previous_watermark: float


class ClockTick(NamedTuple):
    """One move of event time."""

    traffic: Cutoffs
    labels: Cutoffs
    label_lag: int
    """In whole minutes, so that labels and traffic close together."""
    horizon: int
    """The join's, in minutes, or 0."""
    is_new_minute: bool
    """Unless a cutoff has passed a whole minute, a model with no new events stays as it is."""


class _Trail(NamedTuple):
    """By how many minutes a model's detectors are behind its traffic, and seconds its windows."""

    detectors: int
    windows: float
    waits_for_expiry: bool
    horizon: int


def _trail(settings: Settings, model: str | None) -> _Trail:
    lag, join = settings.label_lag_of(model), settings.join_of(model)
    # Assumed labels exist only for minutes that have wholly expired.
    assumes = join is not None and join.assume_label is not None
    horizon = math.ceil(join.horizon / 60) if join else 0
    return _Trail(math.ceil(lag / 60), lag + 60 if assumes else lag, assumes, horizon)


class EventTime:
    """Turns the sources' clock into the cutoffs for traffic and for each model's labels."""

    def __init__(self, settings: Settings, now: float = -math.inf) -> None:
        self.now, self.shown_at, self._grace = now, now, settings.grace
        self._trails = {name: _trail(settings, name) for name in (None, *settings.models)}
        self._ticks: dict[tuple[_Trail, str | None], ClockTick] = {}
        """By trail, and by model where it has a watermark of its own."""

    @property
    def traffic_window_end(self) -> float:
        return _bounded(self.now)

    def label_window_end(self, model: str) -> float:
        return _bounded(self.now - self._trail_of(model).windows)

    def advance(self, clock: Clock) -> bool:
        """Returns whether any cutoff has passed a whole minute."""
        self.now = max(self.now, clock.now)
        self.shown_at = max(self.now, clock.shown_at)
        every = {(self._trail_of(model), model) for model in clock.leads}
        every |= {(trail, None) for trail in self._trails.values()}
        before = self._ticks if self._ticks.keys() == every else {}
        self._ticks = {}
        for trail, model in every:
            # The join expires ids by the slowest source, whatever their model.
            lead = 0 if trail.waits_for_expiry else clock.leads.get(model, 0)
            ahead = clock._replace(watermark=clock.watermark + lead)
            traffic = self._cutoffs(self.traffic_window_end, ahead, 0)
            labels = self._cutoffs(_bounded(self.now - trail.windows), ahead, 60 * trail.detectors)
            last = before.get((trail, model))
            is_new = not last or _minutes(last.traffic, last.labels) != _minutes(traffic, labels)
            tick = ClockTick(traffic, labels, trail.detectors, trail.horizon, is_new)
            self._ticks[trail, model] = tick
        return any(tick.is_new_minute for tick in self._ticks.values())

    def tick(self, model: str) -> ClockTick:
        """The last move, as it applies to one model."""
        trail = self._trail_of(model)
        return self._ticks.get((trail, model)) or self._ticks[trail, None]

    def _trail_of(self, model: str | None) -> _Trail:
        return self._trails.get(model, self._trails[None])

    def _cutoffs(self, window_end: float, clock: Clock, lag: float) -> Cutoffs:
        closed_before = int(_bounded(clock.watermark - self._grace - lag) // 60)
        return Cutoffs(window_end, closed_before, _bounded(clock.previous_watermark - lag))


def _minutes(*cutoffs: Cutoffs) -> list[tuple[float, int]]:
    return [(cutoff.window_end // 60, cutoff.closed_before) for cutoff in cutoffs]


def earliest_minute(minutes: Numbers) -> int:
    """Among this century's times, one before 1971 is a clock that was never set, or a zero."""
    first = int(minutes.min())
    if first < _YEAR_1971 and minutes.max() > _YEAR_2000:
        return int(minutes[minutes >= _YEAR_1971].min())
    return first


def _bounded(time: float) -> float:
    """Before the first event the times are infinite, and those have no minute."""
    return min(max(time, -FOREVER), FOREVER)
