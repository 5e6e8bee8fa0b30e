"""Debezium's change events, from a table of labels."""

from typing import Any

from monitor.events.batch import MessageMetadata, Rejected
from monitor.events.envelopes.debezium_values import members, plain_row
from monitor.events.envelopes.parts import UPDATE, Document, from_json, invalid, known, section
from monitor.events.steps import top_keys
from monitor.settings import Constant, Fields

_WRITES = ("c", "u", "r")
# Truncations and logical decoding messages name no row.
_ROWLESS = ("t", "m")


def unwrap(message: Document, record: MessageMetadata) -> list[Document]:
    change = _payload(message)
    if change is None:
        return []
    op = change.get("op")
    if op in _ROWLESS or (op is None and _is_housekeeping(change)):
        return []
    if op in _WRITES:
        row = _row(message, change, "after")
        if op == "u" and change.get("updateDescription"):
            row = {**_key(record, change), **_described(change), **row}
    elif op == "d":
        row = {**_key(record, change), **known(**_row(message, change, "before"))}
    else:
        raise invalid("not a Debezium change: op is none of c, u, d and r")
    if not row:
        raise invalid("the change has no row")
    # The commit's time orders corrections; a column of the row may not change with them.
    committed = section(change, "source").get("ts_ms") or change.get("ts_ms")
    document = {**row, **known(ts=committed), "row": row, "debezium": change, UPDATE: op == "u"}
    return [{**document, "retracted": True} if op == "d" else document]


def unwrap_for(fields: Fields, message: Document, record: MessageMetadata) -> list[Document]:
    """Skips a row that has no label yet, and an update that leaves the label out."""
    documents = unwrap(message, record)
    if not documents:
        return documents
    document = documents[0]
    if not document[UPDATE]:
        return [] if _awaits_its_label(fields, document) else documents
    # MongoDB's `after` is the whole document, so what it lacks is gone.
    is_whole = isinstance(document["debezium"].get("after"), str)
    if is_whole or isinstance(fields.label, Constant) or _keys(fields.label) & document.keys():
        return documents
    return [{**document, UPDATE: False}] if _says_more(fields, document) else []


def _awaits_its_label(fields: Fields, document: Document) -> bool:
    """A row with no such column is left to be rejected, since `fields.label` is then wrong."""
    labels = [document[key] for key in _keys(fields.label) & document.keys()]
    if not labels or any(label is not None for label in labels) or _says_more(fields, document):
        return False
    is_spread = isinstance(fields.probabilities, list) or "*" in str(fields.probabilities)
    return not (is_spread or isinstance(fields.prediction, Constant))


def _says_more(fields: Fields, document: Document) -> bool:
    others = fields.prediction, fields.score, fields.probabilities, fields.retracted
    values = (document.get(key) for path in others for key in _keys(path))
    return any(value is not None and value is not False for value in values)


def _keys(path: object) -> set[str]:
    return top_keys(path.removeprefix("row.")) if isinstance(path, str) else set()


def _payload(message: Document) -> Document | None:
    if "schema" not in message or "payload" not in message:
        return message
    return None if message["payload"] is None else section(message, "payload")


def _is_housekeeping(change: Document) -> bool:
    """A heartbeat, a schema change or a transaction's boundary."""
    return change.keys() == {"ts_ms"} or "ddl" in change or change.get("status") in ("BEGIN", "END")


def _row(message: Document, change: Document, side: str) -> Document:
    row: Any = change.get(side)
    if isinstance(row, str):
        # The MongoDB connector sends documents as text.
        row = from_json(row, side)
    return plain_row(section({side: row}, side), members(message.get("schema")).get(side))


def _described(change: Document) -> Document:
    """The fields that a MongoDB update set or removed."""
    description = section(change, "updateDescription")
    removed = description.get("removedFields")
    nulls = dict.fromkeys(map(str, removed)) if isinstance(removed, list) else {}
    return {**nulls, **_row({}, description, "updatedFields")}


def _key(record: MessageMetadata, change: Document) -> Document:
    try:
        key = from_json(record.key or b"{}", "the key")
        if not isinstance(key, dict):
            return {}
        row = plain_row(_payload(key) or {}, key.get("schema"))
        is_mongodb = section(change, "source").get("connector") == "mongodb"
        if is_mongodb and isinstance(row.get("id"), str):
            row |= plain_row({"_id": from_json(row["id"], "the key")}, None)
    except Rejected:
        # An Avro or plain key: `before` holds the same columns.
        return {}
    return row
