"""Writes the tables of settings, series and commands below their mark, and the served runbook."""

import json
import re
import typing
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from markdown_it import MarkdownIt
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

from monitor.cli.app import app
from monitor.metrics.series import SLICE
from monitor.settings import Settings
from monitor.view.series.catalog import CATALOG

DOCS = Path(__file__).parents[2] / "docs"
SERVED_RUNBOOK = DOCS.parent / "monitor/web/page/static/runbook.html"
MARK = "<!-- The rest is written by `make docs`. -->\n"
_DURATIONS = {"horizon", "grace", "max_skew", "checkpoint_interval", "keep"}


def _section_of(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_of, typing.get_args(annotation))), None)


def _default(name: str, field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if value is None or value in ({}, []) or isinstance(value, BaseModel):
        return ""
    if name in _DURATIONS:
        size, unit = next(
            unit for unit in ((86400, "d"), (60, "m"), (1, "s")) if value % unit[0] == 0
        )
        return f"`{value / size:g}{unit}`"
    return f"`{json.dumps(value, default=str).replace(chr(34), '')}`"


def _choices(annotation: object) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return [f"`{choice}`" for choice in typing.get_args(annotation)]
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def settings() -> Iterator[str]:
    waiting, seen = [("", Settings)], {"Constant"}
    while waiting:
        path, section = waiting.pop(0)
        title = f"`{path}`" if path else "Top level"
        yield f"\n## {title}\n\n| key | default | meaning |\n|---|---|---|\n"
        inner = []
        for name, field in section.model_fields.items():
            choices = _choices(field.annotation)
            meaning = " ".join((field.description or "").split())
            meaning += f" One of {', '.join(choices)}." * bool(choices)
            yield f"| `{name}` | {_default(name, field)} | {meaning} |\n"
            if (own := _section_of(field.annotation)) and own.__name__ not in seen:
                seen.add(own.__name__)
                by_name = ".NAME" * (typing.get_origin(field.annotation) is dict)
                inner.append((f"{path}.{name}{by_name}".lstrip("."), own))
        waiting[:0] = inner


def series() -> Iterator[str]:
    for title, members in CATALOG.items():
        yield f"\n## {title}\n\n| series | labels | meaning |\n|---|---|---|\n"
        for own in members:
            in_slice = own.labels[:3] == SLICE
            labels = ["slice"] * in_slice + [f"`{label}`" for label in own.labels[3 * in_slice :]]
            yield f"| `{own.name}` | {', '.join(labels)} | {own.help} |\n"


def commands() -> Iterator[str]:
    yield "\n| command | what it does |\n|---|---|\n"
    for name, command in get_command(app).commands.items():
        for inner, own in getattr(command, "commands", {"": command}).items():
            called = f"f1mon {name} {inner}".strip()
            yield f"| `{called}` | {' '.join(own.help.split())} |\n"


def runbook() -> str:
    """As the monitor serves it. It has no other page of the manual, so those are only named."""
    text = (DOCS / "runbook.md").read_text()
    text = re.sub(r"\[([^\]]+)\]\(([\w/-]+\.md)[^)]*\)", r"\1 (`docs/\2`)", text)
    html = MarkdownIt().enable("table").render(text)
    html = re.sub(r"<(h[23])>(.*?)<", lambda m: f'<{m[1]} id="{anchor(m[2])}">{m[2]}<', html)
    html = re.sub(r"(?s)<table>.*?</table>", lambda m: _with_titled_cells(m[0]), html)
    return f"<!-- Written from docs/runbook.md by `make docs`. -->\n{html}"


def _with_titled_cells(table: str) -> str:
    """A phone shows each cell under its column's title."""
    titles = cycle(re.findall(r"<th>(.*?)</th>", table))
    return re.sub("<td>", lambda _: f'<td data-title="{next(titles)}">', table)


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def pages() -> dict[Path, str]:
    tables = {"settings.md": settings(), "series.md": series(), "interfaces.md": commands()}
    return {SERVED_RUNBOOK: runbook()} | {
        DOCS / name: (DOCS / name).read_text().partition(MARK)[0] + MARK + "".join(lines)
        for name, lines in tables.items()
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
