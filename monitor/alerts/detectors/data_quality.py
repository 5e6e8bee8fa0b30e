"""Input features that go missing, stick, change scale or gain unseen categories.

Minutes are gathered into blocks, and each feature's block is held to that feature's `Record`. A
broken feature fires until it has been calm for a while, and learns nothing meanwhile. Every spell
in which a feature was broken, or further from its usual values than ever before, is remembered as
an `Episode`, so that other incidents can name what changed at their onset. `usual` is replaced and
never changed, so a snapshot can share it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from monitor import feature_keys
from monitor.alerts import tuning
from monitor.alerts.batch import MinuteBatch, ModelContext
from monitor.alerts.detector import BaselineChange, Detector
from monitor.alerts.features.changes import FeatureChange, describe, unseen_cells
from monitor.alerts.features.record import NO_RUN, Block, Problem, Record, Run
from monitor.alerts.features.runs import Runs, runs_in
from monitor.alerts.features.watch import Episode, Watch
from monitor.alerts.incidents import Alert, Description, Incident, Kind
from monitor.arrays import Ints
from monitor.counts.features import Histograms, distance, events_in, negligible_sizes, values_only
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.stored.features import StoredDataQuality

_EPISODES_KEPT, _MOVES_LISTED = 200, 3


class UsualFeatures(NamedTuple):
    """What the features' values were while they were learned."""

    counts: Counts
    events: Mapping[int, int]
    """By feature, for those that have learned enough to be compared with."""

    def histograms(self, features: Ints) -> Histograms:
        events = np.array([self.events.get(own, 0) for own in features.tolist()], np.int64)
        return Histograms(self.counts, features, events)


