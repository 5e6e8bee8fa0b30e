"""The demo's story, and the package as it is installed."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from monitor.demo.traffic import Traffic
from tests.core.fleet import fleet_settings
from tests.core.support import NOON, Rig, pairs, write_lines
from tests.programs import require

ROOT = Path(__file__).parents[2]


def test_the_demo_starts_in_an_incident_that_later_resolves():
    rig, traffic = Rig(**fleet_settings()), Traffic(NOON)

    def pages(minutes):
        rig.time = NOON + 60 * minutes
        rig.feed(message for _, message in traffic.until(rig.time))
        rig.time += 3
        found = [i for i in rig.report()["incidents"] if i["kind"] == "f1_drop"]
        return {(i["model"], i["segment_value"], i["resolution"]) for i in found}

    assert pages(0) == {("support-intent", "", None), ("support-intent", "eu", None)}
    assert all(model["windows"]["24h"]["n"] > 3000 for model in rig.report()["models"].values())
    category = rig.model("product-category")
    assert "electronics/wearables" not in category["baseline"]["classes"]
    assert rig.series("f1mon_f1_gap", model="product-category", segment="", window="1h")[0] > 0.05
    assert pages(20) == {("support-intent", "", "recovered"), ("support-intent", "eu", "recovered")}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_and_a_replay_outside_the_checkout(source, tmp_path, start):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True)
        [target] = tmp_path.glob("*.whl")
    elif require("git", "apt-get install git") and (ROOT / ".git").exists():
        target = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    venv.create(tmp_path / "venv")
    install = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install"]
    subprocess.run(
        [*install, "--quiet", "--no-compile", "-c", ROOT / "constraints.txt", target], check=True
    )

    f1mon, log = (
        tmp_path / "venv/bin/f1mon",
        write_lines(tmp_path / "log.jsonl", pairs("1>1", "1>0")),
    )
    replay = [f1mon, "replay", log, "--format", "json", "--html", "page.html"]
    report = json.loads(
        subprocess.run(replay, cwd=tmp_path, capture_output=True, check=True).stdout
    )
    assert report["models"]["default"]["overall"]["binary"]["recall"] == 0.5
    assert "default" in (tmp_path / "page.html").read_text()

    demo = start("demo", program=f1mon)
    assert demo.ready().metric("f1mon_incident", kind="f1_drop", segment_value="eu") == 1
    assert "support-intent" in demo.get("/")
    demo.stop()
