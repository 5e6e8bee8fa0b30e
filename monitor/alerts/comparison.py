"""The baseline against the counts since an onset: where the loss is, and what caused it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.rates.cusum import log_likelihood, poisson_log_likelihood
from monitor.alerts.streams import POOL, odds_of, table_design_effects, table_streams
from monitor.arrays import Bools, Floats
from monitor.counts.cells import FIRST_EXTRA, WHOLE_MODEL, Measure, class_of, measure_of
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.weights import weighed
from monitor.scores.classes import ClassTable, ratio
from monitor.scores.mix import at_mix_of, largest_shift, reweighted

# A class has surged if its share has grown this many times.
_SURGE = 5


def without_new_classes(baseline: Counts, is_new: Bools | None) -> Counts:
    """The first few labels of a new class are learned unawares, and say nothing of its F1."""
    return baseline if is_new is None else baseline.where(~is_new[class_of(baseline.keys)])


@dataclass(frozen=True)
class Comparison:
    """Of one slice, `code`. The counts are those of all slices."""

    context: ModelContext
    baseline: Counts
    baseline_by_slice: Counts
    """Every slice's counts, without classes, over the minutes of the model's baseline."""
    recent: Counts
    code: int = WHOLE_MODEL
    recent_over_time: MinuteCounts = field(default_factory=MinuteCounts)
    """`recent` with its minutes, where it is to be asked which slices overlap."""

    def of(self, code: int) -> "Comparison":
        other = replace(self, code=code)
        if code != WHOLE_MODEL:
            # Shared, so that the whole model's tables are worked out once.
            vars(other)["_whole"] = self.model
        return other

    def without_newcomers(self) -> "Comparison":
        """Those are classes of which the baseline has a few misses only, and which have surged."""
        model = self.model
        few = model.before.support
        surged = model.now.support > _SURGE * few * model._growth
        is_new = self.unserved & (few > 0) & (few <= tuning.FEWEST_LABELS) & surged
        is_new[POOL] = False
        return replace(self, baseline=without_new_classes(self.baseline, is_new))

    @property
    def model(self) -> "Comparison":
        # Caching `self` would be a cycle, which holds all the counts until a rare full collection.
        return self if self.code == WHOLE_MODEL else self._whole

    @cached_property
    def _whole(self) -> "Comparison":
        return self.of(WHOLE_MODEL)

    @cached_property
    def before_counts(self) -> Counts:
        """The model's baseline stands in for one that is too thin, or that a version lacks."""
        of_slice = self.baseline.of_slice(self.code)
        is_thin = of_slice.total(Measure.LABELED) < tuning.THIN_BASELINE
        return self.baseline.of_slice(WHOLE_MODEL) if is_thin else of_slice

    @cached_property
    def now_counts(self) -> Counts:
        counts = self.recent.of_slice(self.code)
        # A correction can take back a label that came too late to be among them.
        return counts.where((counts.values > 0) | (measure_of(counts.keys) >= FIRST_EXTRA))

    @cached_property
    def before(self) -> ClassTable:
        return self.context.table(self.before_counts)

    @cached_property
    def now(self) -> ClassTable:
        return self.context.table(self.now_counts)

    @cached_property
    def design_effects(self) -> Floats:
        """By stream: how many times noisier its weights make it now. With none it is 1."""
        effects = table_design_effects(self.now)
        return np.asarray(np.broadcast_to(effects, len(self.context.classes)))

    @cached_property
    def usual_rates(self) -> Floats:
        """Each stream's baseline error rate; the pool's for a class that the baseline never saw."""
        rates = ratio(*table_streams(self.before))
        return np.where(np.isnan(rates), np.fmax(rates[POOL], 0), rates)

    @cached_property
    def excess(self) -> Floats:
        """Each stream's errors beyond its usual rate."""
        errors, trials = table_streams(self.now)
        # A class that always fails keeps its rate, so what counts is how much more of it came.
        by_share = self.unserved & (np.arange(len(errors)) != POOL)
        usual = table_streams(self.before)[0] * self._growth
        return np.where(by_share, errors - usual, errors - self.usual_rates * trials)

    @cached_property
    def _growth(self) -> float:
        return float(self.now.support.sum() / (self.before.support.sum() or 1))

    @cached_property
    def unserved_share(self) -> float:
        """The part of the extra misses that is more traffic of classes that always fail."""
        misses = self.now.fn - self.before.fn * self._growth
        if misses.sum() <= 0 or not self.before.support.any():
            return 0.0
        return float(np.clip(misses[self.unserved].sum() / misses.sum(), 0, 1))

    def is_worse(self) -> Bools:
        """Which streams have clearly more errors than usual, given the noise of both sides."""
        errors, _ = table_streams(self.now)
        noise = self.design_effects + table_design_effects(self.before) * self._growth
        return np.asarray(self.excess > tuning.WORSE_Z * np.sqrt(errors * noise))

    def concentration(self, stream: int) -> float:
        """How well the slice explains a loss: much of it, in few trials."""
        _, trials = table_streams(self.now)
        return float(max(self.excess[stream], 0) ** 2 / max(trials[stream], 1))

    def slices_that_stand_out(self, stream: int) -> list["Comparison"]:
        """Those that hold a fair part of the whole model's loss, the best explanation first."""
        size, loss = len(self.context.slices), float(self.model.excess[stream])
        if loss <= 0:
            return []
        recent = weighed(self.recent)
        wrong = recent.by_slice(Measure.FP, size) + recent.by_slice(Measure.FN, size)
        # A slice with under a tenth of the extra errors cannot account for much of them.
        codes = [
            code for code in np.flatnonzero(wrong > 0.1 * loss).tolist() if code != WHOLE_MODEL
        ]
        names = self.context.slices
        found = [part for part in map(self.of, codes) if part.stands_out(stream)]
        return sorted(found, key=lambda part: (-part.concentration(stream), names[part.code]))

    def stands_out(self, stream: int) -> bool:
        """Whether this slice lost clearly more than the rest of the model did."""
        errors, trials = (float(counts[stream]) for counts in table_streams(self.now))
        all_e, all_m = (float(counts[stream]) for counts in table_streams(self.model.now))
        if not 0 < trials < all_m or not 0 < all_e < all_m:
            return False
        inside = float(self.excess[stream]) / trials
        rest = float(self.model.excess[stream] - self.excess[stream]) / (all_m - trials)
        rate = all_e / all_m
        variance = rate * (1 - rate) * self.model.design_effects[stream]
        noise = math.sqrt(variance * (1 / trials + 1 / (all_m - trials)))
        return errors > 0 and inside - rest > tuning.STANDS_OUT_Z * noise and rest < inside / 2

    def mix_shifted(self) -> bool:
        return largest_shift(self.before, self.now) > tuning.SHIFTED_Z

    def at_baseline_mix(self) -> ClassTable:
        if (positive := self.context.positive) is not None and not self.now.support[positive]:
            # No weight makes positives out of none, so they are taken to fare as they usually do.
            return at_mix_of(self.now, self.before)
        return reweighted(self.now, self.before.support, self.model.now.confusions)

    @cached_property
    def unserved(self) -> Bools:
        """The classes that the baseline never got right, whether or not it saw them."""
        return np.asarray(self.model.before.tp == 0)

    @cached_property
    def _unchanged(self) -> tuple[Floats, Floats]:
        """Each stream's errors and trials if the model were as it was, and the mix were today's.

        More of a class that it cannot answer is no harmless change, so those keep their old share.
        Every slice goes by the whole model's confusions.
        """
        now, before, served = self.now.support, self.before.support, ~self.unserved
        usual = before * (now[served].sum() / max(before[served].sum(), 1))
        support = np.where(self.unserved, np.minimum(now, usual), now)
        return table_streams(reweighted(self.before, support, self.model.before.confusions))

    def loss_by_mix(self) -> Floats:
        """By stream, how far today's mix would raise the error rate of an unchanged model."""
        return np.asarray(np.nan_to_num(ratio(*self._unchanged) - self.usual_rates))

    def evidence_beyond_mix(self, limits: Floats) -> Floats:
        """By odds ratio and stream: the evidence of a drop that today's mix does not account for.

        The limits move as far as the mix would move an unchanged model. A class that has left the
        traffic then has a limit of all errors, so the number of its errors is tested as well.
        """
        errors, trials = table_streams(self.now)
        usual_errors, usual_trials = self._unchanged
        at_limit, usual, unchanged = (
            odds_of(rates, 1e-6)
            for rates in (limits, self.usual_rates, ratio(usual_errors, usual_trials))
        )
        slack = at_limit / usual
        odds = np.where(np.isnan(slack * unchanged), at_limit, slack * unchanged)
        of_rate = log_likelihood(errors, trials, odds / (1 + odds))
        # One more error in the baseline, so that a class that had none is allowed some.
        of_number = poisson_log_likelihood(errors, slack * (usual_errors + self._growth))
        return np.asarray(np.maximum(of_rate, of_number))
