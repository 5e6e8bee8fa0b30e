"""Takes a model, or one of its segment values, out of every entry of the join.

A model's predictions go, with the labels that were for them alone. A value becomes `(other)`, where
its counts have gone, so that a late label or a correction still lands in the right cell. The state
is whole after each chunk of keys, and can be saved there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from monitor.counts.forgotten import Forgotten
from monitor.counts.tally import Slice
from monitor.join import entry as entries
from monitor.join.entry import JoinEntry
from monitor.join.state import JoinState
from monitor.join.store import Overlay, keys_in
from monitor.names import OTHER, VERSION


@dataclass
class Forgetting:
    """Serves one call of `run`."""

    gone: Forgotten
    state: JoinState
    overlay: Overlay
    has_found: bool = False

    def run(self) -> Iterator[None]:
        """It pauses after each chunk."""
        for queue in self.state.queues:
            for chunk in queue.chunk_keys():
                keys = keys_in(self.overlay, chunk)
                if self.gone.slice:
                    self._rename_in(keys, self.gone.slice)
                else:
                    left = self._remove_from(entries.load(self.overlay, keys))
                    # An id may have its model's name in it.
                    if len(kept := [key for key in keys if key in left]) < len(keys):
                        self.overlay.changes[chunk] = msgspec.msgpack.encode(kept)
                yield
        if not self.gone.slice:
            self.has_found |= self.state.stats.models.pop(self.gone.model, None) is not None

    def _rename_in(self, keys: list[bytes], part: Slice) -> None:
        def renamed(segments: entries.PackedSegments) -> entries.PackedSegments:
            return entries.with_slice_replaced(segments, part, (part[0], OTHER))

        spelled = part[1].encode()
        for key, stored in self.overlay.get_many(keys).items():
            if spelled not in stored:
                continue
            entry = entries.decode(stored)
            before = entries.encode(entry)
            own = [one for one in entry.predictions if one.model == self.gone.model]
            for prediction in own:
                prediction.segments = renamed(prediction.segments)
                if (VERSION, prediction.version) == part:
                    prediction.version = OTHER
                    # Some of its counts are under a hash of the name, where no correction can go.
                    if prediction.counted is not None:
                        entry.was_shared = entry.is_shared
                        entry.predictions = [it for it in entry.predictions if it is not prediction]
            # A request names no model, and may be waiting for this one's response.
            if entry.context and (own or not entry.predictions):
                entry.context.segments = renamed(entry.context.segments)
            if (after := entries.encode(entry)) != before:
                self.overlay.changes[key], self.has_found = after, True

    def _remove_from(self, held: dict[bytes, JoinEntry]) -> set[bytes]:
        """Returns the keys that are left."""
        stood_for = [key for entry in held.values() for key in entry.alias_of]
        kept = {key for key, it in entries.load(self.overlay, stood_for).items() if self._stays(it)}
        return {key for key, entry in held.items() if self._remove(key, entry, kept)}

    def _stays(self, entry: JoinEntry) -> bool:
        """Whether it holds anything of another model's, or else nothing of this one's."""
        named = {label.model for label in entry.labels if label.model}
        return {held.model for held in entry.predictions} | named != {self.gone.model}

    def _remove(self, key: bytes, entry: JoinEntry, kept: set[bytes]) -> bool:
        """Returns whether the entry is left. `kept` are those that an alias may still stand for."""
        model, stats = self.gone.model, self.state.stats
        for prediction in entry.predictions:
            if prediction.model == model:
                stats.of(model).pending -= prediction.counted is None
        alias_of = {other: time for other, time in entry.alias_of.items() if other in kept}
        is_bare_alias = bool(entry.alias_of) and not entry.predictions
        if not alias_of and (is_bare_alias or not self._stays(entry)):
            self.has_found |= not self._stays(entry)
            self.state.delete(self.overlay, key, entry)
            return False
        predictions = [one for one in entry.predictions if one.model != model]
        labels = [label for label in entry.labels if label.model != model]
        if (predictions, labels, alias_of) != (entry.predictions, entry.labels, entry.alias_of):
            entry.was_shared = entry.is_shared
            entry.predictions, entry.labels, entry.alias_of = predictions, labels, alias_of
            self.overlay.changes[key] = entries.encode(entry)
        return True
