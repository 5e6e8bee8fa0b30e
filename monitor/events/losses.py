"""Whose events were rejected, so that no gate passes on what is left of a model or a version."""

from collections import Counter
from dataclasses import dataclass, field

from monitor.events.columns import Events
from monitor.names import DEFAULT_MODEL

_MOST_NAMES = 1000
"""Past this, the rarest give way. They are ids where a name belongs."""


@dataclass(frozen=True)
class Losses:
    """Since the process started. It is replaced and never changed, so a snapshot can share it."""

    by_version: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By model and version, which is empty for an event that has none."""
    unlabeled: int = 0
    """Events with an empty prediction and no label, which no score would have had."""

    def by_model(self) -> Counter[str]:
        found = Counter[str]()
        for (model, _), lost in self.by_version.items():
            found[model] += lost
        return found

    def plus(self, rejected: Events) -> "Losses":
        lost = rejected.where(rejected.label.present | ~rejected.is_unanswered)
        counted = self.by_version + Counter(
            (model or DEFAULT_MODEL, version[1] if version else "")
            for model, version in zip(lost.model.tolist(), lost.versions.tolist(), strict=True)
        )
        kept = Counter(dict(counted.most_common(_MOST_NAMES)))
        return Losses(kept, self.unlabeled + len(rejected) - len(lost))
