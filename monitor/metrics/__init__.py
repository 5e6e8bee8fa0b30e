"""Every metric, declared once. The report, the series, the page and the text report render these.

To add one, write a file here whose `METRICS` holds it, and name the file in `TOPICS`.
"""

from importlib import import_module

from monitor.metrics.metric import Metric
from monitor.metrics.slice_counts import SliceCounts

TOPICS = (
    "headline",
    "unanswered",
    "sources",
    "classification",
    "hierarchy",
    "lists",
    "triples",
    "claims",
    "classes",
    "score_quality",
    "consistency",
    "estimate",
    "baseline",
)
"""The files that declare metrics of a slice, in the order of the report's keys."""

METRICS: tuple[Metric, ...] = tuple(
    metric for topic in TOPICS for metric in import_module(f"{__name__}.{topic}").METRICS
)


def metrics_for(counts: SliceCounts) -> list[Metric]:
    """Those that apply to the model's task and, for a baseline's counts, to a baseline."""
    found = [metric for metric in METRICS if metric.tasks(counts.task)]
    return [metric for metric in found if metric.in_baseline] if counts.is_baseline else found
