"""The pipeline as events arrive: it follows each source's progress, and makes the clock of it.

Every event that is added to the pipeline is also shown to the watermarks, so a flush never closes a
minute by events that it does not count. Only one thread may use it at a time.
"""

import logging
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from monitor.alerts import wording
from monitor.alerts.moves import Why
from monitor.counts.sparse import run_starts
from monitor.events.batch import Batch, Message, MessageMetadata
from monitor.events.columns import Events
from monitor.events.decoder import Decoded
from monitor.events.times import iso
from monitor.kafka.batches import part_of
from monitor.names import DEFAULT_MODEL, printable
from monitor.pipeline import Pipeline
from monitor.service.clock import LEAP_SECONDS, CheckedClock
from monitor.service.fatal_input import Suspects
from monitor.service.rejects import RejectLog
from monitor.track.event_time import Clock
from monitor.track.history import Gap
from monitor.track.receipts import Receipt
from monitor.track.tracker import Change
from monitor.track.watermarks import Watermarks
from monitor.view.incidents import log_line

log = logging.getLogger(__name__)
BATCH, BATCH_BYTES = 5000, 1 << 20
_RESENDING_MINUTES = 1440
_MAY_REPEAT = (
    "Events with no time came soon after the state was lost. Any of them that had been sent before "
    "are in the history twice."
)


class Live:
    """A pipeline, with the watermarks of its sources and the log of its rejects."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, settings = pipeline, pipeline.settings
        resumed, last_event = pipeline.tracker.time.now, pipeline.tracker.last_event
        self.watermarks = Watermarks(settings.max_skew, settings.clock == "event", resumed)
        self.rejects = RejectLog()
        self.suspects = Suspects(lambda: self.pipeline.aggregator.total_work)
        self.clock: Clock | None = None
        if settings.clock == "event":
            resumed -= settings.max_skew  # The latest event may be so far ahead of the time of day.
        self.time_of_day = CheckedClock(resumed, last_event)
        self._last_arrival = max(resumed, last_event - settings.max_skew)

    def replace(self, pipeline: Pipeline) -> None:
        """Right after a flush. The sources' progress and the time of day carry on."""
        pipeline.succeed(self.pipeline)
        self.pipeline, self.watermarks.jump = pipeline, pipeline.settings.max_skew

    def now(self) -> float:
        """The arrival to give with whatever has just come. Any thread may ask."""
        return self.time_of_day.now()

    @property
    def is_full(self) -> bool:
        return self.pipeline.aggregator.room <= 0 or self.suspects.needs_flush

    def feed(self, batch: Batch, arrival: float, receipt: Receipt | None = None) -> Decoded:
        decoded = self.decode(batch, arrival)
        self.add((batch.source, batch.partition), decoded.events, arrival, receipt)
        return decoded

    def decode(self, batch: Batch, arrival: float) -> Decoded:
        decoded = self.pipeline.aggregator.decode(batch, arrival, self.time_of_day.leeway)
        self.rejects.note(batch, decoded.rejects)
        return decoded

    def add(
        self, source: Hashable, events: Events, arrival: float, receipt: Receipt | None
    ) -> None:
        self.watermarks.observe(source, events.time, arrival)
        self.time_of_day.witness(events.time, arrival)
        self._note_possible_repeats(events, arrival)
        self.pipeline.aggregator.add(events, receipt)

    def _note_possible_repeats(self, events: Events, arrival: float) -> None:
        """The history tells the repeats of a lost state by their times, and these have none."""
        history, minute = self.pipeline.tracker.history, int(arrival // 60)
        if history and abs(minute - history.lost_at) < _RESENDING_MINUTES:
            rows = np.flatnonzero((events.time == arrival) & events.prediction.present)
            for name in set(events.model[rows].tolist()):
                history.add_gap(Gap(name or DEFAULT_MODEL, _MAY_REPEAT, minute, minute + 1))

    def reach(self, source: Hashable, time: float) -> None:
        """For a source whose events a worker has counted."""
        arrival = self.now()
        if time > self.watermarks.reached(source):
            self.time_of_day.witness(np.array([time]), arrival)
        self.watermarks.reach(source, time, arrival)

    def flush(self, arrival: float, at_end: Mapping[Hashable, bool]) -> list[Change]:
        """`at_end` has every source, by its batches' source and partition."""
        if arrival < self._last_arrival - LEAP_SECONDS:
            log.warning("The clock was ahead, at %s, and is put back.", iso(self._last_arrival))
            self.watermarks.put_back(arrival)
            self.pipeline.tracker.put_back(arrival)
        self.clock, self._last_arrival = self.watermarks.clock(arrival, at_end), arrival
        if doubt := self.time_of_day.doubt:
            self.clock = self.clock.certain_until(arrival - doubt)
        with self.suspects.flushing():
            changes = self.pipeline.flush(self.clock)
        # A replay keeps nothing, so it does without this, and scores every class as it is.
        self.pipeline.tracker.sweep()
        for model, move in self.pipeline.tracker.take_moves():
            # An operator's `accept` is logged with all else that it has moved.
            if move.why != Why.ACCEPTED:
                log.info("%s", printable(f"{wording.move(move, model)}, at {iso(move.time)}."))
        return announce(changes)


def announce(changes: list[Change]) -> list[Change]:
    for model, incident in changes:
        level = logging.WARNING if incident.resolved is None else logging.INFO
        log.log(level, "%s", log_line(model, incident))
    return changes


def in_batches(
    source: str, messages: Sequence[Message], headers: Sequence[tuple[str, bytes]] = ()
) -> Iterator[Batch]:
    whole = Batch(source, messages, lambda index: MessageMetadata(index + 1, headers=headers))
    return in_parts(whole)


def in_parts(batch: Batch, most_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
    """Each has few enough messages and bytes to be decoded in bounded memory."""
    for start in range(0, len(batch.messages), BATCH):
        sizes, starts = sizes_of(batch.messages[start : start + BATCH]), [0]
        if sum(sizes) > most_bytes:
            starts = run_starts((np.cumsum(sizes) - sizes) // most_bytes).tolist()
        for first, stop in pairwise([*starts, len(sizes)]):
            yield part_of(batch, start + first, start + stop)


def sizes_of(messages: Sequence[Message]) -> list[int]:
    """Of those that are text."""
    try:
        return list(map(len, messages))  # type: ignore[arg-type]
    except TypeError:
        return [len(message) if isinstance(message, bytes) else 0 for message in messages]
