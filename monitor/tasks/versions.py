"""The counts that comparing versions needs: errors by version in every slice, and duels.

A duel is one id that two versions predicted and that has its label. A version, or a pair of them,
is told by a hash in the count's detail, so these counts need no list of names to be added.
"""

from collections import Counter
from zlib import crc32

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import MOST_DETAILS, Measure
from monitor.counts.counter import CellCounter, Selection, among, selected
from monitor.counts.tally import ModelTally, TallyCells
from monitor.events.batch import Rejected
from monitor.events.columns import Duel, Events
from monitor.names import OTHER, UNANSWERED
from monitor.tasks.base import Task

# What a duel adds for a class. The first version is the one whose name sorts first.
BOTH_HIT, FIRST_HIT, SECOND_HIT, BOTH_MISSED = range(4)
BOTH_ALARMED, FIRST_ALARMED, SECOND_ALARMED, DUELS = range(4, 8)
OUTCOMES_OF_DUEL = 8


def version_detail(version: str) -> int:
    """Of its wrong events in `Measure.BY_VERSION`. The next detail has its right ones."""
    return crc32(version.encode()) * 2 % MOST_DETAILS


def duel_detail(first: str, second: str) -> int:
    """The first of a pair's details in `Measure.DUELS`."""
    return crc32(f"{first}\0{second}".encode()) * OUTCOMES_OF_DUEL % MOST_DETAILS


def count_by_version(counter: CellCounter, rows: Selection, events: Events, right: Bools) -> None:
    if events.versions.present.any():
        named = selected(events.versions.present)
        details = events.versions[named].mapped(lambda part: version_detail(part[1])) + right[named]
        counter.count(Measure.BY_VERSION, among(rows, named), details=details)


def duel_tally(task: Task, duels: Counter[Duel]) -> ModelTally:
    """`duels` has a negative number for those that a correction has undone."""
    found: Counter[tuple[int, int, int]] = Counter()
    codes = {OTHER: 0}
    for duel, times in duels.items():
        if task.settings.unanswered == "ignore" and UNANSWERED in duel.predictions:
            continue
        try:
            first, second = (task.outcomes(duel.label, side) for side in duel.predictions)
        except Rejected:  # It was stored under another task.
            continue
        detail = duel_detail(*duel.versions)
        found[duel.minute, 0, detail + DUELS] += times
        for name in {name for _, name in [*first, *second]}:
            hits, missed, alarms = (
                (first[measure, name], second[measure, name])
                for measure in (Measure.TP, Measure.FN, Measure.FP)
            )
            gains = [min(hits), *(hit - min(hits) for hit in hits), min(missed)]
            gains += [min(alarms), *(alarm - min(alarms) for alarm in alarms)]
            code = codes.setdefault(name, len(codes))
            for outcome, gain in enumerate(gains):
                found[duel.minute, code, detail + outcome] += gain * times
    rows = [(*key, count) for key, count in found.items() if count]
    minutes, classes, details, counts = np.array(rows, np.int64).reshape(-1, 4).T
    measures = np.full(len(rows), Measure.DUELS)
    cells = TallyCells(minutes, np.zeros_like(minutes), measures, classes, details, counts)
    # As corrections, which reach no detector and may be negative.
    return ModelTally(list(codes), corrections=cells)
