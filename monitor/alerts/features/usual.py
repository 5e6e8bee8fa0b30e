"""What is usual for a model's input features, as production or a baseline file has shown it.

It is learned a block of events at a time. `usual` is replaced and never changed, so a snapshot can
share it.
"""

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from monitor import feature_keys
from monitor.alerts import tuning
from monitor.alerts.features.changes import unseen_cells
from monitor.alerts.features.record import NO_RUN, Block, Record, Run
from monitor.alerts.features.runs import runs_in
from monitor.arrays import Ints
from monitor.counts.features import Histograms, distance, events_in, negligible_sizes, values_only
from monitor.counts.sparse import Counts, MinuteCounts


@dataclass
class Feature:
    record: Record
    run: Run = NO_RUN
    is_broken: bool = False
    has_moved: bool = False
    calm_events: int = 0
    calm_blocks: int = 0


@dataclass(frozen=True)
class UsualFeatures:
    """What the features' values were while they were learned."""

    counts: Counts = field(default_factory=Counts)
    events: Mapping[int, int] = field(default_factory=dict)
    """By feature, for those that have learned enough to be compared with."""
    since: Mapping[int, int] = field(default_factory=dict)
    """By feature, the first minute that they were learned from, or 0 if they are a file's."""

    def histograms(self, features: Ints) -> Histograms:
        events = np.array([self.events.get(feature, 0) for feature in features.tolist()], np.int64)
        return Histograms(self.counts, features, events)

    def may_be_from(self, file: "FeatureRecords") -> bool:
        """Whether those that are still a baseline file's may be that file's."""
        taken = [feature for feature, minute in self.since.items() if not minute]
        if not file.features.keys() >= set(taken):
            return False
        # The others have gone on learning.
        settled = [feature for feature in taken if file.features[feature].record.is_settled]
        ours, theirs = (_of_features(usual, settled) for usual in (self.counts, file.usual))
        return np.array_equal(ours.keys, theirs.keys) and np.array_equal(ours.values, theirs.values)


@dataclass
class FeatureRecords:
    features: dict[int, Feature] = field(default_factory=dict)
    """In order."""
    usual: Counts = field(default_factory=Counts)

    def shown(self) -> UsualFeatures:
        records = {code: feature.record for code, feature in self.features.items()}
        events = {code: record.events for code, record in records.items() if record.is_warm}
        return UsualFeatures(
            self.usual, events, {code: r.first_minute for code, r in records.items()}
        )

    def copy(self) -> "FeatureRecords":
        features = {code: Feature(replace(kept.record)) for code, kept in self.features.items()}
        return FeatureRecords(features, self.usual)

    def keep_only(self, codes: Container[int]) -> None:
        self.features = {code: kept for code, kept in self.features.items() if code in codes}
        self.usual = _of_features(self.usual, [0, *self.features])

    def histograms(self, counts: Counts, codes: Ints) -> tuple[Histograms, Histograms]:
        """The usual ones, and those of these counts."""
        events = np.array([self.features[code].record.events for code in codes.tolist()], np.int64)
        return Histograms(self.usual, codes, events), Histograms(counts, codes)

    def measure(self, block: MinuteCounts) -> tuple[Counts, dict[int, Block]]:
        """A block's values, and what each feature showed in it. It must be in order of minute."""
        found, firsts = np.unique(feature_keys.feature_of(block.keys), return_index=True)
        for code, minute in zip(found.tolist(), block.minutes[firsts].tolist(), strict=True):
            if code in self.features:
                # Time goes back when history is filled in after a few test events.
                record = self.features[code].record
                record.first_minute = min(record.first_minute, minute)
            elif code:
                self.features = dict(
                    sorted((self.features | {code: Feature(Record(minute))}).items())
                )
        codes = np.array(list(self.features), np.int64)
        ended, counts = self._follow_runs(block, codes), values_only(block).counts()
        blocks = _blocks(*self.histograms(counts, codes), self.features, ended)
        return counts, dict(zip(self.features, blocks, strict=True))

    def _follow_runs(self, block: MinuteCounts, codes: Ints) -> list[Run]:
        """Returns each feature's longest run that has ended."""
        going_on = [feature.run for feature in self.features.values()]
        lengths, fingerprints = np.array(going_on, np.int64).reshape(-1, 2).T
        runs = runs_in(block, codes, fingerprints, lengths)
        latest = map(Run, runs.length[-1].tolist(), runs.fingerprint[-1].tolist())
        for feature, run in zip(self.features.values(), latest, strict=True):
            feature.run = run
        longest = runs.ended.argmax(axis=0), np.arange(len(codes))
        ended = map(Run, runs.ended[longest].tolist(), runs.ended_fingerprint[longest].tolist())
        return [run if run.length else NO_RUN for run in ended]

    def learn(self, counts: Counts, blocks: Mapping[int, Block], *, is_trusted: bool) -> None:
        """From the features that have a block here. A baseline file is trusted to be healthy."""
        cold = [code for code, feature in self.features.items() if not feature.record.is_warm]
        learning = []
        for code, block in blocks.items():
            record = self.features[code].record
            if is_trusted and record.is_warm:
                record.distance = max(record.distance, block.distance)
            # It may hold the start of a break, which must not become one of the usual values.
            is_suspect = block.unseen > record.unseen or block.missing > record.missing
            is_learned = is_trusted or not record.is_warm or not is_suspect
            record.learn(block, is_trusted=is_trusted)
            if not record.is_settled and is_learned:
                learning.append(code)
                record.events += block.events
        if learning:
            self.usual += _of_features(counts, learning)
        if cold:
            self._expect_unseen(np.array(cold))

    def _expect_unseen(self, features: Ints) -> None:
        """After Good and Turing: categories seen once say how much of a tail is still to come."""
        usual = Histograms(self.usual, features)
        is_rare = (usual.kinds == feature_keys.Kind.CATEGORY) & (usual.values == 1)
        rare = usual.total(usual.values * (is_rare | (usual.kinds == feature_keys.Kind.OTHER)))
        for feature, count in zip(features.tolist(), rare.tolist(), strict=True):
            record = self.features[feature].record
            record.unseen = record.long_unseen = count / max(record.events, 1)

    def settle(self, *, is_in_order: bool) -> None:
        """At the end of a baseline file. Rows in no order hide how far a feature swings in time."""
        usual = Histograms(self.usual, np.array(list(self.features), np.int64))
        is_few = usual.total(np.ones_like(usual.values)) <= tuning.CALENDAR_VALUES
        tail = np.where(is_few, 1e-9, tuning.UNORDERED_TAIL)
        columns = is_few, usual.magnitude(tail), usual.magnitude(1 - tail)
        rows = zip(self.features.values(), *map(np.ndarray.tolist, columns), strict=True)
        for feature, may_be_calendar, low, high in rows:
            record = feature.record
            record.is_settled = record.is_warm
            record.learn_run(feature.run)
            record.drop_long_block()
            if (may_be_calendar or not is_in_order) and record.lowest <= record.highest:
                record.lowest = min(record.lowest, math.log(low))
                record.highest = max(record.highest, math.log(high))
            record.is_unordered = not is_in_order
            record.varied_in_file = record.varies
            if may_be_calendar:
                record.varying_blocks = 0
            record.first_minute = 0


