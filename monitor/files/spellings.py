"""The ways in which people and programs spell a date and a time of day."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari ene gen",
    "february februar février febrero febbraio fevereiro februari févr fev",
    "march märz mars marzo março maart mrz mär mrt",
    "april avril abril aprile avr abr",
    "may mai mayo maggio maio mei mag",
    "june juni juin junio giugno junho giu",
    "july juli juillet julio luglio julho juil lug",
    "august août agosto augustus ago",
    "september septembre septiembre settembre setembro sept set",
    "october oktober octobre octubre ottobre outubro okt ott out",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro dez déc dic",
)
_MONTHS = {
    name: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in (names[:3], *names.split())
}
# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "ut": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

CLOCK = re.compile(
    r"(?<![0-9])(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?(?![0-9])|(?=\s*[ap]\.?m\b))"
    r"\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?"
    rf"\s*(?P<zone>(?:{'|'.join(_ZONES)})\b)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?\b)?"
    r"(?(sign)\s*(?:\(.*\)|\[.*\]|[a-z]{3,4}$)?)",
    re.IGNORECASE,
)
_COMPACT = re.compile(
    r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})"
    r"(?:[t _-]?([0-9]{2})([0-9]{2})([0-9]{2}(?:\.[0-9]+)?)?(z|[-+][0-9]{4})?)?"
)
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|of|de|um|uhr)\b"
    r"|(?<=[0-9])(?:st|nd|rd|th|t)\b|[\u5e74\u6708\u65e5]"
)


class Spelled(NamedTuple):
    readings: dict[str, datetime]
    """What it means under each order of day, month and year that makes it a real date."""
    open: bool
    """Whether the spelling itself leaves the order open."""
    short_year: bool = False


def read_date(text: str) -> Spelled | None:
    """None when `text` is no date that can be told for certain."""
    text = text.strip().lower()
    if len(text) > 80:
        return None
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, zone = compact.groups()
        text = f"{year}-{month}-{day} {hour or 0}:{minute or '00'}:{second or '00'}{zone or ''}"
    # Web servers join the date to the time with a colon; Finnish clocks have dots.
    text = re.sub(r"(?<=/[0-9]{4}):", " ", text)
    text = re.sub(r"(?<=[0-9]{4} )([0-9]{1,2})\.([0-9]{2})\.([0-9]{2})$", r"\1:\2:\3", text)
    clock = CLOCK.search(text)
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    parts = re.findall(r"[^\W0-9_]+|[0-9]+|[^\s,./_-]", _FILLER.sub(" ", text))
    orders = _orders(parts) if len(parts) == 3 else {}
    readings = {}
    for order, (year, month, day) in orders.items():
        if (moment := _moment(year, month, day, clock)) is not None:
            readings[order] = moment
    if not readings:
        return None
    return Spelled(readings, len(orders) > 1, all(len(part) < 4 for part in parts))


def _orders(parts: list[str]) -> dict[str, tuple[str, str, str]]:
    first, second, third = parts
    if first in _MONTHS:
        return {"mdy": (third, str(_MONTHS[first]), second)}
    month = str(_MONTHS.get(second, second))
    if len(first) == 4:
        return {"ymd": (first, month, third)}
    if second in _MONTHS:
        return {"dmy": (third, month, first)}
    orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    return orders if len(third) == 4 else {**orders, "ymd": (first, second, third)}


def _moment(year: str, month: str, day: str, clock: re.Match[str] | None) -> datetime | None:
    if len(year) not in (2, 4):
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
        date = datetime(century + int(year), int(month), int(day), tzinfo=UTC)
        return date if clock is None else _at(date, clock)
    except (ValueError, OverflowError):
        return None


def _at(date: datetime, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (clock["half"] == "p")
    offset = timedelta(hours=_ZONES[clock["zone"] or "z"])
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        offset *= -1 if clock["sign"] == "-" else 1
    return date.replace(
        hour=hour,
        minute=int(clock["minute"] or 0),
        second=int(clock["second"] or 0),
        microsecond=int((clock["fraction"] or "")[:6].ljust(6, "0")),
        tzinfo=timezone(offset),
    )
