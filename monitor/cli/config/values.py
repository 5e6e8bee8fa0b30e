"""From YAML's nodes to plain data, led by each setting's type and never by YAML's guesses.

Text stays text unless the setting is a number or a flag, so `no`, `01`, `1.10` and `10:30` keep
their spelling.
"""

import re
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from monitor.cli.config.shapes import Shape
from monitor.cli.config.syntax import SettingsError, is_null
from monitor.names import class_name, plain_name, printable
from monitor.settings.types import ClassName

Keys = tuple[str | int, ...]

MAX_VALUES = 100_000
MAX_DEPTH = 20
_STANDARD_TAG = re.compile(
    r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|seq|map|merge|value)"
)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NUMBER = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


class Values:
    """Reads one file or variable, and notes in `origins` where each value came from."""

    def __init__(self, name: str, origins: dict[Keys, str], *, lines: bool = True) -> None:
        self._name = name
        self._origins = origins
        self._lines = lines
        self._count = 0

    def read(self, node: Node, annotation: Any, keys: Keys) -> Any:
        self._visit(node, keys, len(keys))
        shape = Shape.of(annotation)
        if isinstance(node, MappingNode):
            return self._mapping(node, shape, keys)
        if isinstance(node, SequenceNode):
            item = shape.argument((list, tuple), 0)
            return [self.read(part, item, (*keys, at)) for at, part in enumerate(node.value)]
        assert isinstance(node, ScalarNode)
        if is_null(node):
            return self._nothing(node, shape, keys)
        if node.style is None and re.fullmatch(r"\$\{\w+(:?-.*)?\}", node.value):
            variable = "__".join(map(str, keys)).upper()
            raise self._error(node, keys, f"variables are not expanded; set F1MON_{variable}")
        if node.style is None and re.match("[\u2018-\u201e]", node.value):
            raise self._error(node, keys, "a curly quote is not closed; use straight quotes")
        return _scalar(node, shape)

    def _mapping(self, node: MappingNode, shape: Shape, keys: Keys) -> dict[str, Any]:
        values = {}
        normal = class_name if shape.argument((dict,), 0) == ClassName else plain_name
        for key_node, value_node in self._entries(node, keys, normal, len(keys)).values():
            key = key_node.value
            annotation = shape.child(key)
            if annotation is None:
                # In `{password:secret}` the whole entry is the key.
                shown = re.split(r"[:=]", key)[0][:80]
                advice = shape.advice(shown) if shown == key else "write `key: value`, with a space"
                raise self._error(key_node, keys, f"unknown key {shown}; {advice}")
            self._origins[(*keys, key)] = self._place(key_node)
            values[key] = self.read(value_node, annotation, (*keys, key))
        return values

    def _entries(
        self, node: MappingNode, keys: Keys, normal: Any, depth: int
    ) -> dict[str, tuple[Node, Node]]:
        """A mapping's own entries, over those that `<<` brings in."""
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._visit(key, keys, depth)
            if not isinstance(key, ScalarNode):
                raise self._error(key, keys, "a key must be plain text")
            if key.tag.endswith(":merge"):
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    self._visit(other, keys, depth)
                    if not isinstance(other, MappingNode):
                        raise self._error(key, keys, "`<<` takes a section")
                    merged = self._entries(other, keys, normal, depth + 1) | merged
            elif (name := normal(key.value) or key.value) in own:
                first = f", first on line {own[name][0].start_mark.line + 1}" if self._lines else ""
                raise self._error(key, (*keys, key.value), f"given twice{first}; keep one")
            else:
                own[name] = key, value
        return merged | own

    def _nothing(self, node: ScalarNode, shape: Shape, keys: Keys) -> Any:
        """An empty section is on, with its defaults. `null` turns it off."""
        if not node.value and node.end_mark.index > node.start_mark.index:
            raise self._error(node, keys, "put quotes around a value that starts with & or !")
        if shape.optional and (node.value or shape.allows(str) or not shape.is_mapping):
            return None
        if shape.is_mapping and not shape.allows(str):
            return {}
        if shape.is_list:
            return []
        raise self._error(node, keys, "has no value; give one, or remove it")

    def _visit(self, node: Node, keys: Keys, depth: int) -> None:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            raise self._error(node, keys[:1], "too large or too deep once aliases are expanded")
        if not _STANDARD_TAG.fullmatch(node.tag):
            raise self._error(node, keys, "put quotes around a value that starts with !")

    def _place(self, node: Node) -> str:
        return f"{self._name} line {node.start_mark.line + 1}" if self._lines else self._name

    def _error(self, node: Node, keys: Keys, problem: str) -> SettingsError:
        parts = [self._place(node), dotted(keys), problem]
        return SettingsError(printable(": ".join(filter(None, parts))))


def _scalar(node: ScalarNode, shape: Shape) -> Any:
    text: str = node.value
    if shape.is_list and ("," in text or not shape.allows(str)):
        return [part.strip() for part in text.split(",") if part.strip()]
    if (keyword := shape.keyword(text)) is not None:
        return keyword
    if node.style is not None:
        return text
    if shape.allows(bool, Any) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if shape.allows(int, Any) and _WHOLE.fullmatch(text):
        return int(text)
    if shape.allows(int, float, Any) and _NUMBER.fullmatch(text):
        return float(text)
    return text
