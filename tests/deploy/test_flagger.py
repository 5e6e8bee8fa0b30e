"""The guide's webhooks against a running monitor, called and obeyed as Flagger 1.44 does it."""

import json
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

import pytest
import yaml

from monitor.settings import Settings
from monitor.settings.tokens import Right
from monitor.web.flagger import FlaggerGates
from monitor.web.requests import guarded
from monitor.web.server import serving
from tests.deploy.shipped import ROOT
from tests.deploy.stack import Stack, fetch, free_address
from tests.rollouts.traffic import in_order, served

GUIDE = (ROOT / "docs/rollouts.md").read_text()
ANALYSIS = yaml.safe_load(re.findall(r"```yml\n(analysis:.*?)```", GUIDE, re.S)[0])["analysis"]
HOOKS = {hook["type"]: hook for hook in ANALYSIS["webhooks"]}
CANARIES = {
    "good": (range(20, 50), 0.97, 40),
    "bad": (range(20, 50), 0.5, 40),
    "thin": (range(20, 50), 0.9, 1),
    "shadowed": (range(20, 50), 0.5, 40),
    "undeployed": (range(0), 0.9, 0),
    "stopped good": (range(25), 0.97, 40),
    "stopped bad": (range(25), 0.5, 40),
}
"""The minutes, skill and labels a minute of v2, beside 50 minutes of v1 at 0.9."""


@pytest.fixture(scope="module")
def monitor(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with Stack(tmp_path_factory.mktemp("flagger")) as stack:
        models = {"shadowed": {"shadow_versions": ["v2"]}}
        address = stack.f1mon("monitor", "run", {"clock": "event", "models": models})
        stack.answers(address, "/readyz")
        events = [
            event | {"model": model}
            for model, canary in CANARIES.items()
            for event in (*served("v1", range(50), 0.9, 40), *served("v2", *canary))
        ]
        fetch(address, "/api/v1/events", in_order(events))
        stack.until("the stops", lambda: call(address, "rollback", model="stopped bad")[0] == 409)
        yield address


def post(address: str, gate: str, body: object) -> tuple[int, dict[str, Any]]:
    try:
        return 200, json.loads(fetch(address, urlsplit(HOOKS[gate]["url"]).path, body))
    except HTTPError as refusal:
        with refusal:
            return refusal.code, json.load(refusal)


def call(address: str, gate: str, **metadata: str) -> tuple[int, dict[str, Any]]:
    canary = {"name": "fraud", "namespace": "risk", "phase": "Progressing", "checksum": "85d557f4b"}
    return post(address, gate, canary | {"metadata": HOOKS[gate]["metadata"] | metadata})


def rolled_out(address: str, weight: int, **metadata: str) -> str | int:
    """How a canary at this weight ends, or its weight after some intervals with no new events."""

    def passes(gate: str) -> bool:
        try:
            return call(address, gate, **metadata)[0] <= 202
        except URLError:
            return False

    for _ in range(ANALYSIS["maxWeight"] // ANALYSIS["stepWeight"] + 1):
        if passes("rollback"):
            return "rolled back"
        if not passes("confirm-traffic-increase"):
            continue
        if weight < ANALYSIS["maxWeight"]:
            weight += ANALYSIS["stepWeight"]
        elif passes("confirm-promotion"):
            return "promoted"
    return weight


@pytest.mark.parametrize("weight", [10, 50])
def test_a_verdict_ends_the_canary_and_undecided_holds_it(monitor: str, weight: int) -> None:
    assert rolled_out(monitor, weight, model="good") == "promoted"
    assert rolled_out(monitor, weight, model="bad") == "rolled back"
    assert rolled_out(monitor, weight, model="thin") == weight


def test_each_gate_opens_for_its_own_verdict_alone(monitor: str) -> None:
    def opened(model: str) -> set[str]:
        return {gate for gate in HOOKS if call(monitor, gate, model=model)[0] <= 202}

    assert opened("good") == {"confirm-traffic-increase", "confirm-promotion"}
    assert opened("bad") == {"rollback"}
    assert opened("thin") == set()
    assert call(monitor, "confirm-promotion", model="bad") == (
        409,
        {"verdict": "roll_back", "reason": "v2 is more than 0.02 worse than v1."},
    )


@pytest.mark.parametrize("model", ["undeployed", "stopped good", "stopped bad"])
def test_a_candidate_with_no_traffic_gets_some_and_no_verdict(monitor: str, model: str) -> None:
    assert rolled_out(monitor, 0, model=model) == ANALYSIS["maxWeight"]


@pytest.mark.parametrize(
    ("metadata", "status"),
    [
        ({"model": "absent"}, 404),
        ({"model": "good", "against": "v0"}, 404),
        ({"model": "stopped bad", "candidate": "v1", "against": "v2"}, 404),
        ({"model": "shadowed", "candidate": "v1", "against": "v2"}, 404),
        ({"model": "good", "against": "v2"}, 400),
        ({"model": "good", "candidate": ""}, 400),
        ({"model": "good", "margin": "0.1"}, 400),
        ({"model": "x" * 70_000}, 413),
    ],
)
def test_a_mistaken_hook_moves_nothing(monitor: str, metadata: dict[str, str], status: int) -> None:
    assert {call(monitor, gate, **metadata)[0] for gate in HOOKS} == {status}


def test_a_hook_with_no_metadata_is_told_what_it_lacks(monitor: str) -> None:
    status, reply = post(monitor, "rollback", {"name": "fraud", "phase": "Progressing"})
    assert status == 400 and "model, candidate and against" in reply["error"]


def test_a_monitor_that_is_away_or_catching_up_moves_nothing() -> None:
    assert rolled_out(free_address(), 10) == 10
    behind: Any = SimpleNamespace(
        snapshot=SimpleNamespace(health=SimpleNamespace(catching_up=True), settings=Settings())
    )
    gates = guarded(FlaggerGates(behind).routes(), Right.READ, behind)
    with serving(gates, "127.0.0.1", 0) as port:
        assert {call(f"127.0.0.1:{port}", gate)[0] for gate in HOOKS} == {503}
