"""What is counted. A cell is a slice, a measure, a class and a detail, packed into one key.

Slice 0 is the whole model. Class 0 is `(other)`, and is also used by measures that have no class.
Keys sort by slice and then by measure, so each of those is a contiguous range of keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.fits import FITS
from monitor.scores.ranking import BINS, COARSE_BINS, TAIL_BINS

WHOLE_MODEL = 0
SLICE_SHIFT = 42
MEASURE_SHIFT = 36
CLASS_SHIFT = 18
MOST_DETAILS = 1 << CLASS_SHIFT
WITHIN_SLICE = (1 << SLICE_SHIFT) - 1
_FIELD = MOST_DETAILS - 1
MEASURE_NUMBERS = 1 << (SLICE_SHIFT - MEASURE_SHIFT)

# Sums of real numbers are fixed point, in two halves so that neither overflows.
SUM_UNIT = 1 << 36
SUM_SPLIT = 22


class Measure(IntEnum):
    """Checkpoints and tallies store these numbers, so a number never changes its meaning."""

    PREDICTIONS = 0
    CONFIDENCE = 1
    LABELED = 2
    TP = 3
    FP = 4
    FN = 5
    SCORES = 6
    SCORE_SUMS = 7
    PROBABILITIES = 8
    UNUSABLE_SCORES = 9
    REPEATS = 10
    TASK = 11
    TASK_SUMS = 12
    SCORE_TAILS = 13
    SLICE_CONFUSION = 14
    UNANSWERED = 15
    AUDITS = 16
    SOURCES = 17
    EMBEDDINGS = 18
    BY_VERSION = 30
    DUELS = 31
    EVENTS = 32
    PREDICTED = 33
    CONFUSION = 34
    CONFLICTS = 35


@dataclass(frozen=True)
class Traits:
    """What counting, tallies, windows and detectors need to know of a measure."""

    details: int = 1
    """How many values its detail can have."""
    detail_is_class: bool = False
    per_slice: bool = True
    """Otherwise it is counted for the whole model only."""
    from_scores: bool = False
    """It is dropped when the settings give scores another meaning."""
    for_f1: bool = False
    """F1 is made of it, so every slice's detectors get it and the long chart keeps it."""
    for_alerts: bool = False
    """Detectors get the whole model's counts of it."""
    in_history: bool = False


MISSED, IGNORED = range(2)
AUDIT_DETAILS = 20

MEASURES: dict[int, Traits] = {
    Measure.EVENTS: Traits(per_slice=False),
    # Repeats of an id that the join left out, though their prediction or score was another.
    Measure.CONFLICTS: Traits(per_slice=False),
    Measure.PREDICTIONS: Traits(for_alerts=True, in_history=True),
    Measure.PREDICTED: Traits(per_slice=False, for_alerts=True),
    # The detail is a `Fit`.
    Measure.EMBEDDINGS: Traits(FITS, per_slice=False, for_alerts=True),
    Measure.LABELED: Traits(for_f1=True, in_history=True),
    Measure.TP: Traits(for_f1=True, in_history=True),
    Measure.FP: Traits(for_f1=True, in_history=True),
    Measure.FN: Traits(for_f1=True, in_history=True),
    # Labeled events with no answer, as `MISSED` or `IGNORED`. A miss has its one true class.
    Measure.UNANSWERED: Traits(2, for_f1=True, in_history=True),
    # Errors only. The class is the truth, and the detail is the predicted class.
    Measure.CONFUSION: Traits(
        MOST_DETAILS, detail_is_class=True, per_slice=False, for_alerts=True, in_history=True
    ),
    # The same events in every slice. The whole model's are what a segment's `(missing)` is made
    # from. `CONFUSION` cannot serve for that, as it also has events that were stored without these.
    Measure.SLICE_CONFUSION: Traits(MOST_DETAILS, detail_is_class=True),
    # All scores, by whether the prediction is positive and by coarse bin.
    Measure.CONFIDENCE: Traits(2 * COARSE_BINS, from_scores=True, for_alerts=True),
    # Labeled scores, by whether the truth is positive, whether the model was right, and bin.
    Measure.SCORES: Traits(4 * BINS, from_scores=True, for_alerts=True),
    # Those in a probability's first or last bin again, by the same two bits and by tail bin.
    Measure.SCORE_TAILS: Traits(4 * TAIL_BINS, from_scores=True),
    # The two halves of each sum: of scores, of squared errors, and of log losses.
    Measure.SCORE_SUMS: Traits(6, from_scores=True),
    # The events that the last two of those sums cover.
    Measure.PROBABILITIES: Traits(from_scores=True),
    Measure.UNUSABLE_SCORES: Traits(from_scores=True),
    # The details are those of `tasks.consistency`.
    Measure.REPEATS: Traits(6, in_history=True),
    # The details of these two are those of `tasks.sources`.
    Measure.AUDITS: Traits(AUDIT_DETAILS, for_alerts=True, in_history=True),
    Measure.SOURCES: Traits(MOST_DETAILS, per_slice=False, for_alerts=True),
    # The details of these two are those of `tasks.versions`.
    Measure.BY_VERSION: Traits(MOST_DETAILS),
    Measure.DUELS: Traits(MOST_DETAILS, per_slice=False),
    # Each kind of task gives the details of these two its own meaning.
    Measure.TASK: Traits(MOST_DETAILS, in_history=True),
    Measure.TASK_SUMS: Traits(MOST_DETAILS, in_history=True),
}

