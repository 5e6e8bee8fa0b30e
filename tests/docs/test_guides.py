"""Runs each page that shows what its commands print, as its reader would.

Its `yaml` blocks are saved as f1mon.yaml, and its `sh` blocks run in one shell. Each line of a
`text` block must be in the output of the commands before it, where … stands for anything.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.docs.reference import DOCS
from tests.programs import free_port, require

pytestmark = pytest.mark.slow
WITH_KAFKA = DOCS / "first-alert.md"
GUIDES = [page for page in DOCS.glob("*.md") if re.search(r"```\n\n```text", page.read_text())]
_END = "=== end of a block ==="


@pytest.fixture
def folder(tmp_path):
    subprocess.run([sys.executable, DOCS / "examples" / "make_logs.py"], cwd=tmp_path, check=True)
    return tmp_path


def follow(text, folder):
    require("curl")
    address, script, wanted = f"127.0.0.1:{free_port()}", ["set -e"], []
    blocks = re.findall(
        r"(?ms)^```(yaml|sh|text)\n(.*?)^```", text.replace("127.0.0.1:9741", address)
    )
    for language, block in blocks:
        if language == "yaml":
            script.append(f"cat > f1mon.yaml <<'END'\n{block}END")
        elif language == "sh":
            script.append(f"{block}echo {_END}")
            wanted.append([])
        else:
            wanted[-1] += block.splitlines()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "PYTHONPATH": str(DOCS.parent), "F1MON_LISTEN": address, "COLUMNS": "200"}
    with (folder / "output").open("w") as output:
        command = ["bash", "-c", "\n".join(script)]
        shell = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        status = shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "output").read_text()
    assert status == 0 and any(wanted), printed
    for lines, output in zip(wanted, printed.split(_END), strict=False):
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(pattern, " ".join(output.split())), f"{line}\n{output}"


@pytest.mark.parametrize("guide", sorted(set(GUIDES) - {WITH_KAFKA}), ids=lambda path: path.stem)
def test_a_guide_prints_what_it_says(guide, folder):
    follow(guide.read_text(), folder)


def test_the_guide_from_a_topic_to_an_alert(folder, broker):
    topic = broker.create_topic(1)
    broker.produce(topic, (folder / "outage.jsonl").read_bytes().splitlines())
    text = WITH_KAFKA.read_text().replace("localhost:9092", broker.address)
    follow(text.replace("[predictions]", f"[{topic}]"), folder)
