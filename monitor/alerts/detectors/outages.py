"""A fall of F1 among the predictions of some hours or days, whose labels are spread over many more.

By arrival such labels are mixed with healthy ones, which can hide the fall. So they are also kept
by the time of their predictions, and searched at each look of `LabelTiming`. At most one outage is
open. It is over once later predictions are shown to be healthy, and what is still to come of its
labels is then kept from the other detectors. One that they have paged for already is followed in
silence. So one outage is one incident, whichever way it was seen first.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from monitor.alerts import blame, f1_rows, tuning
from monitor.alerts.blame import Circumstances
from monitor.alerts.comparison import Comparison
from monitor.alerts.detector import BaselineChange, Detector, FileBaseline, NothingToAccept
from monitor.alerts.explain import explain
from monitor.alerts.explanation import Explanation, LateLabels
from monitor.alerts.incidents import Alert, Incident, Kind
from monitor.alerts.late.cohorts import Cohorts, Stretch, Usual, bad_stretches, log_odds, rate_of
from monitor.alerts.late.timing import Span
from monitor.alerts.moves import Why
from monitor.alerts.rates.cusum import recovery_likelihood
from monitor.alerts.rates.tables import NEVER
from monitor.alerts.steps import Step
from monitor.alerts.streams import POOL
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells, stamps
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import Slice
from monitor.counts.weights import with_weights
from monitor.scores.classes import defined

_PAST_KEPT, _STRETCHES_TRIED = 20, 30
_ERRORS = with_weights(Measure.FP, Measure.FN, Measure.CONFUSION)


@dataclass
class Outage:
    slice: Slice
    span: Span
    """Of its predictions, as far as they were known to be bad when it was found or ended."""
    usual: Usual
    rate: float
    usual_rate: float
    early_odds: float
    found_at: int
    is_silent: bool

    @property
    def alert(self) -> Alert:
        return Alert(Kind.F1_DROP, self.slice, "by_prediction")


@dataclass
class Outages(Detector):
    name = "outages"

    cohorts: Cohorts | None = None
    """None unless labels are spread out."""
    average: str = ""
    """The headline that the cohorts were counted for."""
    open: Outage | None = None
    past: list[Outage] = field(default_factory=list)
    accepted_from: int = -NEVER
    """Earlier predictions were at a level that the baseline must not learn again."""
    moved_at: float = 0.0
    """The time of the last move of the F1 baseline that it has followed."""

    def reading(self, model: WatchedModel) -> None:
        """It is given its labels by `add`."""

    def update(self, step: Step, model: WatchedModel) -> None:
        raise NotImplementedError

    @property
    def told(self) -> list[Span]:
        """The predictions whose labels the other detectors are not to have any more."""
        return [(-NEVER, self.accepted_from), *(outage.span for outage in self.past)]

    def allows_uneven_delays(self) -> bool:
        return self.cohorts is None or self.cohorts.depends_on_age()

    def add(self, stamped: MinuteCounts, model: WatchedModel) -> None:
        if self.cohorts and len(stamped):
            self.cohorts.add(stamped, model.context)

    def look(self, now: int, incidents: Iterable[Incident], model: WatchedModel) -> None:
        delays = model.timing.delays
        assert delays is not None
        if not (
            self.open
            or delays.is_spread
            or delays.longest * model.timing.is_holding > tuning.SPREAD_OUT
        ):
            self.cohorts = None
            return
        self.cohorts, self.average = self.cohorts or Cohorts(), model.task.average
        self._follow_baseline(now, model)
        self.cohorts.keep(now - delays.longest - tuning.COHORTS_KEPT, now)
        if self.open and (self.open.is_silent or now >= self.open.found_at + tuning.SPREAD_OUT):
            if (end := self._end(self.open, model)) is not None:
                self._close(end, now)
        elif not self.open and len(self.cohorts.counts) and (found := self._search(model)):
            first_label = found.span[0] + model.timing.youngest - self.cohorts.width
            is_told = any(
                it.kind == Kind.F1_DROP and it.onset >= first_label and not it.explanation.is_outage
                for it in incidents
            )
            self.open = Outage(model.slices[found.code], *found[2:], now, is_told)

    def _follow_baseline(self, now: int, model: WatchedModel) -> None:
        """A level that has been accepted or replaced is not compared with the days before."""
        moves = [move.time for move in model.f1.moves[-1:] if move.why != Why.GAIN]
        if moves and moves[0] > self.moved_at:
            self.moved_at = moves[0]
            if not self.firing(model):
                self._start_from(
                    self.open.span[0] if self.open else now - model.timing.youngest, now
                )

    def _start_from(self, first: int, now: int) -> None:
        assert self.cohorts is not None
        self.cohorts.keep(first + self.cohorts.width, now)
        self.open = None

    def _search(self, model: WatchedModel) -> Stretch | None:
        assert self.cohorts is not None
        table = self.cohorts.table(model.context, self.told)
        # Like a dip that recurs, the same trouble pages only a few times in a row.
        least_rates = np.zeros(len(model.slices))
        recent = [outage for outage in self.past if outage.span[1] > table.starts[0]]
        if len(recent) >= tuning.DIP_TIMES:
            least_rates += sorted(outage.rate for outage in recent)[-tuning.DIP_TIMES]
        is_tested = f1_rows.is_watched(model)
        is_tested[list(filter(model.context.is_shadow, model.context.versions))] = False
        found = bad_stretches(table, self.cohorts.width, is_tested, least_rates, model.context)
        for stretch in islice(found, _STRETCHES_TRIED):
            fall = self._compare(stretch.code, stretch.span, stretch.early_odds, model)
            if (fall.code == WHOLE_MODEL or fall.stands_out(POOL)) and not _is_class_mix(fall):
                return stretch
        return None

    def _labels(self, span: Span, early_odds: float) -> MinuteCounts:
        """As they will be once all have come: errors that come early are thinned out."""
        assert self.cohorts is not None
        counts = self.cohorts.counts.between(*span)
        if abs(np.log(early_odds)) < tuning.UNEVEN_GAP:
            return counts
        summed = counts.counts()
        scale = np.where(_ERRORS[cells.measure_of(summed.keys)], 1 / early_odds, 1)
        values = np.rint(summed.values * scale).astype(np.int64)
        return MinuteCounts(np.full(len(values), span[0]), summed.keys, values).where(values != 0)

    def _earlier(self, first: int) -> MinuteCounts:
        assert self.cohorts is not None
        counts = self.cohorts.counts.between(-np.inf, first)
        for start, end in self.told:
            counts = counts.where((counts.minutes < start) | (counts.minutes >= end))
        return counts

    def _compare(self, code: int, span: Span, early_odds: float, model: WatchedModel) -> Comparison:
        before = self._earlier(span[0]).counts()
        return Comparison(
            model.context, before, before, self._labels(span, early_odds).counts(), code
        )

    def _end(self, outage: Outage, model: WatchedModel) -> int | None:
        """The first minute of the predictions that are shown to be healthy again."""
        assert self.cohorts is not None
        if not len(self.cohorts.counts):
            return outage.span[1]
        table, code = self.cohorts.table(model.context), model.slices.index(outage.slice)
        is_since = table.starts >= outage.span[0]
        errors, trials = table.errors[is_since, code], table.trials[is_since, code]
        if not trials.any():
            return outage.span[1]
        healthy = table.expected(outage.usual)[is_since]
        failing = rate_of(log_odds(healthy) + log_odds(outage.rate) - log_odds(outage.usual_rate))
        from_each = recovery_likelihood(errors, trials, healthy, failing)[::-1].cumsum()[::-1]
        is_over = from_each.max() > model.settings.threshold
        return int(table.starts[is_since][from_each.argmax()]) if is_over else None

    def _close(self, end: int, now: int) -> None:
        """The cohort on either side may hold a part of it."""
        assert self.open is not None and self.cohorts is not None
        if end > self.open.span[0]:
            width = self.cohorts.width
            self.open.span = self.open.span[0] - width, max(end, min(end + width, now - width))
            self.past = [*self.past[1 - _PAST_KEPT :], self.open]
        self.open = None

    def correct_late(self, stamped: MinuteCounts, now: int, model: WatchedModel) -> None:
        """Only an open outage takes corrections, or older cohorts would look better for theirs."""
        if not (self.open and self.cohorts):
            return
        is_its = stamps.predicted_at(stamped.minutes) >= self.open.span[0]
        self.cohorts.add(stamped.where(is_its), model.context)
        if (end := self._end(self.open, model)) is not None and end <= self.open.span[0]:
            self._close(end, now)

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [self.open.alert] if self.open and not self.open.is_silent else []

    def silent(self, model: WatchedModel) -> list[Alert]:
        """That of an outage which another detector has paged for, unless it is over."""
        if self.open and self.open.is_silent and self._end(self.open, model) is None:
            return [self.open.alert]
        return []

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        assert self.open is not None
        outage, (first, end) = self.open, self.open.span
        fall = self._compare(
            model.slices.index(outage.slice), outage.span, outage.early_odds, model
        )
        features = model.episodes.at_onset(first, end)
        earlier = cells.slice_of(self._earlier(first - tuning.NEW_VERSION_FOR).keys)
        known = Circumstances.of(first, end, features, model.learned())
        known = known._replace(old_versions=frozenset(np.unique(earlier).tolist()))
        late = LateLabels(age_seconds=60 * (outage.found_at - first), grouped_by="prediction")
        return Explanation(first, explain(fall, known), late_labels=late)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        assert self.open is not None and self.cohorts is not None
        latest = int(self.cohorts.counts.minutes.max(initial=self.open.span[0]))
        now = int(model.time // 60)
        self._close(min(latest + self.cohorts.width, now), now)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        assert self.open is not None
        if self._end(self.open, model) is not None:
            raise NothingToAccept
        first, now = self.open.span[0], int(model.time // 60)
        level = self._labels((first, now), self.open.early_odds)
        changes = model.f1.accept_level(model.slices.index(alert.slice), level, model)
        self._start_from(first, now)
        self.accepted_from, self.moved_at = first, model.time
        return changes

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            self.cohorts = self.open = None

    def adapt(self, model: WatchedModel) -> None:
        is_unwatched = self.open and model.slices.index(self.open.slice) in model.context.unwatched
        if self.average != model.task.average or is_unwatched:
            self.cohorts = self.open = None

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        if self.cohorts:
            self.cohorts.forget(remap)
        if self.open and self.open.slice not in model.slices:
            self.open = None


def _is_class_mix(fall: Comparison) -> bool:
    """Whether an unchanged model would have fallen as far, on classes that it knows."""
    task, classes = fall.context.task, fall.context.classes
    tables = fall.before, fall.now, fall.at_baseline_mix()
    before, now, reweighted = (defined(task.headline(table, classes).value) for table in tables)
    is_traffic = blame.suspect(fall, before, now, reweighted) == "traffic"
    return is_traffic and fall.unserved_share <= tuning.MOSTLY
