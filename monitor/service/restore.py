"""A pipeline from the checkpoint, under the settings of now. A start and a reload share all of it.

`resume` changes nothing outside the pipeline that it makes, so a reload can still be turned down
afterward. `take_up` commits the directory to it.
"""

import logging
from typing import NamedTuple

from monitor.names import printable
from monitor.pipeline import Pipeline
from monitor.service.history import new_log
from monitor.settings import Settings
from monitor.storage.checkpoint import Offsets, StateError, StoredCheckpoint, mismatch
from monitor.storage.directory import StateDirectory
from monitor.storage.history import HistoryDatabase
from monitor.track.history import HistoryLog
from monitor.track.reconcile import Effect, loss, reconcile
from monitor.track.tracker import Baselines, no_baselines

log = logging.getLogger(__name__)


class Resumed(NamedTuple):
    pipeline: Pipeline
    offsets: Offsets
    effects: list[Effect]


def restore(
    directory: StateDirectory, settings: Settings, baselines: Baselines = no_baselines
) -> tuple[Pipeline, Offsets]:
    """For a start."""
    if directory.restored:
        log.info("Resuming from the checkpoint in %s", directory.path)
    resumed = resume(directory, settings, baselines)
    take_up(resumed, directory)
    return resumed.pipeline, resumed.offsets


def resume(directory: StateDirectory, settings: Settings, baselines: Baselines) -> Resumed:
    """Raises `StateError`."""
    saved, directory.restored = directory.restored, None
    history = _history_log(saved) if settings.history.enabled else None
    try:
        stored = saved.pipeline if saved else None
        pipeline = Pipeline(settings, stored, directory.store, baselines, history)
    except ValueError as error:
        # Each detector's fields are checked only here.
        raise mismatch(directory.path / "checkpoint", error) from error
    if saved is None or (before := directory.saved_settings) is None:
        return Resumed(pipeline, Offsets(), [])
    if saved.offsets.next and _moves_the_join(before, settings):
        raise StateError(
            f"the state in {directory.path} cannot be kept: a join that moves into or out of the "
            "workers would count events twice. Use another state_dir, which is filled from Kafka."
        )
    effects = list(reconcile(pipeline.tracker, before))
    ids = saved.pipeline.join.stats.entries if saved.pipeline.join else 0
    if ids and not settings.join:
        effects.append(loss(f"Dropped the join's {ids:,} ids: `join` is not set."))
    elif settings.join and ids > settings.join.max_entries:
        effects.append(loss("The join will let go of the ids that are past join.max_entries."))
    if settings.history.enabled and settings.history.keep < before.history.keep:
        effects.append(
            loss("The history will let go of the days that are past the new history.keep.")
        )
    return Resumed(pipeline, saved.offsets, effects)


def take_up(resumed: Resumed, directory: StateDirectory) -> None:
    pipeline, directory.history = resumed.pipeline, None
    if history := pipeline.tracker.history:
        settings = pipeline.settings.history
        directory.history = HistoryDatabase(directory.history_path, settings, history.number - 1)
    for effect in resumed.effects:
        log.warning("Settings changed. %s", printable(effect.sentence))
    losses = [effect.sentence for effect in resumed.effects if effect.is_loss]
    if losses or directory.is_of_older_format:
        kept = f"The earlier state is kept in {directory.keep_copy()}, which can be a state_dir."
        log.warning("%s", kept)
        if losses:
            count = len(resumed.effects)
            further = f" The log lists {count:,} changes." if count > 1 else ""
            directory.last_loss = f"Settings changed. {losses[0]}{further} {kept}"


def _history_log(saved: StoredCheckpoint | None) -> HistoryLog:
    if saved and saved.history:
        return HistoryLog.load(saved.history)
    return new_log(has_past=bool(saved and saved.pipeline.tracker.models))


def _moves_the_join(before: Settings, now: Settings) -> bool:
    """Workers that already ran may gain or lose `join`, since their offsets carry on."""
    has_moved = before.has_workers != now.has_workers
    return has_moved and (before.joins_in_workers or now.joins_in_workers)
