"""Everything that the first pane shows beside the incidents."""

from typing import Any

from monitor.counts.cells import WHOLE_MODEL
from monitor.view.model import ModelView
from monitor.view.snapshot import Snapshot
from monitor.view.warnings import warnings
from monitor.web.page import figures
from monitor.web.page.fleet import Row
from monitor.web.page.tables import Table

_TRENDS = 30
_REJECTS = 12


def overview_pane(
    snapshot: Snapshot, views: list[ModelView], ranked: list[Row], window: str, limit: int
) -> dict[str, Any]:
    return {
        "window": window,
        "fleet": Table(ranked[:limit], len(ranked)),
        "trends": _TRENDS,
        "silent": sum(row.silence is not None for row in ranked),
        "unarmed": sum(not view.is_armed(WHOLE_MODEL) for view in views),
        "since": min((view.state.first_minute * 60 for view in views), default=None),
        "warnings": warnings(snapshot, views),
        "pipeline": figures.pipeline(snapshot),
        "rejects": snapshot.recent_rejects[::-1][:_REJECTS],
    }
