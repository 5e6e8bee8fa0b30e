"""When each of a model's labels goes to the detectors.

Labels go on as they arrive, which is quickest, unless errors and right answers are reported after
different delays. Any change of the traffic would then look like one of F1. So each label is held
until its prediction is as old as the longest delay, as with a `maturity`, and one that comes later
still is not tested. Nor are predictions that lack their usual share of labels by then, as when a
feed has stalled. Labels are held too while a young model has yet to show how late they can be.

It does nothing until the first late label. From then on it looks at the delays now and then, and
only a look changes what it does. The times of the looks depend on the events alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.late.delays import Delays, Lateness, dated
from monitor.alerts.rates.tables import NEVER
from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells, stamps
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import NO_COUNTS, Counts, MinuteCounts

_SPANS = 128
"""Held labels are summed in about so many spans of time, so that they take little room."""

Span = tuple[int, int]
"""Its first minute, and the one after its last."""


@dataclass
class LabelTiming:
    first_prediction: int = NEVER
    predictions: Counts = field(default_factory=Counts)
    """In all and by class, for as long as the delays are unknown."""
    is_established: bool = False
    """Whether the model is known to be older than any delay."""
    delays: Delays | None = None
    wait: int = 0
    """The age at which labels are judged. With 0 it is on arrival."""
    held: MinuteCounts = NO_COUNTS
    """By the minute of their predictions, rounded up, and with the number of those."""
    held_from: int = -NEVER
    """Earlier predictions had some labels handed on before the holding began."""
    ripe: Floats = field(default_factory=lambda: np.zeros(2))
    """The labels and the predictions that have waited long enough. They fade."""
    coverage: float = 0.0
    """The ratio of those two, as of the last look."""
    next_look: int = NEVER

    @property
    def is_holding(self) -> bool:
        return self.wait > 0 or (self.delays is not None and self.delays.is_growing)

    @property
    def youngest(self) -> int:
        """About how old a prediction is when the detectors first hear of a change in it."""
        if self.delays is None:
            return 0
        return self.wait or self.delays.quantile(0.1)

    @property
    def age(self) -> int:
        """The same where that is worth telling, and otherwise 0."""
        return youngest if (youngest := self.youngest) >= tuning.SPREAD_OUT else 0

    @property
    def lateness(self) -> Lateness | None:
        return self.delays.lateness() if self.delays else None

    def next_stop(self, labels: MinuteCounts, late: MinuteCounts, start: int) -> int:
        """The next minute at which it wakes or looks, given all closed labels from `start` on."""
        if self.delays is None:
            is_late = stamps.delay_of(late.minutes) > tuning.PROMPT
            if (first := int(stamps.counted_at(late.minutes[is_late]).min(initial=NEVER))) > start:
                return first
            return start + 1
        if len(labels):
            # Time goes back when a clock that was ahead is put right.
            self.next_look = min(self.next_look, self._look_after(int(labels.minutes[0])))
        return self.next_look

    def _look_after(self, minute: int) -> int:
        assert self.delays is not None
        every = self.delays.quantile(0.5) // 8 if self.delays.is_spread else NEVER
        every = min(max(every, tuning.SPREAD_OUT), tuning.DELAYS_LOOK_EVERY)
        if self.delays.is_growing:
            every = min(every, (minute - self.first_prediction) // 8)
        every = _power_of_two(every)
        return (minute // every + 1) * every

    def take(self, labels: MinuteCounts, late: MinuteCounts, traffic: MinuteCounts) -> MinuteCounts:
        """Learns from closed labels, and returns them all under stamps, once any has been late."""
        if not self.is_established and (self.delays is None or self.delays.is_growing):
            self.predictions += traffic.of_whole_model(Measure.PREDICTIONS).counts()
            self.predictions += traffic.of_whole_model(Measure.PREDICTED).counts()
        if not len(labels):
            return NO_COUNTS
        first = int(labels.minutes.min())
        oldest = stamps.predicted_at(late.minutes).min(initial=first)
        self.first_prediction = min(self.first_prediction, int(oldest))
        if self.delays is None and (stamps.delay_of(late.minutes) > tuning.PROMPT).any():
            self.delays = Delays(self.first_prediction, first, is_growing=not self.is_established)
            self.next_look = first + 1
        if self.delays is None:
            return NO_COUNTS
        stamped = stamps.all_stamped(labels, late)
        self.delays.first_prediction = self.first_prediction
        self.delays.add(stamped)
        return stamped

    def release(
        self, stamped: MinuteCounts, traffic: MinuteCounts, end: int, told: Sequence[Span]
    ) -> MinuteCounts:
        """What the detectors are to have before `end`, but for the predictions in `told`."""
        assert self.delays is not None
        predicted = stamps.predicted_at(stamped.minutes)
        stamped = stamped.where(~_are_in(predicted, told))
        due = NO_COUNTS
        if self.is_holding:
            made = traffic.of_whole_model(Measure.PREDICTIONS)
            self._hold(MinuteCounts.concat([stamped, made.moved_to(stamps.stamped(made.minutes))]))
        else:
            due = stamped.moved_to(stamps.counted_at(stamped.minutes))
        if self.delays.is_growing or not len(self.held):
            return due
        is_due = np.maximum(self.held.minutes + self.wait, self.delays.until) < end
        ripe, self.held = self.held.where(is_due), self.held.where(~is_due)
        ripe = self._with_their_labels(ripe.where(~_are_in(ripe.minutes, told)))
        ripe = ripe.moved_to(np.maximum(ripe.minutes + self.wait, self.delays.until)).summed()
        # A correction can take back a label that was never held.
        is_kept = (ripe.values > 0) | (cells.measure_of(ripe.keys) >= cells.FIRST_EXTRA)
        return MinuteCounts.concat([due, ripe.where(is_kept)])

    def _with_their_labels(self, ripe: MinuteCounts) -> MinuteCounts:
        """The labels of those spans of time that have about as many as is usual."""
        spans, places = np.unique(ripe.minutes, return_inverse=True)
        measures, is_whole = cells.measure_of(ripe.keys), cells.slice_of(ripe.keys) == WHOLE_MODEL
        labels, predictions = (
            np.bincount(places, ripe.values * (is_whole & (measures == measure)), len(spans))
            for measure in (Measure.LABELED, Measure.PREDICTIONS)
        )
        self.ripe = self.ripe + np.array([labels @ (predictions > 0), predictions.sum()])
        usual = self.coverage * predictions
        noise = tuning.LACKING_Z * np.sqrt(usual * (1 - self.coverage))
        has_enough = (labels >= (1 - tuning.LACKING_SHARE) * usual - noise) | (self.wait == 0)
        return ripe.where(has_enough[places] & (measures != Measure.PREDICTIONS))

    def _hold(self, stamped: MinuteCounts) -> None:
        assert self.delays is not None
        stamped = stamped.where(stamps.predicted_at(stamped.minutes) >= self.held_from)
        if not self.delays.is_growing:
            stamped = stamped.where(stamps.delay_of(stamped.minutes) <= self.wait)
        if len(stamped):
            held = MinuteCounts.concat([self.held, stamped.moved_to(dated(stamped.minutes))])
            oldest = self.wait or self.delays.until - self.first_prediction
            grain = _power_of_two(oldest // _SPANS)
            self.held = held.moved_to(-(-held.minutes // grain) * grain).summed()

    def look(self, now: int, horizon: int, cohorts_agree: Callable[[], bool]) -> None:
        assert self.delays is not None
        was_holding, passed = self.is_holding, max(now - self.delays.until, 0)
        self.delays.learn(now, self.predictions, horizon, cohorts_agree)
        longest = self.delays.longest
        if self.delays.is_growing or not self.delays.is_uneven or longest <= tuning.PROMPT + 1:
            self.wait = 0
        elif not self.wait / 2 < longest <= self.wait:
            self.wait = longest
        if self.is_holding and not was_holding:
            self.held_from = now - self.delays.quantile(1 - tuning.NEARLY_ALL)
        self.coverage = min(float(self.ripe[0] / max(self.ripe[1], 1)), 1.0)
        self.ripe = self.ripe * 0.5 ** (passed / (2 * max(self.wait, tuning.DAY)))

    def plan_next_look(self, now: int, *, goes_on: bool) -> None:
        """Unless it `goes_on` or holds labels, that is the first after another label."""
        assert self.delays is not None
        self.next_look = self._look_after(now) if goes_on or len(self.held) else NEVER

    def correct(self, corrections: MinuteCounts, late: MinuteCounts, now: int) -> MinuteCounts:
        """Returns those of labels that have been handed on, at the minutes that those had."""
        if not self.is_holding:
            return corrections
        assert self.delays is not None
        stamped = stamps.all_stamped(corrections, late)
        minutes = stamps.predicted_at(stamped.minutes) + self.wait
        is_held = (minutes >= now) | self.delays.is_growing
        self._hold(stamped.where(is_held))
        return stamped.moved_to(minutes).where(~is_held)

    def stop(self) -> None:
        """For a model whose pairs count at their predictions from now on."""
        self.delays, self.wait, self.held, self.next_look = None, 0, NO_COUNTS, NEVER

    def hide(self, code: int) -> None:
        self.held = self.held.where(cells.slice_of(self.held.keys) != code)

    def forget(self, remap: Remap) -> None:
        self.held, self.predictions = remap.minute_counts(self.held), remap.counts(self.predictions)
        if self.delays:
            self.delays.truths = remap.counts(self.delays.truths)


def _are_in(minutes: Ints, spans: Sequence[Span]) -> Bools:
    found = np.zeros(len(minutes), np.bool_)
    for first, end in spans:
        found |= (minutes >= first) & (minutes < end)
    return found


def _power_of_two(most: int) -> int:
    return 1 << (max(most, 1).bit_length() - 1)
