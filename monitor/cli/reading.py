"""The flags that say how a log is read, so that a first look needs no settings file."""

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
    typer.Argument(metavar="FILE...", help="JSON, CSV, Parquet or workbooks; - is standard input."),
]
Label = Annotated[str | None, _column("the truth")]
Prediction = Annotated[str | None, _column("the prediction")]
Time = Annotated[str | None, _column("the time")]
Score = Annotated[str | None, _column("the score")]
Probabilities = Annotated[
    str | None, _column("each class's probability; or a pattern such as 'prob_*'")
]
Segments = Annotated[list[str] | None, _column("a segment; may be repeated")]
Dates = Annotated[
    DateOrder | None, _option(None, "How to read dates such as 01/02/2026.", "Columns")
]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.", "Columns")]
Task = Annotated[TaskName | None, _option(None, "The kind of prediction.", "Model")]
Positive = Annotated[str | None, _option("CLASS", "A binary model's positive class.", "Model")]
Threshold = Annotated[
    float | None, _option("SCORE", "With no prediction, flag from this score up.", "Model")
]

_MODEL_KEYS = ("task", "positive", "threshold", "baseline")
_SOURCE_KEYS = ("date_order", "sheet")


def settings_with(config: Path | None, **flags: Any) -> Settings:
    """Each flag is named as its setting is. It wins over a source's or a model's own, too."""
    fields = {key: value for key, value in flags.items() if value not in (None, "", [])}
    model = {key: fields.pop(key) for key in _MODEL_KEYS if key in fields}
    source = {key: fields.pop(key) for key in _SOURCE_KEYS if key in fields}
    named = settings_from(config, defaults=model)
    sources = dict.fromkeys(named.sources, {"fields": fields, **source} if fields else source)
    settings = settings_from(
        config,
        fields=fields,
        sources=sources,
        defaults=model,
        models=dict.fromkeys(named.models, model),
    )
    if not source or "*" in sources:
        return settings
    # Last, since the first match wins.
    return settings.model_copy(update={"sources": {**settings.sources, "*": Source(**source)}})
