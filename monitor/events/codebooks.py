"""Raw values to codes. A value is normalised once, when it is first seen."""

import itertools
import json
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Column, Value
from monitor.names import MISSING, class_name, plain_name

T = TypeVar("T", bound=Hashable)
Faults = dict[int, Rejected]
"""The first thing found wrong with each row."""


class Codebook(dict[Any, int], Generic[T]):
    def __init__(
        self, normalise: Callable[[Any], T | None], names: list[T | None] | None = None
    ) -> None:
        """`normalise` gives None for no value and raises Rejected for a bad one."""
        super().__init__({None: 0})
        self._normalise = normalise
        self.names: list[T | None] = [None] if names is None else names

    def __missing__(self, raw: Any) -> int:
        code = self._add(raw)
        if raw == raw:  # Each NaN would be a key of its own.
            self[raw] = code
        return code

    def _add(self, raw: Any) -> int:
        if (name := self._normalise(raw)) is None:
            return 0
        self.names.append(name)
        return len(self.names) - 1

    def codes(self, values: Sequence[Any], faults: Faults) -> Ints:
        try:
            return np.fromiter(map(self.__getitem__, values), np.int64, len(values))
        except (TypeError, Rejected):
            pass
        codes = []
        for row, raw in enumerate(values):
            try:
                codes.append(self[as_json(raw) if isinstance(raw, list | dict) else raw])
            except Rejected as fault:
                faults.setdefault(row, fault.with_traceback(None))
                codes.append(0)
        return np.array(codes, np.int64)

    def column(self, values: Sequence[Any], faults: Faults) -> Column[T]:
        return Column(self.codes(values, faults), self.names)


def as_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value).encode()


def value_of(raw: Any) -> Value | None:
    """A prediction or label. Whether it suits the model is for its task to say."""
    return raw if isinstance(raw, bytes) else class_name(raw)


def checked_name(
    field: str, limit: int, spell: Callable[[Any], str | None] = plain_name
) -> Callable[[Any], str | None]:
    def normalise(raw: Any) -> str | None:
        if not isinstance(raw, str | int | float | None):
            raise Rejected(Reason.BAD_NAME, f"{field} must be text or a number")
        name = spell(raw)
        if name is not None and len(name) > limit:
            detail = f"{field} has {len(name)} characters, over limits.name_length ({limit})"
            raise Rejected(Reason.NAME_TOO_LONG, detail)
        return name

    return normalise


def segment_value(
    segment: str, name_of: Callable[[Any], str | None], edges: Sequence[float]
) -> Callable[[Any], tuple[str, str] | None]:
    """With `edges`, a number becomes the range it lies in, and anything else stays as it is."""
    edges = sorted(edges)
    spelled = [class_name(edge) for edge in edges]
    ranges = [f"{low} to <{high}" for low, high in itertools.pairwise(spelled)]

    def normalise(raw: Any) -> tuple[str, str] | None:
        if (name := name_of(raw)) is None or name == MISSING:
            return None
        if edges:
            try:
                index = bisect_right(edges, float(name))
            except ValueError:
                return segment, name
            name = [f"<{spelled[0]}", *ranges, f">={spelled[-1]}"][index]
        return segment, name

    return normalise
