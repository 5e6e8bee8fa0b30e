"""A model's scores over any range of time, whole or period by period."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.calendar import Calendar, Period
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.counts.weights import has_weights, typical_weight
from monitor.metrics.count_rows import ChosenSlices, CountRows
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.sources import is_judges
from monitor.metrics.withheld import Withheld
from monitor.names import OTHER, plain_name, slice_name, spelled_slice, split_slice
from monitor.tasks import Tasks
from monitor.tasks.base import Task
from monitor.track.history import Gap, NamedCounts, combined
from monitor.view.completeness import Completeness
from monitor.view.fairness import compared_segments, fairness
from monitor.view.history_counts import (
    HOURLY_DAYS,
    Database,
    RangeCounts,
    StoredRange,
    first_hour_kept,
    unwritten_parts,
)
from monitor.view.labels import JUDGES
from monitor.view.model import OVERALL, ModelView, confusion
from monitor.view.report_scores import fairness_json, scores_json
from monitor.view.snapshot import Snapshot

MOST_PERIODS = 2000
_FOLDED = f"Any events that this value had were counted under {OTHER}, and are left out."
PARAMETERS = ("model", "from", "to", "by", "segment", "value", "format")


class BadQuery(ValueError):
    """Its text names the parameter that is at fault."""


class Query(NamedTuple):
    """Its ends are minutes or dates, or None for the beginning and for the present."""

    first: float | date | None = None
    end: float | date | None = None
    by: Period | None = None
    segments: Sequence[str] = ()
    """Each period also has the scores of their values."""
    part: Slice = WHOLE
    """The slice that the periods are of."""

    @staticmethod
    def parse(given: Mapping[str, str | None], zone: ZoneInfo) -> "Query":
        if unknown := sorted(given.keys() - PARAMETERS):
            raise BadQuery(
                f"there is no parameter {unknown[0]!r}; there are {', '.join(PARAMETERS)}"
            )
        first, end = (_end(name, given.get(name), zone) for name in ("from", "to"))
        if isinstance(end, date) and end == first:
            end += timedelta(days=1)
        calendar = Calendar(zone)
        if (
            first is not None
            and end is not None
            and _minute(first, calendar) >= _minute(end, calendar)
        ):
            raise BadQuery(
                f"`from` ({given['from']}) must be before `to` ({given['to']}), which is exclusive"
            )
        if (by := given.get("by")) and by not in list(Period):
            raise BadQuery(f"`by` is {by!r}, and must be hour, day, week or month")
        query = Query(first, end, Period(by) if by else None)
        segment, value = plain_name(given.get("segment")), given.get("value")
        if value and not segment:
            raise BadQuery("`value` needs a `segment`")
        if value and segment:
            return query._replace(part=spelled_slice(segment, value))
        return query._replace(segments=[segment] if segment else [])


def _minute(end: float | date, calendar: Calendar) -> float:
    return calendar.midnight(end) if isinstance(end, date) else end


def _end(name: str, text: str | None, zone: ZoneInfo) -> float | date | None:
    if not text:
        return None
    try:
        given = datetime.fromisoformat(text.strip())
        if 1 < given.year < 9999:
            if given.tzinfo is None and given.time() == time():
                return given.date()
            return given.replace(tzinfo=given.tzinfo or zone).timestamp() / 60
    except ValueError:
        pass
    raise BadQuery(
        f"`{name}` is {text[:60]!r}, and must be a date such as 2026-03-01 or 2026-03-01T09:00"
    )


class _ScoredRange:
    """Provides `ScoredModel` for counts that have names of their own, and no baseline."""

    contradiction = None

    def __init__(self, name: str, named: NamedCounts, task: Task) -> None:
        self.name, self.classes, self.slices = name, list(named.classes), list(named.slices)
        self._total = named.counts.counts()
        whole = self._total.of_slice(WHOLE_MODEL)
        self.task = task.resolved(whole, self.classes)
        self.typical_weight = typical_weight(whole) if has_weights(whole.keys) else 1.0

    def known_classes(self, codes: Sequence[int]) -> Ints:
        distinct, places = np.unique(codes, return_inverse=True)
        return CountRows([ChosenSlices("", [self._total], distinct.tolist())]).classes_seen()[
            places
        ]

    def baseline_f1(self, codes: Sequence[int]) -> Floats:
        return np.full(len(codes), np.nan)

    test_f1 = baseline_f1

    def calibration(self, span: str) -> None:
        """No scores are kept."""

    def unknown_shares(self, span: str) -> Floats:
        return np.zeros(len(self.slices))


@dataclass
class History:
    """One answer. Making it raises `BadQuery` or `Unreadable`."""

    snapshot: Snapshot
    model: str
    query: Query
    database: Database | None = None
    """Without one, the snapshot has all that there is, and every hour of it."""

    def __post_init__(self) -> None:
        if (unwritten := self.snapshot.history) is None:
            raise BadQuery("no history is kept, because history.enabled is false")
        self._unwritten, self.notes = unwritten, list[str]()
        self._now = int(max(self.snapshot.now, 0) // 60)
        stored = self._read((), Period.DAY, 0, 0)
        if self.snapshot.settings.clock == "event":
            # The events of a lost state had gone so far.
            self._now = max(self._now, stored.lost_at - 1)
        self.calendar = stored.calendar
        self.since, self.segments = self._what_there_is(stored)
        if not self.segments and self.model not in self.snapshot.models:
            raise BadQuery(f"there is no model {self.model!r}")
        self.part, self._listed = self._what_is_asked()
        self.by, self.bounds = self.query.by, list[int]()
        self._completeness = Completeness(self.snapshot, self.model, self._now)
        self._grain = self._choose_bounds()
        self._scored, self._sums, self._gaps = self._count()
        self._note_limits(self.bounds[0], self.bounds[-1])

    def _read(self, segments: Collection[str], grain: Period, first: int, end: int) -> StoredRange:
        if self.database is None:
            return StoredRange(Calendar(self.snapshot.settings.history.zone))
        return self.database.read(self._unwritten, self.model, segments, grain, first, end)

    def _what_there_is(self, stored: StoredRange) -> tuple[int | None, set[str]]:
        parts = [part for _, part in unwritten_parts(self._unwritten, self.model, stored.batch)]
        firsts = [int(part.counts.minutes.min()) for part in parts if len(part.counts)]
        firsts += [] if stored.since is None else [stored.since]
        segments = {*stored.segments, *(name for part in parts for name, _ in part.slices)}
        return self.calendar.start_of(min(firsts), Period.DAY) if firsts else None, segments

    def _what_is_asked(self) -> tuple[Slice, set[str]]:
        """The slice that the periods are of, and the segments whose values they list."""
        part, listed = self.query.part, set(self.query.segments)
        # Only the model's own segments tell `NAME=VALUE` from a name that has a `=`.
        if pair := next((text for text in listed - self.segments if "=" in text), None):
            part, listed = split_slice(pair, self._present_slices), listed - {pair}
        if unknown := {part[0], *listed} - {"", *self.segments}:
            raise BadQuery(f"model {self.model!r} has no segment {min(unknown)!r}")
        return part, listed

    @property
    def _present_slices(self) -> Sequence[Slice]:
        state = self.snapshot.models.get(self.model)
        return state.slices if state else ()

    def _choose_bounds(self) -> Period:
        """Returns the periods that the counts are to be read in."""
        query, calendar, now = self.query, self.calendar, self._now
        asked_end: float = calendar.end_of(now, Period.DAY)
        if query.end is not None:
            asked_end = _minute(query.end, calendar)
        asked_first: float = min(
            now if self.since is None else self.since,
            calendar.start_of(int(asked_end) - 1, Period.DAY),
        )
        if query.first is not None:
            asked_first = _minute(query.first, calendar)
        if asked_first >= asked_end:
            asked_end = calendar.end_of(int(asked_first), Period.DAY)

        def widened(grain: Period) -> tuple[int, int]:
            first, last = math.floor(asked_first), math.ceil(asked_end) - 1
            return calendar.start_of(first, grain), calendar.end_of(last, grain)

        grain, asked = Period.DAY, (asked_first, asked_end)
        if self.by == Period.HOUR or widened(Period.DAY) != asked:
            if self._has_hours_at(asked_first):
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
        while (start := self.bounds[-1]) < end:
            self.bounds.append(min(calendar.end_of(start, self.by), end) if self.by else end)
            if len(self.bounds) > MOST_PERIODS + 1:
                raise BadQuery(
                    f"`by` gives over {MOST_PERIODS:,} periods; take a shorter range or longer ones"
                )
        return grain

    def _has_hours_at(self, minute: float) -> bool:
        return self.database is None or minute >= first_hour_kept(self._now, self.calendar)

    def _note_limits(self, first: int, end: int) -> None:
        if self.since is not None and first < self.since:
            self.notes.append(f"The history has nothing from before {self.time(self.since)}.")
        keep = self.snapshot.settings.history.keep
        if self.database and min(first, self._first_event()) < self._now - keep // 60:
            self.notes.append(f"Counts are kept for {keep / 86_400:g} days, by history.keep.")
        dates = self.calendar.date_of(first), self.calendar.date_of(end - 1)
        self.notes += [
            f"The days from {days.first} to {days.last} are those of the zone {days.zone.key}."
            for days in self.calendar.earlier
            if days.first <= dates[1] and dates[0] <= days.last
        ]
        for sentence, (start, until) in self._lacks(first, end).items():
            span = f"From {self.time(start)} to {self.time(until)}: "
            self.notes.append(sentence if (start, until) == (first, end) else span + sentence)
        self.notes += [gap.sentence for gap in self._gaps if first < gap.first == gap.until]
        if self.snapshot.health.catching_up or self.snapshot.health.incomplete:
            self.notes.append(
                "The monitor has not read all of its input, so counts are incomplete."
            )

    def _lacks(self, first: int, end: int) -> dict[str, tuple[int, int]]:
        """Each sentence that holds somewhere in the span, and from when to when it does."""
        found: dict[str, tuple[int, int]] = {}
        for gap in self._gaps:
            if (start := max(gap.first, first)) < (until := min(gap.until, end)):
                known = found.get(gap.sentence, (start, until))
                found[gap.sentence] = min(start, known[0]), max(until, known[1])
        return found

    def _first_event(self) -> float:
        """Where the range would have begun, had no start been given and everything been kept."""
        state = self.snapshot.models.get(self.model)
        return state.first_minute if state and self.query.first is None else math.inf

    def time(self, minute: int) -> str:
        return self.calendar.time_of(minute).isoformat().replace("+00:00", "Z")

    def _gather(self, segments: set[str], grain: Period, first: int, end: int) -> RangeCounts:
        stored = self._read(segments, grain, first, end)
        span = first, end
        found = RangeCounts.gather(stored, self._unwritten, self.model, segments, grain, span)
        if stored.inherited and (lag := self.snapshot.settings.label_lag_of(self.model)):
            found.leave_out_unfinished(stored, int(lag // 60))
        return found

    def _count(self) -> tuple[_ScoredRange, list[Counts], list[Gap]]:
        """With the counts of each period."""
        bounds, task = self.bounds, Tasks(self.snapshot.settings)[self.model]
        segments = {"", self.part[0], *self._listed, *task.settings.fairness_segments}
        segments |= {name for reason in self._distortions for name, _ in reason.underlabeled}
        found = self._gather(segments, self._grain, bounds[0], bounds[-1])
        self._leave_out_immature(found, segments)
        if (scored_by := found.task_to_score_by(task)) is not task:
            self.notes.append("These counts are scored as the settings were when they were made.")
        named = self._with_own_slice(found.pooled(scored_by, segments))
        found.note(_FOLDED, _when_folded(named, self.part))
        if scored_by is task and (state := self.snapshot.models.get(self.model)):
            # What the model has sent in all says whether it is binary, and not this range alone.
            scored_by = ModelView(self.snapshot, state).task
        places = np.searchsorted(bounds, named.counts.minutes, "right") - 1
        by_place = {place: part.counts() for place, part in named.counts.split_by(places)}
        sums = [by_place.get(place, Counts()) for place in range(len(bounds) - 1)]
        return _ScoredRange(self.model, named, scored_by), sums, found.gaps

    def _with_own_slice(self, named: NamedCounts) -> NamedCounts:
        """A value that the model has gets empty periods, and any other may be a typing mistake."""
        if self.part in named.slices:
            return named
        if self.part not in self._present_slices:
            value = slice_name(*self.part)
            raise BadQuery(f"model {self.model!r} has no event of {value!r} in this range")
        return named._replace(slices=[*named.slices, self.part])

    def _leave_out_immature(self, found: RangeCounts, segments: set[str]) -> None:
        """The day in which maturity ends keeps the labels of its mature hours, if they are kept."""
        if not ((state := self.snapshot.models.get(self.model)) and state.immature):
            return
        mature = int(max(state.label_end, 0) // 60) + 1
        start = end = self.calendar.start_of(mature, self._grain)
        hours: dict[str, NamedCounts] = {}
        if self.bounds[0] <= start < self.bounds[-1] and self._has_hours_at(start):
            end = self.calendar.start_of(mature, Period.HOUR)
            hours = self._gather(segments, Period.HOUR, start, end).by_scheme
        for scheme, named in found.by_scheme.items():
            counts = named.counts
            is_kept = cells.is_traffic(counts.keys) | (counts.minutes < start)
            parts = [named._replace(counts=counts.where(is_kept))]
            if part := hours.get(scheme):
                labels = part.counts.where(~cells.is_traffic(part.counts.keys)).counts()
                parts.append(part._replace(counts=MinuteCounts.at(start, labels)))
            found.by_scheme[scheme] = combined(parts)
        sentence = "Labels that are not yet mature are left out."
        found.gaps.append(Gap(self.model, sentence, end, max(self._now + 1, self.bounds[-1])))

    @cached_property
    def rows(self) -> SliceCounts:
        """For each period, its own slice and then those that it lists. A span is its number."""
        model, sums = self._scored, self._sums
        chosen, first = [], model.slices.index(self.part)
        for number, counts in enumerate(sums):
            withheld = [one for one in self._distortions if one.reaches(counts, model.slices)]
            if self._completeness.applies:
                withheld += self._completeness.withheld(self._share_of_labels(number))
            others = _active(counts, model.slices)
            if self.part != WHOLE:
                others = [code for code in others if model.slices[code][0] in self._listed]
            codes = [first, *(code for code in others if code != first)]
            chosen.append(ChosenSlices(str(number), [counts], codes, withheld))
        return SliceCounts(model, chosen)

    @cached_property
    def _distortions(self) -> list[Withheld]:
        """The history keeps too little to show such a bias, so it has that of everything read."""
        state = self.snapshot.models.get(self.model)
        return ModelView(self.snapshot, state).withheld.distortions(OVERALL) if state else []

    @cached_property
    def periods(self) -> list[dict[str, Any]]:
        model, sums, rows = self._scored, self._sums, self.rows
        found: list[dict[str, Any]] = [
            {"from": self.time(first), "to": self.time(end), "lacks": list(self._lacks(first, end))}
            for first, end in pairwise(self.bounds)
        ]
        for span, code, scores in zip(rows.spans, rows.codes, scores_json(rows), strict=True):
            period, (segment, value) = found[int(span)], model.slices[code]
            if (segment, value) == self.part:
                period |= scores
                if self._completeness.applies:
                    period["label_completeness"] = self._share_of_labels(int(span))
            if code == WHOLE_MODEL:
                if model.task.single_label:
                    period["confusion"] = confusion(sums[int(span)], model.classes)
                if compared_segments(model):
                    period["fairness"] = fairness_json(fairness(model, rows, span))
            elif segment in self._listed:
                period.setdefault("segments", {}).setdefault(segment, {})[value] = scores
        return found

    def _share_of_labels(self, period: int) -> float | None:
        counts = self._sums[period].of_slice(self._scored.slices.index(self.part))
        return self._completeness.share_of(counts, self.part, *self.bounds[period : period + 2])

    def _notes_on_labels(self) -> Iterator[str]:
        if self._completeness.applies:
            predicted = (period for period in self.periods if period["predictions"])
            yield from self._completeness.notes(
                [(it["from"], it["label_completeness"]) for it in predicted]
            )
        if is_judges(self.rows).any():
            yield f"Where a row is marked `judge_only`, its {JUDGES}."

    def json(self) -> dict[str, Any]:
        reasons = (reason for row in self.rows.withheld.values() for reason in row)
        segment, value = self.part
        return {
            "model": self.model,
            **({"segment": segment, "segment_value": value} if segment else {}),
            "task": self.rows.task.name,
            "headline": self.rows.task.average,
            "from": self.time(self.bounds[0]),
            "to": self.time(self.bounds[-1]),
            "by": self.by and self.by.value,
            "time_zone": self.calendar.zone.key,
            "since": None if self.since is None else self.time(self.since),
            "notes": [
                *self.notes,
                *self._notes_on_labels(),
                *dict.fromkeys(reason.text for reason in reasons),
            ],
            "periods": self.periods,
        }


def _when_folded(named: NamedCounts, part: Slice) -> Ints:
    """The hours or days in which a value has no counts, and its segment's `(other)` has some."""
    minutes, codes = named.counts.minutes, cells.slice_of(named.counts.keys)
    if (other := (part[0], OTHER)) not in named.slices:
        return minutes[:0]
    own = minutes[codes == named.slices.index(part)]
    return np.setdiff1d(minutes[codes == named.slices.index(other)], own)


def _active(counts: Counts, slices: Sequence[Slice]) -> list[int]:
    events = sum(
        counts.by_slice(kind, len(slices)) for kind in (Measure.PREDICTIONS, Measure.LABELED)
    )
    codes = [code for code in np.flatnonzero(events).tolist() if code != WHOLE_MODEL]
    return sorted(codes, key=slices.__getitem__)
