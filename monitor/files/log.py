"""Opens a log of any kind as batches for the decoder, in bounded memory.

Whatever a reader assumes goes into `notes`. What it cannot tell for certain is an `UnreadableLog`,
raised on opening or, when it shows only further down, from `batches`.
"""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitor.events.batch import Batch, MessageMetadata, Reason, Reject
from monitor.files import workbook
from monitor.files.folders import columns_of, files_in
from monitor.files.jsonlog import layout, read_documents, read_lines
from monitor.files.parquet import read_parquet
from monitor.files.reading import Diagnostics, LogContents, MessageBatch, ReadOptions, UnreadableLog
from monitor.files.stream import ByteStream, StoredFile
from monitor.files.table import read_table
from monitor.files.text import BLOCK, MARK_DAMAGE, detect_encoding, read_blocks
from monitor.settings import Settings, Source

__all__ = ["Log", "UnreadableLog", "open_logs"]

_HEAD = 4 << 20
_BROKEN = (Reason.INVALID_JSON, Reason.INVALID_ROW, Reason.INVALID_UTF8)


@dataclass(frozen=True)
class Log:
    name: str
    source: Source
    """The source's settings, with `fields` naming this file's own columns or keys."""
    size: int | None
    """In bytes; None for a pipe."""
    columns: Sequence[str]
    """All of a table's, read or not. JSON has none."""
    _diagnostics: Diagnostics
    _batches: Iterator[MessageBatch]
    _stream: ByteStream

    @property
    def notes(self) -> list[str]:
        """What was assumed. It grows while the batches are read."""
        return self._diagnostics.notes

    @property
    def consumed(self) -> int:
        """How many of `size` bytes have been read."""
        return self._stream.stored.consumed

    @property
    def checksum(self) -> int:
        """Of its content, with the columns that are not read, once the batches have ended."""
        return self._stream.checksum

    def check_end(self, batch: Batch, rejects: Sequence[Reject], *, must_be_whole: bool) -> None:
        """A last line that is broken and has no line break shows that a plain file was cut."""
        for reject in rejects[-1:]:
            line = batch.record(reject.message).position
            if line == self._diagnostics.unended_line and reject.reason in _BROKEN:
                said = "the file ends in the middle of this line, so it is cut short"
                if must_be_whole:
                    raise self._diagnostics.refusal(f"{said}; copy it again", line)
                self._diagnostics.note(f"{said} or still being written", line)

    def batches(self) -> Iterator[Batch]:
        return (_for_decoder(self.name, batch) for batch in self._batches if batch.lines)


def _for_decoder(name: str, batch: MessageBatch) -> Batch:
    return Batch(name, batch.messages, lambda index: MessageMetadata(batch.lines[index]))


def open_logs(
    paths: Iterable[str], settings: Settings, *, whole_rows: bool = False
) -> Iterator[Log]:
    """Each path is a file, a folder, a pipe, or `-`. A log is open until the next is asked for."""
    for path in paths:
        kinds: set[str] = set()
        for file in files_in(path):
            source = settings.source(file if settings.source_key(file) else path)
            diagnostics = Diagnostics("standard input" if file == "-" else file, kinds)
            options = ReadOptions(settings, source, columns_of(file), diagnostics, whole_rows)
            with ExitStack() as stack:
                yield _open(file, options, stack)


def _open(path: str, options: ReadOptions, stack: ExitStack) -> Log:
    diagnostics = options.diagnostics
    try:
        file: Any = sys.stdin.buffer
        if path != "-":
            file = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        stream = ByteStream(StoredFile(file), diagnostics)
    except FileNotFoundError:
        raise diagnostics.refusal("there is no such file") from None
    except OSError as error:
        raise diagnostics.refusal(f"cannot be read: {error.strerror}") from None
    fields, batches, columns = _read(stream, options, stack)
    source = options.source.model_copy(update={"fields": fields})
    return Log(diagnostics.name, source, stream.stored.size, columns, diagnostics, batches, stream)


def _read(stream: ByteStream, options: ReadOptions, stack: ExitStack) -> LogContents:
    content = io.BufferedReader(stream, _HEAD)
    head = content.peek()
    if head.startswith(b"PAR1") and not head[4:5].isalnum():
        return read_parquet(content, stream, options, stack)
    if head.startswith(workbook.STARTS):
        return workbook.read_workbook(content, options)
    encoding = detect_encoding(head)
    if encoding == "cp1252":
        said = "not UTF-8, so read as Windows-1252; if names look wrong, save it as valid UTF-8"
        options.diagnostics.note(said)
    file = io.TextIOWrapper(content, encoding, MARK_DAMAGE)
    kind = layout(head[:BLOCK].decode(encoding, MARK_DAMAGE), options.diagnostics.name)
    if kind == "documents":
        return read_documents(file, options)
    read = read_lines if kind == "lines" or options.source.envelope else read_table
    return read(read_blocks(file, options), options)
