"""Metrics and fairness as the JSON of the report. Nothing reads these objects back."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import WHOLE_MODEL
from monitor.metrics import metrics_for
from monitor.metrics.classes import CLASSES
from monitor.metrics.fairness import RATES
from monitor.metrics.metric import Breakdown, Metric
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.values import computed, plain_values, present_in
from monitor.metrics.withheld import Withheld
from monitor.view.fairness import GroupFigures, SegmentFairness

Scores = dict[str, Any]


def scores_json(counts: SliceCounts, most_classes: float = math.inf) -> list[Scores]:
    """An object for each row, with its keys in the order of the registry.

    `most_classes` bounds the classes that the rows of segment values list between them.
    """
    rows: list[Scores] = [{} for _ in range(counts.size)]
    entries: dict[Breakdown, tuple[list[Scores], Bools]] = {}
    is_cut = _rows_to_cut(counts, most_classes)
    for metric in metrics_for(counts):
        if metric.key is None:
            continue
        if metric.by is not None and metric.by not in entries:
            entries[metric.by] = _add_breakdown(
                rows, metric.by, counts, is_cut & (metric.by is CLASSES)
            )
        objects, is_listed = (rows, None) if metric.by is None else entries[metric.by]
        _add_metric(objects, metric, counts, is_listed)
    for row, reasons in counts.withheld.items():
        rows[row]["withheld"] = withheld_json(reasons)
    for row in np.flatnonzero(is_cut).tolist():
        rows[row].setdefault("withheld", {})["too_many_classes"] = (
            f"Its classes are left out, past limits.report_classes ({most_classes})."
        )
    return rows


def _rows_to_cut(counts: SliceCounts, most_classes: float) -> Bools:
    """Those with the most classes go first, and never the whole model's."""
    sizes = np.bincount(counts.part(CLASSES.entries).rows, minlength=counts.size)
    sizes[np.array(counts.codes) == WHOLE_MODEL] = 0
    order, is_cut = np.argsort(sizes, kind="stable"), np.zeros(counts.size, np.bool_)
    is_cut[order] = sizes[order].cumsum() > most_classes
    return is_cut


def withheld_json(reasons: Iterable[Withheld]) -> dict[str, str]:
    return {reason.why.value: reason.text for reason in reasons}


def _add_breakdown(
    rows: list[Scores], by: Breakdown, counts: SliceCounts, is_cut: Bools
) -> tuple[list[Scores], Bools]:
    """Gives each row an empty object for each of its entries. Returns those, and which they are."""
    for row in compress(rows, (~is_cut).tolist()):
        row[by.key] = [] if by.numbered else {}
    entries = counts.part(by.entries)
    is_listed = ~is_cut[entries.rows]
    added: list[Scores] = [{} for _ in range(is_listed.sum())]
    for entry, owner, code in zip(
        added, entries.rows[is_listed].tolist(), entries.codes[is_listed].tolist(), strict=True
    ):
        if by.numbered:
            rows[owner][by.key].append(entry)
        else:
            rows[owner][by.key][entries.names[code]] = entry
    return added, is_listed


def _add_metric(
    objects: list[Scores], metric: Metric, counts: SliceCounts, is_listed: Bools | None
) -> None:
    assert metric.key is not None
    present = present_in(metric, counts)
    if present is not None and not present.any():
        return
    values = computed(metric, counts)
    if is_listed is not None and not is_listed.all():
        values, present = values[is_listed], None if present is None else present[is_listed]
    if present is not None:
        values, objects = values[present], list(compress(objects, present.tolist()))
    if metric.within is not None:
        objects = [obj.setdefault(metric.within, {}) for obj in objects]
    key = metric.key
    for target, value in zip(objects, plain_values(values), strict=True):
        target[key] = value


def fairness_json(segments: list[SegmentFairness]) -> dict[str, Scores]:
    found = {}
    for fair in segments:
        found[fair.segment] = _groups_json(fair.as_decided)
        if (moved := fair.at_best_threshold) is not None:
            threshold = {"threshold": fair.best_threshold}
            found[fair.segment]["at_best_threshold"] = threshold | _groups_json(moved)
    return found


def _groups_json(figures: GroupFigures) -> Scores:
    groups = {}
    for group, name in enumerate(figures.names):
        intervals = {rate.key: figures.interval(rate, group) for rate in RATES}
        groups[name] = {
            "n": figures.labeled[group],
            **{rate.key: figures.rate(rate, group) for rate in RATES},
            "intervals": {key: ends for key, ends in intervals.items() if ends is not None},
            "in_gaps": figures.in_gaps[group],
        }
    return {"groups": groups, **{gap.key: value for gap, value in figures.gaps.items()}}
