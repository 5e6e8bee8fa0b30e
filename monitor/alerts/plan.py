"""What a model's closed minutes ask of the driver, worked out before any of them is tested.

Planning reads the events and the settings, and no evidence.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.alerts.detector import Detector
from monitor.alerts.feed import Steps
from monitor.alerts.rates.learning import FitTime
from monitor.alerts.rates.tables import RateKind
from monitor.alerts.steps import Gatherer, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts.sparse import MinuteCounts


class WatchCounts(NamedTuple):
    """The counts that one watch reads: each one's step among its feed's, its cell and its value."""

    steps: Ints
    cells: Ints
    values: Ints


class FeedRates(NamedTuple):
    steps: Steps
    lag: int
    parts: list[WatchCounts]
    shares: int
    """The streams that have a trial in every step, with or without a count."""


@dataclass
class Plan:
    rates: list[FeedRates] = field(default_factory=list)
    steps: list[tuple[int, Detector, Step]] = field(default_factory=list)
    """Each with its tick, as are the fits."""
    fits: list[tuple[int, Source, FitTime]] = field(default_factory=list)

    @cached_property
    def ticks(self) -> set[int]:
        """Those in which the model has a step."""
        return {minute + feed.lag for feed in self.rates for minute in feed.steps.minutes}

    def add(
        self,
        source: Source,
        closed: MinuteCounts,
        until: int,
        detectors: Iterable[Detector],
        gatherers: dict[str, Gatherer],
        model: WatchedModel,
    ) -> None:
        """Of one source's minutes, which are all that it has before the tick `until`."""
        feed, lag = model.feeds[source], model.lag(source)
        if len(closed) and source != Source.FEATURES:
            closed = feed.without_early_missing(closed, model.slices)
        steps = feed.steps(closed, source)
        if source != Source.FEATURES:
            times = feed.fit_times(steps.minutes, until - lag, model.context)
            self.fits += [(time.now + lag, source, time) for time in times]
        if not steps.minutes:
            return
        parts, shares, minutes = [], 0, np.array(steps.minutes)
        for detector in detectors:
            for watch in detector.watches:
                if watch.source == source and len(counts := watch.tested(steps.counts, model)):
                    places = minutes.searchsorted(counts.minutes)
                    ids = watch.cells_of(counts, model)
                    parts.append(WatchCounts(places, ids, counts.values))
                    shares += len(watch.streams.ids) if watch.kind == RateKind.SHARE else 0
            if (reading := detector.reading(model)) and reading.source == source:
                gatherer = gatherers.setdefault(detector.name, Gatherer())
                found = gatherer.gather(
                    reading.of(steps.counts), steps.minutes, steps.events, reading.pace
                )
                self.steps += [(step.judged + lag, detector, step) for step in found]
        if parts:
            self.rates.append(FeedRates(steps, lag, parts, shares))
