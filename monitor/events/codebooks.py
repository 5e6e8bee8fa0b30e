"""Raw values to codes. A value is normalized once, when it is first seen.

A code never changes its meaning, because `names` is only appended to. Columns that were made
earlier can therefore share that list. Code 0 is no value, and a bad value is never remembered.
"""

import itertools
import json
import struct
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Value
from monitor.names import MISSING, class_name, plain_name

T = TypeVar("T", bound=Hashable)
_ENTRY_BYTES = 200
Faults = dict[int, Rejected]
"""The first thing found wrong with each row."""


class Codebook(Generic[T]):
    """Gives each distinct raw value a code, and each code a name."""

    def __init__(
        self, normalize: Callable[[Any], T | None], names: list[T | None] | None = None
    ) -> None:
        """`normalize` gives None for no value and raises Rejected for a bad one."""
        self._normalize = normalize
        self._codes: dict[Any, int] = {None: 0}
        self.names: list[T | None] = [None] if names is None else names
        self.size = _ENTRY_BYTES
        """About how many bytes it holds."""

    def codes(self, values: Sequence[Any], faults: Faults) -> Ints:
        if (
            len(values) > 2
            and values[0] is values[1] is values[-1]
            and values.count(values[0]) == len(values)
        ):
            first_faults: Faults = {}
            if (code := self._look_up(values[:1], first_faults)[0]) or not first_faults:
                return np.full(len(values), code)
        codes: Sequence[int]
        try:
            codes = itemgetter(*values)(self._codes) if len(values) > 1 else ()
        except (KeyError, TypeError):
            codes = ()
        codes = codes or self._look_up(values, faults)
        if len(self.names) <= 256:
            return np.frombuffer(bytearray(codes), np.uint8).astype(np.int64)
        return np.frombuffer(struct.pack(f"{len(codes)}q", *codes), np.int64)

    def _look_up(self, values: Sequence[Any], faults: Faults) -> list[int]:
        known, codes = self._codes, list[int]()
        for raw in values:
            key = as_json(raw) if type(raw) in (list, dict) else raw
            if (code := known.get(key)) is None:
                try:
                    name = self._normalize(key)
                except Rejected as fault:
                    faults.setdefault(len(codes), fault.with_traceback(None))
                    code = 0
                else:
                    code = 0
                    if name is not None:
                        code = len(self.names)
                        self.names.append(name)
                    self.size += _ENTRY_BYTES + (len(key) if isinstance(key, str | bytes) else 0)
                    if key == key:  # Each NaN would be a key of its own.
                        known[key] = code
            codes.append(code)
        return codes

    def column(self, values: Sequence[Any], faults: Faults) -> Column[T]:
        return Column(self.codes(values, faults), self.names)


def as_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value).encode()


def value_of(raw: Any) -> Value | None:
    """A prediction or label. The model's task says whether it is valid."""
    return raw if isinstance(raw, bytes) else class_name(raw)


def checked_name(
    field: str, limit: int, spell: Callable[[Any], str | None] = plain_name
) -> Callable[[Any], str | None]:
    def normalize(raw: Any) -> str | None:
        if not isinstance(raw, str | int | float | None):
            raise Rejected(Reason.BAD_NAME, f"{field} must be text or a number")
        name = spell(raw)
        if name is not None and len(name) > limit:
            detail = f"{field} has {len(name)} characters, over limits.name_length ({limit})"
            raise Rejected(Reason.NAME_TOO_LONG, detail)
        return name

    return normalize


def segment_value(
    segment: str, name_of: Callable[[Any], str | None], edges: Sequence[float]
) -> Callable[[Any], tuple[str, str] | None]:
    """With `edges`, a number becomes the range it lies in, and anything else stays as it is."""
    edges = sorted(edges)
    spelled = [class_name(edge) for edge in edges]
    ranges = [f"{low} to <{high}" for low, high in itertools.pairwise(spelled)]

    def normalize(raw: Any) -> tuple[str, str] | None:
        if (name := name_of(raw)) is None or name == MISSING:
            return None
        if edges:
            try:
                index = bisect_right(edges, float(name))
            except ValueError:
                return segment, name
            name = [f"<{spelled[0]}", *ranges, f">={spelled[-1]}"][index]
        return segment, name

    return normalize
