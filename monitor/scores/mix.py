"""Comparing class mixes, and asking what the counts would be under another one."""

import math

import numpy as np

from monitor.arrays import Floats, Numbers
from monitor.scores.classes import ClassTable, Confusions, ratio
from monitor.scores.intervals import WeightedShare


def total_variation(first: Numbers, second: Numbers) -> float:
    """The share of one distribution that must move to make it the other."""
    if not first.sum() or not second.sum():
        return math.nan
    return float(np.abs(first / first.sum() - second / second.sum()).sum() / 2)


def largest_shift(before: ClassTable, now: ClassTable) -> float:
    """The most that any true class's share has moved, in standard deviations."""
    if not before.support.sum() or not now.support.sum():
        return 0.0
    # The arcsine of a share has a variance that does not depend on the share.
    was, share = (
        np.arcsin(np.sqrt(table.support / table.support.sum())) for table in (before, now)
    )
    variance = _variance_of_shares(before) + _variance_of_shares(now)
    return float((2 * np.abs(share - was) / np.sqrt(variance)).max())


def _variance_of_shares(table: ClassTable) -> Floats | float:
    total = float(table.support.sum())
    if (squared := table.squares) is None:
        return 1 / total
    squares, rest = squared.tp + squared.fn, np.asarray(total - table.support)
    effect = WeightedShare.of(
        rest, table.support, squares.sum() - squares, squares, squared.typical_weight
    ).design_effect()
    return effect / total


def reweighted(table: ClassTable, support: Numbers, confusions: Confusions | None) -> ClassTable:
    """What the same model would score if its true classes came in the numbers `support`.

    A class's false positives follow the classes that `confusions` says they come from, or the
    traffic as a whole where it does not say. Classes with no support in `table` drop out.
    """
    weight = np.fmax(ratio(support, table.support), 0)
    kept = weight * table.support
    others = ratio(kept.sum() - kept, table.support.sum() - table.support)
    fp_weight = np.where(np.isnan(others), ratio(kept.sum(), table.support.sum()), others)
    if confusions is not None:
        size = len(weight)
        old = np.bincount(confusions.predicted, confusions.count, size)
        new = np.bincount(confusions.predicted, confusions.count * weight[confusions.truth], size)
        fp_weight = np.where(old > 0, ratio(new, old), fp_weight)
    return ClassTable(table.tp * weight, table.fp * np.fmax(fp_weight, 0), table.fn * weight)


def at_mix_of(table: ClassTable, usual: ClassTable) -> ClassTable:
    """What `table` would be if its true classes came as those of `usual` do.

    Each class first gets one label that fares as its usual ones do, so that a class with few labels
    or none neither drops out nor swings the result.
    """
    one_label = np.fmax(ratio(1, usual.support), 0)
    filler = reweighted(usual, one_label * usual.support, usual.confusions)
    confusions = None
    if usual.confusions is not None:
        ours, theirs = table.confusions or Confusions(), usual.confusions
        confusions = Confusions(
            np.r_[ours.truth, theirs.truth],
            np.r_[ours.predicted, theirs.predicted],
            np.r_[ours.count, theirs.count * one_label[theirs.truth]],
        )
    filled = ClassTable(table.tp + filler.tp, table.fp + filler.fp, table.fn + filler.fn)
    return reweighted(filled, usual.support, confusions)
