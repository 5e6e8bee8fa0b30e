"""Predictions for events that carry only a score or a probability per class."""

import math
from typing import Any

from monitor.events.batch import Reason, Rejected
from monitor.events.codebooks import as_json
from monitor.events.columns import Value
from monitor.events.parsing import parse_json
from monitor.names import class_name
from monitor.settings import ModelSettings

_OPPOSITE = {"1": "0", "0": "1"}


def from_score(model: ModelSettings, score: float) -> str | None:
    if model.threshold is None or math.isnan(score):
        return None
    positive = model.positive or "1"
    if score >= model.threshold:
        return positive
    negative = next((name for name in model.classes if name != positive), _OPPOSITE.get(positive))
    if negative is None:
        detail = "the model's `classes` must name the class that a score under `threshold` means"
        raise Rejected(Reason.BAD_PREDICTION, detail)
    return negative


def from_probabilities(model: ModelSettings, raw: Any, several: bool) -> tuple[Value, float]:
    """The prediction and its score. With `several`, every class at or over the threshold."""
    chances = _by_class(
        model, parse_json(raw.encode(errors="replace")) if type(raw) is str else raw
    )
    top = max(chances, key=chances.__getitem__)
    if several:
        cut = 0.5 if model.threshold is None else model.threshold
        return as_json([name for name, chance in chances.items() if chance >= cut]), chances[top]
    positive = model.positive or "1"
    if positive not in chances or (model.positive is None and chances.keys() != _OPPOSITE.keys()):
        return top, chances[top]
    if model.threshold is not None and len(chances) > 1:
        others = (name for name in chances if name != positive)
        chosen = chances[positive] >= model.threshold
        top = positive if chosen else max(others, key=chances.__getitem__)
    return top, chances[positive]


def _by_class(model: ModelSettings, raw: Any) -> dict[str, float]:
    if isinstance(raw, list):
        if model.classes and len(model.classes) != len(raw):
            detail = f"{len(raw)} probabilities for the model's {len(model.classes)} `classes`"
            raise Rejected(Reason.BAD_PREDICTION, detail)
        raw = dict(zip(model.classes or range(len(raw)), raw, strict=True))
    if not isinstance(raw, dict) or len(raw) < 2:
        raise Rejected(Reason.BAD_PREDICTION, "probabilities must be a list with two or more")
    if not all(isinstance(chance, int | float) and abs(chance) < 1e300 for chance in raw.values()):
        raise Rejected(Reason.BAD_PREDICTION, "probabilities must be numbers")
    return {class_name(name) or str(name): float(chance) for name, chance in raw.items()}
