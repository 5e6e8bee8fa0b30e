"""The upkeep of a model's sample, which holds no name and no feature that its counts would not."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.alerts.incidents import Incident
from monitor.alerts.pockets import meets
from monitor.counts.rows import Name, Rows, Stratum
from monitor.counts.sample import Sample
from monitor.names import OOD, OTHER, UNANSWERED, VERSION
from monitor.settings import ModelSettings
from monitor.track.dictionary import Dictionary
from monitor.track.event_time import ClockTick
from monitor.track.features import FeatureVocabulary

RowsEdit = Callable[[Rows], Rows]
_WAITING_BLOCKS = 32
"""The rows that are not mature yet are divided into about this many blocks."""


def needs_sample(settings: ModelSettings, dictionary: Dictionary, *, has_features: bool) -> bool:
    """With no examples and nothing to search by, no one would read it."""
    has_segments = any(segment not in ("", VERSION) for segment, _ in dictionary.names.slices)
    return bool(settings.examples) or has_features or has_segments


def settled(sample: Sample, tick: ClockTick, *, is_idle: bool) -> Sample:
    block_minutes = max(1, tick.label_lag // _WAITING_BLOCKS)
    return sample.settled(60 * tick.labels.closed_before, 60 * block_minutes, is_idle=is_idle)


def within_limits(rows: Rows, dictionary: Dictionary, features: FeatureVocabulary | None) -> Rows:
    """Names that the model does not have are folded, and its hidden features are left out."""
    if dictionary.folded or dictionary.swept:
        classes, slices = set(dictionary.names.classes), dictionary.names.slices
        known, segments = set[Name](slices), slices.by_segment

        def class_name(name: Name) -> Name:
            is_single = name == name[:1] * 2 and name[0] != UNANSWERED
            return (OTHER, OTHER) if is_single and name[0] not in classes else name

        def segment_name(name: Name) -> Name:
            if name in known:
                return name
            return (name[0], OTHER) if name[0] in segments else ()

        rows = rows.with_classes(class_name).with_segments(segment_name)
    if features and rows.bins.size and (features.is_past_cap or len(features.hidden)):
        shown = np.setdiff1d(features.features, features.hidden)
        rows = rows.with_features(lambda found: np.isin(found, shown))
    return rows


def without_segment(segment: str) -> RowsEdit:
    def change(rows: Rows) -> Rows:
        rows = without_sketches(rows) if segment == OOD else rows
        return rows.with_segments(lambda name: () if name[0] == segment else name)

    return change


def without_features(lost: list[int]) -> RowsEdit:
    return lambda rows: rows.with_features(lambda found: ~np.isin(found, lost))


def without_sketches(rows: Rows) -> Rows:
    return rows.where(rows.strata != Stratum.OUT)


def amended(incident: Incident, change: RowsEdit) -> Incident:
    """It keeps its pocket only if the rows that it was found in still show it."""
    if incident.before is None:
        return incident
    before = incident.before.changed(change)
    is_kept = not incident.where or meets(before.rows(), incident.where).any()
    return replace(incident, before=before, pocket=incident.pocket if is_kept else None)
