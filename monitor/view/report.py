"""The JSON report of `replay` and `/api/v1/report`."""

import math
from typing import Any

from monitor.counts.cells import WHOLE_MODEL
from monitor.events.times import iso
from monitor.tasks.base import Scores
from monitor.view.fairness import fairness
from monitor.view.incidents import incidents
from monitor.view.model import ModelView, model_views
from monitor.view.snapshot import Snapshot, Span
from monitor.view.warnings import warnings

Report = dict[str, Any]


def report(snapshot: Snapshot) -> Report:
    views = model_views(snapshot)
    first = min((state.first_minute for state in snapshot.models.values()), default=None)
    found = [incident for view in views for incident in incidents(view)]
    return {
        "since": _time(None if first is None else first * 60),
        "now": _time(snapshot.now),
        "events": snapshot.outcomes,
        "rejects": snapshot.rejects,
        "recent_rejects": [
            reject._asdict() | {"time": _time(reject.time), "reason": str(reject.reason)}
            for reject in snapshot.recent_rejects
        ],
        **({"join": _join(snapshot)} if snapshot.join else {}),
        "warnings": warnings(snapshot, views),
        "models": {view.name: _model(view) for view in views},
        "incidents": sorted(found, key=lambda incident: incident["opened"]),
    }


def _time(time: float | None) -> str | None:
    return iso(time) if time is not None and math.isfinite(time) else None


def _join(snapshot: Snapshot) -> Report:
    join = snapshot.join
    assert join is not None
    return {
        "entries": join.entries,
        "pending": sum(model.pending for model in join.models.values()),
        "expired": sum(model.expired for model in join.models.values()),
        "assumed": sum(model.assumed for model in join.models.values()),
        "waiting_labels": join.waiting_labels,
        "orphans": join.orphans,
        "evicted_matched": join.evicted_matched,
        "evicted_pending": join.evicted_pending,
    }


def _model(view: ModelView) -> Report:
    state, task = view.state, view.task
    detectors: dict[str, dict[str, Any]] = {}
    for code, (segment, value) in view.segment_values(state.overall):
        baseline = view.baseline(code)
        detectors.setdefault(segment, {})[value] = {
            "state": view.detector_state(code),
            "baseline_f1": baseline and baseline["headline_f1"],
        }
    return {
        "task": task.name,
        "headline": task.average,
        **({"positive": task.positive} if task.average == "binary" else {}),
        **({"beta": task.settings.beta} if task.settings.beta else {}),
        "last_prediction": _time(state.last_prediction),
        "last_label": _time(state.last_label),
        "label_coverage": view.label_coverage(),
        "overall": _whole(view, state.overall),
        "windows": {name: _whole(view, span) for name, span in state.windows.items()},
        "segments": _segments(view, state.overall),
        "window_segments": {name: _segments(view, span) for name, span in state.windows.items()},
        "fairness": fairness(view, state.overall),
        "window_fairness": {name: fairness(view, span) for name, span in state.windows.items()},
        "baseline": view.baseline(per_class=True),
        "detector": {"state": view.detector_state(WHOLE_MODEL), "segments": detectors},
        "drift": {name: view.drift(span) for name, span in state.windows.items()},
        "new_classes": view.new_classes(state.windows[view.longest_window]),
    }


def _whole(view: ModelView, span: Span) -> Scores:
    scores = view.scores(span)
    return scores | {"confusion": view.confusion(span)} if view.task.single_label else scores


def _segments(view: ModelView, span: Span) -> dict[str, dict[str, Scores]]:
    segments: dict[str, dict[str, Scores]] = {}
    for code, (segment, value) in view.segment_values(span):
        segments.setdefault(segment, {})[value] = view.scores(span, code)
    return segments
