"""The flags that say how a log is read, so that a first look needs no settings file."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli.common import settings_from
from monitor.settings import Settings, Source
from monitor.settings.models import TaskName
from monitor.settings.sources import DateOrder


def _column(what: str) -> Any:
    text = f"The column, position or path of {what}."
    return typer.Option(metavar="COLUMN", help=text, rich_help_panel="Columns")


def _option(metavar: str | None, text: str, panel: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="JSON, CSV, Parquet, workbooks or folders; - is standard input."
    ),
]
Flags = dict[str, Any]
"""Those that were given, by name."""
COLUMNS = {
    "label": Annotated[str | None, _column("the truth")],
    "prediction": Annotated[str | None, _column("the prediction")],
    "time": Annotated[str | None, _column("the time")],
    "score": Annotated[str | None, _column("the score")],
    "probabilities": Annotated[
        str | None, _column("each class's probability; or a pattern such as 'prob_*'")
    ],
    "segment": Annotated[list[str] | None, _column("a segment; may be repeated")],
    "date_order": Annotated[
        DateOrder | None, _option(None, "How to read dates such as 01/02/2026.", "Columns")
    ],
    "sheet": Annotated[str | None, _option("NAME", "The sheet of a workbook.", "Columns")],
}
MODEL = {
    "task": Annotated[TaskName | None, _option(None, "The kind of prediction.", "Model")],
    "positive": Annotated[
        str | None, _option("CLASS", "A binary model's positive class.", "Model")
    ],
    "threshold": Annotated[
        float | None, _option("SCORE", "With no prediction, flag from this score up.", "Model")
    ],
}
Run = Callable[..., None]


def takes(flags: dict[str, Any]) -> Callable[[Run], Run]:
    """Gives a command these flags, which it receives together as its argument `flags`."""

    def extended(command: Run) -> Run:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in flags}
            command(**arguments, flags={k: v for k, v in given.items() if v not in (None, "", [])})

        kept = [one for one in signature(command).parameters.values() if one.name != "flags"]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in flags.items()
        ]
        run.__signature__ = Signature([*kept, *added])  # type: ignore[attr-defined]
        return run

    return extended


def source_of(flags: Flags) -> dict[str, Any]:
    """What the flags of `COLUMNS` say, as an entry of `sources` would."""
    source = {name: flags[name] for name in ("date_order", "sheet") if name in flags}
    named = (name for name in COLUMNS if name in flags and name not in source)
    fields = {"segments" if name == "segment" else name: flags[name] for name in named}
    return source | ({"fields": fields} if fields else {})


def settings_with(config: Path | None, flags: Flags) -> Settings:
    """A flag wins over a source's or a model's own setting, too."""
    model = {name: flags[name] for name in flags if name not in COLUMNS}
    source, named = source_of(flags), settings_from(config, defaults=model)
    models = dict.fromkeys(named.models, model)
    settings = settings_from(config, fields=source.get("fields"), defaults=model, models=models)
    return settings.reading_all_as(Source(**source))
