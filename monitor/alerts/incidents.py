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
from typing import NamedTuple

from msgspec import structs

from monitor.alerts import tuning
from monitor.alerts.explanation import Condition, Explanation, Pocket, TrafficGroup
from monitor.alerts.features.changes import FeatureChange
from monitor.alerts.features.record import Problem
from monitor.counts.examples import Example
from monitor.counts.sample import Chunk
from monitor.counts.tally import WHOLE, Slice
from monitor.names import OUTSIDE

RESOLVED_KEPT = 1000
_FEATURES_NAMED = 5


class Kind(StrEnum):
    """A public name, which alert rules route by. Only `f1_drop` pages."""

    F1_DROP = "f1_drop"
    F1_DECAY = "f1_decay"
    F1_RECURRING = "f1_recurring"
    WEAK_SEGMENT = "weak_segment"
    DRIFT = "drift"
    NEW_CLASS = "new_class"
    FAIRNESS = "fairness"
    DATA_QUALITY = "data_quality"
    LABEL_QUALITY = "label_quality"


FALLS = Kind.F1_DROP, Kind.F1_DECAY
"""The kinds that say that F1 has fallen since an onset."""
_EXPLAINED_BY_F1 = frozenset([Kind.F1_DROP, Kind.DRIFT, Kind.NEW_CLASS])
"""The kinds whose incidents go on being compared with the F1 baseline while they are open."""


class Resolution(StrEnum):
    """Why an incident ended."""

    RECOVERED = "recovered"
    OPERATOR = "operator"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    """The labels that it rested on were wrong."""
    JUDGE = "judge"
    """The audits show that a source of labels got worse, and not the model."""
    SETTINGS = "settings"
    BASELINE = "baseline"
    """The model's baseline was set from a file, or reset."""
    SUPERSEDED = "superseded"
    """A page has taken a slow decay over."""
    MERGED = "merged"
    """An older page has turned out to be about the same pocket."""
    RETIRED = "retired"
    """Its version gets no more traffic."""
    NOT_BINARY = "not_binary"
    """The model has gained classes, and fairness is defined for binary ones only."""
    UNWATCHED = "unwatched"
    """The slice has gone past `limits.streams`."""


class Alert(NamedTuple):
    kind: Kind
    slice: Slice
    name: str
    """Tells one detector's alerts for the same kind and slice apart."""
    also: tuple[Slice, ...] = ()
    """Further slices that it covers."""
    is_dormant: bool = False
    """Its slices get no labels any more, so it says nothing of the model's present."""

    @property
    def key(self) -> tuple[Kind, Slice, str]:
        """It stays the same alert when anything else changes."""
        return self.kind, self.slice, self.name


class BaselineChange(NamedTuple):
    """What an operator's `accept` did to one figure. Checkpoints store it as an array."""

    what: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Description:
    """What an alert said when it began to fire. Its words are kept, so that they never change."""

    explanation: Explanation
    lead: str
    summary: str


