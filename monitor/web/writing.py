"""The routes that take events and files."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web

from monitor.events.batch import Message
from monitor.settings import Settings
from monitor.settings.sources import HTTP
from monitor.web.access import Refusal
from monitor.web.backend import Backend
from monitor.web.file_parts import (
    HOW_TO_READ,
    IDEMPOTENCY_KEY,
    IS_FILE_PART,
    ROUTE,
    read_part,
    reading_settings,
)
from monitor.web.requests import RETRY, Handler, json_reply, read_body

_REQUESTS_IN_FLIGHT = 512
_BODIES_IN_FLIGHT = 4
_MARKS_PER_EVENT = 40
_SMALL_BODY = 1 << 18
_NOT_FOR_READING = {"owner", "baseline", "ood", "alerts", "expect"}
# Only these go into the journal, so that no cookie or token does.
_KEPT_HEADERS = ("ce-", "ce_", "content-type")


class Writing:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._in_flight, self._bytes = asyncio.Semaphore(_REQUESTS_IN_FLIGHT), 0
        # One at a time, since parsing takes many times a body's size.
        self._large_checks = ThreadPoolExecutor(1, "large-check")
        self._small_checks = ThreadPoolExecutor(1, "check")

    @property
    def _settings(self) -> Settings:
        return self._backend.snapshot.settings

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/v1/events", _quiet_to_cloudevents(self._events)),
            web.post(ROUTE, self._events),
            web.post(HOW_TO_READ, self._how_to_read),
        ]

    async def _how_to_read(self, request: web.Request) -> web.Response:
        """So that `send` needs no settings of its own. A sender learns nothing else of a model."""
        unread = {"defaults": _NOT_FOR_READING, "models": {"__all__": _NOT_FOR_READING}}
        return json_reply(reading_settings(self._settings, unread))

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
        except Refusal as refusal:
            # A limit may have been lowered since. Sent again in parts, they would count twice.
            key = request.headers.get(IDEMPOTENCY_KEY, "").encode(errors="surrogateescape")
            if refusal.status == 413 and key and (earlier := self._backend.reply_to(key)):
                return json_reply(earlier)
            raise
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
