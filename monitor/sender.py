"""The thread that posts one process's outbox to the monitor.

- One request is in flight at a time. Its bytes and its key stay the same until the monitor has
  answered for it, so that a lost reply counts nothing twice.
- Only an answer about the body itself ends the retries: 400, 413 or 422. Anything else, such as a
  wrong token or a proxy's 404, may be mended while the events wait.
- `add` and `abandon` do no I/O, not even logging. A signal handler or the garbage collector may
  call them.
- Once `stop`'s time is up, whatever still waits counts as dropped, and the thread ends.
"""

import logging
import math
import os
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from random import SystemRandom
from threading import Lock, Thread
from typing import Any

from monitor.encoding import Captured, capture
from monitor.names import printable
from monitor.outbox import CLOSED, NOT_JSON, Outbox
from monitor.transport import NoAnswer, Reply, request

log = logging.getLogger("monitor.client")

EVENTS_ROUTE = "/api/v1/events"
# The monitor knows a retry only while its key is among the latest 20,000. A retry begins within
# 15 s of the try before it, and in that time 1,000 senders use 15,000 keys.
_INTERVAL, _TIMEOUT, _LONGEST_PAUSE = 1.0, 10.0, 5.0
_SHORTEST_PAUSE, _LONGEST_RETRY_AFTER = 0.1, 60.0
_QUIET_SECONDS = 60.0
_POLL_SECONDS = 0.005
# The shared generator would be the same in workers that seed it, and would upset their draws.
_random = SystemRandom()


