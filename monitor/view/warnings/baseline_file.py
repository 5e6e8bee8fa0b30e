"""Whether a baseline file speaks of the classes that production has."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from monitor.alerts.tuning import FEWEST_LABELS
from monitor.counts.cells import WHOLE_MODEL, Measure, pack
from monitor.counts.sparse import Counts
from monitor.names import UNANSWERED
from monitor.track.given import BaselineFile
from monitor.view.model import ModelView
from monitor.view.warnings.misreading import about_twins, is_mark
from monitor.view.warnings.naming import listed, loosely

_CLEARLY_ABSENT = 10


def about_baseline_file(view: ModelView) -> list[str]:
    found = [*view.snapshot.baseline_warnings.get(view.name, ()), unlike_production(view)]
    return [f"in its baseline file, {text}" for text in found if text]


def unlike_production(view: ModelView, file: BaselineFile | None = None) -> str | None:
    """Without `file`, of the one that the model has. New classes alone are no mismatch."""
    state = view.state
    if file is None and not state.given.origins:
        return None
    counts, classes = (
        (_counts(file), file.tally.classes) if file else (state.given.counts, view.classes)
    )
    tested = _sizes(counts.of_slice(WHOLE_MODEL), classes)
    served = _sizes(state.overall.of_whole_model(), view.classes)
    only_tested, only_served = tested.keys() - served.keys(), served.keys() - tested.keys()
    # A class that is rare in the file may just not have come yet.
    fewest = _CLEARLY_ABSENT * tested.total() / max(served.total(), 1)
    absent = {name for name in only_tested if tested[name] >= fewest}

    respelled = {*map(loosely, only_tested)} & {*map(loosely, only_served)}
    respelled |= {*map(loosely, absent)} & {*map(loosely, served)}
    if twins := [name for name in {*only_tested, *served} if loosely(name) in respelled]:
        return f"the spelling is not production's: {about_twins(twins)}"
    hits = dict(
        zip(classes, counts.of_slice(WHOLE_MODEL).by_class(Measure.TP, len(classes)), strict=True)
    )
    if marks := [name for name in absent if is_mark(name) and not hits[name]]:
        return (
            f"{listed(marks)} counts as a class, which production lacks. If it means no label, "
            f"list it in `no_label`. If it means no answer, make it {UNANSWERED} with `aliases`."
        )
    if _are_most(only_tested, tested) and _are_most(only_served, served):
        return (
            f"most events are of the classes {listed(only_tested)}, but production has "
            f"{listed(only_served)}. Map one spelling to the other with `aliases`."
        )
    return None


def _counts(file: BaselineFile) -> Counts:
    table = file.tally.traffic
    return Counts.of(pack(table.slices, table.measures, table.classes, table.details), table.counts)


def _sizes(whole: Counts, classes: Sequence[str]) -> Counter[str]:
    """How often each class occurs, as a label or as a prediction."""
    predicted, right, missed = (
        whole.by_class(measure, len(classes))
        for measure in (Measure.PREDICTED, Measure.TP, Measure.FN)
    )
    sizes = np.maximum(predicted, right + missed).tolist()
    return +Counter(dict(zip(classes[1:], sizes[1:], strict=True)))


def _are_most(names: set[str], sizes: Counter[str]) -> bool:
    return 2 * sum(sizes[name] for name in names) > sizes.total() >= FEWEST_LABELS
