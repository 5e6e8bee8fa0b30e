"""Counts into the history's tables and out of them, within a transaction that the caller holds."""

import sqlite3
from collections.abc import Collection, Iterable
from datetime import date
from importlib.resources import files
from itertools import chain
from zoneinfo import ZoneInfo

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.calendar import Calendar, CutDays, Period
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import OTHER
from monitor.track.history import Gap, NamedCounts

# SQLite before 3.35 needs the columns of the conflict to be named.
ADD_ON_CONFLICT = """ON CONFLICT (hourly, slice, start, measure, class, detail)
DO UPDATE SET count = count + excluded.count"""
_ADD_GAP = """INSERT INTO lacks VALUES (?, ?, ?, ?) ON CONFLICT (model, sentence)
DO UPDATE SET first = min(first, excluded.first), until = max(until, excluded.until)"""
_COLUMNS, _ROWS_AT_ONCE = 7, 128
_IN_RANGE = "FROM counts WHERE hourly = ? AND slice = ? AND start >= ? AND start < ?"
# Naming the slices lets SQLite seek by the key, where it would otherwise scan the table.
_DAYS = """SELECT min((SELECT min(start) FROM counts WHERE hourly = 0 AND slice = slices.id)),
max((SELECT max(start) FROM counts WHERE hourly = 0 AND slice = slices.id))
FROM slices WHERE segment = '' AND (model = ?1 OR ?1 IS NULL)"""


def create_tables(db: sqlite3.Connection) -> None:
    """`executescript` would end the transaction."""
    script = files("monitor.storage").joinpath("history_tables.sql").read_text("utf-8")
    for statement in script.split(";\n"):
        db.execute(statement)


def stored_days(db: sqlite3.Connection, model: str | None = None) -> tuple[int, int] | None:
    """The starts of the first and the last."""
    first, last = db.execute(_DAYS, [model]).fetchone()
    return None if first is None else (first, last)


def stored_calendar(db: sqlite3.Connection) -> Calendar:
    [zone] = db.execute("SELECT value FROM meta WHERE key = 'time_zone'").fetchone()
    earlier = [
        CutDays(date.fromisoformat(first), date.fromisoformat(last), ZoneInfo(name))
        for first, last, name in db.execute("SELECT first, last, zone FROM cut_days ORDER BY id")
    ]
    return Calendar(ZoneInfo(zone), tuple(earlier))


def calendar_in(db: sqlite3.Connection, zone: ZoneInfo) -> Calendar:
    """The days that are stored keep their edges, and all others get those of `zone`."""
    old = stored_calendar(db)
    if old.zone.key == zone.key or (days := stored_days(db)) is None:
        return Calendar(zone, old.earlier)
    first, last = map(old.date_of, days)
    return Calendar(zone, (*old.earlier, CutDays(first, last, old.zone)))


def store_calendar(db: sqlite3.Connection, calendar: Calendar) -> None:
    db.execute("REPLACE INTO meta VALUES ('time_zone', ?)", [calendar.zone.key])
    for number, (first, last, zone) in enumerate(calendar.earlier):
        row = number, first.isoformat(), last.isoformat(), zone.key
        db.execute("INSERT OR IGNORE INTO cut_days VALUES (?, ?, ?, ?)", row)


def add_gaps(db: sqlite3.Connection, gaps: Iterable[Gap]) -> None:
    db.executemany(_ADD_GAP, gaps)


class RowWriter:
    """Adds one model's counts, which have one list of names."""

    def __init__(self, db: sqlite3.Connection, model: str, scheme: str, named: NamedCounts) -> None:
        self._db, keys = db, named.counts.keys
        self._slice_ids = np.zeros(len(named.slices), np.int64)
        for code in np.unique(cells.slice_of(keys)).tolist():
            segment, value = named.slices[code]
            names = {"model": model, "scheme": scheme, "segment": segment, "value": value}
            self._slice_ids[code] = id_of(db, "slices", **names)
        self._class_ids = np.zeros(len(named.classes), np.int64)
        confused = cells.detail_of(keys)[cells.DETAIL_IS_CLASS[cells.measure_of(keys)]]
        for code in np.union1d(cells.class_of(keys), confused).tolist():
            self._class_ids[code] = id_of(db, "classes", name=named.classes[code])

    def add(self, table: str, grain: Period, by_start: MinuteCounts) -> None:
        sums = by_start.summed()
        measures = cells.measure_of(sums.keys)
        columns = [
            np.full(len(sums), grain == Period.HOUR),
            self._slice_ids[cells.slice_of(sums.keys)],
            sums.minutes,
            measures,
            self._class_ids[cells.class_of(sums.keys)],
            cells.recoded_details(measures, cells.detail_of(sums.keys), self._class_ids),
        ]
        # In the order of the table's key, which spares it most of its seeking.
        rows = np.column_stack([*columns, sums.values])[np.lexsort(columns[::-1])]
        # Many rows to a statement take half the time.
        whole = len(rows) // _ROWS_AT_ONCE * _ROWS_AT_ONCE
        for some, at_once in ((rows[:whole], _ROWS_AT_ONCE), (rows[whole:], 1)):
            marks = ", ".join([f"({', '.join('?' * _COLUMNS)})"] * at_once)
            statement = f"INSERT INTO {table} VALUES {marks} {ADD_ON_CONFLICT}"
            # One statement's values at a time, since Python's integers are large.
            values = map(np.ndarray.tolist, some.reshape(-1, at_once * _COLUMNS))
            self._db.executemany(statement, values)


def id_of(db: sqlite3.Connection, table: str, **names: str) -> int:
    same, values = " AND ".join(f"{column} = ?" for column in names), tuple(names.values())
    if found := db.execute(f"SELECT id FROM {table} WHERE {same}", values).fetchone():
        return int(found[0])
    marks = ", ".join("?" * len(names))
    inserted = db.execute(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})", values)
    return inserted.lastrowid or 0


def read_counts(
    db: sqlite3.Connection,
    model: str,
    segments: Collection[str],
    grain: Period,
    first: int,
    end: int,
) -> dict[str, NamedCounts]:
    """By scheme: the whole model's counts, and those of the segments."""
    ids: dict[str, dict[Slice, int]] = {}
    known = db.execute(
        "SELECT id, scheme, segment, value FROM slices WHERE model = ? ORDER BY id", [model]
    )
    for number, scheme, segment, value in known:
        if not segment or segment in segments:
            ids.setdefault(scheme, {WHOLE: -1})[segment, value] = number
    return {
        scheme: _named(
            db,
            list(slices),
            [_rows(db, (grain == Period.HOUR, number, first, end)) for number in slices.values()],
        )
        for scheme, slices in ids.items()
    }


def _rows(db: sqlite3.Connection, where: tuple[int, ...]) -> Ints:
    rows = db.execute(f"SELECT start, measure, class, detail, count {_IN_RANGE}", where)
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 5)


def _named(db: sqlite3.Connection, slices: list[Slice], tables: list[Ints]) -> NamedCounts:
    codes = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    starts, measures, classes, details, counts = np.concatenate(tables).T
    is_class = cells.DETAIL_IS_CLASS[measures]
    ids = np.unique(np.concatenate([[0], classes, details[is_class]]))
    names = [
        db.execute("SELECT name FROM classes WHERE id = ?", [number]).fetchone()[0]
        for number in ids[1:].tolist()
    ]
    details = np.where(is_class, ids.searchsorted(details), details)
    keys = cells.pack(codes, measures, ids.searchsorted(classes), details)
    return NamedCounts([OTHER, *names], slices, MinuteCounts(starts, keys, counts))
