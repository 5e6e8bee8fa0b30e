"""Which of a model's versions are serving.

It stands between the closed minutes and the detectors, which see nothing of a shadow or of a
version that has stopped, whose labels may go on arriving for days. It says in which minute each
version stopped or came back, so a replay does what a running monitor would. `serving` is replaced
and never changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.closed import ClosedMinutes, VersionChange
from monitor.alerts.context import ModelContext
from monitor.arrays import Ints
from monitor.counts import cells, stamps
from monitor.counts.cells import Measure
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import MinuteCounts


class Serving(NamedTuple):
    """One version's traffic. Checkpoints store it as an array, so the order is their format."""

    first: int
    last: int
    """The minutes of its first prediction and of its latest."""
    own: int = 0
    total: int = 0
    """Its predictions, and all of the model's, between those."""
    since: int = 0
    """The model's after them."""
    stopped_at: int | None = None


@dataclass
class Rollout:
    serving: dict[int, Serving] = field(default_factory=dict)
    """By slice."""

    def follow(self, closed: ClosedMinutes) -> ClosedMinutes:
        """Returns the minutes as the detectors are to have them.

        Shadows are followed too, so that their verdicts end, but their changes are not listed.
        """
        model = closed.declared
        if not model.versions:
            return closed
        hidden = self.not_serving(model)
        spans: dict[int, list[int]] = {code: [] for code in hidden}
        changes = []
        for tick, has_stopped, _, code in sorted(self._changes(closed.traffic, model)):
            changes.append(VersionChange(tick, code, has_stopped))
            spans.setdefault(code, []).append(tick)
        if not spans:
            return closed

        def shown(counts: MinuteCounts, ticks: Ints) -> MinuteCounts:
            slices = cells.slice_of(counts.keys)
            is_hidden = np.isin(slices, list(hidden))
            for code in {change.code for change in changes}:
                places = np.flatnonzero(slices == code)
                turns = np.searchsorted(spans[code], ticks[places], side="right")
                is_hidden[places] ^= turns % 2 == 1
            return counts.where(~is_hidden)

        return closed._replace(
            labels=shown(closed.labels, closed.labels.minutes + closed.label_lag),
            traffic=shown(closed.traffic, closed.traffic.minutes),
            late=shown(closed.late, stamps.counted_at(closed.late.minutes) + closed.label_lag),
            versions=changes,
        )

    def retire(self, code: int, minute: int) -> VersionChange:
        state = self.serving.get(code, Serving(minute, minute))
        if state.stopped_at is None:
            self.serving = self.serving | {
                code: state._replace(stopped_at=minute + tuning.DRAINING)
            }
        return VersionChange(minute, code, True)

    def not_serving(self, model: ModelContext) -> set[int]:
        stopped = {code for code, state in self.serving.items() if state.stopped_at is not None}
        return stopped | set(filter(model.is_shadow, model.versions))

    def _changes(
        self, traffic: MinuteCounts, model: ModelContext
    ) -> list[tuple[int, bool, str, int]]:
        """The first minute after each stop or of each return, which of the two, and the version."""
        counts = traffic.where(cells.measure_of(traffic.keys) == Measure.PREDICTIONS)
        whole = counts.of_whole_model().summed()
        if not len(whole):
            return []
        is_version = np.zeros(len(model.slices), np.bool_)
        is_version[model.versions] = True
        counts = counts.where(is_version[cells.slice_of(counts.keys)])
        by_version = dict(counts.split_by(cells.slice_of(counts.keys)))
        running = {code for code, state in self.serving.items() if state.stopped_at is None}
        serving, changes = dict(self.serving), []
        for code in running | by_version.keys():
            predicted = by_version.get(code, MinuteCounts())
            places = whole.minutes.searchsorted(predicted.minutes).clip(max=len(whole) - 1)
            by_minute = np.bincount(places, predicted.values, len(whole)).astype(np.int64)
            for minute, state in _states(serving.get(code), whole.minutes, by_minute, whole.values):
                was_stopped = code in serving and serving[code].stopped_at is not None
                serving[code], has_stopped = state, state.stopped_at is not None
                if has_stopped != was_stopped and not model.is_shadow(code):
                    changes.append((minute + has_stopped, has_stopped, model.slices[code][1], code))
        self.serving = serving
        return changes

    def remap(self, remap: Remap) -> None:
        moved = {remap.slices.code(code): state for code, state in self.serving.items()}
        self.serving = {code: state for code, state in moved.items() if code != FREED}


def _states(
    state: Serving | None, minutes: Ints, predicted: Ints, totals: Ints
) -> Iterator[tuple[int, Serving]]:
    """A version's state after each minute that may change it."""
    present = predicted.nonzero()[0].tolist()
    if state and state.stopped_at is None and len(present) == len(minutes):
        yield (
            int(minutes[-1]),
            _after(state, int(minutes[-1]), int(predicted.sum()), int(totals.sum())),
        )
        return
    start = 0 if state else next(iter(present), len(minutes))
    rows = zip(*(column[start:].tolist() for column in (minutes, predicted, totals)), strict=True)
    for place, (minute, count, total) in enumerate(rows, start):
        state = _after(state or Serving(minute, minute), minute, count, total)
        yield minute, state
        if state.stopped_at is not None and place >= max(present[-1:], default=0):
            return


def _after(state: Serving, minute: int, events: int, total: int) -> Serving:
    """A version has stopped once its share of the traffic since would have been many events."""
    if state.stopped_at is not None and (not events or minute < state.stopped_at):
        return state
    if events:
        return Serving(state.first, minute, state.own + events, state.total + state.since + total)
    since = state.since + total
    is_missed = since * state.own >= tuning.STOPPED_EVENTS * state.total
    has_stopped = is_missed and minute - state.last >= tuning.STOPPED_MINUTES
    return state._replace(since=since, stopped_at=minute if has_stopped else None)
