"""The checkpoint file: a header, then one MessagePack value. `docs/state.md` has the layout."""

import os
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from monitor.join.store import Changes
from monitor.pipeline import State
from monitor.storage import codec

FORMAT = 1
_MAGIC = b"f1mon checkpoint"
_HEADER = struct.Struct(f">{len(_MAGIC)}sIIQI")


class Damaged(Exception):
    """Stored state cannot be trusted."""


class StateError(Exception):
    """The state directory cannot be used as it is. Nothing in it has been changed."""


@dataclass
class Offsets:
    next: dict[str, dict[int, int]] = field(default_factory=dict)
    """By topic and partition: the first offset that has not been counted."""
    topic_ids: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, float] = field(default_factory=dict)
    """A sentence for each of the latest stretches that could not be read, and when it was found."""


@dataclass
class Checkpoint:
    settings: str = "{}"
    """As JSON, without secrets, to tell what has changed since."""
    pipeline: State = field(default_factory=State)
    offsets: Offsets = field(default_factory=Offsets)
    journal_segment: int = 0
    """The first segment of the journal whose events have not been counted."""
    generation: int = 0
    store_generation: int = 0
    """`join_changes` take the join's store from this generation to `generation`."""
    join_changes: Changes = field(default_factory=dict)


def write(path: Path, payload: bytes) -> None:
    """A crash at any point leaves either the old file or the new."""
    number = struct.pack(">I", FORMAT)
    header = _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(number), len(payload), zlib.crc32(payload))
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            file.write(header)
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read(path: Path) -> Checkpoint:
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
        return codec.decode(payload, Checkpoint)
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise Damaged(f"its contents cannot be read: {error}") from error
