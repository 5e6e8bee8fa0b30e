"""The routes that change something: posting events, and an operator's commands."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import msgspec
from aiohttp import web

from monitor.alerts.incidents import Kind
from monitor.events.batch import Message
from monitor.settings import Settings
from monitor.settings.sources import HTTP
from monitor.track import operations
from monitor.track.operations import CommandResult, Target
from monitor.track.tracker import Tracker
from monitor.view.incidents import describe
from monitor.web.access import Refusal
from monitor.web.backend import Backend
from monitor.web.file_parts import IDEMPOTENCY_KEY, IS_FILE_PART, ROUTE, read_part
from monitor.web.requests import (
    RETRY,
    Body,
    Handler,
    guarded,
    json_reply,
    parsed_body,
    read_body,
)

_REQUESTS_IN_FLIGHT = 512
_BODIES_IN_FLIGHT = 4
_MARKS_PER_EVENT = 40
_SMALL_BODY = 1 << 18
_COMMAND_BYTES = 65_536
_NOTE_LENGTH = 1000
_SHAPE_READING = {"join", "fields", "sources", "bins", "defaults", "models", "limits", "history"}
# Only these go into the journal, so that no cookie or token does.
_KEPT_HEADERS = ("ce-", "ce_", "content-type")


class CommandBody(msgspec.Struct, forbid_unknown_fields=True):
    """What both of an operator's routes take."""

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


class Writing:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend, self._settings = backend, settings
        self._in_flight, self._bytes = asyncio.Semaphore(_REQUESTS_IN_FLIGHT), 0
        # One at a time, since parsing takes many times a body's size.
        self._large_checks = ThreadPoolExecutor(1, "large-check")
        self._small_checks = ThreadPoolExecutor(1, "check")

    def routes(self) -> list[web.RouteDef]:
        routes = {
            "/api/v1/events": _quiet_to_cloudevents(guarded(self._events, self._settings)),
            ROUTE: guarded(self._events, self._settings),
            "/api/v1/incidents/resolve": guarded(self._resolve, self._settings),
            "/api/v1/versions/retire": guarded(self._retire, self._settings),
            "/api/v1/baseline/accept": guarded(self._accept, self._settings),
        }
        posts = [web.post(path, handler) for path, handler in routes.items()]
        return [
            *posts,
            web.get("/api/v1/settings", guarded(self._reading_settings, self._settings)),
        ]

    async def _reading_settings(self, request: web.Request) -> web.Response:
        """Those that say how a file is read, so that `send` needs none of its own."""
        given = self._settings.model_dump(mode="json", include=_SHAPE_READING, exclude_unset=True)
        return json_reply(given)

    async def _events(self, request: web.Request) -> web.Response:
        limit = self._settings.limits.request_bytes
        busy = Refusal(429, "too many events are waiting; try again", RETRY)
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            held, self._bytes = held + size, self._bytes + size
            if self._bytes > _BODIES_IN_FLIGHT * limit:
                raise busy

        try:
            body = await read_body(request, limit, "limits.request_bytes", hold)
            if not body.strip():
                raise Refusal(400, "the body is empty; send a JSON object, an array or JSON Lines")
            # Only now, so that senders who are slow with their bodies keep nobody out.
            if self._in_flight.locked():
                raise busy
            headers = self._headers(request)
            if request.path == ROUTE:
                headers.append((IS_FILE_PART, b""))
            async with self._in_flight:
                checks = self._large_checks if len(body) > _SMALL_BODY else self._small_checks
                loop = asyncio.get_running_loop()
                messages = await loop.run_in_executor(checks, self._checked, body, headers)
                reply = await asyncio.wrap_future(self._backend.post(body, messages, headers))
        finally:
            self._bytes -= held
        is_refused = messages is not None and reply["rejected"] and not reply["accepted"]
        return json_reply(reply, 400 if is_refused else 200)

    def _checked(self, body: bytes, headers: list[tuple[str, bytes]]) -> list[Message] | None:
        """Returns the messages of a body that is not from `send`."""
        messages = None
        if (IS_FILE_PART, b"") in headers:
            self._check_part(body)
        else:
            messages = self._split(body)
        self._backend.check(body, messages, headers)
        return messages

    def _check_part(self, body: bytes) -> None:
        try:
            rows = read_part(body).rows
        except (msgspec.DecodeError, ValueError):
            raise Refusal(400, "the body is not from `f1mon send`") from None
        if len(rows) > (most := self._settings.limits.request_events):
            raise Refusal(413, f"the body has over limits.request_events ({most})")

    def _split(self, body: bytes) -> list[Message]:
        most = self._settings.limits.request_events
        # Counting first refuses a flood of tiny messages before each becomes an object.
        if (
            max(body.count(b"\n"), body.count(b",")) > _MARKS_PER_EVENT * most
            or len(messages := self._backend.split(body)) > most
        ):
            raise Refusal(
                413, f"the body has over limits.request_events ({most}); send it in parts"
            )
        return messages

    def _headers(self, request: web.Request) -> list[tuple[str, bytes]]:
        """Those that an envelope or a field may read, and the request's key."""
        source = self._settings.source(HTTP)
        paths = source.fields.model_dump_json().lower()
        headers = ((name.decode(errors="replace").lower(), v) for name, v in request.raw_headers)
        return [
            (name, value)
            for name, value in headers
            if name == IDEMPOTENCY_KEY
            or f'"$headers.{name}"' in paths
            or (source.envelope and name.startswith(_KEPT_HEADERS))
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

    async def _command(self, action: Callable[[Tracker], CommandResult]) -> CommandResult:
        return await asyncio.wrap_future(self._backend.command(action))


def _quiet_to_cloudevents(handler: Handler) -> Handler:
    """Knative's broker takes a reply with a body that is no CloudEvent for a failed delivery."""

    async def quiet(request: web.Request) -> web.Response:
        reply = await handler(request)
        is_binary = "Ce-Specversion" in request.headers
        is_cloudevent = is_binary or request.content_type.startswith("application/cloudevents")
        if is_cloudevent and reply.status == 200:
            reply.body = None
            del reply.headers["Content-Type"]
        return reply

    return quiet


async def _command_body(request: web.Request, kind: type[Body]) -> Body:
    body = await read_body(request, _COMMAND_BYTES, "the limit")
    return parsed_body(body, kind, 'expected JSON such as {"model": "fraud"}')
