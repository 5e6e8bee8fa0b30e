"""Why a figure that cannot be right is not given.

Whoever chooses the rows of a `SliceCounts` says what is withheld from them, and it adds what their
own counts show. Every metric is read through it, so a figure is missing everywhere or nowhere.
"""

from collections.abc import Sequence
from enum import Flag, StrEnum, auto
from typing import NamedTuple

from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice


class Figures(Flag):
    """The kinds of figure that are withheld together."""

    NONE = 0
    LABEL_COUNTS = auto()
    """Each class's tp, fp, fn and support, and the confusions."""
    PRECISION = auto()
    """Of one class. It needs a fair sample of that class's predictions only."""
    CORRECTNESS = auto()
    """F1, and whatever else compares labels with predictions."""
    SCORES = auto()
    """What compares labels with the events' scores."""
    ESTIMATE = auto()
    FROM_LABELS = LABEL_COUNTS | PRECISION | CORRECTNESS | SCORES


class Why(StrEnum):
    """A key of the report's `withheld`, and a value of the series' label `reason`."""

    IMMATURE_LABELS = "immature_labels"
    UNEVEN_LABELS = "uneven_labels"
    UNEVEN_SCORES = "uneven_scores"
    NEGATIVE_COUNTS = "negative_counts"
    AMBIGUOUS_LISTS = "ambiguous_lists"
    IN_BASELINE = "in_baseline"


class Withheld(NamedTuple):
    """Some figures of a span of time, and the reason."""

    why: Why
    text: str
    """Whole sentences, for people."""
    figures: Figures = Figures.FROM_LABELS
    slices: frozenset[Slice] | None = None
    """None stands for the whole model and all of its slices."""
    underlabeled: frozenset[Slice] = frozenset()
    """If only segments decide who gets a label: the values that lack theirs."""

    def reaches(self, counts: Counts, slices: Sequence[Slice]) -> bool:
        """Whether it holds for a part of its span, which may have had none of those values."""
        if not self.underlabeled:
            return True
        predictions = counts.by_slice(Measure.PREDICTIONS, len(slices))
        return any(slices[code] in self.underlabeled for code in predictions.nonzero()[0].tolist())


# Other measures are sums of real numbers, or were not yet counted when an earlier release counted
# the pair that a correction takes back.
OF_LABELS = (Measure.LABELED, Measure.TP, Measure.FP, Measure.FN, Measure.CONFUSION, Measure.TASK)
OF_SCORES = (Measure.CONFIDENCE, Measure.SCORES, Measure.PROBABILITIES)

NEGATIVE_LABELS = Withheld(
    Why.NEGATIVE_COUNTS,
    "Figures from labels are withheld, because corrections took back pairs that were not counted "
    "here, and left a count below zero.",
)
NEGATIVE_SCORES = Withheld(
    Why.NEGATIVE_COUNTS,
    "Score metrics are withheld, because corrections took back scores that were not counted here, "
    "and left a count below zero.",
    Figures.SCORES | Figures.ESTIMATE,
)


def has_negative_labels(counts: Counts) -> bool:
    """For whoever scores one slice's counts without a `SliceCounts`."""
    return any(measure in OF_LABELS for measure in cells.measure_of(counts.keys[counts.values < 0]))
