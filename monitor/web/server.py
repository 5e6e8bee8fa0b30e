"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import math
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Thread

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from monitor.web.connections import ACCEPTED_AT_ONCE, HEADER_BYTES, Connections, most_connections
from monitor.web.requests import json_reply

_SHUTDOWN_SECONDS = 1.0
_LOGGED_EVERY_SECONDS = 60


class CannotListen(Exception):
    """The address cannot be bound. The message is for the user."""


class _Seldom(logging.Filter):
    """Lets each kind of record through once a minute, since clients can cause them at any rate."""

    def __init__(self) -> None:
        self._logged: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        kind = record.name, record.lineno, type(error)
        if 0 <= record.created - self._logged.get(kind, -math.inf) < _LOGGED_EVERY_SECONDS:
            return False
        self._logged[kind] = record.created
        if isinstance(error, HttpProcessingError):
            # Its text quotes the request, which may have a token or a cookie.
            record.msg, record.args = "Refused a malformed request (%s)", (type(error).__name__,)
            record.exc_info = None
        return True


_SELDOM = _Seldom()


@web.middleware
async def _refuse_repeats(request: web.Request, handler: Handler) -> web.StreamResponse:
    """All but one value of a repeated parameter would be dropped unseen.

    Posts, the probes and the scrape read no parameter, and must not fail for one.
    """
    if request.method != "POST" and (request.path == "/" or request.path.startswith("/api/")):
        for name in request.query:
            if (count := len(request.query.getall(name))) > 1:
                said = f"the parameter {name!r} is given {count} times, and takes one value"
                return json_reply({"error": said}, 400)
    return await handler(request)


@contextmanager
def serving(routes: Sequence[web.RouteDef], host: str, port: int) -> Iterator[int]:
    """Yields the port, which the system chooses when given 0."""
    for name in ("asyncio", "aiohttp.server", Connections.__module__):
        logging.getLogger(name).addFilter(_SELDOM)
    connections = Connections(most_connections())
    application = web.Application(middlewares=[connections.follow, _refuse_repeats])
    application.add_routes(routes)
    runner = web.AppRunner(
        application,
        access_log=None,
        shutdown_timeout=_SHUTDOWN_SECONDS,
        handler_cancellation=True,
        # A login proxy may put a whole session in one cookie.
        max_field_size=HEADER_BYTES // 2,
    )
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="http", daemon=True)
    server, timeouts = None, loop.create_task(connections.drop_overdue())
    try:
        server = loop.run_until_complete(_listen(runner, connections, host, port))
        thread.start()
        _, bound_port, *_ = server.sockets[0].getsockname()
        yield bound_port
    finally:
        if thread.is_alive():
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
        if server:
            server.close()
        timeouts.cancel()
        loop.run_until_complete(runner.cleanup())
        loop.close()


async def _listen(
    runner: web.AppRunner, connections: Connections, host: str, port: int
) -> asyncio.Server:
    await runner.setup()
    assert runner.server is not None
    protocol, loop = partial(connections.protocol, runner.server), asyncio.get_running_loop()
    try:
        server = await loop.create_server(protocol, host, port, backlog=ACCEPTED_AT_ONCE)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CannotListen(f"cannot listen on {host}:{port}: {reason}; see --listen") from None
    # asyncio takes one number for both. A short queue would drop probes during a burst.
    for listener in server.sockets:
        with listener.dup() as same:
            same.listen(socket.SOMAXCONN)
    return server
