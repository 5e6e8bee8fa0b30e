"""Forgets a model or a segment value, in the pipeline and then in every file of the directory.

It starts right after a save, when the journal is empty and the history has every batch. Each step
can be taken twice, so a request that a crash cut short is finished by sending it again.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterator

from monitor.counts.forgotten import Forgotten
from monitor.join.forgetting import Forgetting
from monitor.names import VERSION, printable, slice_name
from monitor.pipeline import Pipeline
from monitor.storage import scrub
from monitor.storage.directory import StateDirectory
from monitor.storage.history import HistoryDatabase
from monitor.track.forgetting import forget_value, has_value
from monitor.track.given import BaselineFile
from monitor.track.operations import NotFound
from monitor.track.tracker import Change
from monitor.web.backend import Forgot, Unavailable

log = logging.getLogger(__name__)
_CHANGES_IN_MEMORY = 100_000
UNFINISHED = "A `forget` was cut short, and has not been finished. Give the same command again."


def forget(
    gone: Forgotten, pipeline: Pipeline, directory: StateDirectory, save: Callable[[], None]
) -> Forgot:
    """`save` raises `Unavailable` if it fails. So does this, or `NotFound`."""
    tracker = pipeline.tracker
    if tracker.history and tracker.history.sealed:
        raise Unavailable("the history cannot be written just now; the log says why")
    mark, was_cut_short = directory.forgetting, directory.forgetting.has(gone)
    model = tracker.models.get(gone.model)
    is_found = model is not None and (gone.slice is None or has_value(model, gone))
    try:
        mark.set(gone, is_saved=False)
        is_found |= _in_history(gone, pipeline, directory)
        is_found |= _in_join(gone, pipeline, save)
        if not (is_found or was_cut_short):
            mark.take_back(gone)
            raise NotFound(f"there is no {_in_words(gone)}{_not_searched(directory)}")
        resolved = _in_pipeline(gone, pipeline, directory)
        save()
        mark.set(gone, is_saved=True)
        deleted = _scrub(pipeline, directory, save)
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(f"it is not wholly forgotten, so ask again: {error}") from error
    log.warning("%s", printable(f"An operator had the monitor forget {_in_words(gone)}."))
    return Forgot(resolved, deleted, list(_what_remains(gone, pipeline)))


def finish_scrub(pipeline: Pipeline, directory: StateDirectory, save: Callable[[], None]) -> None:
    """For a start. If it fails, the mark stays, and with it the warning."""
    try:
        if directory.forgetting.lacks_only_the_scrub:
            _scrub(pipeline, directory, save)
    except (OSError, Unavailable) as error:
        log.error("%s The cause: %s.", UNFINISHED, error)


def _scrub(pipeline: Pipeline, directory: StateDirectory, save: Callable[[], None]) -> list[str]:
    # The last checkpoint has the join's changes, whose keys may have the name in them.
    save()
    return directory.scrub(joining=pipeline.joiner is not None)


def _not_searched(directory: StateDirectory) -> str:
    names = [str(path.relative_to(directory.path)) for path in scrub.uneditable(directory.path)]
    advice = f". These were not searched, so delete them if they may have it: {', '.join(names)}"
    return advice if names else ""


def _in_join(gone: Forgotten, pipeline: Pipeline, save: Callable[[], None]) -> bool:
    if (joiner := pipeline.joiner) is None:
        return False
    forgetting = Forgetting(gone, joiner.state, joiner.overlay)
    for _ in forgetting.run():
        if len(joiner.overlay.changes) > _CHANGES_IN_MEMORY:
            save()
    return forgetting.has_found


def _in_words(gone: Forgotten) -> str:
    model = f"model {gone.model!r}"
    return f"{slice_name(*gone.slice)} of {model}" if gone.slice else model


def _in_history(gone: Forgotten, pipeline: Pipeline, directory: StateDirectory) -> bool:
    """A history that has been turned off still has its file."""
    if not directory.history_path.exists():
        return False
    return HistoryDatabase(directory.history_path, pipeline.settings.history, 0).forget(gone)


def _in_pipeline(gone: Forgotten, pipeline: Pipeline, directory: StateDirectory) -> list[Change]:
    tracker, name = pipeline.tracker, gone.model
    resolved = []
    if gone.slice is None:
        if model := tracker.models.get(name):
            now = tracker.time.now
            resolved = model.commands(now).resolve(model.alerts.incidents.open, None)
        tracker.forget(name)
        holds = directory.deliveries.holds
        for sender, hold in holds.items():
            if hold.models:
                holds[sender] = hold._replace(models=[one for one in hold.models if one != name])
    elif name in tracker.models:
        resolved = forget_value(tracker, gone)
    pipeline.forget(gone)
    return [Change(name, incident) for incident in resolved]


def _what_remains(gone: Forgotten, pipeline: Pipeline) -> Iterator[str]:
    settings, tracker = pipeline.settings, pipeline.tracker
    if gone.slice is None:
        if gone.model in settings.models:
            yield "The settings still name it. Take it out of them, and reload."
    else:
        models = sorted(tracker.models.items())
        if others := [name for name, model in models if has_value(model, gone)]:
            yield f"These models have the value too, and still do: {', '.join(others)}."
        file = tracker.baselines(gone.model)
        if isinstance(file, BaselineFile) and (
            gone.slice in file.tally.slices or file.sample.rows().are_in(gone.slice).any()
        ):
            yield "Its baseline file has the value. Take it out before the next reload or restart."
        if gone.slice in ((VERSION, name) for name in settings.model(gone.model).shadow_versions):
            yield "The settings still name it, in `shadow_versions`. Take it out, and reload."
    if settings.joins_in_workers:
        yield "The workers' join keeps its ids until their horizon, and a label brings it back."
