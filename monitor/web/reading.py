"""The routes that only read. Each renders the latest snapshot on a worker thread."""

import asyncio
import gzip
import math
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import msgspec
from aiohttp import web
from prometheus_client import ProcessCollector

from monitor.counts.examples import Example
from monitor.names import class_name, plain_name, split_slice
from monitor.view.examples import example_json, examples, find_incident
from monitor.view.report import report
from monitor.view.series import scrape
from monitor.view.series.exposition import CONTENT_TYPE, exposition
from monitor.view.snapshot import Snapshot
from monitor.web.access import Refusal, has_token, require_token
from monitor.web.backend import Observed
from monitor.web.page import PAGE_HEADERS, live_page, runbook_page
from monitor.web.requests import json_reply

_HTML = {"Content-Type": "text/html; charset=utf-8", **PAGE_HEADERS}
_WORTH_COMPRESSING = 4096
_SHARE_OF_TIMEOUT = 0.5
"""For computing detail. The rest is for writing and sending it."""


class Reading:
    """Serves the probes, the scrape, the report and the page."""

    def __init__(self, backend: Observed) -> None:
        self._backend = backend
        self._process = ProcessCollector(registry=None)
        # A thread each, so that a slow one cannot hold up the others.
        self._scrapes = ThreadPoolExecutor(1, "scrape")
        self._pages = ThreadPoolExecutor(1, "page")
        self._reports = ThreadPoolExecutor(1, "report")
        self._model_reports = ThreadPoolExecutor(1, "model-report")
        self._no_scrape = Event()
        """Threads share one interpreter, so the whole report waits for this between models."""
        self._no_scrape.set()

    def health_routes(self) -> list[web.RouteDef]:
        routes = {"/healthz": self._healthz, "/readyz": self._readyz, "/metrics": self._metrics}
        return [web.get(path, handler) for path, handler in routes.items()]

    def report_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page),
            web.get("/runbook", self._runbook),
            web.get("/api/v1/report", self._report),
            web.get("/api/v1/examples", self._examples),
        ]

    def _snapshot_for(self, request: web.Request) -> Snapshot:
        snapshot = self._backend.snapshot
        return replace(snapshot, hides_examples=not has_token(request, snapshot.settings))

    async def _healthz(self, request: web.Request) -> web.Response:
        if self._backend.is_alive():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="ingestion has stalled\n")

    async def _readyz(self, request: web.Request) -> web.Response:
        health = self._backend.snapshot.health
        if not health.catching_up:
            return web.Response(text="ready\n")
        return web.Response(status=503, text="\n".join(["not ready", *health.problems, ""]))

    async def _metrics(self, request: web.Request) -> web.Response:
        deadline = time.monotonic() + _SHARE_OF_TIMEOUT * _scrape_timeout(request)

        def render() -> bytes:
            self._no_scrape.clear()
            try:
                series = scrape(self._backend.snapshot, lambda: time.monotonic() > deadline)
                return exposition(series, self._process.collect())
            finally:
                self._no_scrape.set()

        return await _respond(request, self._scrapes, render, {"Content-Type": CONTENT_TYPE})

    async def _report(self, request: web.Request) -> web.Response:
        snapshot, model = self._snapshot_for(request), request.query.get("model")
        if ranged := sorted(request.query.keys() & {"from", "to", "by"}):
            return json_reply({"error": f"`{ranged[0]}` is a parameter of /api/v1/history"}, 400)
        model = model and (plain_name(model) or model)
        if model is not None and model not in snapshot.models:
            return web.json_response({"error": f"there is no model {model!r}"}, status=404)

        def render() -> bytes:
            if model is not None:
                return msgspec.json.encode(report(snapshot, model))
            return msgspec.json.encode(report(snapshot, give_way=self._no_scrape.wait))

        thread = self._reports if model is None else self._model_reports
        return await _respond(request, thread, render, {"Content-Type": "application/json"})

    async def _examples(self, request: web.Request) -> web.Response:
        snapshot = self._backend.snapshot
        try:
            require_token(request, snapshot.settings)
            found = _chosen_examples(snapshot, request.query)
        except Refusal as refusal:
            return json_reply({"error": str(refusal)}, refusal.status, refusal.headers)
        return json_reply(
            {"examples": list(map(example_json, found))}, headers={"Cache-Control": "no-store"}
        )

    async def _page(self, request: web.Request) -> web.Response:
        def render() -> bytes:
            snapshot, history = self._snapshot_for(request), self._backend.history
            return live_page(snapshot, dict(request.query), history).encode(errors="replace")

        return await _respond(request, self._pages, render, _HTML)

    async def _runbook(self, request: web.Request) -> web.Response:
        return web.Response(body=runbook_page().encode(), headers=_HTML)


def _chosen_examples(snapshot: Snapshot, query: Mapping[str, str]) -> list[Example]:
    name = plain_name(query.get("model")) or ""
    if (state := snapshot.models.get(name)) is None:
        raise Refusal(404, f"there is no model {name!r}")
    if not state.declared_task.settings.examples:
        raise Refusal(404, f"model {name!r} keeps no examples; set its `examples`")
    incident = find_incident(state, query["incident"]) if "incident" in query else None
    if "incident" in query and incident is None:
        raise Refusal(404, f"model {name!r} has no incident {query['incident']!r}")
    if not re.fullmatch(r"[0-9]{1,9}", limit := query.get("limit", "1000")):
        raise Refusal(400, "the limit must be a whole number")
    named = "=".join(query[key] for key in ("segment", "segment_value") if key in query)
    part = split_slice(named, state.slices)
    return examples(state, incident, class_name(query.get("class")), part)[: int(limit)]


def _scrape_timeout(request: web.Request) -> float:
    """Prometheus says how long it will wait. Other clients are taken to wait for everything."""
    try:
        return float(request.headers["X-Prometheus-Scrape-Timeout-Seconds"]) or math.inf
    except (KeyError, ValueError):
        return math.inf


async def _respond(
    request: web.Request,
    thread: ThreadPoolExecutor,
    render: Callable[[], bytes],
    headers: dict[str, str],
) -> web.Response:
    def respond() -> web.Response:
        body = render()
        own = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **headers}
        if len(body) > _WORTH_COMPRESSING and "gzip" in request.headers.get("Accept-Encoding", ""):
            # Higher levels cost far more time than they save bytes.
            body, own["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        return web.Response(body=body, headers=own)

    return await asyncio.get_running_loop().run_in_executor(thread, respond)
