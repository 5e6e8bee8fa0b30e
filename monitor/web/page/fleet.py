"""Every model in one table, worst first."""

from dataclasses import dataclass
from functools import cached_property

from monitor.alerts.incidents import Kind
from monitor.view.model import ModelView
from monitor.web.page.scope import Scope
from monitor.web.page.timeline import Timeline, timeline

_TREND_POINTS = 24


@dataclass(frozen=True)
class Row:
    scope: Scope

    @property
    def silence(self) -> str | None:
        if self.scope.n:
            return None
        return "No labels" if self.scope.predictions else "No traffic"

    @cached_property
    def trend(self) -> Timeline | None:
        return timeline(self.scope, _TREND_POINTS)


def rank(views: list[ModelView], window: str) -> list[Row]:
    """Pages, tickets, clear falls and silence; within each the largest loss, then the lowest F1."""

    def badness(row: Row) -> tuple[bool, bool, bool, bool, float, float]:
        scope, kinds = row.scope, row.scope.open_kinds
        # Noise must not reshuffle healthy models at every refresh.
        loss = scope.change if kinds or scope.fell else None
        f1 = 1.0 if scope.f1 is None else round(scope.f1, 2)
        return Kind.F1_DROP not in kinds, not kinds, not scope.fell, not row.silence, loss or 0, f1

    return sorted((Row(Scope(view, window)) for view in views), key=badness)
