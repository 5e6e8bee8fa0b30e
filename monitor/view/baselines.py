"""What `f1mon baseline show` tells: where a model's baselines are from, and their F1."""

from typing import Any

from monitor.counts.cells import WHOLE_MODEL
from monitor.events.times import iso
from monitor.feature_keys import FEATURE_SHIFT
from monitor.metrics.classes import CLASS_F1, CLASSES
from monitor.names import VERSION
from monitor.scores.classes import defined
from monitor.view.model import ModelView
from monitor.view.snapshot import ModelState


def files_json(state: ModelState) -> dict[str, Any]:
    """For the report: the model's own file, or None, and those of its versions."""
    origins = {version: origin._asdict() for version, origin in state.given.origins.items()}
    return {"model": origins.pop("", None), "versions": origins}


def changes_json(state: ModelState) -> list[dict[str, Any]]:
    """Oldest first. A figure is the headline F1, unless the entry names a class or hours."""
    return [
        {
            "time": iso(move.time),
            "segment": move.slice[0],
            "segment_value": move.slice[1],
            "class": move.class_name,
            "hours": move.hours,
            "from": move.before,
            "to": move.after,
            "why": move.why.value,
        }
        for move in state.learned.moves
    ]


def baseline_json(view: ModelView) -> dict[str, Any]:
    state, whole = view.state, view.baseline()
    codes = [code for code, part in enumerate(view.slices) if part[0] and view.is_armed(code)]
    segments: dict[str, dict[str, float | None]] = {}
    for code, f1 in zip(codes, view.baseline_f1(codes).tolist(), strict=True):
        segment, value = view.slices[code]
        if segment != VERSION or not state.learned.follows_model[code]:
            segments.setdefault(segment, {})[value] = defined(f1)
    names = state.features.names if state.features else {}
    classes = (
        zip(whole.names(CLASSES), whole.column(CLASS_F1).tolist(), strict=True) if whole else ()
    )
    return {
        "model": view.name,
        "files": files_json(state),
        "has_had_events": view.name in view.snapshot.models,
        "f1": defined(view.baseline_f1([WHOLE_MODEL])[0]),
        "test_f1": defined(view.test_f1([WHOLE_MODEL])[0]),
        "classes": {name: defined(f1) for name, f1 in classes},
        "segments": segments,
        "features": sorted(names[key << FEATURE_SHIFT] for key in state.learned.features.events),
    }
