"""An operator's commands, sent to every running copy."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from monitor.alerts.incidents import Kind
from monitor.cli.client import (
    LONG_SECONDS,
    ModelName,
    Urls,
    addresses,
    change_lines,
    resolved_lines,
    tell,
    with_query,
)
from monitor.cli.common import Config, fail, settings_from
from monitor.names import printable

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
        return [f"retired version {version} of {model}", *resolved_lines(reply)]

    body = {"model": model, "version": version}
    tell("/api/v1/versions/retire", body, urls, settings_from(config), outcome)


def reload(
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if that drops learned state.")
    ] = False,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Have a running monitor or worker read its settings again."""

    def outcome(reply: dict[str, Any]) -> list[str]:
        return ["reloaded the settings", *change_lines(reply)]

    route = with_query("/-/reload", {"force": "true" if force else None})
    tell(route, {}, urls, settings_from(config), outcome, LONG_SECONDS)


def forget(
    model: ModelName,
    segment: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="Only this value, and not the model.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Remove a model, or one of its segment values, from the state, the history and the series."""
    settings, body = settings_from(config), _body(model, segment)
    if segment is not None and not (body["segment"] and body["segment_value"]):
        fail("--segment takes NAME=VALUE")
    what = f"{segment} of model {model}" if segment else f"model {model}"
    if not yes:
        _confirm(what, addresses(urls, settings))

    def outcome(reply: dict[str, Any]) -> list[str]:
        deleted = (f"deleted {name}" for name in reply["deleted"])
        return [f"forgot {what}", *resolved_lines(reply), *deleted, *reply["warnings"]]

    tell("/api/v1/forget", body, urls, settings, outcome, LONG_SECONDS)


def _confirm(what: str, urls: list[str]) -> None:
    question = (
        f"This removes {what} from {', '.join(urls)} for good. It also deletes the copies of "
        "earlier and damaged states there, and the requests that were set aside. Go on?"
    )
    with suppress(typer.Abort):
        if typer.confirm(printable(question), err=True):
            return
    fail("nothing was forgotten; answer y, or give --yes")


def _body(model: str, segment: str | None, **given: str | None) -> dict[str, Any]:
    """What is not given is left out, so that an older monitor takes the rest."""
    body = {"model": model} | {key: value for key, value in given.items() if value is not None}
    if segment is not None:
        body["segment"], _, body["segment_value"] = segment.partition("=")
    return body


def _outcome(reply: dict[str, Any]) -> list[str]:
    def figure(value: float | None) -> str:
        if value is None:
            return "none"
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = []
    for change in reply.get("baselines", []):
        before, after = figure(change["before"]), figure(change["after"])
        if change["before"] == change["after"]:
            lines.append(f"the baseline's {change['what']} stays at {before}")
        else:
            lines.append(f"the baseline's {change['what']} was {before}, and is now {after}")
    lines += resolved_lines(reply)
    return [*lines, *reply.get("refused", [])] or ["no such incident is open, so nothing changed"]
