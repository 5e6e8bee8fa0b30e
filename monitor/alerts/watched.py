"""What a detector is told of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from msgspec.structs import replace

from monitor.alerts import tuning
from monitor.alerts.blame import Circumstances
from monitor.alerts.context import Census, ModelContext
from monitor.alerts.explain import estimated_fall, explain
from monitor.alerts.explanation import Explanation, F1Change, LateLabels, Move
from monitor.alerts.features.episodes import Episodes
from monitor.alerts.feed import Feed
from monitor.alerts.incidents import Resolution
from monitor.alerts.late.timing import LabelTiming
from monitor.alerts.learned import Learned
from monitor.alerts.rates.tables import Rates
from monitor.alerts.steps import Source
from monitor.counts.sample import Sample
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import Slice
from monitor.scores.estimate import Calibration
from monitor.settings import AlertSettings
from monitor.tasks.base import Task

if TYPE_CHECKING:
    from monitor.alerts.detector import Detector
    from monitor.alerts.detectors.calibration import LatestScores
    from monitor.alerts.detectors.f1_drop import F1Drop
    from monitor.alerts.moves import BaselineMove

DetectorT = TypeVar("DetectorT", bound="Detector")


@dataclass
class WatchedModel:
    """It shows nothing later than the minute that is being judged."""

    context: ModelContext
    rates: Rates
    """The whole fleet's."""
    feeds: dict[Source, Feed]
    census: Census
    episodes: Episodes
    timing: LabelTiming
    detectors: Mapping[str, Any]
    is_paging: bool = False
    """Whether it has a page open, other than of slices that get no labels any more."""
    tick: int | None = None
    """The minute that is being judged, or None for a command between minutes."""
    label_lag: int = 0
    """A minute of labels is judged so many ticks after the same minute of traffic."""
    command_time: float = 0.0
    ending: Resolution | None = None
    """Why alerts end in this tick, where one detector has ended another's."""
    sample: Sample = field(default_factory=Sample)
    """It may have later rows, so it is read only up to `time`."""
    file_sample: Sample = field(default_factory=Sample)
    untold_moves: list["BaselineMove"] = field(default_factory=list)

    @property
    def time(self) -> float:
        """In seconds: the end of the tick, or else the time of the command."""
        return self.command_time if self.tick is None else (self.tick + 1) * 60

    @property
    def task(self) -> Task:
        return self.context.task

    @property
    def settings(self) -> AlertSettings:
        return self.context.settings

    @property
    def classes(self) -> Sequence[str]:
        return self.context.classes

    @property
    def slices(self) -> Sequence[Slice]:
        return self.context.slices

    def lag(self, source: Source) -> int:
        return self.label_lag if source == Source.LABELS else 0

    def next_minute(self, source: Source) -> int:
        """The first of that source that has not been judged."""
        if self.tick is None:
            return self.feeds[source].last_step + 1
        return self.tick + 1 - self.lag(source)

    def since(self, source: Source, onset: int) -> MinuteCounts:
        """They reach back to any `suspicious_since`, and labels to any open incident's onset."""
        feed = self.feeds[source]
        if self.tick is None:
            # A command can go by the minutes of the next step too.
            return feed.recent.with_more(feed.gatherer.all_held()).since(onset)
        return feed.recent.since(onset, self.next_minute(source))

    def detector(self, kind: type[DetectorT]) -> DetectorT:
        return cast(DetectorT, self.detectors[kind.name])

    @property
    def f1(self) -> "F1Drop":
        """The detector whose baseline every other alert is explained by."""
        return cast("F1Drop", self.detectors["f1_drop"])

    def f1_since(self, onset: int) -> F1Change:
        return explain(self.f1.compare(self, onset), self.circumstances(onset))

    def circumstances(self, onset: int) -> Circumstances:
        """Features are as they were when the labels' predictions were made."""
        age, learned = self.timing.age, self.learned()
        features = self.episodes.at_onset(onset - age, self.next_minute(Source.TRAFFIC) - age)
        known = Circumstances.of(onset, self.next_minute(Source.LABELS), features, learned)
        was_steady = onset - age in learned.steady_from
        return known._replace(has_steady_features=known.has_steady_features and was_steady)

    def with_lateness(self, why: Explanation, *, is_of_labels: bool) -> Explanation:
        if (age := self.timing.age) and is_of_labels:
            return replace(why, late_labels=LateLabels(60 * age, "by_arrival"))
        if age:
            # The labels since its onset are for earlier predictions, and would only reassure.
            return replace(why, f1=None, late_labels=LateLabels(60 * age, "not_yet"))
        if is_of_labels and self.label_lag >= tuning.SPREAD_OUT:
            return replace(why, late_labels=LateLabels(60 * self.label_lag, "at_maturity"))
        return why

    def estimated_fall(self, traffic: Counts) -> Move | None:
        """If the scores of these predictions promise a lower F1 than the usual ones did."""
        return estimated_fall(self.context, self.calibration(), self.learned().traffic, traffic)

    def calibration(self) -> Calibration | None:
        return cast("LatestScores", self.detectors["latest_scores"]).calibration(self)

    def learned(self) -> Learned:
        feed = self.feeds[Source.LABELS]
        learned = Learned(feed.recent, feed.gatherer.all_held(), self.census.slice_order)
        learned.versions_since = self.census.versions_since
        learned.lateness = self.timing.lateness
        for detector in self.detectors.values():
            detector.show(learned, self)
        return learned
