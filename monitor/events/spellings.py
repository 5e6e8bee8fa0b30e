"""Reads one date as a person or a program spelled it, with dateutil.

dateutil would guess the order of a date such as 01/02/2026, and fill in what a date leaves out.
Here every order that fits is returned for the reader to choose from, and a partial date is no date.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

if TYPE_CHECKING:
    from dateutil.parser import parser

_MONTHS = (
    "jan january januar janvier enero gennaio janeiro januari ene gen",
    "feb february februar février febrero febbraio fevereiro februari févr fev",
    "mar march märz mars marzo março maart mrz mär mrt",
    "apr april avril abril aprile avr abr",
    "may mai mayo maggio maio mei mag",
    "jun june juni juin junio giugno junho giu",
    "jul july juli juillet julio luglio julho juil lug",
    "aug august août agosto augustus ago",
    "sep september septembre septiembre settembre setembro sept set",
    "oct october oktober octobre octubre ottobre outubro okt ott out",
    "nov november novembre noviembre novembro",
    "dec december dezember décembre diciembre dicembre dezembro dez déc dic",
)
# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {"UT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

# What dateutil misreads or refuses, and what it is given in its place.
_REWRITES = {
    # It takes GMT+1 to be west of Greenwich, as POSIX does and no log does.
    r"(?i)(?:GMT|UTC)\s*(?=[-+][0-9])": "",
    # The name of a zone after its offset.
    r"(:[0-9.]+\s*[-+][0-9:]+)\s*(?:\(.*\)|[A-Z]{3,4})$": r"\1",
    # It takes the M of P.M. for a zone.
    r"(?i)([AP])\.\s?M\b\.?": r"\1M",
}
# A time of day, and not the offset of a zone.
_CLOCK = re.compile(
    r"(?<![-+:0-9])(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]{1,6})[0-9]*)?)?(?![:0-9]|\.[0-9])"
)
_NUMERIC_DATE = re.compile(
    r"(?<![0-9:])(?<![0-9]{4}[-./ ])"
    r"([0-9]{1,2})[^\w:]+([0-9]{1,2})[^\w:]+([0-9]{4}|[0-9]{2})(?![0-9:])"
)
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]*")
# 12 and 14 digits would be epoch times before 1977 or after 2500, so those are dates run together.
COMPACT = re.compile(r"(?:19|20)[0-9]{6}(?:[0-9]{4}|[0-9]{6}(?:\.[0-9]+)?)?")
_COMPACT_OR_HOUR = re.compile(r"(?i)^[0-9]{8}T?[0-9]{4}|[ap]\.?m\b")
_NAMED_ZONE = re.compile(r"\s*\[([\w/+-]+)\]$|\s+([A-Za-z]+(?:/[A-Za-z][\w+-]*)+)$")
_LONGEST = 80
_AS_WRITTEN = "as written"


class SpelledDate(NamedTuple):
    readings: dict[str, Any]
    """Its date or datetime under each order of day, month and year that makes it a real one."""
    order_is_open: bool = False
    """Whether the spelling itself leaves the order open."""
    short_year: bool = False

    def under(self, order: str | None) -> date | None:
        return self.readings.get((order or "") if self.order_is_open else _AS_WRITTEN)

    def changed(self, change: Callable[[datetime], date]) -> "SpelledDate":
        return self._replace(readings={order: change(at) for order, at in self.readings.items()})


def read_date(text: str) -> SpelledDate | None:
    """None when `text` is no date that can be told for certain."""
    text = text.strip()
    if len(text) > _LONGEST or (_NUMBER.fullmatch(text) and not COMPACT.fullmatch(text)):
        return None
    if not (named := _NAMED_ZONE.search(text)):
        return _with_clock(text)
    try:
        zone = ZoneInfo(named[1] or named[2])
    except (ZoneInfoNotFoundError, OSError, ValueError):
        return None
    spelled = _with_clock(text[: named.start()])
    return spelled and spelled.changed(partial(_in_zone, zone))


def _in_zone(zone: ZoneInfo, at: date) -> datetime:
    """An offset beside the zone's name tells the two readings of a repeated hour apart."""
    moment = at if isinstance(at, datetime) else datetime.combine(at, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


@lru_cache(maxsize=10_000)
def _with_clock(text: str) -> SpelledDate | None:
    # dateutil is slow, so it sees each hour once and the rest of the time is added here.
    if clock := _CLOCK.search(text):
        seconds = float(f"{clock['second'] or 0}.{clock['fraction'] or 0}")
        rest = timedelta(seconds=60 * int(clock["minute"]) + seconds)
        spelled = _read(f"{text[: clock.end('hour')]}:00{text[clock.end() :]}")
        return spelled and spelled.changed(lambda hour: hour + rest)
    if (spelled := _read(text)) is None or _COMPACT_OR_HOUR.search(text):
        return spelled
    # With no colon or AM and PM to go by, dateutil makes a time of any number that is left.
    has_time = any(at.time() != time() for at in spelled.readings.values())
    return None if has_time else spelled.changed(datetime.date)


@lru_cache(maxsize=10_000)
def _read(text: str) -> SpelledDate | None:
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    numeric = _NUMERIC_DATE.search(text)
    if numeric is None:
        moment = _parse(text, datetime(2000, 1, 1))
        # A date is whole when none of it comes from the default.
        if moment is None or moment != _parse(text, datetime(2004, 3, 3)) or moment.year < 1000:
            return None
        return SpelledDate({_AS_WRITTEN: moment})
    days = _days_by_order(*numeric.groups())
    # Any plain date stands in for the open one, so that only the time and zone are read.
    clock = _parse(f"{text[: numeric.start()]} 2000-01-01 {text[numeric.end() :]}", datetime.min)
    if clock is None or not days:
        return None
    readings = {order: datetime.combine(day, clock.timetz()) for order, day in days.items()}
    return SpelledDate(readings, order_is_open=True, short_year=len(numeric[3]) == 2)


def _days_by_order(first: str, second: str, third: str) -> dict[str, date]:
    year = "%y" if len(third) == 2 else "%Y"
    formats = {"dmy": f"%d %m {year}", "mdy": f"%m %d {year}", "ymd": "%y %m %d"}
    days = {}
    for order, pattern in formats.items():
        with suppress(ValueError):
            days[order] = datetime.strptime(f"{first} {second} {third}", pattern).date()
    return days


@cache
def _parser() -> "parser":
    # Imported late, because the service and most logs never need it.
    from dateutil.parser import parser, parserinfo

    class DateWords(parserinfo):
        MONTHS: list[Any] = [tuple(names.split()) for names in _MONTHS]  # noqa: RUF012
        JUMP = [*parserinfo.JUMP, "de", "um", "uhr"]  # noqa: RUF012

        def convertyear(self, year: int, century_specified: bool = False) -> int:
            """As `strptime` has it. dateutil's own rule moves with today's date."""
            is_short = year < 100 and not century_specified
            return datetime.strptime(f"{year:02}", "%y").year if is_short else year

    return parser(DateWords())


def _parse(text: str, default: datetime) -> datetime | None:
    try:
        return _parser().parse(text, default, tzinfos=_zone)
    except (ValueError, ArithmeticError):
        return None


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name is None and offset is None:
        return None
    if name is None or offset == 0:
        return timezone(timedelta(seconds=offset or 0))
    # It turns the offset of a spelling such as CET+1 around.
    if offset or name not in _ZONE_HOURS:
        raise ValueError("an unknown or ambiguous zone")
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
