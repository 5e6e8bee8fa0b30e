"""A floor on one class or on a micro average. Each of those is fixed by one error rate.

The test is the scanner's, with the floor as its limit, so it works from the first label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.batch import MinuteBatch, ModelContext
from monitor.alerts.detectors.floor import Floor
from monitor.alerts.rule import Rule
from monitor.alerts.scanner import Scanner
from monitor.alerts.streams import StreamCounts, class_rate
from monitor.arrays import Floats
from monitor.counts.cells import Measure
from monitor.settings import AlertSettings


def hold_to(scanner: Scanner, limits: Floats, healthy: Floats, settings: AlertSettings) -> Rule:
    """Gives a scanner fixed error rates by row and stream, and returns the rule to run it by."""
    scanner.add_lines(*np.indices(limits.shape).reshape(2, -1))
    level = scanner.baseline.level
    level.upper, level.healthy = limits.ravel(), healthy.ravel()
    level.dispersion[scanner.lines.of_rows(~level.armed)] = tuning.FLOOR_FIRST_DISPERSION
    return Rule(max(settings.threshold, tuning.FLOOR_THRESHOLD), fixed=True)


@dataclass
class RateFloor:
    scanner: Scanner = field(default_factory=Scanner)

    @property
    def is_open(self) -> bool:
        return bool(self.scanner.cusums.is_open.any())

    @property
    def onset(self) -> int | None:
        return min(filter(None, self.scanner.cusums.possible_onsets()), default=None)

    def update(self, batch: MinuteBatch, model: ModelContext, floor: Floor) -> Iterator[int]:
        """Yields each minute in which it opens or resolves."""
        if floor.average == "micro":
            chosen = slice(None)
        elif floor.class_name in model.classes[1:]:
            code = model.classes.index(floor.class_name)
            chosen = slice(code, code + 1)
        else:
            return
        headroom = max(model.settings.tolerance, tuning.FLOOR_HEADROOM)
        values = np.minimum(np.array([floor.value, floor.value + headroom]), 1)[:, None, None]
        is_jaccard = floor.figure == "F1" and floor.average != "micro"
        limit, healthy = class_rate(values) if is_jaccard else 1 - values
        rule = hold_to(self.scanner, limit, healthy, model.settings)

        def errors_and_trials(own: MinuteBatch) -> tuple[Floats, Floats]:
            tables = own.class_tables(1, len(model.classes))
            tp, fp, fn = (table[:, :, chosen].sum(axis=2, keepdims=True) for table in tables)
            both = fp + fn if is_jaccard else (fp + fn) / 2
            errors = {"precision": fp, "recall": fn, "F1": both}[floor.figure]
            return errors, errors + tp

        labels, weighed = batch.table(Measure.LABELED, 1)[:, :, 0], batch.weighed()
        squares = None if weighed is batch else np.stack(errors_and_trials(batch.squared()), -1)
        counts = StreamCounts.of_tables(batch.minutes, labels, *errors_and_trials(weighed), squares)
        for scan in self.scanner.run(counts, rule):
            if scan.crossed or scan.recovered:
                yield int(batch.minutes[scan.stop - 1])

    def open(self) -> None:
        self.scanner.grow(1)
        self.scanner.cusums.trigger[:], self.scanner.cusums.trigger_rank[:] = 1, np.inf

    def reset(self) -> None:
        self.scanner.cusums.clear_rows(slice(None))
