"""The one reading of a time, for every source: epoch s, ms, µs or ns, ISO 8601, or a spelled date.

A date with no time is the start of that day in the history's zone, and a time with no zone is UTC.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

import numpy as np

from monitor.arrays import Floats
from monitor.events.spellings import COMPACT, read_date
from monitor.names import is_blank
from monitor.settings.sources import DateOrder

BAD = -math.inf
"""What an unreadable time becomes. A missing one is NaN."""
_EARLIEST, _LATEST = -62_000_000_000, 253_000_000_000
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE]\+?\d+)?")
# `fromisoformat` would take a date's offset for its time, and 10.30 for ten o'clock.
_ISO_WITH_TIME = re.compile(
    r"\d{4}-.{5}(?![-+]\d\d:?\d\d$|.\d\d[.,]).|\d{4}[W\d]\d{3}[-_:T ]\d\d(?![.,])"
)
_DOTTED_TIME = re.compile(r"[-_ ]\d\d?\.\d\d(\.\d\d[.\d]*)?\b(?![-./])")
# A zone's name after its offset, UTC by name, a space before an offset, and an offset with no time.
_NEARER_ISO = [
    (re.compile(r"([-+]\d\d:?\d\d|Z)\s*(\[.*\]|UTC)$"), r"\1"),
    (re.compile(r"\s*(UTC|GMT)(?=[-+]\d\d)"), ""),
    (re.compile(r"\s*(UTC|GMT|Z)$"), "+00:00"),
    (re.compile(r"(?<=\d)\s+(?=[-+]\d)"), ""),
    (re.compile(r"(?<=^\d{4}-\d\d-\d\d)\+"), "T00+"),
]
_LONGEST = 80
_LAYOUT = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d|)\n")


def iso(seconds: float) -> str:
    moment = datetime.fromtimestamp(min(max(seconds, _EARLIEST), _LATEST), UTC)
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def to_the_minute(iso_time: str) -> str:
    """Such as `2026-03-02 14:05`, in the zone that it is written in."""
    return iso_time[:16].replace("T", " ")


@dataclass(frozen=True)
class TimeReader:
    """Gives epoch seconds."""

    zone: tzinfo = UTC
    order: DateOrder | None = None
    """Without it, a date such as 01/02/2026 is `BAD`."""

    def one(self, value: Any) -> float:
        if isinstance(value, str):
            return self._text(value.strip())
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if isinstance(value, date):
            return datetime.combine(value, time(), self.zone).timestamp()
        if isinstance(value, int | float) and not isinstance(value, bool):
            return self._number(value)
        return math.nan if value is None else BAD

    def _number(self, value: float) -> float:
        if abs(value) >= 1e20:
            return BAD
        digits = str(value).removesuffix(".0")
        if COMPACT.fullmatch(digits) and (spelled := read_date(digits)):
            return self.one(spelled.under(None))
        # Each unit's plausible dates, 1973 to 5138, lie a factor of 1,000 apart.
        unit = next((unit for unit in (1e9, 1e6, 1e3) if abs(value) >= 1e8 * unit), 1)
        return BAD if value / unit < _EARLIEST else value / unit

    def _text(self, text: str) -> float:
        if moment := _from_iso(text):
            return self.one(moment)
        if _NUMBER.fullmatch(text):
            return self._number(float(text))
        if is_blank(text):
            return math.nan
        if len(text) <= _LONGEST and (moment := _from_iso(_nearer_iso(text))):
            return self.one(moment)
        moment = (spelled := read_date(text)) and spelled.under(self.order)
        return self.one(moment) if moment else BAD

    def why_bad(self, value: Any) -> str:
        text = str(value)[:100]
        if (spelled := read_date(text)) and spelled.order_is_open:
            if self.order:
                return f"is no date in the order {self.order}"
            return "may have the day or the month first; set the source's `date_order`"
        if _DOTTED_TIME.search(text):
            return "has dots in its time of day; write it with colons, or as ISO 8601"
        if re.search(r"\d:\d\d.*[A-Za-z]{3}\]?$", text):
            return "has a zone that is not known or has several meanings; give its offset"
        return "is not ISO 8601 or an epoch"

    def all(self, values: list[Any]) -> Floats:
        if len(values) > 32 and (times := self._together(values)) is not None:
            return times
        if None not in values:
            return np.fromiter(map(self.one, values), np.float64, len(values))
        rows = [row for row, value in enumerate(values) if value is not None]
        times = np.full(len(values), np.nan)
        times[rows] = self.all([values[row] for row in rows])
        return times

    def _together(self, values: list[Any]) -> Floats | None:
        """The usual batches as array arithmetic; None for anything that needs a closer look."""
        if not isinstance(values[0], str):
            return _parse_numbers(values) if set(map(type, values)) <= {int, float} else None
        try:
            text = np.frombuffer(("\n".join(values) + "\n").encode("ascii"), np.uint8)
        except (TypeError, UnicodeEncodeError):
            return None
        width = len(values[0]) + 1
        if len(text) == width * len(values):
            times = _parse_rows(text.reshape(-1, width))
            # A line break inside a value fails the layout, so these rows are the values.
            if times is not None:
                return times
        # Writers that trim zeros from the fraction give a few lengths.
        lengths = np.fromiter(map(len, values), np.int64, len(values)) + 1
        if len(widths := np.unique(lengths)) > 12 or widths[-1] > 40:
            return None
        starts, result = lengths.cumsum() - lengths, np.empty(len(values))
        for width in widths.tolist():
            rows = np.flatnonzero(lengths == width)
            if (times := _parse_rows(text[starts[rows, None] + np.arange(width)])) is None:
                times = np.array([self.one(values[row]) for row in rows.tolist()])
            result[rows] = times
        return result


def _from_iso(text: str) -> date | None:
    with suppress(ValueError):
        if _ISO_WITH_TIME.match(text):
            return datetime.fromisoformat(text)
        if text[4:5] == "-":
            return date.fromisoformat(text)
    return None


def _nearer_iso(text: str) -> str:
    text = text.upper().replace("/", "-")
    for pattern, replacement in _NEARER_ISO:
        text = pattern.sub(replacement, text)
    return text


def _parse_numbers(values: list[Any]) -> Floats | None:
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        return None
    for unit in (1, 1e3, 1e6, 1e9):
        # Outside these, a number may be a date that is run together.
        if 3e8 * unit <= numbers.min() and numbers.max() < 1e10 * unit:
            return numbers / unit
    return None


def _parse_rows(rows: Any) -> Floats | None:
    """Rows of ASCII that all have the layout and zone of the first."""
    layout = _LAYOUT.fullmatch(rows[0].tobytes())
    if layout is None:
        return None
    columns = np.ascontiguousarray(rows.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    is_digit = (rows[0] >= ord("0")) & (rows[0] <= ord("9"))
    is_digit[layout.start(2) :] = False
    if not np.where(is_digit, (low >= ord("0")) & (high <= ord("9")), low == high).all():
        return None

    def number(*places: int) -> Any:
        total: Any = np.int64(0)
        for place in places:
            same = low[place] == high[place]
            total = total * 10 + ((low[place] if same else columns[place]) & 15)
        return total

    hour, minute, second = number(11, 12), number(14, 15), number(17, 18)
    if hour.max() > 23 or minute.max() > 59 or second.max() > 59:
        return None
    day = np.atleast_1d(number(0, 1, 2, 3, 5, 6, 8, 9))
    dates, which = np.unique(day, return_inverse=True) if len(day) > 1 else (day, 0)
    try:
        days = [date(d // 10000, d // 100 % 100, d % 100).toordinal() for d in dates.tolist()]
        midnight = datetime.fromisoformat(f"1970-01-01T00:00{layout[2].decode() or 'Z'}")
    except ValueError:
        return None
    seconds = (np.array(days)[which] - _EPOCH_DAY) * 86400 + hour * 3600 + minute * 60 + second
    places = range(*layout.span(1))[:6]
    times = (seconds + midnight.timestamp()) + number(*places) / 10 ** len(places)
    return np.broadcast_to(times, len(rows)).astype(np.float64)