@dataclass(frozen=True)
class Cause:
    """A firing alert, as its incident holds it."""

    detector: str
    alert: Alert
    description: Description

    def is_of(self, detector: str, alert: Alert) -> bool:
        return (self.detector, self.alert.key) == (detector, alert.key)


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
    accepted: tuple[BaselineChange, ...] = ()
    """The new levels that an operator took from it, its own slice's first."""
    features: tuple[FeatureChange, ...] = ()
    """The input features that broke or moved. It only grows."""
    examples: tuple[Example, ...] = ()
    """This and the rest are as `alerts.findings` last found them."""
    pocket: Pocket | None = None
    confusions: tuple[tuple[str, str], ...] = ()
    """Those that have grown in its own slice and pocket, which its examples are chosen by."""
    new_traffic: tuple[TrafficGroup, ...] = ()
    next_look: int = 0
    before: Chunk | None = field(default=None, compare=False, repr=False)
    """While it is open, the healthy rows that it is compared with."""

    @property
    def where(self) -> tuple[Condition, ...]:
        return self.pocket.conditions if self.pocket else ()

    @property
    def has_broken_input(self) -> bool:
        return any(feature.problem != Problem.MOVED for feature in self.features)

    @property
    def ood_growth(self) -> float | None:
        """If it is about traffic that is out of distribution, by how many times that had grown."""
        whys = [self.opening.explanation, *(cause.description.explanation for cause in self.causes)]
        moves = [(move.before, move.now) for why in whys if (move := why.ood_share)]
        shifts = (why.f1.ood for why in whys if why.f1 and self.kind in FALLS)
        moves += [(shift.share_before, shift.share_now) for shift in shifts if shift]
        return max((now / max(before, 1e-3) for before, now in moves), default=None)

    def without_ids(self) -> "Incident":
        groups = tuple(structs.replace(group, examples=()) for group in self.new_traffic)
        return replace(self, examples=(), new_traffic=groups)

    def is_shown_by(self, example: Example) -> bool:
        """Whether the mistake is from its time and slice, and of its confusions or classes."""
        has_ended = self.resolved is not None and example.time > self.resolved
        if example.time < self.onset * 60 or has_ended or not example.is_in(*self.slice):
            return False
        if self.opening.explanation.is_outage:
            # An example has only its label's time, so it may be of any prediction.
            return False
        change = self.explanation.f1
        if self.explanation.ood_share or (change and change.ood and change.cause == "traffic"):
            return example.is_in(*OUTSIDE)
        if self.confusions:
            return (example.label, example.prediction) in self.confusions
        classes = {loss.class_name for loss in change.classes} if change else set()
        return not classes or not classes.isdisjoint(example.classes)

    def compared_since(self, label_lag: int) -> int | None:
        """The first minute of the labels that are compared with the baseline while it is open."""
        why = self.opening.explanation
        if self.kind not in _EXPLAINED_BY_F1 or why.is_outage or why.audited:
            return None
        if why.late_labels and why.late_labels.tested == "not_yet":
            return None
        # The labels since its onset were not kept for a detector that does not look at them.
        return self.onset if why.f1 else int(self.opened // 60) - label_lag

    def key(self, model: str) -> str:
        """The same in every copy of the monitor, and each time that this trouble comes back."""
        identity = repr((model, str(self.kind), self.slice))
        return blake2b(identity.encode(), digest_size=6).hexdigest()

    @property
    def onset(self) -> int:
        return self.opening.explanation.onset

    @property
    def began(self) -> int:
        return self.opening.explanation.began

    @property
    def description(self) -> Description:
        """While it is open, of a cause that still holds. Afterward, of the one that opened it."""
        return self.causes[0].description if self.causes else self.opening

    @property
    def summary(self) -> str:
        texts = [feature.text for feature in self.features[:_FEATURES_NAMED]]
        if more := len(self.features) - len(texts):
            texts.append(f"{more} more features changed")
        if not texts:
            return self.description.summary
        start = "" if self.kind == Kind.DATA_QUALITY else f"{self.description.summary} "
        return f"{start}Features: {'; '.join(texts)}."

    @property
    def explanation(self) -> Explanation:
        return self.description.explanation


@dataclass
class Incidents:
    """One model's. `resolved` is replaced and never changed, so a snapshot can share it."""

    open: list[Incident] = field(default_factory=list)
    resolved: list[Incident] = field(default_factory=list)

    @property
    def is_paging(self) -> bool:
        alerts = (cause.alert for incident in self.open for cause in incident.causes)
        return any(alert.kind == Kind.F1_DROP and not alert.is_dormant for alert in alerts)

    def amend(
        self, change: Callable[[Incident], Incident], latest: list[Incident]
    ) -> list[Incident]:
        """Changes what the open ones say, and `latest`, which have just opened or resolved."""
        self.open = list(map(change, self.open))
        if resolved := sum(incident.resolved is not None for incident in latest):
            self.resolved = [*self.resolved[:-resolved], *map(change, self.resolved[-resolved:])]
        return list(map(change, latest))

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
        self.update_cause(cause.detector, alert)
        return None

    def update_cause(self, detector: str, alert: Alert) -> None:
        """Adds the slices that it covers now to those of its incident."""
        index = self._holder(detector, alert)
        incident = self.open[index]
        causes = [
            replace(c, alert=alert) if c.is_of(detector, alert) else c for c in incident.causes
        ]
        slices = dict.fromkeys([*incident.slices, alert.slice, *alert.also])
        self.open[index] = replace(incident, causes=tuple(causes), slices=tuple(slices))

    def remove_cause(
        self, detector: str, alert: Alert, resolution: Resolution, time: float, note: str | None
    ) -> Incident | None:
        """Returns the incident if this resolved it."""
        index = self._holder(detector, alert)
        incident = self.open[index]
        causes = tuple(c for c in incident.causes if not c.is_of(detector, alert))
        if causes:
            self.open[index] = replace(incident, causes=causes)
            return None
        del self.open[index]
        time = max(time, incident.opened)
        ended = replace(
            incident, causes=(), resolved=time, resolution=resolution, note=note, before=None
        )
        self.resolved = [*self.resolved[1 - RESOLVED_KEPT :], ended]
        return ended

    def _holder(self, detector: str, alert: Alert) -> int:
        return next(
            index
            for index, incident in enumerate(self.open)
            if any(cause.is_of(detector, alert) for cause in incident.causes)
        )

    def _incident_for(self, cause: Cause) -> int | None:
        """The open incident with the cause's key or, for a page, one about the same fall."""
        alert = cause.alert
        of_kind = {
            index: incident
            for index, incident in enumerate(self.open)
            if incident.kind == alert.kind
        }
        for index, incident in of_kind.items():
            if incident.slice == alert.slice:
                return index
        if alert.kind != Kind.F1_DROP:
            return None
        for index, incident in of_kind.items():
            # A floor is crossed by whatever drags the model down, a little before or after it.
            if any(other.detector == cause.detector for other in incident.causes):
                continue
            # Late labels show one outage twice, and perhaps under another segment's name.
            is_by_both = incident.explanation.is_outage or cause.description.explanation.is_outage
            if is_by_both and alert.slice[0] != incident.slice[0]:
                return index
            later = cause.description.explanation.onset - incident.opened / 60
            if (alert.slice == WHOLE and later < tuning.DAY) or (
                incident.slice == WHOLE and later <= 0
            ):
                return index
        return None
