"""Talking to running monitors."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from http.client import HTTPException
from typing import Annotated, Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import typer

from monitor.cli.common import fail
from monitor.names import printable
from monitor.settings import Settings
from monitor.view.incidents import where

Reply = dict[str, Any]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
Urls = Annotated[
    list[str] | None,
    typer.Option(
        "--url", metavar="URL", help="A running copy; repeat for each.", show_default="`listen`"
    ),
]
Url = Annotated[
    list[str] | None,
    typer.Option("--url", metavar="URL", help="The running monitor.", show_default="`listen`"),
]


class NoAnswer(Exception):
    """It names the monitor and the cause."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the same request could work later."""
        return self.status in (None, 408, 429, 502, 503, 504)


def addresses(urls: list[str] | None, settings: Settings) -> list[str]:
    host, port = settings.address
    local = f"127.0.0.1:{port}" if host in ("0.0.0.0", "::") else settings.listen
    given = (
        url if url.startswith(("http://", "https://")) else f"http://{url}"
        for url in urls or [local]
    )
    return [url.rstrip("/") for url in given]


def address(urls: list[str] | None, settings: Settings) -> str:
    """For a command that gives one monitor's answer."""
    url, *others = addresses(urls, settings)
    if others:
        fail(f"--url is given {len(others) + 1} times, and this asks one monitor")
    return url


def ask(
    url: str,
    route: str,
    body: Reply | bytes | None,
    settings: Settings,
    timeout: float = 30,
    key: str | None = None,
) -> Reply:
    """A POST if there is a body, and otherwise a GET. A request with a key counts only once."""
    headers = {
        "Content-Type": "application/msgpack" if isinstance(body, bytes) else "application/json"
    }
    if key:
        headers["Idempotency-Key"] = key
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        request = Request(url + route, data, headers)
        if settings.api_token:
            token = settings.api_token.get_secret_value()
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with build_opener(ProxyHandler({})).open(request, timeout=timeout) as response:
            return dict(json.load(response))
    except HTTPError as error:
        raise NoAnswer(f"{url}: {_refusal(error)}", status=error.code) from None
    except (OSError, HTTPException, ValueError, TypeError) as error:
        cause = getattr(error, "reason", error)
        raise NoAnswer(f"{url}: no answer from f1mon ({cause})") from None


def with_query(path: str, parameters: Mapping[str, object]) -> str:
    """Those that are None are left out."""
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"{path}?{urlencode(given)}"


def ask_one(route: str, urls: list[str] | None, settings: Settings, timeout: float = 30) -> Reply:
    """Fails if the monitor does not answer."""
    try:
        return ask(address(urls, settings), route, None, settings, timeout)
    except NoAnswer as error:
        fail(error)


def tell(
    route: str,
    body: Reply | None,
    urls: list[str] | None,
    settings: Settings,
    outcome: Callable[[Reply], Iterable[str]],
    timeout: float = 30,
) -> None:
    """Asks every copy, prints what each says, and fails at the end if any did not answer."""
    failures = []
    for url in addresses(urls, settings):
        try:
            lines = list(outcome(ask(url, route, body, settings, timeout)))
        except NoAnswer as error:
            failures.append(str(error))
        except KeyError:
            failures.append(f"{url}: no answer from f1mon")
        else:
            for line in lines:
                print(printable(f"{url}: {line}"))
    if failures:
        fail("\n".join(failures))


def resolved_lines(reply: Reply) -> Iterator[str]:
    for incident in reply["resolved"]:
        place = where(incident["model"], incident["segment"], incident["segment_value"])
        yield f"resolved {incident['kind']} for {place}"


def _refusal(error: HTTPError) -> str:
    try:
        return str(json.load(error)["error"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {error.code} {error.reason}"
