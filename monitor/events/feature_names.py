"""What the hashes of features and categories stand for, model by model.

It decides only what can be shown, and how coarse the bins of the sample are, and never what is
counted. A model's names are learned from its own accepted events alone, and are bounded by its own
caps: it keeps the first features that come, several times as many as the tracker will, and a
feature's texts only while they are few.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from monitor import feature_bins, feature_keys
from monitor.arrays import Ints
from monitor.events.columns import Events
from monitor.feature_keys import FEATURE_SHIFT, FINGERPRINT_BITS, Kind
from monitor.names import DEFAULT_MODEL
from monitor.settings import Limits

HIDDEN = ""
"""The name of a feature's `Kind.OTHER` key, which says that none of its values may be shown."""
READ_PER_KEPT = 4
"""The tracker applies `limits.features`. Before it, this many times as many are read and named."""
_SHOWN_AFTER_VALUES, _SHOWN_AFTER_REPEATS, _VALUES_PER_CATEGORY = 100, 3, 4
_FEWEST_FOR_DIGITS, _MOST_FOR_DIGITS = 10, 100
_ID_NAME = re.compile(
    r"(?i:(\b|_)(id|uuid|guid|e-?mail|phone|ip|token|user(name|id))(_?(address|addr|number))?)$"
    r"|[a-z]I[dD]$"
)
_NO_CATEGORY = re.compile(r"@|.{65}|(\S+\s+){6}|(\d{1,3}\.){3}\d|^\+\d[\d ()-]{6}", re.DOTALL)


def is_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


@dataclass
class FeatureTexts:
    """What the hashes in one batch stand for, whichever model they are of."""

    names: dict[int, str] = field(default_factory=dict)
    """By feature."""
    categories: dict[int, str] = field(default_factory=dict)
    """By entry, without its feature."""


@dataclass
class _Feature:
    """Its texts so far. Once they look like ids or free text, it keeps none."""

    name: str
    is_hidden: bool
    counts: Counter[str] = field(default_factory=Counter)
    digits: int = feature_bins.USUAL_DIGITS
    first_bins: list[int] | None = field(default_factory=list)
    """Those that the digits are chosen by, until there have been enough."""

    def choose_digits(self, bins: Ints) -> None:
        assert self.first_bins is not None
        self.first_bins += bins[: _MOST_FOR_DIGITS - len(self.first_bins)].tolist()
        numbers = feature_bins.numbers_of(np.array(self.first_bins, np.int64))
        if len(numbers := numbers[~np.isnan(numbers)]) >= _FEWEST_FOR_DIGITS:
            self.digits = feature_bins.digits_for(numbers)
        if len(self.first_bins) == _MOST_FOR_DIGITS:
            self.first_bins = None

    def observe(self, text: str, count: int, most: int) -> None:
        if text not in self.counts and (len(self.counts) >= most or _NO_CATEGORY.search(text)):
            self.is_hidden, self.counts = True, Counter()
        else:
            self.counts[text] += count

    def shown(self) -> list[str]:
        if self.counts.total() < max(_SHOWN_AFTER_VALUES, _VALUES_PER_CATEGORY * len(self.counts)):
            return []
        return [text for text, count in self.counts.items() if count >= _SHOWN_AFTER_REPEATS]


class FeatureNames:
    """The names of features, and of those categories that have shown themselves to be such."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._models: dict[str, dict[int, _Feature]] = {}
        self._events: Counter[str] = Counter()

    def learn(self, events: Events, texts: FeatureTexts) -> Events:
        """Returns the events with their bins rounded, and without those of hidden features."""
        if events.features is None or not len(counted := np.flatnonzero(events.features[:, 0])):
            return events
        assert events.bins is not None
        models, bins = events.model.compacted(), np.zeros_like(events.bins)
        rows = counted[models.codes[counted].argsort(kind="stable")]
        for part in np.split(rows, np.flatnonzero(np.diff(models.codes[rows])) + 1):
            model = models.names[models.codes[part[0]]] or DEFAULT_MODEL
            self._events[model] += len(part)
            known = self._models.setdefault(model, {})
            self._learn(known, events.features[part, 1:], texts)
            bins[part] = _coarse(events.bins[part], known)
        return replace(events, bins=bins[:, bins.any(axis=0)])

    def _learn(self, known: dict[int, _Feature], entries: Ints, texts: FeatureTexts) -> None:
        entries = entries[entries != 0]
        keys = entries >> FINGERPRINT_BITS
        room = READ_PER_KEPT * self._limits.features - len(known)
        found = np.unique(feature_keys.feature_of(keys)).tolist() if room else []
        for number in [number for number in found if number not in known][:room]:
            known[number] = _Feature(texts.names[number], is_id(texts.names[number]))
        is_category = feature_keys.kind_of(keys) == Kind.CATEGORY
        categories, counts = np.unique(entries[is_category], return_counts=True)
        for entry, count in zip(categories.tolist(), counts.tolist(), strict=True):
            number, category = divmod(entry, 1 << (FEATURE_SHIFT + FINGERPRINT_BITS))
            if (feature := known.get(number)) and not feature.is_hidden:
                feature.observe(texts.categories[category], count, self._limits.feature_categories)

    def trim(self) -> None:
        """Forgets the smallest models when there are far more than are tracked.

        Call it only while no decoded event is waiting for its names.
        """
        if len(self._models) > 2 * self._limits.models:
            self._events = Counter(dict(self._events.most_common(self._limits.models)))
            self._models = {model: self._models[model] for model in self._events}

    def forget(self, model: str, category: tuple[str, str] | None) -> None:
        """All of a model's, or one feature's text."""
        if category is None:
            self._models.pop(model, None)
            del self._events[model]
        elif feature := self._models.get(model, {}).get(feature_keys.feature_id(category[0])):
            del feature.counts[category[1]]

    def of(self, model: str, features: Iterable[int] | None = None) -> dict[int, str]:
        """By key, for some features or all. A feature's name is under the key of its events."""
        known, found = self._models.get(model, {}), {}
        for number in known.keys() if features is None else known.keys() & set(features):
            first, feature = number << FEATURE_SHIFT, known[number]
            found[first] = feature.name
            if feature.is_hidden:
                found[int(feature_keys.key(number, Kind.OTHER))] = HIDDEN
            for text in feature.shown():
                found[first | feature_keys.category_entry(text) >> FINGERPRINT_BITS] = text
        return found


def _coarse(bins: Ints, known: dict[int, _Feature]) -> Ints:
    features, found = feature_bins.feature_of(bins), feature_bins.rounded(bins)
    for number, feature in known.items():
        if feature.first_bins is not None and len(its_bins := bins[features == number]):
            feature.choose_digits(its_bins)
        if feature.is_hidden:
            found[features == number] = 0
        elif feature.digits != feature_bins.USUAL_DIGITS:
            is_its = features == number
            found[is_its] = feature_bins.rounded(bins[is_its], feature.digits)
    return found
