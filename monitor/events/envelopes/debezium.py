"""Debezium's change events, from a table of labels."""

from typing import Any

from monitor.events.batch import Record, Rejected
from monitor.events.envelopes.parts import UPDATE, Document, from_json, invalid, known, section

_WRITES = ("c", "u", "r")
# Truncations and logical decoding messages name no row.
_ROWLESS = ("t", "m")


def unwrap(message: Document, record: Record) -> list[Document]:
    change = _payload(message)
    if change is None:
        return []
    op = change.get("op")
    if op in _ROWLESS or (op is None and _is_housekeeping(change)):
        return []
    if op in _WRITES:
        row = _row(change, "after")
    elif op == "d":
        row = {**_key(record), **known(**_row(change, "before"))}
    else:
        raise invalid("not a Debezium change: op is none of c, u, d and r")
    if not row:
        raise invalid("the change has no row")
    # The commit's time orders corrections; a column of the row may not change with them.
    committed = section(change, "source").get("ts_ms") or change.get("ts_ms")
    document = {**row, **known(ts=committed), "row": row, "debezium": change, UPDATE: op == "u"}
    return [{**document, "retracted": True} if op == "d" else document]


def _payload(message: Document) -> Document | None:
    if "schema" not in message or "payload" not in message:
        return message
    return None if message["payload"] is None else section(message, "payload")


def _is_housekeeping(change: Document) -> bool:
    """A heartbeat, a schema change or a transaction's boundary."""
    return change.keys() == {"ts_ms"} or "ddl" in change or change.get("status") in ("BEGIN", "END")


def _row(change: Document, side: str) -> Document:
    row: Any = change.get(side)
    if isinstance(row, str):
        # The MongoDB connector sends documents as text.
        return section({side: from_json(row, side)}, side)
    return section(change, side)


def _key(record: Record) -> Document:
    try:
        key = from_json(record.key or b"{}", "the key")
        return (_payload(key) or {}) if isinstance(key, dict) else {}
    except Rejected:
        # An Avro or plain key: `before` holds the same columns.
        return {}
