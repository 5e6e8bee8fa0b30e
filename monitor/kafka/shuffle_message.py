"""A message of the shuffle topic: decoded events, on their way to the partition of their id.

That partition is the CRC-32 of the id, modulo their number. The key is empty. The value is the text
"f1mon shuffle", the format in two big-endian bytes, and `Shuffled` as a MessagePack map that is
compressed with zstd and has its checksum. A worker skips a damaged message and reports a gap, but
does not go past one of a newer format.
"""

import struct

import msgspec
import zstandard

from monitor.kafka.protocols import KafkaFailure, Partition
from monitor.kafka.tally_message import Unusable

FORMAT = 1
_MAGIC = b"f1mon shuffle"
_PREFIX = struct.Struct(f">{len(_MAGIC)}sH")


class Progress(msgspec.Struct, array_like=True):
    """All of a source's events up to here are in this message, or in earlier ones."""

    source: Partition
    reached: float | None
    at_end: bool
    """Whether it held nothing more at the time `written`, and was in no back-fill."""
    written: float


class Shuffled(msgspec.Struct, omit_defaults=True):
    """Its field names are on the wire."""

    events: bytes | None = None
    """As `events.packing` has them."""
    feature_names: dict[int, str] = {}
    """Those of every model, in a message that 0.2 wrote."""
    names_by_model: dict[str, dict[int, str]] = {}
    """Those of the features of its events' models."""
    progress: list[Progress] = []


def pack(message: Shuffled) -> bytes:
    compressor = zstandard.ZstdCompressor(1, write_checksum=True)
    return _PREFIX.pack(_MAGIC, FORMAT) + compressor.compress(msgspec.msgpack.encode(message))


def unpack(value: object) -> Shuffled:
    """Raises `Unusable`, or `KafkaFailure` for what a newer worker could read."""
    if not isinstance(value, bytes) or len(value) < _PREFIX.size or not value.startswith(_MAGIC):
        raise Unusable("is not from a worker")
    if (number := _PREFIX.unpack_from(value)[1]) != FORMAT:
        raise KafkaFailure(f"The shuffle topic has format {number}. Upgrade this worker.")
    try:
        return msgspec.msgpack.decode(zstandard.decompress(value[_PREFIX.size :]), type=Shuffled)
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise Unusable("is damaged") from None
