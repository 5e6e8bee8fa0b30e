"""Numbers and times as the page writes them. Undefined is a dash, never 0."""

import math
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from itertools import pairwise, takewhile
from operator import eq

from monitor.events.times import iso
from monitor.metrics.metric import NumberFormat

UNDEFINED = "\N{EN DASH}"
_FINEST_PERCENT = 5
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def score(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}f}"


def signed(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:+z.3f}".replace("-", "\N{MINUS SIGN}")


def percent(value: float | None, digits: int = 1) -> str:
    """With more digits where a few events would otherwise read as none, or most as all."""
    if value is None:
        return UNDEFINED
    for places in range(digits, _FINEST_PERCENT + 1):
        if round(100 * value, places) not in (0, 100):
            return f"{value:.{places}%}"
    return f"{value:.{digits}%}"


def count(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}"


def significant(value: float | None, digits: int = 3) -> str:
    """So many digits, and as many more of what a probability lacks to be 1."""
    if value is None:
        return UNDEFINED
    nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.{digits + nines}g}"


def beside_limit(value: float | None, limit: float) -> str:
    """With as many digits as tell the two apart."""
    digits = (places for places in range(3, 9) if score(value, places) != score(limit, places))
    return score(value, next(digits, 3))


def shortened(names: list[str], most: int) -> dict[str, str]:
    """Each in about so many letters, which include the place where it differs from the others."""
    found = {}
    for name in names:
        shared = max((_letters_shared(name, other) for other in names if other != name), default=0)
        start = min(shared - most // 3, len(name) - most) if shared > most * 2 // 3 else 0
        start, end = max(start, 0), max(start, 0) + most
        found[name] = f"{'…' * (start > 0)}{name[start:end]}{'…' * (end < len(name))}"
    return found


def _letters_shared(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(eq, one, other))))


def rough(value: float | None) -> str:
    """Two digits, which is all that a feature's bins tell."""
    return UNDEFINED if value is None else f"{float(f'{value:.2g}'):,.10g}"


_WRITERS: dict[NumberFormat, Callable[[float | None], str]] = {
    NumberFormat.SCORE: score,
    NumberFormat.PERCENT: percent,
    NumberFormat.COUNT: count,
    NumberFormat.SIGNIFICANT: significant,
}


def written(value: float | list[float] | None, form: NumberFormat) -> str:
    """A metric's value, or the two ends of its interval, in the format that it declares."""
    if isinstance(value, list):
        return " to ".join(map(_WRITERS[form], value))
    return _WRITERS[form](value)


def interval(ends: list[float] | None) -> str:
    return UNDEFINED if ends is None else f"{ends[0]:.3f} to {ends[1]:.3f}"


def duration(seconds: float | None) -> str:
    """The largest unit, and the next one while it still matters."""
    if seconds is None:
        return UNDEFINED
    for (name, size), (next_name, next_size) in pairwise(_UNITS):
        whole, rest = divmod(round(seconds), size)
        if whole > 0:
            tail = rest // next_size if whole < 10 and next_size > 1 else 0
            return f"{whole:,} {name}" + (f" {tail} {next_name}" if tail else "")
    return f"{max(round(seconds), 0)} s"


def utc(time: float) -> datetime:
    return datetime.fromisoformat(iso(time))


def moment(
    time: float | None, today: float | None = None, *, seconds: bool = False, zone: tzinfo = UTC
) -> str:
    """With the date, unless that is the date of `today`."""
    if time is None:
        return UNDEFINED
    local = utc(time).astimezone(zone)
    clock = f"{local:%H:%M:%S %Z}" if seconds else f"{local:%H:%M %Z}"
    is_today = today is not None and utc(today).astimezone(zone).date() == local.date()
    return clock if is_today else f"{local.date()} {clock}"
