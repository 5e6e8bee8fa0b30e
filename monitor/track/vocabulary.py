"""A model's classes and slices, each with a code, under the caps.

A name's code is its index in a list, and a place in that list is a slot. Past a cap, a new name
takes the slot of one that can spare it, or else counts as `(other)`. The lists are replaced and
never changed in place, so a snapshot can share them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts.tally import WHOLE, Slice
from monitor.names import MISSING, OTHER, VERSION
from monitor.settings import Limits
from monitor.track.strays import TurnedAway, gives_way

FREE: Slice = ("", "(free)")
DROPPED = -1
OTHER_CLASS = 0
NameT = TypeVar("NameT", str, Slice)


class Names(list[NameT]):
    """The name of each code. It is not changed once it is made."""

    @cached_property
    def _codes(self) -> dict[NameT, int]:
        return {name: code for code, name in enumerate(self)}

    @classmethod
    def from_plain(cls, plain: list[Any]) -> Self:
        return cls(name if isinstance(name, str) else tuple(name) for name in plain)  # type: ignore[misc]

    def code(self, name: NameT) -> int:
        return self._codes.get(name, DROPPED)

    def codes(self, names: Iterable[NameT]) -> Ints:
        """`DROPPED` for those that it lacks."""
        known = self._codes
        return np.array([known.get(name, DROPPED) for name in names], np.int64)


class Slices(Names[Slice]):
    @cached_property
    def by_segment(self) -> dict[str, list[int]]:
        codes = defaultdict(list)
        for code, (segment, _) in enumerate(self):
            if segment:
                codes[segment].append(code)
        return dict(codes)

    @cached_property
    def versions(self) -> Ints:
        codes = self.by_segment.get(VERSION, [])
        return np.array([code for code in codes if self[code][1] not in (MISSING, OTHER)], np.int64)

    @cached_property
    def others(self) -> dict[str, int]:
        """The code of `(other)`, in each segment that has it."""
        return {segment: code for code, (segment, value) in enumerate(self) if value == OTHER}


@dataclass
class Usage:
    """By code: how many events a name has had, and what still needs it."""

    events: Ints
    is_live: Bools
    """A window still shows it."""
    is_kept: Bools
    """An incident rests on it, the settings name it, or the tally at hand has it."""

    def idle(self, codes: Ints) -> Ints:
        """Those that nothing needs."""
        return codes[~self.is_live[codes] & ~self.is_kept[codes]]

    def successions(
        self, codes: Iterable[int], newcomers: Mapping[int, int]
    ) -> Iterator[tuple[int, int]]:
        """Pairs newcomers, each given with its events, with those of `codes` that give way.

        The rarest go first. Among equals the turn moves on with every event, so that two quiet
        newcomers do not keep taking one slot from each other.
        """
        slots = np.array([code for code in codes if code < len(self.events)], np.int64)
        slots = slots[~self.is_kept[slots] & (~self.is_live[slots] | (self.events[slots] <= 1))]
        turn = (slots - self.events.sum()) % len(self.events)
        leaving = iter(slots[np.lexsort([turn, self.is_live[slots], self.events[slots]])].tolist())
        for new in sorted(newcomers, key=lambda new: -newcomers[new]):
            willing = (
                code
                for code in leaving
                if gives_way(self.events[code], self.is_live[code], newcomers[new])
            )
            if (code := next(willing, None)) is None:
                return
            yield new, code


@dataclass
class Encoding:
    """The codes that a tally's names were given."""

    codes: Ints
    """The code of each name."""
    freed: dict[int, int] = field(default_factory=dict)
    """Codes that changed hands, and the code that their old counts move to."""
    is_folded: bool = False
    """Whether any name may have found no slot."""

    def moves(self, size: int) -> Ints:
        moves = np.arange(size)
        moves[list(self.freed)] = list(self.freed.values())
        return moves


