"""Events posted over HTTP, kept from before they are acknowledged until a checkpoint has them.

A request is in a segment whole or not at all. Only the newest segment is appended to, and a segment
is removed only after a checkpoint that covers it is on disk.

A segment is the file `journal.<n>`, with a frame for each request. Sizes are in bytes, and numbers
are unsigned and big-endian.

    8  the request's length
    4  the request's CRC-32
    4  the CRC-32 of those 12 bytes
       the request: `Posted`, as a MessagePack list
"""

import logging
import os
import struct
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.storage.checkpoint import sync

log = logging.getLogger(__name__)
_FRAME = struct.Struct(">QI")


class Posted(NamedTuple):
    """One HTTP request as it arrived. The order of the fields is the stored format."""

    arrival: float
    body: bytes
    headers: Sequence[tuple[str, bytes]] = ()


class Journal:
    """Numbered segments. A checkpoint names the first that it does not cover."""

    def __init__(self, directory: Path, first: int, notes: list[str]) -> None:
        """Damage is told in `notes`."""
        self._directory, self._notes = directory, notes
        self._uncounted = [number for number in self._segments() if number >= first]
        self._segment = max([first - 1, *self._uncounted]) + 1
        self._descriptor: int | None = None

    def uncounted(self) -> Iterator[Posted]:
        for path in map(self._path, self._uncounted):
            if (yield from _read(path)):
                continue
            # A second name, because the readable part is needed until a checkpoint has it.
            with suppress(FileExistsError):
                os.link(path, path.with_name(f"damaged-{path.name}"))
            self._notes.append(
                f"{path} was damaged, and some events that came over HTTP are lost. "
                f"It is kept as damaged-{path.name}."
            )
            log.error("%s", self._notes[-1])

    def append(self, requests: Sequence[Posted]) -> None:
        """On disk when it returns. On OSError none of the requests is in the journal."""
        if self._descriptor is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            self._descriptor = os.open(self._path(self._segment), flags, 0o600)
            sync(self._directory)
        before = os.fstat(self._descriptor).st_size
        try:
            for frame in map(msgspec.msgpack.encode, requests):
                left = memoryview(_header(frame) + frame)
                while left:
                    left = left[os.write(self._descriptor, left) :]
            os.fsync(self._descriptor)
        except OSError:
            os.ftruncate(self._descriptor, before)
            raise

    def rotate(self) -> int:
        """Returns the segment that whatever is appended from now on goes to."""
        if self._descriptor is not None:
            self.close()
            self._segment += 1
        return self._segment

    def drop_before(self, segment: int) -> None:
        for number in self._segments():
            if number < segment:
                self._path(number).unlink()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _segments(self) -> list[int]:
        suffixes = (path.suffix[1:] for path in self._directory.glob("journal.*"))
        return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())

    def _path(self, number: int) -> Path:
        return self._directory / f"journal.{number}"


def _header(frame: bytes) -> bytes:
    head = _FRAME.pack(len(frame), zlib.crc32(frame))
    return head + zlib.crc32(head).to_bytes(4)


def _read(path: Path) -> Generator[Posted, None, bool]:
    """Returns whether it was whole, but for a last frame that was never acknowledged."""
    is_whole = True
    with path.open("rb") as file:
        while len(header := file.read(_FRAME.size + 4)) == _FRAME.size + 4:
            if zlib.crc32(header[:-4]).to_bytes(4) != header[-4:]:
                # After a power cut, the part that was not yet written may read as zeros.
                return is_whole and not (header + file.read()).strip(b"\0")
            size, check = _FRAME.unpack(header[:-4])
            if len(frame := file.read(size)) < size:
                break
            if zlib.crc32(frame) == check:
                yield msgspec.msgpack.decode(frame, type=Posted)
            else:
                is_whole = False
    return is_whole
