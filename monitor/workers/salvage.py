"""Finds out whether a rebuilt join is whole, and makes a sound one of what is left if it is not.

A record holds whole entries, so each entry that is left is as the join last wrote it. What can be
wrong is around them: the statistics count lost entries, and the queues have lost chunks.
"""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from monitor.join import entry as entries
from monitor.join.entry import JoinEntry
from monitor.join.notes import KeysByMinute
from monitor.join.state import JoinState
from monitor.join.stats import JoinStats
from monitor.join.store import Overlay
from monitor.workers.changelog import LocalCopy

_ENTRIES = entries.key_as_spelled("")


def is_whole(copy: LocalCopy) -> bool:
    """Counting the entries also finds a loss that an earlier worker went past in silence."""
    position = copy.position
    position.is_checked = position.is_checked or (
        position.whole_from <= position.summary.obsolete_before
        and sum(1 for _ in copy.store.items(_ENTRIES)) == position.summary.held.entries
        and not _lost_chunks(copy)
    )
    return position.is_checked


def salvage(copy: LocalCopy, state: JoinState, overlay: Overlay) -> int:
    """Mends `state`, with its changes in `overlay`. Returns the number of ids that are lost."""
    overlay.changes.update(dict.fromkeys(_lost_chunks(copy), msgspec.msgpack.encode([])))
    held = JoinStats()
    unqueued: KeysByMinute = defaultdict(list)
    for key, value in copy.store.items(_ENTRIES):
        entry = entries.decode(value)
        held.entries += 1
        held.waiting_labels += entry.is_waiting
        for prediction in entry.predictions:
            held.of(prediction.model).pending += prediction.counted is None
        for minute in {time // 60 for time in _times(entry) if time <= copy.position.lost_until}:
            unqueued[minute].append(key)
    # A key may be queued twice, and one that comes due early moves to the right queue.
    state.push_arrivals(overlay, {min(state.horizons.values()): unqueued})
    lost, state.stats = state.stats.entries - held.entries, held
    return max(lost, 0)


def _lost_chunks(copy: LocalCopy) -> list[bytes]:
    lost: list[bytes] = []
    for queue in copy.state().queues:
        stored = {key for key, _ in copy.store.items(queue.prefix)}
        lost += (key for key in queue.chunk_keys() if key not in stored)
    return lost


def _times(entry: JoinEntry) -> Iterator[float]:
    yield from (prediction.time for prediction in entry.predictions)
    yield from (label.time for label in entry.labels)
    yield from entry.alias_of.values()
    if entry.context:
        yield entry.context.time
