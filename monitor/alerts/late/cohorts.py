"""A model's labels by the time of their predictions, and the search for a bad stretch among them.

A cohort is the predictions of a few hours. Its labels trickle in, and the first to come may be the
errors. So a cohort is never held to a plain error rate, but to the rate that earlier cohorts had
among labels of the same ages. Only the headline's stream is tested, without weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.late.delays import AGES, age_bins, dated
from monitor.alerts.late.timing import Span
from monitor.alerts.rates.tables import NEVER
from monitor.alerts.streams import odds_of
from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells, stamps
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import NO_COUNTS, MinuteCounts
from monitor.counts.weights import with_weights

_WIDTHS, _MOST_COHORTS = (180, 360, 720, tuning.DAY), 128
_LENGTHS = 1, 2, 3, 4, 6, 8, 12, 16
_KEPT = cells.FOR_F1 | with_weights(Measure.CONFUSION)


class Usual(NamedTuple):
    """One slice's error rate before some cohort. Checkpoints store it as an array."""

    by_age: Floats
    """The whole model's."""
    log_odds: float
    """What the slice's are above the whole model's."""


class Stretch(NamedTuple):
    """Some cohorts in a row, in one slice."""

    evidence: float
    code: int
    span: Span
    usual: Usual
    rate: float
    """At the usual mix of ages, as is the next."""
    usual_rate: float
    early_odds: float
    """By how many times the ages of its labels raise the odds of an error."""


class CohortTable(NamedTuple):
    """Dense counts. The first axis is the cohort, and the second the slice or the age."""

    starts: Ints
    errors: Floats
    trials: Floats
    errors_by_age: Floats
    trials_by_age: Floats

    def expected(self, usual: Usual) -> Floats:
        """Each cohort's error rate in that slice, had nothing changed."""
        trials = self.trials_by_age
        whole = trials @ usual.by_age / np.maximum(trials.sum(axis=1), 1e-9)
        return rate_of(log_odds(whole) + usual.log_odds)


def log_odds(rates: Floats | float) -> Floats:
    return np.asarray(np.log(odds_of(rates, 1e-4)))


def rate_of(logs: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logs)))


