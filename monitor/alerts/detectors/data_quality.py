"""Input features that go missing, stick, change scale or gain unseen categories.

Each feature's block of events is held to that feature's `Record`. A broken feature fires until it
has been calm for a while, and learns nothing meanwhile. Every spell in which a feature was broken,
or further from its usual values than ever before, is noted as an episode of its model.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor import feature_keys
from monitor.alerts import tuning
from monitor.alerts.detector import Detector, FileBaseline, Reading
from monitor.alerts.explanation import Explanation
from monitor.alerts.features.changes import describe
from monitor.alerts.features.episodes import EMBEDDING, Episode
from monitor.alerts.features.record import Block, Problem, Record
from monitor.alerts.features.usual import Feature, FeatureRecords
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.learned import Learned
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.feature_keys import FEATURE_SHIFT

_BLOCKS = Reading(Source.FEATURES, Pace(tuning.BLOCK_EVENTS, tuning.BLOCK_MINUTES), has_slices=True)


@dataclass
class DataQuality(Detector):
    name = "data_quality"

    records: FeatureRecords = field(default_factory=FeatureRecords)
    steady_since: int = 0
    """No block since this minute has been further from the usual values than those before it."""
    last_block: int = 0
    """Its first minute."""

    def reading(self, model: WatchedModel) -> Reading:
        return _BLOCKS

    def update(self, step: Step, model: WatchedModel) -> None:
        block = step.by_minute
        # The settings may have dropped a feature while the block was being gathered.
        codes = feature_keys.feature_of(block.keys)
        if lost := set(codes.tolist()) - self.records.features.keys() - {0}:
            lost -= _named(model)
        counts, blocks = self.records.measure(
            block.where(~np.isin(codes, list(lost))) if lost else block
        )
        features, self.last_block = self.records.features, step.first_minute
        if any(shown.distance > features[code].record.distance for code, shown in blocks.items()):
            self.steady_since = step.minute + 1
        for code, shown in blocks.items():
            self._judge(code, shown, counts, step, model)
            if features[code].is_broken:
                features[code].record.drop_long_block()
        healthy = {code: shown for code, shown in blocks.items() if not features[code].is_broken}
        self.records.learn(counts, healthy, is_trusted=False)
        for record in (features[code].record for code in healthy):
            record.is_settled |= record.is_warm and step.minute - record.first_minute >= tuning.WEEK

    def _judge(
        self, code: int, block: Block, counts: Counts, step: Step, model: WatchedModel
    ) -> None:
        def note(problem: Problem, *, goes_on: bool) -> None:
            episodes = model.episodes
            episode, episodes.has_changed = episodes.latest_of(code) if goes_on else None, True
            if episode and episode.latest > episode.noticed:
                episode.latest = step.minute
                return
            usual, now = self.records.histograms(counts, np.array([code]))
            change = describe(problem, block, record, usual, now, model.context.feature_names)
            if episode:
                # The change began somewhere inside its first block, so the second tells it better.
                episode.latest, episode.change = step.minute, change
            else:
                times = step.first_minute, step.minute, step.minute
                episodes.spells.append(Episode(code, *times, block.distance, change))

        feature = self.records.features[code]
        record = feature.record
        if problem := record.problem(block, step.minute):
            note(problem, goes_on=feature.is_broken)
            feature.is_broken, feature.calm_events, feature.calm_blocks = True, 0, 0
        elif feature.is_broken and block.missing < 1:
            feature.calm_events += block.events
            feature.calm_blocks += 1
            feature.is_broken = (
                feature.calm_events < tuning.CALM_EVENTS or feature.calm_blocks < tuning.CALM_BLOCKS
            )
        has_moved = not feature.is_broken and record.distance > 0 and record.has_moved(block)
        if has_moved:
            note(Problem.MOVED, goes_on=feature.has_moved)
        feature.has_moved = has_moved

    def firing(self, model: WatchedModel) -> list[Alert]:
        broken = (code for code, feature in self.records.features.items() if feature.is_broken)
        return [Alert(Kind.DATA_QUALITY, WHOLE, str(code)) for code in broken]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        """Its incident says the rest, since it is given the episodes."""
        return Explanation(model.episodes.latest_of(int(alert.name)).onset)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self.records.features[int(alert.name)].is_broken = False

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        """The feature is learned afresh, as a new one would be."""
        episode, records = model.episodes.latest_of(code := int(alert.name)), self.records
        records.features[code] = Feature(Record(episode.latest))
        records.usual = records.usual.where(feature_keys.feature_of(records.usual.keys) != code)
        return [BaselineChange(f"record of {episode.change.feature}", episode.change.before, None)]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        if file is None:
            self.records = FeatureRecords()
        elif file.features:
            self.records = file.features.copy()

    def adapt(self, model: WatchedModel) -> None:
        """The features that are left keep their records, and stay broken if they are."""
        if not self.records.features.keys() <= (named := _named(model)):
            self.records.keep_only(named)
            model.episodes.spells = [
                spell for spell in model.episodes.spells if spell.feature in {*named, EMBEDDING}
            ]

    def show(self, learned: Learned, model: WatchedModel) -> None:
        learned.features = self.records.shown()
        learned.steady_from = range(self.steady_since, self.last_block + 1)


def _named(model: WatchedModel) -> set[int]:
    return {key >> FEATURE_SHIFT for key in model.context.feature_names}
