"""A report for a terminal. Names go in as `Text`, so they are never read as markup."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from monitor.names import printable
from monitor.view.incidents import where
from monitor.view.report import Report

MOST_ROWS = 20
_OTHER_FIGURES = {
    "balanced_accuracy": "balanced accuracy",
    "mcc": "MCC",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
    "brier": "Brier",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "best_threshold": "best threshold",
    "strict_accuracy": "strict accuracy",
    "exact_match": "exact match",
    "consistency": "consistency",
    "agreement": "agreement",
    "first_run_accuracy": "first-run accuracy",
}


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 100)


def _cell(value: Any) -> Text:
    if value is None:
        return Text("-", style="dim")
    if isinstance(value, list):
        return Text(f"{value[0]:.3f} to {value[1]:.3f}", style="dim")
    if isinstance(value, str):
        return Text(printable(value))
    return Text(f"{value:.4f}" if isinstance(value, float) else f"{value:,}")


def _table(headings: Iterable[str], rows: list[list[Any]], more: str = "") -> RenderableType:
    first, *others = headings
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, caption_justify="left")
    table.add_column(Text(printable(first)), overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows[:MOST_ROWS]:
        table.add_row(*map(_cell, row))
    if len(rows) > MOST_ROWS:
        table.caption = f" and {len(rows) - MOST_ROWS:,} more{more}; see --format json"
    return Padding(table, (1, 0, 0, 1), expand=False)


def line(text: str, style: str = "") -> RenderableType:
    return Padding(Text(printable(text), style=style), (0, 0, 0, 2), expand=False)


def _figures(figures: dict[str, Any]) -> str:
    return ", ".join(f"{name} {_cell(v).plain}" for name, v in figures.items() if v is not None)


def _worst_first(rows: list[list[Any]], column: int) -> list[list[Any]]:
    return rows if len(rows) <= MOST_ROWS else sorted(rows, key=lambda row: row[column] or 0)


def render(report: Report) -> Iterator[RenderableType]:
    outcomes = ", ".join(f"{n:,} {what}" for what, n in report["events"].items() if n)
    timed = report["since"] and not report["now"].startswith("1970-01-01T00:00:00")
    period = f", from {report['since']} to {report['now']}" if timed else ""
    yield Text(f"Events: {outcomes or 'none'}{period}")
    if join := report.get("join"):
        yield Text("Join: " + _figures({k.replace("_", " "): n for k, n in join.items() if n}))
    for name, model in report["models"].items():
        kind = f"  {model['task']}, headline is {model['headline']} F1"
        yield Text.assemble("\n", (printable(name), "bold"), (kind, "dim"))
        yield from _model(model)
    yield Text(f"\nIncidents: {len(report['incidents']) or 'none'}", style="bold")
    for incident in report["incidents"]:
        ended = f"resolved {incident['resolved']}" if incident["resolved"] else "still open"
        place = where(incident["model"], incident["segment"], incident["segment_value"])
        style = "red" if incident["kind"] == "f1_drop" else "yellow"
        yield line(f"{incident['opened']}  {incident['kind']}  {place}  ({ended})", style)
        yield Padding(line(incident["summary"]), (0, 0, 0, 2), expand=False)
    if report["warnings"]:
        yield Text("\nWarnings", style="bold")
        yield from (line(warning, "yellow") for warning in report["warnings"])


def _model(model: Report) -> Iterator[RenderableType]:
    def row(name: str, scores: Report) -> list[Any]:
        headline = scores[model["headline"]]
        parts = (
            headline["f1"],
            scores["headline_interval"],
            headline["precision"],
            headline["recall"],
        )
        return [name, scores["n"], *parts]

    headings = "n", "F1", "95% interval", "precision", "recall"
    overall = model["overall"]
    windows = [row(f"last {name}", scores) for name, scores in model["windows"].items()]
    yield _table(["", *headings], [row("overall", overall), *windows])
    yield Text()
    averages = {f"{name} F1": overall[name]["f1"] for name in ("macro", "micro", "weighted")}
    if "beta" in model:
        averages[f"F{model['beta']:g}"] = overall[model["headline"]]["fbeta"]
    others = {title: overall.get(key) for key, title in _OTHER_FIGURES.items()}
    others["per-event F1"] = overall.get("per_event", {}).get("f1")
    others |= {
        f"{level} F1": overall.get(level, {}).get("f1") for level in ("entities", "relations")
    }
    others |= {k.replace("_", " "): v for k, v in overall.get("claims", {}).items() if k != "n"}
    yield line(_figures({"accuracy": overall["accuracy"], **averages, **others}))
    if levels := overall.get("levels"):
        keys = "n", "accuracy", "conditional_accuracy", "f1"
        rows = [[str(i), *(level[key] for key in keys)] for i, level in enumerate(levels, 1)]
        yield _table(["level", "n", "accuracy", "given those above", "F1"], rows)
    keys_of_class = "support", "f1", "f1_interval", "precision", "recall"
    rows = [[name, *(c[key] for key in keys_of_class)] for name, c in overall["classes"].items()]
    if rows:
        yield _table(["class", "support", *headings[1:]], _worst_first(rows, 2), " with higher F1")
    for segment, values in model["segments"].items():
        rows = [row(value, scores) for value, scores in values.items()]
        yield _table([segment, *headings], _worst_first(rows, 2), " with higher F1")
    for segment, section in model["fairness"].items():
        rates = "n", "selection_rate", "fpr", "fnr", "precision"
        rows = [
            [value + " (small)" * (not group["in_gaps"]), *(group[rate] for rate in rates)]
            for value, group in section["groups"].items()
        ]
        yield _table([f"fairness by {segment}", "n", "selected", "FPR", "FNR", "precision"], rows)
        gaps = "selection_ratio", "demographic_parity_difference", "equalized_odds_difference"
        yield line(_figures({gap.replace("_", " "): section[gap] for gap in gaps}))
