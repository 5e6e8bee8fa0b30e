"""What the commands share: options, loading settings, logging and failing."""

import logging
import sys
import time
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from monitor.cli.config import SettingsError, load_settings
from monitor.names import printable
from monitor.settings import Settings

GATE_FAILED, BAD_USAGE = 1, 2

Config = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML settings file.")
]
Listen = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where to serve.", show_default="127.0.0.1:9741"),
]


def fail(message: object, code: int = BAD_USAGE) -> NoReturn:
    lines = "\n".join(map(printable, str(message).split("\n")))
    print(f"f1mon: {lines}", file=sys.stderr)
    raise typer.Exit(code)


def settings_from(config: Path | None, **flags: Any) -> Settings:
    """Flags that were not given are None."""
    try:
        return load_settings(config, {key: v for key, v in flags.items() if v not in (None, {})})
    except SettingsError as error:
        fail(error)


class _Stderr(logging.Handler):
    """Looks the stream up each time, because a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def start_logging(*, timestamps: bool) -> None:
    layout = "%(asctime)s %(levelname)s %(message)s" if timestamps else "f1mon: %(message)s"
    formatter = logging.Formatter(layout, "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = _Stderr()
    handler.setFormatter(formatter)
    logger = logging.getLogger("monitor")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
