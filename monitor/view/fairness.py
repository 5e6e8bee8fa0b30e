"""A binary model's groups side by side."""

from typing import Any

import numpy as np

from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.names import OTHER
from monitor.scores.classes import ClassTable, defined, ratio
from monitor.scores.fairness import Groups
from monitor.scores.intervals import f1_interval, wilson
from monitor.tasks import scoring
from monitor.tasks.base import class_table
from monitor.view.model import ModelView
from monitor.view.snapshot import Span

Section = dict[str, Any]


def fairness(view: ModelView, span: Span) -> dict[str, Section]:
    """By segment: each group's rates, the gaps, and the same at the best threshold."""
    if view.task.average != "binary" or not view.task.settings.fairness:
        return {}
    whole = scoring.histogram(view.task, span.of_slice(0))
    best = (
        whole.best_bin(view.task.settings.beta or 1)[0] if whole and whole.positives.any() else None
    )
    sections = {}
    for segment in view.task.settings.fairness_segments:
        groups = {
            value: span.of_slice(code)
            for code, (name, value) in view.segment_values(span)
            if name == segment and span.labels.of_slice(code).total(Measure.LABELED)
        }
        if not groups:
            continue
        sections[segment] = _compare(view, {v: _table(view, c) for v, c in groups.items()})
        if best is not None:
            moved = {v: table for v, c in groups.items() if (table := _table_at(view, c, best))}
            threshold = {"threshold": float(view.task.scale.edges[best])}
            sections[segment]["at_best_threshold"] = threshold | _compare(view, moved)
    return sections


def _table(view: ModelView, counts: Counts) -> list[int]:
    code = view.classes.index(view.task.positive) if view.task.positive in view.classes else None
    one = class_table(counts, len(view.classes)).only(code)
    return [counts.total(Measure.LABELED), int(one.tp[0]), int(one.fp[0]), int(one.fn[0])]


def _table_at(view: ModelView, counts: Counts, threshold_bin: int) -> list[int] | None:
    if (scores := scoring.histogram(view.task, counts)) is None:
        return None
    tp, fp = scores.flagged()
    return [tp[0] + fp[0], tp[threshold_bin], fp[threshold_bin], tp[0] - tp[threshold_bin]]


def _compare(view: ModelView, tables: dict[str, list[int]]) -> Section:
    n, tp, fp, fn = np.array(list(tables.values()), np.int64).reshape(-1, 4).T
    positive = ClassTable(tp, fp, fn)
    rates = {name: (ratio(*s), *wilson(*s)) for name, s in Groups(n, tp, fp, fn).shares().items()}
    rates["f1"] = positive.fbeta(), *f1_interval(positive)
    compared = (n >= view.task.settings.min_group_size) & [value != OTHER for value in tables]
    groups = {}
    for index, value in enumerate(tables):
        own = {name: [float(part[index]) for part in parts] for name, parts in rates.items()}
        groups[value] = {
            "n": int(n[index]),
            **{name: defined(rate) for name, (rate, _, _) in own.items()},
            "intervals": {name: ends for name, (rate, *ends) in own.items() if rate == rate},
            "in_gaps": bool(compared[index]),
        }
    gaps = Groups(n[compared], tp[compared], fp[compared], fn[compared]).gaps()
    return {"groups": groups, **{name: defined(gap) for name, gap in gaps.items()}}
