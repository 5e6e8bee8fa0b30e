"""A judge's counts, corrected by what a trusted source said of a sample of the same events.

Events are stratified by the predicted class, and by whether the judge agreed with it. The audits of
each stratum give the share in which the model was truly right, which is applied to the stratum's
other events. So audits may favor some classes, or the disputed events. A class with few audits
leans on the rate of all classes. Only the totals by class are needed, and no confusion matrix.
"""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Numbers
from monitor.scores.classes import ClassCounts, Squares

TableT = TypeVar("TableT", bound=ClassCounts)
FEWEST_AUDITS, _FEWEST_OF_A_KIND = 30, 5
_POOLED_AUDITS = 1.0
"""What the rate of all classes counts for, beside a class's own audits."""


class Audits(NamedTuple):
    """Numbers of events, with one for each cell of a table. `tasks.sources` says what they are."""

    trusted_tp: Floats
    trusted_fp: Floats
    trusted_fn: Floats
    agreed_right: Floats
    agreed_wrong: Floats
    disputed_right: Floats
    disputed_wrong: Floats
    upheld: Floats
    overruled: Floats
    unseen: Floats

    @property
    def agreed(self) -> Floats:
        return self.agreed_right + self.agreed_wrong

    @property
    def disputed(self) -> Floats:
        return self.disputed_right + self.disputed_wrong


class _Stratum(NamedTuple):
    """Of its events that have only the judge's label, how many are of one kind."""

    events: Floats
    variance: Floats


def judged(events: ClassCounts, audits: Audits) -> tuple[Floats, Floats, Floats]:
    """The tp, fp and fn of the events that have no trusted label."""
    pairs = zip((events.tp, events.fp, events.fn), audits[:3], strict=True)
    tp, fp, fn = (np.maximum(counts - trusted, 0.0) for counts, trusted in pairs)
    return tp, fp, fn


def can_correct(events: ClassCounts, audits: Audits) -> Bools:
    """For each slice."""
    agreed, disputed, _ = map(events.total, judged(events, audits))
    of_agreed, of_disputed = events.total(audits.agreed), events.total(audits.disputed)
    has_both = (of_agreed >= np.minimum(agreed, _FEWEST_OF_A_KIND)) & (
        of_disputed >= np.minimum(disputed, _FEWEST_OF_A_KIND)
    )
    return np.asarray(has_both & (of_agreed + of_disputed >= FEWEST_AUDITS))


def agreement(labels: Numbers, compared: Numbers, agreeing: Numbers) -> tuple[float, float]:
    """Of all a source's labels, with its variance. Each argument is by stratum.

    Audits may favor disputes, so each stratum counts for its labels. It is NaN if one has no audit.
    """
    labels = np.maximum(labels, compared)
    if not labels.sum() or ((labels > 0) & (compared <= 0)).any():
        return np.nan, np.nan
    shares, audits = labels / labels.sum(), np.maximum(compared, 1)
    smooth = (agreeing + 1) / (compared + 2)
    return float(shares @ (agreeing / audits)), float(shares**2 @ (smooth * (1 - smooth) / audits))


def corrected(table: TableT, events: ClassCounts, audits: Audits) -> TableT:
    """`events` is `table` without weights. A slice that has too few audits stays as it is.

    Its squares are set so that the usual intervals allow for the size of the audit.
    """
    is_corrected = table.for_cells(can_correct(events, audits))
    agreed, disputed, missed = (
        is_corrected * unaudited * weighed / np.maximum(plain, 1)
        for unaudited, weighed, plain in zip(
            judged(events, audits),
            (table.tp, table.fp, table.fn),
            (events.tp, events.fp, events.fn),
            strict=True,
        )
    )

    def for_slice(values: Numbers) -> Floats:
        return np.asarray(table.for_cells(table.total(values)), np.float64)

    def stratum(size: Floats, hits: Floats, trials: Floats, all_trials: Floats) -> _Stratum:
        pooled = for_slice(hits) / np.maximum(for_slice(all_trials), 1)
        known = trials + _POOLED_AUDITS
        rate = (hits + _POOLED_AUDITS * pooled) / known
        # A few audits that all went one way do not show that all events do.
        smooth = (hits + 0.5 * pooled + 0.25) / (trials + 1)
        return _Stratum(size * rate, size * (size / known + 1) * smooth * (1 - smooth))

    lost = stratum(agreed, audits.agreed_wrong, audits.agreed, audits.agreed)
    won = stratum(disputed, audits.disputed_right, audits.disputed, audits.disputed)
    upheld = stratum(missed, audits.upheld, audits.upheld + audits.overruled, audits.disputed)
    gain, gain_variance = won.events - lost.events, won.variance + lost.variance
    weight = for_slice(agreed + disputed) / np.maximum(
        for_slice(audits.agreed + audits.disputed), 1
    )

    # The other misses are of classes that neither the model nor the judge named.
    others = np.maximum(for_slice(missed - gain - upheld.events), 0)
    shares = audits.unseen + table.support / np.maximum(for_slice(table.support), 1e-9)
    unseen = others * shares / np.maximum(for_slice(shares), 1e-9)
    misses, miss_variance = upheld.events + unseen, upheld.variance + unseen * weight
    # With two classes, one's misses are the other's false alarms.
    is_of_two = (for_slice(table.present.astype(np.int64)) == 2) & table.present & is_corrected
    misses = np.where(is_of_two, for_slice(disputed - gain) - (disputed - gain), misses)
    miss_variance = np.where(is_of_two, for_slice(gain_variance) - gain_variance, miss_variance)

    tp, fp, fn = table.tp + gain, table.fp - gain, table.fn - missed + misses
    squares = table.squares or Squares(table.tp, table.fp, table.fn, 1.0)
    # A hit that is lost is also a false alarm that is gained.
    leverage = np.minimum((tp + fp + fn) / np.maximum(tp, 1e-9), 3) ** 2
    of_tp, of_fp, of_fn = (
        new * np.where(old > 0, square / np.maximum(old, 1e-9), 1)
        for new, old, square in zip(
            (tp, fp, fn), (table.tp, table.fp, table.fn), squares[:3], strict=True
        )
    )
    squares = Squares(
        of_tp, of_fp + leverage * gain_variance, of_fn + miss_variance, squares.typical_weight
    )
    return replace(table, tp=tp.clip(0), fp=fp.clip(0), fn=fn.clip(0), squares=squares)
