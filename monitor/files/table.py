"""Logs in CSV and its kin."""

import re
from collections.abc import Iterator
from itertools import chain

from monitor.files.cells import TableRow, split_rows
from monitor.files.columns import ColumnResolver
from monitor.files.convert import Conversions, Document, values
from monitor.files.header import find_header
from monitor.files.names import column_keys, folded
from monitor.files.reading import (
    BATCH,
    BATCH_BYTES,
    Diagnostics,
    LogContents,
    MessageBatch,
    NumberedMessage,
    ReadOptions,
    batched,
)
from monitor.files.records import RowFilter
from monitor.files.text import TextBlock

_TIME_OF_DAY = re.compile(r"[0-9]{1,2}(:[0-9]{2}|\s*[ap]\.?m\b)", re.IGNORECASE)


def read_table(blocks: Iterator[TextBlock], options: ReadOptions) -> LogContents:
    top = next(blocks, TextBlock(1, ""))
    header, below = find_header(top, options)
    names = header.names
    rows = split_rows(chain([below], blocks), header, options.limit)
    head = _head(rows)
    if _has_row_names(names, head):
        names = ["", *names]
        options.diagnostics.note("the header is one name short, so the first cells name the rows")
    keys = column_keys(names)
    row_filter = RowFilter(names, head, options)
    # A first look, in silence: the same rows are read again below.
    quiet = options._replace(diagnostics=Diagnostics(options.diagnostics.name))
    first_look = RowFilter(names, head, quiet).read(head)
    sample = [entry.message for entry in first_look if isinstance(entry.message, dict)]

    day, clock = _split_time(names, sample, options)
    visible = ["" if name == clock else name for name in names]
    columns = ColumnResolver(visible, sample, options, complete=True)
    fields = columns.resolve(options.fields)
    row_filter.key_columns = {path for path in (fields.time, fields.id) if isinstance(path, str)}
    kept = [key for key in keys if key in columns.used or options.whole_rows]

    def event(entry: NumberedMessage) -> NumberedMessage:
        if not isinstance(row := entry.message, dict):
            return entry
        if columns.twins:
            columns.check_twins(row, entry.line)
        if clock is not None and day is not None:
            row[day] = f"{row.get(day, '')} {row.get(clock, '')}".strip()
        return NumberedMessage(entry.line, {key: row.get(key, "") for key in kept}, entry.size)

    batches = batched(map(event, row_filter.read(chain(head, rows))))
    first = next(batches, MessageBatch([], []))
    conversions = Conversions(fields, first.documents, columns.added, options)
    _note_empty_labels(fields.label, first.documents, options)
    return LogContents(fields, conversions.apply(chain([first], batches)), keys)


def _note_empty_labels(path: object, sample: list[Document], options: ReadOptions) -> None:
    models = options.settings.every_model
    is_separated = any(model.task == "multilabel" and model.separator for model in models)
    if is_separated and isinstance(path, str) and "" in values(sample, path):
        said = "an empty label is a list of no classes; write null where it is not known"
        options.diagnostics.note(said)


def _has_row_names(names: list[str], head: list[TableRow]) -> bool:
    """R starts each row with a name of its own, and gives that column no place in the header."""
    rows = [row.cells for row in head if isinstance(row.cells, list) and any(row.cells)]
    is_one_wider = all(len(cells) == len(names) + 1 for cells in rows)
    are_names = len({cells[0] for cells in rows}) == len(rows) > 2
    return is_one_wider and are_names and any(cells[-1].strip() for cells in rows)


def _head(rows: Iterator[TableRow]) -> list[TableRow]:
    head = []
    size = 0
    for row in rows:
        head.append(row)
        size += row.size
        if len(head) == BATCH or size > BATCH_BYTES:
            break
    return head


def _split_time(
    names: list[str], sample: list[Document], options: ReadOptions
) -> tuple[str | None, str | None]:
    """The columns of the date and of the time of day, when they are apart."""
    by_fold = {folded(name): name for name in names}
    day, clock = by_fold.get("date"), by_fold.get("time")
    if "time" in options.fields.model_fields_set:
        day = by_fold.get(folded(str(options.fields.time)))
    if day is None or clock is None or day == clock:
        return None, None
    clocks = [text.strip() for text in values(sample[:200], clock) if text.strip()]
    apart = 2 * len(list(filter(_TIME_OF_DAY.match, clocks))) > len(clocks)
    has_clock = any(":" in text for text in values(sample[:200], day))
    return (day, clock) if apart and not has_clock else (None, None)
