"""Drift without labels: some share of all predictions has risen.

Each signal is a row. The mix of predictions has a stream for each class, and a segment has one for
each of its values: when one share falls another rises, if only that of `(missing)`. The other
signals are one share each, which is their row's pool.

What counts as low confidence is chosen once, from the first few hundred scores. A segment's pool is
the share of predictions that have the segment at all. If that is what has risen it is no drift, and
the segment is learned afresh.

An open row is held back from firing while it is like its earlier spells. So is a change of the mix
for a week after a young segment's only value has given way to another, as a weekend's does. A
mix of predictions that only follows that of the labels is held back for a day.

Versions are no signal, since a rollout is not drift. A segment that goes missing is one, since its
values are no longer watched, until it comes back or has been gone long enough to be learned afresh.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from monitor.alerts import tuning
from monitor.alerts.detector import (
    FileBaseline,
    NothingToAccept,
    RateDetector,
    Reading,
    RowNews,
)
from monitor.alerts.explanation import ClassShare, Explanation, LowConfidence, Move, SegmentShare
from monitor.alerts.incidents import Alert, BaselineChange, Kind, Resolution
from monitor.alerts.learned import Learned
from monitor.alerts.present import last_change
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import Event
from monitor.alerts.rates.watch import RowName, Watch
from monitor.alerts.share_rows import CONFIDENCE, FAR_SHARE, MIX, OOD_SHARE, ShareRows, signal_of
from monitor.alerts.spells import Spells
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.fits import FITS, Fit
from monitor.names import INSIDE, MISSING, slice_name
from monitor.scores.ranking import COARSE_BINS

_CLASSES_LISTED, _VALUES_LISTED = 5, 3
_LOOKS = Reading(Source.TRAFFIC, Pace(math.inf, patience=tuning.SPELL_LEEWAY), cells.any_of())


class _Share(NamedTuple):
    stream: int
    before: float
    now: float

    @property
    def rise(self) -> float:
        return self.now - self.before


class Hold(NamedTuple):
    """Of the row's opening that `began` then. Checkpoints store it as an array."""

    began: int
    until: int
    """The minute before which it does not fire, or 0 once that has passed."""


