"""Dips in one stream's error rate, and the hours in which they come again and again.

Time is in half hours since the epoch, which are called slots here. A dip is a stretch that holds
much evidence of a drop, and that has ended.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates.cusum import log_likelihood, recovery_likelihood
from monitor.alerts.rates.hourly import HOURS_A_WEEK
from monitor.arrays import Bools, Floats, Ints

SLOT = 30
DAILY, WEEKLY = tuning.DAY // SLOT, tuning.WEEK // SLOT
_WITHIN = {DAILY: tuning.DAILY_DIPS_WITHIN // SLOT, WEEKLY: tuning.DIPS_KEPT // SLOT}
_LONGEST = {DAILY: tuning.LONGEST_DAILY_DIP // SLOT, WEEKLY: tuning.LONGEST_RHYTHM // SLOT}
_GONE_AFTER = {DAILY: tuning.DAILY_DIP_GONE, WEEKLY: tuning.WEEKLY_DIP_GONE}


class Hours(NamedTuple):
    """Slots that come every day or every week. Checkpoints store it as an array."""

    period: int
    start: int
    length: int

    def hold(self, slots: Ints) -> Bools:
        return np.asarray((slots - self.start) % self.period < self.length)

    def of_week(self, around: int = 0) -> Ints:
        """The hours of the week that have any of them, and so many hours on either side."""
        slots = np.arange(WEEKLY)
        hours = slots[self.hold(slots), None] // 2 + np.arange(-around, around + 1)
        return np.unique(hours % HOURS_A_WEEK)


class Recurrence(NamedTuple):
    hours: Hours
    slots: Ints
    """Those of the hours, each time that they had the dip."""
    times: int


@dataclass(frozen=True)
class Series:
    """One stream's latest slots. Its counts are divided by its noise."""

    slots: Ints
    errors: Floats
    trials: Floats

    def rate(self, slots: Ints) -> float:
        places = slots - self.slots[0]
        return float(self.errors[places].sum() / max(self.trials[places].sum(), 1e-9))

    def recurrences(
        self, limits: Floats, usual: Floats, least: float, times: int
    ) -> Iterator[Recurrence]:
        """Of dips past `limits` that have `least` evidence. Both arrays are by slot.

        The rest of the time must be healthy, or the dips are only the worst of a lasting drop.
        """
        by_odds = log_likelihood(self.errors, self.trials, limits) * (limits > 0)
        running = by_odds.cumsum(axis=1)
        peaks = (running - np.minimum.accumulate(np.minimum(running, 0), axis=1)).max(axis=1)
        # The size of drop that fits best gives the truest hours.
        for gains in by_odds[np.argsort(-peaks)[: np.count_nonzero(peaks >= least)]]:
            dips = _joined(_dips(gains, least))
            is_rest = ~self._marked(dips)
            for period in (DAILY, WEEKLY):
                for found in self._recurring(dips, period, times):
                    is_since = self.slots >= found.slots[0]
                    rest = self.trials[is_rest & is_since].sum()
                    is_enough = rest >= self.trials[is_since].sum() / 4
                    is_healthy = self._excess(is_rest & is_since & (limits > 0), limits) <= 0
                    if is_enough and is_healthy and self._stands_out(found, usual):
                        yield found

    def _stands_out(self, found: Recurrence, usual: Floats) -> bool:
        """Against all other hours, since what is left between a thin stream's dips is its luck."""
        is_other = (self.slots >= found.slots[0]) & ~found.hours.hold(self.slots) & ~np.isnan(usual)
        # The healthy days after one long outage must not make up for its nights.
        is_between = is_other & (self.slots <= found.slots[-1])
        outside = max(self._excess(is_other, usual), self._excess(is_between, usual))
        inside = self.rate(found.slots) - np.nanmedian(np.append(usual, 0))
        return bool(outside < tuning.OTHER_HOURS_SHARE * inside)

    def _excess(self, is_chosen: Bools, rates: Floats) -> float:
        """How far the error rate of these slots is over their rates."""
        errors, trials = self.errors[is_chosen], self.trials[is_chosen]
        return float((errors.sum() - trials @ rates[is_chosen]) / max(trials.sum(), 1))

    def _marked(self, dips: list[range], around: int = 0) -> Bools:
        is_in = np.zeros(len(self.slots), np.bool_)
        for dip in dips:
            is_in[max(dip.start - around, 0) : dip.stop + around] = True
        return is_in

    def _recurring(self, dips: list[range], period: int, times: int) -> Iterator[Recurrence]:
        first, phases = len(self.slots) - _WITHIN[period], self.slots % period
        dips = [dip for dip in dips if dip.start >= first and len(dip) <= _LONGEST[period]]
        # A dip may come half an hour early or late.
        while (met := np.bincount(phases, self._marked(dips, 1), period)).max() >= times:
            phase = int(met.argmax())
            alike = [dip for dip in dips if (phase + 1 - phases[dip.start]) % period < len(dip) + 2]
            dips = [dip for dip in dips if dip not in alike]
            # The start and the end of one outage can be at the same time of day.
            gaps = (later.start - dip.stop for dip, later in pairwise(alike))
            if 1 + sum(gap >= period - _LONGEST[period] for gap in gaps) < times:
                continue
            # Counted from that phase. One dip that ran far longer does not widen the hours.
            starts = np.array([1 - (phase + 1 - phases[dip.start]) % period for dip in alike])
            ends = starts + np.array(list(map(len, alike)))
            start, end = int(np.sort(starts)[1]), int(np.sort(ends)[-2])
            if len(alike) < tuning.DIP_TIMES or end <= start:
                start, end = int(starts.min()), int(ends.max())
            hours = Hours(period, (phase + start) % period, min(end - start, _LONGEST[period]))
            slots = self.slots[self._marked(alike) & hours.hold(self.slots)]
            yield Recurrence(hours, slots, len(alike))

    def health(self, hours: Hours, healthy: float, failing: float) -> Floats:
        """The evidence of health each time that these hours have passed, the latest first."""
        is_in, since = hours.hold(self.slots), self.slots[-1] - self.slots
        ago = (since - (self.slots[-1] - hours.start - hours.length + 1) % hours.period)[is_in]
        gains = recovery_likelihood(self.errors[is_in], self.trials[is_in], healthy, failing)
        return np.asarray(np.bincount(ago[ago >= 0] // hours.period, gains[ago >= 0]), np.float64)

    def is_rid_of(self, hours: Hours, healthy: float, halfway: float, failing: float) -> bool:
        """Whether the dip at the rate `failing` has gone, and not just shrunk or moved an hour."""
        for shift, rate in ((0, halfway), (-2, failing), (2, failing)):
            health = self.health(hours._replace(start=hours.start + shift), healthy, rate)
            latest = health[: int(np.append(health < 0, True).argmax())]
            is_shown = latest.sum() > tuning.RECOVERED or shift != 0
            if len(latest) < _GONE_AFTER[hours.period] or not is_shown:
                return False
        return True


def _joined(dips: Iterable[range]) -> list[range]:
    """A long outage has its better hours, and is one dip all the same."""
    joined: list[range] = []
    for dip in dips:
        is_near = joined and SLOT * (dip.start - joined[-1].stop) < tuning.DIPS_APART
        joined.append(range(joined.pop().start, dip.stop) if is_near else dip)
    return joined


def _dips(gains: Floats, least: float) -> Iterator[range]:
    """Each reaches from where the evidence began to rise to its peak."""
    start, end, evidence, peak = 0, 0, 0.0, 0.0
    for place, gain in enumerate(gains.tolist(), 1):
        evidence += gain
        if evidence > peak:
            peak, end = evidence, place
        elif evidence <= max(peak - least, 0):
            if peak >= least:
                yield range(start, end)
            start, evidence, peak = place, 0.0, 0.0
