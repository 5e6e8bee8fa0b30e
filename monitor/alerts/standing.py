"""How one segment value's F1 stands against that of the rest of its model."""

from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.explanation import Weakness
from monitor.alerts.streams import POOL, class_f1, table_design_effects, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import wilson


class Standing(NamedTuple):
    """By one average. `worst` and `best` are the ends of the interval of the value's F1."""

    figures: Weakness
    worst: float
    best: float

    @property
    def gap(self) -> float:
        return self.figures.rest_f1 - self.figures.f1

    @property
    def is_weak(self) -> bool:
        is_clear = self.best < self.figures.rest_f1 - tuning.BLIND_DROP / 2
        return is_clear and self.gap > tuning.BLIND_DROP

    @property
    def is_sound(self) -> bool:
        return self.worst > self.figures.rest_f1 - tuning.BLIND_DROP

    @property
    def has_caught_up(self) -> bool:
        return self.is_sound and self.gap < tuning.BLIND_DROP / 2


def standings(own: Counts, rest: Counts, model: WatchedModel) -> list[Standing]:
    """By each average that suits the model. The rest is eked out with a little of the baseline."""
    whole, streams = model.f1.rows.row(WHOLE, model), model.rates.streams
    table, of_rest = map(model.context.table, (own, rest))
    noise = whole.by_class(streams.dispersion[whole.streams], absent=1)
    errors, trials = (side / noise / table_design_effects(table) for side in table_streams(table))
    rest_errors, rest_trials = (
        side / table_design_effects(of_rest) for side in table_streams(of_rest)
    )
    usual, prior = whole.by_class(streams.level[whole.streams]), tuning.FEWEST_LABELS
    low, high = wilson(errors, trials, tuning.MARGIN_Z)
    rates = np.stack(
        [
            errors / np.maximum(trials, 1e-9),
            (rest_errors + prior * usual) / (rest_trials + prior),
            high,
            low,
        ]
    )
    scores = np.where(np.arange(len(errors)) == POOL, 1 - rates, class_f1(rates))
    found = []
    for name, codes in _averages(table, model).items():
        f1, rest_f1, worst, best = scores[:, codes]
        below, above = (float(np.linalg.norm(end - f1)) / len(codes) for end in (worst, best))
        mean, labels = float(f1.mean()), own.total(Measure.LABELED)
        figures = Weakness(name, mean, float(rest_f1.mean()), labels)
        found.append(Standing(figures, mean - below, mean + above))
    return found


def _averages(table: ClassTable, model: WatchedModel) -> dict[str, Ints]:
    """The streams of each. A value may have only some classes, and is judged on those."""
    labels = table.support / (table.squares.typical_weight if table.squares else 1)
    micro = {"micro F1": np.array([POOL])}
    if model.task.average == "binary":
        # With no positives, any false alarm would give an F1 of 0.
        positive = model.context.positive
        return {"F1": np.array([positive])} if positive and labels[positive] else micro
    common = np.flatnonzero(labels[1:] >= tuning.MACRO_FEWEST_TRIALS) + 1
    is_macro = model.task.average == "macro" and len(common) > 1
    return micro | {"macro F1": common} if is_macro else micro
