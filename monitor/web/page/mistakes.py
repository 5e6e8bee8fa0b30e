"""A model's examples of mistakes, with what the browser needs to filter them."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.counts.examples import Example
from monitor.tasks.base import Task
from monitor.view.examples import examples
from monitor.web.page.card import Card
from monitor.web.page.commands import Command, examples_command
from monitor.web.page.scope import Scope


class Mistake(NamedTuple):
    """An example, the kinds that it is listed under, and the anchors of its incidents."""

    example: Example
    kinds: tuple[str, ...]
    incidents: list[str]


@dataclass(frozen=True)
class MistakeListing:
    """It has no rows for a reader who lacks the token."""

    rows: list[Mistake]
    is_cut: bool
    cards: list[Card]
    """Those that some row shows."""
    command: Command

    @property
    def kinds(self) -> list[str]:
        return sorted({kind for row in self.rows for kind in row.kinds})


def mistakes(scope: Scope, cards: list[Card], limit: int) -> MistakeListing | None:
    """The slice's latest, and its incidents' own however old. None if the model keeps none."""
    view, state = scope.view, scope.view.state
    if not state.declared_task.settings.examples:
        return None
    command = examples_command(view, part=scope.part)
    if view.snapshot.hides_examples:
        return MistakeListing([], False, [], command)
    latest = examples(state, part=scope.part)
    anchors: dict[Example, list[str]] = {one: [] for one in latest[:limit]}
    shown = []
    for card in cards:
        most = limit if card.incident.resolved is None else len(card.examples)
        found = examples(state, card.incident, part=scope.part, limit=most)
        for example in found:
            anchors.setdefault(example, []).append(card.anchor)
        if found:
            shown.append(card)
    rows = [Mistake(one, _kinds(one, view.task), shows) for one, shows in anchors.items()]
    rows.sort(key=lambda row: -row.example.time)
    return MistakeListing(rows, any(one not in anchors for one in latest), shown, command)


def _kinds(example: Example, task: Task) -> tuple[str, ...]:
    """Its classes. A binary model's mistakes all have the same two, so they go by direction."""
    if task.average != "binary" or task.positive not in (example.label, example.prediction):
        return example.classes
    return ("Misses",) if example.label == task.positive else ("False alarms",)
