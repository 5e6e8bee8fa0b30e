"""A model's scores period by period, for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from monitor.cli.tables import TextRow, line, table
from monitor.counts.calendar import Period
from monitor.events.times import to_the_minute
from monitor.names import slice_name
from monitor.tasks import KINDS
from monitor.view.history_csv import Scores, segment_scores

From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day, or time.")]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The first that is left out.")]
By = Annotated[Period | None, typer.Option("--by", help="One row for each of these.")]


def as_text(answer: Mapping[str, Any]) -> Iterator[RenderableType]:
    task, rows = KINDS[answer["task"]], []
    parts = ["precision", "recall"] if task.has_classes else []
    for period in answer["periods"]:
        title = _span(period, answer["by"]) + (" (incomplete)" if period["lacks"] else "")
        within = [(f"  {slice_name(*part)}", scores) for part, scores in segment_scores(period)]
        for name, scores in [(title, period), *within]:
            figures = [scores[key] for key in ("n", "headline_f1", "headline_interval")]
            figures += [scores[answer["headline"]][key] for key in parts]
            rows.append(TextRow(name + _marks(scores), figures))
    headings = [task.headline_name, "95% interval", *parts]
    corner = f"{answer['by'] or 'range'}, {answer['time_zone']}"
    yield table([corner, "n", *headings], rows, most=len(rows))
    if task.has_classes and answer["by"] is None and (classes := answer["periods"][0]["classes"]):
        keys = "f1", "f1_interval", *parts
        worst = sorted(classes, key=lambda name: classes[name]["f1"] or 0)
        rows = [
            TextRow(name, [round(classes[name]["support"]), *map(classes[name].get, keys)])
            for name in worst
        ]
        yield table(["class", "support", *headings], rows, " with higher F1")
    yield from (line(note, "yellow") for note in answer["notes"])


def _marks(scores: Scores) -> str:
    share = scores.get("label_completeness")
    marks = [f"{share:.0%} of labels in"] if share is not None and round(share, 2) < 1 else []
    marks += ["judge_only"] * scores.get("judge_only", 0)
    return f" ({', '.join(marks)})" if marks else ""


def _span(period: Scores, by: str | None) -> str:
    first, end = (to_the_minute(period[key]) for key in ("from", "to"))
    if by == Period.HOUR:
        return first
    return (first if by else f"{first} to {end}").replace(" 00:00", "")
