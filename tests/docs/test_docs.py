"""The manual against the product."""

import json
import re
import subprocess
import sys

import pytest
from typer.main import get_command

from monitor import Monitor
from monitor.cli.app import app
from monitor.cli.config import load_settings
from monitor.events.batch import Reason
from monitor.view.series.catalog import CATALOG
from tests.docs.reference import DOCS, anchor, pages
from tests.service.conftest import start

__all__ = ["start"]
PAGES = [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
DEFAULT_URL = "http://127.0.0.1:9741"
OTHER_PROGRAMS_SETTINGS = {"deployment.md"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def test_the_references_are_current():
    for page, text in pages().items():
        assert page.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_series_commands_and_targets_exist(page):
    text = page.read_text()
    for target, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if fragment else []
        assert not fragment or fragment in map(anchor, headings), (target, fragment)
    names = [series.name for members in CATALOG.values() for series in members]
    for name in re.findall(r"\bf1mon_[a-z0-9_]+", text):
        assert any(known.startswith(name) or name == f"{known}_bucket" for known in names), name
    commands = get_command(app).commands
    for command, rest in re.findall(
        r"(?m)(?:^|`)f1mon ([a-z]+)\b([^`\n|]*)(?=`|$)",
        "\n".join([*blocks(page, "(?:sh|console)"), *re.findall(r"`f1mon [^`]*`", text)]),
    ):
        found = commands[command]
        if command == "baseline" and rest.split():
            found = found.commands[rest.split()[0]]
        flags = {flag for parameter in found.params for flag in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags | {"--help"}, (command, rest)
    makefile = (DOCS.parent / "Makefile").read_text()
    assert all(f"\n{target}:" in makefile for target in re.findall(r"`make ([a-z-]+)", text))


def test_every_page_is_in_the_readme_and_every_reason_is_explained():
    readme = PAGES[0].read_text()
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(DOCS.parent)})" not in readme
    ] == []
    assert [
        reason for reason in Reason if f"`{reason}`" not in (DOCS / "events.md").read_text()
    ] == []


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p.name not in OTHER_PROGRAMS_SETTINGS and blocks(p, "yaml")],
    ids=lambda page: page.name,
)
def test_settings_examples_load_and_the_events_after_them_are_accepted(page, tmp_path):
    settings = None
    for language, text in re.findall(r"(?ms)^```(yaml|jsonl)\n(.*?)^```", page.read_text()):
        if language == "yaml":
            (tmp_path / "settings.yaml").write_text(text)
            settings = load_settings(tmp_path / "settings.yaml")
            assert settings.model_fields_set
            continue
        monitor = Monitor(settings)
        assert monitor.feed(text.splitlines()) == []
        models = monitor.report()["models"]
        assert models and all(model["overall"]["n"] for model in models.values())


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.name
)
def test_python_examples_print_what_their_comments_say(page, start):
    code = "\n".join(blocks(page, "python"))
    if "sentence_transformers" in code:
        pytest.importorskip("sentence_transformers", reason="f1mon does not depend on an encoder")
    if run := DEFAULT_URL in code and start().ready():
        code = code.replace(DEFAULT_URL, run.url)
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout.splitlines() == re.findall(r"(?m)^print\(.*  # (.*)$", code)
    assert not run or run.n() == code.count("client.log(")


def test_the_readmes_event_is_accepted():
    [event] = re.findall(r"(?s)-d '(\{.*?\})'", PAGES[0].read_text())
    assert Monitor().feed(json.loads(event)) == []
