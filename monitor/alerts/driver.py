"""The one clock: it takes every model through its closed minutes, one minute at a time.

A tick is a minute of the fleet's time. In each, the rates of all models are tested and learned in
one step, the other detectors take whatever steps end there, and then the incidents follow. A live
monitor has one tick to take at a time and a replay has thousands, but they are the same ticks, and
no model's result depends on another's.

For the same reason the threshold does not grow with the number of slices or models, so a replay of
one model's log opens the incidents that production would.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.detector import Detector
from monitor.alerts.model import ModelAlerts
from monitor.alerts.plan import Plan
from monitor.alerts.rates import cusum, learning
from monitor.alerts.rates.learning import FitTime
from monitor.alerts.rates.observations import Observations, Observed, observe
from monitor.alerts.rates.tables import RateKind, Rates
from monitor.alerts.steps import Source, Step
from monitor.arrays import Floats, Ints
from monitor.counts.sparse import run_starts

# Counts become observations for this much at a time, which fits in a cache.
_COUNTS_AT_ONCE, _COUNTS_OF_A_STEP = 100_000, 100


def judge(rates: Rates, closed: Sequence[tuple[ModelAlerts, ClosedMinutes]]) -> None:
    """Runs the detectors over the models' closed minutes, and brings the incidents up to date."""
    # A model has one plan for its minutes, or several if it changes among them.
    models = [alerts for alerts, _ in closed]
    for plans in zip_longest(*(alerts.plans(minutes) for alerts, minutes in closed)):
        _run_ticks(
            rates, {alerts: plan for alerts, plan in zip(models, plans, strict=True) if plan}
        )


def _run_ticks(rates: Rates, plans: dict[ModelAlerts, Plan]) -> None:
    steps: dict[int, list[tuple[ModelAlerts, Detector, Step]]] = defaultdict(list)
    fits: dict[int, list[tuple[ModelAlerts, Source, FitTime]]] = defaultdict(list)
    for alerts, plan in plans.items():
        for tick, detector, step in plan.steps:
            steps[tick].append((alerts, detector, step))
        for tick, source, time in plan.fits:
            fits[tick].append((alerts, source, time))
    rate_steps = _RateSteps(rates, plans.values())
    observations, has_rates = iter(rate_steps), set(rate_steps.ticks.tolist())

    troubled = dict.fromkeys(alerts for alerts in plans if alerts.incidents.open)
    for tick in sorted({*has_rates, *steps, *fits}):
        if tick in fits:
            candidates = [(alerts.rows(source), time) for alerts, source, time in fits[tick]]
            learning.fit_due(rates, candidates)
        changed: list[ModelAlerts] = []
        if tick in has_rates:
            seen = next(observations)
            outcome = cusum.test(rates, seen)
            learning.learn(rates, seen)
            if len(outcome.crossed) or len(outcome.recovered):
                changed += _react(rates, plans, outcome, tick)
        for alerts, detector, step in steps.get(tick, ()):
            if alerts.update(detector, step, tick):
                changed.append(alerts)
        for alerts in troubled:
            if alerts.is_due_a_look(tick) and tick in plans[alerts].ticks:
                alerts.model.tick = tick
                changed.append(alerts)
        for alerts in dict.fromkeys(changed):
            alerts.follow_alerts()
            troubled[alerts] = None
    for alerts in plans:
        alerts.end_plan()


def _react(
    rates: Rates, models: Iterable[ModelAlerts], outcome: cusum.Outcome, tick: int
) -> Iterator[ModelAlerts]:
    crossed_rows = rates.streams.row[outcome.crossed]
    crossed = {row: outcome.crossed[crossed_rows == row] for row in set(crossed_rows.tolist())}
    recovered = set(outcome.recovered.tolist())
    for alerts in models:
        if alerts.react(crossed, recovered, tick):
            yield alerts


