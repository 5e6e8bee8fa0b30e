"""docker-compose.yml without Docker: its commands and files, run as plain processes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from tests.broker import LocalBroker
from tests.deploy.shipped import DEPLOY, ROOT, load
from tests.deploy.stack import (
    F1MON,
    READ_TOKEN,
    Stack,
    alertmanager_config,
    alertmanager_program,
    fetch,
    free_address,
    instant,
    prometheus_config,
    prometheus_program,
)
from tests.programs import require

Services = dict[str, dict[str, Any]]
TOKENS = {"F1MON_READ_TOKEN": READ_TOKEN, "F1MON_INGEST_TOKEN": "in", "F1MON_API_TOKEN": "api"}
ADDRESS = re.compile(r"([a-z][\w-]*|[\d.]{7,}):(\d+)")


@pytest.fixture(scope="module")
def project() -> dict[str, Any]:
    compose = require("docker-compose")
    command = [
        compose,
        "--env-file",
        os.devnull,
        "--profile",
        "scale-out",
        "config",
        "--format=json",
    ]
    output = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"], **TOKENS})
    return dict(json.loads(output))


@pytest.fixture(scope="module")
def services(project: dict[str, Any]) -> Services:
    return dict(project["services"])


def test_each_service_has_the_least_token(project: dict[str, Any], services: Services) -> None:
    given = {name: TOKENS.keys() & it.get("environment", {}) for name, it in services.items()}
    assert {name: tokens for name, tokens in given.items() if tokens} == {
        "monitor": set(TOKENS),
        "monitor-tallies": set(TOKENS),
        "count": {"F1MON_READ_TOKEN"},
    }
    (mounted,) = services["prometheus"]["configs"]
    assert project["configs"][mounted["source"]]["content"] == READ_TOKEN
    for job in load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"]:
        assert job["authorization"] == {"credentials_file": mounted["target"]}


def test_services_are_pinned_checked_and_private(services: Services) -> None:
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert "healthcheck" in service or name == "producer"
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        binds = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(bind["source"]).exists() and bind["read_only"] for bind in binds)


def test_files_point_at_services_on_their_ports(services: Services) -> None:
    paths = [*DEPLOY.glob("*/*.yml"), *ROOT.glob("grafana/provisioning/datasources/*")]
    named = {found for path in paths for found in ADDRESS.findall(json.dumps(load(path)))}
    for job in load(DEPLOY / "prometheus/prometheus.yml")["scrape_configs"]:
        named |= {(each["names"][0], each["port"]) for each in job["dns_sd_configs"]}
    assert {name for name, _ in named} == services.keys() - {"kafka", "producer", "grafana"}
    for name, port in named:
        assert f"0.0.0.0:{port}" in " ".join(services[name]["command"])


def test_grafana_finds_the_dashboards(services: Services) -> None:
    grafana = services["grafana"]
    mounts = {volume["target"]: Path(volume["source"]) for volume in grafana["volumes"]}
    (provider,) = load(mounts["/etc/grafana/provisioning/dashboards"] / "f1mon.yml")["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert provider["options"]["path"] == str(home.parent)
    assert (mounts[str(home.parent)] / home.name).is_file()


def test_grafana_keeps_the_plugins_of_its_image(services: Services) -> None:
    assert services["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_AUTO_UPDATE"] == "false"


class Loopback:
    """Gives every address a free loopback port, and every mount a path outside the container."""

    def __init__(self, services: Services, folder: Path) -> None:
        self._services, self._folder = services, folder
        self._addresses: dict[tuple[str, str], str] = {}

    def address(self, service: str, port: object) -> str:
        return self._addresses.setdefault((service, str(port)), free_address())

    def moved(self, service: str, text: str) -> str:
        for volume in self._services[service].get("volumes", []):
            source = Path(volume["source"])
            # Files with addresses in them have been rewritten into the folder.
            rewritten = source.parent == DEPLOY and source.is_dir()
            outside = self._folder / ("etc" / Path(source.name) if rewritten else source)
            text = re.sub(rf"(?<![^=]){re.escape(volume['target'])}", str(outside), text)
        return ADDRESS.sub(
            lambda found: self.address(found[1] if found[1][0].isalpha() else service, found[2]),
            text,
        )


def test_the_demo_stack_fires_an_alert(services: Services, stack: Stack) -> None:
    here = Loopback(services, stack.folder)
    kafka = {
        key: here.moved("kafka", value) for key, value in services["kafka"]["environment"].items()
    }
    broker = LocalBroker(stack.folder / "broker")
    broker.address = here.address("kafka", 19092)
    broker.properties = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): value
        for key, value in kafka.items()
        if key.startswith("KAFKA_")
    }
    places = {name: [here.address(name, 9741)] for name in ("monitor", "monitor-tallies", "count")}
    prometheus, inbox = here.address("prometheus", 9090), here.address("inbox", 9742)
    alertmanager = here.address("alertmanager", 9093)
    places["alertmanager"] = [alertmanager]
    prometheus_config(stack.folder / "etc/prometheus", places, shorten=False)
    alertmanager_config(stack.folder / "etc/alertmanager", inbox, shorten=False)
    programs = {"prometheus": prometheus_program(), "alertmanager": alertmanager_program()}
    started = services.keys() - {"kafka", "grafana"}

    with broker:
        for name in started:
            service = services[name]
            words = [*(service["entrypoint"] or [programs.get(name, F1MON)]), *service["command"]]
            command = [sys.executable if w == "python" else here.moved(name, w) for w in words]
            env = {k: here.moved(name, v) for k, v in service.get("environment", {}).items()}
            stack.start(name, command, env)

        # The model is blamed only if the blocks of features that cover the onset are steady.
        # Where those blocks fall depends on the second in which the demo starts.
        causes = {
            "fraud": "Likely cause: an input broke",
            "support-intent": "Likely cause: the model got worse|The cause is unknown",
        }

        def pages() -> list[dict[str, Any]]:
            found = json.loads(fetch(alertmanager, "/api/v2/alerts?receiver=pages"))
            return found if causes.keys() <= {page["labels"]["model"] for page in found} else []

        for page in stack.until("both models' pages", pages):
            assert page["labels"]["alertname"] == "F1monF1Drop"
            assert re.search(causes[page["labels"]["model"]], page["annotations"]["description"])
        both = 'count(f1mon_incident{kind="f1_drop", segment_value="eu"}) == 2'
        stack.until("the same incident from tallies", lambda: instant(prometheus, both))
        for name in started - {"producer"}:
            check = here.moved(name, " ".join(services[name]["healthcheck"]["test"]))
            stack.answers(*re.findall(r"http://([^/]+)(/[^']*)", check)[0])

        # Alertmanager itself would post this after half a minute.
        fetch(inbox, "/pages", {"receiver": "pages", "alerts": [{**page, "status": "firing"}]})
        assert page["annotations"]["description"].splitlines()[-1] in stack.log("inbox")
