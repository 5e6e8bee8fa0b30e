"""Fits restored state to settings that have changed, keeping all that still applies."""

import math
from collections.abc import Iterator

from monitor.alerts.detectors.data_quality import DataQuality
from monitor.alerts.detectors.segment_shares import OodShare, SegmentShares
from monitor.alerts.incidents import Resolution
from monitor.events.segments import segment_paths
from monitor.names import OOD, VERSION
from monitor.settings import Fields, Settings
from monitor.tasks import Tasks
from monitor.tasks.base import Task
from monitor.tasks.multiclass import Multiclass
from monitor.track.model import Model
from monitor.track.tracker import Tracker


def reconcile(tracker: Tracker, old: Settings) -> Iterator[str]:
    """Yields a sentence for each thing that is dropped or starts afresh."""
    new, old_tasks = tracker.settings, Tasks(old)
    for window in old.windows:
        if old.window_minutes[window] not in new.window_minutes.values():
            yield f"Dropped the {window} window, which is no longer set."
    for name, model in list(tracker.models.items()):
        before, task = old_tasks[name], tracker.tasks[name]
        if why := _counts_differently(model, before, task):
            tracker.drop(name)
            yield f"Dropped all state of model {name}: {why}."
            continue
        tracker.set_windows(name)
        notes = [
            *_trailing(model, name, tracker, old),
            *_weights(model, name, old, new),
            *_scores(model, before, task),
            *_segments(model, name, old, new),
            *_features_and_examples(model, name, old, new),
            *_alerts(model, tracker, name, before),
            *filter(None, [tracker.follow_baseline_setting(name)]),
        ]
        yield from (f"Model {name}: {note}." for note in notes)


def _counts_differently(model: Model, before: Task, task: Task) -> str | None:
    if isinstance(before, Multiclass) != isinstance(task, Multiclass) or (
        not isinstance(task, Multiclass) and before.name != task.name
    ):
        return f"its task changed from {before.name} to {task.name}"
    if not isinstance(task, Multiclass) and before.settings.separator != task.settings.separator:
        return "its separator changed"
    if task.takes_sets and _renames_places(model, before, task):
        return "`classes` now gives other names to the places of its lists"
    if any(task.spell(name) != before.spell(name) for name in model.dictionary.names.classes):
        return "its classes are now spelled differently"
    return None


def _renames_places(model: Model, before: Task, task: Task) -> bool:
    old, new = before.settings.classes, task.settings.classes
    numbers = [str(at) for at in range(max(len(old), len(new)))]
    places = zip(old or numbers, new or numbers, strict=False)
    return any(was != name and was in model.dictionary.names.classes for was, name in places)


def _trailing(model: Model, name: str, tracker: Tracker, old: Settings) -> Iterator[str]:
    now = tracker.time.now
    if tracker.settings.label_lag_of(name) > old.label_lag_of(name) and math.isfinite(now):
        model.labels.empty_windows(int(model.labels.end // 60) + 1)
        yield "emptied its windows of labels, which now trail further behind"
    elif tracker.overlay is None and any(own.shelved.chunks for own in model.immature):
        for immature in model.immature:
            immature.clear(None)
        model.labels.empty_windows(int(now // 60) + 1)
        yield "emptied its windows of labels, since those that waited were in the join's store"


def _weights(model: Model, name: str, old: Settings, new: Settings) -> Iterator[str]:
    """F1 with weights can be far from F1 without them, which is no fall."""
    before, now = (
        (own.model(name).label_sampling, any(fields.weight for fields in _every_fields(own)))
        for own in (old, new)
    )
    if before == now:
        return
    yield "its weights changed, and `overall` keeps earlier labels as they were counted"
    if "" not in model.given.origins:
        model.alerts.forget_baselines()
        yield "dropped its baseline, to learn it with the new weights"


def _scores(model: Model, before: Task, task: Task) -> Iterator[str]:
    old, new = (
        (own.positive, own.settings.score_range, own.settings.score_of) for own in (before, task)
    )
    if old == new:
        return
    model.remap(model.dictionary.drop_scores())
    yield "dropped its score histograms, because `positive`, `score_range` or `score_of` changed"


def _features_and_examples(model: Model, name: str, old: Settings, new: Settings) -> Iterator[str]:
    is_set = any(fields.features for fields in _every_fields(new))
    if model.features and (not is_set or _listed_features(old) - _listed_features(new)):
        model.features = None
        model.alerts.detectors[DataQuality.name] = DataQuality()
        why = "because one has left the list" if is_set else "which are no longer set"
        yield f"dropped its input features, {why}"
    if not (most := new.model(name).examples):
        model.drop_examples()
    model.examples = model.examples[:most]


def _listed_features(settings: Settings) -> set[str]:
    lists = (own.features for own in _every_fields(settings) if isinstance(own.features, list))
    return set().union(*lists)


def _every_fields(settings: Settings) -> list[Fields]:
    return [settings.fields, *(settings.source(name).fields for name in settings.sources)]


def _named_segments(settings: Settings) -> set[str] | None:
    named = [segment_paths(fields) for fields in _every_fields(settings)]
    return None if None in named else {VERSION}.union(*(paths or () for paths in named))


def _segments(model: Model, name: str, old: Settings, new: Settings) -> Iterator[str]:
    named, crossed = _named_segments(new), new.model(name).crossed
    if new.join and crossed.keys() - old.model(name).crossed.keys():
        model.dictionary.expect_new_cross()
    if (named, crossed, new.bins) != (_named_segments(old), old.model(name).crossed, old.bins):
        # The values that this makes would be held to a share of 0.
        model.alerts.detector(SegmentShares).forget_baseline()
    for segment in model.dictionary.names.segments():
        why = "no longer set"
        if segment == OOD and any(fields.ood_score for fields in _every_fields(old)):
            has_scores = any(fields.ood_score for fields in _every_fields(new))
            is_set = has_scores and old.model(name).ood == new.model(name).ood
            why = "whose threshold changed" if has_scores else why
        elif segment in old.model(name).crossed:
            is_set = segment in crossed
        else:
            is_set = named is None or segment in named
        parts = crossed.get(segment, [segment])
        if is_set and all(old.bins.get(part) == new.bins.get(part) for part in parts):
            continue
        model.remap(model.dictionary.drop_segment(segment))
        if segment == OOD:
            model.alerts.detector(OodShare).forget_baseline()
        yield f"dropped segment {segment}, " + ("whose bins changed" if is_set else why)


def _alerts(model: Model, tracker: Tracker, name: str, before: Task) -> Iterator[str]:
    context = model.context(tracker.tasks[name], tracker.settings.limits)
    reference = context.settings.reference
    if reference and reference != before.settings.alerts.reference:
        if reference.start.timestamp() >= (model.label_queue.next_minute or 0) * 60:
            model.alerts.forget_baselines()
            yield "dropped its baseline, to learn the new reference period"
        else:
            yield (
                "kept its baseline, because the new reference period has begun already; "
                "start from an empty state_dir to learn that period from Kafka"
            )
    for code in filter(context.is_shadow, context.versions):
        if context.slices[code][1] not in before.settings.shadow_versions:
            for incident in model.alerts.retire(context.slices[code], context, tracker.time.now):
                yield f"resolved the {incident.kind} incident of a version that is now a shadow"
    yield from model.alerts.apply_settings(before.settings.alerts, context)
    for incident in model.alerts.refresh(context, tracker.time.now, Resolution.SETTINGS):
        yield f"resolved its {incident.kind} incident, which the settings no longer ask for"
