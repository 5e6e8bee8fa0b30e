"""Predictions and labels meet by id, in either order, and are let go at the horizon or the cap."""

import math

import numpy as np

from monitor.events.columns import Events
from monitor.join import entry as entries
from monitor.join.eviction import evict
from monitor.join.expiry import Expiry
from monitor.join.matcher import Matcher
from monitor.join.notes import Notes
from monitor.join.output import JoinOutput
from monitor.join.rules import JoinRules
from monitor.join.state import JoinState
from monitor.join.store import Overlay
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
        self.rules, self._tasks = JoinRules(settings, tasks), tasks
        self.state.follow(self.rules.horizons)
        self._most_entries = math.ceil(settings.join.max_entries / partitions)
        self._swept: list[float] = []
        self.is_behind = False
        """Whether `expire` stopped at its limit, with more to let go of."""

    def add(self, events: Events, out: JoinOutput) -> None:
        is_joined = self._tasks.are_joined(events)
        if not is_joined.all():
            out.unjoined, out.places = events.where(~is_joined), (~is_joined).nonzero()[0]
            out.note("new", np.arange(len(out.unjoined)))
            out.note("paired", out.unjoined.label.present.nonzero()[0])
        events, places = events.where(is_joined), is_joined.nonzero()[0]
        for start in range(0, len(events), _MATCH_AT_ONCE):
            out.places = places[start : start + _MATCH_AT_ONCE]
            self._match(events[start : start + _MATCH_AT_ONCE], out)
        evict(self.state, self.overlay, self._most_entries)

    def _match(self, events: Events, out: JoinOutput) -> None:
        keys, state, notes = self._keys(events.id.tolist()), self.state, Notes()
        wanted = list(filter(None, keys))
        if "alias" in events.further and out.forwarded is None:
            wanted += map(entries.key_of, events.column("alias").distinct())
        held = entries.load(self.overlay, wanted)
        if out.forwarded is None:
            linked = [key for entry in held.values() for key in entry.alias_of if key not in held]
            held |= entries.load(self.overlay, linked)
        entries_before, parts_before = len(held), len(out.predictions)
        Matcher(self.rules, state.stats, held, notes, out).run(events, keys)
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
