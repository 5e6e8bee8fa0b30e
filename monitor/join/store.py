"""The join's keys and values: changes since the last checkpoint, over a store that is passed in.

The store only ever holds what a checkpoint has committed, so a crash cannot leave it ahead of
the counts. A read sees the latest changes first, then those being saved, then the store.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple, Protocol, Self

import msgspec

Changes = dict[bytes, bytes | None]
"""None deletes a key."""


class Store(Protocol):
    """Where committed entries are kept."""

    def get_many(self, keys: list[bytes]) -> Sequence[bytes | None]: ...

    def apply(self, changes: Changes) -> None: ...


class MemoryStore:
    """A store for a monitor that saves nothing."""

    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}

    def get_many(self, keys: list[bytes]) -> Sequence[bytes | None]:
        return list(map(self._values.get, keys))

    def apply(self, changes: Changes) -> None:
        for key, value in changes.items():
            if value is None:
                self._values.pop(key, None)
            else:
                self._values[key] = value


class Overlay:
    """Changes that the store does not have yet, and reads that see them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.changes: Changes = {}
        self._sealed: Changes = {}

    def get_many(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """The keys that have a value, in the order in which they were asked for."""
        found: Changes = dict.fromkeys(keys)
        for layer in (self.changes, self._sealed):
            if here := list(filter(layer.__contains__, keys)):
                found.update(zip(here, map(layer.__getitem__, here), strict=True))
                keys = list(filterfalse(layer.__contains__, keys))
        if keys:
            found.update(zip(keys, self.store.get_many(keys), strict=True))
        return {key: value for key, value in found.items() if value is not None}

    def seal(self) -> Changes:
        """Everything not yet known to be in the store. It stays readable until `release`."""
        self._sealed = self._sealed | self.changes if self._sealed else self.changes
        self.changes = {}
        return self._sealed

    def release(self) -> None:
        self._sealed = {}

    def commit(self) -> None:
        """For a store that need not survive a crash."""
        self.store.apply(self.seal())
        self.release()


def keys_in(overlay: Overlay, chunk: bytes) -> list[bytes]:
    keys: list[bytes] = msgspec.msgpack.decode(overlay.get_many([chunk])[chunk])
    return keys


class ChunkSpan(NamedTuple):
    """The numbers of one minute's chunks. A queue holds no empty span."""

    first: int
    next_free: int


@dataclass
class Queue:
    """Entries' keys by minute, kept in the store in chunks."""

    prefix: bytes
    chunks: dict[int, ChunkSpan] = field(default_factory=dict)
    """By minute."""

    def push(self, overlay: Overlay, by_minute: dict[float, list[bytes]]) -> None:
        for minute, keys in zip(map(int, by_minute), by_minute.values(), strict=True):
            span = self.chunks.get(minute, ChunkSpan(first=0, next_free=0))
            overlay.changes[self._key(minute, span.next_free)] = msgspec.msgpack.encode(keys)
            self.chunks[minute] = ChunkSpan(span.first, span.next_free + 1)

    def pop(self, overlay: Overlay, before: float, most: int) -> Iterator[tuple[int, list[bytes]]]:
        """Up to `most` keys of minutes earlier than `before`, oldest first."""
        for minute in sorted(minute for minute in self.chunks if minute < before):
            while minute in self.chunks:
                if most <= 0:
                    return
                span = self.chunks[minute]
                chunk = self._key(minute, span.first)
                keys = keys_in(overlay, chunk)
                keys, rest = keys[:most], keys[most:]
                overlay.changes[chunk] = msgspec.msgpack.encode(rest) if rest else None
                if not rest:
                    self.chunks[minute] = ChunkSpan(span.first + 1, span.next_free)
                    if span.first + 1 == span.next_free:
                        del self.chunks[minute]
                most -= len(keys)
                yield minute, keys

    def peek(self, overlay: Overlay) -> Iterator[bytes]:
        for chunk in self.chunk_keys():
            yield from keys_in(overlay, chunk)

    def chunk_keys(self) -> Iterator[bytes]:
        for minute, span in self.chunks.items():
            for number in range(*span):
                yield self._key(minute, number)

    def drop(self, overlay: Overlay, before: float) -> None:
        for minute in [minute for minute in self.chunks if minute < before]:
            span = self.chunks.pop(minute)
            for number in range(span.first, span.next_free):
                overlay.changes[self._key(minute, number)] = None

    def dump(self) -> dict[int, tuple[int, int]]:
        return {minute: (span.first, span.next_free) for minute, span in self.chunks.items()}

    @classmethod
    def load(cls, prefix: bytes, stored: dict[int, tuple[int, int]]) -> Self:
        return cls(prefix, {minute: ChunkSpan(*span) for minute, span in stored.items()})

    def _key(self, minute: int, number: int) -> bytes:
        return b"%s%d:%d" % (self.prefix, minute, number)
