"""A tally's cells in a model's own codes, with what is past the caps folded."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import NO_COUNTS, MinuteCounts
from monitor.counts.tally import ModelTally, TallyCells
from monitor.names import MISSING, VERSION
from monitor.track.vocabulary import DROPPED, Vocabulary

_MANY_COUNTS = 1000


def _tables(tally: ModelTally) -> TallyCells:
    return TallyCells.concat([tally.traffic, tally.labeled, tally.corrections])


def _sum_by(codes: Ints, counts: Ints, chosen: Bools, size: int) -> Ints:
    sums = np.zeros(size, np.int64)
    np.add.at(sums, codes[chosen], np.abs(counts[chosen]))
    return sums


def _class_sums(tally: ModelTally) -> tuple[Ints, Ints]:
    table = _tables(tally)
    is_whole, size = table.slices == WHOLE_MODEL, len(tally.classes)
    predicted, true = (
        _sum_by(table.classes, table.counts, is_whole & np.isin(table.measures, measures), size)
        for measures in ([Measure.PREDICTED], [Measure.TP, Measure.FN])
    )
    return predicted, true


def class_weights(tally: ModelTally) -> Ints:
    """How often each of the tally's classes occurs, as a prediction or as a label."""
    return np.asarray(np.add(*_class_sums(tally)))


def class_events(tally: ModelTally) -> Ints:
    """How many events each of the tally's classes is in, at the least."""
    return np.maximum(*_class_sums(tally))


def slice_events(tally: ModelTally) -> Ints:
    """How many events each of the tally's slices has."""
    table = _tables(tally)
    predictions, labels = (
        _sum_by(table.slices, table.counts, table.measures == measure, len(tally.slices))
        for measure in (Measure.PREDICTIONS, Measure.LABELED)
    )
    return np.maximum(predictions, labels)


def without_unserved_segments(tally: ModelTally, known: Collection[str]) -> ModelTally:
    """A segment that only shadows have must not become one of the model's."""
    events = slice_events(tally).tolist()
    served = {"", *known, *(name for (name, _), n in zip(tally.slices, events, strict=True) if n)}
    is_kept = np.array([name in served or name == VERSION for name, _ in tally.slices])
    if is_kept.all():
        return tally
    codes, classes = is_kept.cumsum() - 1, np.arange(len(tally.classes))
    tables = (table.where(is_kept[table.slices]).recoded(codes, classes) for table in tally.tables)
    return replace(tally, slices=list(compress(tally.slices, is_kept))).with_tables(tables)


def keyed(table: TallyCells, slice_codes: Ints, class_codes: Ints) -> MinuteCounts:
    if not len(table):
        return NO_COUNTS
    details = cells.recoded_details(table.measures, table.details, class_codes)
    slices, classes = slice_codes[table.slices], class_codes[table.classes]
    keys = cells.pack(slices, table.measures, classes, details)
    counts = MinuteCounts(table.minutes, keys, table.counts).where(keys >= 0)
    # The windows and the detectors both add them up, and can share the cost of sorting many.
    return counts.by_key() if len(counts) > _MANY_COUNTS else counts


def with_missing(
    counts: MinuteCounts, vocabulary: Vocabulary, events: Measure | None, but: str = ""
) -> MinuteCounts:
    """Adds each segment's `(missing)`: the whole model less the segment's values.

    `events` counts each event once, which shows cheaply where nothing is missing. The segment
    `but` has its own already.
    """
    if not len(counts):
        return counts
    return MinuteCounts.concat([counts, *_missing(counts, vocabulary, events, but)])


def _missing(
    counts: MinuteCounts, vocabulary: Vocabulary, events: Measure | None, but: str
) -> Iterator[MinuteCounts]:
    size, segments = len(vocabulary.slices), vocabulary.segments()
    measures = cells.measure_of(counts.keys)
    # An event that is ignored for having no answer is not among the labeled ones.
    if events is Measure.LABELED and np.count_nonzero(measures == int(Measure.UNANSWERED)):
        events = None
    if events is not None:
        counted = (measures == int(events)).nonzero()[0]
        totals = np.bincount(cells.slice_of(counts.keys[counted]), counts.values[counted], size)
        # Only shadows come with counts of their own there.
        offsets = vocabulary.slices.code((VERSION, MISSING))
        if offsets != DROPPED and totals[offsets]:
            events = None
        elif totals.sum() == totals[WHOLE_MODEL] * (1 + len(segments)):
            return
    slices = cells.slice_of(counts.keys)
    for segment, codes in segments.items():
        if segment == but or (events is not None and totals[codes].sum() == totals[WHOLE_MODEL]):
            continue
        missing = vocabulary.slice_code((segment, MISSING))
        signs = np.zeros(len(vocabulary.slices), np.int64)
        signs[codes], signs[WHOLE_MODEL], signs[missing] = -1, 1, 0
        chosen = ((signs[slices] != 0) & cells.is_per_slice(counts.keys)).nonzero()[0]
        keys = counts.keys[chosen] & cells.WITHIN_SLICE | missing << cells.SLICE_SHIFT
        yield MinuteCounts(
            counts.minutes[chosen], keys, counts.values[chosen] * signs[slices[chosen]]
        )