class FileFeatures:
    """Learns the features of a baseline file, in blocks of its rows."""

    def __init__(self) -> None:
        self._learned, self._rest = FeatureRecords(), MinuteCounts()

    def add(self, by_row: MinuteCounts) -> None:
        """In place of a minute, each count has the number of its row."""
        counts = MinuteCounts.concat([self._rest, by_row[by_row.minutes.argsort(kind="stable")]])
        for _, self._rest in counts.split_by(counts.minutes // tuning.BLOCK_EVENTS):
            if self._rest.minutes[-1] % tuning.BLOCK_EVENTS == tuning.BLOCK_EVENTS - 1:
                self._learned.learn(*self._learned.measure(self._rest), is_trusted=True)
                self._rest = MinuteCounts()

    def records(self, *, is_in_order: bool) -> FeatureRecords:
        """It is asked once, at the end of the file."""
        if len(self._rest):
            counts, blocks = self._learned.measure(self._rest)
            if 2 * events_in(counts) >= tuning.BLOCK_EVENTS:
                self._learned.learn(counts, blocks, is_trusted=True)
        self._learned.settle(is_in_order=is_in_order)
        return self._learned


def _of_features(counts: Counts, codes: list[int]) -> Counts:
    return counts.where(np.isin(feature_keys.feature_of(counts.keys), codes))


def _blocks(
    usual: Histograms, now: Histograms, features: Mapping[int, Feature], ended: list[Run]
) -> Iterator[Block]:
    negligible = negligible_sizes(usual, now)
    # Records that were learned from such sizes go on being compared with them.
    lowest = np.exp([feature.record.lowest for feature in features.values()])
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
    lists = map(np.ndarray.tolist, (now.events, *columns))
    for feature, ended_run, *figures in zip(features.values(), ended, *lists, strict=True):
        events, zeroed, missing, unseen, low, median, high, *rest = figures
        going_on, over = (
            Run(run.length, feature_keys.ZERO_FINGERPRINT)
            if 0 < min(run.length, events) <= zeroed
            else run
            for run in (feature.run, ended_run)
        )
        yield Block(events, missing, unseen, median, (low, high), going_on, over, *rest)
