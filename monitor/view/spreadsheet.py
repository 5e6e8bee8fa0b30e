"""CSV that a spreadsheet opens with users' text as text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from monitor.names import printable

# A spreadsheet leaves these alone. It would take others for formulas, numbers, dates or truths.
_PLAIN_WORD = re.compile(
    r"(?!(true|false)$)[^\W\d_][^\d]*|[^\W\d_]{1,2}\d*|\(\w+\)|", re.IGNORECASE
)
_MONTH = (
    r"jan(uary?)?|feb(ruary?)?|mar(ch)?|märz?|apr(il)?|ma[yi]|ju(n[ei]?|l[yi]?)|aug(ust)?"
    r"|sep(t|tember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?"
)
# It also gives back a short whole number, a word that is no date, and a UUID or a long hash.
_PLAIN_ID = re.compile(
    rf"0|[1-9][0-9]{{0,9}}|(?!(true|false)$|({_MONTH})\W*\d)[^\W\d_].*"
    r"|(?![0-9]+(e-?[0-9]+)?$)[0-9a-f][0-9a-f-]{11,}",
    re.IGNORECASE,
)


def text_cell(text: str, file: TextIO) -> str:
    """A terminal is shown control characters spelled out. A file or pipe gets them exactly."""
    cell = text if _PLAIN_WORD.fullmatch(text) else f"'{text}"
    return printable(cell) if file.isatty() else cell


def id_cell(text: str, file: TextIO) -> str:
    """For text that will be looked up elsewhere, and so is changed only where it must be."""
    return text if _PLAIN_ID.fullmatch(text) and text.isprintable() else text_cell(text, file)


def write_rows(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], file: TextIO) -> None:
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(encoding="utf-8", newline="")
    # The mark tells a spreadsheet that the text is UTF-8.
    file.write("\ufeff")
    writer = csv.DictWriter(file, columns)
    writer.writeheader()
    writer.writerows(rows)
