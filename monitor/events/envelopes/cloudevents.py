"""CloudEvents 1.0, in binary and structured mode, over Kafka and HTTP."""

import re
from typing import Any
from urllib.parse import unquote

from monitor.events.batch import MessageMetadata
from monitor.events.envelopes.parts import (
    Document,
    check_spread,
    from_base64,
    from_json,
    invalid,
    known,
    numbered,
)


def unwrap(message: Document, record: MessageMetadata) -> list[Document]:
    attributes, data = split(message, record)
    if not attributes:
        return [message]
    rows = data if isinstance(data, list) else [data]
    if not all(isinstance(row, dict) for row in rows):
        raise invalid("the event's data is neither an object nor a list of objects")
    check_spread(rows)
    shared_id = attributes.get("id")
    if data is message and record.position > 1 and _is_http(record) and shared_id:
        # The rows of one request arrive one by one, under the same headers.
        shared_id = f"{shared_id}:{record.position - 1}"
    defaults = numbered([known(ts=attributes.get("time")) for _ in rows], shared_id)
    return [{**base, "ce": attributes, **row} for base, row in zip(defaults, rows, strict=True)]


def split(message: Document, record: MessageMetadata) -> tuple[Document, Any]:
    """An event's attributes and its data. A plain message has no attributes."""
    attributes = _from_headers(record)
    if attributes or "specversion" not in message:
        return attributes, message
    attributes = {key: value for key, value in message.items() if key not in _DATA}
    data = message.get("data")
    if message.get("data_base64") is not None:
        data = from_base64(message["data_base64"], "data_base64")
    if data is None:
        raise invalid("the event has no data")
    return attributes, from_json(data, "the event's data") if isinstance(data, str) else data


_DATA = ("data", "data_base64")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def _is_http(record: MessageMetadata) -> bool:
    return record.value is None and any(name == "ce-id" for name, _ in record.headers)


def _from_headers(record: MessageMetadata) -> Document:
    attributes = {}
    for name, value in record.headers:
        if value is None:
            continue
        name, text = name.lower(), value.decode(errors="replace")
        if name == "content-type" and text.lower().startswith("application/cloudevents"):
            return {}
        if name.startswith("ce_"):
            attributes[name[3:]] = text
        elif name.startswith("ce-"):
            attributes[name[3:]] = _from_http(text)
    return attributes


def _from_http(text: str) -> str:
    """Only the HTTP binding quotes and percent-encodes.

    Quotes that do not enclose the whole value stay, because KServe sends bare JSON in a header.
    """
    if quoted := _QUOTED.fullmatch(text):
        text = re.sub(r"\\(.)", r"\1", quoted[1])
    return unquote(text)
