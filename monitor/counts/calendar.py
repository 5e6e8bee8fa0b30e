"""Hours, days, weeks and months in a time zone, as minutes since the epoch."""

from datetime import datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

import numpy as np

from monitor.arrays import Ints

QUARTER = 15
"""Every zone's hours begin on a multiple of this many minutes."""
# A year inside the dates that Python has, so that no zone or week can leave them.
_FIRST, _LAST = -1_035_000_000, 4_222_000_000


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    """From Monday."""
    MONTH = "month"


_LONGEST = {Period.HOUR: 60, Period.DAY: 26 * 60, Period.WEEK: 8 * 1440, Period.MONTH: 32 * 1440}


def local_time(minute: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(min(max(minute, _FIRST), _LAST) * 60, zone)


def start_of(minute: int, period: Period, zone: ZoneInfo) -> int:
    time = local_time(minute, zone)
    if period == Period.HOUR:
        return minute - time.minute
    days_in = {Period.DAY: 0, Period.WEEK: time.weekday(), Period.MONTH: time.day - 1}[period]
    midnight = time.replace(hour=0, minute=0, second=0, fold=0) - timedelta(days=days_in)
    return int(midnight.timestamp() // 60)


def end_of(minute: int, period: Period, zone: ZoneInfo) -> int:
    """The start of the next."""
    return start_of(start_of(minute, period, zone) + _LONGEST[period], period, zone)


def starts_of(minutes: Ints, period: Period, zone: ZoneInfo) -> Ints:
    quarters, places = np.unique(minutes // QUARTER * QUARTER, return_inverse=True)
    return np.array([start_of(own, period, zone) for own in quarters.tolist()], np.int64)[places]
