"""What a part of the page is about: one slice of one model, over one span of time."""

from dataclasses import dataclass
from functools import cached_property

from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.scores.classes import ClassTable, defined
from monitor.tasks.base import Estimate, class_table
from monitor.view.model import ModelView
from monitor.view.snapshot import Snapshot, Span

OVERALL = "overall"


@dataclass(frozen=True)
class Scope:
    view: ModelView
    window: str
    code: int = WHOLE_MODEL

    @staticmethod
    def of(snapshot: Snapshot, model: str, window: str, part: Slice) -> "Scope":
        """A slice that the model does not have gives the whole model."""
        view = ModelView(snapshot, snapshot.models[model])
        return Scope(view, window, view.slices.index(part) if part in view.slices else WHOLE_MODEL)

    @property
    def part(self) -> Slice:
        return self.view.slices[self.code]

    @property
    def span(self) -> Span:
        state = self.view.state
        return state.overall if self.window == OVERALL else state.windows[self.window]

    @cached_property
    def labels(self) -> Counts:
        return self.span.labels.of_slice(self.code)

    @property
    def n(self) -> int:
        return self.labels.total(Measure.LABELED)

    @property
    def predictions(self) -> int:
        return self.span.traffic.of_slice(self.code).total(Measure.PREDICTIONS)

    @cached_property
    def table(self) -> ClassTable:
        return class_table(self.labels, len(self.view.classes))

    @cached_property
    def headline(self) -> Estimate:
        view = self.view
        return view.task.headline(self.table, view.classes, view.known_classes(self.code))

    @property
    def f1(self) -> float | None:
        return defined(self.headline.value)

    @cached_property
    def precision_and_recall(self) -> tuple[float | None, float | None]:
        precision, recall = self.view.task.headline_parts(self.table, self.view.classes)
        return defined(precision), defined(recall)

    @cached_property
    def baseline(self) -> float | None:
        scores = self.view.baseline(self.code)
        return None if scores is None else scores["headline_f1"]

    @property
    def change(self) -> float | None:
        return None if self.f1 is None or self.baseline is None else self.f1 - self.baseline

    @property
    def fell(self) -> bool:
        """Whether the whole interval is below the baseline by more than the tolerance."""
        tolerance = self.view.subject.settings.tolerance
        return self.change is not None and self.headline.high + tolerance < (self.baseline or 0)

    @property
    def detector(self) -> str:
        return self.view.detector_state(self.code)

    @property
    def open_kinds(self) -> list[str]:
        """Of the slice's open incidents, pages first. The whole model has those of its slices."""
        found = self.view.state.open_incidents
        kinds = {str(i.kind) for i in found if self.code == WHOLE_MODEL or i.slice == self.part}
        return sorted(kinds, key=lambda kind: (kind != "f1_drop", kind))