@dataclass
class Cohorts:
    width: int = _WIDTHS[0]
    first: int = -NEVER
    """Labels of earlier predictions are not kept, however late they come."""
    counts: MinuteCounts = NO_COUNTS
    """At the start of their cohorts, as are the next."""
    by_age: MinuteCounts = NO_COUNTS
    """The whole model's trials, in halves. A key is twice the age's bin, and one more if wrong."""

    def add(self, stamped: MinuteCounts, model: ModelContext) -> None:
        is_kept = _KEPT[cells.measure_of(stamped.keys)]
        stamped = stamped.where(is_kept & (stamps.predicted_at(stamped.minutes) >= self.first))
        minutes = dated(stamped.minutes)
        counts = MinuteCounts.concat([self.counts, stamped.moved_to(minutes)])
        self.counts = counts.summed(self.width)
        halves, is_error = _stream(stamped, model)
        halves *= cells.slice_of(stamped.keys) == WHOLE_MODEL
        aged = MinuteCounts(minutes, 2 * age_bins(stamped.minutes) + is_error, halves)
        self.by_age = MinuteCounts.concat([self.by_age, aged.where(halves != 0)]).summed(self.width)

    def keep(self, first: int, now: int) -> None:
        """Those from that minute on, in cohorts that are as wide as it takes."""
        fitting = (width for width in _WIDTHS if now - first <= width * _MOST_COHORTS)
        longest = -(-(now - first) // (_MOST_COHORTS * tuning.DAY)) * tuning.DAY
        self.width = max(self.width, next(fitting, longest))
        self.first = max(self.first, first // self.width * self.width)
        self.counts, self.by_age = (
            part.between(self.first, now).summed(self.width) for part in (self.counts, self.by_age)
        )

    def forget(self, remap: Remap) -> None:
        self.counts = remap.minute_counts(self.counts)

    def depends_on_age(self) -> bool:
        """Whether, within cohorts, labels of some ages are more often errors than others.

        Over all labels they also are after a real fall, whose errors are the young ones at first.
        """
        _, cohorts = np.unique(self.by_age.minutes, return_inverse=True)
        size = (int(cohorts.max(initial=0)) + 1) * 2 * AGES
        halves = np.bincount(cohorts * 2 * AGES + self.by_age.keys, self.by_age.values, size)
        right, errors = (halves.clip(0) / 2).reshape(-1, AGES, 2).transpose(2, 0, 1)
        rates = errors.sum(axis=1) / np.maximum((right + errors).sum(axis=1), 1)
        excess = errors.sum(axis=0) - rates @ (right + errors)
        noise = np.sqrt(rates @ right.sum(axis=1))
        return bool(np.abs(excess.cumsum()).max() > tuning.UNEVEN_Z * noise > 0)

    def table(self, model: ModelContext, left_out: Sequence[Span] = ()) -> CohortTable:
        first, last = int(self.counts.minutes.min()), int(self.counts.minutes.max())
        starts = np.arange(first, last + 1, self.width)
        is_kept = np.ones(len(starts), np.bool_)
        for start, end in left_out:
            is_kept &= (starts + self.width <= start) | (starts >= end)

        def dense(minutes: Ints, columns: Ints, halves: Ints, size: int) -> Floats:
            places = (minutes - first) // self.width * size + columns
            sums = np.bincount(places, halves / 2, len(starts) * size).reshape(-1, size)
            return np.asarray(sums.clip(0) * is_kept[:, None])

        halves, is_error = _stream(self.counts, model)
        by_slice = self.counts.minutes, cells.slice_of(self.counts.keys)
        aged = self.by_age.between(first, last + 1)
        by_age = aged.minutes, aged.keys // 2
        return CohortTable(
            starts,
            dense(*by_slice, halves * is_error, len(model.slices)),
            dense(*by_slice, halves, len(model.slices)),
            dense(*by_age, aged.values * (aged.keys % 2), AGES),
            dense(*by_age, aged.values, AGES),
        )


def _stream(counts: MinuteCounts, model: ModelContext) -> tuple[Ints, Bools]:
    """The halves of a trial that each count adds to the headline's stream, and which are errors."""
    measures = cells.measure_of(counts.keys)
    is_error = (measures == Measure.FP) | (measures == Measure.FN)
    halves = 2 * (measures == Measure.TP) + is_error
    if model.task.average == "binary":
        is_positive = cells.class_of(counts.keys) == model.positive
        halves = (halves + is_error) * is_positive
    return halves * counts.values, is_error


def _before(values: Floats) -> Floats:
    """For each cohort, and for the end, the sum over those before it."""
    return np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])


