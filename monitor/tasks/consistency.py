"""Whether a stochastic model answers repeated runs of one item alike.

This is the one count that needs memory of earlier events. It keeps a few numbers for each of the
most recently seen items, under a digest of the item and never the item itself.
"""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import blake2b

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.counts.sheet import Selection, Sheet, among
from monitor.counts.sparse import Counts
from monitor.events.columns import Events
from monitor.tasks.base import Scores, Task, share

FIRST_RUNS, FIRST_RIGHT, RUNS, RIGHT, PAIRS, AGREEING = _DETAILS = range(6)
_ANSWERS_KEPT = 32
Runs = tuple[int, int, dict[int, int]]
"""How many runs, whether the first was right, and how often each answer was given."""


def _digest(value: Hashable) -> int:
    return int.from_bytes(blake2b(repr(value).encode(), digest_size=8).digest())


class Repeats:
    def __init__(self, limit: int, items: dict[int, Runs] | None = None) -> None:
        self._limit = limit
        self.items = OrderedDict(items or {})

    def count(
        self, model: str, task: Task, sheet: Sheet, rows: Selection, events: Events, right: Bools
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
            [self._run(_digest((model, v, item)), answers[code], ok) for v, item, code, ok in runs]
        )
        event, detail = gains.nonzero()
        rows = among(rows, repeated[event])
        sheet.count(Measure.REPEATS, rows, details=detail, weights=gains[event, detail])

    def _run(self, item: int, answer: int, right: int) -> tuple[int, ...]:
        """What one more run adds to each detail."""
        runs, first_right, answers = self.items.pop(item, (0, int(right), {}))
        alike = answers.get(answer, 0)
        if alike or len(answers) < _ANSWERS_KEPT:
            answers[answer] = alike + 1
        self.items[item] = runs + 1, first_right, answers
        while len(self.items) > self._limit:
            self.items.popitem(last=False)
        if not runs:
            return 1, right, 0, 0, 0, 0
        # The first run joins the repeated ones when the second arrives.
        return (
            (0, 0, 2, first_right + right, 1, alike) if runs == 1 else (0, 0, 1, right, runs, alike)
        )


def consistency_scores(counts: Counts) -> Scores:
    totals = counts.by_detail(Measure.REPEATS, len(_DETAILS)).tolist()
    if not any(totals):
        return {}
    return {
        "consistency": share(totals[RIGHT], totals[RUNS]),
        "agreement": share(totals[AGREEING], totals[PAIRS]),
        "first_run_accuracy": share(totals[FIRST_RIGHT], totals[FIRST_RUNS]),
    }
