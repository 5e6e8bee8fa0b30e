"""Opens a log of any kind as batches for the decoder, in bounded memory.

Whatever a reader assumes goes into `notes`. What it cannot tell for certain is an `UnreadableLog`,
raised on opening or, when it shows only further down, from `batches`.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from monitor.events.batch import Batch, Record
from monitor.files import sniff
from monitor.files.convert import Job
from monitor.files.jsonlog import read_documents, read_lines
from monitor.files.lines import blocks
from monitor.files.parquet import read_parquet
from monitor.files.reading import Reading, Rows, UnreadableLog, Voice
from monitor.files.stream import Stream, peek
from monitor.files.table import read_table
from monitor.files.text import as_utf8
from monitor.settings import Settings, Source
from monitor.settings.sources import DateOrder

__all__ = ["Log", "UnreadableLog", "open_log"]


class Log:
    def __init__(self, source: Source, rows: Iterator[Rows], stream: Stream, voice: Voice) -> None:
        self.name = voice.name
        self.source = source
        """The source's settings, with `fields` naming this file's own columns or keys."""
        self.size = stream.size
        """In bytes; None for a pipe."""
        self.notes = voice.notes
        """What was assumed. It grows while the batches are read."""
        self._rows = rows
        self._stream = stream

    @property
    def consumed(self) -> int:
        """How many of `size` bytes have been read."""
        return self._stream.consumed

    def batches(self) -> Iterator[Batch]:
        return (_batch(self.name, rows) for rows in self._rows if rows.lines)


def _batch(name: str, rows: Rows) -> Batch:
    return Batch(name, rows.messages, lambda index: Record(rows.lines[index]))


@contextmanager
def open_log(path: str, settings: Settings, date_order: DateOrder | None = None) -> Iterator[Log]:
    """`path` is a file, a pipe, or `-` for standard input."""
    voice = Voice("standard input" if path == "-" else path)
    source = settings.source(path)
    enveloped = source.envelope is not None
    job = Job(settings, source.fields, enveloped, date_order or source.date_order, voice)
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(_opened(path, voice))
        stream = Stream(file, voice)
        fields, rows = _read(stream, job, stack)
        yield Log(source.model_copy(update={"fields": fields}), rows, stream, voice)


def _opened(path: str, voice: Voice) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except FileNotFoundError:
        raise voice.refusal("there is no such file") from None
    except IsADirectoryError:
        raise voice.refusal("this is a folder; name the files in it") from None
    except OSError as error:
        raise voice.refusal(f"cannot be read: {error.strerror}") from None


def _read(stream: Stream, job: Job, stack: ExitStack) -> Reading:
    head, chunks = peek(stream.chunks())
    if head.startswith(sniff.PARQUET) and not head[4:5].isalnum():
        return read_parquet(chunks, stream, job, stack)
    if what := sniff.foreign(head):
        raise job.voice.refusal(f"this is {what}")
    head, chunks = peek(as_utf8(chunks, job.voice))
    layout = sniff.layout(head)
    if layout == "documents":
        return read_documents(chunks, job)
    lines = blocks(chunks, job.limit, stream, job.voice)
    return read_lines(lines, job) if layout == "lines" or job.enveloped else read_table(lines, job)
