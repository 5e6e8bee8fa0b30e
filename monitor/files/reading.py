"""What every reader of a log gives back, and how it gives up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.events.batch import Message, Reason, Rejected
from monitor.names import printable
from monitor.settings import Fields

BATCH = 5000


class UnreadableLog(Exception):
    """One message: the file, the line and value where they apply, the cause and the fix."""


class Rows(NamedTuple):
    lines: Sequence[int]
    messages: Sequence[Message]


class Reading(NamedTuple):
    fields: Fields
    rows: Iterator[Rows]


class Voice:
    """Speaks for one file. It says each kind of thing once, so notes stay few."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self._said: set[str] = set()

    def note(self, text: str, line: int | None = None, *, kind: str | None = None) -> None:
        if (kind or text) not in self._said:
            self._said.add(kind or text)
            self.notes.append(self._placed(text, line))

    def refusal(self, text: str, line: int | None = None) -> UnreadableLog:
        return UnreadableLog(self._placed(text, line))

    def _placed(self, text: str, line: int | None) -> str:
        return printable(f"{self.name}{'' if line is None else f' line {line}'}: {text}")


def batched(rows: Iterator[tuple[int, Message, int]]) -> Iterator[Rows]:
    """Groups (line, message, size), ending a batch early when its messages are large."""
    lines: list[int] = []
    messages: list[Message] = []
    total = 0
    for line, message, size in rows:
        lines.append(line)
        messages.append(message)
        total += size
        if len(lines) == BATCH or total > 4 << 20:
            yield Rows(lines, messages)
            lines, messages, total = [], [], 0
    if lines:
        yield Rows(lines, messages)


def too_large(limit: int) -> Rejected:
    return Rejected(Reason.TOO_LARGE, f"longer than limits.message_bytes ({limit})")


def endless(limit: int) -> int:
    """How many bytes of one over-long message are skipped before the file is given up."""
    return max(8 * limit, 64 << 20)


def shown(value: object) -> str:
    text = str(value)
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'
