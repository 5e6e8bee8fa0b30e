"""A model's one sample of single events, for its examples, its pockets and its new traffic.

A hash gives each event a level: half of all events are at level 0, a quarter at level 1, and so
on. Of each level in each stratum, the latest `CAP` rows are kept. This is Gibbons and Tirthapura's
wave (2002), and these follow from it:

- All of the latest events are kept, and older ones ever more thinly. The events since any moment
  are therefore either all there, or at least `CAP` of them are.
- A row's chance of having been kept is known from the cuts, and depends only on its stratum and
  its time. One over that chance is how many events it stands for.
- The result does not depend on how the events were split among batches or workers, or on when
  they were thinned. The exception is rows that have no key and share a time, which are told
  apart by their order.
- Rows of minutes that have not been judged wait in blocks, each thinned by itself, so what the
  sample shows as of a block's end does not depend on later events. A block is one minute, unless
  its model waits long for its labels to mature.

So it can differ a little from a replay's where a worker counts many minutes at once, under a
`maturity` of over an hour, and in the bins of a narrow feature's first values after a start.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from zlib import crc32

import numpy as np

from monitor.arrays import Bytes, Floats, Ints
from monitor.counts.rows import FIRST_SEGMENT, LABEL, LEVELS, UNDRAWN, Rows, Stratum
from monitor.counts.sparse import run_starts
from monitor.stored import codec

CAP = 1100
"""Enough that the latest 1,000 mistakes are all kept."""
_CAPS = np.repeat([CAP, CAP, 300, math.inf], LEVELS)
"""By stratum and level."""
_CHANCES = 0.5 ** np.minimum(np.arange(1, LEVELS + 1), LEVELS - 1)
_WORTH_THINNING, _MOST_LOOSE, _LOOSE_PARTS, _MOST_CHUNKS = 1000, 50_000, 4, 16
_JUDGED = 0
"""The block of all the rows whose minutes have been judged. Any other is known by its end."""
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mixed(numbers: Ints) -> Ints:
    """A hash of each, by SplitMix64's finalizer."""
    bits = numbers.view(np.uint64)
    for shift, mixer in zip((30, 27), _MIXERS, strict=True):
        bits = (bits ^ bits >> np.uint64(shift)) * mixer
    return (bits ^ bits >> np.uint64(31)).view(np.int64)


def keys_of(names: Iterable[bytes]) -> Ints:
    """Of ids or sketches. No key is 0."""
    return np.fromiter(map(crc32, names), np.int64) + 1


def levels_of(keys: Ints) -> Bytes:
    zeros = LEVELS - 1 - np.frexp(mixed(keys) & (1 << LEVELS - 1) - 1)[1]
    return np.where(keys, zeros, UNDRAWN).astype(np.uint8)


class Ties(NamedTuple):
    """The latest time of an event that has no key, and how many such events have had it."""

    time: float = -math.inf
    events: int = 0


def _drawn(rows: Rows, ties: Ties) -> tuple[Rows, Ties]:
    """With a level for each row that has no key, by its time and its place among those."""
    if not len(places := np.flatnonzero(rows.levels == UNDRAWN)):
        return rows, ties
    times = rows.time[places]
    # One sort of plain integers groups equal times and keeps their order, and is the quickest.
    hashes, place_bits = mixed(times.view(np.int64)), len(times).bit_length()
    in_order = np.sort(hashes >> place_bits << place_bits | np.arange(len(times)))
    starts, ranks = run_starts(in_order >> place_bits), np.empty(len(times), np.int64)
    firsts = starts.repeat(np.diff(starts, append=len(times)))
    ranks[in_order & (1 << place_bits) - 1] = np.arange(1, len(times) + 1) - firsts
    ranks[times == ties.time] += ties.events
    levels, latest = rows.levels.copy(), times.max()
    levels[places] = levels_of(hashes + ranks)
    last = Ties(float(latest), int(ranks[times == latest].max()))
    return replace(rows, levels=levels), max(ties, last)


def _without_withdrawn(rows: Rows) -> Rows:
    """A withdrawal that finds no row stays, since that row may be in another part."""
    if not (is_withdrawal := rows.strata == Stratum.WITHDRAWN).any():
        return rows

    def identity(row: int) -> tuple[object, ...]:
        names = [rows.names[code] for code in rows.codes[row].tolist()]
        segments = frozenset(filter(None, names[FIRST_SEGMENT:]))
        return rows.keys[row], rows.time[row], names[LABEL][:1], segments

    held: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for row in np.flatnonzero(
        rows.is_labeled & np.isin(rows.keys, rows.keys[is_withdrawal])
    ).tolist():
        held[identity(row)].append(row)
    keep = np.ones(len(rows), np.bool_)
    for withdrawal in np.flatnonzero(is_withdrawal).tolist():
        for row in held[identity(withdrawal)]:
            is_alike = rows.weight[row] == rows.weight[withdrawal]
            is_alike &= (rows.outcomes[row] == rows.outcomes[withdrawal]).all()
            # The examples of release 0.2 have neither a weight nor outcomes.
            if keep[row] and (is_alike or not rows.weight[row]):
                keep[[row, withdrawal]] = False
                break
    return rows.where(keep)


