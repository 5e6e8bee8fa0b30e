"""The rows of the shares: which signals there are, and what each count of traffic is to them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates.observations import Role
from monitor.alerts.rates.states import Event
from monitor.alerts.rates.tables import RateKind
from monitor.alerts.rates.watch import Meaning, RowName, Rule, Watch
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.fits import Fit
from monitor.names import MISSING, OOD, OTHER, OUTSIDE, VERSION
from monitor.scores.ranking import COARSE_BINS
from monitor.tasks.scoring import confidences


class Signal(NamedTuple):
    place: int
    """Of two that begin to fire at once, the earlier describes the ticket."""
    alert: str
    share_of: str
    tolerances: float = 1
    """How many times `drift_tolerance` it may rise."""
    longest_rhythm: int = tuning.LONGEST_RHYTHM


# A segment's row is named `(segment, "")`, so these names, which begin empty, are no segment's.
OOD_SHARE, MIX, CONFIDENCE = ("", "ood_share"), ("", "prediction_mix"), ("", "confidence")
FAR_SHARE = ("", "far_share")
"""Embeddings that are far out. Few healthy ones are, so a little new traffic shows there first."""
_SIGNALS = {
    FAR_SHARE: Signal(0, "ood_share", "embeddings that are far out", tuning.FAR_TOLERANCES),
    OOD_SHARE: Signal(0, "ood_share", "predictions with {}={}".format(*OUTSIDE)),
    MIX: Signal(1, "prediction_mix", "predictions of {class_name}"),
    CONFIDENCE: Signal(2, "confidence", "predictions with low confidence"),
}
# A segment can tell working days from weekends.
_SEGMENT = Signal(
    3, "segment_shares", "predictions with {value}", tuning.SEGMENT_TOLERANCES, tuning.WEEK
)


def signal_of(name: RowName) -> Signal:
    return _SIGNALS.get(name, _SEGMENT)


@dataclass
class ShareRows(Watch):
    source = Source.TRAFFIC
    kind = RateKind.SHARE

    cut: int | None = None
    """Scores in coarse bins below this are low."""
    two_sided: bool = False
    """A binary model is as sure of 0.1 as of 0.9."""
    first_scores: Counts = field(default_factory=Counts)
    """Those that have come, until they are enough to choose the cut by."""

    @property
    def low_bins(self) -> Floats | None:
        """1 for each coarse bin that is low, once that has been chosen."""
        return None if self.cut is None else _low_bins(self.cut, self.two_sided)

    def select(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        is_version = np.array([segment == VERSION for segment, _ in model.slices])
        is_unmeasured = cells.measure_of(counts.keys) == Measure.EMBEDDINGS
        is_unmeasured &= cells.detail_of(counts.keys) > Fit.FAR
        counts = counts.where(~is_version[cells.slice_of(counts.keys)] & ~is_unmeasured)
        if self.cut is not None:
            return counts
        is_score = cells.measure_of(counts.keys) == Measure.CONFIDENCE
        return counts.where(~is_score)

    def tested(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        """The first scores wait for the cut, and are then tested as one step."""
        if self.cut is None and len(scores := counts.of_whole_model(Measure.CONFIDENCE)):
            if reference := model.context.reference:
                scores = scores.where(scores.minutes >= reference[0])
            so_far = self.first_scores.values.sum() + scores.values.cumsum()
            if (enough := so_far.searchsorted(tuning.ARM_AT)) == len(scores):
                self.first_scores += scores.counts()
            else:
                minute = int(scores.minutes[enough])
                first = self.first_scores + scores.where(scores.minutes <= minute).counts()
                self.choose_cut(first, model)
                is_score = cells.measure_of(counts.keys) == Measure.CONFIDENCE
                rest = counts.where(~is_score | (counts.minutes > minute))
                counts = MinuteCounts.concat([rest, MinuteCounts.at(minute, first)]).summed()
        return self.select(counts, model)

    def choose_cut(self, scores: Counts, model: WatchedModel) -> None:
        bins, self.two_sided = confidences(scores).sum(axis=0), model.task.average == "binary"
        lows = np.array([bins @ _low_bins(cut, self.two_sided) for cut in range(COARSE_BINS)])
        # Of equally good cuts the highest sees the most.
        distances = np.abs(lows / bins.sum() - tuning.LOW_SHARE)
        self.cut, self.first_scores = COARSE_BINS - 1 - int(distances[::-1].argmin()), Counts()

    def forget_scores(self, model: WatchedModel) -> None:
        self.drop(self.rows.keys() & {CONFIDENCE}, model.rates)
        self.cut, self.two_sided, self.first_scores = None, False, Counts()

    def meaning(self, keys: Ints, model: WatchedModel) -> Meaning:
        meanings = (self._meaning(key, model) for key in keys)
        names, roles, has_stream = zip(*meanings, strict=True)
        rows = [self.add_row(name, model) for name in names]
        return Meaning(np.array(rows), np.array(roles), np.array(has_stream))

    def _meaning(self, key: Ints, model: WatchedModel) -> tuple[RowName, Role, bool]:
        code, measure = int(cells.slice_of(key)), cells.measure_of(key)
        if measure == Measure.CONFIDENCE:
            assert self.low_bins is not None
            is_low = self.low_bins[cells.detail_of(key) % COARSE_BINS]
            return CONFIDENCE, Role.PREDICTION_AND_HIT if is_low else Role.PREDICTION, False
        if measure == Measure.EMBEDDINGS:
            is_far = cells.detail_of(key) == Fit.FAR
            return FAR_SHARE, Role.PREDICTION_AND_HIT if is_far else Role.PREDICTION, False
        if measure == Measure.PREDICTED:
            return (MIX, Role.HIT, True) if cells.class_of(key) else (MIX, Role.SHOWN, False)
        if code == WHOLE_MODEL:
            return MIX, Role.PREDICTION, False
        segment, value = model.slices[code]
        if segment == OOD:
            is_outside = (segment, value) == OUTSIDE
            return OOD_SHARE, Role.PREDICTION_AND_HIT if is_outside else Role.PREDICTION, False
        role = Role.PREDICTION_AND_OWN_HIT if value == MISSING else Role.PREDICTION_AND_HIT
        return (segment, ""), role, value != OTHER

    def rule(self, name: RowName, model: WatchedModel) -> Rule:
        tolerance = signal_of(name).tolerances * model.settings.drift_tolerance
        return Rule(model.settings.threshold, tolerance, model.context.reference)

    def has_row_for(self, name: RowName, model: WatchedModel) -> bool:
        wanted = OOD if name in (OOD_SHARE, FAR_SHARE) else name[0]
        return any(segment == wanted for segment, _ in model.slices)

    def set_level(self, name: RowName, level: Counts, event: Event, model: WatchedModel) -> None:
        selected = self.select(MinuteCounts.at(0, level), model).counts()
        self.replace_level([name], selected, event, model)


def _low_bins(cut: int, two_sided: bool) -> Floats:
    bins: Ints = np.arange(COARSE_BINS)
    sureness = np.maximum(bins, bins[::-1]) if two_sided else bins
    return (sureness < cut).astype(np.float64)
