"""Rewrites the values that the decoder could not read, looking ahead where one is ambiguous.

A batch is converted only when no column is in doubt. Until a later value or the end of the file
settles the doubt, batches wait in a temporary file. They always come out in their first order.
"""

import copyreg
import pickle
import tempfile
from collections.abc import Iterator
from typing import Any, Protocol

from monitor.events.batch import Rejected
from monitor.events.segments import segment_paths
from monitor.events.spread import SpreadProbabilities
from monitor.files.dates import DateColumn
from monitor.files.numbers import NumberColumn
from monitor.files.reading import MessageBatch, ReadOptions
from monitor.settings import Fields

Document = dict[str, Any]

copyreg.pickle(Rejected, lambda rejected: (Rejected, (rejected.reason, rejected.detail)))


class Converter(Protocol):
    def convert(self, value: Any, line: int) -> Any: ...


def values(documents: list[Document], path: str) -> list[Any]:
    places = (_place(document, path) for document in documents)
    return [holder[key] for holder, key in places if key in holder]


class Conversions:
    """The converters of one file's times and numbers, by path."""

    def __init__(self, fields: Fields, sample: list[Document], options: ReadOptions) -> None:
        self._sample = sample
        self._columns: dict[str, DateColumn | NumberColumn] = {}
        self.classes: dict[str, Converter] = {}
        """The columns of classes, which the sample alone settles."""
        if isinstance(fields.time, str):
            times = values(sample[:500], fields.time)
            self._columns[fields.time] = DateColumn(times, options.date_order, options.diagnostics)
        if isinstance(fields.score, str):
            fractions = all(model.score_range is None for model in options.settings.every_model)
            self._columns[fields.score] = NumberColumn(
                fields.score, options.diagnostics, fractions=fractions
            )
        for field in (fields.weight, fields.ood_score):
            if isinstance(field, str):
                self._columns.setdefault(field, NumberColumn(field, options.diagnostics))
        if spread := SpreadProbabilities.of(fields.probabilities):
            for key in spread.columns(sample[0] if sample else ()):
                self._columns[key] = NumberColumn(key, options.diagnostics, fractions=True)
        for key in fields.features if isinstance(fields.features, list) else ():
            self._columns.setdefault(key, NumberColumn(key, options.diagnostics, vital=False))
        for name in options.settings.bins:
            if isinstance(path := _segment_path(fields, name), str):
                self._columns[path] = NumberColumn(path, options.diagnostics)

    def needed(self) -> bool:
        """Whether the sample holds anything to convert."""
        return any(
            any(map(column.needs, values(self._sample, path)))
            for path, column in self._columns.items()
        )

    def apply(self, batches: Iterator[MessageBatch]) -> Iterator[MessageBatch]:
        for batch in batches:
            if self._observe(batch):
                yield self._converted(batch)
            else:
                yield from map(self._converted, self._held(batch, batches))

    def _held(self, first: MessageBatch, batches: Iterator[MessageBatch]) -> Iterator[MessageBatch]:
        """Keeps rows on disk until a later one settles the doubt, so that pipes work too."""
        with tempfile.TemporaryFile() as file:
            for batch in batches:
                pickle.dump(batch, file)
                if self._observe(batch):
                    break
            for column in self._columns.values():
                if column.in_doubt:
                    column.settle()
            yield first
            file.seek(0)
            while file.peek(1):
                yield pickle.load(file)

    def _observe(self, batch: MessageBatch) -> bool:
        """Whether every row so far can be read for certain."""
        for path, column in self._columns.items():
            for line, message in zip(*batch, strict=True):
                if column.settled:
                    break
                if isinstance(message, dict):
                    holder, key = _place(message, path)
                    column.observe(holder.get(key), line)
        return not any(column.in_doubt for column in self._columns.values())

    def _converted(self, batch: MessageBatch) -> MessageBatch:
        messages = list(batch.messages)
        converters: dict[str, Converter] = {**self.classes, **self._columns}
        for path, converter in converters.items():
            for index, message in enumerate(messages):
                if not isinstance(message, dict):
                    continue
                holder, key = (message, path) if path in message else _place(message, path)
                if key in holder:
                    try:
                        holder[key] = converter.convert(holder[key], batch.lines[index])
                    except Rejected as rejected:
                        messages[index] = rejected
        return MessageBatch(batch.lines, messages)


def _segment_path(fields: Fields, name: str) -> object:
    paths = segment_paths(fields)
    return f"{fields.segments}.{name}" if paths is None else paths.get(name)


def _place(document: Document, path: str) -> tuple[Document, str]:
    """The object that would hold `path`, and the key within it."""
    while path not in document and "." in path:
        head, rest = path.split(".", 1)
        if not isinstance(inner := document.get(head), dict):
            break
        document, path = inner, rest
    return document, path
