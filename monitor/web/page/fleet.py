"""Every model in one table, worst first."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from monitor.alerts.incidents import Kind
from monitor.view.compare import Verdict, current_comparisons
from monitor.view.model import ModelView
from monitor.web.page.scope import Scope
from monitor.web.page.tables import lowest_first
from monitor.web.page.timeline import F1Chart, timeline

_TREND_POINTS = 24


@dataclass(frozen=True)
class FleetRow:
    """One whole model over the span that the table shows."""

    scope: Scope

    @property
    def silence(self) -> str | None:
        if self.scope.labeled:
            return None
        return "No labels" if self.scope.predictions else "No traffic"

    @property
    def to_roll_back(self) -> list[str]:
        """Versions that still serve, and are worse than another."""
        pairs = current_comparisons(self.scope.view)
        worse = (pair for pair in pairs if pair.verdict == Verdict.ROLL_BACK and not pair.is_shadow)
        return list(dict.fromkeys(pair.candidate for pair in worse))

    @cached_property
    def trend(self) -> F1Chart | None:
        return timeline(self.scope, _TREND_POINTS)


class Badness(NamedTuple):
    """Sorts the worst first: by each field in turn, with False before True."""

    has_no_page: bool
    has_no_incident: bool
    held_up: bool
    has_labels: bool
    change: float
    f1: float


def _badness(row: FleetRow) -> Badness:
    scope, kinds = row.scope, row.scope.open_kinds
    # Noise must not reshuffle healthy models at every refresh.
    change = scope.change if kinds or scope.fell else None
    return Badness(
        has_no_page=Kind.F1_DROP not in kinds,
        has_no_incident=not kinds,
        held_up=not scope.fell,
        has_labels=not row.silence,
        change=change or 0,
        f1=lowest_first(scope.f1),
    )


def rank(views: list[ModelView], window: str) -> list[FleetRow]:
    """Pages, tickets, clear falls and silence; within each the largest loss, then the lowest F1."""
    return sorted((FleetRow(Scope.one(view, window)) for view in views), key=_badness)
