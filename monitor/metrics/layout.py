"""The order and the titles in which people are shown a slice's metrics."""

from typing import NamedTuple

from monitor.metrics import metrics_for
from monitor.metrics.classes import CLASSES
from monitor.metrics.metric import Breakdown, InText, Metric, OnPage
from monitor.metrics.slice_counts import SliceCounts
from monitor.tasks.base import Task

_AVERAGES = "macro", "micro", "weighted"


class PageMetric(NamedTuple):
    """A metric that the page shows, with its title for one model."""

    metric: Metric
    title: str
    place: OnPage


class TextMetric(NamedTuple):
    """A metric that the text report shows, with its title for one model."""

    metric: Metric
    title: str
    place: InText


def spelled_beta(task: Task) -> str:
    return f"{task.settings.beta or 1:g}"


def _title(title: str, task: Task) -> str:
    return title.replace("{beta}", spelled_beta(task))


def breakdowns(counts: SliceCounts) -> list[Breakdown]:
    """Those that the model's metrics have."""
    return list(dict.fromkeys(metric.by for metric in metrics_for(counts) if metric.by))


def on_page(counts: SliceCounts, by: Breakdown | None = None) -> list[PageMetric]:
    """The metrics of a slice, or the columns of one breakdown."""
    shown = [
        PageMetric(metric, _title(metric.page.title, counts.task), metric.page)
        for metric in metrics_for(counts)
        if metric.page and metric.by is by
    ]
    return sorted(shown, key=lambda entry: entry.place.position)


def in_text(counts: SliceCounts, by: Breakdown | None = None) -> list[TextMetric]:
    """The same for the text report. Without classes, an average only repeats the headline."""
    shown = [
        TextMetric(metric, _title(metric.text.title, counts.task), metric.text)
        for metric in metrics_for(counts)
        if metric.text and metric.by is by
        if counts.task.has_classes or (by is not CLASSES and metric.within not in _AVERAGES)
    ]
    return sorted(shown, key=lambda entry: entry.place.position)
