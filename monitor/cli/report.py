"""`f1mon report`."""

import json
import sys
from typing import Annotated

import typer
from rich.text import Text

from monitor.cli import periods, tables
from monitor.cli.client import (
    ModelName,
    Url,
    ask_one,
    with_query,
)
from monitor.cli.common import Config, TableFormat, settings_from
from monitor.names import printable
from monitor.tasks import KINDS
from monitor.view.history_csv import slice_of, write_csv
from monitor.view.incidents import where


def report(
    model: ModelName,
    first: periods.From = None,
    end: periods.To = None,
    by: periods.By = None,
    segment: Annotated[
        str | None,
        typer.Option(
            metavar="NAME[=VALUE]",
            help="Also each value of this segment, such as `version`, or one value alone.",
        ),
    ] = None,
    output: Annotated[
        TableFormat, typer.Option("--format", help="How to print it.")
    ] = TableFormat.TEXT,
    urls: Url = None,
    config: Config = None,
) -> None:
    """Give a model's scores between two dates, from a running monitor's history."""
    settings = settings_from(config)
    given = {"model": model, "from": first, "to": end, "by": by, "segment": segment}
    answer = ask_one(with_query("/api/v1/history", given), urls, settings, 120)
    if output == TableFormat.JSON:
        print(json.dumps(answer, indent=2))
    elif output == TableFormat.CSV:
        write_csv(answer, sys.stdout)
        for note in answer["notes"]:
            print(printable(f"f1mon: {note}"), file=sys.stderr)
    else:
        console = tables.console()
        has_classes = KINDS[answer["task"]].has_classes
        headline = f": the headline is {answer['headline']} F1" if has_classes else ""
        console.print(Text(printable(where(answer["model"], *slice_of(answer)) + headline)))
        for part in periods.as_text(answer):
            console.print(part)
