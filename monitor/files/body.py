"""The messages in the body of an HTTP request."""

import io
import json
from contextlib import suppress

import msgspec

from monitor.events.batch import Message
from monitor.files.jsonlog import layout, split_documents
from monitor.files.reading import Diagnostics
from monitor.files.text import MARK_DAMAGE, as_utf8

_ONE = msgspec.json.Decoder(msgspec.Raw)
_MANY = msgspec.json.Decoder(list[msgspec.Raw])


def split_body(body: bytes) -> list[Message]:
    """One JSON object, an array or JSON Lines. An invalid event does not cost the others."""
    body = as_utf8(body.decode(json.detect_encoding(body), MARK_DAMAGE)).strip()
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        if body.startswith(b"["):
            return [bytes(item) for item in _MANY.decode(body)]
        return [bytes(_ONE.decode(body))]
    if layout(body[: 1 << 16].decode(errors=MARK_DAMAGE)) != "documents":
        return [line for line in body.splitlines() if line.strip()]
    file = io.TextIOWrapper(io.BytesIO(body), "utf-8", MARK_DAMAGE)
    return [event.message for event in split_documents(file, len(body), Diagnostics("the body"))]
