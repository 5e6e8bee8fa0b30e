"""Forgets one of a model's segment values.

Its counts move to `(other)`, so that the model's totals stay right and the segment still adds up.
"""

from dataclasses import replace

import numpy as np

from monitor import feature_keys
from monitor.alerts.forgetting import unnamed, without_value
from monitor.alerts.incidents import Incident, Resolution
from monitor.counts.forgotten import Forgotten
from monitor.counts.rows import ID, Name, Rows
from monitor.feature_keys import FEATURE_SHIFT
from monitor.names import OTHER, VERSION
from monitor.track.baselines import reset_baseline
from monitor.track.model import Model
from monitor.track.sampled import RowsEdit
from monitor.track.tracker import Tracker
from monitor.track.valid_from import Loss


def has_value(model: Model, gone: Forgotten) -> bool:
    incidents = *model.alerts.incidents.open, *model.alerts.incidents.resolved
    if any(map(gone.covers, model.dictionary.names.slices)) or _categories(model, gone):
        return True
    return any(unnamed(incident, gone, model.task) != incident for incident in incidents)


def forget_value(tracker: Tracker, gone: Forgotten) -> list[Incident]:
    """Returns the incidents that this resolves."""
    assert gone.slice is not None
    model, now, (segment, value) = tracker.models[gone.model], tracker.time.now, gone.slice
    incidents = model.alerts.incidents
    resolved = []
    if segment == VERSION and value in model.given.origins:
        resolved += reset_baseline(model, value, now)
    # Their evidence goes too, or it would open them again under `(other)` or the whole model.
    its_own = [incident for incident in incidents.open if gone.covers(incident.slice)]
    resolved += model.commands(now).resolve(its_own, None)
    for detector in model.alerts.detectors.values():
        detector.forget_value(gone, model.alerts.model)
    codes = np.flatnonzero(list(map(gone.covers, model.dictionary.names.slices)))
    if len(codes):
        model.remap(model.dictionary.forget_values(codes), Resolution.OPERATOR)
    if tracker.settings.joins_in_workers:
        # Their join still has the value, and its corrections must find their pairs.
        model.dictionary.valid_from.note_losses([Loss.SEGMENT_VALUE])
    if tracker.overlay:
        for immature in model.immature:
            immature.repack(model.dictionary, tracker.overlay)
    model.change_rows(_in_rows(gone))
    _in_features(model, gone)
    # Those that have just lost their last cause.
    resolved += model.commands(now).resolve([], None)
    incidents.open = [unnamed(incident, gone, model.task) for incident in incidents.open]
    others = (incident for incident in incidents.resolved if not gone.covers(incident.slice))
    incidents.resolved = [unnamed(incident, gone, model.task) for incident in others]
    return resolved


def _in_rows(gone: Forgotten) -> RowsEdit:
    """Its rows still stand for the model's traffic, but lose their ids."""

    def renamed(name: Name) -> Name:
        return (name[0], OTHER) if gone.covers((name[0], name[1])) else name

    def change(rows: Rows) -> Rows:
        assert gone.slice is not None
        codes = rows.codes.copy()
        codes[rows.are_in(gone.slice), ID] = 0
        return replace(rows, codes=codes).with_segments(renamed)

    return change


def _categories(model: Model, gone: Forgotten) -> set[int]:
    """A feature of the segment's name is taken to hold the same values."""
    assert gone.slice is not None
    segment, value = gone.slice
    names = model.features.vocabulary.names if model.features else {}
    feature = feature_keys.feature_id(segment)
    # A feature's first key has its own name.
    keys = (key for key, name in names.items() if name == value and key != feature << FEATURE_SHIFT)
    return {key for key in keys if key >> FEATURE_SHIFT == feature}


def _in_features(model: Model, gone: Forgotten) -> None:
    if model.features and (keys := _categories(model, gone)):
        vocabulary = model.features.vocabulary
        vocabulary.names = {key: name for key, name in vocabulary.names.items() if key not in keys}
    for episode in model.alerts.state.episodes.spells:
        episode.change = without_value(episode.change, gone)
