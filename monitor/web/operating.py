"""The routes of an operator's commands about incidents, versions and what is to be forgotten."""

import asyncio
from collections.abc import Callable
from typing import Annotated

import msgspec
from aiohttp import web

from monitor.alerts.incidents import Kind
from monitor.counts.forgotten import FORGOTTEN, Forgotten
from monitor.names import MISSING, OTHER, plain_name, split_slice
from monitor.track import operations
from monitor.track.operations import CommandResult, Target
from monitor.track.tracker import Tracker
from monitor.view.incidents import describe
from monitor.web.access import Refusal
from monitor.web.backend import Backend
from monitor.web.requests import Body, json_reply, parsed_body, read_body

_COMMAND_BYTES = 65_536
_NOTE_LENGTH = 1000


class CommandBody(msgspec.Struct, forbid_unknown_fields=True):
    """What `resolve` and `accept` take."""

    model: str
    segment: str | None = None
    segment_value: str = ""
    kind: Kind | None = None
    incident: str | None = None
    note: Annotated[str, msgspec.Meta(max_length=_NOTE_LENGTH)] | None = None

    @property
    def target(self) -> Target:
        part = None if self.segment is None else (self.segment, self.segment_value)
        return Target(self.model, self.kind, part, self.incident)


class RetireBody(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    version: str


class ForgetBody(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    segment: str | None = None
    segment_value: str | None = None


class Operating:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/v1/incidents/resolve", self._resolve),
            web.post("/api/v1/versions/retire", self._retire),
            web.post("/api/v1/baseline/accept", self._accept),
            web.post("/api/v1/forget", self._forget),
        ]

    async def _resolve(self, request: web.Request) -> web.Response:
        body = await _command_body(request, CommandBody)
        result = await self._command(
            lambda tracker: operations.resolve(tracker, body.target, body.note)
        )
        return json_reply({"resolved": [describe(*change) for change in result.resolved]})

    async def _retire(self, request: web.Request) -> web.Response:
        body = await _command_body(request, RetireBody)
        result = await self._command(
            lambda tracker: operations.retire(tracker, body.model, body.version)
        )
        return json_reply({"resolved": [describe(*change) for change in result.resolved]})

    async def _accept(self, request: web.Request) -> web.Response:
        body = await _command_body(request, CommandBody)
        result = await self._command(
            lambda tracker: operations.accept(tracker, body.target, body.note)
        )
        reply = {
            "resolved": [describe(*change) for change in result.resolved],
            "baselines": [change._asdict() for change in result.baselines],
            "refused": result.refusals,
        }
        return json_reply(reply)

    async def _forget(self, request: web.Request) -> web.Response:
        gone = self._forgotten(await _command_body(request, ForgetBody))
        forgot = await asyncio.wrap_future(self._backend.forget(gone))
        resolved = [describe(*change) for change in forgot.resolved]
        return json_reply(forgot._asdict() | {"resolved": resolved})

    def _forgotten(self, body: ForgetBody) -> Forgotten:
        """Half of a segment value must never be taken for the whole model."""
        if (model := plain_name(body.model)) is None:
            raise Refusal(400, "`model` is empty")
        if body.segment is None and body.segment_value is None:
            return Forgotten(model)
        if not (body.segment and body.segment_value):
            raise Refusal(400, "give both a segment and its value, or neither")
        state = self._backend.snapshot.models.get(model)
        part = split_slice(f"{body.segment}={body.segment_value}", state.slices if state else ())
        if part[1] in ("", MISSING, OTHER, FORGOTTEN):
            raise Refusal(400, f"{body.segment_value} is not a value that events have had")
        if parts := self._backend.snapshot.settings.model(model).crossed.get(part[0]):
            raise Refusal(400, f"{part[0]} is a cross; forget a value of {' or '.join(parts)}")
        return Forgotten(model, part)

    async def _command(self, action: Callable[[Tracker], CommandResult]) -> CommandResult:
        return await asyncio.wrap_future(self._backend.command(action))


async def _command_body(request: web.Request, kind: type[Body]) -> Body:
    body = await read_body(request, _COMMAND_BYTES, "the limit")
    return parsed_body(body, kind, 'expected JSON such as {"model": "fraud"}')
