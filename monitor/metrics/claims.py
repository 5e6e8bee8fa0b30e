"""The shares of a generated answer's claims and citations that a judge upheld."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts.cells import Measure
from monitor.metrics.count_rows import CountRows
from monitor.metrics.metric import InText, Metric, NumberFormat, OnPage, tasks_named
from monitor.metrics.series import Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.scores.classes import ratio
from monitor.tasks import claims

_CLAIMS = tasks_named("claims")


@once
def _judged(counts: SliceCounts) -> Ints:
    return _judged_in(counts)


def _judged_in(counts: CountRows) -> Ints:
    return counts.total(Measure.TASK, claims.ENTAILED) + _not_entailed(counts)


def _not_entailed(counts: CountRows) -> Ints:
    neutral = counts.total(Measure.TASK, claims.NEUTRAL)
    return neutral + counts.total(Measure.TASK, claims.CONTRADICTED)


def _share_of_claims(counts: SliceCounts, detail: int) -> Floats:
    return ratio(counts.total(Measure.TASK, detail), _judged(counts))


def _supported_per_answer(counts: SliceCounts) -> Floats:
    shares = counts.real_sum(Measure.TASK_SUMS, claims.SHARE_ENTAILED)
    return ratio(shares, counts.total(Measure.TASK, claims.ANSWERS))


def _citation_precision(counts: SliceCounts) -> Floats:
    supporting = counts.total(Measure.TASK, claims.SUPPORTING)
    return ratio(supporting, counts.total(Measure.TASK, claims.CITATIONS))


def _citation_recall(counts: SliceCounts) -> Floats:
    """Undefined, and not 0, for a judge that says nothing of citations."""
    citable = counts.total(Measure.TASK, claims.CITABLE)
    return np.where(citable != 0, _share_of_claims(counts, claims.CITED), np.nan)


def _share(
    key: str, compute: Callable[[SliceCounts], Floats], *, title: str, meaning: str
) -> Metric:
    """All have one position, so they are shown in the order of `METRICS`."""
    return Metric(
        key=key,
        within="claims",
        compute=compute,
        tasks=_CLAIMS,
        series=Series(f"f1mon_claims_{key}", meaning, section="Other tasks"),
        page=OnPage(title, NumberFormat.PERCENT, "Claims", position=110),
        text=InText(key.replace("_", " "), 500),
    )


METRICS = (
    Metric(
        key="n",
        within="claims",
        compute=lambda counts: _judged_in(counts.events),
        tasks=_CLAIMS,
        series=Series("f1mon_claims", "Claims in the window.", section="Other tasks"),
        page=OnPage("Claims judged", NumberFormat.COUNT, "Claims", position=100),
    ),
    _share(
        "supported",
        lambda counts: _share_of_claims(counts, claims.ENTAILED),
        title="Supported",
        meaning="The share of claims that are entailed.",
    ),
    _share(
        "supported_per_answer",
        _supported_per_answer,
        title="Supported, mean per answer",
        meaning="The mean over answers of the share of claims entailed.",
    ),
    _share(
        "hallucination_rate",
        lambda counts: ratio(_not_entailed(counts), _judged(counts)),
        title="Hallucination rate",
        meaning="The share of claims that are neutral or contradicted.",
    ),
    _share(
        "contradiction_rate",
        lambda counts: _share_of_claims(counts, claims.CONTRADICTED),
        title="Contradiction rate",
        meaning="The share of claims that are contradicted.",
    ),
    _share(
        "critical_error_rate",
        lambda counts: _share_of_claims(counts, claims.CRITICAL),
        title="Critical error rate",
        meaning="The share of claims that are critical and not entailed.",
    ),
    _share(
        "citation_precision",
        _citation_precision,
        title="Citation precision",
        meaning="The share of citations that support their claim.",
    ),
    _share(
        "citation_recall",
        _citation_recall,
        title="Citation recall",
        meaning="The share of claims with a citation that supports them.",
    ),
)
