"""decode, join, tally, track: the one path that `run`, `replay`, `demo` and `count` all take.

Nothing here reads a clock or does I/O. Times are arguments, and the join's store is passed in.
What is added waits in the aggregator until the next flush, which hands all of it to the tracker: as
one tally, or in pieces if it makes many cells. Only right after a flush does a dump or a snapshot
include everything that was added.
"""

import math
from collections import Counter, deque
from collections.abc import Callable

import numpy as np

from monitor.arrays import no_ints
from monitor.counts.counter import selected
from monitor.counts.forgotten import Forgotten
from monitor.counts.merge import cell_count, merge
from monitor.counts.tally import ModelTally, Tally
from monitor.events.batch import Batch, Reason
from monitor.events.columns import Events, Joined
from monitor.events.decoder import Decoded, Decoder
from monitor.events.embeddings import NeighborsOf, no_neighbors
from monitor.events.feature_names import FeatureNames
from monitor.events.losses import Losses
from monitor.events.ood import with_ood_segment
from monitor.health import Health, RecentReject
from monitor.join.joiner import Joiner
from monitor.join.output import JoinOutput
from monitor.join.state import JoinState
from monitor.join.stats import JoinStats
from monitor.join.store import MemoryStore, Overlay, Store
from monitor.names import DEFAULT_MODEL
from monitor.settings import Settings, Source
from monitor.stored.base import Stored
from monitor.stored.join import StoredJoin
from monitor.tasks import Tasks, shadows
from monitor.tasks.consistency import Repeats
from monitor.tasks.marks import apply_marks
from monitor.tasks.pieces import PIECE_WORK, in_pieces, joined_in_pieces, work_of
from monitor.tasks.tallier import (
    NamesOfFeatures,
    add_features,
    events_by_model,
    tally_events,
    tally_joined,
)
from monitor.tasks.validate import validate
from monitor.track.event_time import Clock
from monitor.track.given import BaselineFile
from monitor.track.history import HistoryLog
from monitor.track.receipts import Receipt
from monitor.track.tracker import Baselines, Change, StoredTracker, Tracker, no_baselines
from monitor.view.snapshot import Snapshot, Snapshots

RECENT_REJECTS = 50
_FLUSH_EVENTS, _FLUSH_EVENTS_A_MODEL = 60_000, 250
"""A flush has a fixed cost for each model, so a large fleet's backlog needs larger ones."""
_FLUSH_JOINED_EVENTS = 15_000
_FLUSH_CELLS = 1_000_000
"""Of workers' tallies, whose cells are distinct."""
Spill = Callable[[Tally], None]
"""Takes the tally of each piece but the last, before the next is counted."""


