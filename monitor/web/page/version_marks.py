"""The marks on the history's chart where versions came or went."""

from collections.abc import Iterable
from typing import NamedTuple

_LETTER = 2.3
"""A letter's width, as a percentage of the narrowest chart's."""
_LONGEST, _ROWS = 16, 2


class Turnover(NamedTuple):
    """The start of a period whose versions are not those of the one before."""

    minute: int
    came: set[str]
    went: set[str]

    @property
    def names(self) -> list[str]:
        came = [f"+{name}" for name in sorted(self.came)]
        return came + [f"\N{MINUS SIGN}{name}" for name in sorted(self.went)]


class Label(NamedTuple):
    text: str
    row: int
    is_before_mark: bool


class VersionMark(NamedTuple):
    """Every change has a mark, and a label too if there is room for one."""

    left: float
    change: Turnover
    label: Label | None


def version_marks(changes: Iterable[tuple[float, Turnover]]) -> list[VersionMark]:
    """Each change comes with its place in the chart's width, from the left."""
    marks, free_from = [], [0.0] * _ROWS
    for left, change in changes:
        text, label = _short(change), None
        width = _LETTER * (len(text) + 1)
        start = left if left + width <= 100 else left - width
        if rows := [row for row in range(_ROWS) if free_from[row] <= start]:
            label, free_from[rows[0]] = Label(text, rows[0], start < left), start + width
        marks.append(VersionMark(left, change, label))
    return marks


def _short(change: Turnover) -> str:
    """A version that came says enough. Long names, such as dates, tend to differ at the end."""
    first, *others = change.names[: len(change.came) or None]
    if len(first) > _LONGEST:
        first = f"{first[0]}…{first[2 - _LONGEST :]}"
    return f"{first} …" if others else first
