"""Events posted over HTTP, kept from before they are acknowledged until a checkpoint has them."""

import logging
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.storage.checkpoint import sync_directory

log = logging.getLogger(__name__)
_FRAME = struct.Struct(">QI")


class Posted(NamedTuple):
    arrival: float
    body: bytes
    headers: Sequence[tuple[str, bytes]] = ()


class Journal:
    """Numbered segments. A checkpoint names the first that it does not cover."""

    def __init__(self, directory: Path, first: int) -> None:
        self._directory = directory
        self._uncounted = [number for number in self._segments() if number >= first]
        self._segment = max([first - 1, *self._uncounted]) + 1
        self._descriptor: int | None = None

    def uncounted(self) -> Iterator[Posted]:
        for number in self._uncounted:
            path = self._path(number)
            left = path.stat().st_size
            with path.open("rb") as file:
                while left >= _FRAME.size:
                    size, check = _FRAME.unpack(file.read(_FRAME.size))
                    left -= _FRAME.size + size
                    # A frame that a crash cut short was never acknowledged.
                    if left < 0 or not size:
                        break
                    if zlib.crc32(frame := file.read(size)) == check:
                        yield msgspec.msgpack.decode(frame, type=Posted)
                    else:
                        log.error("A request in %s is damaged, and its events are lost", path)

    def append(self, requests: Sequence[Posted]) -> None:
        """On disk when it returns. On OSError none of the requests is in the journal."""
        if self._descriptor is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            self._descriptor = os.open(self._path(self._segment), flags, 0o600)
            sync_directory(self._directory)
        before = os.fstat(self._descriptor).st_size
        try:
            for frame in map(msgspec.msgpack.encode, requests):
                left = memoryview(_FRAME.pack(len(frame), zlib.crc32(frame)) + frame)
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
