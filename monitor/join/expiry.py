"""Lets go of what is past its horizon, and gives it the assumed label where there is one.

A key waits in the queue of its horizon, under the minute that its event is from. No key comes due
later than it should: when horizons change, every queue waits only as long as the shortest of them,
and a key that comes due early moves to the right queue.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from monitor.join import entry as entries
from monitor.join.entry import HeldPrediction, JoinEntry
from monitor.join.notes import Notes
from monitor.join.output import JoinOutput
from monitor.join.rules import JoinRules
from monitor.join.state import JoinState
from monitor.join.store import Overlay

_AT_ONCE, _IN_ONE_READ = 50_000, 2500


@dataclass
class Expiry:
    """Serves one call of `run`."""

    rules: JoinRules
    state: JoinState
    overlay: Overlay
    out: JoinOutput

    def __post_init__(self) -> None:
        self._notes = Notes()

    def run(self, watermark: float) -> float:
        """Returns the watermark that it got through to, which is lower if there was too much."""
        reached = watermark
        for wait, queue in list(self.state.arrivals):
            before = (watermark - wait) // 60
            due: dict[int, list[bytes]] = defaultdict(list)
            for minute, keys in queue.pop(self.overlay, before, _AT_ONCE):
                due[minute] += keys
            for minute, keys in due.items():
                for start in range(0, len(keys), _IN_ONE_READ):
                    some = keys[start : start + _IN_ONE_READ]
                    self._expire_all(entries.load(self.overlay, some), minute, wait)
                    self.out.pack_if_many()
            self.state.push_arrivals(self.overlay, self._notes.arrivals)
            self._notes = Notes()
        for wait, queue in self.state.arrivals:
            if (oldest := min(queue.chunks, default=math.inf)) < (watermark - wait) // 60:
                reached = min(reached, oldest * 60 + wait)
        return reached

    def _expire_all(self, held: dict[bytes, JoinEntry], minute: int, wait: float) -> None:
        """Nearly every entry is one prediction of that minute. Those go together, by model."""
        lone: dict[str, dict[bytes, HeldPrediction]] = defaultdict(dict)
        for key, entry in held.items():
            of_id = entry.predictions
            if len(of_id) == 1 and of_id[0].time // 60 == minute and not entry.alias_of:
                lone[of_id[0].model][key] = of_id[0]
            else:
                self._expire(key, entry, minute, wait)
        for model, predictions in lone.items():
            if self.rules[model].horizon > wait:
                for key in predictions:
                    self._expire(key, held[key], minute, wait)
                continue
            self.overlay.changes.update(dict.fromkeys(predictions))
            self.state.stats.entries -= len(predictions)
            unlabeled = {key: one for key, one in predictions.items() if one.counted is None}
            self._give_up_on(model, unlabeled)

    def _expire(self, key: bytes, entry: JoinEntry, minute: int, wait: float) -> None:
        """Drops what is over once `minute` is `wait` old, and the entry if nothing else is left."""
        moment, kept = minute * 60 + wait, []
        for prediction in entry.predictions:
            horizon = self.rules[prediction.model].horizon
            if prediction.time // 60 * 60 + horizon > moment:
                kept.append(prediction)
                if prediction.time // 60 == minute:
                    self._notes.arrivals[horizon][minute].append(key)
            elif prediction.counted is None:
                self._give_up_on(prediction.model, {key: prediction})
                self.out.note_duels(entry, prediction, 1)
        entry.was_shared, entry.predictions = entry.is_shared, kept
        if entry.alias_of:
            first = moment - self.rules.longest
            entry.alias_of = {k: at for k, at in entry.alias_of.items() if at // 60 * 60 > first}
            if any(time // 60 == minute for time in entry.alias_of.values()):
                self._notes.arrivals[self.rules.longest][minute].append(key)
        # A label with its prediction gone is of no more use; one still waiting may be.
        if kept or entry.alias_of or (not entry.was_predicted and self._waits(key, entry, moment)):
            self.overlay.changes[key] = entries.encode(entry)
            return
        if entry.is_waiting:
            self.state.stats.orphans += 1
        self.state.delete(self.overlay, key, entry)

    def _waits(self, key: bytes, entry: JoinEntry, moment: float) -> bool:
        """Whether a label or request may yet meet a prediction. If so it is queued again."""
        ends = [
            (label.time // 60, self.rules.horizon_of_label(label.model)) for label in entry.labels
        ]
        if entry.context:
            ends.append((entry.context.time // 60, self.rules.longest))
        minute, horizon = max(ends, key=lambda end: end[0] * 60 + end[1], default=(-math.inf, 0))
        if minute * 60 + horizon <= moment:
            return False
        self._notes.arrivals[horizon][minute].append(key)
        return True

    def _give_up_on(self, model: str, unlabeled: dict[bytes, HeldPrediction]) -> None:
        stats, rules, out = self.state.stats.of(model), self.rules[model], self.out
        stats.pending -= len(unlabeled)
        if (assumed := rules.valid_assumed) is None:
            stats.expired += len(unlabeled)
            return
        stats.assumed += len(unlabeled)
        for key, held in unlabeled.items():
            pairs = out.pairs if held.counted_at is None else out.corrected
            held.counted, held.counted_at, held.counted_delay = assumed, held.time, 0
            # Labels are not both sampled and assumed, so only a weight of its own counts.
            held.counted_weight = rules.weight(held) if held.further else 1.0
            pairs.append(held.pair(key))
