"""The counts that the history has yet to be given, under their names.

They are gathered into numbered batches. A checkpoint seals the open one and carries all that are
not yet written, so a batch is in the history's database once or not at all. With no database,
nothing is sealed, and the open batch is the whole history. Batches are replaced and never changed.

As in a tally, a segment's `(missing)` holds only what shadows add to it. The rest is worked out on
reading, so it does not depend on when the segment first came. Whatever is left out is in a `Gap`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.counts import cells
from monitor.counts.calendar import QUARTER
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import Slice
from monitor.events.times import iso
from monitor.names import MISSING, VERSION
from monitor.stored.base import Stored

BEGINNING = -(1 << 40)
"""A minute before any other."""
_MOST_PARTS, _LARGE_PART = 32, 1_500_000


class NamedCounts(NamedTuple):
    """Some of one model's counts, with the names that their codes had."""

    classes: Sequence[str]
    slices: Sequence[Slice]
    counts: MinuteCounts


class Gap(NamedTuple):
    """What the history lacks in a span of minutes. The order of the fields is the stored format.

    One of no length lacks nothing. It says that what came before was counted by another rule.
    """

    model: str
    """Empty for every model."""
    sentence: str
    first: int
    until: int


@dataclass(frozen=True)
class Batch:
    counts: dict[tuple[str, str], tuple[NamedCounts, ...]] = field(default_factory=dict)
    """By model and scheme."""
    gaps: dict[tuple[str, str], Gap] = field(default_factory=dict)
    """By model and sentence."""

    @property
    def size(self) -> int:
        return sum(len(part.counts) for parts in self.counts.values() for part in parts)


class Unwritten(NamedTuple):
    """What a log has that its database may lack."""

    lineage: str
    batches: dict[int, Batch]
    last_minute: int


class StoredNamedCounts(Stored):
    model: str
    scheme: str
    classes: list[str]
    slices: list[tuple[str, str]]
    counts: MinuteCounts


class StoredBatch(Stored):
    counts: list[StoredNamedCounts]
    gaps: list[tuple[str, str, int, int]]
    """As `track.history.Gap` has them."""


class StoredHistory(Stored):
    """The batches that the history's database may not have yet, by number."""

    lineage: str
    batches: dict[int, StoredBatch]
    next_number: int
    last_minute: int
    first_minutes: list[tuple[int, int]]
    lost_at: int
    whole_from: dict[str, int]


@dataclass
class HistoryLog:
    lineage: str = ""
    """A database whose batches are this log's has the same."""
    sealed: dict[int, Batch] = field(default_factory=dict)
    """By number."""
    open: Batch = field(default_factory=Batch)
    number: int = 1
    """Of the open batch."""
    last_minute: int = BEGINNING
    """The latest that any count was dated."""
    first_minutes: list[tuple[int, int]] = field(default_factory=list)
    """A number, and the earliest minute in the batches since the entry before. Both rise."""
    lost_at: int = BEGINNING
    """Counts of earlier minutes may repeat those of a lost state, and are not summed with later."""
    whole_from: dict[str, int] = field(default_factory=dict)
    """By model: the history may not have the pairs of earlier minutes, as they would count now."""

    def add_corrections(self, model: str, scheme: str, named: NamedCounts) -> None:
        """One cannot take back a pair that the history does not have."""
        if not len(counts := named.counts):
            return
        whole_from = self.whole_from.get(model, BEGINNING)
        if len(early := counts.minutes[counts.minutes < whole_from]):
            sentence = (
                f"Later corrections to labels from before {iso(whole_from * 60)} are left out, "
                "because the history does not have those labels as they count now."
            )
            self.add_gap(Gap(model, sentence, int(early.min()), int(early.max()) + 1))
        self.add(model, scheme, named._replace(counts=counts.where(counts.minutes >= whole_from)))

    def add_gap(self, gap: Gap) -> None:
        known = self.open.gaps.get(key := (gap.model, gap.sentence), gap)
        self.open.gaps[key] = Gap(*key, min(gap.first, known.first), max(gap.until, known.until))
        self.note_first_minute(gap.first)

    def add(self, model: str, scheme: str, named: NamedCounts) -> None:
        if not len(named.counts):
            return
        is_kept = cells.IN_HISTORY[cells.measure_of(named.counts.keys)]
        if not len(counts := named.counts.where(is_kept)):
            return
        self.last_minute = max(self.last_minute, int(counts.minutes.max()))
        self.note_first_minute(int(counts.minutes.min()))
        parts = (*self.open.counts.get((model, scheme), ()), named._replace(counts=counts))
        small = sum(size for part in parts if (size := len(part.counts.keys)) <= _LARGE_PART)
        is_many = len(parts) % _MOST_PARTS == 0 or small > 1.5 * _LARGE_PART
        self.open.counts[model, scheme] = _compacted(parts, self.lost_at) if is_many else parts

    def note_first_minute(self, minute: int) -> None:
        """One entry a day is enough."""
        while self.first_minutes and self.first_minutes[-1][1] // 1440 >= minute // 1440:
            minute = min(minute, self.first_minutes.pop()[1])
        self.first_minutes.append((self.number, minute))

    def first_minute_after(self, written: int) -> int | None:
        """No batch after that one has an earlier count. None if they have none at all."""
        return next((minute for number, minute in self.first_minutes if number > written), None)

    def seal(self) -> Unwritten:
        counts = {key: _compacted(parts, self.lost_at) for key, parts in self.open.counts.items()}
        self.sealed = self.sealed | {self.number: Batch(counts, self.open.gaps)}
        self.open, self.number = Batch(), self.number + 1
        return Unwritten(self.lineage, self.sealed, self.last_minute)

    def release(self, written: int) -> None:
        self.sealed = {number: batch for number, batch in self.sealed.items() if number > written}

    def start_afresh(self) -> None:
        self.sealed, self.open = {}, Batch()

    def unwritten(self) -> Unwritten:
        so_far = Batch(dict(self.open.counts), dict(self.open.gaps))
        return Unwritten(self.lineage, self.sealed | {self.number: so_far}, self.last_minute)

    @property
    def size(self) -> int:
        return sum(batch.size for batch in self.sealed.values())

    def dump(self) -> StoredHistory:
        """Right after `seal`."""
        return StoredHistory(
            lineage=self.lineage,
            batches={number: _dumped(batch) for number, batch in self.sealed.items()},
            next_number=self.number,
            last_minute=self.last_minute,
            first_minutes=self.first_minutes,
            lost_at=self.lost_at,
            whole_from=self.whole_from,
        )

    @classmethod
    def load(cls, stored: StoredHistory) -> Self:
        return cls(
            stored.lineage,
            {number: _loaded(batch) for number, batch in stored.batches.items()},
            Batch(),
            stored.next_number,
            stored.last_minute,
            stored.first_minutes,
            stored.lost_at,
            stored.whole_from,
        )


