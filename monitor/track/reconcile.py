"""Fits restored state to settings that have changed, keeping all that still applies.

Sources are shared, so a change to one reaches a model only through what that model has counted.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from monitor.alerts.incidents import Resolution
from monitor.alerts.moves import Why
from monitor.alerts.steps import Source
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.weights import has_weights
from monitor.events.segments import named_paths, segment_paths
from monitor.feature_keys import FEATURE_SHIFT, feature_id
from monitor.names import OOD, OTHER, VERSION
from monitor.settings import AlertSettings, Settings
from monitor.settings.fields import FieldPath
from monitor.settings.sources import HTTP
from monitor.tasks import Tasks
from monitor.tasks.base import Task
from monitor.tasks.scheme import splits_a_class, why_apart
from monitor.track.features import ModelFeatures
from monitor.track.given import BaselineFile
from monitor.track.model import Model
from monitor.track.reweighting import DROPPED_BASELINE, Reweighting
from monitor.track.sampled import without_features, without_segment
from monitor.track.tracker import Tracker


class Effect(NamedTuple):
    """One thing that a change of settings does to the state."""

    sentence: str
    is_loss: bool
    """Whether something that was counted or learned is gone, which the old settings cannot undo."""


def loss(sentence: str) -> Effect:
    return Effect(sentence, is_loss=True)


def note(sentence: str) -> Effect:
    return Effect(sentence, is_loss=False)


def reconcile(tracker: Tracker, old: Settings) -> Iterator[Effect]:
    new, old_tasks = tracker.settings, Tasks(old)
    for window in old.windows:
        if old.window_minutes[window] not in new.window_minutes.values():
            yield loss(f"Dropped the {window} window, which is no longer set.")
    if moved := _moved_weights(old, new):
        said = "`fields.weight` changed. A model that gains or loses weights learns a new baseline."
        live = HTTP, *new.topic_sources
        is_loss = any(old.source(it).fields.weight != new.source(it).fields.weight for it in live)
        yield Effect(said, is_loss)
    for name in tracker.restored:
        model, before, task = tracker.models[name], old_tasks[name], tracker.tasks[name]
        if why := _counts_differently(model, before, task):
            tracker.end_corrections(name)
            tracker.drop(name)
            yield loss(f"Dropped all state of model {name}: {why}.")
            continue
        tracker.set_windows(name)
        effects = [
            *_trailing(model, name, tracker, old),
            *of_the_join(name, old, new),
            *_weights(model, name, old, new, moved),
            *_scored_events(model, before, task),
            *_label_sources(model, before, task),
            *_scores(model, before, task),
            *_segments(model, name, tracker, old),
            *_features_and_examples(model, name, old, new),
            *_alerts(model, before, tracker.time.now),
            *_baseline_file(model, name, tracker, before),
        ]
        yield from (it._replace(sentence=f"Model {name}: {it.sentence}.") for it in effects)


def _counts_differently(model: Model, before: Task, task: Task) -> str | None:
    classes = set(model.dictionary.names.classes) - {OTHER}
    if why := why_apart(before, task, classes):
        return why
    spellings = {*before.settings.aliases, *task.settings.aliases, *map(str.upper, classes)}
    is_renamed = any(task.spell(name) != before.spell(name) for name in classes)
    if is_renamed or splits_a_class(before, task, classes, spellings):
        return "its classes are now spelled differently"
    return None


def of_the_join(name: str, old: Settings, new: Settings) -> Iterator[Effect]:
    before, join = old.join_of(name), new.join_of(name)
    if before and join and join.horizon < before.horizon:
        yield loss("lets go of the ids that are past its horizon, which is now shorter")
    if before and join and join.assume_label not in (None, before.assume_label):
        yield loss(
            f"gives the label {join.assume_label} to the predictions that wait, at their horizon"
        )
    if before and not join and new.join:
        yield loss("has no join, so the predictions that wait will get no label")


def _trailing(model: Model, name: str, tracker: Tracker, old: Settings) -> Iterator[Effect]:
    now = tracker.time.now
    if tracker.settings.label_lag_of(name) or not tracker.settings.joins(name):
        model.alerts.state.timing.stop()
    if tracker.settings.label_lag_of(name) > old.label_lag_of(name) and math.isfinite(now):
        model.labels.empty_windows(int(model.labels.end // 60) + 1)
        yield loss("emptied its windows of labels, which now trail further behind")
    elif tracker.overlay is None and any(held.shelved.chunks for held in model.immature):
        for immature in model.immature:
            immature.clear(None)
        model.labels.empty_windows(int(now // 60) + 1)
        yield loss(
            "emptied its windows of labels, since those that waited were in the join's store"
        )


def _moved_weights(old: Settings, new: Settings) -> list[tuple[FieldPath | None, FieldPath | None]]:
    """The old path and the new, for each source in which they differ."""
    sources = {*old.sources, *new.sources}
    paths = [(old.source(key).fields.weight, new.source(key).fields.weight) for key in sources]
    return [pair for pair in [(old.fields.weight, new.fields.weight), *paths] if pair[0] != pair[1]]


def _weights(
    model: Model,
    name: str,
    old: Settings,
    new: Settings,
    moved: list[tuple[FieldPath | None, FieldPath | None]],
) -> Iterator[Effect]:
    """F1 with weights can be far from F1 without them, which is no fall."""
    sampling = new.model(name).label_sampling
    if not moved and sampling == old.model(name).label_sampling:
        return
    lately = model.labels.window_total(max(model.labels.windows)).of_whole_model()
    labels = lately if len(lately) else model.labels.overall_total().of_whole_model()
    had_weights = model.reweighting.had_weights if model.reweighting else has_weights(labels.keys)
    can_have_weights = sampling or any(fields.weight for fields in new.every_fields)
    if sampling != old.model(name).label_sampling or (had_weights and not can_have_weights):
        model.reweighting = None
        yield note("its weights changed, and `overall` keeps earlier labels as they were counted")
        yield from _relearn(model)
    elif len(labels) and any(was if had_weights else path for was, path in moved):
        horizon = join.horizon if (join := new.join_of(name)) else 0
        model.reweighting = Reweighting(had_weights, int((model.traffic.end + horizon) // 60) + 1)


def _scored_events(model: Model, before: Task, task: Task) -> Iterator[Effect]:
    """A baseline that has events which no longer count would hide a fall, or make one."""
    names = {*model.dictionary.names.classes, *before.settings.no_label}
    has_other_marks = any(before.is_no_label(name) != task.is_no_label(name) for name in names)
    has_other_misses = before.settings.unanswered != task.settings.unanswered and (
        model.labels.overall_total().of_whole_model().total(Measure.UNANSWERED)
    )
    if has_other_marks or has_other_misses:
        yield note(
            "other events now count, and `overall` keeps earlier labels as they were counted"
        )
        yield from _relearn(model)


def _label_sources(model: Model, before: Task, task: Task) -> Iterator[Effect]:
    if before.settings.label_sources != task.settings.label_sources:
        file = model.given.counts.where(cells.is_for_alerts(model.given.counts.keys))
        model.alerts.changes = model.commands(model.traffic.end).change_sources(file)
        yield loss("learns its baseline of F1 afresh, because `label_sources` changed")


def _relearn(model: Model) -> Iterator[Effect]:
    if "" not in model.given.origins:
        _forget_baseline(model)
        yield loss(DROPPED_BASELINE)


def _forget_baseline(model: Model) -> None:
    """What this resolves is reported with the rest, by `_alerts`."""
    model.alerts.changes = model.commands(model.traffic.end).set_baseline(None, Resolution.SETTINGS)


def _scores(model: Model, before: Task, task: Task) -> Iterator[Effect]:
    old, new = (
        (one.positive, one.settings.score_range, one.settings.score_of) for one in (before, task)
    )
    if old == new:
        return
    model.remap(model.dictionary.drop_scores(), Resolution.SETTINGS)
    yield loss(
        "dropped its score histograms, because `positive`, `score_range` or `score_of` changed"
    )


def _features_and_examples(
    model: Model, name: str, old: Settings, new: Settings
) -> Iterator[Effect]:
    if model.features and not any(fields.features for fields in new.every_fields):
        model.change_rows(without_features(model.features.vocabulary.features.tolist()))
        model.features = None
        model.alerts.drop_gathered(Source.FEATURES)
        yield loss("dropped its input features, which are no longer set")
    elif model.features and (lost := _lost_features(model.features, old, new)):
        vocabulary = model.features.vocabulary
        names = ", ".join(sorted(vocabulary.names[feature << FEATURE_SHIFT] for feature in lost))
        # The windows begin again, since they hold the lost features' values too.
        model.features = None
        model.ensure_features().vocabulary.include(vocabulary.without(lost))
        model.change_rows(without_features(lost))
        yield loss(f"dropped the input features that have left the list: {names}")
    if old.model(name).examples and not new.model(name).examples:
        model.drop_ids()
        yield loss("dropped the ids of its examples, since `examples` is now 0")


def _lost_features(features: ModelFeatures, old: Settings, new: Settings) -> list[int]:
    """A model that has a feature which no list named takes its features from no list."""
    had = set(features.vocabulary.features.tolist())
    return sorted(had - _listed_features(new)) if had <= _listed_features(old) else []


def _listed_features(settings: Settings) -> set[int]:
    paths = (fields.features for fields in settings.every_fields)
    return {feature_id(name) for one in paths if isinstance(one, list) for name in named_paths(one)}


def _ood_fields(settings: Settings) -> set[str]:
    names = "ood_score", "embedding"
    return {name for name in names for fields in settings.every_fields if getattr(fields, name)}


def _named_segments(settings: Settings) -> set[str] | None:
    named = [segment_paths(fields) for fields in settings.every_fields]
    return None if None in named else {VERSION}.union(*(paths or () for paths in named))


def _segments(model: Model, name: str, tracker: Tracker, old: Settings) -> Iterator[Effect]:
    new = tracker.settings
    named, crossed = _named_segments(new), new.model(name).crossed
    if new.joins(name) and crossed.keys() - old.model(name).crossed.keys():
        model.dictionary.expect_new_cross()
    for segment in model.dictionary.names.segments():
        why = "no longer set"
        if segment == OOD and _ood_fields(old):
            has_scores = _ood_fields(old) <= _ood_fields(new)
            is_set = has_scores and old.model(name).ood == new.model(name).ood
            why = "whose threshold changed" if has_scores else why
        elif segment in old.model(name).crossed:
            is_set = segment in crossed
        else:
            is_set = named is None or segment in named
        parts = crossed.get(segment, [segment])
        if is_set and all(_edges(old, name, part) == _edges(new, name, part) for part in parts):
            continue
        model.remap(model.dictionary.drop_segment(segment), Resolution.SETTINGS)
        model.change_rows(without_segment(segment))
        if segment in old.model(name).crossed:
            tracker.end_corrections(name)
        yield loss(f"dropped segment {segment}, {'whose bins changed' if is_set else why}")


def _edges(settings: Settings, model: str, segment: str) -> list[float]:
    return sorted(settings.bins_of(model).get(segment, ()))


def _alerts(model: Model, before: Task, now: float) -> Iterator[Effect]:
    context, was = model.declared(), before.settings.alerts
    reference = context.settings.reference
    if reference and reference != was.reference:
        if reference.start.timestamp() >= (model.label_queue.next_minute or 0) * 60:
            _forget_baseline(model)
            yield loss("dropped its baseline, to learn the new reference period")
        else:
            yield note(
                "kept its baseline, because the new reference period has begun already; "
                "start from an empty state_dir to learn that period from Kafka"
            )
    for what, height in sorted(_floors(was) - _floors(context.settings)):
        yield note(f"dropped the evidence for the floor of {height:g} on {what}")
    overall = Counts.sum(
        counts.overall_total().of_whole_model() for counts in (model.traffic, model.labels)
    )
    is_switched_on = context.settings.enabled and not was.enabled
    commands = model.commands(now)
    for incident in commands.apply_settings(overall if is_switched_on else None):
        yield note(f"resolved its {incident.kind} incident, which the settings no longer ask for")
    for code in filter(context.is_shadow, context.versions):
        if context.slices[code][1] not in before.settings.shadow_versions:
            change = model.rollout.retire(code, int(max(now, 0) // 60))
            for incident in commands.retire(change):
                yield note(
                    f"resolved the {incident.kind} incident of a version that is now a shadow"
                )


def _baseline_file(model: Model, name: str, tracker: Tracker, before: Task) -> Iterator[Effect]:
    has_file = isinstance(tracker.baselines(name), BaselineFile)
    would_lose = has_file and _has_more_than_its_file(model, before)
    if not (done := tracker.follow_baseline_setting(name)):
        return
    if not model.given.is_from_settings:
        yield loss(done)
    elif would_lose:
        # A loss is shown to every reader, so it does not name the file.
        yield loss("dropped the baseline that it had, and took its baseline from a file")
    else:
        yield note(done)


def _has_more_than_its_file(model: Model, before: Task) -> bool:
    """What it has learned for want of a file that could be read does not count."""
    learned, given = model.alerts.learned(model.declared()), model.given
    if before.settings.baseline is None:
        return bool(learned.armed[:1].any())
    is_uploaded = "" in given.origins and not given.is_from_settings
    has_moved = any(move.why != Why.FILE for move in learned.moves[-1:])
    return is_uploaded or has_moved or model.alerts.incidents.is_paging


def _floors(settings: AlertSettings) -> set[tuple[str, float]]:
    floors = {
        "F1": settings.min_f1,
        "precision": settings.min_precision,
        "recall": settings.min_recall,
    }
    floors |= {f"class {name}": f1 for name, f1 in settings.min_class_f1.items()}
    return {(what, height) for what, height in floors.items() if height}