class Aggregator:
    """Messages in, a tally out. It needs no memory of earlier tallies unless given a joiner."""

    def __init__(
        self,
        settings: Settings,
        tasks: Tasks,
        admits: Callable[[str, int], bool] | None = None,
        joiner: Joiner | None = None,
        repeats: Repeats | None = None,
        neighbors_of: NeighborsOf = no_neighbors,
    ) -> None:
        self._settings, self._tasks, self._admits = settings, tasks, admits
        self._neighbors_of = neighbors_of
        self._joiner, self._repeats = joiner, repeats
        self.feature_names = FeatureNames(settings.limits)
        self._decoders: dict[str, Decoder] = {}
        self._events: list[Events] = []
        self._receipts: list[tuple[Receipt, slice]] = []
        """Each with its rows among the events."""
        self.new_predictions: list[tuple[Receipt, Events]] = []
        """Those of the last flush that came with a receipt."""
        self._tallies: list[Tally] = []
        self._rejects: Counter[str] = Counter()
        self._skipped = self._cells = self._rows = 0
        self.work = self.total_work = 0
        """Of the events since the last flush, and of all, as `tasks.pieces` estimates it."""
        self.busy_models = 0
        """How many the last flush had events for."""
        self.losses = Losses()
        self.recent_rejects: deque[RecentReject] = deque(maxlen=RECENT_REJECTS)

    @property
    def room(self) -> int:
        """How many more events fit before a flush; at 0 or less one is due."""
        most = max(_FLUSH_EVENTS, _FLUSH_EVENTS_A_MODEL * self.busy_models)
        most = _FLUSH_JOINED_EVENTS if self._joiner else most
        return min(most - self._rows, _FLUSH_CELLS - self._cells, PIECE_WORK - self.work)

    def read_as(self, name: str, source: Source | None) -> None:
        """Sets how a source's batches are read from now on; None is as the settings say."""
        source = source or self._settings.source(name)
        self._decoders[name] = Decoder(source, self._settings, self._tasks.__getitem__)

    def read(self, batch: Batch, arrival: float | None, leeway: float = 0) -> Decoded:
        """Counts nothing."""
        if batch.source not in self._decoders:
            self.read_as(batch.source, None)
        decoded = self._decoders[batch.source].decode(batch, arrival, leeway)
        apply_marks(decoded, self._tasks)
        validate(decoded, self._tasks)
        decoded.finish()
        events = with_ood_segment(
            decoded.events, lambda model: self._tasks[model].settings, self._neighbors_of
        )
        decoded.events = shadows.marked(events, self._tasks)
        return decoded

    def decode(self, batch: Batch, arrival: float | None, leeway: float = 0) -> Decoded:
        """Counts the batch's rejects. Its events count once they are passed to `add`."""
        decoded = self.read(batch, arrival, leeway)
        if self._admits:
            self._turn_away_models(decoded, self._admits)
        if not self._events:
            self.feature_names.trim()
        decoded.events = self.feature_names.learn(decoded.events, decoded.feature_texts)
        self._skipped += decoded.skipped
        self._rejects.update(reject.reason for reject in decoded.rejects)
        for rejected in decoded.rejected:
            self.losses = self.losses.with_rejected(rejected)
        if self._joiner:
            self.losses = self.losses.with_lone_labels(decoded.events)
        self.recent_rejects.extend(
            RecentReject(arrival, reason, batch.place(index), detail)
            for index, reason, detail in decoded.rejects[-RECENT_REJECTS:]
        )
        return decoded

    def reject(self, reject: RecentReject) -> None:
        """For an event that was decoded and then, after all, not added."""
        self._rejects[reject.reason] += 1
        self.recent_rejects.append(reject)

    def _turn_away_models(self, decoded: Decoded, admits: Callable[[str, int], bool]) -> None:
        events = decoded.events
        predicted = events.prediction.present
        sizes = events_by_model(events.model[selected(predicted)])
        refused = {name for name, size in sizes.most_common() if not admits(name, size)}
        if not refused:
            return
        of_refused = events.model.mapped(refused.__contains__, absent=DEFAULT_MODEL in refused)
        is_refused = predicted & (of_refused > 0)
        limit = self._settings.limits.models
        decoded.reject(is_refused, Reason.TOO_MANY_MODELS, f"past limits.models ({limit})")
        decoded.finish()

    def add(self, events: Events, receipt: Receipt | None = None) -> None:
        if len(events):
            if receipt:
                self._receipts.append((receipt, slice(self._rows, self._rows + len(events))))
            self._events.append(events)
            self._rows += len(events)
            work = int(work_of(events, self._tasks).sum())
            self.work, self.total_work = self.work + work, self.total_work + work

    def add_tally(self, tally: Tally) -> None:
        """For what a worker has counted."""
        self._tallies.append(tally)
        self._cells += cell_count(tally)

    def flush(
        self, watermark: float, spill: Spill | None = None, segments: int = 0
    ) -> tuple[Tally, float]:
        """The tally since the last flush, and the watermark up to which it is complete.

        `segments` is the most that any model has had. The aggregator is empty afterward, even if
        `spill` raises.
        """
        added, receipts, others = self._events, self._receipts, self._tallies
        rejects, skipped = self._rejects, self._skipped
        self._events, self._receipts, self._tallies, self._rejects = [], [], [], Counter()
        self._skipped = self._cells = self._rows = self.work = 0
        events = Events.concat(added) if added else None
        del added
        spill, out = spill or others.append, None
        if self._joiner:
            out = JoinOutput()
            tally, watermark = join_and_tally(
                self._joiner,
                events,
                watermark,
                out,
                self._tasks,
                self.feature_names,
                spill=spill,
                repeats=self._repeats,
                segments=segments,
            )
        elif events is not None:
            *earlier, last = in_pieces(events, self._tasks, segments)
            for piece in earlier:
                spill(self._tally(piece))
            tally = self._tally(last)
        else:
            tally = Tally()
        tally.outcomes["skipped"] = skipped
        tally.rejects.update(rejects)
        self.new_predictions = _fill_receipts(receipts, events, out) if events and receipts else []
        return merge([tally, *others]) if others else tally, watermark

    def _tally(self, events: Events) -> Tally:
        return _tally(events, self._tasks, self.feature_names, self._repeats)


