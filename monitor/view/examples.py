"""A model's examples of mistakes, as its route and the page list them."""

from typing import Any

from monitor.alerts.incidents import Incident
from monitor.counts.examples import Example
from monitor.counts.tally import WHOLE, Slice
from monitor.events.times import iso
from monitor.view.snapshot import ModelState


def find_incident(state: ModelState, key: str) -> Incident | None:
    """The latest that has the key."""
    found = [*state.resolved_incidents, *state.open_incidents]
    return next((incident for incident in reversed(found) if incident.key(state.name) == key), None)


def examples(
    state: ModelState,
    incident: Incident | None = None,
    name: str | None = None,
    part: Slice = WHOLE,
) -> list[Example]:
    """The latest first. `name` is a class, on either side."""
    found = list(state.examples)
    if incident:
        found = [*incident.examples, *(one for one in found if incident.is_shown_by(one))]
    wanted = name and state.declared_task.spell(name)
    chosen = (
        example
        for example in dict.fromkeys(found)
        if example.is_in(*part) and (not wanted or wanted in example.classes)
    )
    return sorted(chosen, key=lambda example: -example.time)


def example_json(example: Example) -> dict[str, Any]:
    return {
        "id": example.id,
        "ts": iso(example.time),
        "prediction": example.prediction,
        "label": example.label,
        "score": example.score,
        "segments": dict(example.segments),
    }
