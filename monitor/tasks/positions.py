"""Lists whose positions carry the meaning: 0/1 vectors, and a tag for each token.

Taken as sets they lose their positions, and a model that is wrong everywhere would score 1.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from monitor.names import class_name
from monitor.settings import ModelSettings
from monitor.tasks.base import Malformed

_DIGITS = {"0", "1"}
_OUTSIDE = "O"
_TAG = re.compile(r"[OBI]|[BIESLU][-_][^\W\d].*")
# Unlike "E-mail", or the grade "B", these can hardly be anything but tags.
_SURE_TAG = re.compile(r"O|[BI]-.+|[BIESLU][-_][A-Z_]+")
_MARKS = {*_DIGITS, _OUTSIDE, "B"}


class Entity(NamedTuple):
    """A run of tokens, from `start` up to but not including `end`. Its kind may be empty."""

    kind: str
    start: int
    end: int


def _names(items: Sequence[Any]) -> list[str]:
    """An item that is no name is empty."""
    return [
        (class_name(item) or "") if isinstance(item, str | int | float) else "" for item in items
    ]


def may_hold_positions(items: Sequence[Any]) -> bool:
    """A quick test, which spares an ordinary list of names the others."""
    return any(type(item) in (int, float, bool) or _is_mark(item) for item in items)


def _is_mark(item: Any) -> bool:
    return type(item) is str and (item.strip() in _MARKS or item[1:2] in ("-", "_"))


def marked_classes(items: Sequence[Any], model: ModelSettings) -> list[str] | None:
    """The classes that a 0/1 vector marks. None for any other list.

    `[0, 1]` could be the classes 0 and 1, and is taken so unless the settings rule that out.
    """
    names, classes = _names(items), model.classes
    if not names or not _DIGITS.issuperset(names):
        return None
    is_said = model.by_position or (len(classes) == len(names) and set(classes) != _DIGITS)
    if len(set(names)) == len(names) and not (is_said or isinstance(items[0], bool)):
        return None
    if classes and len(classes) != len(names):
        raise Malformed(f"has {len(names)} places for the model's {len(classes)} `classes`")
    return [classes[at] if classes else str(at) for at, name in enumerate(names) if name == "1"]


def as_tags(items: Sequence[Any], classes: Sequence[str] = ()) -> list[str] | None:
    """The BIO, BIOES or BILOU tags that a list holds or, by `classes`, numbers. Else None."""
    names = _names(items)
    if _OUTSIDE in classes:
        by_number = {str(number): tag for number, tag in enumerate(classes)}
        names = [by_number.get(name, name) for name in names]
    if not all(map(_TAG.fullmatch, names)):
        return None
    return names if any(map(_SURE_TAG.fullmatch, names)) or names[:2] == ["B", "I"] else None


def refuse_positions(items: Sequence[Any]) -> None:
    """No set names the class of "nothing here" twice."""
    names = _names(items)
    is_vector = _DIGITS.issuperset(names) and len(set(names)) < len(names)
    if is_vector or names.count(_OUTSIDE) > 1 or names.count("0") > 1:
        raise Malformed(
            "has a value for each position. A 0/1 vector needs `task: multilabel`. Tags need "
            "`task: set`, and must be O, B-TYPE and I-TYPE, or numbers that `classes` names so, "
            "with padding such as -100 listed in `no_label`. Any other class for each place "
            "needs `by_position: true`"
        )


def looks_like_a_batch(items: Sequence[Any]) -> bool:
    """It repeats a class, and is neither a 0/1 vector nor tags."""
    names = _names(items)
    is_vector = _DIGITS.issuperset(names)
    return all(names) and len(set(names)) < len(names) and not (is_vector or as_tags(items))


def entities(tags: Sequence[str]) -> list[Entity]:
    """As CoNLL scores them: an I tag that continues nothing starts an entity."""
    found: list[Entity] = []
    is_open = False
    for at, tag in enumerate(tags):
        mark, kind = tag[0], tag[2:]
        if is_open and mark in "IEL" and kind == found[-1].kind:
            found[-1] = found[-1]._replace(end=at + 1)
        elif mark != _OUTSIDE:
            found.append(Entity(kind, at, at + 1))
        is_open = mark in "BI"
    return found
