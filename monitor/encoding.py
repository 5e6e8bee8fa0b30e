"""Python values as JSON. Those of NumPy, pandas and tensor libraries are known by their methods."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

import msgspec

_GAP = b"\0"
"""No JSON holds this byte."""
_LONG_VECTOR = 32
_LONGEST_FLOAT = len("-1.2345678901234567e-123,")


def _plain(value: Any) -> Any:
    if type(value).__name__ == "float32":
        # Its shortest decimal, so that a score of 0.7 meets a threshold of 0.7.
        return float(str(value))
    # `tolist` would turn NumPy's times into numbers of an unknown unit.
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", None) != "M":
        plain = value.tolist()
        # A long double gives itself.
        return str(value) if type(plain) is type(value) else plain
    if isinstance(value, Mapping):
        return dict(value)
    text = value.isoformat() if isinstance(value, date) else str(value)
    return None if text in ("NaT", "<NA>") else text


def to_json(event: Mapping[str, Any]) -> bytes:
    """An unknown object is written as its text. Raises for a cycle, or a key that JSON lacks."""
    try:
        return msgspec.json.encode(event, enc_hook=_plain)
    except UnicodeEncodeError:
        # Only the standard library escapes a lone surrogate.
        return json.dumps(event, default=_plain).encode()


class Draft:
    """An event's JSON with gaps, and the arrays that `bytes` writes into them."""

    __slots__ = ("_arrays", "_length", "_text")

    def __init__(self, text: bytes, arrays: list[Any]) -> None:
        self._text, self._arrays = text, arrays
        self._length = len(text) + _LONGEST_FLOAT * sum(array.size + 1 for array in arrays)

    def __len__(self) -> int:
        """The most that the JSON can take."""
        return self._length

    def __bytes__(self) -> bytes:
        first, *rest = self._text.split(_GAP, len(self._arrays))
        lists = (msgspec.json.encode(array.tolist()) for array in self._arrays)
        return first + b"".join(numbers + text for numbers, text in zip(lists, rest, strict=True))


Captured = bytes | Draft


def capture(event: Mapping[str, Any]) -> Captured:
    """As `to_json`, but long vectors are only copied, since writing their digits is slow."""
    arrays = []
    # TensorFlow gives its classes as bytes, which would be written in base64.
    event = {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in event.items()}

    def plain_or_gap(value: Any) -> Any:
        if not _is_long_vector(value):
            return _plain(value)
        arrays.append(value.copy())
        return msgspec.Raw(_GAP)

    try:
        text = msgspec.json.encode(event, enc_hook=plain_or_gap)
    except UnicodeEncodeError:
        return to_json(event)
    return Draft(text, arrays) if arrays else text


def _is_long_vector(value: Any) -> bool:
    """A NumPy array of floats that is one row, as an embedding is."""
    return bool(
        type(value).__name__ == "ndarray"
        and value.size >= _LONG_VECTOR
        and value.size == value.shape[-1]
        and value.dtype.char in "efd"
    )
