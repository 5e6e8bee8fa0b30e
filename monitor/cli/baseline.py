"""`f1mon baseline`."""

import json
import sys
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import reading
from monitor.cli.client import (
    LONG_SECONDS,
    ModelName,
    Urls,
    ask_one,
    resolved_lines,
    tell,
    with_query,
)
from monitor.cli.common import Command, Config, Format, failing_on_file_errors, settings_from
from monitor.cli.tables import listed
from monitor.files.folders import columns_of, files_in
from monitor.transport import Reply

app = typer.Typer(
    no_args_is_help=True, help="Set, show or reset a running monitor's baseline for a model."
)
Version = Annotated[
    str, typer.Option(metavar="V", help="This version's own baseline.", show_default=False)
]
_LISTED = 20


@app.command("set", cls=Command)
@reading.takes(reading.COLUMNS)
def set_from_files(
    model: ModelName,
    files: reading.Files,
    version: Version = "",
    urls: Urls = None,
    config: Config = None,
    *,
    flags: reading.Flags,
) -> None:
    """Hold a model to what it scored in these files. The monitor reads them itself."""
    with failing_on_file_errors():
        sent = [upload for path in files for upload in _uploads(path)]
    body = {"model": model, "version": version, "files": sent, **reading.source_of(flags)}
    tell("/api/v1/baseline", body, urls, settings_from(config), _changed, LONG_SECONDS)


def _uploads(path: str) -> Iterator[dict[str, str]]:
    """Each is named from `path` down, under the folders above it that give it columns."""
    above = [part for part in Path(path).parent.parts if columns_of(f"{part}/file")]
    for file in files_in(path):
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        below = Path(path).name.rstrip(".") or "folder", *Path(file).relative_to(path).parts
        yield {"name": "/".join([*above, *below]), "data": b64encode(data).decode()}


@app.command(cls=Command)
def show(
    model: ModelName,
    output: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
    urls: Urls = None,
    config: Config = None,
) -> None:
    """Say where a model's baseline is from, and its F1 by class and segment."""
    route, settings = with_query("/api/v1/baseline", {"model": model}), settings_from(config)
    if output == Format.TEXT:
        tell(route, None, urls, settings, _shown)
    else:
        print(json.dumps(ask_one(route, urls, settings), indent=2))


@app.command(cls=Command)
def reset(
    model: ModelName, version: Version = "", urls: Urls = None, config: Config = None
) -> None:
    """Forget a model's baseline, and learn a new one from production."""
    body = {"model": model, "version": version}
    tell("/api/v1/baseline/reset", body, urls, settings_from(config), _changed)


def _changed(reply: Reply) -> Iterator[str]:
    yield from _shown(reply["baseline"]) if reply["baseline"] else ["it has no baseline"]
    yield from reply.get("warnings", ())
    yield from resolved_lines(reply)


def _shown(baseline: Reply) -> Iterator[str]:
    name, files = baseline["model"], baseline["files"]
    source = (
        f"is from {_origin(files['model'])}" if files["model"] else "is learned from production"
    )
    f1 = "has no F1 yet" if baseline["f1"] is None else f"has F1 {baseline['f1']:.3f}"
    if baseline["test_f1"] not in (None, baseline["f1"]):
        f1 = f"had F1 {baseline['test_f1']:.3f}, but {f1} after a gain, a correction or an accept"
    yield f"the baseline of {name} {source}, and {f1}"
    if not baseline["has_had_events"]:
        yield f"no event of a model called {name} has come yet"
    for version, origin in files["versions"].items():
        yield f"that of version {version} is from {_origin(origin)}"
    for title, f1s in {"class": baseline["classes"], **baseline["segments"]}.items():
        if scores := [f"{value} {f1:.3f}" for value, f1 in f1s.items() if f1 is not None]:
            yield f"F1 by {title}: {listed(scores, _LISTED)}"
    if baseline["features"]:
        yield f"features: {', '.join(baseline['features'])}"


def _origin(origin: Reply) -> str:
    return f"{origin['files']} ({origin['predictions']:,} events, {origin['labels']:,} labels)"
