"""An operator's commands, sent to every running copy."""

import json
from typing import Annotated, Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import typer

from monitor.alerts.incidents import Kind
from monitor.cli.common import Config, fail, settings_from
from monitor.names import printable
from monitor.settings import Settings
from monitor.view.incidents import where

_TIMEOUT = 30
Model = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
Segment = Annotated[
    str | None, typer.Option(metavar="NAME=VALUE", help="Only this segment value of the model.")
]
Urls = Annotated[
    list[str] | None,
    typer.Option(
        "--url", metavar="URL", help="A running copy; repeat for each.", show_default="`listen`"
    ),
]


def resolve(
    model: Model,
    kind: Annotated[Kind | None, typer.Option(help="Only incidents of this kind.")] = None,
    segment: Segment = None,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Resolve a model's open incidents. Trouble that goes on opens a new one."""
    target = _target(model, segment) | {"kind": kind}
    _send("/api/v1/incidents/resolve", target, urls, settings_from(config), "")


def accept(model: Model, segment: Segment = None, urls: Urls = None, config: Config = None) -> None:
    """Take a model's present level as its new baseline, and resolve its incidents."""
    done = f"accepted the present level of {model}"
    _send("/api/v1/baseline/accept", _target(model, segment), urls, settings_from(config), done)


def _target(model: str, segment: str | None) -> dict[str, Any]:
    if segment is None:
        return {"model": model}
    name, _, value = segment.partition("=")
    return {"model": model, "segment": name, "segment_value": value}


def _send(
    route: str, target: dict[str, Any], urls: list[str] | None, settings: Settings, done: str
) -> None:
    headers = {"Content-Type": "application/json"}
    if settings.api_token:
        headers["Authorization"] = f"Bearer {settings.api_token.get_secret_value()}"
    host, port = settings.address
    own = f"127.0.0.1:{port}" if host in ("0.0.0.0", "::") else settings.listen
    failures = []
    for given in urls or [own]:
        url = (given if given.startswith(("http://", "https://")) else f"http://{given}").rstrip(
            "/"
        )
        try:
            request = Request(url + route, json.dumps(target).encode(), headers)
            with build_opener(ProxyHandler({})).open(request, timeout=_TIMEOUT) as response:
                resolved = json.load(response)["resolved"]
        except HTTPError as error:
            failures.append(f"{url}: {_refusal(error)}")
        except (OSError, ValueError, KeyError) as error:
            failures.append(f"{url}: no answer from f1mon ({getattr(error, 'reason', error)})")
        else:
            lines = [
                f"resolved {i['kind']} for {where(i['model'], i['segment'], i['segment_value'])}"
                for i in resolved
            ]
            for line in filter(None, [done, *lines]):
                print(printable(f"{url}: {line}"))
    if failures:
        fail("\n".join(failures))


def _refusal(error: HTTPError) -> str:
    try:
        return str(json.load(error)["error"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {error.code} {error.reason}"
