"""Drift by a ratio: a class's share of predictions has fallen or risen several times over.

It is for what a tolerance in points cannot see, such as a rare class that all but vanishes. At the
end of an hour, the shares over the last 1 to 24 hours are held to the lowest and highest that spans
of the same length have had in this week or the last. Those records allow for a class's rhythm: one
that is absent each night has a low of 0 over eight hours, but not over a day.

After the first day, a day's spans become records only a day later, so a change that is still on its
way to being noticed is not learned. Trouble is learned only in the first week, and only if it ends
by itself within a week, as a weekend or the working days do. If it does not come back, it is
forgotten with its week.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import Detector, FileBaseline, NothingToAccept, Reading
from monitor.alerts.detectors.shares import Shares
from monitor.alerts.explanation import ClassShare, Explanation
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.present import steady_start
from monitor.alerts.spells import Spells
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Floats
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.scores.intervals import wilson

_SPANS = np.array(tuning.RATIO_SPANS)
_LAST_WEEK, _THIS_WEEK, _YESTERDAY, _TODAY = range(4)
_READ = cells.any_of(Measure.PREDICTIONS, Measure.PREDICTED, Measure.CONFIDENCE)
_HOURS = Reading(Source.TRAFFIC, Pace(tuning.RATIO_LOOK_EVERY, period=60), _READ)


def _no_records() -> Floats:
    return np.zeros((0, 4, len(_SPANS)))


@dataclass
class ClassRatios(Detector):
    name = "class_ratios"

    recent: MinuteCounts = field(default_factory=MinuteCounts)
    """The last day's counts, with their hour in place of a minute."""
    usual: Counts = field(default_factory=Counts)
    """Of the first day, or of a baseline file."""
    lows: Floats = field(default_factory=_no_records)
    """By class, period and span. Each is 0 where there is none, so a low is one less the share."""
    highs: Floats = field(default_factory=_no_records)
    first_hour: int | None = None
    whole_since: int = 0
    """The first hour that `recent` has."""
    hour: int = 0
    """The last that has been looked at."""
    days: int = 0
    trigger: int | None = None
    onset: int = 0
    crossed_at: int = 0
    """The end of the span that begins at the onset."""
    held_until: int = 0
    spells: Spells = field(default_factory=Spells)
    changed: Counts = field(default_factory=Counts)
    """The counts of the span that opened the alert."""

    def reading(self, model: WatchedModel) -> Reading:
        return _HOURS

    def update(self, step: Step, model: WatchedModel) -> None:
        # Time goes back when history is filled in after a few test events.
        if self.first_hour is None or step.minute // 60 < self.hour:
            self.first_hour = self.whole_since = min(step.first_minute, step.minute) // 60
            self.recent = MinuteCounts()
        self.hour, counts = step.minute // 60, step.by_minute
        recent = MinuteCounts.concat([self.recent, counts.moved_to(counts.minutes // 60).summed()])
        self.recent = recent.between(
            max(self.hour + 1 - _SPANS[-1], self.whole_since), self.hour + 1
        )
        self._look(model)
        if self.trigger is not None:
            # An operator's `accept` goes by the hour that is being filled too.
            self.suspicious_since = step.judged

    def _look(self, model: WatchedModel) -> None:
        """At the end of `hour`."""
        assert self.first_hour is not None
        end = self.hour + 1
        self._grow(len(model.classes))
        by_hour, all_by_hour = _last_day(self.recent, end, len(model.classes))
        hits, totals = by_hour.cumsum(axis=1)[:, _SPANS - 1], all_by_hour.cumsum()[_SPANS - 1]
        is_whole = (totals >= tuning.RATIO_FEWEST) & (end - _SPANS >= self.whole_since)
        if self.trigger is None:
            self._test(hits, totals, is_whole, model)
        elif self._has_recovered(hits[self.trigger], totals, model):
            is_first_week = self.onset < 60 * self.first_hour + tuning.WEEK
            self._close(end, is_rhythm=is_first_week and 60 * end - self.onset < tuning.WEEK)
            return
        self._learn(hits[:, None], totals[None], is_whole[None])
        if self.trigger is not None or (days := (end - self.first_hour) // 24) == self.days:
            return
        if not self.days:
            # The first day has each long span at a few hours only, so it is taken as a circle.
            hours_ago = (np.arange(_SPANS[-1])[:, None] + np.arange(_SPANS[-1])) % _SPANS[-1]
            hits = by_hour[:, hours_ago].cumsum(axis=2)[:, :, _SPANS - 1]
            totals = all_by_hour[hours_ago].cumsum(axis=1)[:, _SPANS - 1]
            self._learn(hits, totals, totals >= tuning.RATIO_FEWEST)
            self.usual = self.usual or self.recent.counts()
        self._end_day(days)

    def _learn(self, hits: Floats, totals: Floats, is_whole: Bools) -> None:
        """The hits are by class, look and span, and the others by look and span."""
        # A class has no record from before it first came.
        is_met = hits.sum(axis=(1, 2)) + self.highs.sum(axis=(1, 2)) > 0
        is_learned, totals = is_met[:, None, None] & is_whole, np.maximum(totals, 1)
        lows, highs = self.lows[:, _TODAY], self.highs[:, _TODAY]
        np.maximum(lows, ((1 - hits / totals) * is_learned).max(axis=1), out=lows)
        # One more, so that a class which is only rare is not new whenever it comes.
        np.maximum(highs, ((hits + 1) / totals * is_learned).max(axis=1), out=highs)

    def _grow(self, size: int) -> None:
        if size > len(self.lows):
            more = (0, size - len(self.lows)), (0, 0), (0, 0)
            self.lows, self.highs = np.pad(self.lows, more), np.pad(self.highs, more)

    def _end_day(self, days: int) -> None:
        for records in (self.lows, self.highs):
            learned = records[:, _YESTERDAY] if self.days else records[:, _TODAY]
            records[:, _THIS_WEEK] = np.maximum(records[:, _THIS_WEEK], learned)
            records[:, _YESTERDAY], records[:, _TODAY] = records[:, _TODAY], 0
            # A day late, as the records are.
            if (days - 1) // 7 > max(self.days - 1, 0) // 7:
                records[:, _LAST_WEEK], records[:, _THIS_WEEK] = records[:, _THIS_WEEK], 0
        self.days = days

    def _test(self, hits: Floats, totals: Floats, is_whole: Bools, model: WatchedModel) -> None:
        settings, ratio = model.settings, _ratio(model)
        lows = 1 - self.lows[:, :_YESTERDAY].max(axis=1)
        highs = self.highs[:, :_YESTERDAY].max(axis=1)
        shares = hits / np.maximum(totals, 1)
        has_fallen = shares * ratio < lows
        # A rise of many points is another detector's, which is quicker.
        has_risen = (shares > highs * ratio) & (shares < highs + 2 * settings.drift_tolerance)
        is_past = (has_fallen | has_risen) & (highs > 0) & is_whole
        is_past[0] = False
        if not np.count_nonzero(is_past):
            return
        usual = _shares(self.usual, len(hits))[:, None]
        # A common class has its own hours in that detector, so only its whole days count here.
        is_rare = usual < 2 * settings.drift_tolerance
        is_past &= (usual > 0) & (is_rare | (_SPANS[-1] == _SPANS))
        expected = np.where(has_fallen, lows, highs) * totals
        evidence, seen, due = np.zeros(hits.shape), hits[is_past], expected[is_past]
        evidence[is_past] = due - seen + seen * np.log(np.maximum(seen, 1) / due)
        if (spans := np.flatnonzero(evidence.max(axis=0) > settings.threshold)).size:
            strongest, start = evidence[:, spans[0]], self.hour + 1 - int(_SPANS[spans[0]])
            codes = np.flatnonzero(strongest == strongest.max()).tolist()
            self.trigger = min(codes, key=model.classes.__getitem__)
            self.onset, self.crossed_at = 60 * start, 60 * (self.hour + 1)
            self.changed = self.recent.between(start, self.hour + 1).counts()
            self.held_until = max(
                self.spells.usual_until(self.crossed_at), model.detector(Shares).new_days_until
            )

    def _has_recovered(self, hits: Floats, totals: Floats, model: WatchedModel) -> bool:
        """Over the shortest span that would usually hold enough of the class to tell."""
        usual = _shares(self.usual, len(model.classes))[self.trigger]
        span = min(int((usual * totals).searchsorted(tuning.RATIO_RECOVERY_HITS)), len(_SPANS) - 1)
        room = _ratio(model) ** 0.5
        return bool(usual / room <= hits[span] / max(totals[span], 1) <= usual * room)

    def _close(self, end: int, *, is_rhythm: bool = False) -> None:
        """Forgets the hours of the trouble, which the long spans would report again."""
        for records in (self.lows, self.highs):
            if is_rhythm:
                records[:, _THIS_WEEK] = records[:, _THIS_WEEK:].max(axis=1)
            # The records that those hours would have renewed must not lapse.
            records[:, _THIS_WEEK] = records[:, :_YESTERDAY].max(axis=1)
            records[:, _YESTERDAY:] = 0
        self.spells.note(self.crossed_at, 60 * end)
        self.trigger, self.suspicious_since, self.whole_since = None, None, end
        self.recent = self.recent.where(self.recent.minutes >= end)

    def firing(self, model: WatchedModel) -> list[Alert]:
        if self.trigger is None or 60 * (self.hour + 1) < self.held_until:
            return []
        return [Alert(Kind.DRIFT, WHOLE, self.name)]

    def _before_and_now(self, model: WatchedModel) -> tuple[str, float, float]:
        assert self.trigger is not None
        before, now = (
            _shares(side, len(model.classes))[self.trigger] for side in (self.usual, self.changed)
        )
        return model.classes[self.trigger], float(before), float(now)

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        name, before, now = self._before_and_now(model)
        estimate = model.estimated_fall(self.changed)
        return Explanation(
            self.onset, shares=[ClassShare(before, now, name)], estimated_f1=estimate
        )

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self._close((model.next_minute(Source.TRAFFIC) - 1) // 60 + 1)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        """The shares are learned afresh."""
        name, before, _ = self._before_and_now(model)
        latest = model.since(Source.TRAFFIC, 60 * (self.hour + 1))
        recent = MinuteCounts.concat([self.recent, latest.moved_to(latest.minutes // 60)])
        end = int(recent.minutes.max()) + 1
        by_class, totals = _last_day(recent, end, len(model.classes))
        hours = np.flatnonzero(totals[: end - self.onset // 60])[::-1]
        hits, totals = by_class[self.trigger, hours], totals[hours]
        start = steady_start(hits, totals, hits.sum() / max(totals.sum(), 1), 0, len(hours) - 1)
        now, room = float(hits[start:].sum() / max(totals[start:].sum(), 1)), _ratio(model) ** 0.5
        if before / room <= now <= before * room:
            raise NothingToAccept
        self.set_baseline(None, model)
        return [BaselineChange(f"share of predictions of {name}", before, now)]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """A file tells a whole day's shares, but nothing of the hours."""
        vars(self).update(vars(ClassRatios()))
        if file is None:
            return
        self._grow(len(model.classes))
        self.usual = file.counts.of_slice(cells.WHOLE_MODEL)
        self.usual = self.usual.where(_READ[cells.measure_of(self.usual.keys)])
        total = max(self.usual.total(Measure.PREDICTIONS), 1)
        shares = _shares(self.usual, len(model.classes))
        (low, high), is_met = wilson(shares * total, total, 1), shares > 0
        self.lows[:, _THIS_WEEK, -1] = (1 - low) * is_met
        self.highs[:, _THIS_WEEK, -1] = high * is_met

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self.recent = remap.minute_counts(self.recent)
        self.usual, self.changed = remap.counts(self.usual), remap.counts(self.changed)
        self.lows, self.highs = remap.classes.entries(self.lows), remap.classes.entries(self.highs)
        if self.trigger is not None:
            self.trigger = remap.classes.code(self.trigger)
        # Only an open ticket keeps its class, and this one may still be held back.
        if self.trigger == FREED:
            self.trigger = self.suspicious_since = None


def _last_day(by_hour: MinuteCounts, end: int, size: int) -> tuple[Floats, Floats]:
    """The predictions by class and by hours ago, and all of them by hours ago."""
    day, hours = by_hour.between(end - _SPANS[-1], end), int(_SPANS[-1])
    predicted, every = map(day.of_whole_model, (Measure.PREDICTED, Measure.PREDICTIONS))
    places = cells.class_of(predicted.keys) * hours + end - 1 - predicted.minutes
    hits = np.bincount(places, predicted.values, size * hours).reshape(size, hours)
    totals = np.bincount(end - 1 - every.minutes, every.values, hours)
    return hits.astype(np.float64), totals.astype(np.float64)


def _ratio(model: WatchedModel) -> float:
    return 1 + tuning.RATIO_PER_TOLERANCE * model.settings.drift_tolerance


def _shares(counts: Counts, size: int) -> Floats:
    return counts.by_class(Measure.PREDICTED, size) / max(counts.total(Measure.PREDICTIONS), 1)
