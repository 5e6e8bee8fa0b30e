"""Whether a stochastic model answers repeated runs of one item alike.

This is the one count that needs memory of earlier events. It keeps a few numbers for each of the
most recently seen items, under a digest of the item and never the item itself. It never
holds more items than its limit. The model with the most gives up the one that it saw longest ago.
"""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import blake2b

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.events.columns import Events
from monitor.names import UNANSWERED
from monitor.tasks.base import Task

# The details of `Measure.REPEATS`.
FIRST_RUNS, FIRST_RIGHT, RUNS, RIGHT, PAIRS, AGREEING = _DETAILS = range(6)
_ANSWERS_KEPT = 32
_TRIMMED_AT_ONCE = 100
"""A model gives up one in so many of its items before the largest is sought again."""
Runs = tuple[int, int, dict[int, int]]
"""How many runs, whether the first was right, and how often each answer was given.

A checkpoint stores it as this plain tuple.
"""


def _digest(value: Hashable) -> int:
    return int.from_bytes(blake2b(repr(value).encode(), digest_size=8).digest())


class Repeats:
    """The runs of recent items, by model. Those under the empty name may be any model's."""

    def __init__(self, limit: int, items: dict[str, dict[int, Runs]] | None = None) -> None:
        self._limit = limit
        self.items = {model: OrderedDict(runs) for model, runs in (items or {}).items()}

    def count(
        self,
        model: str,
        task: Task,
        counter: CellCounter,
        rows: Selection,
        events: Events,
        right: Bools,
    ) -> None:
        repeated = events.item.present.nonzero()[0]
        if not len(repeated):
            return
        events = events[repeated]
        answers = {
            code: _digest(value if value == UNANSWERED else task.parse(value))
            for code, value in events.prediction.used()
        }
        runs = zip(
            events.versions.tolist(),
            events.item.tolist(),
            events.prediction.codes.tolist(),
            right[repeated].tolist(),
            strict=True,
        )
        self.items.setdefault(model, OrderedDict())
        gains = np.array(
            [
                self._run(model, _digest((model, version, item)), answers[code], is_right)
                for version, item, code, is_right in runs
            ]
        )
        self._trim()
        event, detail = gains.nonzero()
        rows = among(rows, repeated[event])
        counter.count(Measure.REPEATS, rows, details=detail, times=gains[event, detail])

    def _trim(self) -> None:
        excess = sum(map(len, self.items.values())) - self._limit
        while excess > 0:
            largest = max(self.items, key=lambda model: len(self.items[model]))
            items = self.items[largest]
            for _ in range(min(excess, 1 + len(items) // _TRIMMED_AT_ONCE)):
                items.popitem(last=False)
                excess -= 1
            if not items:
                del self.items[largest]

    def _run(self, model: str, item: int, answer: int, is_right: bool) -> list[int]:
        """What one more run adds to each detail."""
        right = 1 if is_right else 0
        items = self.items[model]
        known = items.pop(item, None) or ("" in self.items and self.items[""].pop(item, None))
        runs, first_right, answers = known or (0, right, {})
        alike = answers.get(answer, 0)
        if alike or len(answers) < _ANSWERS_KEPT:
            answers[answer] = alike + 1
        items[item] = runs + 1, first_right, answers
        gains = [0] * len(_DETAILS)
        if not runs:
            gains[FIRST_RUNS], gains[FIRST_RIGHT] = 1, right
            return gains
        gains[RUNS], gains[RIGHT] = 1, right
        gains[PAIRS], gains[AGREEING] = runs, alike
        if runs == 1:
            # The first run joins the repeated ones when the second arrives.
            gains[RUNS] += 1
            gains[RIGHT] += first_right
        return gains
