"""A sample of a model's mistakes, which can be merged in any order.

Mistakes are ranked by their minute, the latest first, and within it by a hash. A tally keeps the
first few of every minute and a model keeps the first few of all, so how the events were split among
workers or batches changes nothing.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby, islice
from typing import NamedTuple
from zlib import crc32

from monitor.names import MISSING


class Example(NamedTuple):
    """Checkpoints and tallies store it as an array, so the order is part of their formats."""

    id: str | None
    time: float
    prediction: str | None
    label: str
    score: float | None
    segments: tuple[tuple[str, str], ...]
    classes: tuple[str, ...]
    """Those on either side."""

    def is_in(self, segment: str, value: str) -> bool:
        """Every example is in the whole model, whose segment has no name."""
        return not segment or dict(self.segments).get(segment, MISSING) == value


def rank(name: str | None, time: float) -> tuple[float, int]:
    return -(time // 60), crc32(f"{name}{time!r}".encode())


def in_order(examples: Iterable[Example]) -> list[Example]:
    return sorted(examples, key=lambda example: rank(example.id, example.time))


def first_of_each_minute(examples: Iterable[Example], most: int) -> list[Example]:
    minutes = groupby(in_order(examples), lambda example: example.time // 60)
    return [example for _, group in minutes for example in islice(group, most)]


def without(examples: Iterable[Example], withdrawn: Iterable[Example]) -> list[Example]:
    return list((Counter(examples) - Counter(withdrawn)).elements())
