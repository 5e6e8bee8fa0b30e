"""Extracted entities, facts or triples against a reference. Only their types are kept."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from monitor.counts.cells import Measure
from monitor.events.columns import Value
from monitor.names import class_name
from monitor.tasks.base import Malformed
from monitor.tasks.contributions import Contributions
from monitor.tasks.lists import FIRST_FREE_DETAIL, Items, Lists, distinct_items
from monitor.tasks.positions import as_tags, entities, may_hold_positions, refuse_positions
from monitor.tasks.structured import Judgment, as_list, remembered

UNTYPED = "(untyped)"
_TRIPLE = ("subject", "predicate", "object")
Fact = tuple[str, tuple[str, ...]]
"""An item's type, and its subject and object if it is a triple, else its one text."""
# The usual keys of an item, in lower case and with no underscores. The first that it has is read.
_LABELS = ("label", "labels", "entitylabel", "entitygroup")
_TYPES = ("type", *_LABELS, "entitytype", "category", "tag", "class", "entity")
_STARTS = ("start", "startoffset", "beginoffset", "begin", "startchar", "startindex", "offset")
_ENDS = ("end", "endoffset", "endchar", "endindex", "stop")
_PLACES = ("span", "offsets", "position")
_TEXTS = ("text", "word", "value", "mention", "entity")
_CONFIDENCES = ("score", "confidence", "confidencescore", "probability", "prob")
_OFFSET = re.compile(r"\d+(\.\d+)?")


class MatchDetails(NamedTuple):
    """The details of `Measure.TASK` under which one level of triples is counted."""

    tp: int
    fp: int
    fn: int


ENTITIES = MatchDetails(*range(FIRST_FREE_DETAIL, FIRST_FREE_DETAIL + 3))
RELATIONS = MatchDetails(*range(FIRST_FREE_DETAIL + 3, FIRST_FREE_DETAIL + 6))


class Sets(Lists):
    """An item matches only an equal item of the same event, and its type is its class."""

    name = "set"
    average = "micro"

    @remembered
    def parse(self, value: Value) -> Items:
        if (items := as_list(value)) is None:
            raise Malformed("must be a list of items")
        if self.settings.by_position:
            return self.placed(items)
        if may_hold_positions(items):
            if tags := as_tags(items, self.settings.classes):
                return tuple(self._span(*entity) for entity in entities(tags))
            refuse_positions(items)
        return distinct_items(list(map(self._item, items)))

    def _span(self, kind: Any, *place: Any) -> Fact:
        parts = (str(part) if type(part) is int else self._text(part) for part in place)
        return UNTYPED if kind == "" else self.class_of(kind), ("-".join(parts),)

    def _object(self, raw: dict[Any, Any]) -> Fact:
        """A span is its type and place. With no place, all but its confidence tells it apart."""
        parts = {_plain_key(key): value for key, value in raw.items() if value is not None}
        kind, text = _take(parts, _TYPES), _take(parts, _TEXTS)
        beside_place = dict(parts)
        start, end = _place(beside_place)
        is_span = _is_offset(start) and _is_offset(end)
        # Any other text may be the type, under a key that is not known.
        if kind is None and not (is_span and str not in map(type, beside_place.values())):
            raise Malformed("has an item with neither a type nor subject, predicate and object")
        if is_span:
            # Beside a `label`, the `type` may only say that this is an entity.
            label = _take(beside_place, _LABELS)
            return self._span("" if kind is None else kind, start, end, *filter(None, [label]))
        rest = {key: one for key, one in parts.items() if not _is_confidence(key, one)}
        rest |= {} if text is None else {"text": text}
        return self.class_of(kind), (repr(sorted((k, self._text(v)) for k, v in rest.items())),)

    def _item(self, raw: Any) -> Fact:
        if isinstance(raw, dict):
            if not all(key in raw for key in _TRIPLE):
                return self._object(raw)
            raw = [raw[key] for key in _TRIPLE]
        if isinstance(raw, list | tuple):
            match raw:
                case (
                    [int(start), int(end), str(kind)]
                    | [int(start), int(end), str(kind), int() | float()]
                    | [str(kind), int(start), int(end)]
                    | [str(), int(start), int(end), str(kind)]
                ):
                    return self._span(kind, start, end)
                case [subject, predicate, target]:
                    return self.class_of(predicate), (self._text(subject), self._text(target))
            raise Malformed("has a triple that is not [subject, predicate, object]")
        text = self._text(raw)
        if self.settings.separator:
            kind, found, rest_of_text = text.partition(self.settings.separator)
            if found:
                return self.class_of(kind), (rest_of_text.strip(),)
        return UNTYPED, (text,)

    def _text(self, raw: Any) -> str:
        if not isinstance(raw, str | int | float) or (text := class_name(raw)) is None:
            raise Malformed("has an item, or a part of one, that is empty or is not text")
        return self.spell(text)

    def compare(self, label: Items, prediction: Items, adds: Contributions) -> Judgment:
        self._compare_triples(label, prediction, adds)
        return super().compare(label, prediction, adds)

    def miss(self, label: Items, adds: Contributions) -> None:
        self._compare_triples(label, (), adds)
        super().miss(label, adds)

    def _compare_triples(self, label: Items, prediction: Items, adds: Contributions) -> None:
        true, answered = _triples(label), _triples(prediction)
        if true or answered:
            _add_matches(adds, ENTITIES, _entities(true), _entities(answered))
            _add_matches(adds, RELATIONS, true, answered)


@lru_cache(1000)
def _plain_key(key: str) -> str:
    return key.lower().replace("_", "")


def _take(parts: dict[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if key in parts:
            found = parts.pop(key)
            return found[0] if type(found) is list and len(found) == 1 else found
    return None


def _place(parts: dict[str, Any]) -> list[Any]:
    """Takes out its start and its end."""
    start, end = _take(parts, _STARTS), _take(parts, _ENDS)
    if end is None and type(start) is int and type(parts.get("length")) is int:
        end = start + parts.pop("length")
    pair = _take(parts, _PLACES) if start is None else None
    return pair if type(pair) is list and len(pair) == 2 else [start, end]


def _is_offset(value: Any) -> bool:
    return type(value) is int or _OFFSET.fullmatch(str(value)) is not None


def _is_confidence(key: str, value: Any) -> bool:
    """A whole number such as 5 is more likely a rating."""
    return key in _CONFIDENCES and (not isinstance(value, int) or value in (0, 1))


def _triples(facts: Items) -> set[Fact]:
    return {(kind, ends) for kind, ends in facts if len(ends) == 2}


def _entities(triples: set[Fact]) -> set[str]:
    return {end for _, ends in triples for end in ends}


def _add_matches(
    adds: Contributions, details: MatchDetails, truth: set[Any], answer: set[Any]
) -> None:
    hits = len(truth & answer)
    adds.add(Measure.TASK, detail=details.tp, count=hits)
    adds.add(Measure.TASK, detail=details.fp, count=len(answer) - hits)
    adds.add(Measure.TASK, detail=details.fn, count=len(truth) - hits)
