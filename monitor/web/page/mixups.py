"""For one slice: what each class is taken for, and what is taken for it."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.weights import weighed
from monitor.metrics.withheld import Figures
from monitor.scores.classes import ClassTable, Confusions
from monitor.tasks.base import class_table, unanswered_by_class
from monitor.web.page.scope import Scope


class Mixups(NamedTuple):
    """Other classes, each with its events, the commonest first."""

    taken_for: list[tuple[str, float]]
    taken_for_it: list[tuple[str, float]]


def with_confusions(scope: Scope) -> ClassTable | None:
    """None for a task that has none, and where they are withheld."""
    view, counts = scope.view, scope.span.labels.of_slice(scope.code)
    if not view.task.single_label or scope.scores.withholds(Figures.LABEL_COUNTS):
        return None
    table = class_table(counts, len(view.classes))
    if scope.code == WHOLE_MODEL:
        return table
    errors = Confusions(*weighed(counts).measure(Measure.SLICE_CONFUSION))
    # Counts of earlier releases lack the confusions or their weights, and so do not add up.
    taken = table.fn - unanswered_by_class(weighed(counts), len(view.classes))
    for ends, total in ((errors.truth, taken), (errors.predicted, table.fp)):
        if not np.allclose(np.bincount(ends, errors.count, len(total)), total, 1e-12, 1e-6):
            return None
    return None if (errors.count < 0).any() else replace(table, confusions=errors)


def why_no_confusions(scope: Scope) -> str | None:
    """For a slice that has none, unless its task has none or the page gives another reason."""
    if not scope.view.task.single_label or scope.scores.withholds(Figures.LABEL_COUNTS):
        return None
    return (
        "Withheld, because this time has labels that an earlier release counted without their "
        "confusions, or without the weights of those. A shorter window has them."
    )


def mixups(table: ClassTable | None, names: list[str]) -> dict[str, Mixups]:
    found: dict[str, Mixups] = defaultdict(lambda: Mixups([], []))
    if table is not None and (errors := table.confusions) is not None:
        cells = zip(errors.count.tolist(), errors.truth, errors.predicted, strict=True)
        for events, truth, predicted in sorted(cells, key=lambda cell: -cell[0]):
            if events > 0:
                found[names[truth]].taken_for.append((names[predicted], events))
                found[names[predicted]].taken_for_it.append((names[truth], events))
    return dict(found)
