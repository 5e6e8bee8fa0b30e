"""One model's labels, traffic or features on their way to its detectors.

A feed turns closed minutes into steps, says when rows may be fitted between them, and keeps the
steps since any trouble began, which explanations are made from. None of that reads any evidence,
so a whole batch of minutes is cut into steps before the first is tested. Only `since` could
therefore show a later step, and it is told where the present is.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor import feature_keys
from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.rates.learning import FitTime
from monitor.alerts.steps import Gatherer, Pace, Source, Step
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts, run_starts
from monitor.counts.tally import Slice
from monitor.counts.windows import Buckets
from monitor.names import MISSING

_PACES = {
    Source.LABELS: Pace(
        tuning.STEP_LABELS,
        errors=tuning.STEP_ERRORS,
        patience=tuning.STEP_MINUTES,
        ungathered=tuning.FIRST_STEPS,
    ),
    Source.TRAFFIC: Pace(tuning.STEP_PREDICTIONS, patience=tuning.STEP_MINUTES),
    Source.FEATURES: Pace(),
}
_EVENT_KEYS = {
    Source.LABELS: Measure.LABELED << cells.MEASURE_SHIFT,
    Source.TRAFFIC: Measure.PREDICTIONS << cells.MEASURE_SHIFT,
    Source.FEATURES: feature_keys.EVENTS,
}
_ERROR_KEYS = Measure.FP << cells.MEASURE_SHIFT, (Measure.FN + 1) << cells.MEASURE_SHIFT
# The spans of each length. Fewer would not show which slices have their errors together.
_GRAINS = 24
_FEW_COUNTS = 500


class Steps(NamedTuple):
    """Some steps of a feed. Each list has an entry for each."""

    counts: MinuteCounts
    """In order of step and key, under the step's last minute."""
    minutes: list[int]
    events: list[int]
    lengths: list[int]
    pauses: list[int]
    """The shorter of the two gaps before its last minute, which is long for a regular batch."""


NO_STEPS = Steps(MinuteCounts(), [], [], [], [])


