"""The rows of the class, segment and version tables: the worst, when there are too many."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.names import VERSION
from monitor.tasks.base import Scores
from monitor.web.page.scope import Scope

RowT = TypeVar("RowT")
_VERSIONS = 12


@dataclass(frozen=True)
class Table(Generic[RowT]):
    rows: list[RowT]
    total: int


@dataclass(frozen=True)
class ClassRow:
    name: str
    scores: Scores
    baseline: float | None
    change: float | None
    fell: bool
    new: bool


def classes(scope: Scope, scores: Scores, limit: int) -> Table[ClassRow]:
    view = scope.view
    usual = (view.baseline(scope.code, per_class=True) or {}).get("classes", {})
    new, tolerance = set(view.new_classes(scope.span)), view.subject.settings.tolerance
    rows = []
    for name, own in scores["classes"].items():
        baseline = usual[name]["f1"] if name in usual else None
        # Both sides are samples, and among many classes some differ by chance.
        fell = name in usual and own["f1_interval"][1] + tolerance < usual[name]["f1_interval"][0]
        change = None if baseline is None else own["f1"] - baseline
        rows.append(ClassRow(name, own, baseline, change, fell, name in new))
    # By the top of the interval, so that a class with two labels does not lead the table.
    rows.sort(key=lambda row: (not row.new, not row.fell, row.scores["f1_interval"][1]))
    return Table(rows[:limit], len(rows))


def segments(scope: Scope, limit: int) -> Table[Scope]:
    """Chosen by open incidents and then surplus errors, which needs no score for each value."""
    view, labels, size = scope.view, scope.span.labels, len(scope.view.slices)
    codes = [code for code, (name, _) in view.segment_values(scope.span) if name != VERSION]
    troubled = {incident.slice for incident in view.state.open_incidents}
    n, fp, fn = (labels.by_slice(m, size) for m in (Measure.LABELED, Measure.FP, Measure.FN))
    surplus = fp + fn - n * float(fp[WHOLE_MODEL] + fn[WHOLE_MODEL]) / max(n[WHOLE_MODEL], 1)
    codes.sort(key=lambda code: (view.slices[code] not in troubled, -surplus[code]))
    rows = [Scope(view, scope.window, code) for code in codes[:limit]]
    rows.sort(key=lambda s: (s.part not in troubled, not s.fell, np.fmin(s.headline.high, 2)))
    return Table(rows, len(codes))


def versions(scope: Scope) -> Table[Scope]:
    """The busiest, by name."""
    view = scope.view
    codes = [code for code, (name, _) in view.segment_values(scope.span) if name == VERSION]
    found = [Scope(view, scope.window, code) for code in codes]
    busiest = sorted(found, key=lambda s: (not s.open_kinds, -s.predictions))[:_VERSIONS]
    return Table(sorted(busiest, key=lambda version: version.part), len(found))
