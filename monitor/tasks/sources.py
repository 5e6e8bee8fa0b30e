"""The counts of who labeled each pair, and of what a trusted source said of another's labels.

An audit is a pair that has a label from the most trusted source, which is the truth, and from
another, which is its judge. Like any count of a pair, these are at the time of its first label.
Detectors need them when the second label comes, so each is counted again then, as `ARRIVED`.
"""

from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

import numpy as np

from monitor.arrays import Ints
from monitor.counts.cells import AUDIT_DETAILS, MOST_DETAILS, Measure
from monitor.counts.counter import CellCounter, Selection, among
from monitor.counts.sparse import Counts
from monitor.events.batch import Rejected
from monitor.events.columns import Events, Value, Verdicts
from monitor.names import OTHER, UNANSWERED
from monitor.tasks.base import Task
from monitor.tasks.contributions import Contributions

# The details of `Measure.AUDITS`. First, what the trusted labels add to tp, fp and fn.
TRUSTED = {Measure.TP: 0, Measure.FP: 1, Measure.FN: 2}
# By predicted class: whether the judge agreed with the model, and whether the model was right.
AGREED_RIGHT, AGREED_WRONG, DISPUTED_RIGHT, DISPUTED_WRONG = range(3, 7)
AUDITED = AGREED_RIGHT, AGREED_WRONG, DISPUTED_RIGHT, DISPUTED_WRONG
# By the class that the judge gave against the model: whether that was the truth.
UPHELD, OVERRULED = 7, 8
# By true class, where neither gave it.
UNSEEN = 9
ARRIVED = AUDIT_DETAILS // 2

# The details of `Measure.SOURCES`, from a source's first.
LABELS, COMPARED, AGREEING, ARRIVED_COMPARED, ARRIVED_AGREEING = range(5)
DISPUTED = 8
"""It is added where the source's label is not the model's answer."""
SOURCE_DETAILS = 2 * DISPUTED
LAGS = 32
"""The details before any source's count audits by the bits of the minutes that they took."""

Cell = tuple[Measure, str, int]
"""With its class and its detail."""


def source_detail(source: str) -> int:
    """A hash, so that counts keep their meaning when the order of the sources changes."""
    return LAGS + crc32(source.encode()) * SOURCE_DETAILS % (MOST_DETAILS - LAGS)


def of_source(counts: Counts, source: str) -> Ints:
    """A source's counts by detail. Each has those of agreed events, and those of disputed ones."""
    _, details, values = counts.measure(Measure.SOURCES)
    offsets = details - source_detail(source)
    is_its = (offsets >= 0) & (offsets < SOURCE_DETAILS)
    sums = np.bincount(offsets[is_its], values[is_its], SOURCE_DETAILS)
    return sums.astype(np.int64).reshape(2, DISPUTED).T


def count_sources(
    task: Task, counter: CellCounter, rows: Selection, events: Events, *, have_arrived: bool = False
) -> None:
    if "verdicts" not in events.further:
        return
    verdicts, predictions = events.column("verdicts"), events.prediction
    judged = verdicts.present.nonzero()[0]
    # An audit with no label is of a trusted one that has been counted as it arrived.
    are_repeats = ~events.label.present[judged] & have_arrived
    parts = predictions.codes[judged], verdicts.codes[judged], are_repeats
    sizes = len(predictions.names), len(verdicts.names), 2
    cases, which = np.unique(np.ravel_multi_index(parts, sizes), return_inverse=True)
    adds = Contributions(counter)
    for answer, said, is_repeat in np.column_stack(np.unravel_index(cases, sizes)).tolist():
        prediction, labels = predictions.names[answer], verdicts.names[said]
        # A label that does not count may have been stored under another task.
        with suppress(Rejected):
            found = list(_cells(task, prediction, labels, have_arrived))
            for measure, name, detail in found:
                is_trusted = measure == Measure.AUDITS and detail < ARRIVED + len(TRUSTED)
                if not (is_repeat and is_trusted):
                    adds.add(measure, name, detail)
        adds.next_case()
    adds.count(among(rows, judged), which)
    if have_arrived:
        _, bits = np.frexp(np.nan_to_num(events.column("delay")).clip(0))
        other = np.full(len(bits), counter.code(OTHER))
        counter.count(Measure.SOURCES, rows, other, bits.astype(np.int64))


def _cells(task: Task, prediction: Value, verdicts: Verdicts, has_arrived: bool) -> Iterator[Cell]:
    (_, truth), *others = verdicts

    def first_detail(source: str, label: Value) -> int:
        outcomes = task.outcomes(label, prediction)
        return source_detail(source) + DISPUTED * any(of != Measure.TP for of, _ in outcomes)

    for source, label in verdicts:
        if label is not None and not has_arrived:
            yield Measure.SOURCES, OTHER, first_detail(source, label) + LABELS
    if truth is None:
        return
    for source, label in others:
        assert label is not None
        compared = first_detail(source, label) + (ARRIVED_COMPARED if has_arrived else COMPARED)
        yield Measure.SOURCES, OTHER, compared
        if task.parse_label(label) == task.parse_label(truth):
            yield Measure.SOURCES, OTHER, compared + 1
    judge = others[0][1] if others else None
    for name, detail in _audit(task, prediction, truth, judge):
        yield Measure.AUDITS, name, detail + ARRIVED * has_arrived


def _audit(
    task: Task, prediction: Value, label: Value, judge: Value | None
) -> Iterator[tuple[str, int]]:
    for measure, name in task.outcomes(label, prediction).elements():
        yield name, TRUSTED[measure]
    if judge is None or not task.single_label or prediction == UNANSWERED:
        return
    answer, truth, verdict = (str(task.parse(value)) for value in (prediction, label, judge))
    if verdict == answer:
        yield answer, AGREED_RIGHT if truth == answer else AGREED_WRONG
    else:
        yield answer, DISPUTED_RIGHT if truth == answer else DISPUTED_WRONG
        yield verdict, UPHELD if truth == verdict else OVERRULED
    if truth not in (answer, verdict):
        yield truth, UNSEEN
