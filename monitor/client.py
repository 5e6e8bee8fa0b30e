"""Sends events from a model's server to a running monitor, without holding the server up.

- Each process has its own `Sender`, found by process id. That needs no fork hooks, which servers
  that fork in C do not run. A child never touches what its parent queued, nor its parent's locks.
- A sender's thread starts with the first event, so a server may make the client and then fork.
- The counters, `flush` and `close` are those of the calling process alone.
- No sender refers to its client. A client that is garbage therefore stops its sender.
"""

import atexit
import os
import re
import time
import weakref
from multiprocessing import util
from typing import Any, Self
from urllib.parse import urlsplit

from monitor.sender import EVENTS_ROUTE, Sender

_PATIENCE = 5.0
_VISIBLE_ASCII = re.compile(r"[!-~]+")
_senders: dict[weakref.ref[Sender], int] = {}
"""Each with the id of the process that it belongs to."""


class Client:
    """Safe to share between threads, and to use after a fork."""

    def __init__(self, url: str, token: str | None = None) -> None:
        """Raises `ValueError` for an address or a token that could never work."""
        self._url, self._token = _checked_url(url), _checked_token(token)
        self._by_process: dict[int, Sender] = {}

    def log(self, /, **event: Any) -> None:
        """Queues one event. It never waits for the monitor, and never raises."""
        if event.get("ts") is None:
            event["ts"] = time.time()
        self._sender().add(event)

    def flush(self, timeout: float = _PATIENCE) -> bool:
        """Waits for the monitor's answer to the events logged so far.

        False if some still wait after `timeout` seconds, or any was dropped since the last flush.
        """
        return self._sender().flush(timeout)

    def close(self, timeout: float = _PATIENCE) -> bool:
        """Does as `flush` does, and then drops what still waits and all that is logged later."""
        return self._sender().close(timeout)

    @property
    def delivered(self) -> int:
        """How many events the monitor has taken."""
        return self._sender().delivered

    @property
    def rejected(self) -> int:
        """How many events the monitor could not use."""
        return self._sender().rejected

    @property
    def dropped(self) -> int:
        """How many events the client has given up on."""
        return self._sender().dropped

    @property
    def pending(self) -> int:
        """How many events wait for the monitor's answer."""
        return self._sender().pending

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[str, str | None]]:
        """A copy, such as a spawned process gets, is a new client of the same monitor."""
        return type(self), (self._url, self._token)

    def _sender(self) -> Sender:
        return self._by_process.get(os.getpid()) or self._new_sender()

    def _new_sender(self) -> Sender:
        pid, new = os.getpid(), Sender(self._url, self._token)
        # Of several threads that get here at once, one wins.
        if (sender := self._by_process.setdefault(pid, new)) is new:
            # An ancestor's id may be given out again.
            self._by_process = {pid: new}
            _senders[weakref.ref(new, _senders.pop)] = pid
            weakref.finalize(self, new.abandon, _PATIENCE).atexit = False
        return sender


def _checked_url(url: str) -> str:
    """The message does not quote the address, which may hold a password."""
    try:
        parts = urlsplit(url)
        # This also loads the codec now. A child forked during that import could never finish it.
        host = (parts.hostname or "").encode("idna")
        is_usable = parts.scheme in ("http", "https") and host and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or not _VISIBLE_ASCII.fullmatch(url) or set(url) & set("@?#"):
        raise ValueError(
            "expected an address such as http://127.0.0.1:9741, with no user, password or query"
        )
    return url.rstrip("/").removesuffix(EVENTS_ROUTE)


def _checked_token(token: str | None) -> str | None:
    """One that was read from a file may end in a line break."""
    token = token and token.strip()
    if token and not (token.isascii() and token.isprintable()):
        raise ValueError("the token may hold only printable ASCII")
    return token


def _close_all() -> None:
    """All are stopped before any is waited for, so that they share one deadline."""
    owners = _senders.copy().items()
    senders = [sender for ref, pid in owners if pid == os.getpid() and (sender := ref())]
    for sender in senders:
        sender.stop(_PATIENCE)
    for sender in senders:
        sender.close(_PATIENCE)


def _close_with_process(_: object = None) -> None:
    """A child of `multiprocessing` skips `atexit`, and forgets its parent's finalizers."""
    util.Finalize(None, _close_all, exitpriority=-1)


atexit.register(_close_all)
_close_with_process()
util.register_after_fork(Client, _close_with_process)
