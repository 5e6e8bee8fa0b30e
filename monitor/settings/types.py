"""The kinds of value that settings share."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from monitor.names import Scalar, class_name, plain_name

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_TERM = r"(\d+(?:\.\d+)?)\s*([smhdw])\s*"


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys and never quotes a value in errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True
    )


def seconds(duration: str) -> float:
    if not re.fullmatch(f"(?:{_TERM})+", duration.strip()):
        raise ValueError(f"{duration!r} is not a duration such as 30s, 5m, 1h30m or 7d")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, duration))


def _duration(value: Any) -> Any:
    is_text = isinstance(value, str) and not value.replace(".", "", 1).isdigit()
    return seconds(value) if is_text else value


def _spelled(spell: Callable[[Scalar], str | None], value: Any) -> Any:
    """A mark for null may be named, as under `no_label`, although no event will have it."""
    if isinstance(value, str):
        return spell(value) or value.strip() or None
    return spell(value) if isinstance(value, int | float) else value


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Seconds = Annotated[float, BeforeValidator(_duration), Field(ge=0, allow_inf_nan=False)]
ClassName = Annotated[str, BeforeValidator(partial(_spelled, class_name))]
Name = Annotated[str, BeforeValidator(partial(_spelled, plain_name))]
Share = Annotated[float, Field(ge=0, le=1)]
CommaSeparated = BeforeValidator(_split)
