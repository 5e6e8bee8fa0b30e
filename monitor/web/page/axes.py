"""Round marks for chart axes. A mark's position is a percentage of the plot's width or height."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from monitor.web.page.formats import utc

_DAY = 1440
_MINUTE_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 1200, 24000)
_MOST_TIMES = 7


class Tick(NamedTuple):
    """A mark on an axis."""

    at: float
    text: str


class Axis(NamedTuple):
    """The values at 0% and at 100% of the plot."""

    low: float
    high: float

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def clamped(self, value: float) -> float:
        return min(max(self.at(value), 0), 100)


def score_axis(values: list[float]) -> tuple[Axis, list[Tick]]:
    """Top to bottom, with room around the values so that noise does not look like a cliff."""
    least, most = max(min(values) - 0.04, 0), min(max(values) + 0.04, 1)
    step = next(step for step in (0.05, 0.1, 0.2, 0.25) if most - least <= 4 * step)
    first, last = math.floor(least / step), math.ceil(most / step)
    axis = Axis(last * step, first * step)
    return axis, [Tick(axis.at(i * step), f"{i * step:.2f}") for i in range(first, last + 1)]


def time_ticks(axis: Axis, zone: tzinfo = UTC) -> list[Tick]:
    """For an axis in minutes since the epoch. The marks are round on the zone's clocks."""
    first, last = (utc(end * 60).astimezone(zone) for end in axis)
    length = axis.high - axis.low
    step = next((step for step in _MINUTE_STEPS if length <= _MOST_TIMES * step), None)
    if step is None:
        marks = [(start, f"{start:%b %Y}") for start in _months(first, last)]
    else:
        times = _round_times(first, last, timedelta(minutes=step))
        marks = [(at, f"{at:%H:%M}" if at.hour or at.minute else f"{at:%d %b}") for at in times]
    return [Tick(axis.at(at.timestamp() / 60), text) for at, text in marks]


def _round_times(first: datetime, last: datetime, step: timedelta) -> list[datetime]:
    epoch = datetime(1970, 1, 1, tzinfo=first.tzinfo)
    steps = range(math.ceil((first - epoch) / step), (last - epoch) // step + 1)
    return [epoch + count * step for count in steps]


def _months(first: datetime, last: datetime) -> list[datetime]:
    low, high = (time.year * 12 + time.month - 1 for time in (first, last))
    step = next(step for step in _MONTH_STEPS if high - low <= _MOST_TIMES * step)
    months = range((low // step + 1) * step, high + 1, step)
    return [datetime(month // 12, month % 12 + 1, 1, tzinfo=first.tzinfo) for month in months]
