"""The figures that a slice's pane leads with, which depend on the kind of task."""

from typing import NamedTuple

from monitor.metrics import metrics_for
from monitor.metrics.sources import UNCORRECTED_F1, is_judges
from monitor.web.page.formats import interval, score, written
from monitor.web.page.scope import Scope

# By task: the report's keys of its own figures.
_TASK_FIGURES = {
    "multiclass": ["accuracy"],
    "multilabel": ["exact_match"],
    "set": ["exact_match"],
    "hierarchy": ["strict_accuracy"],
    "claims": ["hallucination_rate", "contradiction_rate", "citation_precision", "citation_recall"],
}


class Tile(NamedTuple):
    title: str
    value: str
    note: str = ""


def headline_tile(scope: Scope) -> Tile:
    task = scope.view.task
    title = f"F1, {_averaged(scope)}" if task.has_classes else task.headline_name
    if is_judges(scope.scores.counts)[scope.scores.row]:
        title += ", by the judge"
    ends = "undefined" if scope.f1 is None else interval(scope.headline.interval)
    return Tile(title, score(scope.f1), "withheld" if scope.why_no_f1 else ends)


def further_tiles(scope: Scope) -> list[Tile]:
    task, tiles = scope.view.task, []
    if task.has_classes:
        parts = {"Precision": scope.precision, "Recall": scope.recall}
        tiles = [Tile(title, score(value), _averaged(scope)) for title, value in parts.items()]
    if scope.scores.counts.is_corrected[scope.scores.row]:
        tiles.append(
            Tile("Uncorrected F1", score(scope.scores.value(UNCORRECTED_F1)), "by the judge")
        )
    for metric in metrics_for(scope.scores.counts):
        is_tile = metric.by is None and metric.key in _TASK_FIGURES.get(task.name, ())
        if is_tile and metric.page and (value := scope.scores.value(metric)) is not None:
            title, _, note = metric.page.title.partition(", ")
            tiles.append(Tile(title, written(value, metric.page.format), note))
    return tiles


def _averaged(scope: Scope) -> str:
    task = scope.view.task
    return f"class {task.positive}" if task.average == "binary" else task.average
