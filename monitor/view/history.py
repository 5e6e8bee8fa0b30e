"""A model's scores over any range of time, whole or period by period."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.calendar import Period, end_of, local_time, start_of
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import NO_COUNTS, Counts
from monitor.counts.tally import WHOLE, Slice
from monitor.counts.weights import has_weights, typical_weight
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.slice_counts import SliceCounts
from monitor.names import OTHER, plain_name
from monitor.tasks import Tasks
from monitor.track.history import NamedCounts, combined
from monitor.view.fairness import compared_segments, fairness
from monitor.view.model import ModelView, confusion
from monitor.view.report_scores import fairness_json, scores_json
from monitor.view.snapshot import Snapshot

HOURLY_DAYS, MOST_PERIODS = 35, 2000
PARAMETERS = ("model", "from", "to", "by", "segment")


class BadQuery(ValueError):
    """Its text names the parameter that is at fault."""


class Unreadable(Exception):
    """The database cannot be read just now."""


class StoredRange(NamedTuple):
    """What a database has of one model."""

    batch: int = 0
    counts: NamedCounts = NamedCounts([OTHER], [WHOLE], NO_COUNTS)
    segments: Collection[str] = ()
    """All that it has ever had, with the empty name if it has had anything."""
    since: int | None = None
    notes: Mapping[str, int] = {}


class Database(Protocol):
    def read(
        self, model: str, segments: Collection[str], period: Period, first: int, end: int
    ) -> StoredRange: ...


def first_hour_kept(minute: int, zone: ZoneInfo) -> int:
    return start_of(minute - HOURLY_DAYS * 1440, Period.DAY, zone)


class Query(NamedTuple):
    """Its ends are minutes, or None for the beginning and for the present."""

    first: float | None = None
    end: float | None = None
    by: Period | None = None
    segments: Sequence[str] = ()

    @staticmethod
    def parse(given: Mapping[str, str | None], zone: ZoneInfo) -> "Query":
        if unknown := sorted(given.keys() - PARAMETERS):
            raise BadQuery(
                f"there is no parameter {unknown[0]!r}; there are {', '.join(PARAMETERS)}"
            )
        first, end = (_minute(name, given.get(name), zone) for name in ("from", "to"))
        if first is not None and end is not None and first >= end:
            raise BadQuery(
                f"`from` ({given['from']}) must be before `to` ({given['to']}), which is exclusive"
            )
        if (by := given.get("by")) and by not in list(Period):
            raise BadQuery(f"`by` is {by!r}, and must be hour, day, week or month")
        segment = plain_name(given.get("segment"))
        return Query(first, end, Period(by) if by else None, [segment] if segment else [])


def _minute(name: str, text: str | None, zone: ZoneInfo) -> float | None:
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
        if 1 < time.year < 9999:
            return time.replace(tzinfo=time.tzinfo or zone).timestamp() / 60
    except ValueError:
        pass
    raise BadQuery(
        f"`{name}` is {text[:60]!r}, and must be a date such as 2026-03-01 or 2026-03-01T09:00"
    )


class _ScoredRange:
    """Provides `ScoredModel` for counts that have names of their own, and no baseline."""

    contradiction = calibration = None

    def __init__(self, snapshot: Snapshot, name: str, own: NamedCounts) -> None:
        self.name, self.classes, self.slices = name, list(own.classes), list(own.slices)
        self._total = own.counts.counts()
        whole = self._total.of_slice(WHOLE_MODEL)
        if state := snapshot.models.get(name):
            self.task = ModelView(snapshot, state).task
        else:
            self.task = Tasks(snapshot.settings)[name].resolved(whole, self.classes)
        self.typical_weight = typical_weight(whole) if has_weights(whole.keys) else 1.0

    def known_classes(self, codes: Sequence[int]) -> Ints:
        distinct, places = np.unique(codes, return_inverse=True)
        return CountRows([ChosenSlices("", [self._total], distinct.tolist())]).classes_seen()[
            places
        ]

    def baseline_f1(self, codes: Sequence[int]) -> Floats:
        return np.full(len(codes), np.nan)

    test_f1 = baseline_f1


@dataclass
class History:
    """One answer. Making it raises `BadQuery` or `Unreadable`."""

    snapshot: Snapshot
    model: str
    query: Query
    database: Database | None = None
    """Without one, the snapshot has all that there is, and every hour of it."""

    def __post_init__(self) -> None:
        if self.snapshot.history is None:
            raise BadQuery("no history is kept, because history.enabled is false")
        self._zone, self.notes = self.snapshot.settings.history.zone, list[str]()
        self.since, self.segments = self._what_there_is()
        if not self.segments and self.model not in self.snapshot.models:
            raise BadQuery(f"there is no model {self.model!r}")
        if unknown := set(self.query.segments) - self.segments:
            raise BadQuery(f"model {self.model!r} has no segment {min(unknown)!r}")
        self.by, self.bounds = self.query.by, list[int]()
        self._grain = self._choose_bounds()

    def _parts(
        self, segments: Collection[str], grain: Period, first: int, end: int
    ) -> tuple[StoredRange, list[NamedCounts]]:
        stored = (
            self.database.read(self.model, segments, grain, first, end)
            if self.database
            else StoredRange()
        )
        batches = (self.snapshot.history or {}).items()
        unwritten = (own.get(self.model, ()) for number, own in batches if number > stored.batch)
        return stored, [part for parts in unwritten for part in parts]

    def _what_there_is(self) -> tuple[int | None, set[str]]:
        self._stored, parts = self._parts((), Period.DAY, 0, 0)
        firsts = [int(own.counts.minutes.min()) for own in parts if len(own.counts)]
        firsts += [] if self._stored.since is None else [self._stored.since]
        segments = {*self._stored.segments, *(name for own in parts for name, _ in own.slices)}
        return start_of(min(firsts), Period.DAY, self._zone) if firsts else None, segments

    def _choose_bounds(self) -> Period:
        """Returns the periods that the counts are to be read in."""
        query, zone, now = self.query, self._zone, int(max(self.snapshot.now, 0) // 60)
        asked_end = end_of(now, Period.DAY, zone) if query.end is None else query.end
        asked_first = query.first
        if asked_first is None:
            asked_first = min(
                now if self.since is None else self.since,
                start_of(int(asked_end) - 1, Period.DAY, zone),
            )
        if asked_first >= asked_end:
            asked_end = end_of(int(asked_first), Period.DAY, zone)

        def widened(grain: Period) -> tuple[int, int]:
            first, last = math.floor(asked_first), math.ceil(asked_end) - 1
            return start_of(first, grain, zone), end_of(last, grain, zone)

        grain, asked = Period.DAY, (asked_first, asked_end)
        if self.by == Period.HOUR or widened(Period.DAY) != asked:
            if self.database is None or asked_first >= first_hour_kept(now, zone):
                grain = Period.HOUR
            elif self.by == Period.HOUR:
                self.by = Period.DAY
                self.notes.append(f"Hours are kept for {HOURLY_DAYS} days, so this is by day.")
        first, end = widened(grain)
        if (first, end) != asked:
            self.notes.append(
                f"The range was widened to whole {grain}s: {self.time(first)} to {self.time(end)}."
            )
        self.bounds = [first]
        while self.bounds[-1] < end:
            self.bounds.append(min(end_of(self.bounds[-1], self.by, zone), end) if self.by else end)
            if len(self.bounds) > MOST_PERIODS + 1:
                raise BadQuery(
                    f"`by` gives over {MOST_PERIODS:,} periods; take a shorter range or longer ones"
                )
        self._note_limits(first, end, now)
        return grain

    def _note_limits(self, first: int, end: int, now: int) -> None:
        if self.since is not None and first < self.since:
            self.notes.append(f"The history has nothing from before {self.time(self.since)}.")
        keep = self.snapshot.settings.history.keep
        if self.database and min(first, self._first_event()) < now - keep // 60:
            self.notes.append(f"Counts are kept for {keep / 86_400:g} days, by history.keep.")
        self.notes += [note for note, until in self._stored.notes.items() if first < until]
        mature = now - int(self.snapshot.settings.label_lag_of(self.model) // 60)
        if mature < min(now, end):
            self.notes.append(
                f"Labels from {self.time(mature)} on are not mature, so scores there may be biased."
            )
        if self.snapshot.health.catching_up or self.snapshot.health.incomplete:
            self.notes.append(
                "The monitor has not read all of its input, so counts are incomplete."
            )

    def _first_event(self) -> float:
        """Where the range would have begun, had no start been given and everything been kept."""
        state = self.snapshot.models.get(self.model)
        return state.first_minute if state and self.query.first is None else math.inf

    def time(self, minute: int) -> str:
        return local_time(minute, self._zone).isoformat().replace("+00:00", "Z")

    @cached_property
    def _scored(self) -> tuple[_ScoredRange, list[Counts]]:
        """With the counts of each period."""
        bounds, own_settings = self.bounds, self.snapshot.settings.model(self.model)
        segments = {"", *self.query.segments, *own_settings.fairness_segments}
        stored, parts = self._parts(segments, self._grain, bounds[0], bounds[-1])
        named = combined([stored.counts, *parts])
        counts, is_wanted = named.counts, np.array([name in segments for name, _ in named.slices])
        is_inside = (counts.minutes >= bounds[0]) & (counts.minutes < bounds[-1])
        counts = counts.where(is_inside & is_wanted[cells.slice_of(counts.keys)])
        places = np.searchsorted(bounds, counts.minutes, "right") - 1
        by_place = {place: part.counts() for place, part in counts.split_by(places)}
        sums = [by_place.get(place, Counts()) for place in range(len(bounds) - 1)]
        return _ScoredRange(self.snapshot, self.model, named._replace(counts=counts)), sums

    @cached_property
    def rows(self) -> SliceCounts:
        """For each period, the whole model and then its slices. A span is a period's number."""
        model, sums = self._scored
        chosen = [
            ChosenSlices(str(number), [counts], _active(counts, model.slices))
            for number, counts in enumerate(sums)
        ]
        return SliceCounts(model, chosen)

    @cached_property
    def periods(self) -> list[dict[str, Any]]:
        (model, sums), rows, bounds = self._scored, self.rows, self.bounds
        found: list[dict[str, Any]] = [
            {"from": self.time(a), "to": self.time(b)} for a, b in pairwise(bounds)
        ]
        for span, code, scores in zip(rows.spans, rows.codes, scores_json(rows), strict=True):
            period, (segment, value) = found[int(span)], model.slices[code]
            if code == WHOLE_MODEL:
                period |= scores
                if model.task.single_label:
                    period["confusion"] = confusion(sums[int(span)], model.classes)
                if compared_segments(model):
                    period["fairness"] = fairness_json(fairness(model, rows, span))
            elif segment in self.query.segments:
                period.setdefault("segments", {}).setdefault(segment, {})[value] = scores
        return found

    def json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "task": self.rows.task.name,
            "headline": self.rows.task.average,
            "from": self.time(self.bounds[0]),
            "to": self.time(self.bounds[-1]),
            "by": self.by and self.by.value,
            "time_zone": self._zone.key,
            "since": None if self.since is None else self.time(self.since),
            "notes": self.notes,
            "periods": self.periods,
        }


def _active(counts: Counts, slices: Sequence[Slice]) -> list[int]:
    events = sum(
        counts.by_slice(own, len(slices)) for own in (Measure.PREDICTIONS, Measure.LABELED)
    )
    codes = [code for code in np.flatnonzero(events).tolist() if code != WHOLE_MODEL]
    return [WHOLE_MODEL, *sorted(codes, key=slices.__getitem__)]
