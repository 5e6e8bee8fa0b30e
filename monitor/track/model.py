"""One model's parts, and the passing of counts between them.

A tally is encoded by the dictionary, and then goes two ways: into the windows, and through a queue
of minutes to the alerts. Every part is indexed by the dictionary's codes, so a `Remap` goes to all
of them before anything else does. A correction reaches the alerts once they have judged its
label as that first came.
"""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor import feature_keys
from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.commands import Commands
from monitor.alerts.context import ModelContext
from monitor.alerts.findings import withdraw_examples
from monitor.alerts.incidents import Incident, Resolution
from monitor.alerts.model import AlertState, ModelAlerts
from monitor.alerts.rates.tables import Rates
from monitor.alerts.steps import Source
from monitor.arrays import no_ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.features import values_only
from monitor.counts.remap import Remap
from monitor.counts.reorder_buffer import BLOCK_MINUTES
from monitor.counts.rows import Rows
from monitor.counts.sample import Sample
from monitor.counts.sparse import NO_COUNTS, Counts, MinuteCounts
from monitor.counts.tally import ModelTally, latest
from monitor.counts.windows import Timeline
from monitor.events.feature_names import HIDDEN
from monitor.names import VERSION
from monitor.settings import Limits, Settings
from monitor.tasks.base import Task
from monitor.track import recode
from monitor.track.activity import Activity
from monitor.track.dictionary import Dictionary, EncodedTally
from monitor.track.event_time import ClockTick, earliest_minute
from monitor.track.features import ModelFeatures
from monitor.track.given import GivenBaselines
from monitor.track.immature import ImmatureCounts, Shelf
from monitor.track.minute_queue import LateQueue, MinuteQueue
from monitor.track.reweighting import Reweighting
from monitor.track.rollout import Rollout
from monitor.track.sampled import RowsEdit, amended, needs_sample, settled, within_limits
from monitor.track.strays import FLOOD, has_ebbed, id_like_classes
from monitor.track.usage import ModelUsage
from monitor.track.version_counts import VersionCounts
from monitor.track.windowed_counts import WindowedCounts

_NO_NEWS = EncodedTally(MinuteCounts(), MinuteCounts(), MinuteCounts(), None)


class ModelUpdate(NamedTuple):
    """What became of a tally's events, and the minutes that the detectors are now to judge."""

    accepted: int
    too_old: int
    closed: ClosedMinutes | None
    counted: EncodedTally
    is_reweighted: bool


