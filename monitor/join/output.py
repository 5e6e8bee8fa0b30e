"""What one step of the join hands to the tally."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from monitor.arrays import Ints, no_ints
from monitor.events.columns import Duel, Events, Joined
from monitor.join.entry import HeldLabel, HeldPrediction, JoinEntry, Pair, as_events

Fate = Literal["new", "paired", "duplicate"]
"""What became of a row: it was a new prediction, it made a first pair, or it said nothing new."""
_MANY_PAIRS = 2500
_MOST_RIVALS = 20
"""Of a model's versions that predicted one id. Duels grow with the square of their number."""


@dataclass
class JoinOutput:
    """Collects predictions and pairs while a step runs. `Joined` says what each part is."""

    forwarded: list[tuple[bytes, HeldLabel]] | None = None
    """Where ids are spread over partitions: an alias's labels, and the keys that they are for."""
    predictions: list[Events] = field(default_factory=list)
    requests: list[Events] = field(default_factory=list)
    conflicts: list[Events] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    corrected: list[Pair] = field(default_factory=list)
    withdrawn: list[Pair] = field(default_factory=list)
    audits: list[Pair] = field(default_factory=list)
    moved_from: list[Pair] = field(default_factory=list)
    moved_to: list[Pair] = field(default_factory=list)
    last_labels: dict[str, float] = field(default_factory=dict)
    duels: dict[str, Counter[Duel]] = field(default_factory=lambda: defaultdict(Counter))
    outcomes: Counter[str] = field(default_factory=Counter)
    """Of the messages that brought no new prediction."""
    invalid_labels: int = 0
    """Labels that were not valid for the model that they met."""
    unjoined: Events | None = None
    """Those of models that have no join, which count as they are."""
    places: Ints = field(default_factory=no_ints)
    """Where each row of the run that is being matched is, among all of the step's events."""
    _rows: dict[Fate, list[Ints]] = field(default_factory=lambda: defaultdict(list))
    _packed: list[Events] = field(default_factory=list)

    def note(self, fate: Fate, rows: Ints | list[int]) -> None:
        self._rows[fate].append(self.places[rows])

    def rows(self, fate: Fate) -> Ints:
        return np.sort(np.concatenate([no_ints(), *self._rows[fate]]))

    def note_duels(self, entry: JoinEntry, prediction: HeldPrediction, times: int) -> None:
        """With each other version of the model that is counted with the same label just now."""
        if len(entry.predictions) < 2 or prediction.counted is None or prediction.version is None:
            return
        rivals = [held for held in entry.predictions if held.model == prediction.model]
        del rivals[_MOST_RIVALS:]
        if not any(held is prediction for held in rivals):
            return
        for other in rivals:
            is_rival = other.version not in (None, prediction.version)
            if is_rival and other.counted == prediction.counted:
                first, second = sorted([prediction, other], key=lambda held: held.version or "")
                minute = int(max(held.counted_at or 0 for held in (prediction, other)) // 60)
                versions = first.version or "", second.version or ""
                duel = Duel(minute, versions, (first.value, second.value), prediction.counted)
                self.duels[prediction.model][duel] += times

    def pack(self) -> None:
        """Turns the pairs so far into columns, which lets go of their entries."""
        if self.pairs:
            self._packed.append(as_events(self.pairs))
            self.pairs = []

    def pack_if_many(self) -> None:
        if len(self.pairs) >= _MANY_PAIRS:
            self.pack()

    def joined(self) -> Joined:
        self.pack()
        nothing = as_events([])
        corrected, withdrawn, audits, moved_from, moved_to = (
            as_events(pairs) if pairs else nothing
            for pairs in (
                self.corrected,
                self.withdrawn,
                self.audits,
                self.moved_from,
                self.moved_to,
            )
        )
        predictions, pairs, requests, conflicts = (
            Events.concat(parts or [nothing])
            for parts in (self.predictions, self._packed, self.requests, self.conflicts)
        )
        return Joined(
            predictions,
            pairs,
            corrected,
            withdrawn,
            audits,
            moved_from,
            moved_to,
            requests,
            conflicts,
            self.last_labels,
            self.duels,
        )
