"""How many of a period's labels are in, where labels come apart from their predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.metrics.withheld import Why, Withheld
from monitor.view.snapshot import Snapshot

_FAIR, _COMPLETE = 0.95, 0.99
_UNEVEN = Withheld(
    Why.IMMATURE_LABELS,
    "Figures from labels are withheld where many labels are still to come, because errors and "
    "right answers are reported after different delays.",
)


@dataclass(frozen=True)
class Completeness:
    """Times are minutes."""

    snapshot: Snapshot
    model: str
    now: int

    @property
    def applies(self) -> bool:
        """With a maturity, the labels that are not complete are left out instead."""
        join = self.snapshot.settings.join_of(self.model)
        is_known = self.model in self.snapshot.models and not self.snapshot.is_timeless
        return is_known and join is not None and not join.matures_after

    def share(self, first: int, end: int) -> float | None:
        """Of the labels that the period will have in the end. None while that cannot be told."""
        join, state = self.snapshot.settings.join_of(self.model), self.snapshot.models[self.model]
        assert join is not None
        if self.now - end >= join.horizon / 60:
            return 1.0
        if lateness := state.learned.lateness:
            return lateness.completeness(max(self.now - end, 0), max(self.now - first, 0))
        is_prompt = state.last_label is not None and state.declared_task.settings.alerts.enabled
        return 1.0 if is_prompt else None

    def share_of(self, counts: Counts, part: Slice, first: int, end: int) -> float | None:
        """The same, but within what a period's own counts allow, since a feed can stall."""
        join, state = self.snapshot.settings.join_of(self.model), self.snapshot.models[self.model]
        assert join is not None
        share, predictions = self.share(first, end), counts.total(Measure.PREDICTIONS)
        if share is None or not predictions or self.now - end >= join.horizon / 60:
            return share
        labels = max(counts.total(Measure.LABELED), 0)
        ever = state.overall.of_slice(state.slices.index(part)) if part in state.slices else counts
        # The slice's coverage so far is at most what it will be in the end.
        coverage = ever.total(Measure.LABELED) / max(ever.total(Measure.PREDICTIONS), 1)
        most = (labels + 3 * labels**0.5 + 3) / max(coverage * predictions, 1)
        return float(min(max(min(share, most), labels / predictions), 1))

    def withheld(self, share: float | None) -> list[Withheld]:
        lateness = self.snapshot.models[self.model].learned.lateness
        is_unfair = lateness and lateness.is_uneven and (share or 0) < _FAIR
        return [_UNEVEN] if is_unfair else []

    def notes(self, periods: Sequence[tuple[str, float | None]]) -> Iterator[str]:
        """From each period's start, as it is shown, and its share."""
        for start, share in periods:
            which = f"the periods from {start} on"
            if share is None:
                yield f"Labels may still come for {which}; how many is not known yet."
                return
            if share < _COMPLETE:
                yield f"Labels are still coming for {which}, so their figures can move."
                return
