"""What the setting at some keys may hold, and how its value is read from text."""

import re
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from monitor.settings import Settings
from monitor.settings.types import ClassName

Keys = tuple[str | int, ...]


class SettingType:
    """What the setting at `keys` may hold. `kinds` is empty when there is no such setting."""

    def __init__(self, keys: Keys) -> None:
        members: list[Any] = [Settings]
        for key in keys:
            inner = [get_args(member)[1] for member in members if get_origin(member) is dict]
            inner += [field.annotation for name, field in _fields(members).items() if name == key]
            members = [member for annotation in inner for member in _members(annotation)]
        self.kinds = {get_origin(member) or member for member in members}
        self.keys = list(_fields(members))
        self.is_list = not self.kinds.isdisjoint({list, tuple})
        self.is_section = bool(self.keys or dict in self.kinds) and str not in self.kinds
        choices = (get_args(member) for member in members if get_origin(member) is Literal)
        self.keywords = {word.lower(): word for words in choices for word in words}
        self.keyed_by_class = any(get_args(member)[:1] == (ClassName,) for member in members)

    def advice(self, unknown: str, likeness: float = 0) -> str:
        nearest = get_close_matches(unknown.lower(), self.keys, n=1, cutoff=likeness)
        return f"; the nearest known key is {nearest[0]}" if nearest else ""

    def unknown(self, key: str) -> str:
        return f"unknown key {_shown(key)}{self.advice(_shown(key))}"

    def read(self, text: str) -> Any:
        if self.is_list and ("," in text or str not in self.kinds):
            return [part.strip() for part in text.split(",") if part.strip()]
        if int in self.kinds and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", text):
            return float(text)
        # A section such as `tls` is switched on by true, in any case.
        return text.lower() if self.is_section else self.keywords.get(text.lower(), text)


def _members(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    return [annotation]


def _fields(members: list[Any]) -> dict[str, Any]:
    return next((member.model_fields for member in members if hasattr(member, "model_fields")), {})


def _shown(key: str) -> str:
    """In `{password:secret}` the whole entry is the key."""
    return re.sub(r"(?s)([:=]).*", r"\1...", key)[:80]


def dotted(keys: Keys) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{_shown(key)}" for key in keys)
    return "".join(steps).lstrip(".")
