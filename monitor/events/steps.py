"""A field's path, such as `user.geo.region` or `outputs[0].data`, taken step by step.

A key may have dots in it, and the longest key that leads to a value is taken. Text that spells a
list or an object is stepped into as if it were one, so a path means the same in every format.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from monitor.events.literals import parse_cell, structure
from monitor.settings import Constant
from monitor.settings.fields import FieldPath

KEY = "$key"
HEADERS = "$headers."
_MOST_STEPS_IN_A_KEY = 8
_POSITION = re.compile(r"-?\d{1,9}")


@lru_cache(10_000)
def steps(path: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\[(-?\d+)\]", r".\1", path).split("."))


@lru_cache(10_000)
def cuts(path: str) -> tuple[tuple[str, str], ...]:
    """Each key that the path may start with, and the rest of the path. The longest is first."""
    parts = steps(path)
    found = [
        (".".join(parts[:at]), ".".join(parts[at:]))
        for at in range(min(len(parts), _MOST_STEPS_IN_A_KEY), 0, -1)
    ]
    return tuple(dict.fromkeys([(path, ""), *found]))


def top_keys(path: FieldPath) -> set[str]:
    """The top-level keys that a path may be under."""
    if isinstance(path, Constant) or path.startswith(HEADERS) or steps(path)[0] == KEY:
        return set()
    return {key for key, _ in cuts(path)}


def follow(column_of: Callable[[str], list[Any]], path: str) -> list[Any]:
    """What each document has at `path`, or None. `column_of` gives what they have at a key."""
    found: list[Any] = []
    for key, rest in cuts(path):
        column = column_of(key)
        if rest and not all_none(column):
            column = _inside(column, rest)
        if all_none(found):
            found = column
        elif not all_none(column):
            found = [
                one if one is not None else other for one, other in zip(found, column, strict=True)
            ]
    return found


def value_in(document: Any, path: str) -> Any:
    """What one document has at `path`, or None."""
    if type(document) is dict and (value := document.get(path)) is not None:
        return value
    return _inside([document], path)[0]


def has_path(document: Any, path: str) -> bool:
    """False only if an object on the way has other keys. A null or an empty one ends the path."""
    holder = structure(document)
    if isinstance(holder, list):
        key, rest = cuts(path)[-1]
        return not rest or has_path(_item(holder, key), rest)
    return not holder or any(
        key in holder and (not rest or has_path(holder[key], rest)) for key, rest in cuts(path)
    )


def all_none(values: list[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def _inside(values: list[Any], path: str) -> list[Any]:
    holders = [parse_cell(value) if type(value) is str else value for value in values]
    return follow(
        lambda key: [one.get(key) if type(one) is dict else _item(one, key) for one in holders],
        path,
    )


def _item(holder: Any, step: str) -> Any:
    if isinstance(holder, list) and _POSITION.fullmatch(step):
        return holder[int(step)] if -len(holder) <= int(step) < len(holder) else None
    return None