# The measures that `counts.weights` describes, by the measure that each belongs to. Their numbers
# are stored too, so this order never changes.
_WEIGHED = (
    Measure.LABELED,
    Measure.TP,
    Measure.FP,
    Measure.FN,
    Measure.CONFUSION,
    Measure.SCORES,
    Measure.SCORE_TAILS,
    Measure.PROBABILITIES,
    Measure.TASK,
)
FIRST_EXTRA = 39
EXTRA_SQUARES = {Measure.TP: 43, Measure.FP: 44, Measure.FN: 45}
EXTRA_HIGH = {measure: number for number, measure in enumerate(_WEIGHED, 46)}
EXTRA_LOW = {measure: number for number, measure in enumerate(_WEIGHED, 55)}
EXTRA_HIGH[Measure.SLICE_CONFUSION], EXTRA_LOW[Measure.SLICE_CONFUSION] = 41, 42
EXTRA_HIGH[Measure.UNANSWERED], EXTRA_LOW[Measure.UNANSWERED] = 39, 40
MEASURES |= {
    number: replace(MEASURES[base], details=3) for base, number in EXTRA_SQUARES.items()
} | {number: MEASURES[base] for base, number in (*EXTRA_HIGH.items(), *EXTRA_LOW.items())}


def measures_where(test: Callable[[Traits], bool]) -> Bools:
    """Indexed by a measure's number: whether its traits pass the test."""
    chosen = np.zeros(MEASURE_NUMBERS, np.bool_)
    chosen[[measure for measure, traits in MEASURES.items() if test(traits)]] = True
    return chosen


def any_of(*measures: int) -> Bools:
    """Indexed by a measure's number: whether it is one of these."""
    return np.isin(np.arange(MEASURE_NUMBERS), measures)


_OF_TRAFFIC = [
    Measure.CONFLICTS,
    Measure.EVENTS,
    Measure.PREDICTIONS,
    Measure.PREDICTED,
    Measure.CONFIDENCE,
    Measure.UNUSABLE_SCORES,
    Measure.EMBEDDINGS,
]
PER_SLICE = measures_where(lambda traits: traits.per_slice)
DETAIL_IS_CLASS = measures_where(lambda traits: traits.detail_is_class)
FROM_SCORES = measures_where(lambda traits: traits.from_scores)
FOR_F1 = measures_where(lambda traits: traits.for_f1)
FOR_ALERTS = measures_where(lambda traits: traits.for_alerts or traits.for_f1)
IN_HISTORY = measures_where(lambda traits: traits.in_history)
_FOR_SLICE_ALERTS = FOR_F1 | any_of(Measure.PREDICTIONS)


def pack(slices: Ints, measures: Ints, classes: Ints, details: Ints) -> Ints:
    return slices << SLICE_SHIFT | measures << MEASURE_SHIFT | classes << CLASS_SHIFT | details


def slice_of(keys: Ints) -> Ints:
    return keys >> SLICE_SHIFT


def measure_of(keys: Ints) -> Ints:
    return (keys & WITHIN_SLICE) >> MEASURE_SHIFT


def class_of(keys: Ints) -> Ints:
    return keys >> CLASS_SHIFT & _FIELD


def detail_of(keys: Ints) -> Ints:
    return keys & _FIELD


def is_per_slice(keys: Ints) -> Bools:
    return PER_SLICE[measure_of(keys)]


def is_traffic(keys: Ints) -> Bools:
    """Whether the count is of all predictions, and not of labeled events."""
    return np.isin(measure_of(keys), _OF_TRAFFIC)


def is_for_alerts(keys: Ints) -> Bools:
    """Whether detectors and explanations use the count."""
    measures = measure_of(keys)
    return np.where(keys <= WITHIN_SLICE, FOR_ALERTS[measures], _FOR_SLICE_ALERTS[measures])


def recoded_details(measures: Ints, details: Ints, class_to: Ints) -> Ints:
    """The details, with new codes for those that are classes."""
    are_classes = DETAIL_IS_CLASS[measures].nonzero()[0]
    details = details.copy()
    details[are_classes] = class_to[details[are_classes]]
    return details


def recoded(keys: Ints, slice_to: Ints, class_to: Ints) -> Ints:
    """The keys under new codes. A slice that maps to -1 gets a negative key."""
    measures = measure_of(keys)
    details = recoded_details(measures, detail_of(keys), class_to)
    return pack(slice_to[slice_of(keys)], measures, class_to[class_of(keys)], details)
