"""Short lists of named figures: a task's own scores, drift, labels, and the pipeline's health."""

from collections.abc import Callable
from typing import Any, NamedTuple

from monitor.tasks.base import Scores
from monitor.view.snapshot import Snapshot
from monitor.web.page.formats import count, duration, moment, percent, score
from monitor.web.page.scope import Scope

Figures = list[tuple[str, str]]
_Names = dict[str, tuple[str, Callable[[Any], str]]]
_AVERAGES = {
    "binary": "Positive class",
    "macro": "Macro",
    "micro": "Micro",
    "weighted": "Weighted",
    "per_event": "Per event",
    "entities": "Entities",
    "relations": "Relations",
}
_GROUPS: dict[str, _Names] = {
    "Correctness": {
        "accuracy": ("Accuracy", percent),
        "strict_accuracy": ("Strict accuracy, every level right", percent),
        "balanced_accuracy": ("Balanced accuracy", percent),
        "mcc": ("Matthews correlation", score),
        "exact_match": ("Exact match", percent),
        "hamming_loss": ("Hamming loss", score),
        "empty_predictions": ("Empty predictions", count),
        "empty_labels": ("Empty labels", count),
        "both_empty": ("Both empty", count),
    },
    "Consistency": {
        "consistency": ("Right, of repeated runs", percent),
        "agreement": ("Agreement between runs", percent),
        "first_run_accuracy": ("Right, of first runs", percent),
    },
    "Model scores": {
        "mean_score": ("Mean score", score),
        "brier": ("Brier score", score),
        "log_loss": ("Log loss", score),
        "best_threshold": ("Best threshold", "{:.3g}".format),
        "best_fbeta": ("F-score at that threshold", score),
    },
}
_CLAIMS: _Names = {
    "n": ("Claims judged", count),
    "supported": ("Supported", percent),
    "supported_per_answer": ("Supported, mean per answer", percent),
    "hallucination_rate": ("Hallucination rate", percent),
    "contradiction_rate": ("Contradiction rate", percent),
    "critical_error_rate": ("Critical error rate", percent),
    "citation_precision": ("Citation precision", percent),
    "citation_recall": ("Citation recall", percent),
}
_DISTANCES: _Names = {
    "prediction_mix": ("Shift in predicted classes", percent),
    "label_mix": ("Shift in true classes", percent),
    "confidence": ("Shift in scores", percent),
}
_UNUSUAL: _Names = {
    "new_prediction": ("Predictions of unseen classes", percent),
    "new_label": ("Labels of unseen classes", percent),
    "low_confidence": ("Low confidence", percent),
}


class Group(NamedTuple):
    title: str
    figures: Figures


def _named(values: Scores, names: _Names) -> Figures:
    present = (key for key in names if values.get(key) is not None)
    return [(names[key][0], names[key][1](values[key])) for key in present]


def averages(scores: Scores) -> list[tuple[str, Scores]]:
    return [(name, scores[key]) for key, name in _AVERAGES.items() if key in scores]


def own_scores(scores: Scores) -> list[Group]:
    groups = [Group("Claims", _named(scores.get("claims", {}), _CLAIMS))]
    groups += [Group(title, _named(scores, names)) for title, names in _GROUPS.items()]
    return [group for group in groups if group.figures]


def drift(scope: Scope) -> Figures:
    found = scope.view.drift(scope.span)
    figures = _named(found["distance"], _DISTANCES) + _named(found["ood_share"], _UNUSUAL)
    if figures and found["usual_low_confidence"] is not None:
        figures.append(("Low confidence in the baseline", percent(found["usual_low_confidence"])))
    return figures


def labels(scope: Scope) -> Figures:
    state, snapshot = scope.view.state, scope.view.snapshot
    figures = [
        ("Predictions", count(scope.predictions)),
        ("Labels", count(scope.n)),
        ("Last prediction", moment(state.last_prediction, seconds=True)),
        ("Last label", moment(state.last_label, seconds=True)),
    ]
    if snapshot.join and (join := snapshot.join.models.get(state.name)):
        pairs = sum(join.delays)
        figures += [
            ("Mean label delay", duration(join.delay_sum / pairs if pairs else None)),
            ("Waiting for a label", count(join.pending)),
            ("Expired without one", count(join.expired)),
            ("Given the assumed label", count(join.assumed)),
        ]
    if lag := snapshot.settings.label_lag:
        figures.append(("Scores trail traffic by", duration(lag)))
    return figures


def pipeline(snapshot: Snapshot) -> list[Group]:
    outcomes = {name.replace("_", " "): n for name, n in snapshot.outcomes.items() if n}
    events = [(name.capitalize(), count(n)) for name, n in outcomes.items()]
    groups = [
        # When all were accepted, the heading's count says it all.
        Group("Events", events if outcomes.keys() - {"accepted"} else []),
        Group("Rejects by reason", [(str(why), count(n)) for why, n in snapshot.rejects.items()]),
        Group("Join", _join(snapshot)),
        Group("Process", _process(snapshot)),
    ]
    return [group for group in groups if group.figures]


def _join(snapshot: Snapshot) -> Figures:
    if (join := snapshot.join) is None:
        return []
    return [
        ("Ids held", count(join.entries)),
        ("Predictions waiting for a label", count(sum(m.pending for m in join.models.values()))),
        ("Labels waiting for a prediction", count(join.waiting_labels)),
        ("Labels that never met one", count(join.orphans)),
        ("Dropped for lack of room", count(join.evicted_pending + join.evicted_matched)),
    ]


def _process(snapshot: Snapshot) -> Figures:
    health = snapshot.health
    names: _Names = {
        "started": ("Started", moment),
        "kafka_connected": ("Kafka", lambda up: "connected" if up else "not connected"),
        "lag": ("Messages not yet read", count),
        "behind_seconds": ("Detectors behind the clock", duration),
        "checkpoint_saved": ("Last checkpoint", lambda time: moment(time, seconds=True)),
    }
    return _named(vars(health) | {"lag": sum(health.lag.values()) if health.lag else None}, names)
