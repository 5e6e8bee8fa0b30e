"""`f1mon examples`."""

import json
import sys
from typing import Annotated, Any, TextIO

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from monitor.cli.client import ModelName, Url, ask_one, with_query
from monitor.cli.common import Config, TableFormat, fail, settings_from
from monitor.cli.tables import console
from monitor.names import printable, slice_name
from monitor.view.spreadsheet import id_cell, write_rows

_LISTED = 20


def examples(
    model: ModelName,
    incident: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only those that show this incident.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--class", metavar="CLASS", help="Only those with this label or prediction."),
    ] = None,
    segment: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="Only those in this segment value.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="How many to list: 20, or as CSV all.")
    ] = None,
    output: Annotated[
        TableFormat, typer.Option("--format", help="How to print them.")
    ] = TableFormat.TEXT,
    urls: Url = None,
    config: Config = None,
) -> None:
    """List a model's latest mistakes, or an incident's, with their ids."""
    if segment is not None and "=" not in segment:
        fail("--segment takes NAME=VALUE, such as region=eu")
    settings = settings_from(config)
    given = {
        "model": model,
        "incident": incident,
        "class": name,
        "segment": segment,
        "limit": limit or (None if output == TableFormat.CSV else _LISTED),
    }
    reply = ask_one(with_query("/api/v1/examples", given), urls, settings)
    if output == TableFormat.CSV:
        _write_csv(reply["examples"], sys.stdout)
        return
    if output == TableFormat.JSON:
        print(json.dumps(reply, indent=2))
        return
    if not (found := reply.get("examples")):
        print("No such mistake has been kept.")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for key in found[0]:
        # An id that is folded over two lines cannot be copied.
        table.add_column(key, overflow="fold", no_wrap=key in ("id", "ts"))
    for example in found:
        example["segments"] = ", ".join(slice_name(*part) for part in example["segments"].items())
        table.add_row(
            *(Text("-" if cell is None else printable(str(cell))) for cell in example.values())
        )
    console().print(table)


def _write_csv(found: list[dict[str, Any]], file: TextIO) -> None:
    """Each segment has a column, under the path that `fields.segments` has by default."""
    rows = []
    for example in found:
        texts = {key: example[key] for key in ("id", "prediction", "label")}
        texts |= {f"segments.{name}": value for name, value in example["segments"].items()}
        cells = {printable(key): id_cell(text or "", file) for key, text in texts.items()}
        rows.append(cells | {"ts": example["ts"], "score": example["score"]})
    columns = ["id", "ts", "prediction", "label", "score"]
    write_rows([*columns, *sorted(set[str]().union(*rows) - set(columns))], rows, file)
