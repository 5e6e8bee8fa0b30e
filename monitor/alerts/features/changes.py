"""What a feature was and what it is, in figures and in words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor import feature_keys
from monitor.alerts.features.record import Block, Problem, Record
from monitor.arrays import Bools
from monitor.counts.features import Histograms
from monitor.feature_keys import FEATURE_SHIFT, Kind
from monitor.fits import LONGEST

_NAMED = 3
_LENGTH = "length"
"""The one problem that no feature has, but only an embedding."""


class FeatureChange(NamedTuple):
    """Checkpoints store it as an array, so the order is part of their format."""

    feature: str
    problem: str
    before: float
    """A share, a run's length, or a typical value, by the problem. So is the next."""
    now: float
    text: str


def unseen_cells(usual: Histograms, now: Histograms) -> Bools:
    """Categories that the usual values lack, and numbers where there were none."""
    nearest = np.append(usual.keys, 0)[usual.keys.searchsorted(now.keys)]
    is_known = (nearest == now.keys) & (now.kinds == Kind.CATEGORY)
    had_no_numbers = (usual.numbers() == 0) & (usual.present() > 0)
    return np.asarray(np.where(now.kinds == Kind.NUMBER, had_no_numbers[now.rows], ~is_known))


def describe(
    problem: Problem,
    block: Block,
    record: Record,
    usual: Histograms,
    now: Histograms,
    names: Mapping[int, str],
) -> FeatureChange:
    """Both histograms are of this one feature."""
    feature = names[int(now.features[0]) << FEATURE_SHIFT]
    match problem:
        case Problem.MISSING:
            before, after = float(usual.missing_share()[0]), block.missing
            text = f"is missing from {after:.0%} of events, against a usual {before:.0%}"
        case Problem.UNSEEN:
            before, after = 0.0, block.unseen
            text = _unseen(after)
            if new := _commonest(now, unseen_cells(usual, now), names):
                text += f", such as {new}"
            if old := _commonest(usual, usual.kinds == Kind.CATEGORY, names):
                text += f", and usually has {old}"
        case Problem.STUCK:
            before, after = record.longest_like(block.run), block.run.length
            value = _commonest(now, now.values == now.values.max(initial=0), names)
            text = _stuck(value, before, after)
        case Problem.SCALE:
            before, after = _typical(usual), _typical(now)
            text = f"has changed scale, from about {_rough(before)} to about {_rough(after)}"
        case Problem.MOVED:
            before, after, text = _move(usual, now, names)
    return FeatureChange(feature, problem, before, after, f"{feature} {text}")


def other_length(usual: int, length: int, share: float) -> FeatureChange:
    numbers = f"over {LONGEST:,}" if length > LONGEST else f"{length:,}"
    text = f"has {numbers} numbers in {share:.0%} of events, and {usual:,} in the baseline file"
    return FeatureChange(
        "embedding", _LENGTH, usual, length, f"embedding {text}, so its encoder is new"
    )


def without_values(change: FeatureChange) -> FeatureChange:
    """With its shares and lengths, but nothing of what the feature held."""
    before, now = change.before, change.now
    if change.problem in (Problem.MISSING, _LENGTH):
        return change
    match change.problem:
        case Problem.UNSEEN:
            text = _unseen(now)
        case Problem.STUCK:
            text = _stuck("", before, now)
        case Problem.SCALE:
            before, now, text = math.nan, math.nan, "has changed scale"
        case _:
            before, now, text = math.nan, math.nan, "moved from its usual values"
    return change._replace(before=before, now=now, text=f"{change.feature} {text}")


def _unseen(share: float) -> str:
    return f"has unseen values in {share:.0%} of events"


def _stuck(value: str, longest: float, length: float) -> str:
    past = f"its longest run was {longest:,.0f}" if longest else "used to vary"
    return f"has had {value or 'one value'} for {length:,.0f} events in a row, and {past}"


def _typical(histograms: Histograms) -> float:
    """The median size, with the sign that most numbers of that size have."""
    size, is_number = histograms.magnitude()[0], histograms.kinds == Kind.NUMBER
    numbers = feature_keys.bin_values(feature_keys.code_of(histograms.keys[is_number]))
    balance = (np.abs(numbers) == size) * numbers @ histograms.values[is_number]
    return float(-size if balance < 0 else size)


def _move(usual: Histograms, now: Histograms, names: Mapping[int, str]) -> tuple[float, float, str]:
    before, after = (float(side.median()[0]) for side in (usual, now))
    if abs(after - before) > 0:
        return before, after, f"moved, from a median of about {_rough(before)} to {_rough(after)}"
    if not len(now.keys):
        before = float(usual.missing_share()[0])
        return before, 1.0, f"moved, from missing in {before:.0%} of events to missing in all"
    shares = dict(zip(usual.keys.tolist(), usual.shares().tolist(), strict=True))
    moves = [
        (shares.get(key, 0.0), share, key)
        for key, share in zip(now.keys.tolist(), now.shares().tolist(), strict=True)
    ]
    before, after, key = max(moves, key=lambda move: move[1] - move[0])
    value = _value(key, names) or "one value"
    return before, after, f"moved, with {value} going from {before:.0%} to {after:.0%} of events"


def _commonest(histograms: Histograms, among: Bools, names: Mapping[int, str]) -> str:
    keys = histograms.keys[among][np.argsort(-histograms.values[among], kind="stable")]
    return ", ".join(filter(None, (_value(key, names) for key in keys[:_NAMED].tolist())))


def _value(key: int, names: Mapping[int, str]) -> str | None:
    """None for a category that may not be shown."""
    keys = np.array([key])
    if feature_keys.kind_of(keys)[0] == Kind.NUMBER:
        number = float(feature_keys.bin_values(feature_keys.code_of(keys))[0])
        return f"about {_rough(number)}" if number else "0"
    return f'"{names[key]}"' if names.get(key) else None


def _rough(number: float) -> str:
    """A bin tells two digits at most."""
    return f"{float(f'{number:.2g}'):,.10g}"
