"""Logs in a workbook, which python-calamine reads whole. A sheet then goes on as a table."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

from monitor.files.names import ESSENTIAL, recognized
from monitor.files.reading import BATCH, Diagnostics, LogContents, ReadOptions, quoted
from monitor.files.table import read_table
from monitor.files.text import TextBlock

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_BYTES = 512 << 20
_HEADER_ROWS = 101
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def read_workbook(content: IO[bytes], options: ReadOptions) -> LogContents:
    # Imported here, so that other replays start sooner.
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    diagnostics = options.diagnostics
    file = io.BytesIO(content.read(_MOST_BYTES + 1))
    try:
        _check_archive(file, diagnostics)
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = [
            workbook.get_sheet_by_name(entry.name)
            for entry in workbook.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and options.source.sheet in (None, entry.name)
        ]
    except (CalamineError, *_ZIP_ERRORS) as error:
        raise diagnostics.refusal(
            f"cannot be read as a workbook ({error}); save the sheet as CSV, "
            "copy it again if it is cut short, or unpack the file if it is a zip archive"
        ) from None
    sheet = _choose([sheet for sheet in sheets if sheet.height], workbook.sheet_names, options)
    return read_table(_blocks(sheet), options)


def _check_archive(file: io.BytesIO, diagnostics: Diagnostics) -> None:
    """calamine stops at a sheet's last cell, before the archive would notice any damage."""
    size = len(file.getbuffer())
    if size <= _MOST_BYTES and file.read(2) == b"PK":
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size <= _MOST_BYTES and (damaged := archive.testzip()) is not None:
                raise zipfile.BadZipFile(f"{damaged} is damaged")
    if size > _MOST_BYTES:
        said = f"the workbook holds over {_MOST_BYTES >> 20} MiB; save the sheet as CSV"
        raise diagnostics.refusal(said)
    file.seek(0)


def _choose(
    filled: list["CalamineSheet"], names: Sequence[str], options: ReadOptions
) -> "CalamineSheet":
    """The sheet whose header names the most of what is counted."""
    if not filled:
        wanted = "" if options.source.sheet is None else f" called {quoted(options.source.sheet)}"
        listed = ", ".join(map(quoted, names))
        raise options.diagnostics.refusal(f"no sheet{wanted} has any cells (found {listed})")
    merits = [min(2, _named_fields(sheet, options)) for sheet in filled]
    best = [sheet for sheet, merit in zip(filled, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        both = " and ".join(quoted(sheet.name) for sheet in best[:2])
        said = f"both the sheets {both} could be the log; choose one with --sheet"
        raise options.diagnostics.refusal(said)
    if len(filled) > 1:
        options.diagnostics.note(f"read the sheet {quoted(best[0].name)}; --sheet names another")
    return best[0]


def _named_fields(sheet: "CalamineSheet", options: ReadOptions) -> int:
    rows = (list(map(_text, row)) for row in islice(sheet.iter_rows(), _HEADER_ROWS))
    return max(len(recognized(row, options.fields) & ESSENTIAL) for row in rows)


def _blocks(sheet: "CalamineSheet") -> Iterator[TextBlock]:
    """One line for each row, so that a line's number is its row's."""
    rows, first = sheet.iter_rows(), 1
    while some := list(islice(rows, BATCH)):
        # calamine gives midnight as a bare date, which would mean that day in another zone.
        for at in {at for row in some for at, cell in enumerate(row) if type(cell) is datetime}:
            for row in some:
                if type(day := row[at]) is date:
                    row[at] = datetime.combine(day, time())
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_text, row) for row in some)
        yield TextBlock(first, text.getvalue().removesuffix("\n"))
        first += len(some)


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, date | time):
        return cell.isoformat()
    return " ".join(str(cell).splitlines())
