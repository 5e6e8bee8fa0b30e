"""`f1mon replay`."""

import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import reading, tables
from monitor.cli.common import GATE_FAILED, Config, fail, progress_bar, start_logging
from monitor.files.log import UnreadableLog
from monitor.names import printable
from monitor.service import replay as replaying
from monitor.service.baselines import SettingsBaselines, with_ood_thresholds
from monitor.view.report import Report, report
from monitor.web.page import standalone_page


class Format(StrEnum):
    """How the report is printed."""

    TEXT = "text"
    JSON = "json"


def replay(
    files: reading.Files,
    config: Config = None,
    output: Annotated[
        Format, typer.Option("--format", help="How to print the report.")
    ] = Format.TEXT,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write the page, as one file.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="F1", min=0, max=1, help="Exit 1 if a model's overall headline F1 is lower."
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Hold the log to this file, such as the test set."),
    ] = None,
    label: reading.Label = None,
    prediction: reading.Prediction = None,
    time: reading.Time = None,
    score: reading.Score = None,
    probabilities: reading.Probabilities = None,
    segment: reading.Segments = None,
    date_order: reading.Dates = None,
    sheet: reading.Sheet = None,
    task: reading.Task = None,
    positive: reading.Positive = None,
    threshold: reading.Threshold = None,
) -> None:
    """Score log files, and list the incidents that they would have opened."""
    start_logging(timestamps=False)
    settings = reading.settings_with(
        config,
        label=label,
        prediction=prediction,
        time=time,
        score=score,
        probabilities=probabilities,
        segments=segment,
        date_order=date_order,
        sheet=sheet,
        task=task,
        positive=positive,
        threshold=threshold,
        baseline=baseline and {"file": baseline},
    )
    try:
        settings = with_ood_thresholds(settings)
        baselines = SettingsBaselines.read(settings)
        with progress_bar() as progress:
            snapshot = replaying.replay(files, settings, progress, baselines)
        if html and snapshot.models:
            html.write_text(standalone_page(snapshot), encoding="utf-8")
    except UnreadableLog as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    result = report(snapshot)
    if not result["models"]:
        fail("\n".join(["there is no usable event in the input", *result["warnings"]]))
    if output == Format.JSON:
        print(json.dumps(result, indent=2, allow_nan=False))
    else:
        console = tables.console()
        for part in tables.render(result, snapshot):
            console.print(part)
    if fail_under is not None and (failures := list(_below(result, fail_under))):
        fail("\n".join(failures), GATE_FAILED)


def _below(result: Report, floor: float) -> Iterator[str]:
    for name, model in result["models"].items():
        if (f1 := model["overall"]["headline_f1"]) is None:
            yield f"{printable(name)} has no F1 to hold against --fail-under"
        elif f1 < floor - 1e-12:
            yield f"{printable(name)} has F1 {f1:.4f}, under {floor:g}"
