"""A model's input features over one window, against their usual values."""

from typing import NamedTuple

import numpy as np

from monitor.counts.features import Histograms, distance, events_in, negligible_sizes
from monitor.events.feature_names import HIDDEN
from monitor.feature_keys import FEATURE_SHIFT, Kind, key
from monitor.scores.classes import defined
from monitor.view.snapshot import FeatureState, ModelState

_FEWEST_FOR_DRIFT = 100
"""Fewer events look far from the usual values by chance alone."""
_ALL_WITHHELD = int(key(0, Kind.OTHER))
"""Among the names, it says of every feature what `Kind.OTHER` says of one."""


class FeatureFigures(NamedTuple):
    """Its fields are keys of the report. None is undefined."""

    type: str | None
    """`numeric`, `categorical`, or `hidden` for ids and free text."""
    missing_share: float | None
    usual_missing_share: float | None
    median: float | None
    """To within its bin, which is 3 to 6% wide."""
    usual_median: float | None
    drift: float | None


def without_feature_values(features: FeatureState) -> FeatureState:
    """Its medians are then withheld. Only incidents quote the names of its categories."""
    return features._replace(names=features.names | {_ALL_WITHHELD: HIDDEN})


def events_of(state: ModelState, window: str) -> int:
    """How many events the window's figures of features rest on."""
    return events_in(state.features.windows[window].counts()) if state.features else 0


def features_of(state: ModelState, window: str) -> dict[str, FeatureFigures]:
    """By name, in order."""
    if (tracked := state.features) is None:
        return {}
    now = Histograms(tracked.windows[window].counts(), tracked.features)
    usual = state.learned.features.histograms(tracked.features)
    numbers, present = now.numbers() + usual.numbers(), now.present() + usual.present()
    negligible = negligible_sizes(usual, now)
    drift = distance(usual.zeroed(negligible), now.zeroed(negligible))
    columns = (
        now.missing_share(),
        usual.missing_share(),
        now.median(),
        usual.median(),
        np.where(np.minimum(usual.events, now.events) < _FEWEST_FOR_DRIFT, np.nan, drift),
    )
    found = {}
    for row, feature in enumerate(tracked.features.tolist()):
        figures = [defined(column[row]) for column in columns]
        kind = "numeric" if 2 * numbers[row] > present[row] else "categorical"
        if int(key(feature, Kind.OTHER)) in tracked.names:
            kind = "hidden"
        if kind == "hidden" or _ALL_WITHHELD in tracked.names:
            figures[2:4] = None, None
        found[tracked.names[feature << FEATURE_SHIFT]] = FeatureFigures(
            kind if present[row] else None, *figures
        )
    return dict(sorted(found.items()))
