"""Predictions and labels meet by id, in either order, and are let go at the horizon or the cap."""

import math

from monitor.events.columns import Events
from monitor.join import entry as entries
from monitor.join.entry import JoinEntry
from monitor.join.expiry import Expiry
from monitor.join.first_events import FirstEvents
from monitor.join.matcher import Matcher
from monitor.join.notes import Notes
from monitor.join.output import JoinOutput
from monitor.join.rules import JoinRules
from monitor.join.state import JoinState
from monitor.join.store import Overlay, Queue
from monitor.names import may_respell, plain_id
from monitor.settings import Settings
from monitor.tasks import Tasks

# This many entries fit in a core's cache.
_MATCH_AT_ONCE = 2500


class Joiner:
    """Loads the entries that events name, has them matched, and writes them to the overlay."""

    def __init__(
        self,
        settings: Settings,
        tasks: Tasks,
        overlay: Overlay,
        state: JoinState | None = None,
        partitions: int = 1,
    ) -> None:
        """It is one of `partitions`, which share `max_entries`."""
        assert settings.join is not None
        self.overlay, self.state = overlay, state or JoinState()
        self.rules = JoinRules(settings, tasks)
        self.state.follow(self.rules.horizons)
        self._most_entries = math.ceil(settings.join.max_entries / partitions)
        self._swept: list[float] = []
        self.is_behind = False
        """Whether `expire` stopped at its limit, with more to let go of."""

    def add(self, events: Events, out: JoinOutput) -> None:
        for start in range(0, len(events), _MATCH_AT_ONCE):
            out.first_row = start
            self._match(events[start : start + _MATCH_AT_ONCE], out)
        self._evict()

    def _match(self, events: Events, out: JoinOutput) -> None:
        keys, state, notes = self._keys(events.id.tolist()), self.state, Notes()
        wanted = list(filter(None, keys))
        if "alias" in events.further and out.forwarded is None:
            wanted += map(entries.key_of, events.column("alias").distinct())
        held = entries.load(self.overlay, wanted)
        if out.forwarded is None:
            linked = [key for own in held.values() for key in own.alias_of if key not in held]
            held |= entries.load(self.overlay, linked)
        entries_before, parts_before = len(held), len(out.predictions)
        if len(rows := FirstEvents(self.rules, held, notes, out).run(events, keys)):
            matcher = Matcher(self.rules, state.stats, held, notes, out)
            matcher.run(events[rows], [keys[row] for row in rows.tolist()], rows)
        state.stats.entries += len(held) - entries_before
        notes.update(
            state.stats, Events.concat(out.predictions[parts_before:] or [events[:0]]), self.rules
        )
        self.overlay.changes.update(zip(held, map(entries.encode, held.values()), strict=True))
        state.push_arrivals(self.overlay, notes.arrivals)
        state.matches.push(self.overlay, notes.matches)
        out.pack()

    def _keys(self, ids: list[str | None]) -> list[bytes | None]:
        """An id that is stored under its own spelling stays there until it expires."""
        keys = [None if name is None else b"e" + name.encode() for name in ids]
        if not may_respell("".join(filter(None, ids))):
            return keys
        respelled = {row: name for row, name in enumerate(ids) if name and plain_id(name) != name}
        stored = self.overlay.get_many(list(map(entries.key_as_spelled, respelled.values())))
        for row, name in respelled.items():
            if keys[row] not in stored:
                keys[row] = entries.key_of(name)
        return keys

    def expire(self, watermark: float, out: JoinOutput) -> float:
        """Lets go of what is past the horizon. Returns the watermark that it got through to."""
        if not math.isfinite(watermark):
            return watermark
        state, rules = self.state, self.rules
        minutes = [(watermark - wait) // 60 for wait, _ in state.arrivals] + [watermark // 60]
        if minutes == self._swept:
            return watermark
        reached = Expiry(rules, state, self.overlay, out).run(watermark)
        self.is_behind = reached < watermark
        if not self.is_behind:
            self._swept = minutes
            state.matches.drop(self.overlay, (watermark - rules.longest) // 60)
            for model, stats in state.stats.models.items():
                stats.forget_before(watermark - rules[model].horizon, rules[model].horizon)
        return reached

    def _evict(self) -> None:
        """Brings the store down to `max_entries`: matched entries first, and the oldest first."""
        state = self.state
        while (excess := state.stats.entries - self._most_entries) > 0:
            queues = [own.queue for own in state.arrivals if own.queue.chunks]
            if not queues:
                return
            queue = state.matches if state.matches.chunks else min(queues, key=_oldest)
            for _, keys in queue.pop(self.overlay, math.inf, excess):
                for key, entry in entries.load(self.overlay, keys).items():
                    self._evict_entry(key, entry, spare_pending=queue is state.matches)

    def _evict_entry(self, key: bytes, entry: JoinEntry, *, spare_pending: bool) -> None:
        stats = self.state.stats
        pending = [prediction for prediction in entry.predictions if prediction.counted is None]
        # An alias that several calls share may be all that one of them can still be labeled by.
        if spare_pending and (pending or len(entry.alias_of) > 1):
            return
        for prediction in pending:
            stats.of(prediction.model).pending -= 1
        if pending or entry.is_waiting:
            stats.evicted_pending += 1
        else:
            stats.evicted_matched += 1
        self.state.delete(self.overlay, key, entry)


def _oldest(queue: Queue) -> int:
    return min(queue.chunks)