def _tally(events: Events, tasks: Tasks, names: NamesOfFeatures, repeats: Repeats | None) -> Tally:
    models = tally_events(events, tasks, repeats)
    add_features(models, events, names)
    return Tally(models)


def _fill_receipts(
    receipts: list[tuple[Receipt, slice]], events: Events, out: JoinOutput | None
) -> list[tuple[Receipt, Events]]:
    if out:
        new, paired, repeated = out.rows("new"), out.rows("paired"), out.rows("duplicate")
    else:
        new, repeated = np.arange(len(events)), no_ints()
        paired = np.flatnonzero(events.label.present)
    found = []
    for receipt, rows in receipts:
        new_rows, paired_rows, repeated_rows = (
            kind[slice(*kind.searchsorted([rows.start, rows.stop]))]
            for kind in (new, paired, repeated)
        )
        receipt.paired += len(paired_rows)
        receipt.duplicate += len(repeated_rows)
        found.append((receipt, events[new_rows]))
    return found


def join_and_tally(
    joiner: Joiner,
    events: Events | None,
    watermark: float,
    out: JoinOutput,
    tasks: Tasks,
    feature_names: NamesOfFeatures,
    *,
    spill: Spill,
    repeats: Repeats | None = None,
    segments: int = 0,
) -> tuple[Tally, float]:
    """One step of a join. Also returns the watermark up to which the tally is complete."""
    if events is not None:
        joiner.add(events, out)
    watermark = joiner.expire(watermark, out)

    def count(joined: Joined) -> dict[str, ModelTally]:
        models = tally_joined(joined, tasks, repeats)
        for part in (joined.predictions, joined.requests):
            add_features(models, part, feature_names)
        return models

    *earlier, last = joined_in_pieces(out.joined(), tasks, segments)
    for piece in earlier:
        spill(Tally(count(piece)))
    if out.unjoined is not None:
        *parts, out.unjoined = in_pieces(out.unjoined, tasks, segments)
        for part in parts:
            spill(_tally(part, tasks, feature_names, repeats))
    models = count(last)
    if out.unjoined is not None:
        unjoined = _tally(out.unjoined, tasks, feature_names, repeats)
        models = merge([Tally(models), unjoined]).models
    return Tally(models, out.outcomes, Counter({Reason.BAD_LABEL: out.invalid_labels})), watermark


class StoredPipeline(Stored):
    """All that has been counted or is waiting to be."""

    tracker: StoredTracker
    join: StoredJoin | None
    items: dict[str, dict[int, tuple[int, int, dict[int, int]]]]
    """By model and an item's digest: its runs, whether the first was right, and its answers."""
    losses: list[tuple[str, str, str, int]]
    """Events that were not counted: their kind, model and version, and how many."""