@dataclass
class Shares(RateDetector):
    name = "shares"

    rows: ShareRows = field(default_factory=ShareRows)
    spells: dict[RowName, Spells] = field(default_factory=dict)
    holds: dict[RowName, Hold] = field(default_factory=dict)
    new_days_until: int = 0
    """A week after a segment has switched."""

    @property
    def watches(self) -> list[Watch]:
        return [self.rows]

    def react(self, watch: Watch, news: RowNews, model: WatchedModel) -> Resolution | None:
        for name in news.recovered:
            self._close(name, model, signal_of(name).longest_rhythm)
        for name in news.crossed:
            self._hold_if_usual(name, model)
        return self._relearn_segments(news.crossed, model)

    def _close(self, name: RowName, model: WatchedModel, longest_rhythm: int = 0) -> None:
        row = self.rows.row(name, model)
        self.spells.setdefault(name, Spells()).note(row.began, row.now)
        self.holds.pop(name, None)
        row.close(longest_rhythm)

    def _hold_if_usual(self, name: RowName, model: WatchedModel) -> None:
        """It is asked again if another stream of the row crosses, which can only end the hold."""
        row = self.rows.row(name, model)
        if name[0] and not self.new_days_until and self._has_switched(row, model):
            self.new_days_until = row.began + tuning.WEEK
        until = self.spells.get(name, Spells()).usual_until(row.began)
        if name not in (OOD_SHARE, FAR_SHARE, CONFIDENCE):
            until = max(until, self.new_days_until)
        if name == MIX and self._follows_labels(row, model):
            until = max(until, row.began + tuning.DAY)
        began, earlier = self.holds.get(name, (None, until))
        self.holds[name] = Hold(row.began, min(until, earlier) if began == row.began else until)
        self._release(row.now)

    def _release(self, now: int) -> None:
        for name, hold in self.holds.items():
            if hold.until <= now:
                self.holds[name] = Hold(hold.began, 0)

    def _follows_labels(self, row: Row, model: WatchedModel) -> bool:
        """Whether the class that is predicted more has truly become more common, as in a storm."""
        labels, code = model.f1.compare(model, row.began), row.class_of(row.trigger)
        if labels.now_counts.total(Measure.LABELED) < tuning.FEWEST_LABELS:
            return False
        before, now = (
            side.support[code] / max(side.support.sum(), 1) for side in (labels.before, labels.now)
        )
        shares = self._shares(row, model.since(Source.TRAFFIC, row.began), model)
        [rise] = (share.rise for share in shares if share.stream == row.trigger)
        return bool(before > 0 and now - before > tuning.FOLLOWS_LABELS * rise)

    def reading(self, model: WatchedModel) -> Reading:
        return _LOOKS

    def update(self, step: Step, model: WatchedModel) -> Resolution | None:
        self._release(step.minute)
        return self._relearn_segments(list(self._open(model)), model)

    def _has_switched(self, row: Row, model: WatchedModel) -> bool:
        if not tuning.DAY < row.began - model.rates.rows.hours_since[row.id] < tuning.WEEK:
            return False
        _, *shares = self._shares(row, model.since(Source.TRAFFIC, row.began + 1), model)
        return not _is_missing(row, row.trigger) and any(
            share.before == 1 and share.now < tuning.SWITCHED_SHARE for share in shares
        )

    def _relearn_segments(self, names: list[RowName], model: WatchedModel) -> Resolution | None:
        segments = (self.rows.row(name, model) for name in names if name[0])
        forgotten = [row for row in segments if self._is_only_sent_more_or_no_more(row, model)]
        for row in forgotten:
            row.clear()
        return Resolution.BASELINE if forgotten else None

    def _is_only_sent_more_or_no_more(self, row: Row, model: WatchedModel) -> bool:
        coverage, *values = self._shares(row, model.since(Source.TRAFFIC, row.began), model)
        most = max((it.rise for it in values if not _is_missing(row, it.stream)), default=0)
        tolerance = model.rates.rows.tolerance[row.id]
        is_sent_more = coverage.rise > tolerance / 3 and most - coverage.rise < tolerance
        has_left = _is_missing(row, row.trigger) and row.now - row.began > tuning.MISSING_FOR_GOOD
        return bool(is_sent_more or row.trigger == row.pool or has_left)

    def _shares(self, row: Row, counts: MinuteCounts, model: WatchedModel) -> list[_Share]:
        """Of each of the row's streams in these counts, the pool first."""
        _, seen = self.rows.observe(MinuteCounts.at(0, counts.counts()), model)
        now = dict(zip(seen.streams.tolist(), seen.sums.rates().tolist(), strict=True))
        return [
            _Share(stream, row.level(stream), now.get(stream, 0.0))
            for stream in row.streams.tolist()
        ]

    def _open(self, model: WatchedModel, alert: Alert | None = None) -> dict[RowName, Row]:
        triggers = model.rates.rows.trigger
        names = sorted(name for name, row in self.rows.rows.items() if triggers[row])
        return {
            name: self.rows.row(name, model)
            for name in names
            if not (name in self.holds and self.holds[name].until)
            and (alert is None or signal_of(name).alert == alert.name)
        }

    def firing(self, model: WatchedModel) -> list[Alert]:
        signals = sorted(set(map(signal_of, self._open(model))))
        # Two signals may share an alert.
        return list(dict.fromkeys(Alert(Kind.DRIFT, WHOLE, signal.alert) for signal in signals))

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        rows = self._open(model, alert)
        onset = min(row.began for row in rows.values())
        # The step of the onset may have gathered minutes from before the change.
        recent = model.since(Source.TRAFFIC, onset + 1) or model.since(Source.TRAFFIC, onset)
        name, row = next(iter(rows.items()))
        pool, *streams = self._shares(row, recent, model)
        why = Explanation(
            onset, model.f1_since(onset), estimated_f1=model.estimated_fall(recent.counts())
        )
        if name == MIX:
            return msgspec.structs.replace(why, shares=_risen_classes(streams, row))
        if name == CONFIDENCE:
            low = LowConfidence(pool.before, pool.now, (self.rows.cut or 0) / COARSE_BINS)
            return msgspec.structs.replace(why, low_confidence=low)
        if name in (OOD_SHARE, FAR_SHARE):
            pool, *_ = self._shares(self.rows.row(OOD_SHARE, model), recent, model)
            return msgspec.structs.replace(why, ood_share=Move(pool.before, pool.now))
        return msgspec.structs.replace(why, segment_shares=self._risen_values(recent, model))

    def _risen_values(self, recent: MinuteCounts, model: WatchedModel) -> list[SegmentShare]:
        """Those of any segment that have risen at least half as much as the first."""
        segments = (self.rows.row(name, model) for name in self.rows.rows if name[0])
        shares = [
            SegmentShare(share.before, share.now, *model.slices[row.slice_of(share.stream)])
            for row in segments
            if row.is_armed
            for share in self._shares(row, recent, model)[1:]
        ]
        shares.sort(key=lambda it: (round(it.before - it.now, 9), it.segment, it.segment_value))
        first, *rest = shares[:_VALUES_LISTED]
        least = (first.now - first.before) / 2
        return [first, *(share for share in rest if share.now - share.before > least)]

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        for name in self._open(model, alert):
            self._close(name, model)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        rows, changes = self._open(model, alert), []
        levels = {name: self._present(row, model) for name, row in rows.items()}
        if not any(levels.values()):
            raise NothingToAccept
        for name, row in rows.items():
            trigger, before = row.trigger, row.level(row.trigger)
            row.close()
            if level := levels[name]:
                self.rows.set_level(name, level, Event.ACCEPTED, model)
                of = signal_of(name).share_of.format(
                    value=slice_name(*model.slices[row.slice_of(trigger)]),
                    class_name=model.classes[row.class_of(trigger)],
                )
                changes.append(BaselineChange(f"share of {of}", before, row.level(trigger)))
        return changes

    def _present(self, row: Row, model: WatchedModel) -> Counts | None:
        """The counts since an open row's shares last changed, unless they are back to normal."""
        if not len(recent := model.since(Source.TRAFFIC, row.began)):
            return None
        streams = {row.trigger, *row.streams_past_threshold()}
        start = last_change(
            row, *self.rows.observe(recent, model), streams, model.settings.drift_tolerance
        )
        level = recent.where(recent.minutes >= start)
        rise = max(
            share.rise for share in self._shares(row, level, model) if share.stream in streams
        )
        is_back = start > 0 or row.is_recovering
        return None if is_back and rise < model.rates.rows.tolerance[row.id] / 2 else level.counts()

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """A test set seldom has production's segments, let alone their shares."""
        if file is None:
            self.rows.drop(self.rows.rows, model.rates)
            vars(self).update(vars(Shares()))
            return
        counts = file.counts.where(cells.is_traffic(file.counts.keys))
        names = [MIX] if counts.total(Measure.PREDICTIONS) >= tuning.FEWEST_LABELS else []
        if names and INSIDE in model.slices and len(counts.of_slice(model.slices.index(INSIDE))):
            names.append(OOD_SHARE)
        if names and counts.by_detail(Measure.EMBEDDINGS, FITS)[Fit.IN]:
            names.append(FAR_SHARE)
        if counts.total(Measure.CONFIDENCE) >= tuning.FEWEST_LABELS:
            names.append(CONFIDENCE)
            # A cut that has been chosen stays, since the hours were learned by it.
            if self.rows.cut is None:
                self.rows.choose_cut(counts, model)
        for name in names:
            self.rows.row(name, model).close()
            self.rows.set_level(
                name, counts, Event.DEFINED if name == FAR_SHARE else Event.GIVEN, model
            )

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        if remap.drops_scores:
            self.rows.forget_scores(model)
        self.spells = {name: it for name, it in self.spells.items() if name in self.rows.rows}
        self.holds = {name: it for name, it in self.holds.items() if name in self.rows.rows}

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.traffic, learned.low_bins = self.rows.baseline(model.rates), self.rows.low_bins


def _is_missing(row: Row, stream: int) -> bool:
    return row.model.slices[row.slice_of(stream)][1] == MISSING


def _risen_classes(shares: list[_Share], row: Row) -> list[ClassShare]:
    least, names = row.model.settings.drift_tolerance / 2, row.model.classes
    risen = [
        ClassShare(s.before, s.now, names[row.class_of(s.stream)]) for s in shares if s.rise > least
    ]
    return sorted(risen, key=lambda s: (s.before - s.now, s.class_name))[:_CLASSES_LISTED]
