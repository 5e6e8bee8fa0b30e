"""Whether a stochastic model answers repeated runs of one item alike.

This is the one count that needs memory of earlier events. It keeps a few numbers for each of the
most recently seen items, under a digest of the item and never the item itself. It never
holds more items than its limit, and they are in the order in which they were last seen.
"""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import blake2b

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.events.columns import Events
from monitor.tasks.base import Task

# The details of `Measure.REPEATS`.
FIRST_RUNS, FIRST_RIGHT, RUNS, RIGHT, PAIRS, AGREEING = _DETAILS = range(6)
_ANSWERS_KEPT = 32
Runs = tuple[int, int, dict[int, int]]
"""How many runs, whether the first was right, and how often each answer was given.

A checkpoint stores it as this plain tuple.
"""


def _digest(value: Hashable) -> int:
    return int.from_bytes(blake2b(repr(value).encode(), digest_size=8).digest())


class Repeats:
    """The runs of recent items, for all models together."""

    def __init__(self, limit: int, items: dict[int, Runs] | None = None) -> None:
        self._limit = limit
        self.items = OrderedDict(items or {})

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
        answers = {code: _digest(task.parse(value)) for code, value in events.prediction.used()}
        runs = zip(
            events.versions.tolist(),
            events.item.tolist(),
            events.prediction.codes.tolist(),
            right[repeated].tolist(),
            strict=True,
        )
        gains = np.array(
            [
                self._run(_digest((model, version, item)), answers[code], is_right)
                for version, item, code, is_right in runs
            ]
        )
        event, detail = gains.nonzero()
        rows = among(rows, repeated[event])
        counter.count(Measure.REPEATS, rows, details=detail, times=gains[event, detail])

    def _run(self, item: int, answer: int, is_right: bool) -> list[int]:
        """What one more run adds to each detail."""
        right = 1 if is_right else 0
        runs, first_right, answers = self.items.pop(item, (0, right, {}))
        alike = answers.get(answer, 0)
        if alike or len(answers) < _ANSWERS_KEPT:
            answers[answer] = alike + 1
        self.items[item] = runs + 1, first_right, answers
        while len(self.items) > self._limit:
            self.items.popitem(last=False)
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
