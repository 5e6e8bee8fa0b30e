"""Files that are read whole, and then handed on in order of time, in bounded memory.

The order of files and of lines changes nothing. A label with no time takes its prediction's, and
other such events come last, with the time `UNTIMED`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.events.batch import Batch
from monitor.events.columns import Events
from monitor.events.decoder import Decoded
from monitor.files.log import Log, open_logs
from monitor.files.outliers import TimestampOutliers
from monitor.files.reading import BATCH
from monitor.files.sorter import ExternalSorter
from monitor.pipeline import Aggregator
from monitor.service.rejects import RejectLog
from monitor.service.untimed import are_untimed_labels, dated
from monitor.settings import Settings

Progress = Callable[[str, float, float | None], None]
"""Is told a stage, how much of it is done, and how much there is if that is known."""
Keep = Callable[[Log, Batch, Decoded], Events]
"""Gives what is to be kept of a batch: its events, with any further columns."""
UNTIMED = math.inf


class MergedLogs:
    def __init__(
        self, aggregator: Aggregator, events: ExternalSorter, labels: ExternalSorter
    ) -> None:
        self._aggregator, self.in_order, self._untimed_labels = aggregator, events, labels
        self.outliers, self.rejects = TimestampOutliers(), RejectLog()
        self.notes: list[str] = []
        self.untimed = 0

    def read(self, source: Log, progress: Progress, keep: Keep, *, must_be_whole: bool) -> None:
        self._aggregator.read_as(source.name, source.source)
        for batch in source.batches():
            decoded = self._aggregator.decode(batch, None)
            self.rejects.note(batch, decoded.rejects)
            source.check_end(batch, decoded.rejects, must_be_whole=must_be_whole)
            events = keep(source, batch, decoded)
            timed = ~np.isnan(events.time)
            self.outliers.observe(events.time[timed], batch, decoded.origins[timed])
            if not timed.all():
                waiting = are_untimed_labels(events)
                events = replace(events, time=np.nan_to_num(events.time, nan=UNTIMED))
                self._untimed_labels.add(events.where(waiting))
                events = events.where(~waiting)
            self._add(events)
            progress(f"Reading {source.name}", source.consumed, source.size)
        self.notes += source.notes

    def _add(self, events: Events) -> None:
        self.untimed += int((events.time == UNTIMED).sum())
        self.in_order.add(events)

    def date_labels(self, index: Path) -> None:
        if not self._untimed_labels.count:
            return
        labels, in_order = self._untimed_labels.chunks(BATCH), self.in_order.chunks(BATCH)
        for events in dated(labels, in_order, index):
            self._add(events)
        if self.untimed < self.in_order.count:
            self.notes.append(
                "Labels with no time count at the time of their predictions, "
                "so incidents open as if they had come at once."
            )


@contextmanager
def merged_logs(
    paths: Sequence[str],
    settings: Settings,
    aggregator: Aggregator,
    scratch: Path,
    progress: Progress,
    keep: Keep = lambda log, batch, decoded: decoded.events,
    *,
    must_be_whole: bool = False,
) -> Iterator[MergedLogs]:
    """`aggregator` decodes them, and counts their rejects. Raises `UnreadableLog`."""
    with (scratch / "events").open("w+b") as events, (scratch / "labels").open("w+b") as labels:
        logs = MergedLogs(aggregator, ExternalSorter(events), ExternalSorter(labels))
        for opened in open_logs(paths, settings):
            logs.read(opened, progress, keep, must_be_whole=must_be_whole)
        logs.date_labels(scratch / "times")
        logs.rejects.summarize()
        yield logs
