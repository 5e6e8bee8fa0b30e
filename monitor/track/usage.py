"""Which of a model's slots its counts and alerts still need."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.alerts.model import ModelAlerts
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.track.minute_queue import MinuteQueue
from monitor.track.strays import class_events, slice_events
from monitor.track.vocabulary import DROPPED, Usage, Vocabulary
from monitor.track.windowed_counts import WindowedCounts


@dataclass(frozen=True)
class ModelUsage:
    """Answers the dictionary's question of which names can give up their slots."""

    names: Vocabulary
    windowed: Sequence[WindowedCounts]
    queues: Sequence[MinuteQueue]
    alerts: ModelAlerts
    given: Counts
    """Those of baseline files, whose names are needed for as long as they stand."""
    named_classes: Collection[str] = ()
    """Those that the settings name."""

    @cached_property
    def overall(self) -> Counts:
        return Counts.sum(counts.overall_total().counts() for counts in self.windowed)

    def of_classes(self) -> Usage:
        events = class_events(self.overall, len(self.names.classes))
        needed = self.names.classes.codes([*self.named_classes, *self.alerts.needed_names()[0]])
        return self._usage(events, cells.class_of, needed)

    def of_slices(self) -> Usage:
        events = slice_events(self.overall, len(self.names.slices))
        return self._usage(
            events, cells.slice_of, self.names.slices.codes(self.alerts.needed_names()[1])
        )

    def live_counts(self) -> Iterator[Counts | MinuteCounts]:
        """All that a window still shows or that detectors have yet to see."""
        for counts in self.windowed:
            yield from counts.live()
        for queue in self.queues:
            yield queue.waiting.held()

    def _usage(self, events: Ints, code_of: Callable[[Ints], Ints], needed: Ints) -> Usage:
        usage = Usage(events, *np.zeros((2, len(events)), np.bool_))
        for part in self.live_counts():
            usage.is_live[code_of(part.keys)] = True
        usage.is_kept[needed[needed != DROPPED]] = True
        usage.is_kept[code_of(self.given.keys)] = True
        return usage
