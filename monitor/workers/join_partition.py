"""The join's second stage for one partition of the shuffle topic.

Its tally, its changes and its offset go in one transaction. The local copy gets the changes only
once that has committed. After any failure the object is thrown away, and the copy is brought up to
date from the changelog.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable
from itertools import count

from msgspec import structs

from monitor.counts.tally import Tally
from monitor.events.batch import Batch, Reason
from monitor.events.columns import Events
from monitor.events.packing import unpack_events
from monitor.feature_keys import FEATURE_SHIFT
from monitor.join.joiner import Joiner
from monitor.join.output import JoinOutput
from monitor.join.store import Overlay
from monitor.kafka import joined_tally, shuffle_message
from monitor.kafka.protocols import KafkaFailure, KeyedValue, Partition
from monitor.kafka.shuffle_message import Progress
from monitor.kafka.tally_message import MOST_GAPS, TallyHeader, Unusable, time_or_none
from monitor.pipeline import join_and_tally
from monitor.service.clock import HOLD_SECONDS, SMALL_DOUBT_SECONDS
from monitor.service.worker_health import PATIENCE_SECONDS
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.tasks.validate import still_valid
from monitor.workers.changelog import Commit, LocalCopy
from monitor.workers.salvage import is_whole, salvage
from monitor.workers.shuffle import Shuffle


class SourceClaims:
    """The event time up to which each source says that this partition has all of its events."""

    def __init__(self, event_clock: bool, reached: float) -> None:
        self._event_clock = event_clock
        self.reached = reached
        """The furthest that any source has got."""
        self._doubted_until = time.monotonic() + HOLD_SECONDS if math.isfinite(reached) else 0
        """The clock is believed once it has had two minutes with no event to check it by."""
        self._claims: dict[Partition, float] = {}
        self._reached_before: dict[Partition, float] = {}
        self._written: dict[Partition, float] = {}

    def hear(self, progress: Progress) -> None:
        source = progress.source
        claim = -math.inf if progress.reached is None else progress.reached
        if claim > self.reached and (now := time.monotonic()) < self._doubted_until:
            self._doubted_until = now + HOLD_SECONDS
        self.reached = max(self.reached, claim)
        if not self._event_clock:
            claim = progress.written if progress.at_end else min(claim, progress.written)
            claim = min(claim, self._most_believed())
        elif progress.at_end:
            # An idle source vouches only for what the others had reached before it looked.
            claim = max(claim, self._reached_before.get(source, -math.inf))
        self._claims[source], self._written[source] = claim, progress.written
        self._reached_before[source] = self.reached

    def _most_believed(self) -> float:
        """A worker may have started under a wrong clock, which no event has borne out yet."""
        is_doubted = time.monotonic() < self._doubted_until
        return self.reached + SMALL_DOUBT_SECONDS if is_doubted else math.inf

    def watermark(self, sources: Iterable[Partition]) -> float:
        return min((self._claims.get(source, -math.inf) for source in sources), default=-math.inf)

    def are_fresh(self, sources: Iterable[Partition], now: float) -> bool:
        return all(
            now - self._written.get(source, -math.inf) < PATIENCE_SECONDS for source in sources
        )


class _FeatureNames:
    """Those that the first stage has sent along."""

    def __init__(self) -> None:
        self._of_all: dict[int, str] = {}
        self._by_model: dict[str, dict[int, str]] = {}

    def add(self, message: shuffle_message.Shuffled) -> None:
        self._of_all |= message.feature_names
        for model, names in message.names_by_model.items():
            self._by_model.setdefault(model, {}).update(names)

    def of(self, model: str, features: Iterable[int]) -> dict[int, str]:
        wanted, names = set(features), self._of_all | self._by_model.get(model, {})
        return {key: name for key, name in names.items() if key >> FEATURE_SHIFT in wanted}


class JoinPartition:
    def __init__(
        self, settings: Settings, tasks: Tasks, copy: LocalCopy, header: TallyHeader
    ) -> None:
        """`copy` is up to date, and `header` has what all of this partition's tallies share."""
        self._settings, self._tasks, self._copy, self._header = settings, tasks, copy, header
        summary = copy.position.summary
        if summary.partitions not in (0, header.partitions):
            raise KafkaFailure(
                f"The join was begun with {summary.partitions} partitions, and that cannot change. "
                "Set kafka.join_partitions back, or use another tally_topic and group_id."
            )
        self._joiner = Joiner(settings, tasks, Overlay(copy.store), copy.state(), header.partitions)
        self.claims = SourceClaims(settings.clock == "event", summary.sources_reached)
        self._events: list[Events] = []
        self._feature_names = _FeatureNames()
        self._packed: tuple[Commit, int] | None = None
        self.has_news = False
        self.gaps: list[str] = []
        """What it has lost since its last tally, which takes the word to `run`."""
        self._is_salvaged = not is_whole(copy)
        if self._is_salvaged and (lost := salvage(copy, self._joiner.state, self._joiner.overlay)):
            self.gaps.append(
                f"Partition {header.partition} of the join has lost {lost:,} of its "
                f"{summary.held.entries:,} ids, because their records were deleted from the "
                "changelog topic. Their labels will meet no prediction. That topic needs "
                "cleanup.policy=compact."
            )

    @property
    def held_events(self) -> int:
        return sum(map(len, self._events))

    def add(self, batch: Batch, report_gap: Callable[[str], None]) -> None:
        self.has_news = True
        for index, value in enumerate(batch.messages):
            try:
                message = shuffle_message.unpack(value)
            except Unusable as fault:
                self.gaps.append(
                    f"Skipped {batch.place(index)} and any events in it, as it {fault}."
                )
                report_gap(self.gaps[-1])
                continue
            if message.events:
                self._events.append(unpack_events(message.events))
            self._feature_names.add(message)
            for progress in message.progress:
                self.claims.hear(progress)

    def pack(
        self, offset: int, sources: Collection[Partition], shuffle: Shuffle, limit: int
    ) -> list[KeyedValue]:
        """Joins what it has read, up to `offset`. Labels for other partitions go to `shuffle`."""
        joiner, old = self._joiner, self._copy.position.summary
        events, latest = None, old.latest
        if self._events:
            events = still_valid(Events.concat(self._events), self._tasks)
            latest = float(events.time.max(initial=latest))
        out = JoinOutput(forwarded=[])
        watermark, names = self.claims.watermark(sources), self._feature_names
        tallies: list[KeyedValue] = []
        numbers = count(old.tallies)

        def numbered() -> TallyHeader:
            first = next(numbers)
            return structs.replace(self._header, first=first, next=first + 1, written=time.time())

        def spill(piece: Tally) -> None:
            held = joiner.state.stats.held()
            tallies.extend(joined_tally.messages(numbered(), piece, held, limit))

        tally, reached = join_and_tally(
            joiner, events, watermark, out, self._tasks, names, spill=spill
        )
        if events is not None and (invalid := self.held_events - len(events)):
            tally.rejects[Reason.BAD_PREDICTION] += invalid
        shuffle.forward(out.forwarded or [])

        header = structs.replace(
            numbered(),
            reached=time_or_none(reached),
            at_end=self.claims.are_fresh(sources, time.time()),
            gaps=tuple(self.gaps[:MOST_GAPS]),
        )
        tallies += joined_tally.messages(header, tally, joiner.state.stats, limit)
        summary = structs.replace(
            old,
            partitions=header.partitions,
            offset=offset,
            tallies=header.next,
            latest=latest,
            sources_reached=self.claims.reached,
        )
        commit = self._copy.commit_of(
            summary, joiner.state, joiner.overlay.seal(), is_salvaged=self._is_salvaged
        )
        self.gaps, self._is_salvaged = [], False
        records, tombstones = self._copy.records_of(commit, limit)
        # The tally has taken what happened, so the next one starts from nothing.
        joiner.state.stats = joiner.state.stats.held()
        self._packed = commit, len(records)
        self._events, self._feature_names, self.has_news = [], _FeatureNames(), False
        return [*tallies, *records, *tombstones]

    def committed(self, changelog_end: int) -> None:
        """`changelog_end` is where that partition ended at some time before the transaction."""
        if self._packed:
            self._copy.apply(*self._packed, changelog_end)
            self._joiner.overlay.release()
            self._packed = None