class Pipeline:
    """An aggregator that feeds a tracker. It also owns the join and the repeated items."""

    def __init__(
        self,
        settings: Settings,
        stored: StoredPipeline | None = None,
        store: Store | None = None,
        baselines: Baselines = no_baselines,
        history: HistoryLog | None = None,
        neighbors_of: NeighborsOf | None = None,
    ) -> None:
        """`neighbors_of` is for reading a baseline file itself. Others go by the baselines."""
        self.settings, tasks = settings, Tasks(settings)
        if stored:
            self.tracker = Tracker.load(stored.tracker, settings, tasks)
        else:
            self.tracker = Tracker(settings, tasks)
        self.tracker.baselines, self.tracker.history = baselines, history
        self.joiner: Joiner | None = None
        if settings.join:
            join = JoinState.load(stored.join) if stored and stored.join else None
            self.joiner = Joiner(settings, tasks, Overlay(store or MemoryStore()), join)
            self.tracker.overlay = self.joiner.overlay
        self._held_by_workers: dict[int, JoinStats] = {}
        self._snapshots = Snapshots(self.tracker)
        self._repeats = Repeats(settings.limits.items, stored.items if stored else None)
        self.aggregator = Aggregator(
            settings,
            tasks,
            self.tracker.admits,
            self.joiner,
            self._repeats,
            neighbors_of or self.tracker.neighbors,
        )
        if stored:
            self.aggregator.losses = Losses(Counter({row[:3]: row[3] for row in stored.losses}))
        for name in settings.models:
            # So that its baseline can be shown before its first event.
            if name not in self.tracker.models and isinstance(baselines(name), BaselineFile):
                self.tracker.admits(name, 0)

    def succeed(self, other: "Pipeline") -> None:
        """Takes over what is shown of another and not stored, so that a reload leaves no gap."""
        self.aggregator.recent_rejects = other.aggregator.recent_rejects
        self._held_by_workers = other._held_by_workers

    def forget(self, gone: Forgotten) -> None:
        """In all but the tracker and the join's entries."""
        aggregator = self.aggregator
        aggregator.losses = aggregator.losses.without(gone.model, gone.slice)
        aggregator.feature_names.forget(gone.model, gone.slice)
        # A reject's detail may quote any name.
        aggregator.recent_rejects.clear()
        if gone.slice is None:
            self._repeats.items.pop(gone.model, None)
            if self.joiner:
                self.joiner.state.forget_horizon(gone.model)

    def flush(self, clock: Clock) -> list[Change]:
        """Counts what was added, moves the clock, and returns the incidents that changed."""
        changes: list[Change] = []
        reached = min(clock.previous_watermark, clock.watermark)

        def spill(piece: Tally) -> None:
            # No further minute closes until the last piece is in.
            held = clock._replace(watermark=-math.inf, previous_watermark=reached)
            changes.extend(self.tracker.update(piece, held))

        names = (model.dictionary.names for model in self.tracker.models.values())
        segments = max((len(vocabulary.segments()) for vocabulary in names), default=0)
        tally, watermark = self.aggregator.flush(clock.watermark, spill, segments)
        self.aggregator.busy_models = len(tally.models)
        last = clock._replace(watermark=watermark, previous_watermark=min(reached, watermark))
        changes += self.tracker.update(tally, last)
        for receipt, predictions in self.aggregator.new_predictions:
            receipt.note_ages(predictions, self.tracker)
        if self.joiner:
            self.joiner.state.stats.keep_only(self.tracker.models)
        return changes

    def add_joined(self, partition: int, tally: Tally, stats: JoinStats) -> None:
        """For what one partition of the workers' join has counted."""
        assert self.joiner is not None
        self.aggregator.add_tally(tally)
        self.joiner.state.stats.add_history(stats)
        self._held_by_workers[partition] = stats.held()

    def flush_fully(self, clock: Clock) -> list[Change]:
        """As `flush`, however much the join has to let go of."""
        changes = self.flush(clock)
        while self.joiner and self.joiner.is_behind:
            changes += self.flush(clock)
        return changes

    def snapshot(self, health: Health | None = None) -> Snapshot:
        stats = self.joiner.state.stats.copy() if self.joiner else None
        for held in self._held_by_workers.values():
            assert stats is not None
            stats.add_held(held)
        return self._snapshots.take(
            stats, tuple(self.aggregator.recent_rejects), self.aggregator.losses, health
        )

    def dump(self) -> StoredPipeline:
        """It shares the live arrays: encode it right after a flush and before the next."""
        return StoredPipeline(
            tracker=self.tracker.dump(),
            join=self.joiner.state.dump() if self.joiner else None,
            items={model: dict(items) for model, items in self._repeats.items.items()},
            losses=[(*key, count) for key, count in self.aggregator.losses.counts.items()],
        )
