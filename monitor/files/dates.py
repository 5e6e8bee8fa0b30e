"""A column of times, rewritten as ISO 8601 where only the whole column tells what one means.

Whether the day or the month comes first is decided once, for the whole column: by the user, or by
the first date that fits only one order. Until then, a date that fits several leaves the column in
doubt. A later date that contradicts a proven order stops the replay.
"""

import re
from datetime import date, datetime, timedelta
from typing import Any

from monitor.events.spellings import SpelledDate, read_date
from monitor.files.numbers import PLAIN, plain_number
from monitor.files.reading import Diagnostics, Occurrence, quoted
from monitor.names import is_blank

_YEAR_FIRST = re.compile(r"[0-9]{4}-")
_DOTTED = re.compile(r"\s*[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{2}")
_SERIAL_ZERO = datetime(1899, 12, 30)
_FIRST_SERIAL, _LAST_SERIAL = 25_569, 73_051  # 1970 to 2099
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_FIX = "--date-order dmy or mdy, or date_order under sources in the settings"


class DateColumn:
    def __init__(self, sample: list[Any], order: str | None, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._order = order
        self._proof: Occurrence | None = None
        self._doubt: Occurrence | None = None
        numbers = [number for value in sample if (number := _number(value)) is not None]
        serials = [number for number in numbers if _FIRST_SERIAL <= number < _LAST_SERIAL]
        self._serial = len(serials) > 0.9 * len(numbers)
        self._are_days = all(map(float.is_integer, serials))

    @property
    def settled(self) -> bool:
        return self._order is not None

    @property
    def in_doubt(self) -> bool:
        return self._order is None and self._doubt is not None

    def needs(self, value: Any) -> bool:
        is_grouped = not PLAIN.fullmatch(str(value)) and _number(value) is not None
        return self._serial or is_grouped or _open_date(value) is not None

    def observe(self, value: Any, line: int) -> None:
        if self._order or (spelled := _open_date(value)) is None:
            return
        likely = _likely(spelled)
        if len(likely) == 1:
            self._order, self._proof = next(iter(likely)), Occurrence(line, value)
        elif len(set(likely.values())) > 1:
            self._doubt = self._doubt or Occurrence(line, value)

    def settle(self) -> None:
        """The whole column has been seen, and every date could be read both ways."""
        assert self._doubt is not None
        line, value = self._doubt
        if not _DOTTED.match(value):
            raise self._diagnostics.refusal(
                f"{quoted(value)} may have the day or the month first, and no other date "
                f"tells; say which with {_FIX}",
                line,
            )
        self._order = "dmy"
        self._diagnostics.note(
            f"read {quoted(value)} with the day first; else use --date-order mdy", line
        )

    def convert(self, value: Any, line: int) -> Any:
        text = str(value).strip()
        if _YEAR_FIRST.match(text) or (text.isdigit() and not self._serial):
            return value
        if spelled := _open_date(value):
            return self._chosen(spelled, value, line)
        if (number := _number(value)) is None:
            return None if is_blank(text) else value
        if self._serial and _FIRST_SERIAL <= number < _LAST_SERIAL:
            self._diagnostics.note(
                f"read {text} as a spreadsheet's serial date", line, kind="serial"
            )
            moment = _from_serial(number, text)
            return (moment.date() if self._are_days and number % 1 == 0 else moment).isoformat()
        if re.search(r"[.,][0-9]{1,6}E\+", text):
            self._diagnostics.note(
                f"a spreadsheet has rounded times to {text}", line, kind="rounded"
            )
        return value if PLAIN.fullmatch(text) else number

    def _chosen(self, spelled: SpelledDate, text: str, line: int) -> str:
        moment = spelled.under(self._order or next(iter(spelled.readings)))
        if moment is None and self._proof:
            raise self._diagnostics.refusal(
                f"{quoted(text)} cannot have the {_ORDERS[str(self._order)]}, as "
                f"{quoted(self._proof.value)} on line {self._proof.line} has; "
                f"spell all dates one way, or choose with {_FIX}",
                line,
            )
        if moment and spelled.short_year and self._proof:
            read = f"read {quoted(text)} as {moment:%Y-%m-%d}; --date-order changes that"
            self._diagnostics.note(read, line, kind="short year")
        return moment.isoformat() if moment else text


def _open_date(value: Any) -> SpelledDate | None:
    """A date whose spelling does not say whether the day or the month comes first."""
    may_be = isinstance(value, str) and not (value.isdigit() or _YEAR_FIRST.match(value))
    spelled = read_date(value) if may_be else None
    return spelled if spelled and spelled.order_is_open else None


def _likely(spelled: SpelledDate) -> dict[str, date]:
    """A two-digit year is taken to come first only when nothing else fits."""
    return {key: at for key, at in spelled.readings.items() if key != "ymd"} or spelled.readings


def _number(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value)
    # Days need no thousands separator, so one mark after five digits is the decimal mark.
    number = plain_number(text, ".") or plain_number(text, ",")
    return None if number is None else float(number)


def _from_serial(days: float, text: str) -> datetime:
    """Rounded as far as the digits given call for, so that 09:59:59.9997 is ten o'clock."""
    decimals = len(re.split("[.,]", text)[-1])
    seconds = round(days * 86_400, 3 if decimals > 8 else 0)
    return _SERIAL_ZERO + timedelta(seconds=seconds)