class Sender:
    def __init__(self, url: str, token: str | None) -> None:
        self.outbox = Outbox()
        self.delivered = self.rejected = 0
        self._url, self._token = url, token
        # Each is taken for good by whoever starts its thread.
        self._sending, self._warning = Lock(), Lock()
        # Looked up late, since gevent replaces it after a preloading server has imported this.
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._is_gathering = False
        # A flush wants this many events settled by this time.
        self._wanted, self._wanted_by = 0, -math.inf
        self._is_stopped = self._is_abandoned = False
        self._deadline = math.inf
        self._dropped_at_flush = 0
        self._drops_logged = dict(self.outbox.drops)
        self._logged_at: dict[str, float] = {}

    @property
    def dropped(self) -> int:
        return sum(self.outbox.drops.values()) + (self.outbox.waiting if self._is_over() else 0)

    @property
    def pending(self) -> int:
        return 0 if self._is_over() else self.outbox.waiting

    def add(self, event: dict[str, Any]) -> None:
        if self._is_stopped:
            self.outbox.drop(CLOSED)
            _start_once(self._warning, self._log_drops)
            return
        try:
            captured = capture(event)
        except Exception:  # noqa: BLE001 (a value's own methods may raise anything)
            self.outbox.drop(NOT_JSON)
        else:
            self.outbox.put(captured)
        _start_once(self._sending, self._run)
        if self._is_gathering and self.outbox.has_full_batch():
            self._is_gathering = False
            self._wake.put(None)

    def flush(self, timeout: float) -> bool:
        wanted, deadline = self.outbox.queued, time.monotonic() + timeout
        if self.outbox.settled < wanted and not self._is_over():
            self._wanted, self._wanted_by = wanted, max(deadline, self._wanted_by)
            _start_once(self._sending, self._run)
            self._wake.put(None)
        # Polling needs no lock, which the code that a signal has interrupted might hold.
        while self.outbox.settled < wanted and time.monotonic() < min(deadline, self._deadline):
            time.sleep(_POLL_SECONDS)
        before, self._dropped_at_flush = self._dropped_at_flush, self.dropped
        return self.outbox.settled >= wanted and self._dropped_at_flush <= before

    def stop(self, timeout: float) -> None:
        """Gives the thread this long to deliver what waits."""
        self._deadline = min(self._deadline, time.monotonic() + timeout)
        self._is_stopped = True
        self._wake.put(None)

    def abandon(self, timeout: float) -> None:
        """Stops, and leaves it to the thread to log what is lost."""
        self._is_abandoned = True
        self.stop(timeout)

    def close(self, timeout: float) -> bool:
        self.stop(timeout)
        is_complete = self.flush(timeout)
        # The thread may be held up in a request until the process has gone.
        self._log_last_drops()
        return is_complete

    def _is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    def _is_hurried(self) -> bool:
        is_awaited = self.outbox.settled < self._wanted and time.monotonic() < self._wanted_by
        return is_awaited or self._is_stopped

    def _run(self) -> None:
        while not self._is_over() and (self.outbox.waiting or not self._is_stopped):
            self._is_gathering = True
            self._wait(_INTERVAL, lambda: self._is_hurried() or self.outbox.has_full_batch())
            self._is_gathering = False
            if batch := self.outbox.take():
                self._deliver(batch)
            self._log_drops()
        if self._is_abandoned:
            self._log_last_drops()

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> None:
        end = time.monotonic() + seconds
        while not is_done() and (left := end - time.monotonic()) > 0:
            with suppress(queue.Empty):
                self._wake.get(timeout=left)

    def _deliver(self, batch: list[Captured]) -> None:
        body, key, pause = b"\n".join(map(bytes, batch)), os.urandom(16).hex(), _SHORTEST_PAUSE
        while not self._is_over():
            try:
                reply = self._post(body, key)
            except NoAnswer as error:
                if error.status == 413 and len(batch) > 1:
                    self._deliver(batch[: len(batch) // 2])
                    self._deliver(batch[len(batch) // 2 :])
                elif error.status in (400, 413, 422):
                    self._settle(batch, {"rejected": len(batch), "error": str(error)} | error.reply)
                else:
                    pause = min(2 * pause, _LONGEST_PAUSE)
                    self._back_off(error, pause)
                    continue
            else:
                self._settle(batch, reply)
            return

    def _post(self, body: bytes, key: str) -> Reply:
        reply = request(
            self._url,
            EVENTS_ROUTE,
            body,
            content_type="application/x-ndjson",
            token=self._token,
            timeout=_TIMEOUT,
            key=key,
        )
        # A redirect turns the request into a GET, which some other program may answer.
        if not {"accepted", "rejected"} <= reply.keys():
            raise NoAnswer(f"{self._url}: the answer is not from f1mon")
        return reply

    def _back_off(self, error: NoAnswer, pause: float) -> None:
        if self._may_log(f"status {error.status}"):
            advice = ". Check the client's token" if error.status in (401, 403) else ""
            waiting = self.outbox.waiting
            log.warning("%s%s. Trying again; events waiting: %d.", _said(error), advice, waiting)
        self._log_drops()
        # A flush cuts the backoff short, but not the time that the monitor has asked for.
        time.sleep(min(max(error.retry_after, _SHORTEST_PAUSE), _LONGEST_RETRY_AFTER))
        self._wait(_random.uniform(pause / 2, pause) - _SHORTEST_PAUSE, self._is_hurried)

    def _settle(self, batch: list[Captured], reply: Reply) -> None:
        rejected = reply["rejected"] if isinstance(reply["rejected"], int) else len(batch)
        self.rejected += rejected
        self.delivered += len(batch) - rejected
        for reason, detail in _reasons(reply).items() if rejected else ():
            if self._may_log(reason):
                why = _said(f"{reason}: {detail}")
                log.warning("f1mon rejected events (%s). Rejected so far: %d.", why, self.rejected)
        self.outbox.settle(batch)

    def _log_drops(self, *, is_last: bool = False) -> None:
        for reason, count in self.outbox.drops.items():
            if count > self._drops_logged[reason] and (is_last or self._may_log(reason)):
                self._drops_logged[reason] = count
                log.warning("Events for f1mon dropped because %s: %d so far.", reason, count)

    def _log_last_drops(self) -> None:
        self._log_drops(is_last=True)
        if self._is_over() and (waiting := self.outbox.waiting) and self._may_log("gave up"):
            log.warning("Events for f1mon dropped because it did not answer in time: %d.", waiting)

    def _may_log(self, topic: str) -> bool:
        """True once a minute for each topic."""
        now = time.monotonic()
        if is_due := now - self._logged_at.get(topic, -math.inf) >= _QUIET_SECONDS:
            self._logged_at[topic] = now
        return is_due


def _start_once(claim: Lock, work: Callable[[], None]) -> None:
    if not claim.locked() and claim.acquire(blocking=False):
        try:
            Thread(target=work, name="f1mon-client", daemon=True).start()
        except RuntimeError:  # There is no room for a thread. The next call tries again.
            claim.release()


def _reasons(reply: Reply) -> dict[str, str]:
    """Each reason for which events were rejected, with one detail."""
    match reply:
        case {"errors": [{"reason": str(), "detail": str()}, *_] as errors}:
            return {error["reason"]: error["detail"] for error in errors}
        case {"replayed": True}:
            return {"unknown": "the reply that had the reason was lost"}
    return {"refused": str(reply.get("error", "no reason was given"))}


def _said(text: object) -> str:
    return printable(str(text).rstrip("."))
