"""One spelling for every class, segment and model name, and how to show it safely."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

OTHER = "(other)"
MISSING = "(missing)"
UNANSWERED = "(unanswered)"
"""The prediction of an event that got no answer. It is no class."""
DEFAULT_MODEL = "default"
VERSION = "version"
OOD = "ood"
INSIDE, OUTSIDE = (OOD, "in"), (OOD, "out")

Scalar = str | int | float | bool | None

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_EXPONENT = re.compile(r"[1-9](\.[0-9]{1,18})?[eE]\+(0[0-9]|1[0-4])")
_FROM_NUMPY = re.compile(r"-?[0-9]\.[0-9]{18}e\+0[0-9]")
# Persian and Indic words, and emoji, are spelled with these. Flags of regions end in tag letters.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_MOST_READINGS = 20
_WORDS = {"true": "1", "false": "0"}
# How pandas, databases and spreadsheets write "no value". "None" and "NA" can be real classes.
_NO_VALUE = {"", "nan", "NaN", "NAN", "<NA>", "null", "NULL", "\\N", "\\\\N"}
_NO_VALUE |= {"(null)", "(NULL)", "<null>", "<NULL>", "[NULL]"}
_NO_VALUE |= {"#N/A", "#NV", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
_NO_NUMBER = re.compile(r"(?i)-+|\u2013|\u2014|\?|\.|n/?a|n\.a\.|nat|none|#[a-z/0]+[!?]?")


def plain_name(value: Scalar) -> str | None:
    """A model, version or id: trimmed, NFC and valid UTF-8. None when there is no value."""
    if value is None:
        return None
    if isinstance(value, str):
        text = value.strip()
        if not text.isascii():
            # A lone surrogate cannot be encoded, and would fail every scrape.
            text = unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())
        return None if text in _NO_VALUE else text
    if isinstance(value, float) and not value.is_integer():
        return None if math.isnan(value) else repr(value)
    return str(int(value))


def is_blank(text: str) -> bool:
    """Whether it says "no value" where a number or a time belongs, as `NA` and `-` also do."""
    text = text.strip()
    return text.upper() in _NO_VALUE or _NO_NUMBER.fullmatch(text) is not None


def are_plain(values: Sequence[Any], longest: int) -> bool:
    """A quick test that `plain_name` would leave each value as it is. It may say no wrongly."""
    try:
        text = "".join(values)
    except TypeError:
        return False
    tidy = text.isascii() and text.isprintable() and " " not in text
    return tidy and max(map(len, values), default=0) <= longest and _NO_VALUE.isdisjoint(values)


def may_respell(ids: str) -> bool:
    """A quick test for `plain_id`, of one id or of many end to end."""
    return "." in ids or "+" in ids


def plain_id(name: str) -> str:
    """An id that went through a float is the whole number again: 12.0 is 12, and so is 1.2e+01."""
    if not may_respell(name):
        return name
    if whole := _WHOLE_NUMBER.fullmatch(name):
        return whole[1]
    is_whole = _EXPONENT.fullmatch(name) and float(name).is_integer()
    return str(int(float(name))) if is_whole else name


def class_name(value: Scalar) -> str | None:
    """A class or segment value: 1, 1.0, "1", "1.0", true and "TRUE" are all "1"."""
    text = plain_name(value)
    if text is None:
        return None
    if text[-1] == "0" and (whole := _WHOLE_NUMBER.fullmatch(text)):
        return whole[1]
    if len(text) > 20 and _FROM_NUMPY.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return _WORDS.get(text.lower(), text)


def slice_name(segment: str, value: str) -> str:
    """Such as `region=eu`, or `age >=65` for a range."""
    if not value:
        return segment
    return f"{segment} {value}" if value[0] in "<>" else f"{segment}={value}"


def spelled_slice(segment: str, value: str) -> tuple[str, str]:
    """With the value as an event's would be read."""
    spell = plain_name if segment == VERSION else class_name
    return segment, spell(value) or ""


def split_slice(text: str, known: Collection[tuple[str, str]]) -> tuple[str, str]:
    """`NAME=VALUE`, at the `=` that makes a known slice of it, or else at the first."""
    places = [at for at, character in enumerate(text) if character == "="] or [len(text)]
    readings = [spelled_slice(text[:at], text[at + 1 :]) for at in places[:_MOST_READINGS]]
    return next((reading for reading in readings if reading in known), readings[0])


def printable(text: str) -> str:
    """`text` with control characters spelled out, so it cannot steer a terminal or forge a log."""
    if text.isprintable():
        return text
    return "".join(c if _is_text(c) else c.encode("unicode_escape").decode() for c in text)


def _is_text(character: str) -> bool:
    """Wide spaces are, and so are emoji that are newer than this Python."""
    if character.isprintable() or unicodedata.category(character) == "Zs":
        return True
    is_emoji = "\U0001f000" <= character <= "\U0001faff"
    return is_emoji or character in _JOINERS or "\U000e0020" <= character <= "\U000e007f"
