"""Protobuf payloads to documents. A payload starts with the indexes of its type in the schema.

A message that was cut exactly between two fields cannot be told from a whole one.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.events.batch import Message, Reason, Rejected
from monitor.events.steps import steps
from monitor.kafka.protobuf_bounds import ProtobufBounds
from monitor.kafka.protobuf_schema import load
from monitor.kafka.protobuf_values import Converter
from monitor.settings import Fields

_INDEX_BYTES = 128


class ProtobufReader:
    """Reads the payloads that were written with one schema."""

    def __init__(self, schema: str, imports: Mapping[str, str], fields: Fields) -> None:
        self._file = load(schema, imports)
        self._fields = fields
        self._converter = Converter()
        self._readers: dict[tuple[int, ...], _TypeReader] = {}

    def __call__(self, payload: bytes) -> Message:
        indexes, start = ((0,), 1) if payload[:1] == b"\0" else _indexes(payload)
        if not indexes:
            return _rejected("the message indexes are damaged or cut short")
        try:
            if indexes not in self._readers:
                if (kind := self._type_at(indexes)) is None:
                    return _rejected("the message indexes name no message of the schema")
                self._readers[indexes] = _TypeReader(kind, self._converter, self._fields)
            return self._readers[indexes].read(payload[start:])
        except Exception:  # noqa: BLE001 (a schema may also give a known type's name to another)
            return _rejected("the bytes do not fit their schema")

    def _type_at(self, indexes: Sequence[int]) -> Descriptor | None:
        kind, kinds = None, list(self._file.message_types_by_name.values())
        for index in indexes:
            if not 0 <= index < len(kinds) or kinds[index].GetOptions().map_entry:
                return None
            kind = kinds[index]
            kinds = list(kind.nested_types)
        return kind


class _TypeReader:
    """Reads the messages of one type."""

    def __init__(self, kind: Descriptor, converter: Converter, fields: Fields) -> None:
        self._parse = GetMessageClass(kind).FromString
        self._convert = converter.for_message(kind)
        self._bounds = ProtobufBounds(kind)
        # An event whose time or weight was never set is not from 1970, and does not weigh 0.
        paths = [steps(path) for path in (fields.time, fields.weight) if isinstance(path, str)]
        self._unset_at_zero = [path for path in paths if _lacks_presence(kind, path)]

    def read(self, data: bytes) -> Message:
        try:
            if self._bounds.may_expand(data) and (excess := self._bounds.excess(data)):
                return _rejected(excess)
            document = self._convert(self._parse(data))
        except DecodeError:
            # The library raises the same error for depth as for damage.
            with suppress(DecodeError):
                if excess := self._bounds.excess(data):
                    return _rejected(excess)
            return _rejected("the bytes are cut short, or do not fit their schema")
        if not isinstance(document, dict):
            return _rejected("the message is a single value, and not an event")
        for path in self._unset_at_zero:
            _drop_zero(document, path)
        return document


def _rejected(detail: str) -> Rejected:
    return Rejected(Reason.INVALID_PROTOBUF, detail)


def _indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """The path that follows a count, and where it ends. It is empty if it cannot be read."""
    numbers = _zigzags(payload[:_INDEX_BYTES])
    count, _ = next(numbers, (0, 0))
    path = list(islice(numbers, count)) if 0 < count < _INDEX_BYTES else []
    if not path or len(path) < count:
        return (), 0
    return tuple(index for index, _ in path), path[-1][1]


def _zigzags(data: bytes) -> Iterator[tuple[int, int]]:
    """Each signed varint, and where it ends."""
    number = shift = 0
    for end, byte in enumerate(data, 1):
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield (number >> 1) ^ -(number & 1), end
            number = shift = 0


def _lacks_presence(kind: Descriptor, path: Sequence[str]) -> bool:
    field = kind.fields_by_name.get(path[0])
    if field is None or field.is_repeated:
        return False
    if len(path) == 1:
        return not field.has_presence
    return field.message_type is not None and _lacks_presence(field.message_type, path[1:])


def _drop_zero(holder: Any, path: Sequence[str]) -> None:
    if not isinstance(holder, dict):
        return
    if len(path) > 1:
        _drop_zero(holder.get(path[0]), path[1:])
    elif holder.get(path[0]) == 0:
        del holder[path[0]]