def bad_stretches(
    table: CohortTable, width: int, is_tested: Bools, least_rates: Floats, model: ModelContext
) -> Iterator[Stretch]:
    """Those with clearly more errors than the cohorts before them, the clearest first.

    `least_rates` has, by slice, what a stretch must be worse than in any case.
    """
    errors, trials, errors_by_age, trials_by_age = map(_before, table[1:])
    firsts = np.arange(len(table.starts))
    known, rates = trials[:-1].copy(), errors[:-1] / np.maximum(trials[:-1], 1)
    whole = rates[:, [WHOLE_MODEL]]
    # A new version is held to its model.
    follows = (known < tuning.THIN_BASELINE) & np.isin(np.arange(known.shape[1]), model.versions)
    known, rates = (np.where(follows, of[:, [WHOLE_MODEL]], of) for of in (known, rates))
    by_age = (errors_by_age[:-1] + whole) / (trials_by_age[:-1] + 1)
    # By the first cohort of a stretch, the error rate that each cohort's ages lead one to expect.
    by_ages = by_age @ table.trials_by_age.T / np.maximum(table.trials_by_age.sum(axis=1), 1e-9)

    def compared(ends: Ints) -> tuple[Floats, Floats, Floats]:
        """From each cohort to its end: the trials, their error rate, and what their ages add."""
        size = trials[ends] - trials[:-1]
        is_in = (firsts >= firsts[:, None]) & (firsts < ends[:, None])
        expected = (by_ages * is_in) @ table.trials / np.maximum(size, 1e-9)
        seen = (errors[ends] - errors[:-1]) / np.maximum(size, 1e-9)
        return size, seen, log_odds(expected) - log_odds(whole)

    size, seen, shift = compared(firsts + 1)
    is_known = known >= tuning.THIN_BASELINE
    spread = _spread(size * is_known, seen, rate_of(log_odds(rates) + shift))
    spread = np.where(follows, spread[:, [WHOLE_MODEL]], spread)
    span = _before(np.sign(table.trials[:, [WHOLE_MODEL]]))[:-1] * width
    margin = tuning.MARGIN_Z * np.sqrt(spread + rates * (1 - rates) / np.maximum(known, 1))
    margin += model.settings.tolerance + tuning.UNSEEN_DAY * (span < tuning.WEEK)
    limits = log_odds(np.maximum(rates, least_rates) + margin)
    is_known &= (
        (table.trials > 0) & is_tested & (span >= max(tuning.DAY, tuning.FEWEST_COHORTS * width))
    )

    found = []
    for length in _LENGTHS:
        ends = np.minimum(firsts + length, len(firsts))
        size, seen, shift = compared(ends)
        # A backlog brings errors at ages that usually have few, so age only ever raises a limit.
        evidence = size * _divergence(seen, rate_of(limits + shift.clip(0)))
        evidence *= is_known & (size >= tuning.FEWEST_LABELS)
        for first, code in np.argwhere(evidence > model.settings.threshold).tolist():
            above = float(log_odds(rates[first, code]) - log_odds(whole[first, 0]))
            found.append(
                Stretch(
                    float(evidence[first, code]),
                    code,
                    (int(table.starts[first]), int(table.starts[ends[first] - 1]) + width),
                    Usual(by_age[first], above),
                    float(rate_of(log_odds(seen[first, code]) - shift[first, code])),
                    float(rates[first, code]),
                    float(np.exp(shift[first, code])),
                )
            )
    # Of stretches with the same labels, the shortest.
    found.sort(
        key=lambda it: (-round(it.evidence, 6), it.span[1] - it.span[0], model.slices[it.code])
    )
    return _without_early(found)


def _without_early(found: list[Stretch]) -> Iterator[Stretch]:
    """One that has mostly its early errors must wait, as must any that begins before it."""
    waiting: list[Stretch] = []
    for stretch in found:
        (first, end), spans = stretch.span, (it.span for it in waiting if it.code == stretch.code)
        if any(first < other[0] < end for other in spans):
            continue
        if stretch.early_odds < tuning.EARLY_ODDS:
            yield stretch
        else:
            waiting.append(stretch)


def _spread(trials: Floats, seen: Floats, expected: Floats) -> Floats:
    """The variance between the cohorts before each one, beyond that of chance."""
    weights = np.minimum(trials, tuning.ARM_AT)
    excess = (seen - expected) ** 2 - expected * (1 - expected) / np.maximum(trials, 1)
    return np.asarray(_before(weights * excess) / np.maximum(_before(weights), 1))[:-1].clip(0)


def _divergence(seen: Floats, limit: Floats) -> Floats:
    """For one trial, the log likelihood ratio of the rate that was seen against the limit."""
    seen = seen.clip(limit, 1 - 1e-9)
    return np.asarray(seen * np.log(seen / limit) + (1 - seen) * np.log((1 - seen) / (1 - limit)))