@dataclass
class Vocabulary:
    """The name of each code."""

    classes: Names[str] = field(default_factory=lambda: Names([OTHER]))
    slices: Slices = field(default_factory=lambda: Slices([WHOLE]))
    turned_away: TurnedAway = field(default_factory=TurnedAway)
    is_crowded: bool = False
    """Whether every segment but the version counts as having reached its cap."""

    def segments(self) -> dict[str, list[int]]:
        return self.slices.by_segment

    def values(self, segment: str) -> list[int]:
        """The codes of a segment's own values."""
        codes = self.segments().get(segment, [])
        return [code for code in codes if _value(self.slices[code]) not in (MISSING, OTHER)]

    def slice_code(self, name: Slice) -> int:
        """For `(missing)` and `(other)`, which are outside the caps."""
        if name not in self.slices:
            self.slices = Slices([*self.slices, name])
        return self.slices.index(name)

    def encode_classes(
        self,
        names: Sequence[str],
        count_events: Callable[[], Ints],
        cap: int,
        ask_usage: Callable[[], Usage],
    ) -> Encoding:
        encoding = Encoding(self.classes.codes(names))
        new = (encoding.codes == DROPPED).nonzero()[0]
        if not len(new):
            return encoding
        encoding.codes[new] = OTHER_CLASS
        classes, room = list(self.classes), max(0, cap + 1 - len(self.classes))
        if len(new) > room:
            events, usage, encoding.is_folded = count_events(), ask_usage(), True
            new = new[np.argsort(-events[new], kind="stable")]
            usage.is_kept[encoding.codes] = True
            rest = {
                local: self.turned_away.add(names[local], int(events[local]))
                for local in new[room:].tolist()
            }
            for local, code in usage.successions(range(1, len(classes)), rest):
                classes[code], encoding.codes[local] = names[local], code
                encoding.freed[code] = OTHER_CLASS
        for local in new[:room].tolist():
            encoding.codes[local] = len(classes)
            classes.append(names[local])
        self.classes = Names(classes)
        return encoding

    def encode_slices(
        self,
        names: Sequence[Slice],
        count_events: Callable[[], Ints],
        limits: Limits,
        ask_usage: Callable[[], Usage],
    ) -> Encoding:
        encoding = Encoding(self.slices.codes(names), is_folded=bool(self.slices.others))
        if encoding.codes.min() == DROPPED:
            allocator = _SliceAllocator(self, names, count_events(), encoding, limits, ask_usage)
            self.slices, encoding.is_folded = Slices(allocator.allocate()), True
        return encoding

    def free(self, codes: Iterable[int]) -> None:
        gone = set(codes)
        self.slices = Slices(FREE if code in gone else old for code, old in enumerate(self.slices))


def _value(name: Slice) -> str:
    _, value = name
    return value


class _SliceAllocator:
    """Finds slots for one tally's new slices, and writes their codes into its `Encoding`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        names: Sequence[Slice],
        events: Ints,
        encoding: Encoding,
        limits: Limits,
        ask_usage: Callable[[], Usage],
    ) -> None:
        self._slices, self._turned_away = list(vocabulary.slices), vocabulary.turned_away
        self._segments = {name: list(codes) for name, codes in vocabulary.segments().items()}
        self._names, self._events, self._encoding = names, events, encoding
        self._limits, self._ask_usage = limits, ask_usage
        self._is_crowded = vocabulary.is_crowded
        self._free = [code for code, name in enumerate(self._slices) if name == FREE]

    @cached_property
    def _usage(self) -> Usage:
        usage, codes = self._ask_usage(), self._encoding.codes
        usage.is_kept[codes[(codes >= 0) & (codes < len(usage.is_kept))]] = True
        return usage

    def allocate(self) -> list[Slice]:
        """The busiest newcomers first, so that junk does not take the slots of real values."""
        new = (self._encoding.codes == DROPPED).nonzero()[0]
        by_segment = defaultdict(list)
        for local in new[np.argsort(-self._events[new], kind="stable")].tolist():
            segment, _ = self._names[local]
            by_segment[segment].append(local)
        spare = self._spare_segments(by_segment)
        for segment, newcomers in by_segment.items():
            if segment not in self._segments:
                if len(self._segments) >= self._limits.segments and not next(spare, False):
                    continue
                self._segments[segment] = []
            self._place_values(segment, newcomers)
        return self._slices

    def _spare_segments(self, in_use: Iterable[str]) -> Iterator[bool]:
        """Frees one idle segment each time it is advanced."""
        is_needed = self._usage.is_live | self._usage.is_kept
        idle = {
            segment: int(self._usage.events[self._values(segment)].sum())
            for segment in self._segments.keys() - set(in_use)
            if not is_needed[self._values(segment, OTHER)].any()
        }
        for segment in sorted(idle, key=lambda name: (idle[name], name)):
            for code in self._segments.pop(segment):
                self._slices[code], self._encoding.freed[code] = FREE, DROPPED
                self._free.append(code)
            yield True

    def _values(self, segment: str, also: str = "") -> list[int]:
        hidden = {MISSING, OTHER} - {also}
        return [
            code for code in self._segments[segment] if _value(self._slices[code]) not in hidden
        ]

    def _place_values(self, segment: str, newcomers: list[int]) -> None:
        codes, values = self._encoding.codes, self._values(segment)
        real = [local for local in newcomers if _value(self._names[local]) != OTHER]
        room = max(0, self._limits.segment_values - len(values))
        if self._is_crowded and segment != VERSION:
            room = 0
        for local in real[:room]:
            codes[local] = self._place(self._names[local])
        if len(newcomers) > min(room, len(real)):
            others = (
                code for code in self._segments[segment] if _value(self._slices[code]) == OTHER
            )
            other = next(others, None) or self._place((segment, OTHER))
            codes[[local for local in newcomers if codes[local] == DROPPED]] = other
            rest = {
                local: self._turned_away.add("=".join(self._names[local]), int(self._events[local]))
                for local in real[room:]
            }
            for local, code in self._usage.successions(values, rest):
                self._slices[code], codes[local] = self._names[local], code
                self._encoding.freed[code] = other

    def _place(self, name: Slice) -> int:
        if not self._free:
            self._free.append(len(self._slices))
            self._slices.append(FREE)
        code = self._free.pop()
        self._slices[code] = name
        segment, _ = name
        self._segments[segment].append(code)
        return code
