"""The routes that set, show and reset a model's baseline."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import msgspec
from aiohttp import web

from monitor.names import plain_name
from monitor.track import operations
from monitor.track.operations import CommandResult
from monitor.track.tracker import Tracker
from monitor.view.baselines import baseline_json
from monitor.view.incidents import describe
from monitor.view.model import ModelView
from monitor.view.snapshot import Snapshot
from monitor.view.warnings.baseline_file import unlike_production
from monitor.web.access import Refusal, visible
from monitor.web.backend import Backend, BadBaseline, BaselineUpload
from monitor.web.requests import RETRY, json_reply, parsed_body, read_body


class _Reset(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    version: str = ""


Body = TypeVar("Body", BaselineUpload, _Reset)


class BaselineRoutes:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._reading = backend, asyncio.Lock()

    def reading_routes(self) -> list[web.RouteDef]:
        return [web.get("/api/v1/baseline", self._show)]

    def changing_routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/v1/baseline", self._set),
            web.post("/api/v1/baseline/reset", self._reset),
        ]

    async def _show(self, request: web.Request) -> web.Response:
        name = plain_name(request.query.get("model")) or ""
        snapshot = visible(self._backend.snapshot, request)
        if (shown := await asyncio.to_thread(_baseline_of, snapshot, name)) is None:
            raise Refusal(404, f"there is no model {name!r}")
        return json_reply(shown)

    async def _set(self, request: web.Request) -> web.Response:
        if self._reading.locked():
            raise Refusal(429, "another baseline is being read; try again", RETRY)
        async with self._reading:
            upload = await self._body(request, BaselineUpload)
            try:
                file = await asyncio.to_thread(self._backend.read_baseline, upload)
            except BadBaseline as error:
                raise Refusal(400, str(error)) from None
        name, version = upload.model, upload.version
        snapshot = self._backend.snapshot
        if (state := snapshot.models.get(name)) and (
            mismatch := await asyncio.to_thread(unlike_production, ModelView(snapshot, state), file)
        ):
            raise Refusal(400, f"in {file.origin.files}, {mismatch}")
        reply = await self._run(
            name, lambda tracker: operations.set_baseline(tracker, name, file, version)
        )
        warnings = (f"{file.origin.files}: {warning}" for warning in file.warnings)
        return json_reply(reply | {"warnings": [*file.notes, *warnings]})

    async def _reset(self, request: web.Request) -> web.Response:
        body = await self._body(request, _Reset)
        reply = await self._run(
            body.model, lambda tracker: operations.reset_baseline(tracker, body.model, body.version)
        )
        return json_reply(reply)

    async def _body(self, request: web.Request, kind: type[Body]) -> Body:
        limits = self._backend.snapshot.settings.limits
        data = await read_body(request, limits.request_bytes, "limits.request_bytes")
        body = parsed_body(data, kind, "the body is not as expected")
        body.model, body.version = plain_name(body.model) or "", plain_name(body.version) or ""
        if not body.model or max(len(body.model), len(body.version)) > limits.name_length:
            raise Refusal(400, "the model needs a name, and none may be over limits.name_length")
        return body

    async def _run(
        self, name: str, action: Callable[[Tracker], CommandResult]
    ) -> dict[str, object]:
        result = await asyncio.wrap_future(self._backend.command(action))
        shown = await asyncio.to_thread(_baseline_of, self._backend.snapshot, name)
        return {"baseline": shown, "resolved": [describe(*change) for change in result.resolved]}


def _baseline_of(snapshot: Snapshot, name: str) -> dict[str, object] | None:
    state = snapshot.models.get(name) or snapshot.awaited.get(name)
    return None if state is None else baseline_json(ModelView(snapshot, state))
