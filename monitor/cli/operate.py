"""An operator's commands, sent to every running copy."""

from typing import Annotated, Any

import typer

from monitor.alerts.incidents import Kind
from monitor.cli.client import ModelName, Urls, resolved_lines, tell
from monitor.cli.common import Config, settings_from

Segment = Annotated[
    str | None,
    typer.Option(metavar="NAME=VALUE", help="Only incidents that cover this segment value."),
]
IncidentKind = Annotated[Kind | None, typer.Option("--kind", help="Only incidents of this kind.")]
IncidentKey = Annotated[
    str | None, typer.Option(metavar="KEY", help="Only the incident that has this key.")
]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why. The incident keeps it.")]


def resolve(
    model: ModelName,
    incident: IncidentKey = None,
    kind: IncidentKind = None,
    segment: Segment = None,
    note: Note = None,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Resolve a model's open incidents. Trouble that goes on opens a new one."""
    body = _body(model, segment, incident=incident, kind=kind, note=note)
    tell("/api/v1/incidents/resolve", body, urls, settings_from(config), _outcome)


def accept(
    model: ModelName,
    incident: IncidentKey = None,
    kind: IncidentKind = None,
    segment: Segment = None,
    note: Note = None,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Take the level that holds now as a model's baseline, and resolve its incidents."""
    body = _body(model, segment, incident=incident, kind=kind, note=note)
    tell("/api/v1/baseline/accept", body, urls, settings_from(config), _outcome)


def retire(
    model: ModelName,
    version: Annotated[str, typer.Option(metavar="V", help="The version that was taken out.")],
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Resolve a version's incidents, and stop watching it until it predicts again."""

    def outcome(reply: dict[str, Any]) -> list[str]:
        return [
            f"retired version {version} of {model}",
            *(_outcome(reply) if reply["resolved"] else []),
        ]

    body = {"model": model, "version": version}
    tell("/api/v1/versions/retire", body, urls, settings_from(config), outcome)


def _body(model: str, segment: str | None, **given: str | None) -> dict[str, Any]:
    """What is not given is left out, so that an older monitor takes the rest."""
    body = {"model": model} | {key: value for key, value in given.items() if value is not None}
    if segment is not None:
        body["segment"], _, body["segment_value"] = segment.partition("=")
    return body


def _outcome(reply: dict[str, Any]) -> list[str]:
    def figure(value: float | None) -> str:
        return (
            f"{value:.3f}" if isinstance(value, float) else "none" if value is None else f"{value}"
        )

    lines = []
    for change in reply.get("baselines", []):
        before, after = figure(change["before"]), figure(change["after"])
        if change["before"] == change["after"]:
            lines.append(f"the baseline's {change['what']} stays at {before}")
        else:
            lines.append(f"the baseline's {change['what']} was {before}, and is now {after}")
    lines += resolved_lines(reply)
    return [*lines, *reply.get("refused", [])] or ["no such incident is open, so nothing changed"]
