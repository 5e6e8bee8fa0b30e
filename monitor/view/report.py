"""The JSON report of `replay` and `/api/v1/report`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from monitor.counts.cells import WHOLE_MODEL
from monitor.events.times import iso
from monitor.metrics.withheld import Figures
from monitor.scores.classes import defined
from monitor.view.baselines import changes_json, files_json
from monitor.view.compare import current_comparisons
from monitor.view.drift import DriftFigures, drift
from monitor.view.fairness import fairness
from monitor.view.incidents import incidents
from monitor.view.labels import sources
from monitor.view.model import OVERALL, ModelView, confusion, model_views
from monitor.view.report_scores import Scores, fairness_json, scores_json, withheld_json
from monitor.view.snapshot import Snapshot
from monitor.view.warnings import warnings

Report = dict[str, Any]


def report(
    snapshot: Snapshot, model: str | None = None, give_way: Callable[[], object] = lambda: None
) -> Report:
    """With `model`, the others are left out of `models`, `incidents` and `warnings`.

    `give_way` is called before each model, and may wait while more urgent work is done.
    """
    views = (
        model_views(snapshot) if model is None else [ModelView(snapshot, snapshot.models[model])]
    )

    def each_view() -> Iterator[ModelView]:
        for view in views:
            give_way()
            yield view

    found = [incident for view in each_view() for incident in incidents(view)]
    return {
        "since": _time(snapshot.since),
        "now": _time(snapshot.now),
        "events": snapshot.outcomes,
        "rejects": snapshot.rejects,
        "recent_rejects": [
            reject._asdict() | {"time": _time(reject.time), "reason": str(reject.reason)}
            for reject in snapshot.recent_rejects
        ],
        **({"join": _join(snapshot)} if snapshot.join else {}),
        "warnings": warnings(snapshot, each_view()),
        "models": {view.name: _model(view) for view in each_view()},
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
    spans = [OVERALL, *state.windows]
    counts = view.counts_of_all_slices(spans)
    whole: dict[str, Scores] = {}
    segments: dict[str, dict[str, dict[str, Scores]]] = {span: {} for span in spans}
    most_classes = view.snapshot.settings.limits.report_classes
    rows = scores_json(counts, most_classes), counts.withholds(Figures.LABEL_COUNTS).tolist()
    for span, code, scores, is_blank in zip(counts.spans, counts.codes, *rows, strict=True):
        if code == WHOLE_MODEL:
            whole[span] = scores
            if task.single_label:
                labels = view.span(span).labels
                scores["confusion"] = {} if is_blank else confusion(labels, view.classes)
        else:
            segment, value = view.slices[code]
            segments[span].setdefault(segment, {})[value] = scores
    fair = {span: fairness_json(fairness(view, counts, span)) for span in spans}
    baseline, drifts = view.baseline(), {name: drift(view, name) for name in state.windows}
    by_source = {name: figures._asdict() for name, figures in sources(view).items()}
    return {
        "task": task.name,
        "headline": task.average,
        **({"positive": task.positive} if task.average == "binary" else {}),
        **({"beta": task.settings.beta} if task.settings.beta else {}),
        "last_prediction": _time(state.last_prediction),
        "last_label": _time(state.last_label),
        "label_coverage": view.label_coverage(),
        "label_lag_seconds": view.label_lag,
        **({"label_age_seconds": view.label_age()} if view.has_join else {}),
        **({"label_sources": by_source} if by_source else {}),
        "immature_labels": state.immature_labels,
        "first_figures_at": _time(view.withheld.first_figures_at),
        "overall": whole[OVERALL],
        "windows": {name: whole[name] for name in state.windows},
        "segments": segments[OVERALL],
        "window_segments": {name: segments[name] for name in state.windows},
        "fairness": fair[OVERALL],
        "window_fairness": {name: fair[name] for name in state.windows},
        "baseline": None if baseline is None else scores_json(baseline.counts)[baseline.row],
        "baseline_changes": changes_json(state),
        "comparisons": [comparison.json() for comparison in current_comparisons(view)],
        "baseline_files": files_json(state),
        "features": {
            name: {key: row._asdict() for key, row in found.features.items()}
            for name, found in drifts.items()
        },
        "detector": {
            "state": view.detector_state(WHOLE_MODEL),
            "smallest_drop": view.smallest_drop,
            "segments": _detectors(view),
        },
        "drift": {name: _drift(found) for name, found in drifts.items()},
        "new_classes": view.new_classes(state.windows[view.longest_window]),
    }


def _detectors(view: ModelView) -> Report:
    codes = [code for code, _ in view.segment_values(view.state.overall)]
    detectors: Report = {}
    for code, usual in zip(codes, view.baseline_f1(codes).tolist(), strict=True):
        segment, value = view.slices[code]
        detectors.setdefault(segment, {})[value] = {
            "state": view.detector_state(code),
            "baseline_f1": defined(usual),
            "far_below_rest": code in view.far_below_rest,
        }
    return detectors


def _drift(found: DriftFigures) -> Report:
    return {
        "distance": found.distances,
        "ood_share": found.ood_shares,
        "usual_low_confidence": found.usual_low_confidence,
        **({"withheld": withheld_json(found.withheld)} if found.withheld else {}),
    }
