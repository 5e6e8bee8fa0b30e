"""A slice's declared metrics, laid out as panels of figures and as tables."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from monitor.metrics.classes import CLASSES
from monitor.metrics.layout import breakdowns, on_page
from monitor.metrics.metric import Breakdown
from monitor.metrics.values import SliceScores, plain_values
from monitor.web.page.figures import FigurePanel
from monitor.web.page.formats import UNDEFINED, written


class ScoreRow(NamedTuple):
    """A row's heading, and its figures as they are written."""

    name: str
    figures: list[str]


@dataclass(frozen=True)
class ScoreTable:
    """A small table whose first figure in each row stands out."""

    title: str
    corner: str
    """The heading of the rows' names."""
    columns: list[str]
    rows: list[ScoreRow]


def score_panels(scores: SliceScores) -> list[FigurePanel]:
    """Undefined figures are left out, and so is a panel that has none."""
    panels = defaultdict(list)
    for shown in on_page(scores.counts):
        if shown.place.average is None and (value := scores.figure(shown.metric)) is not None:
            panels[shown.place.panel].append((shown.title, written(value, shown.place.format)))
    return [FigurePanel(title, figures) for title, figures in panels.items()]


def score_tables(scores: SliceScores) -> list[ScoreTable]:
    """The averages, and each breakdown but the classes, which have a larger table of their own."""
    others = (breakdown_table(scores, by) for by in breakdowns(scores.counts) if by is not CLASSES)
    # Every average of a claims model is the same number, which leads its page.
    averages = [_averages(scores)] if scores.counts.task.has_classes else []
    return [*averages, *(table for table in others if table.rows and table.columns)]


def _averages(scores: SliceScores) -> ScoreTable:
    figures: dict[str, dict[str, str]] = defaultdict(dict)
    for shown in on_page(scores.counts):
        if shown.place.average is not None and scores.has(shown.metric):
            figure = written(scores.value(shown.metric), shown.place.format)
            figures[shown.place.average][shown.title] = figure
    columns = list(dict.fromkeys(title for row in figures.values() for title in row))
    rows = [
        ScoreRow(name, [row.get(title, UNDEFINED) for title in columns])
        for name, row in figures.items()
    ]
    return ScoreTable("Averages", "Over", columns, rows)


def breakdown_table(
    scores: SliceScores, by: Breakdown, chosen: list[int] | None = None
) -> ScoreTable:
    """Of all the slice's entries, or of those at the places `chosen`."""
    shown, names = on_page(scores.counts, by), scores.names(by)
    places = list(range(len(names))) if chosen is None else chosen
    rows = [ScoreRow(names[place], []) for place in places]
    for column in shown:
        for row, value in zip(
            rows, plain_values(scores.column(column.metric)[places]), strict=True
        ):
            row.figures.append(written(value, column.place.format))
    titles = [column.title for column in shown]
    return ScoreTable(by.key.capitalize(), by.label.capitalize(), titles, rows)
