"""Every model, event time, and the counts of messages by outcome.

Models are added as their events come, as far as `ModelSlots` finds room. Every message is counted
under exactly one outcome.
"""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, Self

from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.driver import judge
from monitor.alerts.incidents import Incident
from monitor.alerts.moves import BaselineMove
from monitor.alerts.rates.tables import Rates
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import ModelTally, Tally, latest
from monitor.events.batch import Reason
from monitor.events.neighbors import Neighbors
from monitor.join.store import Overlay
from monitor.names import printable
from monitor.settings import Settings
from monitor.stored.base import Stored
from monitor.tasks import Tasks
from monitor.tasks.scheme import scheme_of
from monitor.track.baselines import follow_settings
from monitor.track.crowding import make_room
from monitor.track.event_time import Clock, EventTime
from monitor.track.given import BaselineFile, UnreadableFile
from monitor.track.history import HistoryLog, NamedCounts
from monitor.track.immature import Shelf
from monitor.track.model import Model
from monitor.track.model_slots import ModelSlots
from monitor.track.reweighting import DROPPED_BASELINE
from monitor.track.strays import TurnedAway

log = logging.getLogger(__name__)
OUTCOMES = ("accepted", "rejected", "too_old", "duplicate", "skipped")
_DROPPED_MODELS_KEPT = 10_000


Baselines = Callable[[str], BaselineFile | UnreadableFile | None]
"""Gives the file that the settings name for a model, if they name one."""


def no_baselines(model: str) -> None:
    return None


class Change(NamedTuple):
    """An incident that has just opened or resolved."""

    model: str
    incident: Incident


class StoredTracker(Stored):
    now: float
    models: dict[str, Model]
    rates: Rates
    outcomes: dict[str, int]
    rejects: dict[str, int]
    evicted_models: int
    dropped_until: dict[str, int]
    turned_away: TurnedAway


