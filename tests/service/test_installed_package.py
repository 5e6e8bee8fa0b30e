"""The package as it is installed, from a wheel and from git."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.programs import require
from tests.support.rig import pairs, write_lines

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An empty environment. The second install into it finds its dependencies there already."""
    venv.create(folder := tmp_path_factory.mktemp("venv"))
    return folder / "bin/python"


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_install_runs_the_demo_and_a_replay_outside_the_checkout(
    source, python, tmp_path, start
):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True)
        [target] = tmp_path.glob("*.whl")
    elif require("git") and (ROOT / ".git").exists():
        target = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python]
    subprocess.run([*pip, "uninstall", "--yes", "f1mon"], check=True)
    subprocess.run(
        [*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", target], check=True
    )

    f1mon = python.with_name("f1mon")
    log = write_lines(tmp_path / "log.jsonl", pairs("1>1", "1>0"))
    replay = [f1mon, "replay", log, "--format", "json", "--html", "page.html"]
    report = json.loads(
        subprocess.run(replay, cwd=tmp_path, capture_output=True, check=True).stdout
    )
    assert report["models"]["default"]["overall"]["binary"]["recall"] == 0.5
    assert "default" in (tmp_path / "page.html").read_text()

    demo = start("demo", program=f1mon)
    assert demo.ready().metric("f1mon_incident", kind="f1_drop", segment_value="eu") == 1
    assert "support-intent" in demo.get("/")
    assert "F1monF1Drop" in demo.get("/runbook")
    demo.stop()
    assert start(program=f1mon).ready().report()["warnings"] == []
