"""Messages to documents: JSON is parsed, envelopes are opened, and only wanted keys are kept."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec

from monitor.events.adaptive import AdaptiveParser, columns
from monitor.events.batch import Batch, Message, Reject, Rejected
from monitor.events.envelopes import Envelope
from monitor.events.parsing import parse_object, within_limits
from monitor.settings import Limits


@dataclass
class Documents:
    """The usable messages of a batch, as one list of values per wanted key."""

    batch: Batch
    origins: Sequence[int] = ()
    """The message that each document came from."""
    values: dict[str, list[Any]] = field(default_factory=dict)
    segments: dict[str, list[Any]] | None = None
    """The segments' object, when it has been taken apart already."""
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0
    """Tombstones, and envelopes with no event in them."""
    parsed: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By row, those that were parsed whole."""

    def whole(self, row: int) -> dict[str, Any]:
        """Unlike `values`, it tells a null from a key that is not there."""
        if row in self.parsed:
            return self.parsed[row]
        message = self.batch.messages[self.origins[row]]
        assert isinstance(message, bytes)
        with suppress(Rejected):
            return parse_object(message)
        # It is damaged in a key that the quick parser skipped.
        return {}


class DocumentReader:
    """Parses runs of usual messages in one call, and looks closer at each of the others."""

    def __init__(self, parser: AdaptiveParser, envelope: Envelope | None, limits: Limits) -> None:
        self.parser, self._envelope, self._limits = parser, envelope, limits

    def read(self, batch: Batch, part: range) -> Documents:
        """Reads the messages `part` of the batch."""
        parser, documents = self.parser, Documents(batch)
        messages = within_limits(batch.messages[part.start : part.stop], self._limits)
        decode = None if self._envelope else parser.narrow or parser.general
        rows, remaining = list[Any](), iter(messages)
        origins: list[range] = []
        done = misses = 0
        while done < len(messages):
            if decode and isinstance(messages[done], bytes):
                before = len(rows)
                # What was decoded before a failure is kept, and the culprit gets a closer look.
                with suppress(msgspec.DecodeError, TypeError, ValueError, RecursionError):
                    rows.extend(map(decode, remaining))
                origins.append(part[done : done + len(rows) - before])
                if (done := done + len(rows) - before) == len(messages):
                    break
            else:
                next(remaining)
            for document in self._read_slowly(documents, part[done], messages[done]):
                documents.parsed[len(rows)] = document
                rows.append(parser.row(document))
                origins.append(part[done : done + 1])
                misses += 1
            done += 1
        documents.origins = origins[0] if len(origins) == 1 else list(chain(*origins))
        documents.values = columns(rows, parser.keys)
        documents.segments = parser.open_segments(documents.values)
        if decode:
            parser.adapt(documents.values, len(documents.origins) - misses, misses)
        return documents

    def _read_slowly(self, into: Documents, index: int, message: Message) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        try:
            if isinstance(message, Rejected):
                raise Rejected(message.reason, message.detail)
            if message is not None:
                found = [parse_object(message) if isinstance(message, bytes) else message]
                if self._envelope:
                    found = self._envelope(found[0], into.batch.record(index))
        except Rejected as rejected:
            into.rejects.append(Reject(index, rejected.reason, rejected.detail))
            return []
        if not found:
            into.skipped += 1
        return found
