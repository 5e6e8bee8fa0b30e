"""Real programs on loopback, run from the shipped configuration with its addresses changed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from tests.deploy.shipped import DEPLOY, ROOT, RULE_FILES, load
from tests.programs import free_port, require

T = TypeVar("T")
PATIENCE = 150.0
READ_TOKEN = "for-prometheus"
F1MON = str(Path(sys.executable).with_name("f1mon"))
_SHORTENED = {
    "scrape_interval": "1s",
    "scrape_timeout": "1s",
    "evaluation_interval": "1s",
    "keep_firing_for": "1s",
    "group_wait": "2s",
    "group_interval": "1s",
}
_ADDRESS_KEYS = {"webhook_configs": "url", "slack_configs": "api_url", "pagerduty_configs": "url"}
_DIRECT = build_opener(ProxyHandler({}))


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


def prometheus_program() -> str:
    return require("prometheus")


def alertmanager_program() -> str:
    return require("prometheus-alertmanager")


def fetch(address: str, path: str, body: object = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"http://{address}{path}", data, {"Content-Type": "application/json"})
    with _DIRECT.open(request, timeout=30) as response:
        return str(response.read().decode())


def ask(prometheus: str, route: str, parameters: Mapping[str, object]) -> Any:
    return json.loads(fetch(prometheus, f"/api/v1/{route}?{urlencode(parameters)}"))["data"]


def instant(prometheus: str, query: str) -> list[dict[str, Any]]:
    return list(ask(prometheus, "query", {"query": query})["result"])


def _shortened(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _SHORTENED.get(key) or _shortened(value) for key, value in node.items()}
    return [_shortened(item) for item in node] if isinstance(node, list) else node


def _write(path: Path, config: Any, shorten: bool) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(_shortened(config) if shorten else config))
    return path


def prometheus_config(folder: Path, places: Mapping[str, Sequence[str]], *, shorten: bool) -> Path:
    """`places` has the addresses of each Compose service. Any other service is left out."""
    config = load(DEPLOY / "prometheus" / "prometheus.yml")
    for job in [*config["scrape_configs"], *config["alerting"]["alertmanagers"]]:
        names = [name for found in job.pop("dns_sd_configs", []) for name in found["names"]]
        names += [t.split(":")[0] for c in job.get("static_configs", []) for t in c["targets"]]
        job["static_configs"] = [{"targets": [a for name in names for a in places.get(name, [])]}]
    folder.mkdir(parents=True, exist_ok=True)
    (token := folder / "read-token").write_text(READ_TOKEN)
    for job in config["scrape_configs"]:
        job["authorization"]["credentials_file"] = str(token)
    for path in RULE_FILES:
        _write(folder / "rules" / path.name, load(path), shorten)
    return _write(folder / "prometheus.yml", config, shorten)


def alertmanager_config(folder: Path, inbox: str, *, shorten: bool, services: bool = False) -> Path:
    """Every receiver is pointed at `inbox`. Those of Slack and PagerDuty are added on request."""
    shipped = DEPLOY / "alertmanager"
    config = load(shipped / "alertmanager.yml")
    config["templates"] = [str(shipped / pattern) for pattern in config["templates"]]
    examples = load(shipped / "examples" / "slack-and-pagerduty.yaml")["receivers"]
    for receiver, example in zip(config["receivers"], examples, strict=True):
        receiver |= example if services else {}
        for kind in receiver.keys() - {"name"}:
            for own in receiver[kind]:
                own[_ADDRESS_KEYS[kind]] = f"http://{inbox}/{receiver['name']}"
    return _write(folder / "alertmanager.yml", config, shorten)


class Stack:
    """Processes that end with the `with` block, and whose logs explain a failed wait."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._running):
            self.kill(name)

    def start(self, name: str, command: Iterable[object], env: Mapping[str, str] = {}) -> None:
        own = {"PATH": os.environ["PATH"], "F1MON_STATE_DIR": str(self.folder / f"{name}-state")}
        # A second checkout must test its own code, and not the installed one.
        own["PYTHONPATH"] = str(ROOT)
        with (self.folder / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, cwd=self.folder, env={**own, **env}
            )

    def kill(self, name: str) -> None:
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def until(self, what: str, condition: Callable[[], T | None]) -> T:
        """The condition's first true value. A server that does not answer yet is asked again."""
        deadline, last = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            for name, process in self._running.items():
                assert process.poll() is None, f"{name} ended:\n{self.log(name)[-3000:]}"
            try:
                if found := condition():
                    return found
            except (OSError, HTTPException) as error:
                last = error
            time.sleep(0.2)
        logs = "\n".join(f"--- {name}\n{self.log(name)[-1500:]}" for name in self._running)
        raise TimeoutError(f"waited in vain for {what} (last error: {last})\n{logs}")

    def answers(self, address: str, path: str) -> None:
        self.until(f"{address}{path}", lambda: fetch(address, path) is not None)

    def f1mon(self, name: str, command: str, settings: Mapping[str, Any] = {}) -> str:
        address = free_address()
        options = ["--listen", address]
        if settings:
            options += ["--config", str(_write(self.folder / f"{name}.yaml", settings, False))]
        self.start(name, [F1MON, command, *options])
        return address

    def prometheus(
        self,
        places: Mapping[str, Sequence[str]],
        *,
        twins: bool = False,
        labeled: Sequence[tuple[str, Mapping[str, str]]] = (),
    ) -> str:
        """With `twins`, each monitor is scraped once more, as if it were a second copy.

        `labeled` has more targets, each with its labels.
        """
        address = free_address()
        config = prometheus_config(self.folder / "prometheus", places, shorten=True)
        if twins:
            labeled = [(a, {"instance": f"twin of {a}", "twin": "yes"}) for a in places["monitor"]]
        if labeled:
            written = load(config)
            written["global"] |= {"scrape_interval": "3s", "scrape_timeout": "3s"}
            written["scrape_configs"][0]["static_configs"] += [
                {"targets": [target], "labels": labels} for target, labels in labeled
            ]
            _write(config, written, shorten=False)
        flags = [f"--config.file={config}", f"--storage.tsdb.path={self.folder / 'tsdb'}"]
        flags += [f"--web.listen-address={address}"]
        self.start("prometheus", [prometheus_program(), *flags])
        return address

    def alertmanager(self, inbox: str, *, services: bool = False) -> str:
        address = free_address()
        config = alertmanager_config(
            self.folder / "alertmanager", inbox, shorten=True, services=services
        )
        flags = [f"--config.file={config}", f"--storage.path={config.parent}"]
        flags += [f"--web.listen-address={address}", "--cluster.listen-address="]
        self.start("alertmanager", [alertmanager_program(), *flags])
        return address
