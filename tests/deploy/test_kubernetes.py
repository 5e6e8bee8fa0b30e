"""The manifests, as kustomize builds them."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any
from unittest.mock import patch

import kubernetes_validate  # type: ignore[import-untyped]
import pytest
import yaml

from deploy.wrap_rules import TARGET, wrapped
from monitor.cli.config import load_settings
from monitor.version import VERSION
from tests.deploy.shipped import DEPLOY, ROOT, rule_groups
from tests.programs import require

Resources = list[dict[str, Any]]
each_variant = pytest.mark.parametrize("variant", ["base", "count", "join"])


def build(variant: str | Path) -> Resources:
    kustomize = require("kustomize")
    command = [kustomize, "build", str(DEPLOY / "kubernetes" / variant)]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def of_kind(resources: Resources, *kinds: str) -> Resources:
    return [resource for resource in resources if resource["kind"] in kinds]


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_resources_match_the_kubernetes_schemas(version: str) -> None:
    core = [r for r in build("join") if not r["apiVersion"].startswith("monitoring.coreos.com")]
    assert {r["kind"] for r in core} == {"ConfigMap", "Deployment", "Service", "StatefulSet"}
    for resource in core:
        assert kubernetes_validate.validate(resource, version, strict=True) == version


def test_the_rules_have_one_source() -> None:
    assert TARGET.read_text() == wrapped(), "run `make generate`"
    (rules,) = of_kind(build("base"), "PrometheusRule")
    assert rules["spec"]["groups"] == rule_groups()


def test_workers_are_scraped_as_their_own_job() -> None:
    resources = build("count")
    (scraper,) = of_kind(resources, "ServiceMonitor")
    pods = [each["spec"]["template"] for each in of_kind(resources, "StatefulSet", "Deployment")]
    jobs = {
        service["metadata"]["name"]: [
            pod["spec"]["containers"][0]["args"][0]
            for pod in pods
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        ]
        for service in of_kind(resources, "Service")
        if scraper["spec"]["selector"]["matchLabels"].items()
        <= service["metadata"]["labels"].items()
        and scraper["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    }
    assert jobs == {"f1mon": ["run"], "f1mon-count": ["count"]}


@each_variant
def test_pods_get_settings_that_load(variant: str, tmp_path: Path) -> None:
    resources = build(variant)
    maps = {each["metadata"]["name"]: each["data"] for each in of_kind(resources, "ConfigMap")}
    for workload in of_kind(resources, "StatefulSet", "Deployment"):
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        path = Path(container["args"][-1])
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        (volume,) = (each for each in pod["volumes"] if mounts[each["name"]] == str(path.parent))
        (tmp_path / path.name).write_text(maps[volume["configMap"]["name"]][path.name])
        with patch.dict(os.environ, maps[container["envFrom"][0]["configMapRef"]["name"]]):
            settings = load_settings(tmp_path / path.name)

        assert settings.listen == f"0.0.0.0:{container['ports'][0]['containerPort']}"
        assert settings.kafka and bool(settings.kafka.tally_topic) == (variant != "base")
        assert settings.joins_in_workers == (variant == "join")
        assert "/var/lib/f1mon" in mounts.values()
        assert container["image"] == f"f1mon:{VERSION}"
        assert pod["enableServiceLinks"] is False


@each_variant
def test_the_documented_overlay_builds(variant: str, tmp_path: Path) -> None:
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    overlay = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes") / "production"
    overlay.mkdir()
    (overlay / "kustomization.yaml").write_text(example.replace("../base", f"../{variant}"))
    (overlay / "f1mon.yaml").write_text("windows: [10m]\n")
    resources = build(overlay)
    assert {each["metadata"]["namespace"] for each in resources} == {"monitoring"}
    assert of_kind(resources, "StatefulSet")[0]["spec"]["replicas"] == 2
    assert {"f1mon.yaml": "windows: [10m]\n"} in [each.get("data") for each in resources]


def test_a_second_installation_leaves_the_rules_to_the_first(tmp_path: Path) -> None:
    (patches,) = re.findall(
        r"```yml\n(patches:.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S
    )
    overlay = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes") / "staging"
    overlay.mkdir()
    (overlay / "kustomization.yaml").write_text(f"resources: [../base]\n{patches}")
    kinds = {resource["kind"] for resource in build(overlay)}
    assert kinds == {resource["kind"] for resource in build("base")} - {"PrometheusRule"}


@each_variant
def test_the_tokens_go_only_where_they_are_needed(variant: str, tmp_path: Path) -> None:
    overlay = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes") / "production"
    overlay.mkdir()
    text = f"resources: [../{variant}]\ncomponents: [../tokens]\n"
    (overlay / "kustomization.yaml").write_text(text)
    resources = build(overlay)
    (scraper,) = of_kind(resources, "ServiceMonitor")
    credentials = scraper["spec"]["endpoints"][0]["authorization"]["credentials"]
    assert credentials == {"name": "f1mon-tokens", "key": "read"}
    for workload in of_kind(resources, "StatefulSet", "Deployment"):
        kubernetes_validate.validate(workload, "1.37", strict=True)
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        with patch.dict(os.environ, {one["name"]: one["value"] for one in container["env"]}):
            files = load_settings(None).model_dump(exclude_unset=True)
        (mount,) = (one for one in container["volumeMounts"] if one["name"] == "tokens")
        (secret,) = (one["secret"] for one in pod["volumes"] if one["name"] == "tokens")
        keys = ["read"] if workload["kind"] == "Deployment" else ["api", "ingest", "read"]
        assert files == {f"{key}_token_file": Path(mount["mountPath"], key) for key in keys}
        if workload["kind"] == "Deployment":
            assert [item["key"] for item in secret["items"]] == keys
