"""A message of the tally topic: the counts of a range of offsets in one input partition.

    11  the text "f1mon tally"
     2  the format
     4  the CRC-32 of the header and the counts
     4  the header's length
        the header: `TallyHeader`, as a MessagePack map
        the counts, as `tally_counts` has them

Sizes are in bytes, and numbers are unsigned and big-endian. The key is `<topic>/<partition>`, of
the input. An idle partition gets heartbeats, which cover no offsets and have no counts.
"""

import math
import struct
import zlib
from typing import Annotated

import msgspec

from monitor.kafka.protocols import Partition

FORMAT = 1
MOST_GAPS = 3
_MAGIC = b"f1mon tally"
_PREFIX = struct.Struct(f">{len(_MAGIC)}sHII")
Natural = Annotated[int, msgspec.Meta(ge=0)]


class Unusable(Exception):
    """A message cannot be summed. The text completes "it ..."."""


class TallyHeader(msgspec.Struct, frozen=True, kw_only=True):
    """Which offsets of which input partition a tally covers. Its field names are on the wire."""

    digest: str
    """The worker's `config_fingerprint` for this topic."""
    digest_version: Natural = 1
    """Releases 0.1 and 0.2 leave it out, and their digests are still accepted."""
    topic: str
    topic_id: str | None
    partition: Natural
    partitions: Natural
    """How many the topic has."""
    first: Natural
    next: Natural
    """The counts cover the offsets from `first` up to this one. A heartbeat covers none."""
    cut_from: Natural | None = None
    """Where reading stood when the log was found cut back to `first`."""
    reached: float | None
    """The event time that the partition has got to."""
    at_end: bool
    """Whether the partition held nothing more at the time `written`."""
    written: float
    gaps: Annotated[
        tuple[Annotated[str, msgspec.Meta(max_length=1000)], ...],
        msgspec.Meta(max_length=MOST_GAPS),
    ] = ()
    """Sentences on what a partition of the join has lost since its last tally."""

    @property
    def input_partition(self) -> Partition:
        return Partition(self.topic, self.partition)


def pack(header: TallyHeader, counts: bytes) -> bytes:
    head = msgspec.msgpack.encode(header)
    check = zlib.crc32(counts, zlib.crc32(head))
    return b"".join([_PREFIX.pack(_MAGIC, FORMAT, check, len(head)), head, counts])


def unpack(value: object) -> tuple[TallyHeader, bytes]:
    """The counts stay encoded, so that a range that is not needed costs little."""
    if not isinstance(value, bytes) or len(value) < _PREFIX.size or not value.startswith(_MAGIC):
        raise Unusable("is not a tally")
    _, number, check, size = _PREFIX.unpack_from(value)
    if number != FORMAT:
        raise Unusable(f"has format {number}, and this f1mon reads format {FORMAT}; upgrade it")
    rest = value[_PREFIX.size :]
    if zlib.crc32(rest) != check:
        raise Unusable("is damaged (its checksum is wrong)")
    try:
        header = msgspec.msgpack.decode(rest[:size], type=TallyHeader)
    except (msgspec.DecodeError, ValueError):
        raise Unusable("is damaged (its header cannot be read)") from None
    in_order = header.first <= header.next < 1 << 63 and header.partition < header.partitions
    if not (in_order and is_time(header.reached) and is_time(header.written)):
        raise Unusable("is damaged (its header makes no sense)")
    return header, rest[size:]


def time_or_none(time: float) -> float | None:
    """As `reached` is sent: a partition that has had no event has got to no time."""
    return time if math.isfinite(time) else None


def is_time(time: float | None) -> bool:
    """Whether it is absent, or can be shown as a date."""
    return time is None or (math.isfinite(time) and -62_135_596_800 <= time < 253_402_300_800)
