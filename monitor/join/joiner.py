"""Predictions and labels meet by id, in either order.

Each prediction remembers the label that it is counted with. Whenever an id's labels change, the
difference between that and the label that now wins is what goes to the tally.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from monitor.events.batch import Rejected
from monitor.events.columns import Events, Joined, Role, Value
from monitor.join import entry as entries
from monitor.join.entry import Entry, Label, Prediction
from monitor.join.stats import JoinStats
from monitor.join.store import Overlay, Queue
from monitor.names import DEFAULT_MODEL
from monitor.settings import JoinSettings
from monitor.tasks import Tasks

_EXPIRE_AT_ONCE = 50_000
Pair = tuple[Prediction, Value | None, float]


@dataclass
class JoinState:
    """What a checkpoint keeps of a join, beside its store."""

    arrivals: Queue = field(default_factory=lambda: Queue(b"a"))
    matches: Queue = field(default_factory=lambda: Queue(b"m"))
    stats: JoinStats = field(default_factory=JoinStats)


@dataclass
class Output:
    predictions: list[Pair] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    corrected: list[Pair] = field(default_factory=list)
    withdrawn: list[Pair] = field(default_factory=list)
    last_labels: dict[str, float] = field(default_factory=dict)
    outcomes: Counter[str] = field(default_factory=Counter)
    """Of the messages that brought no new prediction."""
    misfits: int = 0
    """Labels that did not suit the model that they met."""
    arrivals: dict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    matches: dict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    first_pairs: dict[str, list[tuple[float, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def joined(self) -> Joined:
        parts = self.predictions, self.pairs, self.corrected, self.withdrawn
        predictions, pairs, corrected, withdrawn = map(entries.as_events, parts)
        return Joined(predictions, pairs, corrected, withdrawn, self.last_labels)


class Joiner:
    def __init__(
        self, settings: JoinSettings, tasks: Tasks, overlay: Overlay, state: JoinState | None = None
    ) -> None:
        self.settings, self.overlay = settings, overlay
        self.state = state or JoinState()
        self._tasks, self._maturity = tasks, settings.matures_after
        self._swept = -math.inf
        self.is_behind = False

    def add(self, events: Events, out: Output) -> None:
        stats = self.state.stats
        keys = [None if name is None else b"e" + name.encode() for name in events.id.tolist()]
        distinct = [key for key in dict.fromkeys(keys) if key]
        held = dict(self._load(distinct))
        suits = lru_cache(None)(self._suits)
        first_new = len(out.predictions)
        rows = zip(
            keys,
            events.time.tolist(),
            events.role.tolist(),
            events.model.tolist(),
            events.versions.tolist(),
            events.prediction.tolist(),
            events.label.tolist(),
            events.score.tolist(),
            entries.packed_segments(events),
            events.item.tolist(),
            strict=True,
        )
        for key, time, role, model, version, value, truth, score, segments, item in rows:
            if key is None:
                entry = Entry()
            elif (entry := held.get(key)) is None:  # type: ignore[assignment]
                entry = held[key] = Entry()
                stats.entries += 1
            was_waiting = bool(entry.labels) and not entry.was_predicted
            outcome: str | None = "duplicate"
            if role == Role.CONTEXT:
                entry.context, outcome = (time, segments), "accepted"
            elif value is not None:
                model = model or DEFAULT_MODEL
                new = Prediction(model, version and version[1], time, value, score, segments, item)
                if self._add_prediction(entry, new, out):
                    stats.of(model).pending += key is not None or truth is not None
                    outcome = None
            if key and (outcome is None or not entry.predictions):
                out.arrivals[int(time // 60)].append(key)
            if truth is not None or role == Role.RETRACTION:
                label = Label(model, time, None if role == Role.RETRACTION else truth)
                met = [p.model for p in entry.predictions if model is None]
                if met and not any(suits(name, label.value) for name in met):
                    out.misfits += 1
                    continue
                if entry.add_label(label) and outcome:
                    outcome = "accepted"
            if outcome:
                out.outcomes[outcome] += 1
            if entry.labels:
                stats.waiting_labels += (not entry.was_predicted) - was_waiting
                for prediction in entry.predictions:
                    self._settle(key, entry, prediction, suits, out)
        self.overlay.changes.update(zip(held, map(entries.encode, held.values()), strict=True))
        self._note(out, first_new)
        self._evict()

    @staticmethod
    def _add_prediction(entry: Entry, new: Prediction, out: Output) -> bool:
        for known in entry.predictions:
            if known.model == new.model and known.version == new.version:
                return False
        if entry.context:
            new.segments = entries.merged(new.segments, entry.context[1])
        entry.predictions.append(new)
        entry.was_predicted = True
        out.predictions.append((new, None, new.time))
        return True

    def _suits(self, model: str, value: Value | None) -> bool:
        try:
            return value is None or self._tasks[model].parse_label(value) is not None
        except Rejected:
            return False

    def _settle(
        self,
        key: bytes | None,
        entry: Entry,
        prediction: Prediction,
        suits: Callable[[str, Value | None], bool],
        out: Output,
    ) -> None:
        model, made, horizon = prediction.model, prediction.time, self.settings.horizon
        labels = [
            label
            for label in entry.labels
            if abs(label.time - made) <= horizon
            and (label.model == model or (label.model is None and suits(model, label.value)))
        ]
        if not labels or (truth := labels[-1].value) == prediction.counted:
            return
        if labels[-1].time > out.last_labels.get(model, -math.inf):
            out.last_labels[model] = labels[-1].time
        self.state.stats.of(model).pending += (truth is None) - (prediction.counted is None)
        if prediction.counted_at is None:
            known = next(label.time for label in labels if label.value is not None)
            prediction.counted_at = known if self._maturity is None else made
            if entry.context:
                prediction.segments = entries.merged(prediction.segments, entry.context[1])
            in_time = self._maturity is None or known - made <= self._maturity
            (out.pairs if in_time else out.corrected).append(
                (prediction, truth, prediction.counted_at)
            )
            out.first_pairs[model].append((made, known))
            if key:
                out.matches[int(made // 60)].append(key)
        else:
            if prediction.counted is not None:
                out.withdrawn.append((prediction, prediction.counted, prediction.counted_at))
            if truth is not None:
                out.corrected.append((prediction, truth, prediction.counted_at))
        prediction.counted = truth

    def _note(self, out: Output, first_new: int) -> None:
        self.state.arrivals.push(self.overlay, out.arrivals)
        self.state.matches.push(self.overlay, out.matches)
        made = defaultdict(list)
        for prediction, _, time in out.predictions[first_new:]:
            made[prediction.model].append(time)
        for model in made.keys() | out.first_pairs.keys():
            self.state.stats.of(model).note(
                made[model], out.first_pairs[model], self.settings.horizon
            )
        for done in (out.arrivals, out.matches, out.first_pairs):
            done.clear()

    def expire(self, position: float, out: Output) -> float:
        """Lets go of what is past the horizon. Returns the position that it got through to."""
        horizon, state = self.settings.horizon, self.state
        if not math.isfinite(position) or (before := (position - horizon) // 60) == self._swept:
            return position
        requeued: dict[int, list[bytes]] = defaultdict(list)
        for minute, keys in state.arrivals.pop(self.overlay, before, _EXPIRE_AT_ONCE):
            end = (minute + 1) * 60
            for key, entry in self._load(keys):
                for prediction in entry.predictions:
                    if prediction.time < end and prediction.counted is None:
                        self._give_up_on(prediction, out)
                entry.predictions = [p for p in entry.predictions if p.time >= end]
                times = [p.time for p in entry.predictions] + [label.time for label in entry.labels]
                latest = max([*times, entry.context[0] if entry.context else -math.inf])
                # A label with its prediction gone is of no more use; one still waiting may be.
                if entry.predictions or (latest >= end and not entry.was_predicted):
                    self.overlay.changes[key] = entries.encode(entry)
                    if not entry.predictions:
                        requeued[int(latest // 60)].append(key)
                else:
                    state.stats.orphans += self._delete(key, entry)
        state.arrivals.push(self.overlay, requeued)
        oldest = min(state.arrivals.chunks, default=math.inf)
        self.is_behind = oldest < before
        if self.is_behind:
            return oldest * 60 + horizon
        self._swept = before
        state.matches.drop(self.overlay, before)
        for stats in state.stats.models.values():
            stats.forget_before(position - horizon, horizon)
        return position

    def _give_up_on(self, prediction: Prediction, out: Output) -> None:
        stats, assumed = self.state.stats.of(prediction.model), self.settings.assume_label
        stats.pending -= 1
        if assumed is None or not self._suits(prediction.model, assumed):
            stats.expired += 1
            return
        stats.assumed += 1
        fresh = prediction.counted_at is None
        (out.pairs if fresh else out.corrected).append((prediction, assumed, prediction.time))

    def _evict(self) -> None:
        state, stats = self.state, self.state.stats
        for queue in (state.matches, state.arrivals):
            while queue.chunks and (excess := stats.entries - self.settings.max_entries) > 0:
                for _, keys in queue.pop(self.overlay, math.inf, excess):
                    for key, entry in self._load(keys):
                        waiting = [p for p in entry.predictions if p.counted is None]
                        if waiting and queue is state.matches:
                            continue
                        for prediction in waiting:
                            stats.of(prediction.model).pending -= 1
                        if self._delete(key, entry) or waiting:
                            stats.evicted_pending += 1
                        else:
                            stats.evicted_matched += 1

    def _delete(self, key: bytes, entry: Entry) -> bool:
        """Returns whether the entry was a label that never met a prediction."""
        orphan = bool(entry.labels) and not entry.was_predicted
        self.overlay.changes[key] = None
        self.state.stats.entries -= 1
        self.state.stats.waiting_labels -= orphan
        return orphan

    def _load(self, keys: list[bytes]) -> Iterator[tuple[bytes, Entry]]:
        distinct = list(dict.fromkeys(keys))
        for key, packed in zip(distinct, self.overlay.get_many(distinct), strict=True):
            if packed is not None:
                yield key, entries.decode(packed)
