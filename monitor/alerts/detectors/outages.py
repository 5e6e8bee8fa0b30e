"""A fall of F1 among the predictions of some hours or days, whose labels are spread over many more.

By arrival such labels are mixed with healthy ones, which can hide the fall. So they are also kept
by the time of their predictions, and searched at each look of `LabelTiming`. An outage is over
once later predictions are shown to be healthy, and what is still to come of its labels is then kept
from the other detectors. One that they have paged for already is followed in silence. So one outage
is one incident, whichever way it was seen first. Those that are open together are of values of one
segment, which share no events.

`late.cohorts` has the search. A stretch pages when its evidence passes the threshold, unless the
weights or the mix of classes account for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from monitor.alerts import blame, f1_rows, tuning
from monitor.alerts.blame import Circumstances
from monitor.alerts.comparison import Comparison
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept
from monitor.alerts.explain import explain
from monitor.alerts.explanation import Explanation, LateLabels
from monitor.alerts.incidents import Alert, BaselineChange, Incident, Kind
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
from monitor.counts.forgotten import Forgotten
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
    open: list[Outage] = field(default_factory=list)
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
        is_held_long = model.timing.is_holding and delays.longest > tuning.SPREAD_OUT
        if not (self.open or delays.is_spread or is_held_long):
            self.cohorts = None
            return
        # A cohort whose earliest labels were missed would look better or worse than it is.
        first = -NEVER if delays.is_growing else now - delays.quantile(1 - tuning.NEARLY_ALL)
        self.cohorts, self.average = self.cohorts or Cohorts(first=first), model.task.average
        self._follow_baseline(now, model)
        self.cohorts.keep(now - delays.longest - tuning.COHORTS_KEPT, now)
        had_open = bool(self.open)
        for outage in list(self.open):
            is_due = outage.is_silent or now >= outage.found_at + tuning.SPREAD_OUT
            if is_due and (end := self._end(outage, model)) is not None:
                self._close(outage, end, now)
        if (had_open and not self.open) or not len(self.cohorts.counts):
            return
        if found := self._search(model):
            first_label = found.span[0] + model.timing.youngest - self.cohorts.width
            is_told = any(
                it.kind == Kind.F1_DROP and it.onset >= first_label and not it.explanation.is_outage
                for it in incidents
            )
            is_told |= any(abs(it.span[0] - found.span[0]) <= tuning.DAY for it in self.open)
            self.open.append(Outage(model.slices[found.code], *found[2:], now, is_told))

    def _follow_baseline(self, now: int, model: WatchedModel) -> None:
        """A level that has been accepted or replaced is not compared with the days before."""
        moves = [move.time for move in model.f1.moves[-1:] if move.why != Why.GAIN]
        if moves and moves[0] > self.moved_at:
            self.moved_at = moves[0]
            if not self.firing(model):
                onsets = (outage.span[0] for outage in self.open)
                self._start_from(max(onsets, default=now - model.timing.youngest), now)
                self.open = []

    def _start_from(self, first: int, now: int) -> None:
        assert self.cohorts is not None
        self.cohorts.keep(first + self.cohorts.width, now)

    def _search(self, model: WatchedModel) -> Stretch | None:
        assert self.cohorts is not None
        is_tested = f1_rows.is_watched(model)
        is_tested[list(filter(model.context.is_shadow, model.context.versions))] = False
        for outage in self.open:
            segment, _ = outage.slice
            is_tested &= [name[0] == segment and name != outage.slice for name in model.slices]
        if not is_tested.any():
            return None
        table = self.cohorts.table(model.context, self.told)
        # Like a dip that recurs, the same trouble pages only a few times in a row.
        least_rates = np.zeros(len(model.slices))
        recent = [outage for outage in self.past if outage.span[1] > table.starts[0]]
        if len(recent) >= tuning.DIP_TIMES:
            least_rates += sorted(outage.rate for outage in recent)[-tuning.DIP_TIMES]
        found = bad_stretches(table, self.cohorts.width, is_tested, least_rates, model.context)
        for stretch in islice(found, _STRETCHES_TRIED):
            fall = self._compare(stretch.code, stretch.span, stretch.early_odds, model)
            is_its_own = self.open or fall.code == WHOLE_MODEL or fall.stands_out(POOL)
            if is_its_own and _is_worse(fall) and not _is_class_mix(fall):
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

    def _close(self, outage: Outage, end: int, now: int) -> None:
        """The cohort on either side may hold a part of it."""
        assert self.cohorts is not None
        if end > outage.span[0]:
            width = self.cohorts.width
            outage.span = outage.span[0] - width, max(end, min(end + width, now - width))
            self.past = [*self.past[1 - _PAST_KEPT :], outage]
        self.open = [other for other in self.open if other is not outage]

    def correct_late(self, stamped: MinuteCounts, now: int, model: WatchedModel) -> None:
        """Only open outages take corrections, or older cohorts would look better for theirs."""
        if not (self.open and self.cohorts):
            return
        is_theirs = stamps.predicted_at(stamped.minutes) >= min(it.span[0] for it in self.open)
        self.cohorts.add(stamped.where(is_theirs), model.context)
        for outage in list(self.open):
            if (end := self._end(outage, model)) is not None and end <= outage.span[0]:
                self._close(outage, end, now)

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [outage.alert for outage in self.open if not outage.is_silent]

    def silent(self, model: WatchedModel) -> list[Alert]:
        """Those of the outages that have been paged for otherwise, unless they are over."""
        return [it.alert for it in self.open if it.is_silent and self._end(it, model) is None]

    def _outage_of(self, alert: Alert) -> Outage:
        return next(outage for outage in self.open if outage.slice == alert.slice)

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        outage = self._outage_of(alert)
        code, (first, end) = model.slices.index(outage.slice), outage.span
        fall = self._compare(code, outage.span, outage.early_odds, model)
        features = model.episodes.at_onset(first, end)
        earlier = cells.slice_of(self._earlier(first - tuning.NEW_VERSION_FOR).keys)
        known = Circumstances.of(first, end, features, model.learned())
        known = known._replace(old_versions=frozenset(np.unique(earlier).tolist()))
        late = LateLabels(age_seconds=60 * (outage.found_at - first), tested="by_prediction")
        return Explanation(first, explain(fall, known), late_labels=late)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        assert self.cohorts is not None
        outage, now = self._outage_of(alert), int(model.time // 60)
        latest = int(self.cohorts.counts.minutes.max(initial=outage.span[0]))
        self._close(outage, min(latest + self.cohorts.width, now), now)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        outage = self._outage_of(alert)
        if self._end(outage, model) is not None:
            raise NothingToAccept
        first, now = outage.span[0], int(model.time // 60)
        level = self._labels((first, now), outage.early_odds)
        changes = model.f1.accept_level(model.slices.index(alert.slice), level, model)
        self._start_from(first, now)
        self.open = [other for other in self.open if other is not outage]
        self.accepted_from, self.moved_at = first, model.time
        return changes

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            self.cohorts, self.open = None, []

    def adapt(self, model: WatchedModel) -> None:
        if self.average != model.task.average or model.timing.delays is None:
            self.cohorts, self.open = None, []
        unwatched = model.context.unwatched if self.open else ()
        self.open = [it for it in self.open if model.slices.index(it.slice) not in unwatched]

    def forget_value(self, gone: Forgotten, model: WatchedModel) -> None:
        """The spans of the past ones are still left out of what is learned."""
        self.past = [replace(it, slice=gone.renamed(it.slice)) for it in self.past]

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        if self.cohorts:
            self.cohorts.forget(remap)
        self.open = [outage for outage in self.open if outage.slice in model.slices]


def _is_worse(fall: Comparison) -> bool:
    """The search has no weights and knows no classes, and this has both."""
    settings, stream = fall.context.settings, fall.context.positive or POOL
    if not fall.mix_shifted():
        return bool(fall.is_worse()[stream])
    evidence = fall.evidence_beyond_mix(fall.usual_rates + settings.tolerance) / fall.design_effects
    return bool(evidence[:, stream].max() > settings.threshold)


def _is_class_mix(fall: Comparison) -> bool:
    """Whether an unchanged model would have fallen as far, on classes that it knows."""
    tables = fall.before, fall.now, fall.at_baseline_mix()
    before, now, reweighted = (defined(fall.context.headline(table)) for table in tables)
    is_traffic = blame.suspect(fall, before, now, reweighted) == "traffic"
    return is_traffic and fall.unserved_share <= tuning.MOSTLY
