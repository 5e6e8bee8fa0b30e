"""A model's latest labels in blocks that each hold some audits, and the scores that those show."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.explanation import Floor
from monitor.arrays import Floats
from monitor.counts.cells import AUDIT_DETAILS, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts
from monitor.scores import audits
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import (
    BoundedScore,
    f1_interval,
    macro_interval,
    precision_interval,
    recall_interval,
)
from monitor.tasks import sources
from monitor.tasks.base import class_table


class Block(NamedTuple):
    """Checkpoints store it as an array."""

    first_minute: int
    counts: Counts


@dataclass
class Blocks:
    whole: list[Block] = field(default_factory=list)
    """The first has all that is older than the others."""
    filling: Block | None = None

    def add(self, counts: Counts, first_minute: int) -> bool:
        """Returns whether that has ended a block."""
        first, held = self.filling or Block(first_minute, Counts())
        self.filling = Block(first, held + counts)
        by_detail = self.filling.counts.by_detail(Measure.AUDITS, AUDIT_DETAILS)[sources.ARRIVED :]
        if (
            by_detail[[sources.TRUSTED[Measure.TP], sources.TRUSTED[Measure.FN]]].sum()
            < tuning.BLOCK_AUDITS
        ):
            return False
        self.whole, self.filling = [*self.whole, self.filling], None
        if len(self.whole) > tuning.AUDIT_BLOCKS:
            oldest, second, *rest = self.whole
            self.whole = [Block(oldest.first_minute, oldest.counts + second.counts), *rest]
        return True

    def between(self, first: float, end: float = np.inf) -> Counts:
        return Counts.sum(block.counts for block in self.whole if first <= block.first_minute < end)

    @property
    def audit_lag(self) -> int:
        """The minutes within which nine audits in ten have followed their pair's first label."""
        by_lag = np.zeros(sources.LAGS, np.int64)
        for block in self.whole:
            _, details, values = block.counts.measure(Measure.SOURCES)
            is_lag = details < sources.LAGS
            by_lag[details[is_lag]] += values[is_lag]
        return 1 << int(by_lag.cumsum().searchsorted(0.9 * by_lag.sum()))

    def forget(self, remap: Remap) -> None:
        self.whole = [Block(first, remap.counts(counts)) for first, counts in self.whole]
        if self.filling:
            self.filling = self.filling._replace(counts=remap.counts(self.filling.counts))


def audited_table(counts: Counts, model: ModelContext) -> ClassTable:
    """From labels as they first came, and from audits as they arrived.

    It is empty if those are too few. A task that they cannot correct has the trusted labels alone.
    """
    size, by_detail = len(model.classes), _by_detail(counts, model)
    first, arrived = by_detail[: sources.ARRIVED], by_detail[sources.ARRIVED :]
    found = audits.Audits(*first[:3], *arrived[3:])
    tp, fp, fn = (counts.by_class(of, size).clip(0) for of in sources.TRUSTED)
    events = ClassTable(tp, fp, fn)
    table = class_table(counts, size)
    if audits.can_correct(events, found) or not np.any(audits.judged(events, found)):
        return audits.corrected(table, events, found)
    trusted = trusted_table(counts, model)
    # The trusted labels have no weights, and so cannot stand for labels that do.
    can_stand_in = not model.task.single_label and table.squares is None
    return trusted if can_stand_in else ClassTable(*np.zeros((3, size)))


def trusted_table(counts: Counts, model: ModelContext) -> ClassTable:
    """The trusted labels alone, as they arrived."""
    tp, fp, fn = _by_detail(counts, model)[sources.ARRIVED :][:3]
    return ClassTable(tp, fp, fn)


def _by_detail(counts: Counts, model: ModelContext) -> Floats:
    classes, details, values = counts.measure(Measure.AUDITS)
    by_detail = np.zeros((AUDIT_DETAILS, len(model.classes)))
    by_detail[details, classes] = values
    return by_detail


def bounded(table: ClassTable, of: Floor, z: float, model: ModelContext) -> BoundedScore:
    """The figure that the floor is on."""
    if of.average == "class":
        name = of.class_name or ""
        table = table.only(model.classes.index(name) if name in model.classes else None)
    elif of.average == "micro":
        table = table.pooled()
    if not table.present.any():
        return BoundedScore(np.nan, np.nan, np.nan)
    if of.figure == "F1" and of.average == "macro":
        return BoundedScore(table.macro_f1(), *macro_interval(table, 0, z))
    scores, ends = {
        "F1": (table.fbeta, f1_interval),
        "precision": (table.precision, precision_interval),
        "recall": (table.recall, recall_interval),
    }[of.figure]
    values: Floats = np.fmax(scores(), 0)[table.present]
    below, above = (
        np.linalg.norm(end[table.present] - values) / len(values) for end in ends(table, z)
    )
    return BoundedScore(values.mean(), values.mean() - float(below), values.mean() + float(above))
