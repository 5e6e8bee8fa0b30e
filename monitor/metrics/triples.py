"""Knowledge F1: a set task's triples, scored as entities and as whole relations."""

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.metrics.averages import F1, PRECISION, RECALL, Average
from monitor.metrics.metric import InText, tasks_named
from monitor.metrics.series import WINDOW, Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.scores.classes import ClassTable
from monitor.tasks.sets import ENTITIES, RELATIONS, MatchDetails

_SERIES = {
    score: Series(
        f"f1mon_knowledge_{score.key}",
        f"{score.title} of triples, at the level of entities or relations.",
        (*WINDOW, "level"),
        "Other tasks",
    )
    for score in (PRECISION, RECALL, F1)
}


def _has_triples(counts: SliceCounts) -> Bools:
    counted = counts.measure(Measure.TASK)
    return np.bincount(counted.rows[counted.details >= ENTITIES.tp], minlength=counts.size) > 0


def _level(key: str, details: MatchDetails, page_position: int, text_position: int) -> Average:
    @once
    def matches(counts: SliceCounts) -> ClassTable:
        tp, fp, fn = (counts.total(Measure.TASK, detail) for detail in details)
        return ClassTable(tp, fp, fn)

    return Average(
        key=key,
        title=key.capitalize(),
        position=page_position,
        compute=lambda counts, score: score.of(matches(counts), counts.task),
        series=_SERIES,
        labels={"level": key},
        f1_in_text=InText(f"{key} F1", text_position),
        tasks=tasks_named("set"),
        slices=_has_triples,
    )


METRICS = (
    *_level("entities", ENTITIES, page_position=60, text_position=410).metrics(),
    *_level("relations", RELATIONS, page_position=70, text_position=420).metrics(),
)
