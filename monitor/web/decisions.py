"""The routes that answer for a range of time, and that compare two versions."""

import io
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from monitor.names import plain_name
from monitor.view.compare import NoSuchVersion, VersionComparison
from monitor.view.history import BadQuery, History, Query
from monitor.view.history_counts import Unreadable
from monitor.view.history_csv import write_csv
from monitor.view.model import ModelView
from monitor.web.access import Refusal
from monitor.web.backend import Backend
from monitor.web.rendering import Renderer
from monitor.web.requests import RETRY, json_reply, refusal_reply

_COMPARE = ("model", "candidate", "against", "margin")
_CSV = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": "attachment"}


class Decisions:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._renderer = backend, Renderer("history")

    def routes(self) -> list[web.RouteDef]:
        answers = {"/api/v1/history": self._history, "/api/v1/compare": self._compare}
        return [web.get(path, self._handler(answer)) for path, answer in answers.items()]

    def _handler(self, answer: Callable[[Mapping[str, str]], web.Response]) -> Any:
        def respond(query: Mapping[str, str]) -> web.Response:
            try:
                return answer(query)
            except BadQuery as error:
                return json_reply({"error": str(error)}, 400)
            except Unreadable as error:
                return json_reply({"error": str(error)}, 503, RETRY)
            except Refusal as refusal:
                return refusal_reply(refusal)

        async def handle(request: web.Request) -> web.StreamResponse:
            query = dict(request.query)
            return await self._renderer.reply(request, request.raw_path, lambda _: respond(query))

        return handle

    def _history(self, given: Mapping[str, str]) -> web.Response:
        snapshot = self._backend.snapshot
        query = Query.parse(given, snapshot.settings.history.zone)
        if (form := given.get("format", "json")) not in ("json", "csv"):
            raise BadQuery("`format` must be json or csv")
        answer = History(snapshot, _required(given, "model"), query, self._backend.history).json()
        if form == "json":
            return json_reply(answer)
        write_csv(answer, text := io.StringIO())
        return web.Response(body=text.getvalue().encode(errors="replace"), headers=_CSV)

    def _compare(self, given: Mapping[str, str]) -> web.Response:
        if unknown := sorted(given.keys() - _COMPARE):
            raise BadQuery(f"there is no parameter {unknown[0]!r}; there are {', '.join(_COMPARE)}")
        name, candidate, against = (_required(given, key) for key in _COMPARE[:3])
        snapshot = self._backend.snapshot
        if snapshot.health.catching_up:
            raise Refusal(503, "the monitor is still catching up")
        if name not in snapshot.models:
            raise BadQuery(f"there is no model {name!r}")
        if candidate == against:
            raise BadQuery("`candidate` and `against` are the same version")
        view = ModelView(snapshot, snapshot.models[name])
        try:
            margin = _margin(given["margin"]) if "margin" in given else view.task.settings.margin
            return json_reply(VersionComparison(view, candidate, against, margin).json())
        except NoSuchVersion as error:
            # Not a 400: a canary that has only just been deployed will have events soon.
            raise Refusal(404, str(error)) from None


def _required(given: Mapping[str, str], key: str) -> str:
    if (name := plain_name(given.get(key))) is None:
        raise BadQuery(f"`{key}` is required")
    return name


def _margin(text: str) -> float:
    try:
        if 0 <= (margin := float(text)) <= 0.5:
            return margin
    except ValueError:
        pass
    raise BadQuery("`margin` must be a number from 0 to 0.5")
