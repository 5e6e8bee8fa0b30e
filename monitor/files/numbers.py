"""Numbers as spreadsheets write them: decimal commas, thousands separators and percent signs."""

import re
import unicodedata
from typing import Any

from monitor.files.reading import Diagnostics, Occurrence, quoted
from monitor.names import is_blank

PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_TIDY = str.maketrans({"\u2212": "-", "\u2019": "'"})
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{groups} '][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]+)?(?<=[0-9])(?:[eE][-+]?[0-9]+)?"
    )
    for mark, groups in {".": ",", ",": "."}.items()
}


def plain_number(text: str, mark: str) -> str | None:
    """`text` with a decimal point and no grouping, if it is a number with this decimal mark."""
    text = unicodedata.normalize("NFKC", text).translate(_TIDY).strip()
    if not _WRITTEN[mark].fullmatch(text):
        return None
    return re.sub(r"[ '.]" if mark == "," else r"[ ',]", "", text).replace(",", ".")


class NumberColumn:
    """One column of numbers. `1,234` is read with the decimal mark that its other cells show.

    The first cell that fits only one mark settles it for good. Until then, a cell that fits both
    leaves the column in doubt.
    """

    def __init__(
        self, column: str, diagnostics: Diagnostics, *, fractions: bool = False, vital: bool = True
    ) -> None:
        """A column that is not `vital` is no reason to refuse its file."""
        self._vital = vital
        self._column = column
        self._diagnostics = diagnostics
        self._fractions = fractions
        self._mark: str | None = None
        self._doubt: Occurrence | None = None

    @property
    def settled(self) -> bool:
        return self._mark is not None

    @property
    def in_doubt(self) -> bool:
        return self._mark is None and self._doubt is not None

    def needs(self, value: Any) -> bool:
        return isinstance(value, str) and not PLAIN.fullmatch(value) and bool(self._readings(value))

    def observe(self, value: Any, line: int) -> None:
        if self._mark or not isinstance(value, str) or not ("." in value or "," in value):
            return
        readings = self._readings(value)
        if len(readings) == 1:
            self._mark = next(iter(readings))
        elif readings and (self._doubt is None or "," not in self._doubt.value):
            self._doubt = Occurrence(line, value)

    def settle(self) -> None:
        """The whole column has been seen, and every cell could be read both ways."""
        assert self._doubt is not None
        line, value = self._doubt
        if "," in value and not self._fractions:
            text = (
                f"{quoted(value)} in {quoted(self._column)} may have a decimal comma or a "
                "thousands separator; save the column without thousands separators and with "
                "decimal points"
            )
            if self._vital:
                raise self._diagnostics.refusal(text, line)
            self._diagnostics.note(f"{text}. It was read as a decimal comma")
        self._mark = "," if "," in value else "."

    def convert(self, value: Any, line: int) -> Any:
        if not isinstance(value, str):
            return value
        if PLAIN.fullmatch(value) and not (self._mark == "," and _EITHER.fullmatch(value)):
            return value
        if is_blank(value):
            return None
        readings = self._readings(value)
        if not readings:
            return value
        # Among probabilities, a thousand is never meant.
        mark = ("," if "," in value else ".") if self._fractions else self._mark
        number = readings.get(mark or ".") or next(iter(readings.values()))
        if "%" not in value:
            return number
        return float(number) / 100 if "e" in number.lower() else float(f"{number}e-2")

    def _readings(self, value: str) -> dict[str, str]:
        text = value.strip().removesuffix("%")
        return {mark: number for mark in ".," if (number := plain_number(text, mark)) is not None}
