"""Rewrites the cells that the decoder could not read, looking ahead where one is ambiguous."""

import marshal
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from monitor.events.batch import Reason, Rejected
from monitor.events.segments import segment_paths
from monitor.files.dates import Dates
from monitor.files.numbers import Numbers
from monitor.files.reading import Rows, Voice
from monitor.settings import Fields, Settings

Document = dict[str, Any]


class Converter(Protocol):
    def convert(self, value: Any, line: int) -> Any: ...


class Job(NamedTuple):
    """One file to read, and how."""

    settings: Settings
    fields: Fields
    enveloped: bool
    date_order: str | None
    voice: Voice

    @property
    def limit(self) -> int:
        return self.settings.limits.message_bytes


def values(documents: list[Document], path: str) -> list[Any]:
    places = (_place(document, path) for document in documents)
    return [holder[key] for holder, key in places if key in holder]


class Conversions:
    """The converters of one file's time, score and binned segments, by path."""

    def __init__(self, fields: Fields, sample: list[Document], job: Job) -> None:
        self._sample = sample
        self._learners: dict[str, Dates | Numbers] = {}
        self.others: dict[str, Converter] = {}
        """Further converters, which need no more than the sample."""
        if isinstance(fields.time, str):
            times = values(sample[:500], fields.time)
            self._learners[fields.time] = Dates(times, job.date_order, job.voice)
        if isinstance(fields.score, str):
            models = [job.settings.defaults, *job.settings.models.values()]
            fractions = all(model.score_range is None for model in models)
            self._learners[fields.score] = Numbers(fields.score, job.voice, fractions=fractions)
        for name in job.settings.bins:
            if isinstance(path := _segment_path(fields, name), str):
                self._learners[path] = Numbers(path, job.voice)

    def needed(self) -> bool:
        """Whether the sample holds anything to convert."""
        return any(
            any(map(learner.needs, values(self._sample, path)))
            for path, learner in self._learners.items()
        )

    def apply(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        for rows in batches:
            if self._observe(rows):
                yield self._converted(rows)
            else:
                yield from map(self._converted, self._held(rows, batches))

    def _held(self, first: Rows, batches: Iterator[Rows]) -> Iterator[Rows]:
        """Keeps rows on disk until a later one settles the doubt, so that pipes work too."""
        with tempfile.TemporaryFile() as file:
            sizes = []
            for rows in batches:
                sizes.append(file.write(_packed(rows)))
                if self._observe(rows):
                    break
            for learner in self._learners.values():
                if learner.in_doubt:
                    learner.settle()
            yield first
            file.seek(0)
            for size in sizes:
                yield _unpacked(file.read(size))

    def _observe(self, rows: Rows) -> bool:
        """Whether every row so far can be read for certain."""
        for path, learner in self._learners.items():
            for line, message in zip(*rows, strict=True):
                if learner.settled:
                    break
                if isinstance(message, dict):
                    holder, key = _place(message, path)
                    learner.observe(holder.get(key), line)
        return not any(learner.in_doubt for learner in self._learners.values())

    def _converted(self, rows: Rows) -> Rows:
        messages = list(rows.messages)
        converters: dict[str, Converter] = {**self.others, **self._learners}
        for path, converter in converters.items():
            for index, message in enumerate(messages):
                if not isinstance(message, dict):
                    continue
                holder, key = (message, path) if path in message else _place(message, path)
                if key in holder:
                    try:
                        holder[key] = converter.convert(holder[key], rows.lines[index])
                    except Rejected as rejected:
                        messages[index] = rejected
        return Rows(rows.lines, messages)


def _packed(rows: Rows) -> bytes:
    flat = [(m.reason.value, m.detail) if isinstance(m, Rejected) else m for m in rows.messages]
    return marshal.dumps((list(rows.lines), flat))


def _unpacked(data: bytes) -> Rows:
    lines, flat = marshal.loads(data)
    return Rows(lines, [Rejected(Reason(m[0]), m[1]) if isinstance(m, tuple) else m for m in flat])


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