def thinned(rows: Rows, ties: Ties | None = None) -> Rows:
    rows = _without_withdrawn(_drawn(rows, ties or Ties())[0])
    groups, cuts = rows.strata * LEVELS + rows.levels, rows.cuts.flatten()
    for group in np.flatnonzero(np.bincount(groups, minlength=len(_CAPS)) > _CAPS).tolist():
        first_to_go = -1 - int(_CAPS[group])
        times = np.partition(rows.time[groups == group], first_to_go)
        cuts[group] = max(cuts[group], times[first_to_go])
    return replace(rows.where(rows.time > cuts[groups]), cuts=cuts.reshape(rows.cuts.shape))


def stands_for(rows: Rows) -> Floats:
    """How many events each row of a thinned table stands for."""
    chances = np.ones(len(rows))
    for stratum, level in np.argwhere(np.isfinite(rows.cuts)).tolist():
        is_cut = (rows.strata == stratum) & (rows.time <= rows.cuts[stratum, level])
        chances -= _CHANCES[level] * is_cut
    return 1 / chances


class Chunk(NamedTuple):
    """Rows at rest. Checkpoints store it as an array, so the order is part of their format."""

    size: int
    packed: bytes

    @staticmethod
    def of(rows: Rows) -> "Chunk":
        return Chunk(len(rows), codec.encode(rows.compacted()))

    def rows(self) -> Rows:
        return codec.decode(self.packed, Rows, is_strict=False)

    def changed(self, change: Callable[[Rows], Rows]) -> "Chunk":
        return Chunk.of(change(self.rows()))


def _merged(chunks: tuple[Chunk, ...], *more: Rows) -> Rows:
    """Of all that there is for some stretch of time, so no withdrawal has anything left to find."""
    rows = thinned(Rows.concat([*(chunk.rows() for chunk in chunks), *more]))
    return rows.where(rows.strata != Stratum.WITHDRAWN)


def _with_rows(chunks: tuple[Chunk, ...], rows: Rows) -> tuple[Chunk, ...]:
    """The first chunk is rewritten only once the others have outgrown it."""
    later = sum(chunk.size for chunk in chunks[1:]) + len(rows)
    if chunks and (later > chunks[0].size or len(chunks) >= _MOST_CHUNKS):
        return (Chunk.of(_merged(chunks, rows)),)
    return *chunks, Chunk.of(rows)


@dataclass(frozen=True, eq=False)
class Sample:
    """It never changes, so a snapshot can share it."""

    blocks: dict[int, tuple[Chunk, ...]] = field(default_factory=dict)
    loose: tuple[Rows, ...] = ()
    """The latest tallies' rows, until they are enough to be worth thinning."""
    ties: Ties = field(default_factory=Ties)

    @staticmethod
    def of(rows: Rows) -> "Sample":
        return Sample({_JUDGED: (Chunk.of(thinned(rows)),)}) if len(rows) else Sample()

    def with_rows(self, parts: list[Rows]) -> "Sample":
        return Sample(self.blocks, (*self.loose, *parts), self.ties)

    def gathered(self) -> "Sample":
        """With its loose rows in one table, which has no other model's names."""
        if not self.loose:
            return self
        return replace(self, loose=(Rows.concat(self.loose).compacted(),))

    def settled(self, judged_until: float, block_seconds: int, *, is_idle: bool) -> "Sample":
        """Rows from `judged_until` on wait in blocks of that length, each thinned by itself."""
        size, is_piling_up = sum(map(len, self.loose)), len(self.loose) >= _LOOSE_PARTS
        if size < _WORTH_THINNING:
            return self if len(self.loose) < _MOST_CHUNKS else self.gathered()
        if size < _MOST_LOOSE and not (is_piling_up or is_idle):
            return self
        rows, ties = _drawn(Rows.concat(self.loose), self.ties)
        blocks = {end: chunks for end, chunks in self.blocks.items() if end > judged_until}
        due = (self.blocks[end] for end in sorted(self.blocks) if end <= judged_until or not end)
        blocks[_JUDGED] = tuple(chunk for chunks in due for chunk in chunks)
        is_waiting = rows.time >= judged_until
        waiting = rows.where(is_waiting)
        ends = (waiting.time // block_seconds + 1).astype(np.int64) * block_seconds
        parts = {end: waiting.where(ends == end) for end in np.unique(ends).tolist()}
        for end, part in (parts | {_JUDGED: rows.where(~is_waiting)}).items():
            if len(part):
                blocks[end] = _with_rows(blocks.get(end, ()), thinned(part))
        return Sample(blocks, (), ties)

    def rows(self, until: float = math.inf) -> Rows:
        """As the sample was at that time, in order of time."""
        stored = [chunk.rows() for chunks in self.blocks.values() for chunk in chunks]
        loose, _ = _drawn(Rows.concat(self.loose), self.ties)
        parts = [part.where(part.time < until) for part in (*stored, loose)]
        rows = _merged((), *filter(len, parts))
        return rows[np.lexsort([rows.keys, rows.time])]

    def changed(self, change: Callable[[Rows], Rows]) -> "Sample":
        blocks = {
            end: tuple(chunk.changed(change) for chunk in chunks)
            for end, chunks in self.blocks.items()
        }
        return Sample(blocks, tuple(change(rows).compacted() for rows in self.loose), self.ties)
