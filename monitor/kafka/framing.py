"""Takes Confluent's framing off values: a prefix that names the schema, then the payload.

The prefix is a zero byte and a four-byte id, or a byte of 1 and a GUID. It may be in a header.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import UUID

from monitor.events.batch import Batch, Message, Reason, Rejected
from monitor.kafka.protocols import Chunk
from monitor.settings import Source
from monitor.settings.kafka import RegistrySettings

if TYPE_CHECKING:
    from monitor.kafka.schema_cache import SchemaCache

ID_HEADER = "__value_schema_id"
_ID, _GUID = b"\0", b"\1"
_PREFIX_BYTES = {_ID: 5, _GUID: 17}
_SPACE_AND_BOM = b" \t\r\n\xef\xbb\xbf"


def missing_library(sources: Mapping[str, Source]) -> str | None:
    """What must be installed before these topics can be read."""
    if topics := [topic for topic, source in sources.items() if source.format == "protobuf"]:
        try:
            import_module("monitor.kafka.protobuf")
            import_module("google.type")
        except ImportError:
            return f"topic {topics[0]} has `format: protobuf`: pip install 'f1mon[protobuf]'"
    return None


class Unframer:
    """Turns fetched chunks into batches that the decoder can read."""

    def __init__(self, registry: RegistrySettings | None, sources: Mapping[str, Source]) -> None:
        """A topic that has no source is one of f1mon's own, and its values stay as they are."""
        self._sources = sources
        self._binary = {topic for topic, source in sources.items() if source.format != "json"}
        self._schemas: SchemaCache | None = None
        if self._binary and registry:
            # Only such topics pay for importing fastavro and an HTTP client.
            from monitor.kafka import schema_cache

            self._schemas = schema_cache.SchemaCache(registry, sources)

    @property
    def problem(self) -> str | None:
        if self._binary and not self._schemas:
            topic = min(self._binary)
            name = self._sources[topic].format.title()
            return f"Topic {topic} is {name}, which needs kafka.schema_registry."
        return self._schemas.problem if self._schemas else None

    def batch(self, chunk: Chunk) -> Batch | None:
        """None while a schema that the chunk needs is not known."""
        topic, number = chunk.partition
        messages: Sequence[Message] | None = chunk.values
        if topic in self._sources:
            messages = self._by_schema(chunk) if topic in self._binary else _json(chunk)
        return (
            None if messages is None else Batch(topic, messages, chunk.record, number, chunk.times)
        )

    def _by_schema(self, chunk: Chunk) -> Sequence[Message] | None:
        if self._schemas is None or self._schemas.awaited(chunk.partition):
            return None
        framed = [_split(chunk, index) for index in range(len(chunk.values))]
        readers = self._schemas.readers(chunk.partition, {name for name, _ in framed if name})
        if readers is None:
            return None
        topic, _ = chunk.partition
        messages: list[Message] = []
        for name, payload in framed:
            if payload is None:
                messages.append(None)
            elif name is None:
                messages.append(Rejected(self._schemas.reason(topic), "the value has no schema id"))
            else:
                messages.append(readers[name](payload))
        return messages


def _json(chunk: Chunk) -> Sequence[Message]:
    # A prefix sorts before a JSON object, so one C loop clears a plain batch.
    if min(filter(None, chunk.values), default=b"{") >= b"{":
        return chunk.values
    return [value and _json_text(chunk, index, value) for index, value in enumerate(chunk.values)]


def _json_text(chunk: Chunk, index: int, value: bytes) -> bytes | Rejected:
    start = _PREFIX_BYTES.get(value[:1], 0)
    text = value[start:]
    is_json = text.lstrip(_SPACE_AND_BOM)[:1] in (b"{", b"[", b'"')
    if is_json or not (start or _header(chunk, index)):
        return text
    detail = "the value has a schema id and is not JSON; set `format` to protobuf or avro"
    return Rejected(Reason.INVALID_JSON, detail)


def _header(chunk: Chunk, index: int) -> bytes | None:
    return dict(chunk.record(index).headers).get(ID_HEADER)


def _split(chunk: Chunk, index: int) -> tuple[str | None, bytes | None]:
    """The schema's path in the registry, and the payload."""
    value = chunk.values[index]
    if value is None:
        return None, None
    if header := _header(chunk, index):
        # Protobuf's message indexes are then in the header too.
        path, indexes = _split_prefix(header)
        return path, indexes + value
    return _split_prefix(value)


def _split_prefix(data: bytes) -> tuple[str | None, bytes]:
    size = _PREFIX_BYTES.get(data[:1])
    if size is None or len(data) < size:
        return None, data
    if data[:1] == _GUID:
        return f"guids/{UUID(bytes=data[1:size])}", data[size:]
    # Ids are signed, and the registry does not take a negative one for an id at all.
    return (f"ids/{int.from_bytes(data[1:size])}" if data[1] < 0x80 else None), data[size:]