class Tracker:
    """Takes tallies, and gives the incidents that they open and resolve."""

    def __init__(self, settings: Settings, tasks: Tasks) -> None:
        self.settings, self.tasks = settings, tasks
        self.time = EventTime(settings)
        self.baselines: Baselines = no_baselines
        self.overlay: Overlay | None = None
        """The join's, in which counts wait for maturity."""
        self.history: HistoryLog | None = None
        self.models: dict[str, Model] = {}
        self.restored: list[str] = []
        """The models that came with the checkpoint, and so were counted under its settings."""
        self.rates = Rates()
        self.outcomes: dict[str, int] = {}
        self.rejects: dict[str, int] = {}
        self.evicted_models = 0
        self._dropped_until: dict[str, int] = {}
        """By model, the last minute with a pair in its dropped state. The empty name is any's."""
        self._slots = ModelSlots(settings, lambda: self.models)
        self._swept_hour: float | None = None

    def admits(self, name: str, events: int) -> bool:
        """Whether there is room for this model's events. If so it is tracked from now on."""
        if name not in self.models:
            if not self._slots.has_room(name):
                if (leaving := self._slots.giving_way_to(name, events)) is None:
                    return False
                self._evict(leaving)
            model = self.models[name] = Model()
            model.attach(self.tasks[name], self.rates)
            self.set_windows(name)
            self.follow_baseline_setting(name)
            if until := self._dropped_until.pop(name, self._dropped_until.get("")):
                model.dictionary.valid_from.inherit_drop(until)
        self._slots.expect(name, events)
        return True

    def follow_baseline_setting(self, name: str) -> str | None:
        """Returns what it did, if anything."""
        return follow_settings(
            self.models[name], self.baselines(name), self.settings, self.time.now
        )

    def neighbors(self, name: str) -> Neighbors | None:
        if (model := self.models.get(name)) and model.given.neighbors:
            return model.given.neighbors
        return file.neighbors if (file := self.baselines(name)) else None

    def drop(self, name: str) -> None:
        model = self.models.pop(name)
        model.alerts.free()
        for immature in model.immature:
            immature.clear(self.overlay)
        if (last := model.dictionary.valid_from.latest_pair) > 0:
            self._dropped_until[name] = last
        if len(self._dropped_until) > _DROPPED_MODELS_KEPT:
            del self._dropped_until[next(iter(self._dropped_until))]

    def forget(self, name: str) -> None:
        """Unlike `drop`, it leaves no trace of the name. The join must have let go of it too."""
        if name in self.models:
            self.drop(name)
        if (until := self._dropped_until.pop(name, None)) and self.settings.joins_in_workers:
            # Theirs has not, and may still correct its pairs.
            self._dropped_until[""] = max(until, self._dropped_until.get("", 0))
        if self.history:
            self.history.whole_from.pop(name, None)

    def set_windows(self, name: str) -> None:
        model, lengths = self.models[name], self.settings.window_minutes.values()
        model.traffic.set_windows(lengths, self.time.traffic_window_end)
        model.labels.set_windows(lengths, self.time.label_window_end(name))
        if model.features:
            model.features.counts.set_windows(lengths, self.time.traffic_window_end)

    @property
    def last_event(self) -> float:
        times = (latest(model.last_prediction, model.last_label) for model in self.models.values())
        return max((time for time in times if time is not None), default=-math.inf)

    def put_back(self, now: float) -> None:
        """For a clock that was ahead. What the windows let go of meanwhile stays gone."""
        self.time = EventTime(self.settings, min(self.time.now, now))
        for name, model in self.models.items():
            model.put_back(now, self.time.traffic_window_end, self.time.label_window_end(name))

    def _evict(self, name: str) -> None:
        self.drop(name)
        self.evicted_models += 1

    def sweep(self) -> None:
        """Once an hour, clears away the floods of stray names that have left the windows."""
        if (hour := self.time.traffic_window_end // 3600) == self._swept_hour:
            return
        self._swept_hour = hour
        if flood := self._slots.flood():
            log.warning("Dropped %d idle models that had one event each", len(flood))
        for name in flood:
            self._evict(name)
        for model in self.models.values():
            model.sweep()

    def update(self, tally: Tally, clock: Clock) -> list[Change]:
        is_new_minute = self.time.advance(clock)
        _add(self.outcomes, tally.outcomes)
        _add(self.rejects, tally.rejects)
        if tally.models.keys() - self.models.keys():
            self._admit_late(tally)
        self.outcomes["rejected"] = sum(self.rejects.values())

        closed = []
        for name, model in self.models.items():
            is_due = self.time.tick(name).is_new_minute or name in tally.models
            if is_due and (minutes := self._count(name, model, tally.models.get(name))):
                closed.append((model.alerts, minutes))
        judge(self.rates, closed)
        for model in self.models.values():
            model.correct(self.time.now)
        for name, model in self.models.items():
            if name in tally.models or (is_new_minute and model.sample.loose):
                model.settle_sample(tally.models.get(name), self.time.tick(name))
        changes = [
            Change(name, incident)
            for name, model in self.models.items()
            for incident in model.alerts.take_changes()
        ]
        self._slots.note_flush(tally.models.keys(), is_new_minute=is_new_minute)
        return changes

    def take_moves(self) -> Iterator[tuple[str, BaselineMove]]:
        """The changes of baselines since it was last asked, each with its model."""
        for name, model in self.models.items():
            while untold := model.alerts.model.untold_moves:
                yield name, untold.pop(0)

    def _count(self, name: str, model: Model, tally: ModelTally | None) -> ClosedMinutes | None:
        shelf = Shelf(self.overlay, b"w%s:" % name.encode()) if self.overlay else None
        if tally and not model.task.single_label:
            make_room(model, self.settings.limits.wide_cells)
        update = model.update(tally, self.time.tick(name), self.settings, shelf)
        _add(self.outcomes, {"accepted": update.accepted, "too_old": update.too_old})
        if self.history and tally:
            self._record(self.history, name, *update.counted.for_history)
        if update.is_reweighted:
            log.warning(printable(f"Model {name} {DROPPED_BASELINE}."))
        return update.closed

    def _record(
        self,
        history: HistoryLog,
        name: str,
        traffic: MinuteCounts,
        labeled: MinuteCounts,
        corrections: MinuteCounts,
    ) -> None:
        names, scheme = self.models[name].dictionary.names, scheme_of(self.tasks[name])
        named = partial(NamedCounts, names.classes, names.slices)
        history.add(name, scheme, named(traffic))
        history.add(name, scheme, named(labeled))
        history.add_corrections(name, scheme, named(corrections))

    def end_corrections(self, name: str) -> None:
        """The history takes none to the model's pairs so far, which it could not take back."""
        if self.history and (last := self.models[name].dictionary.valid_from.latest_pair) > 0:
            self.history.whole_from[name] = last + 1

    def _admit_late(self, tally: Tally) -> None:
        """For a worker's models, and for strays that gave way while their event was waiting.

        Only their counts are left, so the events that are rejected here get no dead letter.
        """
        sizes = {name: _events(model) for name, model in tally.models.items()}
        for name in sorted(sizes, key=lambda name: (name not in self.models, -sizes[name])):
            self.admits(name, sizes[name])
        for name in sizes.keys() - self.models.keys():
            _add(self.rejects, {Reason.TOO_MANY_MODELS: sizes[name]})

    def dump(self) -> StoredTracker:
        for model in self.models.values():
            model.sample = model.sample.gathered()
        return StoredTracker(
            now=self.time.now,
            models=self.models,
            rates=self.rates,
            outcomes=self.outcomes,
            rejects=self.rejects,
            evicted_models=self.evicted_models,
            dropped_until=self._dropped_until,
            turned_away=self._slots.turned_away,
        )

    @classmethod
    def load(cls, stored: StoredTracker, settings: Settings, tasks: Tasks) -> Self:
        tracker = cls(settings, tasks)
        tracker.time = EventTime(settings, stored.now)
        tracker.models, tracker.rates = stored.models, stored.rates
        tracker.restored = list(stored.models)
        for name, model in stored.models.items():
            model.attach(tasks[name], stored.rates)
        tracker.outcomes, tracker.rejects = stored.outcomes, stored.rejects
        tracker.evicted_models = stored.evicted_models
        tracker._dropped_until = stored.dropped_until
        tracker._slots.turned_away = stored.turned_away
        return tracker


def _events(tally: ModelTally) -> int:
    return int(tally.traffic.counts[tally.traffic.measures == Measure.EVENTS].sum())


def _add(totals: dict[str, int], gains: Mapping[str, int]) -> None:
    for key, gain in gains.items():
        totals[str(key)] = totals.get(key, 0) + gain