@dataclass
class DataQuality(Detector):
    name = "data_quality"
    stored_as = StoredDataQuality
    needs_labels = False
    needs_features = True
    explained_by_f1 = False
    why_not_accepted = None

    watches: dict[int, Watch] = field(default_factory=dict)
    """In order of feature."""
    usual: Counts = field(default_factory=Counts)
    block: Counts = field(default_factory=Counts)
    block_start: int = 0
    block_minutes: int = 0
    episodes: list[Episode] = field(default_factory=list)
    only_learns: bool = False
    """While it reads a baseline file."""

    @property
    def usual_features(self) -> UsualFeatures:
        records = ((feature, own.record) for feature, own in self.watches.items())
        return UsualFeatures(self.usual, {f: own.events for f, own in records if own.is_warm})

    def update(self, batch: MinuteBatch, model: ModelContext) -> Iterator[int]:
        self._add_features(batch)
        features, watches = np.array(list(self.watches), np.int64), self.watches.values()
        lengths, fingerprints = np.array([own.run for own in watches], np.int64).reshape(-1, 2).T
        runs = runs_in(batch, features, fingerprints, lengths)
        is_events = batch.counts.keys == feature_keys.EVENTS
        events = np.bincount(batch.step_of_count, batch.counts.values * is_events, len(batch))
        events_before, start = np.r_[0, events.cumsum()], 0
        while start < len(batch):
            wanted = events_before[start] + tuning.BLOCK_EVENTS - events_in(self.block)
            end = max(
                int(events_before.searchsorted(wanted)),
                start + 1,
                start + tuning.BLOCK_MINUTES - self.block_minutes,
            )
            stop = min(end, len(batch))
            if not self.block_minutes:
                self.block_start = int(batch.minutes[start])
            self.block += values_only(batch.counts[batch.span(start, stop)]).counts()
            self.block_minutes += stop - start
            self._follow_runs(runs, start, stop)
            start = stop
            if end == stop and self._end_block(features, int(batch.minutes[stop - 1]), model):
                yield int(batch.minutes[stop - 1])

    def _follow_runs(self, runs: Runs, start: int, stop: int) -> None:
        longest = start + runs.ended[start:stop].argmax(axis=0), np.arange(len(self.watches))
        latest = map(Run, runs.length[stop - 1].tolist(), runs.fingerprint[stop - 1].tolist())
        ended = map(Run, runs.ended[longest].tolist(), runs.ended_fingerprint[longest].tolist())
        for watch, run, over in zip(self.watches.values(), latest, ended, strict=True):
            watch.run = run
            if over.length > watch.ended_run.length:
                watch.ended_run = over

    def _add_features(self, batch: MinuteBatch) -> None:
        found, firsts = np.unique(feature_keys.feature_of(batch.counts.keys), return_index=True)
        for feature, minute in zip(
            found.tolist(), batch.counts.minutes[firsts].tolist(), strict=True
        ):
            if feature in self.watches:
                # Time goes back when history is filled in after a few test events.
                record = self.watches[feature].record
                record.first_minute = min(record.first_minute, minute)
            elif feature:
                self.watches[feature] = Watch(Record(minute))
        self.watches = dict(sorted(self.watches.items()))

    def _end_block(self, features: Ints, minute: int, model: ModelContext) -> bool:
        """Returns whether a feature has broken or recovered."""
        watches, changed, learning = self.watches, False, []
        cold = [feature for feature, own in watches.items() if not own.record.is_warm]
        events = np.array([own.record.events for own in watches.values()], np.int64)
        blocks = _blocks(
            Histograms(self.usual, features, events), Histograms(self.block, features), watches
        )
        for (feature, watch), block in zip(watches.items(), blocks, strict=True):
            record, was_broken = watch.record, watch.is_broken
            if minute < record.first_minute:
                continue
            self._judge(feature, block, minute, model)
            changed |= watch.is_broken != was_broken
            watch.ended_run = NO_RUN
            if watch.is_broken:
                record.drop_long_block()
                continue
            # It may hold the start of a break, which must not become one of the usual values.
            is_suspect = block.unseen > record.unseen or block.missing > record.missing
            is_learned = self.only_learns or not record.is_warm or not is_suspect
            record.learn(block, is_trusted=self.only_learns)
            if not record.is_settled and is_learned:
                learning.append(feature)
                record.events += block.events
                is_old = minute - record.first_minute >= tuning.WEEK and not self.only_learns
                record.is_settled = is_old and record.is_warm
        if learning:
            self.usual += self.block.where(
                np.isin(feature_keys.feature_of(self.block.keys), learning)
            )
        if cold:
            self._expect_unseen(np.array(cold))
        self.block, self.block_minutes = Counts(), 0
        return changed

    def _expect_unseen(self, features: Ints) -> None:
        """After Good and Turing: categories seen once say how much of a tail is still to come."""
        usual = Histograms(self.usual, features)
        is_rare = (usual.kinds == feature_keys.Kind.CATEGORY) & (usual.values == 1)
        rare = usual.total(usual.values * (is_rare | (usual.kinds == feature_keys.Kind.OTHER)))
        for feature, count in zip(features.tolist(), rare.tolist(), strict=True):
            record = self.watches[feature].record
            record.unseen = record.long_unseen = count / max(record.events, 1)

    def _judge(self, feature: int, block: Block, minute: int, model: ModelContext) -> None:
        watch = self.watches[feature]
        if self.only_learns:
            # A file is healthy by definition, however far its blocks are from each other.
            if watch.record.is_warm:
                watch.record.distance = max(watch.record.distance, block.distance)
            return
        problem = watch.record.problem(block, minute)
        if problem:
            self._note(feature, problem, block, minute, model, goes_on=watch.is_broken)
            watch.is_broken, watch.calm_events, watch.calm_blocks = True, 0, 0
        elif watch.is_broken and block.missing < 1:
            watch.calm_events += block.events
            watch.calm_blocks += 1
            watch.is_broken = (
                watch.calm_events < tuning.CALM_EVENTS or watch.calm_blocks < tuning.CALM_BLOCKS
            )
        has_moved = (
            not watch.is_broken and watch.record.distance > 0 and watch.record.has_moved(block)
        )
        if has_moved:
            self._note(feature, Problem.MOVED, block, minute, model, goes_on=watch.has_moved)
        watch.has_moved = has_moved

    def _note(
        self,
        feature: int,
        problem: Problem,
        block: Block,
        minute: int,
        model: ModelContext,
        *,
        goes_on: bool,
    ) -> None:
        episode = self._episode(feature) if goes_on else None
        if episode and episode.latest > episode.noticed:
            episode.latest = minute
            return
        only, record = np.array([feature]), self.watches[feature].record
        usual, now = (
            Histograms(self.usual, only, np.array([record.events])),
            Histograms(self.block, only),
        )
        change = describe(problem, block, record, usual, now, model.feature_names)
        if episode:
            # The change began somewhere inside its first block, so the second tells it better.
            episode.latest, episode.change = minute, change
        else:
            self.episodes.append(
                Episode(feature, self.block_start, minute, minute, block.distance, change)
            )

    def _episode(self, feature: int) -> Episode:
        return next(own for own in reversed(self.episodes) if own.feature == feature)

    def changes_behind(self, incident: Incident) -> list[FeatureChange]:
        """A ticket's broken features. For any other incident, what broke or moved at its onset."""
        opened = incident.opened // 60
        if incident.kind == Kind.DATA_QUALITY:
            end = math.inf if incident.resolved is None else incident.resolved // 60
            return [
                e.change for e in self.episodes if e.is_break and opened <= e.noticed + 1 <= end
            ]
        # A block can take longer to fill than a page does to open.
        noticed_by = opened + max(opened - incident.onset, tuning.NOTICED_WITHIN)
        found = [e for e in self.episodes if e.latest >= incident.onset and e.noticed <= noticed_by]
        moves = [
            own for own in found if not own.is_break and own.onset > incident.onset - tuning.WEEK
        ]
        moves.sort(key=lambda own: -own.distance)
        return [own.change for own in [*(e for e in found if e.is_break), *moves[:_MOVES_LISTED]]]

    def drop_old_episodes(self) -> None:
        if len(self.episodes) > _EPISODES_KEPT + 2 * len(self.watches):
            latest = {own.feature: own for own in self.episodes}
            older = self.episodes[:-_EPISODES_KEPT]
            kept = [own for own in older if latest[own.feature] is own]
            self.episodes = kept + self.episodes[-_EPISODES_KEPT:]

    def firing(self, model: ModelContext) -> list[Alert]:
        broken = (feature for feature, own in self.watches.items() if own.is_broken)
        return [Alert(Kind.DATA_QUALITY, WHOLE, str(feature)) for feature in broken]

    def describe(self, alert: Alert, model: ModelContext) -> Description:
        episode = self._episode(int(alert.name))
        return Description(episode.onset, f"{episode.change.text}.")

    def reset(self, alert: Alert, model: ModelContext) -> None:
        self.watches[int(alert.name)].is_broken = False

    def accept(self, alert: Alert, model: ModelContext) -> list[BaselineChange]:
        """The feature is learned afresh, as a new one would be."""
        episode = self._episode(feature := int(alert.name))
        self.watches[feature] = Watch(Record(episode.latest))
        self.usual = self.usual.where(feature_keys.feature_of(self.usual.keys) != feature)
        return [BaselineChange(f"record of {episode.change.feature}", episode.change.before, None)]

    def drop(self, features: list[int]) -> None:
        """The others keep their records, and stay broken if they are."""
        self.watches = {key: watch for key, watch in self.watches.items() if key not in features}
        self.episodes = [episode for episode in self.episodes if episode.feature not in features]
        self.usual, self.block = (
            counts.where(~np.isin(feature_keys.feature_of(counts.keys), features))
            for counts in (self.usual, self.block)
        )

    def forget_baseline(self) -> None:
        self.watches, self.usual, self.block, self.block_minutes = {}, Counts(), Counts(), 0

    def take_records(self, learned: "DataQuality") -> None:
        """From one that has read a baseline file."""
        self.forget_baseline()
        self.usual = learned.usual
        self.watches = {
            feature: Watch(replace(own.record)) for feature, own in learned.watches.items()
        }

    def agrees_with(self, learned: "DataQuality") -> bool:
        """Whether the records that it still has from a baseline file may be from that one."""
        taken = [
            feature for feature, watch in self.watches.items() if not watch.record.first_minute
        ]
        if not learned.watches.keys() >= set(taken):
            return False
        # The others have gone on learning.
        settled = [feature for feature in taken if learned.watches[feature].record.is_settled]
        ours, theirs = (
            usual.where(np.isin(feature_keys.feature_of(usual.keys), settled))
            for usual in (self.usual, learned.usual)
        )
        return np.array_equal(ours.keys, theirs.keys) and np.array_equal(ours.values, theirs.values)

    def settle(self, model: ModelContext, *, is_in_order: bool) -> None:
        """At the end of a baseline file. Rows in no order hide how far a feature swings in time."""
        features = np.array(list(self.watches), np.int64)
        if 2 * events_in(self.block) >= tuning.BLOCK_EVENTS:
            self._end_block(features, np.iinfo(np.int32).max, model)
        usual = Histograms(self.usual, features)
        is_few = usual.total(np.ones_like(usual.values)) <= tuning.CALENDAR_VALUES
        tail = np.where(is_few, 1e-9, tuning.UNORDERED_TAIL)
        columns = is_few, usual.magnitude(tail), usual.magnitude(1 - tail)
        rows = zip(self.watches.values(), *map(np.ndarray.tolist, columns), strict=True)
        for watch, may_be_calendar, low, high in rows:
            record = watch.record
            record.is_settled = record.is_warm
            record.learn_run(watch.run)
            record.drop_long_block()
            if (may_be_calendar or not is_in_order) and record.lowest <= record.highest:
                record.lowest = min(record.lowest, math.log(low))
                record.highest = max(record.highest, math.log(high))
            record.is_unordered = not is_in_order
            record.varied_in_file = record.varies
            if may_be_calendar:
                record.varying_blocks = 0
            record.first_minute = 0

    def dump(self) -> StoredDataQuality:
        return StoredDataQuality(
            watches={feature: own.dump() for feature, own in self.watches.items()},
            usual=self.usual.dump(),
            block=self.block.dump(),
            block_start=self.block_start,
            block_minutes=self.block_minutes,
            episodes=[own.dump() for own in self.episodes],
        )

    @classmethod
    def load(cls, stored: StoredDataQuality) -> Self:
        watches = {feature: Watch.load(own) for feature, own in stored.watches.items()}
        episodes = list(map(Episode.load, stored.episodes))
        usual, block = Counts.load(stored.usual), Counts.load(stored.block)
        return cls(watches, usual, block, stored.block_start, stored.block_minutes, episodes)


