"""Which incidents the page shows, in which order, and which of them belong together."""

from dataclasses import dataclass, replace

from monitor.counts.tally import WHOLE
from monitor.view.model import ModelView
from monitor.web.page.card import Card
from monitor.web.page.scope import Scope, touches

_LOSS_STEP = 0.025
_RESOLVED_IN_PANE = 25
_CHARTED, _UNFOLDED = 3, 7


@dataclass(frozen=True)
class Cards:
    """The incidents that are shown, and how many there are in all."""

    open: list[Card]
    resolved: list[Card]
    open_count: int
    page_count: int
    resolved_count: int
    missing: bool = False
    """An incident was asked for by its key, and none has it."""

    def of(self, scope: Scope) -> "Cards":
        """Those that a slice's pane shows. The counts stay those of all."""

        def own(cards: list[Card]) -> list[Card]:
            of_model = (card for card in cards if card.view.name == scope.view.name)
            return [card for card in of_model if touches(card.incident, scope.part)]

        return replace(self, open=own(self.open), resolved=own(self.resolved)[:_RESOLVED_IN_PANE])

    @property
    def groups(self) -> list[list[Card]]:
        """The most urgent open ones, which the first screen has room for."""
        return _grouped(self.open[:_UNFOLDED])

    @property
    def further_groups(self) -> list[list[Card]]:
        return _grouped(self.open[_UNFOLDED:])

    def related(self, card: Card) -> dict[str, list[Card]]:
        """Those that are about the same as this one, by what that is."""
        found: dict[str, list[Card]] = {}
        for other in (*self.open, *self.resolved):
            if subjects := card.shares(other):
                found.setdefault(" and ".join(subjects[:2]), []).append(other)
        return found


def _grouped(cards: list[Card]) -> list[list[Card]]:
    """Each ticket goes under the first incident that is about the same thing."""
    groups: list[list[Card]] = []
    for card in cards:
        alike = (group for group in groups if any(map(card.shares, group)))
        if not card.pages and (group := next(alike, None)):
            group.append(card)
        else:
            groups.append([card])
    return groups


def select(views: list[ModelView], limit: int, key: str | None = None) -> Cards:
    """Up to `limit` open and as many resolved, and the latest with `key` wherever it ranks."""
    opened = [Card(view, i) for view in views for i in view.state.open_incidents]
    opened.sort(key=_urgency)
    recent = [Card(v, i) for v in views for i in v.state.resolved_incidents[-limit:]]
    recent.sort(key=lambda card: -(card.incident.resolved or 0))
    # A copy would explain its incident again, so only those that get a chart are copied.
    shown = opened[:limit]
    shown[:_CHARTED] = [replace(card, charted=True) for card in shown[:_CHARTED]]
    shown += recent[:limit]
    wanted = _find(views, key) if key else None
    if wanted and not any(card.incident is wanted.incident for card in shown):
        shown.append(wanted)
    return Cards(
        open=[card for card in shown if card.incident.resolved is None],
        resolved=[card for card in shown if card.incident.resolved is not None],
        open_count=len(opened),
        page_count=len([card for card in opened if card.pages]),
        resolved_count=sum(len(view.state.resolved_incidents) for view in views),
        missing=bool(key) and wanted is None,
    )


def _urgency(card: Card) -> tuple[bool, int, float]:
    """Pages by their loss, which counts half in a segment. Noise must not reshuffle them."""
    loss = card.loss * (1 if card.incident.slice == WHOLE else 0.5) if card.pages else 0
    return not card.pages, -round(loss / _LOSS_STEP), -card.incident.opened


def _find(views: list[ModelView], key: str) -> Card | None:
    for view in views:
        oldest_first = (*view.state.resolved_incidents, *view.state.open_incidents)
        for incident in {(i.kind, i.slice): i for i in oldest_first}.values():
            if incident.key(view.name) == key:
                return Card(view, incident, charted=True)
    return None