class _RateSteps:
    """The steps of all plans' watches in order of time, as the observations of each tick."""

    def __init__(self, rates: Rates, plans: Iterable[Plan]) -> None:
        feeds = [feed for plan in plans for feed in plan.rates]

        def joined(lists: Iterable[list[int]]) -> Ints:
            return np.fromiter(chain.from_iterable(lists), np.int64)

        sizes = np.array([len(feed.steps.minutes) for feed in feeds], np.int64)
        minutes = joined(feed.steps.minutes for feed in feeds)
        ticks = minutes + np.array([feed.lag for feed in feeds], np.int64).repeat(sizes)
        order = ticks.argsort(kind="stable")
        self._rates, self.ticks, self._minutes = rates, ticks[order], minutes[order]
        self._lengths = joined(feed.steps.lengths for feed in feeds)[order]
        self._pauses = joined(feed.steps.pauses for feed in feeds)[order]
        self._shares = np.array([feed.shares for feed in feeds], np.int64).repeat(sizes)[order]
        # A step is now known by its place in that order.
        places, firsts = order.argsort(), (sizes.cumsum() - sizes).tolist()
        self._parts = [
            (places[first + part.steps], part.cells, part.values)
            for feed, first in zip(feeds, firsts, strict=True)
            for part in feed.parts
        ]

    def __iter__(self) -> Iterator[Observations]:
        work = self._shares + _COUNTS_OF_A_STEP
        for steps, _, _ in self._parts:
            np.add.at(work, steps, 1)
        starts = run_starts(self.ticks)
        work_before = work.cumsum()[starts] - work[starts]
        bounds = [*starts[run_starts(work_before // _COUNTS_AT_ONCE)].tolist(), len(self.ticks)]
        for start, stop in pairwise(bounds):
            yield from self._observations(start, stop)

    def _observations(self, start: int, stop: int) -> Iterator[Observations]:
        """Of the steps `start:stop`, which are whole ticks."""
        pieces = [(part, slice(*part[0].searchsorted((start, stop)))) for part in self._parts]
        steps, cells, values = (
            np.concatenate([part[column][piece] for part, piece in pieces]) for column in range(3)
        )
        seen = observe(self._rates, steps, cells, values, self._minutes)
        by_entry: tuple[Any, ...] = (
            seen.streams,
            seen.rows,
            seen.is_pool,
            self._minutes[seen.steps],
            seen.sums.errors,
            seen.sums.trials,
            seen.sums.trials[seen.is_pool][seen.is_pool.cumsum() - 1],
            seen.sums.typical_weights(),
            self._caps(seen),
            seen.events,
            self._lengths[seen.steps],
        )
        cells, values = cells[seen.order], values[seen.order]
        bounds = seen.steps.searchsorted(
            np.append(start + run_starts(self.ticks[start:stop]), stop)
        )
        count_bounds = seen.entries.searchsorted(bounds)
        entries = seen.entries - bounds[:-1].repeat(np.diff(count_bounds))
        ends, count_ends = bounds.tolist(), count_bounds.tolist()
        for of_tick, counts in zip(
            map(slice, ends, ends[1:]), map(slice, count_ends, count_ends[1:]), strict=True
        ):
            columns = [column[of_tick] for column in by_entry]
            yield Observations._make([*columns, cells[counts], values[counts], entries[counts]])

    def _caps(self, seen: Observed) -> Floats:
        """The most evidence that each step may add."""
        # A large batch that comes every hour or day counts as several minutes.
        pauses = self._pauses[seen.steps]
        worth = np.minimum(pauses / tuning.BATCH_MINUTES, seen.events / tuning.BATCH_LABELS)
        is_share = self._rates.rows.kind[seen.rows] == RateKind.SHARE
        least = np.where(
            is_share, np.minimum(self._lengths[seen.steps], tuning.SHARE_STEP_WORTH), 1
        )
        return np.asarray(tuning.MOST_PER_STEP * worth.clip(least, tuning.BATCH_MOST_WORTH))
