"""A column of classes, without what a spreadsheet or R did to it."""

import re
from functools import lru_cache
from typing import Any

from monitor.files.numbers import PLAIN
from monitor.files.reading import Diagnostics, quoted
from monitor.names import class_name, is_blank

_TRUE = ("true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
_BOOLEANS = dict.fromkeys(_TRUE, "1") | dict.fromkeys(_FALSE, "0")
_WHOLE_WITH_COMMA = re.compile(r"(-?[0-9]+),0+")


class ClassColumn:
    """`NA` and `-` can be real classes, so they mean "no value" only among numbers.

    The sample alone decides what kind of column this is, so a cell reads the same on every line.
    """

    def __init__(self, column: str, sample: list[Any], diagnostics: Diagnostics) -> None:
        self._column = column
        self._diagnostics = diagnostics
        cells = {str(cell).strip().lower() for cell in sample}
        cells = {cell for cell in cells if not is_blank(cell)}
        self._booleans = bool(cells) and cells <= _BOOLEANS.keys()
        self._commas = bool(cells) and all(map(_WHOLE_WITH_COMMA.fullmatch, cells))
        numbers = bool(cells) and all(map(PLAIN.fullmatch, cells))
        self._numeric = numbers or self._booleans or self._commas
        self._read = lru_cache(10_000)(self._read)  # type: ignore[method-assign]

    def needs(self, value: Any) -> bool:
        return isinstance(value, str) and class_name(self._read(value)) != class_name(value)

    def convert(self, value: Any, line: int) -> Any:
        if not (self._numeric and isinstance(value, str) and len(value) <= 20):
            return value
        if (read := self._read(value)) is None:
            said = f"read {quoted(value.strip())} in {quoted(self._column)} as no value"
            self._diagnostics.note(said, line, kind=f"no value in {self._column}")
        return read

    def _read(self, value: str) -> str | None:
        text = value.strip()
        if text and self._numeric and is_blank(text):
            return None
        if self._commas and (whole := _WHOLE_WITH_COMMA.fullmatch(text)):
            return whole[1]
        return _BOOLEANS.get(text.lower(), value) if self._booleans else value
