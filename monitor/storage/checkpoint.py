"""The checkpoint file: a header, then the payload.

    16  the text "f1mon checkpoint"
     4  the format
     4  the CRC-32 of the format
     8  the payload's length
     4  the payload's CRC-32
        the payload: a `StoredCheckpoint`, as `stored.codec` encodes it

Sizes are in bytes, and numbers are unsigned and big-endian. The schema is every class that
`StoredCheckpoint` refers to, and each detector's dataclass. The join's store holds only what a
checkpoint has committed, with that checkpoint's generation. A checkpoint carries the latest
changes, so that they can be applied again after a crash.
"""

import os
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from monitor.pipeline import StoredPipeline
from monitor.storage import format_1, format_2
from monitor.storage.deliveries import Deliveries
from monitor.stored import codec
from monitor.stored.base import Stored
from monitor.track.history import StoredHistory

FORMAT = 3
_MIGRATIONS = {1: format_1.to_format_2, 2: format_2.to_format_3}
"""By format: the function that turns its plain data into the next format's."""
_MAGIC = b"f1mon checkpoint"
_HEADER = struct.Struct(f">{len(_MAGIC)}sIIQI")


class Damaged(Exception):
    """Stored state cannot be trusted."""


class StateError(Exception):
    """The state directory cannot be used as it is. Nothing in it has been changed."""


@dataclass
class Offsets:
    """Where reading from Kafka resumes."""

    next: dict[str, dict[int, int]] = field(default_factory=dict)
    """By topic and partition: the first offset that has not been counted."""
    topic_ids: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, float] = field(default_factory=dict)
    """A sentence for each of the latest stretches that could not be read, and when it was found."""


class StoredCheckpoint(Stored):
    """The whole payload of the checkpoint file."""

    settings: str
    """As JSON, without secrets, to tell what has changed since."""
    pipeline: StoredPipeline
    offsets: Offsets
    deliveries: Deliveries
    history: StoredHistory | None
    journal_segment: int
    """The first segment of the journal whose events have not been counted."""
    generation: int
    store_generation: int
    """`join_changes` take the join's store from this generation to `generation`."""
    join_changes: dict[bytes, bytes | None]


def write(path: Path, payload: bytes, *, read_back: bool = False) -> None:
    """A crash at any point leaves either the old file or the new.

    With `read_back`, the old one stays unless the new one can be read from the disk.
    """
    number = struct.pack(">I", FORMAT)
    header = _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(number), len(payload), zlib.crc32(payload))
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            file.write(header)
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        if read_back:
            read(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read(path: Path) -> tuple[StoredCheckpoint, int]:
    """The checkpoint in today's format, and the format that the file has."""
    data = memoryview(path.read_bytes())
    if len(data) < _HEADER.size or data[: len(_MAGIC)] != _MAGIC:
        raise Damaged("it does not begin like a checkpoint")
    _, number, number_check, size, check = _HEADER.unpack_from(data)
    # The format has a checksum of its own, so that damage to it cannot pass for a newer release.
    if number_check != zlib.crc32(struct.pack(">I", number)):
        raise Damaged("its header is corrupt")
    if number > FORMAT:
        raise StateError(
            f"{path} has format {number}, from a newer f1mon; this one reads up to format "
            f"{FORMAT}. Upgrade f1mon, or use another state_dir."
        )
    payload = data[_HEADER.size :]
    if len(payload) != size or zlib.crc32(payload) != check:
        raise Damaged("it is cut short" if len(payload) < size else "its checksum is wrong")
    try:
        return codec.decode(_migrated(payload, number), StoredCheckpoint), number
    except (msgspec.DecodeError, ValueError, TypeError, LookupError) as error:
        raise mismatch(path, error) from error


def _migrated(payload: memoryview, number: int) -> bytes | memoryview:
    if number == FORMAT:
        return payload
    plain = format_1.decode(payload) if number == 1 else codec.decode(payload, dict)
    for older in range(number, FORMAT):
        plain = _MIGRATIONS[older](plain)
    return codec.encode(plain)


def mismatch(path: Path, error: Exception) -> StateError:
    """The checksum is right, so this is no damage, and the state is worth keeping as it is."""
    return StateError(
        f"{path} does not match the schema of this f1mon ({error}). Open it with the f1mon that "
        "wrote it, or use another state_dir."
    )
