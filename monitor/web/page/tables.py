"""The rows of the class, segment and version tables: the worst, when there are too many."""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.weights import weighed
from monitor.metrics.classes import CLASS_F1, CLASS_F1_INTERVAL, CLASSES
from monitor.metrics.values import SliceScores
from monitor.names import INSIDE, OUTSIDE, VERSION
from monitor.scores.classes import defined
from monitor.scores.intervals import BoundedScore
from monitor.web.page.scope import Scope
from monitor.web.page.scores import breakdown_table

RowT = TypeVar("RowT")
_VERSIONS = 12


@dataclass(frozen=True)
class Listing(Generic[RowT]):
    """The rows that are shown, and how many there are in all."""

    rows: list[RowT]
    total: int


class ClassStanding(NamedTuple):
    """A class's F1 against its baseline's."""

    name: str
    f1: BoundedScore
    baseline: float | None
    fell: bool
    new: bool
    test_f1: float | None

    @property
    def value(self) -> float | None:
        return defined(self.f1.value)

    @property
    def change(self) -> float | None:
        return None if self.baseline is None or self.value is None else self.value - self.baseline


@dataclass(frozen=True)
class ClassListing(Listing[ClassStanding]):
    """The classes, with the columns that metrics declare for them."""

    columns: list[str]
    figures: list[list[str]]
    """By row and column."""


def lowest_first(f1: float | None) -> float:
    """A key to sort by, which puts an undefined score last."""
    return math.inf if f1 is None else f1


def _class_f1s(scores: SliceScores) -> dict[str, BoundedScore]:
    values, intervals = scores.column(CLASS_F1).tolist(), scores.column(CLASS_F1_INTERVAL).tolist()
    return {
        name: BoundedScore(value, *interval)
        for name, value, interval in zip(scores.names(CLASSES), values, intervals, strict=True)
    }


def classes(scope: Scope, limit: int) -> ClassListing:
    view = scope.view
    baseline = view.baseline(scope.code)
    # A baseline has a judge's errors, and a corrected F1 would always look better than it.
    is_corrected = view.context.has_judge and scope.scores.counts.is_corrected[scope.scores.row]
    usual = {} if baseline is None or is_corrected else _class_f1s(baseline)
    new, tolerance = set(view.new_classes(scope.span)), view.context.settings.tolerance
    tested, rows = view.test_class_f1(scope.code), []
    for name, f1 in _class_f1s(scope.scores).items():
        before = usual.get(name)
        # Both sides are samples, and among many classes some differ by chance.
        fell = before is not None and f1.high + tolerance < before.low
        was, test_f1 = defined(before.value) if before else None, tested.get(name, math.nan)
        rows.append(ClassStanding(name, f1, was, fell, name in new, defined(test_f1)))

    def is_calm(place: int) -> tuple[bool, bool]:
        return not rows[place].new, not rows[place].fell

    # Chosen by the top of the interval, so that classes with two labels do not fill the table.
    by_top = sorted(range(len(rows)), key=lambda place: (is_calm(place), rows[place].f1.high))
    worst = sorted(by_top[:limit], key=lambda at: (is_calm(at), lowest_first(rows[at].value)))
    declared = breakdown_table(scope.scores, CLASSES, worst)
    figures = [row.figures for row in declared.rows]
    return ClassListing([rows[place] for place in worst], len(rows), declared.columns, figures)


def segments(scope: Scope, limit: int) -> Listing[Scope]:
    """Chosen by open incidents and then surplus errors, which needs no score for each value."""
    view, labels, size = scope.view, weighed(scope.span.labels), len(scope.view.slices)
    # Versions and the two sides of `ood` have tables of their own.
    values = view.segment_values(scope.span)
    codes = [code for code, part in values if part[0] != VERSION and part not in (INSIDE, OUTSIDE)]
    if not codes:
        return Listing([], 0)
    troubled = {part for incident in view.state.open_incidents for part in incident.slices}
    labeled = labels.by_slice(Measure.LABELED, size)
    errors = labels.by_slice(Measure.FP, size) + labels.by_slice(Measure.FN, size)
    surplus = errors - labeled * float(errors[WHOLE_MODEL]) / max(labeled[WHOLE_MODEL], 1)
    codes.sort(key=lambda code: (view.slices[code] not in troubled, -surplus[code]))

    def badness(row: Scope) -> tuple[bool, bool, float]:
        return row.part not in troubled, not (row.fell or row.fell_too), lowest_first(row.f1)

    return Listing(sorted(Scope.each(view, scope.window, codes[:limit]), key=badness), len(codes))


def ood_sides(scope: Scope) -> list[Scope]:
    """Inside the distribution and outside it, of those that the model has seen."""
    view = scope.view
    codes = [view.slices.index(side) for side in (INSIDE, OUTSIDE) if side in view.slices]
    return Scope.each(view, scope.window, codes) if codes else []


def versions(scope: Scope) -> Listing[Scope]:
    """The busiest, by name."""
    view = scope.view
    codes = [code for code, (name, _) in view.segment_values(scope.span) if name == VERSION]
    found = Scope.each(view, scope.window, codes) if codes else []
    busiest = sorted(found, key=lambda row: (not row.open_kinds, -row.predictions))[:_VERSIONS]
    return Listing(sorted(busiest, key=lambda version: version.part), len(found))
