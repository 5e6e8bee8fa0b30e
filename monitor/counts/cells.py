"""What is counted. A cell is a slice, a measure, a class and a detail, packed into one integer.

Slice 0 is the whole model. Class 0 is `(other)`, and is also used by measures that have no class.
Keys sort by slice, then measure, so either is a contiguous range. The numbers of the measures are
stored in checkpoints and tallies: add new ones at the end.
"""

from enum import IntEnum

from monitor.arrays import Bools, Ints

WHOLE_MODEL = 0
SLICE_SHIFT = 42
MEASURE_SHIFT = 36
CLASS_SHIFT = 18
_FIELD = (1 << CLASS_SHIFT) - 1
WITHIN_SLICE = (1 << SLICE_SHIFT) - 1

# Sums of real numbers are fixed point, in two halves so that neither overflows.
SUM_UNIT = 1 << 36
SUM_SPLIT = 22


class Measure(IntEnum):
    PREDICTIONS = 0
    CONFIDENCE = 1
    """Detail: predicted positive or not, and the score's coarse bin."""
    LABELED = 2
    TP = 3
    FP = 4
    FN = 5
    SCORES = 6
    """Detail: the outcome and the score's bin."""
    SCORE_SUMS = 7
    PROBABILITIES = 8
    """How many events the Brier and log loss sums cover."""
    UNUSABLE_SCORES = 9
    REPEATS = 10
    TASK = 11
    """Detail: whatever the model's kind of task says."""
    TASK_SUMS = 12
    # The rest are kept for the whole model only.
    EVENTS = 32
    PREDICTED = 33
    CONFUSION = 34
    """Errors only. The class is the truth, and the detail is the predicted class."""


SCORE_MEASURES = (
    Measure.CONFIDENCE,
    Measure.SCORES,
    Measure.SCORE_SUMS,
    Measure.PROBABILITIES,
    Measure.UNUSABLE_SCORES,
)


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
    return measure_of(keys) < int(Measure.EVENTS)


def recode(
    slices: Ints, measures: Ints, classes: Ints, details: Ints, slice_to: Ints, class_to: Ints
) -> Ints:
    """Keys for cells whose slices and classes take new codes."""
    confusions = (measures == int(Measure.CONFUSION)).nonzero()[0]
    details = details.copy()
    details[confusions] = class_to[details[confusions]]
    return pack(slice_to[slices], measures, class_to[classes], details)


def rekey(keys: Ints, slice_to: Ints, class_to: Ints) -> Ints:
    """As `recode`, for packed keys. A slice that maps to -1 gets a negative key."""
    parts = slice_of(keys), measure_of(keys), class_of(keys), detail_of(keys)
    return recode(*parts, slice_to, class_to)
