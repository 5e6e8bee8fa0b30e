"""The server's open connections: how many there may be, and how long each may keep it waiting.

A new connection is never turned away, since it may be a probe. At the cap it takes the place of the
one that has been quiet longest. Half of the process's descriptors always stay free for its files.
Only the server's thread uses any of this.
"""

import asyncio
import logging
import math
import resource
import time
from collections.abc import Callable
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

log = logging.getLogger(__name__)
HEADER_SECONDS, SEND_SECONDS = 10.0, 60.0
IDLE_SECONDS = 620.0
"""Longer than load balancers keep theirs, so that none sends a request as its connection closes."""
HEADER_BYTES = 128 << 10
ACCEPTED_AT_ONCE = 16
_FEWEST, _MOST = 8, 1024
_NEVER_STARVED = ("/healthz", "/readyz", "/metrics")


def most_connections() -> int:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MOST
    # A few rounds of accepting pass before those that make room are closed.
    return max(_FEWEST, min(_MOST, descriptors // 2 - 4 * ACCEPTED_AT_ONCE))


class Connections:
    def __init__(self, most: int) -> None:
        self._most = most
        self._open: dict[asyncio.BaseTransport | None, _Connection] = {}

    def protocol(self, make_handler: Callable[[], asyncio.Protocol]) -> asyncio.Protocol:
        return _Connection(self, make_handler())

    @web.middleware
    async def follow(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (connection := self._open.get(request.transport)) is None:
            return await handler(request)
        connection.begin(request)
        try:
            return await handler(request)
        finally:
            connection.end(request)

    def add(self, connection: "_Connection") -> None:
        if len(self._open) >= self._most:
            others = list(self._open.values())
            spare = [other for other in others if not other.is_being_served]
            # If only a few are spare, those are newcomers whose requests are still to be read.
            chosen = spare if len(spare) > self._most // 4 else others
            self._drop(min(chosen, key=lambda other: other.active_at))
            log.warning("At the cap of %d connections, the quietest are being closed", self._most)
        self._open[connection.transport] = connection

    def remove(self, connection: "_Connection") -> None:
        self._open.pop(connection.transport, None)

    async def drop_overdue(self) -> None:
        """Until it is cancelled."""
        while True:
            await asyncio.sleep(HEADER_SECONDS / 10)
            for connection in [other for other in self._open.values() if other.is_overdue]:
                self._drop(connection)

    def _drop(self, connection: "_Connection") -> None:
        self.remove(connection)
        connection.transport.abort()


class _Connection(asyncio.Protocol):
    """Passes everything on to aiohttp's handler, and notes what the client is waited for."""

    transport: asyncio.Transport

    def __init__(self, connections: Connections, handler: asyncio.Protocol) -> None:
        self._connections, self._handler = connections, handler
        self.active_at = time.monotonic()
        self._request: web.Request | None = None
        self._request_due, self._reply_due = self.active_at + HEADER_SECONDS, math.inf
        self._header_bytes: int | None = 0
        """None once the headers have ended."""

    @property
    def is_being_served(self) -> bool:
        """Whether it waits for the monitor, with a scrape, a probe or a whole POST."""
        if (request := self._request) is None or self.transport.get_write_buffer_size():
            return False
        return request.content.is_eof() and (
            request.method == "POST" or request.path in _NEVER_STARVED
        )

    @property
    def is_overdue(self) -> bool:
        is_sending = self.transport.get_write_buffer_size() > 0
        reply_due = self._reply_due if is_sending else math.inf
        return time.monotonic() > min(self._request_due, reply_due)

    def begin(self, request: web.Request) -> None:
        self._request, self._header_bytes = request, None
        self._request_due = self._reply_due = math.inf

    def end(self, request: web.Request) -> None:
        self._request, self.active_at = None, time.monotonic()
        self._request_due = self.active_at + IDLE_SECONDS
        # What is left of a body is no header. aiohttp reads it for a while, and then closes.
        request.content.on_eof(self._expect_headers)

    def _expect_headers(self) -> None:
        self._header_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        self._handler.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.remove(self)
        self._handler.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        if self._header_bytes is not None:
            self._request_due = min(self._request_due, self.active_at + HEADER_SECONDS)
            headers, end, _ = data.lstrip().partition(b"\r\n\r\n")
            if (size := self._header_bytes + len(headers)) > HEADER_BYTES:
                self.transport.abort()
                return
            self._header_bytes = None if end else size
        self._handler.data_received(data)

    def eof_received(self) -> bool | None:
        return self._handler.eof_received()

    def pause_writing(self) -> None:
        self._reply_due = min(self._reply_due, time.monotonic() + SEND_SECONDS)
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self.active_at = time.monotonic()
        self._handler.resume_writing()
