"""What kind of log this is, from its first bytes and never from its name."""

import re
from typing import Literal

from monitor.files.text import BOM

Layout = Literal["lines", "documents", "table"]

PARQUET = b"PAR1"
_EXPORT = "save the sheet as CSV"
_FOREIGN = {
    rb"(?s)PK\x03\x04.*(xl/|\[Content_Types\]|opendocument)": f"a workbook; {_EXPORT}",
    rb"PK\x03\x04": "a zip archive; unpack it first",
    rb"\xd0\xcf\x11\xe0": f"an old Excel workbook; {_EXPORT}",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through `zstd -dc`",
    rb"\x1f\x8b\x08": "compressed twice; decompress it first",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive; unpack it first",
    rb"Obj\x01": "an Avro container; export it as JSON Lines, CSV or Parquet",
    rb"ARROW1": "an Arrow file; export it as Parquet",
    rb"SQLite format 3\x00": "a database; export the table as CSV",
    rb"%PDF-": "a PDF; export the data as CSV",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "HTML or XML; export the data as CSV or JSON Lines",
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}
_ARRAY = re.compile(rb"""\[\s*(\n|[{\]\["]|$|(-?[0-9.]+|null|true|false)\s*[,\]])""")
_OPENS_BELOW_A_TITLE = re.compile(rb'(?:[^"\n]*+\n){1,5}(?:\[\s*\{\s*|\{\n\s*)"')
_COMMENTS = re.compile(rb"(?:\s*+(?://|#|```)[^\n]*+\n)*+\s*+")


def foreign(head: bytes) -> str | None:
    """What the file is and what to do about it, when it is a known kind that is no log."""
    return next((what for magic, what in _FOREIGN.items() if re.match(magic, head)), None)


def layout(head: bytes) -> Layout:
    """One JSON object a line, JSON laid out any other way, or a table."""
    text = _COMMENTS.sub(b"", head.removeprefix(BOM), count=1)
    lines = [line.rstrip() for line in text.split(b"\n", 200)[:200] if line.strip()]
    if not lines:
        return "lines"
    whole = sum(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    listed = sum(line.endswith(b"},") for line in lines)
    if _ARRAY.match(text):
        return (
            "lines" if whole > max(listed, 1) or (whole and lines[0][-1:] == b"]") else "documents"
        )
    if not text.startswith(b"{"):
        objects = [line for line in lines if re.match(rb'\s*\{\s*".*\},?$', line)]
        if _OPENS_BELOW_A_TITLE.match(text) or (objects and listed > whole):
            return "documents"
        return "lines" if objects else "table"
    spread = any(line.strip() in (b"}", b"},", b"]}") for line in lines) or lines[0] == b"{"
    flush = sum(line.startswith(b'{"') for line in lines)
    if (spread and 2 * whole < len(lines)) or listed > whole:
        return "documents"
    if not whole and len(lines) > flush:
        return "documents"
    # Objects run together on one line, outside any string.
    bare = re.sub(rb'"(?:[^"\\]++|\\.)*+"', b"", lines[0][:10_000])
    return "documents" if re.search(rb"\}\s*\{", bare) and len(lines) == 1 else "lines"
