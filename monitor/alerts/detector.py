"""What every detector is to the rest of the monitor.

A detector is a dataclass. Each model has an instance, which is made with no arguments, and whose
fields are what a checkpoint stores. It never opens or resolves an incident: it keeps its evidence,
and can say at any time which alerts are firing. `ModelAlerts` derives the incidents from that, so
the two cannot disagree.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from monitor.alerts.explanation import Explanation
from monitor.alerts.features.usual import FeatureRecords
from monitor.alerts.incidents import Alert, BaselineChange, Resolution
from monitor.alerts.learned import Learned
from monitor.alerts.rates.watch import RowName, Watch
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools
from monitor.counts import cells
from monitor.counts.forgotten import Forgotten
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts


class Reading(NamedTuple):
    """The steps that a detector is given."""

    source: Source
    pace: Pace = Pace()
    measures: Bools | None = None
    """As `cells.any_of` gives them; None for all that `cells.is_for_alerts` lets through."""
    has_slices: bool = False
    """Otherwise it gets the whole model's counts alone."""

    def of(self, counts: MinuteCounts) -> MinuteCounts:
        counts = counts if self.has_slices else counts.of_whole_model()
        if self.measures is None:
            return counts
        return counts.where(self.measures[cells.measure_of(counts.keys)])


class FileBaseline(NamedTuple):
    counts: Counts
    """Of its predictions and its labels together."""
    features: FeatureRecords | None


class NothingToAccept(Exception):
    """The trouble behind a firing alert is over, or on its way to being so."""


@dataclass
class Detector(ABC):
    name: ClassVar[str]
    """Checkpoints store it under this name."""
    why_not_accepted: ClassVar[str | None] = None
    """A detector with no baseline to move must give this reason, in place of `accept`."""

    suspicious_since: int | None = None
    """The onset of any trouble, firing or not. `model.since` reaches back as far."""

    @property
    def watches(self) -> Collection[Watch]:
        """Only a `RateDetector` has any."""
        return ()

    @abstractmethod
    def reading(self, model: WatchedModel) -> Reading | None:
        """None if it has nothing to look at. It may not depend on the evidence."""

    @abstractmethod
    def update(self, step: Step, model: WatchedModel) -> Resolution | None:
        """Takes one step. If that ends an alert other than by recovery, it returns why."""

    @abstractmethod
    def firing(self, model: WatchedModel) -> list[Alert]:
        """It is asked after every step, so it must be cheap and change nothing."""

    @abstractmethod
    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        """It is asked once, in the minute in which the alert begins to fire."""

    @abstractmethod
    def reset(self, alert: Alert, model: WatchedModel) -> None:
        """Forgets the evidence for a firing alert, so that it stops."""

    # The rest are for a detector that has a baseline, or keeps state by class or slice.

    def refusal(self, alert: Alert) -> str | None:
        """Why this alert cannot be accepted."""
        return self.why_not_accepted

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        """Makes the present level the baseline, so that a firing alert stops and does not return.

        `model.since` has the counts of that level. If it raises `NothingToAccept`, it has changed
        nothing.
        """
        raise NotImplementedError(f"{self.name} needs `accept` or `why_not_accepted`")

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """With None it forgets the one that it has, to learn another from the steps to come."""
        return

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        """Of labels that it has had: what is taken back is negative. `model.since` has them."""
        return

    def adapt(self, model: WatchedModel) -> None:
        """The model's settings, its task, its watched slices or `is_paging` have changed."""
        return

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        """Some codes have been freed, for other names to have."""
        return

    def forget_value(self, gone: Forgotten, model: WatchedModel) -> None:
        """Before `forget`, for a detector that keeps a slice's name after its code has gone."""
        return

    def show(self, learned: Learned, model: WatchedModel) -> None:
        """Adds what it knows for the report and the page."""
        return


class RowNews(NamedTuple):
    """What one step has done to a watch's rows."""

    crossed: list[RowName]
    recovered: list[RowName]


@dataclass
class RateDetector(Detector):
    """One whose evidence is in `rates`, where one step a minute tests all models' at once."""

    @property
    @abstractmethod
    def watches(self) -> Collection[Watch]: ...

    @abstractmethod
    def react(self, watch: Watch, news: RowNews, model: WatchedModel) -> Resolution | None:
        """It must close the rows that have recovered. It returns as `update` does."""
