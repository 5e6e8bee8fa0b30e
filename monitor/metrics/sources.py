"""Whose labels a slice's figures rest on, for a model that has `label_sources`."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage
from monitor.metrics.series import Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.metrics.withheld import Figures
from monitor.names import OTHER
from monitor.scores import audits
from monitor.scores.classes import defined
from monitor.tasks import sources
from monitor.tasks.base import Task


class SourceFigures(NamedTuple):
    """The names of the fields are the report's keys."""

    n: int
    audits: int
    agreement: float | None


def by_source(task: Task, whole: Counts) -> dict[str, SourceFigures]:
    """The most trusted first. Labels that name none of them are those of `(other)`."""
    if not _has_sources(task):
        return {}
    found = {}
    for source in [*task.settings.label_sources, OTHER]:
        labels, compared, agreeing = sources.of_source(whole, source)[: sources.AGREEING + 1]
        if (n := int(labels.sum())) or source != OTHER:
            is_first = source == task.settings.label_sources[0]
            agreement = 1.0 if is_first and n else audits.agreement(labels, compared, agreeing)[0]
            found[source] = SourceFigures(n, int(compared.sum()), defined(agreement))
    return found


def _has_sources(task: Task) -> bool:
    return bool(task.settings.label_sources)


@once
def is_judges(counts: SliceCounts) -> Bools:
    """The rows that have labels of a less trusted source, and too few audits to correct them."""
    if not _has_sources(counts.task):
        return np.zeros(counts.size, np.bool_)
    events = counts.event_classes
    has_judged = events.total(np.sum(audits.judged(events, counts.audits), axis=0)) > 0
    return np.asarray(has_judged & ~counts.is_corrected)


def _audits(counts: SliceCounts) -> Ints:
    totals = [counts.events.total(Measure.AUDITS, detail) for detail in sources.AUDITED]
    return np.asarray(np.sum(totals, axis=0).clip(0))


def _uncorrected_f1(counts: SliceCounts) -> Floats:
    return counts.task.headlines(counts.counted_classes, counts.model.classes).value


AUDITS = Metric(
    key="audits",
    compute=_audits,
    kind=Figures.NONE,
    tasks=_has_sources,
    in_baseline=False,
    series=Series(
        "f1mon_audits", "Labeled events that both the most trusted source and another labeled."
    ),
    exported_for_segments=False,
    page=OnPage("Audits", NumberFormat.COUNT, position=195),
    text=InText("audits", 6, is_count=True),
)
UNCORRECTED_F1 = Metric(
    key="uncorrected_f1",
    compute=_uncorrected_f1,
    tasks=_has_sources,
    in_baseline=False,
    series=Series(
        "f1mon_uncorrected_f1",
        "The headline F1 by the labels as they are, with no correction by audits.",
    ),
    text=InText("uncorrected F1", 5),
)
JUDGE_ONLY = Metric(
    key="judge_only",
    compute=lambda counts: is_judges(counts).astype(np.int64),
    kind=Figures.NONE,
    tasks=_has_sources,
    in_baseline=False,
    series=Series(
        "f1mon_judge_only",
        "1 if the scores are a judge's, because there are too few audits to correct them.",
    ),
)

METRICS = (UNCORRECTED_F1, AUDITS, JUDGE_ONLY)