def _blocks(usual: Histograms, now: Histograms, watches: Mapping[int, Watch]) -> Iterator[Block]:
    negligible = negligible_sizes(usual, now)
    # Records that were learned from such sizes go on being compared with them.
    lowest = np.exp([watch.record.lowest for watch in watches.values()])
    negligible[lowest < negligible] = 0
    not_zero = now.not_zero()
    usual, now = usual.zeroed(negligible), now.zeroed(negligible)
    has_scale = now.not_zero() >= tuning.FEWEST_MAGNITUDES
    turn = np.abs(now.negative_share() - usual.negative_share())
    had_one_sign = np.abs(usual.negative_share() - 0.5) >= 0.5 - tuning.UNSEEN_SIGN
    doubt = np.minimum(tuning.MAGNITUDE_Z / 2 / np.sqrt(np.maximum(now.not_zero(), 1)), 0.49)
    columns = (
        not_zero - now.not_zero(),
        now.missing_share(),
        now.total(now.values * unseen_cells(usual, now)) / now.events,
        *(
            np.where(has_scale, np.log(now.magnitude(quantile)), np.nan)
            for quantile in (0.5 - doubt, 0.5, 0.5 + doubt)
        ),
        np.nan_to_num(distance(usual, now)),
        has_scale & had_one_sign & (turn >= tuning.FLIPPED_SHARE),
        usual.missing_share(),
        2 * usual.not_zero() < usual.numbers(),
    )
    rows = zip(watches.values(), now.events.tolist(), *map(np.ndarray.tolist, columns), strict=True)
    for watch, events, zeroed, missing, unseen, low, median, high, *rest in rows:
        run, ended = (
            Run(run.length, feature_keys.ZERO_FINGERPRINT)
            if 0 < min(run.length, events) <= zeroed
            else run
            for run in (watch.run, watch.ended_run)
        )
        yield Block(events, missing, unseen, median, (low, high), run, ended, *rest)
