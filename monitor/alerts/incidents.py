"""Incidents: one for each kind and slice, open for as long as any of its causes holds."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from monitor.counts.tally import WHOLE, Slice

RESOLVED_KEPT = 1000


class Kind(StrEnum):
    F1_DROP = "f1_drop"
    DRIFT = "drift"
    NEW_CLASS = "new_class"
    FAIRNESS = "fairness"


@dataclass(frozen=True)
class Signal:
    """A watch's word that, in `minute`, a cause began or (with no `summary`) ended."""

    minute: int
    kind: Kind
    cause: str
    slice: Slice = WHOLE
    summary: str | None = None
    onset: int = 0
    explanation: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Incident:
    kind: Kind
    slice: Slice
    onset: int
    """The minute in which the evidence began."""
    opened: float
    summary: str
    explanation: dict[str, Any]
    """As of the opening."""
    causes: tuple[str, ...]
    resolved: float | None = None
    resolution: str | None = None


@dataclass
class Incidents:
    open: list[Incident] = field(default_factory=list)
    resolved: list[Incident] = field(default_factory=list)

    def apply(self, signal: Signal, lag: float) -> Incident | None:
        """Returns the incident if this opened or resolved it. Its minute was judged `lag` late."""
        time = (signal.minute + 1) * 60 + lag
        same = (i for i in self.open if (i.kind, i.slice) == (signal.kind, signal.slice))
        if (incident := next(same, None)) is None:
            if signal.summary is None:
                return None
            opening = signal.kind, signal.slice, signal.onset, time, signal.summary
            self.open.append(Incident(*opening, signal.explanation, (signal.cause,)))
            return self.open[-1]
        causes = tuple(cause for cause in incident.causes if cause != signal.cause)
        causes += (signal.cause,) if signal.summary else ()
        if not causes:
            return self.resolve(incident, time, "recovered")
        self.open[self.open.index(incident)] = replace(incident, causes=causes)
        return None

    def resolve(self, incident: Incident, time: float, resolution: str) -> Incident:
        self.open.remove(incident)
        ended = replace(incident, resolved=max(time, incident.opened), resolution=resolution)
        self.resolved = [*self.resolved[1 - RESOLVED_KEPT :], ended]
        return ended
