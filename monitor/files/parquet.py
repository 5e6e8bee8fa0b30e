"""Logs in Parquet, read with pyarrow a batch at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, time
from itertools import chain
from typing import IO, Any

from monitor.files.columns import ColumnResolver
from monitor.files.convert import Conversions
from monitor.files.names import column_keys
from monitor.files.reading import BATCH, LogContents, MessageBatch, ReadOptions
from monitor.files.stream import ByteStream

_FIRST_LOOK = 50


def read_parquet(
    content: IO[bytes], stream: ByteStream, options: ReadOptions, stack: ExitStack
) -> LogContents:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise options.diagnostics.refusal(
            "Parquet needs pyarrow: pip install 'f1mon[parquet]'"
        ) from None

    stored = stream.stored
    file: Any = stored.file
    if stored.size is None or stream.compressed:
        # The index is at the end, so a pipe has to be kept.
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(content, file)
    with _damage(options):
        table = pq.ParquetFile(
            file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )
        names = table.schema_arrow.names
    keys = column_keys(names)

    def batches(size: int, selected: list[str] | None) -> Iterator[MessageBatch]:
        done = 0
        with _damage(options):
            for batch in table.iter_batches(size, columns=selected, use_threads=False):
                lists = [_values(column, pa) for column in batch.columns]
                read = keys if selected is None else batch.schema.names
                rows = [dict(zip(read, row, strict=True)) for row in zip(*lists, strict=True)]
                if stored.size is not None:
                    share = (done + len(rows)) / max(table.metadata.num_rows, done + len(rows), 1)
                    stored.consumed = int(stored.size * share)
                yield MessageBatch(range(done + 1, done + len(rows) + 1), rows)
                done += len(rows)

    if options.source.envelope:
        return LogContents(options.fields, batches(BATCH, None), keys)
    first = next(batches(_FIRST_LOOK, None), MessageBatch([], []))
    columns = ColumnResolver(names, first.documents, options, complete=True)
    fields = columns.resolve(options.fields)

    def checked(batch: MessageBatch) -> MessageBatch:
        if columns.twins:
            for line, row in zip(batch.lines, batch.documents, strict=True):
                columns.check_twins(row, line)
        return batch

    # A name selects every column that has it, so with twins all are read, to keep their order.
    selected = (
        [key for key in keys if key in columns.used or options.whole_rows]
        if keys == names
        else None
    )
    rows: Iterator[MessageBatch] = map(checked, batches(BATCH, selected))
    first = next(rows, MessageBatch([], []))
    conversions = Conversions(fields, first.documents, columns.added, options)
    rows = chain([first], rows)
    return LogContents(fields, conversions.apply(rows) if conversions.needed() else rows, keys)


@contextmanager
def _damage(options: ReadOptions) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise options.diagnostics.refusal(
            "the Parquet file is damaged or cut short; copy it again"
        ) from None


def _values(column: Any, pa: Any) -> list[Any]:
    """A column as what JSON would have held."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        # Stored in UTC whatever the zone, and Python has no nanoseconds.
        column = column.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_float32(kind):
        # By way of text, so that 0.7 does not become 0.699999988 and miss a threshold.
        column = column.cast(pa.string()).cast(pa.float64())
    found: list[Any] = column.to_pylist()
    if pa.types.is_map(kind):
        return [{str(key): _plain(value) for key, value in pairs or ()} for pairs in found]
    simple = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_boolean)
    return found if any(test(kind) for test in simple) else list(map(_plain, found))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
