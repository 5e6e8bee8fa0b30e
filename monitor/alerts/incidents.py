"""Alerts, and the incidents that are made of them.

An alert is a condition that one detector finds to hold. Each firing alert is a cause of exactly one
open incident, and an incident is open for exactly as long as it has a cause. It is keyed by the
kind and slice of its first cause, no two open ones share a key, and the slices that it covers only
grow.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Self

from monitor.alerts import tuning
from monitor.alerts.features.changes import FeatureChange
from monitor.counts.examples import Example
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import OUTSIDE
from monitor.stored.alerts import StoredCause, StoredDescription, StoredIncident

RESOLVED_KEPT = 1000
_FEATURES_NAMED = 5


class Kind(StrEnum):
    """A public name, which alert rules route by. Only `f1_drop` pages."""

    F1_DROP = "f1_drop"
    F1_DECAY = "f1_decay"
    DRIFT = "drift"
    NEW_CLASS = "new_class"
    FAIRNESS = "fairness"
    DATA_QUALITY = "data_quality"


EXPLAINED_BY_F1 = frozenset([Kind.F1_DROP, Kind.DRIFT, Kind.NEW_CLASS])
"""The kinds whose incidents go on being compared with the F1 baseline while they are open."""


class Resolution(StrEnum):
    """Why an incident ended."""

    RECOVERED = "recovered"
    OPERATOR = "operator"
    ACCEPTED = "accepted"
    SETTINGS = "settings"
    BASELINE = "baseline"
    """The model's baseline was set from a file, or reset."""
    SUPERSEDED = "superseded"
    """A page has taken a slow decay over."""
    RETIRED = "retired"
    """Its version gets no more traffic."""
    NOT_BINARY = "not_binary"
    """The model has gained classes, and fairness is defined for binary ones only."""
    UNWATCHED = "unwatched"
    """The slice has gone past `limits.streams`."""


@dataclass(frozen=True)
class Alert:
    kind: Kind
    slice: Slice
    name: str
    """Tells one detector's alerts for the same kind and slice apart."""
    also: tuple[Slice, ...] = field(default=(), compare=False)
    """Further slices that it covers. It stays the same alert when they change."""
    is_dormant: bool = field(default=False, compare=False)
    """Its slices get no labels any more, so it says nothing of the model's present."""


@dataclass(frozen=True)
class Description:
    """What an alert said when it began to fire."""

    onset: int
    """The minute in which the evidence began."""
    summary: str
    explanation: dict[str, Any] = field(default_factory=dict)
    traffic: Counts | None = field(default=None, compare=False)
    """The predictions since the onset, for F1 to be estimated from. It is not kept."""

    def dump(self) -> StoredDescription:
        return StoredDescription(
            onset=self.onset, summary=self.summary, explanation=self.explanation
        )

    @classmethod
    def load(cls, stored: StoredDescription) -> Self:
        return cls(stored.onset, stored.summary, stored.explanation)


@dataclass(frozen=True)
class Cause:
    """A firing alert, as its incident holds it."""

    detector: str
    alert: Alert
    description: Description


@dataclass(frozen=True)
class Incident:
    kind: Kind
    slice: Slice
    opened: float
    opening: Description
    causes: tuple[Cause, ...]
    """Oldest first. A resolved incident has none."""
    slices: tuple[Slice, ...]
    """All that it has covered, starting with `slice`."""
    resolved: float | None = None
    resolution: Resolution | None = None
    note: str | None = None
    """What the operator said who resolved it."""
    features: tuple[FeatureChange, ...] = ()
    """The input features that broke or moved. It only grows."""
    examples: tuple[Example, ...] = ()

    def is_shown_by(self, example: Example) -> bool:
        """Whether the mistake is from its time and slice, and of its confusions or classes."""
        has_ended = self.resolved is not None and example.time > self.resolved
        if example.time < self.onset * 60 or has_ended or not example.is_in(*self.slice):
            return False
        is_of_ood = "ood_share" in self.explanation or (self.explanation.get("ood") or {}).get(
            "inside_held"
        )
        if is_of_ood:
            return example.is_in(*OUTSIDE)
        confusions = self.explanation.get("confusions") if self.slice == WHOLE else None
        if confusions:
            pair = example.label, example.prediction
            return any((own["truth"], own["predicted"]) == pair for own in confusions)
        classes = {own["class"] for own in self.explanation.get("classes", ())}
        return not classes or not classes.isdisjoint(example.classes)

    def key(self, model: str) -> str:
        """The same in every copy of the monitor, and each time that this trouble comes back."""
        identity = repr((model, str(self.kind), self.slice))
        return blake2b(identity.encode(), digest_size=6).hexdigest()

    @property
    def onset(self) -> int:
        return self.opening.onset

    @property
    def description(self) -> Description:
        """While it is open, of a cause that still holds. Afterward, of the one that opened it."""
        return self.causes[0].description if self.causes else self.opening

    @property
    def summary(self) -> str:
        texts = [own.text for own in self.features[:_FEATURES_NAMED]]
        if more := len(self.features) - len(texts):
            texts.append(f"{more} more features changed")
        if not texts:
            return self.description.summary
        start = "" if self.kind == Kind.DATA_QUALITY else f"{self.description.summary} "
        return f"{start}Features: {'; '.join(texts)}."

    @property
    def explanation(self) -> dict[str, Any]:
        return self.description.explanation

    def dump(self) -> StoredIncident:
        return StoredIncident(
            kind=self.kind,
            slice=self.slice,
            opened=self.opened,
            opening=self.opening.dump(),
            causes=[
                StoredCause(
                    detector=own.detector,
                    slice=own.alert.slice,
                    name=own.alert.name,
                    description=own.description.dump(),
                )
                for own in self.causes
            ],
            slices=list(self.slices),
            resolved=self.resolved,
            resolution=self.resolution,
            note=self.note,
            features=list(self.features),
            examples=list(self.examples),
        )

    @classmethod
    def load(cls, stored: StoredIncident) -> Self:
        kind = Kind(stored.kind)
        causes = (
            Cause(own.detector, Alert(kind, own.slice, own.name), Description.load(own.description))
            for own in stored.causes
        )
        return cls(
            kind,
            stored.slice,
            stored.opened,
            Description.load(stored.opening),
            tuple(causes),
            tuple(stored.slices),
            stored.resolved,
            Resolution(stored.resolution) if stored.resolution else None,
            stored.note,
            tuple(FeatureChange(*own) for own in stored.features),
            tuple(Example(*own) for own in stored.examples),
        )


