"""What matching some events means for the join's queues and statistics."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from monitor.events.columns import Events
from monitor.join.rules import JoinRules
from monitor.join.stats import JoinStats
from monitor.names import DEFAULT_MODEL

KeysByMinute = dict[float, list[bytes]]


@dataclass
class Notes:
    """Filled in while one run of events is matched, and applied once at its end."""

    arrivals: dict[float, KeysByMinute] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """By horizon, and by the minute that their events are from: keys that will expire."""
    matches: KeysByMinute = field(default_factory=lambda: defaultdict(list))
    """Keys that got a first pair, by their prediction's minute, to be evicted first."""
    pending: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """By model, the change. Every model that had a new prediction or pair is in it."""
    predicted_at: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By model, the two times of each first pair."""
    labeled_at: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def update(self, stats: JoinStats, predictions: Events, rules: JoinRules) -> None:
        """`predictions` are the new ones."""
        numbers = {model: number for number, model in enumerate(self.pending)}
        which = predictions.model.mapped(numbers.__getitem__, absent=numbers.get(DEFAULT_MODEL, -1))
        for model, number in numbers.items():
            model_stats = stats.of(model)
            model_stats.pending += self.pending[model]
            model_stats.note(
                predictions.time[which == number],
                np.array(self.predicted_at[model], np.float64),
                np.array(self.labeled_at[model], np.float64),
                rules[model].horizon,
            )
