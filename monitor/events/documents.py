"""Messages to documents: JSON is parsed, envelopes are opened, and only wanted keys are kept."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from operator import iadd
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.events.batch import Batch, Message, Reason, Reject, Rejected
from monitor.events.envelopes import Envelope
from monitor.events.schema import Schema
from monitor.settings import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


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


class DocumentReader:
    def __init__(self, schema: Schema, envelope: Envelope | None, limits: Limits) -> None:
        self._schema, self._envelope, self._limits = schema, envelope, limits

    def read(self, batch: Batch, part: range) -> Documents:
        """Reads the messages `part` of the batch."""
        schema, documents = self._schema, Documents(batch)
        messages = self._within_limits(batch.messages[part.start : part.stop])
        decode = None if self._envelope else schema.narrow or schema.general
        keys, flat, remaining = schema.keys, list[Any](), iter(messages)
        origins: list[range] = []
        done = misfits = 0
        while done < len(messages):
            if decode and isinstance(messages[done], bytes):
                structs: list[Any] = []
                # What was decoded before a failure is kept, and the culprit gets a closer look.
                with suppress(msgspec.DecodeError, TypeError, ValueError, RecursionError):
                    structs.extend(map(decode, remaining))
                reduce(iadd, map(astuple, structs), flat)
                origins.append(part[done : done + len(structs)])
                if (done := done + len(structs)) == len(messages):
                    break
            else:
                next(remaining)
            for document in self._read_slowly(documents, part[done], messages[done]):
                flat += map(document.get, keys)
                origins.append(part[done : done + 1])
                misfits += 1
            done += 1
        documents.origins = origins[0] if len(origins) == 1 else list(chain(*origins))
        documents.values = {key: flat[index :: len(keys)] for index, key in enumerate(keys)}
        documents.segments = schema.open_segments(documents.values)
        if decode:
            schema.adapt(documents.values, len(documents.origins) - misfits, misfits)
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
        into.skipped += not found
        return found

    def _within_limits(self, messages: Sequence[Any]) -> Sequence[Message]:
        """The messages, with those too large or too deep replaced by their rejection."""
        size, depth = self._limits.message_bytes, self._limits.depth
        # Each level of nesting takes two bytes.
        harmless = min(size, 2 * depth)
        with suppress(TypeError):
            if max(map(len, messages), default=0) <= harmless:
                return messages
        checked = list(messages)
        for index, message in enumerate(messages):
            if not isinstance(message, bytes) or len(message) <= harmless:
                continue
            if len(message) > size:
                detail = f"{len(message)} bytes is over limits.message_bytes ({size})"
                checked[index] = Rejected(Reason.TOO_LARGE, detail)
            elif message.count(b"{") + message.count(b"[") > depth and _depth(message) > depth:
                checked[index] = Rejected(Reason.TOO_DEEP, f"nested past limits.depth ({depth})")
        return checked


def _depth(text: bytes) -> int:
    # Setting this bit turns square brackets into braces.
    marks = np.frombuffer(_STRING.sub(b"", text), np.uint8) | 0x20
    steps = (marks == ord("{")).astype(np.int8) - (marks == ord("}"))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def parse_json(text: bytes) -> Any:
    """Also takes what Python writes and strict parsers refuse: NaN, lone surrogates, a BOM."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass
    try:
        return json.loads(text.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Rejected(Reason.INVALID_UTF8, f"byte {error.start} is not UTF-8") from None
    except json.JSONDecodeError as error:
        detail = f"not JSON: {error.msg.removesuffix(' at').lower()} at character {error.pos}"
        raise Rejected(Reason.INVALID_JSON, detail) from None
    except ValueError:
        raise Rejected(Reason.INVALID_JSON, "a number has too many digits") from None
    except RecursionError:
        raise Rejected(Reason.TOO_DEEP, "nested too deeply to parse") from None


def parse_object(text: bytes) -> dict[str, Any]:
    document = parse_json(text)
    if not isinstance(document, dict):
        raise Rejected(Reason.NOT_AN_OBJECT, "an event must be a JSON object")
    return document
