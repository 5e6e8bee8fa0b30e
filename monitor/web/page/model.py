"""Everything that one model's pane shows."""

from typing import Any

from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.tally import WHOLE
from monitor.view.fairness import Section, fairness
from monitor.view.model import ModelView
from monitor.view.warnings import warnings
from monitor.web.page import figures, tables
from monitor.web.page.confusion import heat_map
from monitor.web.page.curves import curves
from monitor.web.page.incidents import Cards
from monitor.web.page.scope import Scope
from monitor.web.page.timeline import timeline

_GROUPS = 40


def model_pane(scope: Scope, cards: Cards, limit: int) -> dict[str, Any]:
    view = scope.view
    scores, own = view.scores(scope.span, scope.code), cards.of(view.name)
    pane = {
        "scope": scope,
        "scores": scores,
        "cards": [c for c in own if scope.part == WHOLE or c.incident.slice in (WHOLE, scope.part)],
        "warnings": _warnings(view),
        "chart": timeline(scope),
        "classes": tables.classes(scope, scores, limit),
        "averages": figures.averages(scores),
        "own_scores": figures.own_scores(scores),
        "curves": curves(scope, scores),
        "whole": None,
    }
    if scope.code == WHOLE_MODEL:
        pane["whole"] = {
            # A segment value costs far more to score than a class does.
            "segments": tables.segments(scope, limit // 2),
            "versions": tables.versions(scope),
            "confusion": heat_map(scope.table, view.classes) if view.task.single_label else None,
            "fairness": {name: _largest(s) for name, s in fairness(view, scope.span).items()},
            "drift": figures.drift(scope),
            "labels": figures.labels(scope),
        }
    return pane


def _warnings(view: ModelView) -> list[str]:
    """Those about the whole monitor belong to the fleet's pane, unless the model is the fleet."""
    snapshot = view.snapshot
    general = warnings(snapshot, []) if len(snapshot.models) > 1 else []
    return [warning for warning in warnings(snapshot, [view]) if warning not in general]


def _largest(section: Section) -> Section:
    groups = sorted(section["groups"].items(), key=lambda group: -group[1]["n"])
    return section | {"shown": groups[:_GROUPS]}