@dataclass(frozen=True)
class Recent:
    """The steps since the earliest minute at which an alert began or could yet begin."""

    counts: MinuteCounts = field(default_factory=MinuteCounts)
    compact_size: int = 0
    """The size of `counts` when they were last compacted."""

    def since(self, onset: int, now: float = np.inf) -> MinuteCounts:
        """Before the minute `now`: by the step at first, and by ever longer spans further back."""
        counts = self.counts.where((self.counts.minutes < now) & (self.counts.minutes >= onset))
        minutes = _coarsened(counts.minutes)
        return counts.moved_to(minutes).where(minutes >= onset)

    def in_buckets(self, onset: int) -> Buckets:
        """Of one width, which is that of the longest span."""
        counts = self.counts.where(self.counts.minutes >= onset)
        length = int(np.ptp(counts.minutes)) if len(counts) else 0
        buckets = Buckets(1 << (length // (2 * _GRAINS)).bit_length())
        buckets.put(counts)
        return buckets

    def with_more(self, counts: MinuteCounts) -> "Recent":
        return Recent(MinuteCounts.concat([self.counts, counts]), self.compact_size)

    @property
    def is_due_a_trim(self) -> bool:
        return len(self.counts) > 1.5 * self.compact_size + _FEW_COUNTS

    def trimmed(self, onset: int) -> "Recent":
        counts = self.counts.where(self.counts.minutes >= onset)
        counts = counts.moved_to(_coarsened(counts.minutes)).summed()
        return Recent(counts, len(counts))


def _coarsened(minutes: Ints) -> Ints:
    """Rounded down to a grain that doubles with age, so that any span takes little room."""
    if not len(minutes):
        return minutes
    starts = run_starts(minutes)
    distinct = minutes[starts]
    latest = int(distinct.max())
    shifts = np.arange(1, int(latest - distinct.min()).bit_length() + 1)[:, None]
    shift = ((latest >> shifts) - (distinct >> shifts) >= _GRAINS).sum(axis=0)
    return np.repeat(distinct >> shift << shift, np.diff(starts, append=len(minutes)))


@dataclass
class Feed:
    gatherer: Gatherer = field(default_factory=Gatherer)
    recent: Recent = field(default_factory=Recent)
    segments: list[str] = field(default_factory=list)
    """Those that have had a value."""
    last_minutes: list[int] = field(default_factory=list)
    """The last two that had events."""
    first_step: int | None = None
    """Since its rows began to learn, which is when they need fits most often."""
    last_step: int = 0
    last_fit: int = 0
    next_fit: int | None = None
    corrections: MinuteCounts = field(default_factory=MinuteCounts)
    """They wait until their labels have been tested. What is taken back is negative."""

    def steps(self, closed: MinuteCounts, source: Source) -> Steps:
        if not len(closed):
            return NO_STEPS
        of_events = closed.where(closed.keys == _EVENT_KEYS[source]).summed()
        of_errors = closed.where((closed.keys >= _ERROR_KEYS[0]) & (closed.keys < _ERROR_KEYS[1]))
        places = of_events.minutes.searchsorted(of_errors.minutes)
        errors = np.bincount(places, of_errors.values / 2, len(of_events)).tolist()
        minutes, pace = of_events.minutes.tolist(), _PACES[source]
        steps = self.gatherer.cut(minutes, of_events.values.tolist(), errors, pace)
        counts, pauses = self.gatherer.take(closed, steps, pace), self._pauses(minutes, steps)
        if not steps:
            return NO_STEPS
        ends = np.array([step.minute for step in steps])
        counts = counts.moved_to(ends[ends.searchsorted(counts.minutes)]).summed()
        if source != Source.FEATURES:
            # Time goes back when history is filled in after a few test events.
            earlier = self.recent.counts.where(self.recent.counts.minutes < ends[0])
            self.recent = Recent(MinuteCounts.concat([earlier, counts]), self.recent.compact_size)
        lengths = [step.length for step in steps]
        return Steps(counts, ends.tolist(), [step.events for step in steps], lengths, pauses)

    def _pauses(self, minutes: list[int], steps: Sequence[Step]) -> list[int]:
        known = [*(self.last_minutes or minutes[:1] * 2), *minutes]
        self.last_minutes = known[-2:]
        places = (bisect_left(minutes, step.minute) for step in steps)
        return [min(known[at + 2] - known[at + 1], known[at + 1] - known[at]) for at in places]

    def without_early_missing(self, closed: MinuteCounts, slices: Sequence[Slice]) -> MinuteCounts:
        """A segment's `(missing)` begins in the minute of its first value, as it would live."""
        for segment in sorted({name for name, _ in slices if name}.difference(self.segments)):
            codes = cells.slice_of(closed.keys)
            is_value = np.array([name == segment and value != MISSING for name, value in slices])
            is_missing = np.array([name == (segment, MISSING) for name in slices])
            if len(minutes := closed.minutes[is_value[codes]]):
                self.segments = [*self.segments, segment]
            is_early = closed.minutes < minutes.min(initial=np.iinfo(np.int64).max)
            closed = closed.where(~(is_early & is_missing[codes]))
        return closed

    def fit_times(self, steps: list[int], closed_before: int, model: ModelContext) -> list[FitTime]:
        """A step is followed by a chance to fit at the next point of a grid, once that has closed.

        All models share the grid, and so their fits. Midnight and the end of a reference period
        are never passed without one.
        """
        end = model.reference[1] if model.reference else None
        times = []
        for minute in steps:
            if self.next_fit is not None and self.next_fit <= minute:
                times.append(self._fit_at(self.next_fit, end))
            if _next_deadline(self.last_fit, end) <= minute:
                times.append(self._fit_at(minute, end))
            if self.first_step is None or abs(minute - self.last_step) > tuning.WEEK:
                self.first_step = minute
            self.last_step = minute
            if self.next_fit is None or minute < self.last_fit:
                age, self.last_fit = minute - self.first_step, min(self.last_fit, minute)
                grid = next(step for step, until in tuning.FIT_GRID if age < until)
                self.next_fit = min((minute // grid + 1) * grid, _next_deadline(minute, end))
        if self.next_fit is not None and self.next_fit <= closed_before:
            times.append(self._fit_at(self.next_fit, end))
        return times

    def _fit_at(self, minute: int, end: int | None) -> FitTime:
        is_deadline = _next_deadline(self.last_fit, end) <= minute
        time = FitTime(minute, self.last_fit, self.last_step, is_deadline)
        self.last_fit, self.next_fit = minute, None
        return time

    def add_corrections(self, corrections: MinuteCounts) -> None:
        self.corrections = MinuteCounts.concat([self.corrections, corrections]).summed()

    def take_corrections(self) -> MinuteCounts:
        """Those that are of steps that have ended."""
        if not len(waiting := self.corrections):
            return waiting
        self.corrections = waiting.where(waiting.minutes > self.last_step)
        return waiting.where(waiting.minutes <= self.last_step)

    def correct(self, corrections: MinuteCounts) -> None:
        first = self.recent.counts.minutes.min(initial=self.last_step + 1)
        self.recent = self.recent.with_more(corrections.where(corrections.minutes >= first))

    def hide(self, code: int) -> None:
        """Takes a slice out of the step that is being gathered."""
        self.gatherer.change(lambda held: held.where(cells.slice_of(held.keys) != code))

    def forget(self, remap: Remap, slices: Sequence[Slice]) -> None:
        self.gatherer.change(remap.minute_counts)
        self.corrections = remap.minute_counts(self.corrections)
        self.recent = Recent(remap.minute_counts(self.recent.counts), self.recent.compact_size)
        left = {segment for segment, _ in slices}
        self.segments = [segment for segment in self.segments if segment in left]


def _next_deadline(minute: int, reference_end: int | None) -> int:
    midnight = (minute // tuning.DAY + 1) * tuning.DAY
    if reference_end is not None and minute < reference_end < midnight:
        return reference_end
    return midnight
