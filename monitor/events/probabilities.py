"""A probability for each class, in the shapes that tools save them."""

import re
from collections.abc import Sequence
from typing import Any

from monitor.events.batch import Reason, Rejected
from monitor.events.columns import Value
from monitor.events.literals import may_be_literal, structure
from monitor.names import class_name, is_blank

# An object, or a list that starts with a number and has a fraction.
_SIGNS = re.compile(r"[a-z.(\[\s]*+(\{|-?[0-9.][^'\"]*?[.e])")
_ROUNDING = 0.02


def is_structure(raw: Any) -> bool:
    if isinstance(raw, str):
        return may_be_literal(raw) and not is_blank(raw)
    return isinstance(raw, list | dict)


def may_be_probabilities(value: Value) -> bool:
    """A quick test, which may say yes wrongly."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return _SIGNS.match(text) is not None and may_be_literal(text)


def unboxed(raw: Any) -> Any:
    """The list or object that `raw` is or spells, without a batch of one around it."""
    found = structure(raw)
    while isinstance(found, list) and len(found) == 1 and isinstance(found[0], list):
        found = found[0]
    # Spark writes a dense vector as an object.
    if isinstance(found, dict) and found.get("type") == 1 and isinstance(found.get("values"), list):
        return found["values"]
    return found


def are_probabilities(found: Any, *, exclusive: bool) -> bool:
    """Whether an unboxed prediction can only be probabilities, and not a list of classes."""
    if _scored_labels(found):
        return True
    numbers = list(found.values()) if isinstance(found, dict) else found or []
    if len(numbers) < 2 or not all(is_number(item) and 0 <= item <= 1 for item in numbers):
        return False
    if exclusive:
        return any(type(item) is float for item in numbers) and abs(sum(numbers) - 1) < _ROUNDING
    return isinstance(found, dict) or any(0 < number < 1 for number in numbers)


def by_class(found: Any, classes: Sequence[str]) -> dict[str, float]:
    """From a vector, an object by class, or `{"label", "score"}` objects. Raises `Rejected`."""
    if scored := _scored_labels(found):
        pairs = [(item["label"], item["score"]) for item in scored]
    elif isinstance(found, dict) and len(found) > 1:
        pairs = list(found.items())
    elif isinstance(found, list) and len(found) > 1:
        if classes and len(classes) != len(found):
            detail = f"{len(found)} probabilities for the model's {len(classes)} `classes`"
            raise Rejected(Reason.BAD_PREDICTION, detail)
        pairs = list(zip(classes or range(len(found)), found, strict=True))
    else:
        raise Rejected(Reason.BAD_PREDICTION, "probabilities must be a list with two or more")
    if not all(is_number(chance) for _, chance in pairs):
        raise Rejected(Reason.BAD_PREDICTION, "probabilities must be numbers")
    return {class_name(name) or str(name): float(chance) for name, chance in pairs}


def _scored_labels(found: Any) -> list[dict[str, Any]]:
    objects = found if isinstance(found, list) else [found]
    fit = all(
        isinstance(item, dict)
        and isinstance(item.get("label"), str | int | float)
        and "score" in item
        for item in objects
    )
    return objects if fit else []


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300
