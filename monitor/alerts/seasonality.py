"""What is normal for each hour of the week, where that differs from a stream's level.

A row's first two weeks are counted by half hour, and `hourly.tables` makes bounds of those. Only
the first week can raise a bound, and the second confirms it or takes it back. So a drop that comes
later is never learned, and an outage in the first week is forgotten by the third.

Counts are sparse, a thin stream keeps none, and a row's are dropped once its tables are final. The
tables are replaced and never changed, so a shallow copy is a snapshot of them.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.alerts import hourly, tuning
from monitor.alerts.hourly import HOURS_A_WEEK, SLOTS_COUNTED
from monitor.alerts.level import Level, note_first_minutes
from monitor.alerts.lines import Lines
from monitor.alerts.streams import POOL, StreamCounts
from monitor.arrays import Bools, Floats, Ints, no_ints, padded
from monitor.counts.remap import Renumbering
from monitor.counts.sparse import Counts
from monitor.scores.intervals import wilson
from monitor.stored.alerts import StoredSeasonality

# A key is a row, a stream, a half hour since the row's first hour, and errors (0) or trials (1).
_ROW_SHIFT, _STREAM_SHIFT = 29, 11
_UNIT = 1 << 10
_LINES_AT_ONCE = 250


class _HalfHours(NamedTuple):
    """Counts with their keys taken apart."""

    rows: Ints
    streams: Ints
    slots: Ints
    errors: Floats
    trials: Floats


def _no_table() -> Floats:
    return np.zeros((0, HOURS_A_WEEK))


@dataclass
class Seasonality:
    first_minute: Ints = field(default_factory=no_ints)
    """By row: when it began to count, or 0."""
    today: Counts = field(default_factory=Counts)
    """In fixed point, because a pool or a weighted stream can have part of an error."""
    earlier: Counts = field(default_factory=Counts)
    table_ids: Ints = field(default_factory=no_ints)
    """The row and stream of each line of the tables, in order."""
    upper: Floats = field(default_factory=_no_table)
    """By line and hour of the week: the hour's bound, or 0 where it has none."""
    usual: Floats = field(default_factory=_no_table)
    """Likewise the hour's own error rate, or NaN where the level stands for it."""

    def grow(self, rows: int) -> None:
        self.first_minute = padded(self.first_minute, rows)

    def age(self, minute: int) -> Ints:
        """By row, the minutes for which it has counted."""
        return np.where(self.first_minute > 0, minute - self.first_minute, 0)

    def is_counting(self, minute: int) -> Bools:
        """The rows whose tables may still change at the next midnight."""
        return (self.first_minute > 0) & (self.age(minute) < 2 * tuning.WEEK + tuning.DAY)

    def has_rhythm(self, row: int) -> bool:
        return bool(self.upper[self.table_ids >> _ROW_SHIFT == row].any())

    def _slots(self, rows: Ints | int, minutes: Ints | int) -> Ints:
        return np.asarray(minutes // 30 - self.first_minute[rows] // 60 * 2)

    def learn(self, counts: StreamCounts) -> None:
        note_first_minutes(self.first_minute, counts)
        slots = self._slots(counts.rows, counts.minutes[counts.steps])
        cells = _HalfHours(counts.rows, counts.streams, slots, counts.errors, counts.trials)
        self.today += _packed(cells, (slots >= 0) & (slots < SLOTS_COUNTED))

    def end_day(self) -> None:
        """Keeps the half hours that have enough in them to differ from a level."""
        cells = _cells(self.today)
        is_kept = (cells.errors >= tuning.SLOT_ERRORS) | (cells.trials >= tuning.SLOT_TRIALS)
        self.today, self.earlier = Counts(), self.earlier + _packed(cells, is_kept)

    def drop_final_counts(self, minute: int) -> None:
        is_counting = self.is_counting(minute)
        self.earlier = self.earlier.where(is_counting[self.earlier.keys >> _ROW_SHIFT])

    def forget_since(self, row: int, minute: int) -> None:
        first = self._slots(row, minute)
        self.today, self.earlier = (
            own.where((own.keys >> _ROW_SHIFT != row) | (_slot_of(own.keys) < first))
            for own in (self.today, self.earlier)
        )

    def renumber(self, rows: Renumbering, streams: Renumbering) -> None:
        def moved(keys: Ints) -> Ints:
            """Negative for those that are freed. The others stay in order."""
            ids = _ids(rows.codes(keys >> _ROW_SHIFT), streams.codes(_stream_of(keys)))
            return ids | keys & ((1 << _STREAM_SHIFT) - 1)

        self.first_minute = rows.entries(self.first_minute)
        today, earlier = (Counts(moved(own.keys), own.values) for own in (self.today, self.earlier))
        self.today, self.earlier = today.where(today.keys >= 0), earlier.where(earlier.keys >= 0)
        self.table_ids = moved(self.table_ids)
        self._keep_lines(self.table_ids >= 0)

    def copy(self, source: int, row: int) -> None:
        """Gives a row that has counted nothing another's hours."""

        def moved(keys: Ints) -> Ints:
            return keys + ((row - source) << _ROW_SHIFT)

        self.first_minute[row] = self.first_minute[source]
        own = self.earlier.where(self.earlier.keys >> _ROW_SHIFT == source)
        self.earlier += Counts(moved(own.keys), own.values)
        lines = np.flatnonzero(self.table_ids >> _ROW_SHIFT == source)
        ids = np.r_[self.table_ids, moved(self.table_ids[lines])]
        self._keep_lines(np.r_[np.arange(len(self.table_ids)), lines][np.argsort(ids)])
        self.table_ids = np.sort(ids)

    def shift(self, lines: Lines, odds_ratios: Floats) -> None:
        """Moves each line's hours along with its level."""

        def shifted(rates: Floats, keys: Ints) -> Floats:
            factor = _look_up_lines(odds_ratios, lines, keys, absent=1)
            return np.asarray(rates * factor / (rates * factor + 1 - rates))

        cells = _cells(self.earlier)
        rates = shifted(cells.errors / cells.trials, _ids(cells.rows, cells.streams))
        self.earlier = _packed(cells._replace(errors=rates * cells.trials), cells.trials > 0)
        self.upper = shifted(self.upper, self.table_ids[:, None])
        self.usual = shifted(self.usual, self.table_ids[:, None])

    def fit(self, rows: Ints, level: Level, until: Ints, *, of_f1: bool) -> None:
        """Makes the rows' tables from their counts before `until`, which is a minute by row."""
        cells = _cells(self.earlier.where(np.isin(self.earlier.keys >> _ROW_SHIFT, rows)))
        slots_known = self._slots(np.arange(len(until)), until)
        is_used = cells.slots < slots_known[cells.rows]
        if of_f1:
            is_used &= ~_in_outage(cells, level)
        cells = _HalfHours._make(column[is_used] for column in cells)
        ids, line = np.unique(_ids(cells.rows, cells.streams), return_inverse=True)

        has_traffic = np.zeros((len(until), SLOTS_COUNTED), np.bool_)
        has_traffic[cells.rows, cells.slots] = True

        self._keep_lines(~np.isin(self.table_ids >> _ROW_SHIFT, rows))
        uppers, usuals = [self.upper], [self.usual]
        for first in range(0, len(ids), _LINES_AT_ONCE):
            some = ids[first : first + _LINES_AT_ONCE]
            own_rows, own = (
                some >> _ROW_SHIFT,
                slice(*line.searchsorted([first, first + len(some)])),
            )
            errors, trials = np.zeros((2, len(some), SLOTS_COUNTED))
            places = line[own] - first, cells.slots[own]
            errors[places], trials[places] = cells.errors[own], cells.trials[own]
            upper, usual = hourly.tables(
                errors,
                trials,
                has_traffic[own_rows],
                mean=_look_up_lines(level.healthy, level.lines, some, absent=0)[:, None],
                first_hour=self.first_minute[own_rows, None] // 60,
                hours_known=slots_known[own_rows, None] // 2,
            )
            uppers.append(upper)
            usuals.append(usual)
        self.table_ids = np.r_[self.table_ids, ids]
        self.upper, self.usual = np.vstack(uppers), np.vstack(usuals)
        differs = np.asarray(self.upper.any(axis=1) | ~np.isnan(self.usual).all(axis=1))
        order = np.argsort(self.table_ids)
        self._keep_lines(order[differs[order]])

    def _keep_lines(self, lines: Bools | Ints) -> None:
        self.table_ids = self.table_ids[lines]
        self.upper, self.usual = self.upper[lines], self.usual[lines]

    def upper_at(self, rows: Ints, streams: Ints, minutes: Ints) -> Floats:
        return self._look_up(self.upper, rows, streams, minutes, 0)

    def usual_at(self, rows: Ints, streams: Ints, minutes: Ints) -> Floats:
        return self._look_up(self.usual, rows, streams, minutes, np.nan)

    def _look_up(
        self, table: Floats, rows: Ints, streams: Ints, minutes: Ints, absent: float
    ) -> Floats:
        if not len(table):
            return np.full(len(rows), absent, np.float64)
        ids = _ids(rows, streams)
        lines = np.minimum(self.table_ids.searchsorted(ids), len(table) - 1)
        found = table[lines, minutes // 60 % HOURS_A_WEEK]
        return np.where(self.table_ids[lines] == ids, found, absent)

    def dump(self) -> StoredSeasonality:
        return StoredSeasonality(
            first_minute=self.first_minute,
            today=self.today.dump(),
            earlier=self.earlier.dump(),
            table_ids=self.table_ids,
            upper=self.upper,
            usual=self.usual,
        )

    @classmethod
    def load(cls, stored: StoredSeasonality) -> Self:
        today, earlier = Counts.load(stored.today), Counts.load(stored.earlier)
        return cls(
            stored.first_minute, today, earlier, stored.table_ids, stored.upper, stored.usual
        )


def _in_outage(cells: _HalfHours, level: Level) -> Bools:
    """The half hours in which a row lost so much of its F1 that it is no rhythm."""
    usual_f1 = 1 - level.healthy[level.lines.pools][cells.rows]
    highest_f1 = 1 - wilson(cells.errors, cells.trials, tuning.HOUR_Z)[0]
    is_outage = (cells.streams == POOL) & (highest_f1 < tuning.OUTAGE_SHARE * usual_f1)
    row_slots = cells.rows * SLOTS_COUNTED + cells.slots
    return np.isin(row_slots, row_slots[is_outage])


def _ids(rows: Ints, streams: Ints) -> Ints:
    return rows << _ROW_SHIFT | streams << _STREAM_SHIFT


def _stream_of(keys: Ints) -> Ints:
    return (keys & ((1 << _ROW_SHIFT) - 1)) >> _STREAM_SHIFT


def _look_up_lines(of_lines: Floats, lines: Lines, keys: Ints, absent: float) -> Floats:
    """Hours count while a row learns nothing, so they can have streams that have no line."""
    rows, streams = keys >> _ROW_SHIFT, _stream_of(keys)
    own = np.minimum(lines.find(rows, streams), len(lines) - 1)
    is_there = (lines.rows[own] == rows) & (lines.streams[own] == streams)
    return np.where(is_there, of_lines[own], absent)


def _slot_of(keys: Ints) -> Ints:
    return (keys & ((1 << _STREAM_SHIFT) - 1)) >> 1


def _cells(counts: Counts) -> _HalfHours:
    is_trials = (counts.keys & 1) == 1
    keys, errors = counts.keys[is_trials], np.zeros(int(is_trials.sum()))
    errors[keys.searchsorted(counts.keys[~is_trials])] = counts.values[~is_trials] / _UNIT
    trials = counts.values[is_trials] / _UNIT
    return _HalfHours(keys >> _ROW_SHIFT, _stream_of(keys), _slot_of(keys), errors, trials)


def _packed(cells: _HalfHours, is_kept: Bools) -> Counts:
    keys = (_ids(cells.rows, cells.streams) | cells.slots << 1)[is_kept]
    distinct, place = np.unique(keys, return_inverse=True)
    fixed = (np.rint(own[is_kept] * _UNIT) for own in (cells.errors, cells.trials))
    sums = np.column_stack([np.bincount(place, own, len(distinct)) for own in fixed])
    values = sums.astype(np.int64).ravel()
    return Counts((distinct[:, None] + [0, 1]).ravel(), values).where(values > 0)
