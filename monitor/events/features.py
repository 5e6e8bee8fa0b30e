"""Each event's input features, as a row of entries that hold no value. See `feature_keys`.

No value is bad here: whatever is neither a number nor text is missing. `FeatureNames` remembers
what the hashes stand for. It decides only what can be shown, and never what is counted.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import numpy as np

from monitor import feature_keys
from monitor.arrays import Bools, Ints
from monitor.events.documents import Documents
from monitor.events.literals import structure
from monitor.events.paths import values_at
from monitor.events.segments import named_paths
from monitor.feature_keys import FEATURE_SHIFT, FINGERPRINT_BITS, Kind
from monitor.names import class_name, plain_name
from monitor.settings import Limits

COUNTED = 1
"""The first entry of each event that counts. Its key is that of all events."""
HIDDEN = ""
"""The name of a feature's `Kind.OTHER` key, which says that none of its values may be shown."""
_MOST_NAMES = 20_000
_READ_PER_KEPT, _RARE_KEY_SHARE = 4, 0.1
_SHOWN_AFTER_VALUES, _SHOWN_AFTER_REPEATS, _VALUES_PER_CATEGORY = 100, 3, 4
_ID_NAME = re.compile(
    r"(?i:(\b|_)(id|uuid|guid|e-?mail|phone|ip|token|user(name|id))(_?(address|addr|number))?)$"
    r"|[a-z]I[dD]$"
)
_NO_CATEGORY = re.compile(r"@|.{65}|(\S+\s+){6}|(\d{1,3}\.){3}\d|^\+\d[\d ()-]{6}", re.DOTALL)


def _is_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def _columns(objects: list[dict[str, Any]], keys: list[str]) -> dict[str, list[Any]]:
    return {key: list(map(dict.get, objects, repeat(key))) for key in keys}


@dataclass
class _Categories:
    """One feature's texts so far. Once it looks like ids or free text, it keeps none."""

    is_hidden: bool
    counts: Counter[str] = field(default_factory=Counter)


class FeatureNames:
    """The names of features, and of those categories that have shown themselves to be such."""

    def __init__(self, limits: Limits) -> None:
        self._most_categories = limits.feature_categories
        self._names: dict[int, str] = {}
        self._categories: dict[int, _Categories] = {}

    def add(self, name: str) -> int:
        feature = feature_keys.feature_id(name)
        if feature not in self._names and len(self._names) < _MOST_NAMES:
            self._names[feature] = name
            self._categories[feature] = _Categories(is_hidden=_is_id(name))
        return feature

    @property
    def features(self) -> Iterable[int]:
        return self._names.keys()

    def observe(self, feature: int, texts: Counter[str]) -> None:
        if (own := self._categories.get(feature)) is None or own.is_hidden:
            return
        new = texts.keys() - own.counts.keys()
        own.counts += texts
        if len(own.counts) > self._most_categories or any(map(_NO_CATEGORY.search, new)):
            self._categories[feature] = _Categories(is_hidden=True)

    def of(self, features: Iterable[int]) -> dict[int, str]:
        """By key. A feature's own name is under the key of its events."""
        found = {}
        for feature in self._names.keys() & set(features):
            first, own = feature << FEATURE_SHIFT, self._categories[feature]
            found[first] = self._names[feature]
            if own.is_hidden:
                found[int(feature_keys.key(feature, Kind.OTHER))] = HIDDEN
            elif own.counts.total() >= max(
                _SHOWN_AFTER_VALUES, _VALUES_PER_CATEGORY * len(own.counts)
            ):
                for text, count in own.counts.items():
                    if count >= _SHOWN_AFTER_REPEATS:
                        found[first | feature_keys.category_entry(text) >> FINGERPRINT_BITS] = text
        return found


def feature_paths(setting: str | list[str]) -> list[str]:
    return [setting] if isinstance(setting, str) else setting


