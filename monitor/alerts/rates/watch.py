"""One detector's rows for one model, and the way from the model's counts to their cells.

A subclass says which counts it reads, and what each is to which row. Rows are known by name, so
they are the same whatever becomes of the model's codes. Only the two indexes go by code, and
`forget` is the one place that follows a change of those.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from monitor.alerts.rates import learning, limits
from monitor.alerts.rates.observations import Observed, observe
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import Event, Phase
from monitor.alerts.rates.table import NONE, Index
from monitor.alerts.rates.tables import NEVER, RateKind, Rates
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Ints
from monitor.counts import cells
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts

RowName = tuple[str, str]
_SLICE_AND_CLASS = ~(cells.MOST_DETAILS - 1) & ~((cells.MEASURE_NUMBERS - 1) << cells.MEASURE_SHIFT)


class Meaning(NamedTuple):
    """Of each of some keys."""

    rows: Ints
    roles: Ints
    has_stream: Bools
    """Whether its slice and class have a stream of their own, beside the row's pool."""


class Rule(NamedTuple):
    """What the settings ask of a row."""

    threshold: float
    tolerance: float = 0.0
    reference: tuple[int, int] | None = None
    """The minutes to learn from, in place of the first week."""


@dataclass
class Watch(ABC):
    source: ClassVar[Source]
    kind: ClassVar[RateKind]

    rows: dict[RowName, int] = field(default_factory=dict)
    streams: Index = field(default_factory=Index)
    cells: Index = field(default_factory=Index)

    @abstractmethod
    def select(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        """Those of the counts that its rows test or learn. Both are in order of minute."""

    def tested(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        """As `select`, for steps that come for the first time."""
        return self.select(counts, model)

    @abstractmethod
    def meaning(self, keys: Ints, model: WatchedModel) -> Meaning:
        """It is asked once for each key that `select` gives. `add_row` gives the rows' ids."""

    @abstractmethod
    def rule(self, name: RowName, model: WatchedModel) -> Rule: ...

    def has_row_for(self, name: RowName, model: WatchedModel) -> bool:
        """Whether the model still has what the row is about."""
        return True

    def row(self, name: RowName, model: WatchedModel) -> Row:
        now = model.next_minute(self.source)
        return Row(model.rates, self.rows.get(name, NONE), model.context, now)

    def add_row(self, name: RowName, model: WatchedModel) -> int:
        """Its id, whether or not it is new."""
        if name not in self.rows:
            self.rows[name] = model.rates.add_row(self.kind)
            self._apply_rule(name, model)
        return self.rows[name]

    @property
    def row_ids(self) -> Ints:
        return np.array(list(self.rows.values()), np.int64)

    def apply_rules(self, model: WatchedModel) -> None:
        for name in self.rows:
            self._apply_rule(name, model)
        limits.apply_tolerance(model.rates, self.stream_ids(model.rates))

    def _apply_rule(self, name: RowName, model: WatchedModel) -> None:
        rows, row, rule = model.rates.rows, self.rows[name], self.rule(name, model)
        rows.threshold[row], rows.tolerance[row] = rule.threshold, rule.tolerance
        # A period that is set once there is a baseline must not keep new rows from arming.
        period, phases = rule.reference, rows.phase[rows.model_row[self.row_ids]]
        if period and np.isin(phases, (Phase.ARMED, Phase.FROZEN)).any():
            period = None
        rows.reference_start[row], rows.reference_end[row] = period or (-NEVER, -NEVER)

    def stream_ids(self, rates: Rates) -> Ints:
        rows = self.row_ids
        spares = rates.rows.spare[rows]
        return np.concatenate([rates.rows.pool[rows], spares[spares != NONE], self.streams.ids])

    def cells_of(self, counts: MinuteCounts, model: WatchedModel) -> Ints:
        """For selected counts. A key that is new gets a cell, and a stream and a row if need be."""

        def add(keys: Ints, firsts: Ints) -> Ints:
            rows, roles, has_stream = self.meaning(keys, model)
            streams = model.rates.rows.pool[rows]
            by_time = np.flatnonzero(has_stream)
            by_time = by_time[firsts[by_time].argsort()]
            minutes = counts.minutes[firsts[by_time]]
            streams[by_time] = self.streams_of(keys[by_time], rows[by_time], minutes, model)
            table = model.rates.cells
            ids = table.allocate(len(keys))
            table.stream[ids], table.key[ids], table.role[ids] = streams, keys, roles
            return ids

        return self.cells.find_or_add(counts.keys, add)

    def streams_of(self, keys: Ints, rows: Ints, minutes: Ints, model: WatchedModel) -> Ints:
        """By the slice and class in each key. A stream that is new begins at its first minute."""
        return self.streams.find_or_add(
            keys & _SLICE_AND_CLASS,
            lambda new, firsts: model.rates.add_streams(rows[firsts], new, minutes[firsts]),
        )

    def observe(self, counts: MinuteCounts, model: WatchedModel) -> tuple[Ints, Observed]:
        """Counts that have been tested, as errors and trials again; and each step's minute."""
        counts = self.select(counts.summed(), model)
        minutes, steps = np.unique(counts.minutes, return_inverse=True)
        ids, latest = self.cells_of(counts, model), model.next_minute(self.source) - 1
        return minutes, observe(
            model.rates, steps, ids, counts.values, np.full(len(minutes), latest)
        )

    def baseline(self, rates: Rates) -> Counts:
        return self._counts(rates.cells.committed)

    def _counts(self, by_cell: Ints) -> Counts:
        values = by_cell[self.cells.ids]
        return Counts(self.cells.keys, values).where(values != 0)

    def replace_level(
        self,
        names: Iterable[RowName],
        level: Counts,
        event: Event,
        model: WatchedModel,
        since: int = NEVER,
    ) -> None:
        """The rows' baseline becomes their part of these selected counts, which began `since`."""
        rates = model.rates
        ids = self.cells_of(MinuteCounts.at(-NEVER, level), model)
        rows = np.array([self.add_row(name, model) for name in names], np.int64)
        is_theirs = np.isin(rates.streams.row[rates.cells.stream[ids]], rows)
        now = model.next_minute(self.source)
        minutes = range(min(since, now), now)
        learning.replace_level(rates, rows, ids[is_theirs], level.values[is_theirs], event, minutes)

    def earliest_onset(self, rates: Rates) -> int:
        """The earliest minute at which a row has opened or could yet open, or `NEVER`."""
        since = rates.streams.suspicious_since[self.stream_ids(rates)].min(initial=NEVER)
        return int(rates.rows.began[self.row_ids].min(initial=since))

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        """What is known of a freed class or slice goes. Its counts go where the remap says."""
        rates = model.rates
        self.drop([name for name in self.rows if not self.has_row_for(name, model)], rates)
        keys = self.streams.keys
        is_freed = np.isin(cells.slice_of(keys), remap.slices.freed)
        is_freed |= np.isin(cells.class_of(keys), remap.classes.freed)
        freed = self.streams.ids[is_freed]
        for name, row in self.rows.items():
            if rates.rows.trigger[row] in freed:
                self.row(name, model).close()
        rates.free_streams(freed)
        keys = cells.recoded(keys[~is_freed], remap.slice_to, remap.class_to)
        self.streams = Index(keys, self.streams.ids[~is_freed])
        rates.streams.key[self.streams.ids] = keys

        columns = "committed", "pending", "corrections", "pending_corrections"
        moved = {of: remap.counts(self._counts(getattr(rates.cells, of))) for of in columns}
        rates.cells.free(self.cells.ids)
        self.cells = Index()
        for column, counts in moved.items():
            ids = self.cells_of(MinuteCounts.at(-NEVER, counts), model)
            getattr(rates.cells, column)[ids] = counts.values

    def drop(self, names: Iterable[RowName], rates: Rates) -> None:
        """Frees these rows. No step that has counts of theirs may be waiting to be tested."""
        if not len(rows := np.array([self.rows.pop(name) for name in list(names)], np.int64)):
            return
        streams, _ = rates.streams_of(rows)
        is_freed = np.isin(rates.cells.stream[self.cells.ids], streams)
        rates.cells.free(self.cells.ids[is_freed])
        self.cells = self.cells.where(~is_freed)
        self.streams = self.streams.where(~np.isin(self.streams.ids, streams))
        rates.free_streams(streams)
        rates.spans.free(rates.spans_of(rows))
        rates.rows.free(rows)
