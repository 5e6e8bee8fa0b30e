"""What a part of the page is about: one slice of one model, over one span of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.tuning import BLIND_DROP
from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.tally import WHOLE, Slice
from monitor.metrics.baseline import BASELINE_F1, TEST_F1
from monitor.metrics.headline import HEADLINE_PRECISION, HEADLINE_RECALL, headlines
from monitor.metrics.sources import UNCORRECTED_F1
from monitor.metrics.values import SliceScores
from monitor.metrics.withheld import Figures
from monitor.names import VERSION
from monitor.scores.classes import defined, share
from monitor.scores.difference import Difference
from monitor.scores.intervals import BoundedScore
from monitor.view.compare import headline_difference
from monitor.view.drift import DriftFigures, drift
from monitor.view.model import OVERALL, ModelView
from monitor.view.snapshot import Span

__all__ = ["OVERALL", "Scope", "baseline_file", "touches"]


def baseline_file(view: ModelView, part: Slice) -> str | None:
    """Where a slice's test F1 is from. A version with no file of its own has its model's."""
    origins = view.state.given.origins
    origin = origins.get(part[1] if part[0] == VERSION else "") or origins.get("")
    return origin.files if origin else None


def touches(incident: Incident, part: Slice) -> bool:
    """Every incident does the whole model, and a slice's own and the whole model's do a slice."""
    return part == WHOLE or bool({WHOLE, part} & {*incident.slices})


@dataclass(frozen=True)
class Scope:
    """A slice and a span, with the figures that lead wherever the page shows one."""

    view: ModelView
    window: str
    code: int
    scores: SliceScores

    @staticmethod
    def each(view: ModelView, window: str, codes: Sequence[int]) -> list["Scope"]:
        """These share their counts, so they are scored together."""
        counts = view.counts({window: codes})
        return [
            Scope(view, window, code, SliceScores(counts, row)) for row, code in enumerate(codes)
        ]

    @staticmethod
    def one(view: ModelView, window: str, code: int = WHOLE_MODEL) -> "Scope":
        return Scope.each(view, window, [code])[0]

    @property
    def part(self) -> Slice:
        return self.view.slices[self.code]

    @property
    def span(self) -> Span:
        return self.view.span(self.window)

    @cached_property
    def drift(self) -> DriftFigures:
        return drift(self.view, self.window)

    @property
    def labeled(self) -> int:
        return int(self.scores.counts.labeled[self.scores.row])

    @property
    def predictions(self) -> int:
        return int(self.scores.counts.predictions[self.scores.row])

    @property
    def class_count(self) -> int:
        return int(self.scores.counts.classes.class_counts()[self.scores.row])

    @cached_property
    def headline(self) -> BoundedScore:
        by_row = headlines(self.scores.counts)
        return BoundedScore(*(float(part[self.scores.row]) for part in by_row))

    @cached_property
    def f1(self) -> float | None:
        return defined(self.headline.value)

    @property
    def f1_as_tested(self) -> float:
        """A baseline has the judge's errors, so it is compared with a figure that has them too."""
        return self.scores.value(UNCORRECTED_F1) or self.headline.value

    @property
    def why_no_f1(self) -> str | None:
        """In two words, if F1 is withheld."""
        reasons = (each for each in self.scores.withheld if each.figures & Figures.CORRECTNESS)
        return next((reason.why.replace("_", " ") for reason in reasons), None)

    @property
    def precision(self) -> float | None:
        return self.scores.value(HEADLINE_PRECISION)

    @property
    def recall(self) -> float | None:
        return self.scores.value(HEADLINE_RECALL)

    @cached_property
    def baseline(self) -> float | None:
        return self.scores.value(BASELINE_F1)

    @property
    def test_f1(self) -> float | None:
        return self.scores.value(TEST_F1)

    @property
    def test_file(self) -> str | None:
        return baseline_file(self.view, self.part)

    @cached_property
    def _difference(self) -> Difference | None:
        """From the baseline, without the bias that macro F1 has on few labels."""
        counts = self.span.labels.of_slice(self.code), self.view.baseline_counts(self.code)
        return headline_difference(self.view, [counts])

    @property
    def change(self) -> float | None:
        if self.f1 is None or self.baseline is None:
            return None
        if self.part[0] == VERSION and self.view.task.average == "macro" and self._difference:
            return self._difference.value
        return self.f1_as_tested - self.baseline

    @cached_property
    def fell(self) -> bool:
        """Whether its whole interval is below the baseline by more than the tolerance.

        Macro F1 can be that low from few labels alone, so the unbiased difference must agree.
        """
        if self.f1 is None or self.baseline is None:
            return False
        highest = self.headline.high + self.f1_as_tested - self.f1
        if highest + self.view.context.settings.tolerance >= self.baseline:
            return False
        return self._difference is not None and self._difference.upper_at_one_look < 0

    @property
    def label_coverage(self) -> float | None:
        """Over its own span, unless that is a window whose labels are of earlier predictions."""
        if self.view.has_join and self.window != OVERALL:
            return self.view.label_coverage()
        waiting = self.view.state.immature_labels if self.window == OVERALL else 0
        return share(self.labeled + waiting, self.predictions)

    @cached_property
    def detector(self) -> str:
        if not self.view.is_serving(self.code):
            return "shadow" if self.view.context.is_shadow(self.code) else "stopped"
        if not self.predictions and not self.labeled:
            return "no_traffic"
        state = self.view.detector_state(self.code)
        if self.why_no_f1 and not self.labeled and state != "off":
            return "waiting"
        return "no_labels" if state == "armed" and not self.labeled else state

    @property
    def blind_spot(self) -> str | None:
        """What to say in place of a plain "Armed", if that would mislead."""
        if self.detector in ("no_traffic", "no_labels", "waiting", "shadow", "stopped"):
            return None
        if self.code in self.view.far_below_rest:
            return "Far below the rest"
        if self.code == WHOLE_MODEL and (self.view.smallest_drop or 0) > BLIND_DROP:
            return "Armed for large drops only"
        return None

    @property
    def fell_too(self) -> bool:
        """Whether it is down beside an open page that does not list it, as a thin slice may be."""
        pages = [it for it in self.view.state.open_incidents if it.kind == Kind.F1_DROP]
        if not pages or Kind.F1_DROP in self.open_kinds or not self.view.is_serving(self.code):
            return False
        if self.change is None or self._difference is None:
            return False
        is_lower = max(self.change, self._difference.value) < -self.view.context.settings.tolerance
        # A fall that is named after another value of its own segment has none of its events.
        is_reached = any(WHOLE in it.slices and it.slice[0] != self.part[0] for it in pages)
        return self.fell or (is_lower and is_reached)

    @property
    def open_kinds(self) -> list[str]:
        """Of the slice's open incidents, pages first. The whole model has those of its slices."""
        found = self.view.state.open_incidents
        kinds = {str(i.kind) for i in found if self.code == WHOLE_MODEL or self.part in i.slices}
        return sorted(kinds, key=lambda kind: (kind != "f1_drop", kind))
