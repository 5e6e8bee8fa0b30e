"""Strays: names that came in one event only, as ids do when a bug writes them in a name's place.

Under a cap, a stray gives way at once to a name with traffic, and never displaces a name that has
had enough events for a baseline. A flood of strays is swept away once it has left the windows.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts.tuning import ARM_AT
from monitor.arrays import Bools, Ints
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts

FLOOD = 500
"""Fewer stray classes or versions cost little, and are kept."""
MODEL_FLOOD = 100
# An id comes again only by a retry. In a real long tail, many classes have come twice.
_STRAYS_FOR_EACH_REPEAT = 20
# One event can come four times: as a prediction and as its label, each with a retry.
_SURELY_TRAFFIC = 5
_REMEMBERED = 4096
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def gives_way(events: int, is_live: bool, newcomer_events: int) -> bool:
    """Whether a name leaves its slot to a newcomer. It is live while a window shows it."""
    if is_live:
        return events <= 1 < newcomer_events
    return events < ARM_AT or newcomer_events >= _SURELY_TRAFFIC


def class_events(whole_model: Counts, size: int) -> Ints:
    """How many events each class has been in, at the least."""
    predicted, right, missed = (
        whole_model.by_class(measure, size)
        for measure in (Measure.PREDICTED, Measure.TP, Measure.FN)
    )
    return np.asarray(np.maximum(predicted, right + missed))


def slice_events(counts: Counts, size: int) -> Ints:
    return np.maximum(*(counts.by_slice(m, size) for m in (Measure.PREDICTIONS, Measure.LABELED)))


def stray_classes(whole_model: Counts, names: Sequence[str]) -> Bools:
    """A class that was once the right answer is no id, unless it is spelled as a UUID."""
    is_stray = class_events(whole_model, len(names)) <= 1
    was_right = whole_model.by_class(Measure.TP, len(names)) > 0
    for code in np.flatnonzero(is_stray & was_right).tolist():
        is_stray[code] = bool(_UUID.fullmatch(names[code]))
    is_stray[0] = False
    return np.asarray(is_stray)


def id_like_classes(whole_model: Counts, names: Sequence[str]) -> Iterator[tuple[str, Ints]]:
    """The strays of `prediction` and of `label`, where they are too many to be a real long tail."""
    size, is_stray = len(names), stray_classes(whole_model, names)
    repeats = np.count_nonzero(~is_stray & (class_events(whole_model, size) <= 2))
    is_predicted = whole_model.by_class(Measure.PREDICTED, size) > 0
    for key, is_of_key in (("prediction", is_predicted), ("label", ~is_predicted)):
        strays = np.flatnonzero(is_stray & is_of_key)
        if len(strays) > max(_STRAYS_FOR_EACH_REPEAT * repeats, np.count_nonzero(~is_stray)):
            yield key, strays


def has_ebbed(strays: int, idle: int) -> bool:
    """Whether they are a flood that has all but left the windows. The last 1% may be real."""
    return idle >= FLOOD and idle >= 0.99 * strays


@dataclass
class TurnedAway:
    """The events of the latest names that found no room, by a checksum of each name."""

    newer: dict[int, int] = field(default_factory=dict)
    older: dict[int, int] = field(default_factory=dict)

    def add(self, name: str, events: int) -> int:
        """Returns the name's events so far."""
        key = zlib.crc32(name.encode())
        if len(self.newer) >= _REMEMBERED:
            self.newer, self.older = {}, self.newer
        self.newer[key] = self.newer.get(key, self.older.get(key, 0)) + events
        return self.newer[key]
