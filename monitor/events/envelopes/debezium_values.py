"""A row's values as Debezium encodes them, turned into what a prediction would have as JSON."""

import base64
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from monitor.events.envelopes.parts import Document

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_DATES = ("io.debezium.time.Date", "org.apache.kafka.connect.data.Date")
_UNAVAILABLE = "__debezium_unavailable_value"
# What stands for a large value that did not change, in a column of text, bytes or lists.
_UNCHANGED = (_UNAVAILABLE, base64.b64encode(_UNAVAILABLE.encode()).decode(), [_UNAVAILABLE])
# MongoDB's extended JSON puts a value in an object with one of these keys.
_BOXES = ("$numberLong", "$numberInt", "$numberDouble", "$numberDecimal", "$oid", "$date", "$uuid")
_MOST_DIGITS = 400


def members(schema: Any) -> dict[str, Document]:
    """The schemas of a struct's fields, by name."""
    fields = schema.get("fields") if isinstance(schema, dict) else None
    found = fields if isinstance(fields, list) else []
    return {str(member.get("field")): member for member in found if isinstance(member, dict)}


def plain_row(row: Document, schema: Any) -> Document:
    """Without the columns whose value was not sent."""
    schemas = members(schema)
    return {
        name: _plain(value, schemas.get(name, {}))
        for name, value in row.items()
        if value not in _UNCHANGED
    }


def _plain(value: Any, schema: Document) -> Any:
    # A value that does not fit its type stays as it is, and is judged where it is read.
    with suppress(ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
        if isinstance(value, dict):
            return _unboxed(value, schema)
        if isinstance(value, list):
            return [_plain(item, {}) for item in value]
        if isinstance(value, str) and schema.get("name") == _DECIMAL:
            return _decimal(value, schema["parameters"]["scale"])
        if isinstance(value, int) and schema.get("name") in _DATES:
            return (date(1970, 1, 1) + timedelta(value)).isoformat()
    return value


def _unboxed(value: Document, schema: Document) -> Any:
    if value.keys() == {"scale", "value"}:
        return _decimal(value["value"], value["scale"])
    if len(value) == 1 and (key := next(iter(value))) in _BOXES:
        return _plain(value[key], {})
    if value.keys() == {"$binary", "$type"} and value["$type"] == "04":
        return str(UUID(bytes=base64.b64decode(value["$binary"])))
    return plain_row(value, schema)


def _decimal(text: str, scale: int | str) -> str:
    """As text, which keeps every digit of a long id."""
    if max(len(text), abs(int(scale))) > _MOST_DIGITS:
        raise ValueError("too long for a number")
    unscaled = int.from_bytes(base64.b64decode(text, validate=True), signed=True)
    digits = f"{Decimal(f'{unscaled}e{-int(scale)}'):f}"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits
