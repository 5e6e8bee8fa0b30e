"""Lines as rows of cells, split by the `csv` module.

`taken` holds the lines of the row that is being read, since a quoted cell may hold line breaks.
When they make no row, only the first is rejected and the others are read again. So a stray quote
costs one row. Before that, a row with `\\"` in it is tried again with that as a quote.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from monitor.events.batch import Reason, Rejected
from monitor.files.header import TableHeader
from monitor.files.text import DAMAGED, TextBlock, as_utf8

_MAX_LINES_IN_A_ROW = 10_000
# How exports keep a spreadsheet from turning 01 into 1.
_AS_TEXT = re.compile(r'^="([^"]*)"$')
_ESCAPES = re.compile(r'\\([\\"])')


class TableRow(Struct, frozen=True):
    line: int
    cells: list[str] | Rejected
    size: int = 0
    """The length of its text."""


def split_rows(blocks: Iterator[TextBlock], header: TableHeader, limit: int) -> Iterator[TableRow]:
    width = max((at + 1 for at, name in enumerate(header.names) if name), default=0)
    lines = chain.from_iterable(enumerate(text.split("\n"), first) for first, text in blocks)
    put_back: deque[tuple[int, str]] = deque()
    taken: list[str] = []
    line = size = escaped_row = 0

    def feed() -> Iterator[str]:
        nonlocal line, size
        while numbered := put_back.popleft() if put_back else next(lines, None):
            number, text = numbered
            if not taken:
                line, size = number, -1
            taken.append(text)
            size += 1 + (len(text) if text.isascii() else len(as_utf8(text)))
            if size > limit or len(taken) > _MAX_LINES_IN_A_ROW:
                raise csv.Error
            yield f"{_ESCAPES.sub(_unescaped, text) if line == escaped_row else text}\n"

    def may_be_escaped() -> bool:
        return line != escaped_row and any('\\"' in text for text in taken)

    while True:
        try:
            for cells in csv.reader(feed(), strict=True, **header.dialect):
                if len(taken) > 1 and (len(cells) < width or any(cells[width:])):
                    raise csv.Error
                if len(cells) > width and may_be_escaped() and any(cells[width:]):
                    raise csv.Error
                text = "".join(taken)
                taken.clear()
                if '="' in text:
                    cells = [_AS_TEXT.sub(r"\1", cell) for cell in cells]
                if DAMAGED in text:
                    said = "not valid in the file's encoding; save the file as UTF-8"
                    yield TableRow(line, Rejected(Reason.INVALID_UTF8, said))
                else:
                    yield TableRow(line, cells, size)
            return
        except csv.Error:
            again = list(enumerate(taken, line))
            if may_be_escaped():
                escaped_row = line
            elif size > limit and len(taken) == 1:
                said = f"longer than limits.message_bytes ({limit})"
                yield TableRow(again.pop(0)[0], Rejected(Reason.TOO_LARGE, said))
            else:
                said = "a quote is never closed, or is not at the end of its cell"
                yield TableRow(again.pop(0)[0], Rejected(Reason.INVALID_ROW, said))
            put_back.extendleft(reversed(again))
            taken.clear()


def _unescaped(escape: re.Match[str]) -> str:
    return '""' if escape[1] == '"' else escape[1]