class FeatureReader:
    """Reads `fields.features`: the path of an object or of a list, or a list of paths."""

    def __init__(self, setting: str | list[str], limits: Limits, names: FeatureNames) -> None:
        self._setting, self._limits, self._names = setting, limits, names

    def read(self, documents: Documents, counts: Bools, models: Ints) -> Ints:
        """Rows that are not among `counts` get no entries. `models` has each row's code."""
        if isinstance(self._setting, list):
            paths = named_paths(self._setting)
            found = self._table({name: values_at(documents, own) for name, own in paths.items()})
        else:
            raws = values_at(documents, self._setting)
            objects = [own if type(own) is dict else self._as_object(own) for own in raws]
            found = self._table_of_objects(objects, models)
        table = np.zeros((len(counts), 1 + found.shape[1]), np.int64)
        table[:, 0], table[:, 1:] = COUNTED, found
        table[~counts] = 0
        return table

    def _table_of_objects(self, objects: list[dict[str, Any]], models: Ints) -> Ints:
        """Where models have features of their own, they share columns and not a cap."""
        if len(keys := set().union(*objects)) <= self._limits.features:
            return self._table(_columns(objects, sorted(keys)))
        parts = []
        for model in np.unique(models).tolist():
            rows = np.flatnonzero(models == model)
            own = [objects[row] for row in rows.tolist()]
            parts.append((rows, self._table(_columns(own, self._keys_to_read(own)))))
        table = np.zeros((len(objects), max(part.shape[1] for _, part in parts)), np.int64)
        for rows, part in parts:
            table[rows, : part.shape[1]] = part
        return table

    def _keys_to_read(self, objects: list[dict[str, Any]]) -> list[str]:
        """The tracker applies the cap. This only bounds the work, alike in every batch."""
        uses = Counter(chain.from_iterable(objects))
        rare = _RARE_KEY_SHARE * len(objects)
        keys = sorted(uses, key=lambda key: (uses[key] < rare, key))
        return keys[: _READ_PER_KEPT * self._limits.features]

    def _table(self, columns: dict[str, list[Any]]) -> Ints:
        """With no feature to read, it is one row of nothing, which fits any number of events."""
        found = []
        for name, values in {plain_name(key): own for key, own in columns.items()}.items():
            if name and len(name) <= self._limits.name_length:
                feature = self._names.add(name)
                entries = self._entries(feature, values, is_id=_is_id(name))
                found.append(
                    np.where(entries, entries | feature << (FEATURE_SHIFT + FINGERPRINT_BITS), 0)
                )
        return np.column_stack(found) if found else np.zeros((1, 0), np.int64)

    def _as_object(self, raw: Any) -> dict[str, Any]:
        found = structure(raw)
        if isinstance(found, list):
            return {str(at): own for at, own in enumerate(found[: self._limits.features + 1])}
        return found or {}

    def _entries(self, feature: int, values: Sequence[Any], *, is_id: bool) -> Ints:
        """An id is never a number, since its bin would tell something of it."""
        with suppress(TypeError, ValueError, OverflowError):
            if not is_id and (numbers := np.array(values, np.float64)).ndim == 1:
                return feature_keys.number_entries(numbers)
        plain = [None if isinstance(own, list | dict) else own for own in values]
        uses, texts = Counter(plain), Counter[str]()
        numbers, categories = np.full(len(uses), np.nan), np.zeros(len(uses), np.int64)
        for at, (raw, count) in enumerate(uses.items()):
            if (text := class_name(raw)) is None:
                continue
            if not is_id:
                with suppress(ValueError):
                    numbers[at] = float(text)
                    continue
            categories[at] = feature_keys.category_entry(text)
            texts[text] += count
        self._names.observe(feature, texts)
        places = {raw: at for at, raw in enumerate(uses)}
        entries = categories | feature_keys.number_entries(numbers)
        return entries[list(map(places.__getitem__, plain))]
