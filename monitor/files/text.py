"""Bytes as text, in the encoding that chardet finds, and text as blocks of whole lines.

A byte that is not valid in the encoding becomes `DAMAGED`. That encodes back to invalid UTF-8, so
only the event that holds it is rejected. Memory stays within one block and the limit on a line.
"""

import codecs
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import chardet

from monitor.files.reading import ReadOptions, check_skipped

BLOCK = 1 << 19
DAMAGED = "\udcff"
MARK_DAMAGE = "f1mon.mark_damage"
codecs.register_error(MARK_DAMAGE, lambda error: (DAMAGED, error.end))
_WIDE = [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252", *_WIDE]


class TextBlock(NamedTuple):
    first_line: int
    text: str


def detect_encoding(head: bytes) -> str:
    found = chardet.detect(
        head, max_bytes=len(head) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    return "utf-8" if found in (None, "ascii") else found


def as_utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read_blocks(file: TextIO, options: ReadOptions) -> Iterator[TextBlock]:
    """A line over the limit comes out shortened, but still over it."""
    line, skipped = 1, 0
    while text := file.read(BLOCK):
        rest = file.readline(options.limit + 1)
        text += rest
        skipped = skipped + len(text) if text.isspace() else 0
        check_skipped(skipped, options.limit, options.diagnostics, line)
        length, last_line = len(rest), line + text.count("\n", 0, -1)
        while rest and not rest.endswith("\n"):
            rest = file.readline(BLOCK)
            length += len(rest)
            check_skipped(length, options.limit, options.diagnostics, last_line)
        if not rest and not text.endswith("\n"):
            options.diagnostics.unended_line = last_line
        if text and not skipped:
            # Files that were joined end to end have a byte order mark at each seam.
            yield TextBlock(line, text.replace("\ufeff", "").removesuffix("\n"))
        line = last_line + 1
