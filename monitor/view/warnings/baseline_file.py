"""Whether a baseline file speaks of the classes that production has."""

from collections.abc import Sequence

import numpy as np

from monitor.alerts.tuning import FEWEST_LABELS
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.view.model import ModelView
from monitor.view.warnings.misreading import about_marks, about_twins
from monitor.view.warnings.naming import alike, listed, loosely

ClassSizes = dict[str, int]
_CLEARLY_ABSENT = 10


def about_baseline_file(view: ModelView) -> list[str]:
    found = [*view.snapshot.baseline_warnings.get(view.name, ()), unlike_production(view)]
    return [f"in its baseline file, {text}" for text in found if text]


def class_sizes(counts: Counts, classes: Sequence[str]) -> ClassSizes:
    """How often each class occurs in the whole model, as a label or else as a prediction."""
    whole = counts.of_slice(WHOLE_MODEL)
    predicted, right, missed = (
        whole.by_class(measure, len(classes))
        for measure in (Measure.PREDICTED, Measure.TP, Measure.FN)
    )
    sizes = np.maximum(predicted, right + missed).tolist()
    return {name: size for name, size in zip(classes[1:], sizes[1:], strict=True) if size > 0}


def unlike_production(view: ModelView, of_file: ClassSizes | None = None) -> str | None:
    """Without `of_file`, of the file that the model has. New classes alone are no mismatch."""
    state = view.state
    if of_file is None and not state.given.origins:
        return None
    of_file = of_file or class_sizes(state.given.counts, view.classes)
    served = class_sizes(state.overall.traffic, view.classes)
    served |= class_sizes(state.overall.labels, view.classes)
    only_file, only_served = of_file.keys() - served.keys(), served.keys() - of_file.keys()
    # A class that is rare in the file may just not have come yet.
    fewest = _CLEARLY_ABSENT * sum(of_file.values()) / max(sum(served.values()), 1)
    absent = {name for name in only_file if of_file[name] >= fewest}
    spellings = {
        *map(loosely, absent),
        *({*map(loosely, only_file)} & {*map(loosely, only_served)}),
    }
    if twins := alike(
        (name for name in {*only_file, *served} if loosely(name) in spellings), loosely
    ):
        return f"the spelling is not production's: {about_twins(twins)}"
    for text in about_marks(absent, absent):
        return f"a class is not production's: {text}"
    sides = (of_file, only_file), (served, only_served)
    if all(
        2 * sum(map(sizes.__getitem__, only)) > sum(sizes.values()) >= FEWEST_LABELS
        for sizes, only in sides
    ):
        return (
            f"most events are of the classes {listed(only_file)}, but production has "
            f"{listed(only_served)}. Map one spelling to the other with `aliases`."
        )
    return None