@dataclass
class Model:
    """Everything that is kept for one model. It is ready once `attach` has been called."""

    dictionary: Dictionary = field(default_factory=Dictionary)
    traffic: WindowedCounts = field(default_factory=WindowedCounts)
    labels: WindowedCounts = field(default_factory=WindowedCounts)
    traffic_queue: MinuteQueue = field(default_factory=MinuteQueue)
    label_queue: MinuteQueue = field(default_factory=MinuteQueue)
    late_queue: LateQueue = field(default_factory=LateQueue)
    immature: tuple[ImmatureCounts, ImmatureCounts] = field(
        default_factory=lambda: (ImmatureCounts(), ImmatureCounts())
    )
    """Of first pairs, and of corrections. They are in `labels` overall, and in no window yet."""
    timeline: Timeline = field(default_factory=Timeline)
    """The whole model's F1 counts since its first event, for the long chart."""
    alert_state: AlertState = field(default_factory=AlertState)
    first_minute: int | None = None
    last_prediction: float | None = None
    last_label: float | None = None
    events: int = 0
    features: ModelFeatures | None = None
    given: GivenBaselines = field(default_factory=GivenBaselines)
    sample: Sample = field(default_factory=Sample)
    version_counts: VersionCounts = field(default_factory=VersionCounts)
    rollout: Rollout = field(default_factory=Rollout)
    predicting: Activity = field(default_factory=Activity)
    labeling: Activity = field(default_factory=Activity)
    reweighting: Reweighting | None = None

    def attach(self, task: Task, rates: Rates) -> None:
        """To what is not stored with it."""
        self.task = task
        self.length_in_settings = 0
        """Of the embeddings in the baseline file that the settings name."""
        self.alerts = ModelAlerts(rates, self.declared(), self.alert_state)
        self._corrections = NO_COUNTS, NO_COUNTS
        """Those of the last update, and the late ones among them, until `correct` takes them."""
        self.oldest_minute = 0
        """At the last update, a prediction from before this minute was too old."""
        self.revision = 0
        """It rises whenever anything but `alerts` changes, so that a snapshot can be reused."""

    def declared(self) -> ModelContext:
        names, has_file = self.dictionary.names, "" in self.given.origins
        feature_names = self.features.vocabulary.names if self.features else {}
        length = self.given.neighbors.length if self.given.neighbors else self.length_in_settings
        return ModelContext(
            self.task, names.classes, names.slices, has_file, feature_names, embedding_length=length
        )

    def commands(self, now: float) -> Commands:
        self.revision += 1
        self._show_samples()
        return Commands(self.alerts, self.declared(), now)

    def ensure_features(self) -> ModelFeatures:
        if self.features is None:
            self.features = ModelFeatures()
            self.features.counts.set_windows(list(self.traffic.windows), self.traffic.end)
        return self.features

    @property
    def _windowed(self) -> tuple[WindowedCounts, WindowedCounts]:
        return self.traffic, self.labels

    def update(
        self,
        tally: ModelTally | None,
        tick: ClockTick,
        settings: Settings,
        shelf: Shelf | None = None,
    ) -> ModelUpdate:
        """Without a tally, only the time moves."""
        self.revision += 1
        # Sliding first shows which names have left every window, and so can give up their slots.
        self.traffic.slide(tick.traffic.window_end)
        self.labels.slide(tick.labels.window_end)
        news = _NO_NEWS if tally is None else self._encode(tally, settings)
        labeled, corrections = self._count(news, tick, shelf)
        if tally is None:
            self.traffic.merge()
            self.labels.merge()
        else:
            self._note_activity(news, tally.last_label, tick)

        # With alerts off, the queues get only what keeps time and shows which versions serve.
        is_watched = self.task.settings.alerts.enabled
        events = news.traffic.of_whole_model(Measure.EVENTS)
        oldest = self.traffic_queue.note_arrivals(events, tick.traffic, self.traffic.windows)
        self.oldest_minute = oldest
        arrived, too_old = int(events.values.sum()), int(events.values @ (events.minutes < oldest))
        has_versions = len(self.dictionary.names.slices.versions) > 0
        wanted = _for_detectors(news.traffic) if is_watched or has_versions else events
        traffic = self.traffic_queue.release(wanted.where(wanted.minutes >= oldest), tick.traffic)

        pairs = labeled.of_whole_model(Measure.LABELED)
        oldest = self.label_queue.note_arrivals(pairs, tick.labels, self.labels.windows)
        if is_watched:
            # An audit is a correction too, and a judge's F1 is held to the judge's own baseline.
            if not self.task.settings.label_sources:
                late = news.late_corrections
                self._corrections = _for_detectors(corrections), _for_detectors(late)
            self.late_queue.add(_for_detectors(news.late), oldest, self.label_queue)
        wanted = _for_detectors(labeled) if is_watched else pairs
        labels = self.label_queue.release(wanted.where(wanted.minutes >= oldest), tick.labels)

        features = self._update_features(tally, tick, settings.limits)
        is_reweighted = is_watched and self._follow_weights(labels, tick.traffic.window_end)
        until, closed = tick.traffic.closed_before, None
        if (
            len(traffic)
            or len(labels)
            or len(features)
            or self.alerts.has_work_due(until, tick.label_lag)
        ):
            late = self.late_queue.release(self.label_queue) if len(labels) else NO_COUNTS
            closed = ClosedMinutes(
                self.declared(),
                until,
                labels,
                traffic,
                features,
                late,
                tick.label_lag,
                tick.horizon,
            )
            closed = self.rollout.follow(closed)
        self.events += arrived
        if tally and tally.sample:
            self._add_rows(tally.sample)
        self._show_samples()
        return ModelUpdate(
            arrived - too_old, too_old, closed if is_watched else None, news, is_reweighted
        )

    def correct(self, now: float) -> None:
        """Gives the detectors the corrections of the labels that they have judged by now."""
        (corrections, late), self._corrections = self._corrections, (NO_COUNTS, NO_COUNTS)
        if len(corrections):
            self.alerts.changes = self.commands(now).correct_late(corrections, late)
        if len(due := self.alerts.state.feeds[Source.LABELS].take_corrections()):
            hidden = list(self.rollout.not_serving(self.declared()))
            due = due.where(~np.isin(cells.slice_of(due.keys), hidden))
            self.alerts.changes = self.commands(now).correct(due)

    def _follow_weights(self, labels: MinuteCounts, now: float) -> bool:
        """Returns whether it has dropped its baseline, because it has gained or lost weights."""
        if not (self.reweighting and len(labels)):
            return False
        self.reweighting, has_changed = self.reweighting.after(labels)
        if is_dropped := has_changed and "" not in self.given.origins:
            self.alerts.changes = self.commands(now).set_baseline(None, Resolution.SETTINGS)
        return is_dropped

    def _add_rows(self, parts: Iterable[Rows]) -> None:
        if needs_sample(self.task.settings, self.dictionary, has_features=bool(self.features)):
            self.sample = self.sample.with_rows(list(map(self._within_limits, parts)))

    def _show_samples(self) -> None:
        self.alerts.model.sample, self.alerts.model.file_sample = self.sample, self.given.sample

    def settle_sample(self, tally: ModelTally | None, tick: ClockTick) -> None:
        """Once the minutes that have closed have been judged."""
        self.sample = settled(self.sample, tick, is_idle=tally is None)
        self._show_samples()
        if tally and self.task.settings.examples and len(tally.corrections):
            withdraw_examples(self.alerts.incidents, Rows.concat(tally.sample))

    def _within_limits(self, rows: Rows) -> Rows:
        return within_limits(
            rows, self.dictionary, self.features.vocabulary if self.features else None
        )

    def change_rows(self, change: RowsEdit) -> None:
        """Wherever the model has any."""
        self.sample = self.sample.changed(change)
        self.given = replace(self.given, sample=self.given.sample.changed(change))
        self.alerts.incidents.amend(lambda incident: amended(incident, change), [])
        self.alerts.revision += 1

    def drop_ids(self) -> None:
        self.change_rows(Rows.without_ids)
        self.alerts.incidents.amend(Incident.without_ids, self.alerts.incidents.resolved)

    def _note_activity(self, news: EncodedTally, last_label: float | None, tick: ClockTick) -> None:
        predictions = news.traffic.of_whole_model(Measure.EVENTS)
        self.predicting = self.predicting.with_events(predictions.minutes, predictions.values)
        if last_label is not None:
            pairs = news.labeled.of_whole_model(Measure.LABELED)
            # With maturity, pairs have the times of their predictions.
            minutes = (
                np.full(len(pairs), int(last_label // 60)) if tick.label_lag else pairs.minutes
            )
            self.labeling = self.labeling.with_events(minutes, pairs.values)

    def _update_features(
        self, tally: ModelTally | None, tick: ClockTick, limits: Limits
    ) -> MinuteCounts:
        """Returns the minutes that have closed."""
        if self.features is None and not (tally and tally.feature_names):
            return NO_COUNTS
        features, counts = self.ensure_features(), NO_COUNTS
        features.counts.slide(tick.traffic.window_end)
        if tally and len(tally.features):
            names = features.vocabulary.names
            counts = features.vocabulary.encode(tally.features, tally.feature_names, limits)
            new = features.vocabulary.names
            if new is not names and any(new[key] == HIDDEN for key in new.keys() - names.keys()):
                # A feature's first values were sampled before they showed themselves to be ids.
                self.change_rows(self._within_limits)
        features.counts.add(values_only(counts))
        events = counts.where(counts.keys == feature_keys.EVENTS)
        oldest = features.queue.note_arrivals(events, tick.traffic, features.counts.windows)
        return features.queue.release(counts.where(counts.minutes >= oldest), tick.traffic)

    def encode_baseline(self, tally: ModelTally, settings: Settings) -> Counts:
        """Gives codes to a baseline file's names, and counts nothing."""
        has_counts, usage = self.first_minute is not None, self._usage()
        slices, classes, remap = self.dictionary.admit(
            tally, settings, usage, has_counts=has_counts
        )
        if remap:
            self.remap(remap)
        return recode.keyed(tally.traffic, slices.codes, classes.codes).counts()

    def _encode(self, tally: ModelTally, settings: Settings) -> EncodedTally:
        has_counts, usage = self.first_minute is not None, self._usage()
        news = self.dictionary.encode(tally, settings, usage, has_counts=has_counts)
        if news.remap:
            self.remap(news.remap)
        self.last_prediction = latest(self.last_prediction, tally.last_prediction)
        self.last_label = latest(self.last_label, tally.last_label)
        known = [] if self.first_minute is None else [self.first_minute]
        minutes = np.concatenate([tally.traffic.minutes, tally.labeled.minutes, known])
        if len(minutes):
            self.first_minute = earliest_minute(minutes)
        return news

    def _count(
        self, news: EncodedTally, tick: ClockTick, shelf: Shelf | None
    ) -> list[MinuteCounts]:
        """Returns the first pairs, and the corrections, that the detectors are to have now."""
        self.traffic.add(news.traffic)
        labels = [news.labeled, news.corrections]
        if len(news.labeled) or len(news.corrections):
            self.timeline.add(MinuteCounts.concat(labels))
        if tick.label_lag or any(self.immature):
            # Two blocks ahead, which is further than the detectors can be.
            before = (int(tick.labels.window_end // 60) // BLOCK_MINUTES + 2) * BLOCK_MINUTES
            for kind, (counts, immature) in enumerate(zip(labels, self.immature, strict=True)):
                is_early = counts.minutes >= before
                place = shelf and shelf._replace(prefix=b"%s%d:" % (shelf.prefix, kind))
                due = immature.release(counts.where(is_early), before, self.dictionary, place)
                self.labels.defer(counts.where(is_early), due)
                labels[kind] = MinuteCounts.concat([counts.where(~is_early), due])
        self.labels.add(counts := MinuteCounts.concat(labels))
        versions = self.dictionary.names.slices.versions
        if len(counts) and len(versions) == 1:
            self.version_counts.note_only_version(int(versions[0]), int(counts.minutes.min()))
        elif len(counts) and len(versions):
            mature_before = tick.labels.window_end // 60 + 1 if tick.label_lag else math.inf
            self.version_counts.add(counts, versions, mature_before)
        return labels

    def put_back(self, now: float, traffic_end: float, label_end: float) -> None:
        """Nothing may go on waiting for a time that only a wrong clock had reached."""
        self.revision += 1
        parts = [
            (self.traffic, self.traffic_queue, traffic_end),
            (self.labels, self.label_queue, label_end),
        ]
        if self.features:
            parts.append((self.features.counts, self.features.queue, traffic_end))
        for counts, queue, end in parts:
            counts.put_back(end)
            queue.put_back(int(end // 60))
        self.last_prediction = self.last_prediction and min(self.last_prediction, now)
        self.last_label = self.last_label and min(self.last_label, now)
        self.predicting, self.labeling = self.predicting.until(now), self.labeling.until(now)

    def shown_at(self, time: float, *, trails: bool) -> "Model":
        """A copy for a snapshot, whose windows have slid on."""
        lead = time - self.traffic.end
        # Labels that trail are not complete until the time is certain, so none comes in.
        labels = self.labels.slid(self.labels.end + lead, takes_future=not trails)
        features = self.features and replace(self.features, counts=self.features.counts.slid(time))
        shown = copy(self)
        shown.traffic, shown.labels, shown.features = self.traffic.slid(time), labels, features
        return shown

    def sweep(self) -> None:
        """Moves a flood of stray classes or versions to `(other)`, once it has left the windows."""
        names, usage = self.dictionary.names, self._usage()
        classes = versions = no_ints()
        if len(names.classes) > FLOOD:
            for _, strays in id_like_classes(usage.overall, names.classes):
                idle = usage.of_classes().idle(strays)
                if has_ebbed(len(strays), len(idle)):
                    classes = np.union1d(classes, idle)
        if len(codes := np.array(names.values(VERSION), np.int64)) >= FLOOD:
            of_slices = usage.of_slices()
            strays = codes[of_slices.events[codes] <= 1]
            if has_ebbed(len(strays), len(idle := of_slices.idle(strays))):
                versions = idle
        if len(classes) or len(versions):
            self.remap(self.dictionary.sweep(classes, versions))
            self.change_rows(self._within_limits)

    def remap(self, remap: Remap, why: Resolution = Resolution.RECOVERED) -> None:
        self.revision += 1
        for holder in self._windowed:
            holder.remap(remap)
        for queue in (self.traffic_queue, self.label_queue):
            queue.waiting.remap(remap)
        self.late_queue.remap(remap)
        for immature in self.immature:
            immature.remap(remap)
        moves = remap.without_new_missing()
        self.version_counts.remap(moves)
        self.rollout.remap(moves)
        self.timeline.remap(moves)
        if len(remap.slices.freed) or len(remap.classes.freed) or remap.drops_scores:
            self.alerts.forget(moves, self.declared(), self.traffic.end, why)
        self.given = replace(self.given, counts=moves.counts(self.given.counts))

    def is_idle(self) -> bool:
        """Whether it has had events, and no window, queue or incident holds anything of them."""
        is_live = any(self.immature) or any(len(part) for part in self._usage().live_counts())
        return self.first_minute is not None and not is_live and not self.alerts.incidents.open

    def _usage(self) -> ModelUsage:
        queues = self.traffic_queue, self.label_queue
        return ModelUsage(
            self.dictionary.names,
            self._windowed,
            queues,
            self.alerts,
            self.given.counts,
            self.task.named_classes,
        )


def _for_detectors(counts: MinuteCounts) -> MinuteCounts:
    return counts.where(cells.is_for_alerts(counts.keys))