@dataclass
class Incidents:
    """One model's. `resolved` is replaced and never changed, so a snapshot can share it."""

    open: list[Incident] = field(default_factory=list)
    resolved: list[Incident] = field(default_factory=list)

    def amend(self, change: Callable[[Incident], Incident], resolved: int) -> None:
        """Changes what the open ones say, and the last so many resolved ones."""
        self.open = list(map(change, self.open))
        if resolved:
            self.resolved = [*self.resolved[:-resolved], *map(change, self.resolved[-resolved:])]

    def alerts_of(self, detector: str) -> list[Alert]:
        causes = (cause for incident in self.open for cause in incident.causes)
        return [cause.alert for cause in causes if cause.detector == detector]

    def add_cause(self, cause: Cause, time: float) -> Incident | None:
        """Returns the incident if this opened it."""
        alert, index = cause.alert, self._incident_for(cause)
        if index is None:
            slices = (alert.slice, *alert.also)
            self.open.append(
                Incident(alert.kind, alert.slice, time, cause.description, (cause,), slices)
            )
            return self.open[-1]
        self.open[index] = replace(self.open[index], causes=(*self.open[index].causes, cause))
        self.spread(cause.detector, alert)
        return None

    def spread(self, detector: str, alert: Alert) -> None:
        """Adds the slices that a cause covers now to those of its incident."""
        index = self._holder(detector, alert)
        slices = dict.fromkeys([*self.open[index].slices, alert.slice, *alert.also])
        self.open[index] = replace(self.open[index], slices=tuple(slices))

    def remove_cause(
        self, detector: str, alert: Alert, resolution: Resolution, time: float, note: str | None
    ) -> Incident | None:
        """Returns the incident if this resolved it."""
        index = self._holder(detector, alert)
        incident = self.open[index]
        causes = tuple(c for c in incident.causes if (c.detector, c.alert) != (detector, alert))
        if causes:
            self.open[index] = replace(incident, causes=causes)
            return None
        del self.open[index]
        time = max(time, incident.opened)
        ended = replace(incident, causes=(), resolved=time, resolution=resolution, note=note)
        self.resolved = [*self.resolved[1 - RESOLVED_KEPT :], ended]
        return ended

    def _holder(self, detector: str, alert: Alert) -> int:
        return next(
            index
            for index, incident in enumerate(self.open)
            if any((cause.detector, cause.alert) == (detector, alert) for cause in incident.causes)
        )

    def _incident_for(self, cause: Cause) -> int | None:
        """The open incident with the cause's key or, for a page, one about the same fall."""
        alert = cause.alert
        of_kind = {index: own for index, own in enumerate(self.open) if own.kind == alert.kind}
        for index, incident in of_kind.items():
            if incident.slice == alert.slice:
                return index
        if alert.kind != Kind.F1_DROP:
            return None
        for index, incident in of_kind.items():
            # A floor is crossed by whatever drags the model down, a little before or after it.
            if any(other.detector == cause.detector for other in incident.causes):
                continue
            later = cause.description.onset - incident.opened / 60
            if (alert.slice == WHOLE and later < tuning.DAY) or (
                incident.slice == WHOLE and later <= 0
            ):
                return index
        return None