def _dumped(batch: Batch) -> StoredBatch:
    counts = [
        StoredNamedCounts(model, scheme, list(classes), list(slices), counts)
        for (model, scheme), parts in batch.counts.items()
        for classes, slices, counts in parts
    ]
    return StoredBatch(counts, list(batch.gaps.values()))


def _loaded(stored: StoredBatch) -> Batch:
    batch = Batch(gaps={(gap[0], gap[1]): Gap(*gap) for gap in stored.gaps})
    for part in stored.counts:
        named = NamedCounts(part.classes, part.slices, part.counts)
        key = part.model, part.scheme
        batch.counts[key] = (*batch.counts.get(key, ()), named)
    return batch


def without_missing(named: NamedCounts) -> NamedCounts:
    """For counts as a model holds them, in which every `(missing)` has been worked out."""
    counts, slices = named.counts, cells.slice_of(named.counts.keys)
    kept = counts.where(np.array([value != MISSING for _, value in named.slices])[slices])
    if (VERSION, MISSING) not in named.slices:
        return named._replace(counts=kept)
    signs = np.array([segment == VERSION for segment, _ in named.slices], np.int64)
    signs[WHOLE_MODEL] = -1
    keys = counts.keys & cells.WITHIN_SLICE
    keys |= named.slices.index((VERSION, MISSING)) << cells.SLICE_SHIFT
    excess = MinuteCounts(counts.minutes, keys, counts.values * signs[slices])
    excess = excess.where(cells.is_per_slice(keys)).summed()
    # A shortfall is of events from before the first version, and no shadow's.
    is_total = np.isin(cells.measure_of(excess.keys), [Measure.PREDICTIONS, Measure.LABELED])
    is_short = np.isin(excess.minutes, excess.minutes[is_total & (excess.values < 0)])
    return named._replace(counts=MinuteCounts.concat([kept, excess.where(~is_short)]))


def _compacted(parts: Sequence[NamedCounts], edge: int) -> tuple[NamedCounts, ...]:
    """Large parts are left as they are, so that each count is summed only a few times."""
    large = [part for part in parts if len(part.counts) > _LARGE_PART]
    if not (small := [part for part in parts if len(part.counts) <= _LARGE_PART]):
        return tuple(large)
    first, *rest = small
    if rest and len(first.counts) > 4 * sum(len(part.counts) for part in rest):
        return *large, first, combined(rest, edge)
    return *large, combined(small, edge)


def combined(parts: Iterable[NamedCounts], edge: int = BEGINNING) -> NamedCounts:
    """By the quarter of an hour, under one list of names. No sum lies across the minute `edge`."""
    classes: dict[str, int] = {}
    slices: dict[Slice, int] = {}
    found: dict[tuple[int, int], list[NamedCounts]] = {}
    for named in parts:
        found.setdefault((id(named.classes), id(named.slices)), []).append(named)
    recoded = []
    for same in found.values():
        class_to = np.array([classes.setdefault(name, len(classes)) for name in same[0].classes])
        slice_to = np.array([slices.setdefault(name, len(slices)) for name in same[0].slices])
        counts = MinuteCounts.concat(part.counts for part in same)
        recoded.append(
            MinuteCounts(
                counts.minutes, cells.recoded(counts.keys, slice_to, class_to), counts.values
            )
        )
    counts = MinuteCounts.concat(recoded)
    is_before = counts.minutes < edge
    before, after = (counts.where(side).summed(QUARTER) for side in (is_before, ~is_before))
    after = after.moved_to(np.maximum(after.minutes, edge))
    return NamedCounts(list(classes), list(slices), MinuteCounts.concat([before, after]))
