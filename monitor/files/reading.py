"""What every reader of a log gives back, and how it gives up."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from monitor.events.batch import Message
from monitor.names import printable
from monitor.settings import Fields, Settings, Source

BATCH = 5000
BATCH_BYTES = 4 << 20


class UnreadableLog(Exception):
    """One message: the file, the line and value where they apply, the cause and the fix."""


class UnclearColumns(UnreadableLog):
    """Its fix is to name some columns, which it says how to do with flags."""


# A Struct, as is all that is made once for each row, because a NamedTuple is slow to make.
class NumberedMessage(Struct, frozen=True):
    line: int
    message: Message
    size: int = 0
    """The length of its text, which bounds the memory of a batch."""


class MessageBatch(NamedTuple):
    lines: Sequence[int]
    messages: Sequence[Message]

    @property
    def documents(self) -> list[dict[str, Any]]:
        return [message for message in self.messages if isinstance(message, dict)]


class Occurrence(NamedTuple):
    """A value and where it stands, for a message to point at."""

    line: int
    value: str


class LogContents(NamedTuple):
    fields: Fields
    """The settings' `fields`, changed to name this file's own columns or keys."""
    batches: Iterator[MessageBatch]
    columns: Sequence[str] = ()
    """All of a table's columns, of which the batches hold only those that are read."""


class Diagnostics:
    """The warnings and errors of one file. Each kind of warning is kept once, so they stay few."""

    def __init__(self, name: str, kinds: set[str] | None = None) -> None:
        """The files of a folder share their `kinds`."""
        self.name = name
        self.notes: list[str] = []
        self.unended_line: int | None = None
        """The last line, if it has no line break. It is known once that line has been read."""
        self._kinds = set() if kinds is None else kinds

    def note(self, text: str, line: int | None = None, *, kind: str | None = None) -> None:
        if (kind or text) not in self._kinds:
            self._kinds.add(kind or text)
            self.notes.append(self._placed(text, line))

    def refusal(self, text: str, line: int | None = None) -> UnreadableLog:
        return UnreadableLog(self._placed(text, line))

    def unclear(self, text: str) -> UnclearColumns:
        return UnclearColumns(self._placed(text, None))

    def _placed(self, text: str, line: int | None) -> str:
        return printable(f"{self.name}{'' if line is None else f' line {line}'}: {text}")


class ReadOptions(NamedTuple):
    """How one file is to be read."""

    settings: Settings
    source: Source
    path_columns: dict[str, str]
    """From folders called `key=value`."""
    diagnostics: Diagnostics
    whole_rows: bool = False
    """Whether a table's rows keep the columns that no field reads."""

    @property
    def fields(self) -> Fields:
        return self.source.fields

    @property
    def limit(self) -> int:
        return self.settings.limits.message_bytes


def batched(numbered: Iterator[NumberedMessage]) -> Iterator[MessageBatch]:
    """A batch ends early when its messages are large."""
    lines: list[int] = []
    messages: list[Message] = []
    total = 0
    for entry in numbered:
        lines.append(entry.line)
        messages.append(entry.message)
        total += entry.size
        if len(lines) == BATCH or total > BATCH_BYTES:
            yield MessageBatch(lines, messages)
            lines, messages, total = [], [], 0
    if lines:
        yield MessageBatch(lines, messages)


def check_skipped(size: int, limit: int, diagnostics: Diagnostics, line: int) -> None:
    """Gives the file up once `size` bytes have passed with no end of a message among them."""
    most = max(8 * limit, 64 << 20)
    if size > most:
        raise diagnostics.refusal(
            f"over {most >> 20} MiB without the end of an event; "
            "give one event or row a line, or an array of events",
            line,
        )


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'
