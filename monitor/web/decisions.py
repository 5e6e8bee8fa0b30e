"""The routes that answer for a range of time, and that compare two versions."""

from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from monitor.names import plain_name
from monitor.view.compare import NoSuchVersion, VersionComparison
from monitor.view.history import BadQuery, History, Query
from monitor.view.history_counts import Unreadable
from monitor.view.model import ModelView
from monitor.web.access import Refusal
from monitor.web.backend import Backend
from monitor.web.rendering import Renderer
from monitor.web.requests import RETRY, json_reply, refusal_reply

_COMPARE = ("model", "candidate", "against", "margin")


class Decisions:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._renderer = backend, Renderer("history")

    def routes(self) -> list[web.RouteDef]:
        answers = {"/api/v1/history": self._history, "/api/v1/compare": self._compare}
        return [web.get(path, self._handler(answer)) for path, answer in answers.items()]

    def _handler(self, answer: Callable[[Mapping[str, str]], dict[str, Any]]) -> Any:
        def respond(query: Mapping[str, str]) -> web.Response:
            try:
                return json_reply(answer(query))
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

    def _history(self, given: Mapping[str, str]) -> dict[str, Any]:
        snapshot = self._backend.snapshot
        query = Query.parse(given, snapshot.settings.history.zone)
        return History(snapshot, _required(given, "model"), query, self._backend.history).json()

    def _compare(self, given: Mapping[str, str]) -> dict[str, Any]:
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
            return VersionComparison(view, candidate, against, margin).json()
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
