"""Flagger's gating webhooks, answered from the verdict on two versions.

Flagger acts on a status of 202 or less. On any other, or on no answer, it asks again at its next
interval and counts no failed check. So whatever goes wrong here, the canary stays as it is.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import msgspec
from aiohttp import web

from monitor.names import plain_name
from monitor.view.compare import Verdict, VersionComparison
from monitor.view.model import ModelView
from monitor.web.access import Refusal
from monitor.web.backend import Observed
from monitor.web.requests import json_reply, parsed_body, read_body

_LARGEST_CALL = 64 * 1024


class _Pair(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    candidate: str
    against: str


class _Call(msgspec.Struct):
    """Flagger also sends the canary's name, namespace, phase and checksum."""

    metadata: _Pair


class _Trial(NamedTuple):
    verdict: Verdict
    reason: str
    awaits_traffic: bool = False


_GATES: dict[str, Callable[[_Trial], bool]] = {
    "rollback": lambda trial: trial.verdict == Verdict.ROLL_BACK,
    "confirm-promotion": lambda trial: trial.verdict == Verdict.PROMOTE,
    # Flagger asks before the first step too, without which there would never be a verdict.
    "confirm-traffic-increase": lambda trial: (
        trial.verdict == Verdict.PROMOTE or trial.awaits_traffic
    ),
}


class FlaggerGates:
    """They change nothing, so whoever may read may call them."""

    def __init__(self, backend: Observed) -> None:
        # A thread of their own, so that a rollback waits for no other reader.
        self._backend, self._thread = backend, ThreadPoolExecutor(1, "flagger")

    def routes(self) -> list[web.RouteDef]:
        return [web.post(f"/api/v1/flagger/{gate}", partial(self._answer, gate)) for gate in _GATES]

    async def _answer(self, gate: str, request: web.Request) -> web.Response:
        pair = _pair(await read_body(request, _LARGEST_CALL, "a webhook's limit"))
        trial = await asyncio.get_running_loop().run_in_executor(self._thread, self._try, pair)
        status = 200 if _GATES[gate](trial) else 409
        return json_reply({"verdict": trial.verdict.value, "reason": trial.reason}, status)

    def _try(self, pair: _Pair) -> _Trial:
        snapshot = self._backend.snapshot
        if snapshot.health.catching_up:
            raise Refusal(503, "the monitor is still catching up")
        if pair.model not in snapshot.models:
            raise Refusal(404, f"there is no model {pair.model!r}")
        view = ModelView(snapshot, snapshot.models[pair.model])
        codes = {view.slices[code][1]: code for code in view.context.versions}
        # A canary that still names the last rollout's versions must not get their verdict.
        if pair.against not in codes or not view.is_serving(codes[pair.against]):
            raise Refusal(404, f"no version {pair.against!r} of model {pair.model!r} is serving")
        if pair.candidate not in codes or view.has_stopped(codes[pair.candidate]):
            return _Trial(Verdict.UNDECIDED, f"{pair.candidate} has no traffic.", True)
        found = VersionComparison(view, pair.candidate, pair.against, view.task.settings.margin)
        return _Trial(found.verdict, found.reason)


def _pair(body: bytes) -> _Pair:
    given = parsed_body(body, _Call, "`metadata` must have model, candidate and against").metadata
    model, candidate, against = map(plain_name, msgspec.structs.astuple(given))
    if not (model and candidate and against) or candidate == against:
        raise Refusal(400, "`metadata` must name a model and two different versions")
    return _Pair(model, candidate, against)
