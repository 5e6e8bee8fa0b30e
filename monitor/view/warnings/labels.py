"""Warnings about labels that come too late, or from sources that cannot be checked."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.detectors.floors import floors_of
from monitor.alerts.late.delays import EDGES
from monitor.alerts.tuning import ARM_AT
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.metrics.sources import is_judges
from monitor.names import OTHER
from monitor.view.labels import sources
from monitor.view.model import OVERALL, ModelView

# A horizon cuts labels off if this share of them comes in its last tenth.
_AT_THE_HORIZON = 0.05


def about_labels(view: ModelView) -> list[str]:
    return [*_delays(view), *_sources(view), *_estimate(view)]


def _delays(view: ModelView) -> Iterator[str]:
    lateness, join = view.state.learned.lateness, view.snapshot.settings.join_of(view.name)
    if not (lateness and join) or view.state.overall.labels.total(Measure.LABELED) < ARM_AT:
        return
    if lateness.is_growing:
        yield (
            "its labels are not tested against a baseline or a floor yet, because its first "
            "predictions may still get some. Set `maturity` to say how long labels take."
        )
    if 1 - np.interp(0.9 * join.horizon / 60, EDGES, lateness.shares) > _AT_THE_HORIZON:
        yield "many of its labels come just within `join.horizon`, and any later ones are lost."


def _sources(view: ModelView) -> Iterator[str]:
    if not (found := sources(view)):
        return
    if OTHER in found:
        yield (
            f"{found[OTHER].n:,} of its pairs have a label that names none of its `label_sources`, "
            "and so is trusted least."
        )
    is_held_to_one = floors_of(view.task) or view.context.has_baseline_file
    if (
        is_held_to_one
        and view.task.single_label
        and is_judges(view.counts({OVERALL: [WHOLE_MODEL]})).any()
    ):
        yield "a floor or a test set cannot page until there are enough audits of its judge."


def _estimate(view: ModelView) -> Iterator[str]:
    if view.task.settings.alerts.min_estimated_f1 and view.calibration(view.longest_window) is None:
        yield (
            "`min_estimated_f1` has no estimate to go by. That takes 300 true labels with scores, "
            "or a baseline file that has them."
        )
