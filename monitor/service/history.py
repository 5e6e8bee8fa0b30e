"""Brings the history's database and a checkpoint into step, whatever has happened to either."""

import logging
import math
import sqlite3
from collections.abc import Iterable
from itertools import chain

from monitor.counts.sparse import MinuteCounts
from monitor.counts.windows import first_minute
from monitor.events.times import iso
from monitor.storage.history import HistoryDatabase
from monitor.track.history import HistoryLog, NamedCounts
from monitor.track.tracker import Tracker

log = logging.getLogger(__name__)
_MOST_UNWRITTEN = 2_000_000


def minute_of(tracker: Tracker) -> int:
    return int(tracker.time.now // 60) if math.isfinite(tracker.time.now) else 0


def resume(database: HistoryDatabase, tracker: Tracker, *, was_kept: bool) -> None:
    """`was_kept` says whether the checkpoint had a history to go with it."""
    history, now = tracker.history, minute_of(tracker)
    assert history is not None
    try:
        position = database.position()
    except (sqlite3.Error, OSError) as error:
        log.error("Cannot open the history: %s", error)
        return
    if position is None:
        is_first_batch = was_kept and min(history.sealed, default=0) == 1
        if now and not is_first_batch:
            _seed(history, database, tracker)
        return
    written, minute = position
    if (not was_kept and not now) or (was_kept and written >= history.number):
        # The checkpoint is lost or older, and its events will be read again.
        history.sealed, history.number, history.counted_before = {}, written + 1, minute + 1
        lack = "Events from before then that it had not yet read, such as late labels, are missing."
        database.note(f"The state was lost at {iso(minute * 60)}. {lack}", minute + 1)
    elif not was_kept or written + 1 < min(history.sealed, default=history.number):
        history.number = max(history.number, written + 1)
        history.whole_from = dict.fromkeys(tracker.models, now)
        database.note(f"It lacks what was counted from {iso(minute * 60)} to {iso(now * 60)}.", now)


def _seed(history: HistoryLog, database: HistoryDatabase, tracker: Tracker) -> None:
    """From the longest window, and from what is too new to be in it."""
    history.sealed, longest = {}, max(tracker.settings.window_minutes.values())
    for name, model in tracker.models.items():
        parts: list[Iterable[MinuteCounts]] = []
        for own in (model.traffic, model.labels):
            own.merge()
            parts.append([own.windows[longest].history.by_minute(), own.future.held()])
        parts += (own.held(model.dictionary, tracker.overlay) for own in model.immature)
        for counts in chain.from_iterable(parts):
            names = model.dictionary.names
            history.add(name, NamedCounts(names.classes, names.slices, counts))
        history.whole_from[name] = first_minute(longest, model.labels.end)
    now = minute_of(tracker)
    database.note(
        f"It began at {iso(now * 60)} with what the windows held, whose buckets may lie across "
        "the edges of hours. Earlier counts are not in it.",
        now,
    )


def after_save(database: HistoryDatabase, tracker: Tracker) -> None:
    """Batches wait in every checkpoint while the disk fails, but not without end."""
    history, now = tracker.history, minute_of(tracker)
    assert history is not None
    history.release(database.written or 0)
    if history.size > _MOST_UNWRITTEN:
        history.sealed, database.has_lost_counts = {}, True
        database.note(f"Some counts from before {iso(now * 60)} could not be written.", now)
    if database.has_lost_counts:
        history.whole_from, database.has_lost_counts = dict.fromkeys(tracker.models, now), False
