"""JSON parsers that adapt to a stream.

A Struct makes msgspec skip the keys that nobody wants. One that also lists a key's usual values
hands back the same string objects every time, which saves building and hashing them: about a
third of all the work per event. A message that does not fit is a miss, and is read the general way.

The parser samples, then narrows, and samples again after too many misses. Narrowed or not, it gives
the same values for every message.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

_MOST_VALUES = 4000
_MOST_SEGMENTS = 32
_LONGEST_VALUE = 200
SAMPLE_MESSAGES = 10_000
"""The parser learns from this many messages before it narrows."""
MISSES_BORNE = 200
"""After more misses than this, it goes back to sampling."""
_LONGEST_WAIT = 500_000


def _can_name(keys: Iterable[str]) -> bool:
    return all(
        key.isprintable() and json.dumps(key, ensure_ascii=False)[1:-1] == key for key in keys
    )


def _struct(types: Mapping[str, Any], *, closed: bool = False) -> type[msgspec.Struct]:
    names = {f"field{index}": key for index, key in enumerate(types)}
    members = [(name, types[key], None) for name, key in names.items()]
    return msgspec.defstruct(
        "Document", members, rename=names, gc=False, forbid_unknown_fields=closed
    )


@cache
def _column(index: int) -> Callable[[list[Any]], list[Any]]:
    # Python reads a slot fastest when the attribute's name is spelled in the code.
    read: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [r.field{index:d} for r in rows]")
    return read


def columns(rows: list[Any], keys: Iterable[str]) -> dict[str, list[Any]]:
    """The values of each key, from Structs that have those keys in that order."""
    return {key: _column(index)(rows) for index, key in enumerate(keys)}


def _narrowed(values: set[Any] | None) -> Any:
    if values is None:
        return Any
    return Literal[(*values, None)] if values - {None} else None


def _gather(known: set[Any] | None, values: Sequence[Any]) -> set[Any] | None:
    """The values seen so far; None once they are too many or of a kind that cannot be listed."""
    if known is None or not set(map(type, values)) <= {str, int, type(None)}:
        return None
    new = set(values) - known
    listable = all(
        len(v) <= _LONGEST_VALUE and v.isprintable()
        if isinstance(v, str)
        else abs(v or 0) < 1 << 62
        for v in new
    )
    return known | new if listable and len(known) + len(new) <= _MOST_VALUES else None


class AdaptiveParser:
    """Parses the wanted keys of a message into a Struct."""

    def __init__(
        self, keys: Sequence[str], categories: Collection[str], segments: str | None
    ) -> None:
        """`categories` are keys with few values, and `segments` is one whose object holds more."""
        self.keys, self._segments = keys, segments
        self._values: dict[str, set[Any] | None] = {key: set() for key in categories}
        self._segment_values: dict[str, set[Any] | None] = {}
        self._segment_type: type[msgspec.Struct] | None = None
        self._row = _struct(dict.fromkeys(map(str, range(len(keys))), Any))
        self.general: Callable[[Any], Any] | None = None
        if _can_name(keys):
            self.general = msgspec.json.Decoder(_struct(dict.fromkeys(keys, Any))).decode
        self.narrow: Callable[[Any], Any] | None = None
        self._wait = self._next_wait = SAMPLE_MESSAGES
        self._hits = self._misses = 0

    def row(self, document: Mapping[str, Any]) -> Any:
        """A document that was parsed some other way, as the decoders would have given it."""
        return self._row(*map(document.get, self.keys))

    def adapt(self, values: Mapping[str, list[Any]], hits: int, misses: int) -> None:
        """Narrows after a sample, and waits longer each time that soon turns out wrong."""
        if self.narrow is not None:
            self._hits, self._misses = self._hits + hits, self._misses + misses
            if self._misses > MISSES_BORNE:
                if self._hits > _LONGEST_WAIT:
                    self._next_wait = SAMPLE_MESSAGES
                self._wait = self._next_wait
                self._next_wait = min(2 * self._next_wait, _LONGEST_WAIT)
                self.narrow = self._segment_type = None
                self._hits = self._misses = 0
        elif hits:
            self._wait -= hits
            if self._wait < SAMPLE_MESSAGES:
                self._sample(values)
            if self._wait <= 0:
                self._narrow()

    def _sample(self, values: Mapping[str, list[Any]]) -> None:
        for key, known in self._values.items():
            self._values[key] = _gather(known, values[key])
        if self._segments is None:
            return
        objects = [value for value in values[self._segments] if isinstance(value, dict)]
        keys = dict.fromkeys(chain(self._segment_values, *objects))
        if len(keys) > _MOST_SEGMENTS or not _can_name(keys):
            self._segments, self._segment_values = None, {}
            return
        for key in keys:
            known = self._segment_values.get(key, set())
            self._segment_values[key] = _gather(known, [segments.get(key) for segments in objects])

    def _narrow(self) -> None:
        types: dict[str, Any] = dict.fromkeys(self.keys, Any)
        types |= {key: _narrowed(known) for key, known in self._values.items()}
        if self._segments is not None and self._segment_values:
            inner = {key: _narrowed(known) for key, known in self._segment_values.items()}
            self._segment_type = _struct(inner, closed=True)
            types[self._segments] = self._segment_type | None
        self.narrow = msgspec.json.Decoder(_struct(types)).decode

    def open_segments(self, values: dict[str, list[Any]]) -> dict[str, list[Any]] | None:
        """A column for each segment, if they were decoded as Structs.

        Beside a miss with other keys they are turned back into objects, in `values`.
        """
        if self._segments is None or (struct := self._segment_type) is None:
            return None
        objects, names = values[self._segments], self._segment_values.keys()
        try:
            found = columns(objects, names)
        except AttributeError:
            rows = []
            for segments in objects:
                if segments is None or (type(segments) is dict and segments.keys() <= names):
                    rows.append(struct(*map((segments or {}).get, names)))
                elif type(segments) is struct:
                    rows.append(segments)
                else:
                    values[self._segments] = [_as_object(each, struct, names) for each in objects]
                    return None
            found = columns(rows, names)
        return dict(sorted(found.items()))


def _as_object(value: Any, struct: type[msgspec.Struct], names: Iterable[str]) -> Any:
    return dict(zip(names, astuple(value), strict=True)) if type(value) is struct else value
