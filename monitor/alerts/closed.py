"""What a model hands to its detectors: the counts of the minutes that have closed."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.alerts.context import ModelContext
from monitor.alerts.rates.tables import NEVER
from monitor.counts.sparse import NO_COUNTS, MinuteCounts, stable_order
from monitor.counts.stamps import last_stamp


class VersionChange(NamedTuple):
    """A version has stopped or come back."""

    tick: int
    """The first that it holds for."""
    code: int
    has_stopped: bool


class ClosedMinutes(NamedTuple):
    """One model's, less the counts of versions that are not serving."""

    declared: ModelContext
    until: int
    """The first tick that has not closed."""
    labels: MinuteCounts = NO_COUNTS
    traffic: MinuteCounts = NO_COUNTS
    features: MinuteCounts = NO_COUNTS
    late: MinuteCounts = NO_COUNTS
    """Those of the labels that were predicted in another minute, again under stamps."""
    label_lag: int = 0
    horizon: int = 0
    """The most minutes that a label can take, which is 0 with no join."""
    versions: Sequence[VersionChange] = ()

    def ticks(self) -> MinuteCounts:
        """Traffic and labels, each at the tick in which it is judged."""
        labels = self.labels.moved_to(self.labels.minutes + self.label_lag)
        return MinuteCounts.concat([self.traffic, labels])

    @property
    def _parts(self) -> Sequence[MinuteCounts]:
        return self.labels, self.traffic, self.features, self.late

    def _with(self, parts: Sequence[MinuteCounts]) -> "ClosedMinutes":
        labels, traffic, features, late = parts
        return self._replace(labels=labels, traffic=traffic, features=features, late=late)

    def in_order(self) -> "ClosedMinutes":
        return self._with([part[stable_order(part.minutes)] for part in self._parts])

    def split_at(self, tick: int) -> tuple["ClosedMinutes", "ClosedMinutes"]:
        """Before the tick, and from it on. Unless that is `NEVER`, they must be in order."""
        if tick == NEVER:
            return self, self._with([NO_COUNTS] * 4)
        minute = tick - self.label_lag
        firsts = minute, tick, tick, last_stamp(minute - 1) + 1
        cuts = [
            (part, part.minutes.searchsorted(first))
            for part, first in zip(self._parts, firsts, strict=True)
        ]
        earlier = self._with([part[:cut] for part, cut in cuts])
        return earlier, self._with([part[cut:] for part, cut in cuts])
