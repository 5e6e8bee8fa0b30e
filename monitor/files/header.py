"""Finds a table's header, and with it the separator: the split that names the most fields.

A dialect detector judges by the shape of the lines alone. A title, a single column of text or
cells such as `a|b` mislead it, while the names in the header leave no doubt.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.files.names import ESSENTIAL, position, recognized
from monitor.files.numbers import PLAIN
from monitor.files.reading import ReadOptions
from monitor.files.text import TextBlock
from monitor.settings import Fields

_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_WRAPPED_LINES = 1000
_DECLARED = re.compile(r""""?sep=([^"'\\])"?[,;\t ]*""", re.IGNORECASE)
# A line of YAML, or one with JSON in it, names a field too, but is no header.
_KEY_AND_VALUE = re.compile(r"""[-\s]*"?\w+"?:( [^,;\t|]*,?)?$|[^{]*+\{\s*["']\w+["']:""")

# The limit is global, and `limits.message_bytes` already bounds a row.
csv.field_size_limit(2**31 - 1)


class TableHeader(NamedTuple):
    start: int
    end: int
    """It is `lines[start:end]` of the file's first block, since a quoted name may be wrapped."""
    names: list[str]
    dialect: dict[str, Any]
    """The arguments for `csv.reader`."""


def tidy(cell: str) -> str:
    return " ".join(cell.replace("\u200b", "").split())


def find_header(top: TextBlock, options: ReadOptions) -> tuple[TableHeader, TextBlock]:
    """The header, and the rest of the block."""
    lines = top.text.split("\n")
    filled = [at for at, line in enumerate(lines) if line.strip()][: _TITLE_LINES + 1]
    declared = _DECLARED.fullmatch(lines[filled[0]]) if filled else None
    starts = filled[1:] if declared else filled
    candidates = list(_candidates(lines, starts, declared[1] if declared else _SEPARATORS))
    if not candidates or "\0" in lines[starts[0]]:
        raise options.diagnostics.refusal("this is not JSON, Parquet or a table with a header")
    widths = [len(header.names) for header in candidates if header.dialect["delimiter"] == " "]

    def merit(header: TableHeader) -> tuple[int, bool, int]:
        by_spaces = header.dialect["delimiter"] == " "
        found = recognized(header.names, options.fields)
        # Any title has spaces, so they separate only when most lines agree.
        alike = widths.count(len(header.names))
        if lines[header.start].startswith('"'):
            # R's header has no name for the column of row names.
            alike += widths.count(len(header.names) + 1)
        is_prose = by_spaces and 2 * alike <= len(widths)
        if found & ESSENTIAL and not is_prose:
            return len(found), not by_spaces, -header.start
        # With no known name, the widest line still lets the refusal list the file's columns.
        return 0, not by_spaces, len(header.names)

    header = max(candidates, key=merit)
    if (places := _places(options.fields)) and merit(header)[0] < 2:
        header = _first_line_or_none(candidates, places, options, top.first_line)
    if title := [at for at in starts if at < header.start and re.search(r"\w", lines[at])]:
        count = "1 line" if len(title) == 1 else f"{len(title)} lines"
        said = f"took this as the header, and skipped {count} above it"
        options.diagnostics.note(said, top.first_line + header.start)
    return header, TextBlock(top.first_line + header.end, "\n".join(lines[header.end :]))


def _places(fields: Fields) -> dict[str, int]:
    """The index of each column that `fields` gives by position, unless it gives one by name."""
    paths = [getattr(fields, field) for field in sorted(ESSENTIAL & fields.model_fields_set)]
    paths = [
        path for given in paths for path in (given if isinstance(given, list) else [given]) if path
    ]
    places = {path: at for path in paths if (at := position(path)) is not None}
    return places if all(path in places for path in paths) else {}


def _first_line_or_none(
    candidates: list[TableHeader], places: dict[str, int], options: ReadOptions, first_line: int
) -> TableHeader:
    """Where columns go by position, the first line is a header only if it is unlike the others."""
    needed = max(at + 1 if at >= 0 else -at for at in places.values())
    first = max(
        (header for header in candidates if header.start == candidates[0].start),
        key=lambda header: (
            len(header.names) >= max(2, needed),
            header.dialect["delimiter"] != " ",
            len(header.names),
        ),
    )
    if len(first.names) < needed:
        return first
    line = first_line + first.start
    if places.keys() <= set(first.names):
        said = "took this as a header with numbers for names; write #1 for the first column"
        options.diagnostics.note(said, line)
        return first
    rows = [
        {"0" if PLAIN.fullmatch(header.names[at]) else header.names[at] for at in places.values()}
        for header in candidates
        if header.dialect == first.dialect and len(header.names) == len(first.names)
    ]
    in_rows = Counter(cell for row in rows for cell in row)
    is_alone = [all(in_rows[cell] == 1 for cell in row) for row in rows]
    is_named = recognized([first.names[at] for at in places.values()], options.fields)
    if is_alone[0] and (is_named or (len(rows) > 2 and sum(is_alone[1:]) < len(rows) / 5)):
        options.diagnostics.note("took this as the header", line)
        return first
    options.diagnostics.note("found no header, so this is the first event", line)
    # Between spaces, as in CoNLL files, a quote is a token like any other.
    quoting = {"quoting": csv.QUOTE_NONE} if first.dialect["delimiter"] == " " else {}
    return TableHeader(first.start, first.start, [""] * len(first.names), first.dialect | quoting)


def _candidates(lines: list[str], starts: list[int], separators: str) -> Iterator[TableHeader]:
    """A line inside a quoted cell is none, whatever it says."""
    next_row = 0
    for start in starts:
        if start < next_row or _KEY_AND_VALUE.match(lines[start]):
            continue
        quote = "'" if re.fullmatch(r"'.*'\s*", lines[start]) else '"'
        for separator in separators:
            dialect: Any = {"delimiter": separator, "quotechar": quote, "skipinitialspace": True}
            # NumPy writes its header as a comment.
            window = [lines[start].removeprefix("# "), *lines[start + 1 : start + _WRAPPED_LINES]]
            wrapped = (f"{line}\n" for line in window)
            reader = csv.reader(wrapped, strict=True, **dialect)
            try:
                names = list(map(tidy, next(reader)))
            except csv.Error:
                continue
            next_row = max(next_row, start + reader.line_num) if separator != " " else next_row
            yield TableHeader(start, start + reader.line_num, names, dialect)
