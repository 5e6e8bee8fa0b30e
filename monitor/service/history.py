"""Brings the history's database and the monitor into step, whatever has happened to either.

It does so at a start, and again whenever a write finds that the file is not the one it left.
"""

import logging
import math
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.events.times import iso
from monitor.settings import Settings
from monitor.storage.history import HistoryDatabase, Position
from monitor.tasks import Tasks
from monitor.tasks.scheme import scheme_of
from monitor.track.history import BEGINNING, Gap, HistoryLog, NamedCounts, without_missing
from monitor.track.tracker import Tracker
from monitor.track.valid_from import Loss
from monitor.view.history_counts import unwritten_parts

log = logging.getLogger(__name__)
_MOST_UNWRITTEN = 2_000_000
_LOSS_SHOWN_SECONDS = 3600.0
_FORKS_KEPT = 8


def new_log(*, has_past: bool) -> HistoryLog:
    """With a past, the first batch stands for all that was counted while no history was kept."""
    if has_past:
        return HistoryLog(uuid.uuid4().hex, number=2, first_minutes=[(1, BEGINNING)])
    return HistoryLog(uuid.uuid4().hex)


def _forked(history: HistoryLog) -> str:
    """A new lineage, followed by each earlier one and the batch at which the log left it."""
    name, *forks = history.lineage.split(" ")
    return " ".join([uuid.uuid4().hex, f"{name}@{history.number}", *forks][: 1 + _FORKS_KEPT])


def _is_from_before_a_fork(position: Position, history: HistoryLog, waiting: int) -> bool:
    """As a backup is that was put back late. No batch that filled a new file may still wait."""
    forks = dict(fork.split("@") for fork in history.lineage.split(" ")[1:])
    # Files of format 1 all have the empty lineage, so it does not tell whose they are.
    fork = forks.get(position.lineage.split(" ")[0]) if position.lineage else None
    return (
        fork is not None and position.batch < int(fork) and max(map(int, forks.values())) < waiting
    )


class HistoryKeeper:
    """Only the ingesting thread may use it, and only while no checkpoint is being written."""

    def __init__(self, database: HistoryDatabase, tracker: Tracker, before: Settings) -> None:
        """`before` are the settings of the checkpoint."""
        assert tracker.history is not None
        self.database, self._tracker, self._log = database, tracker, tracker.history
        self._before = before
        self._last_resumed = self._log.number - 1
        self._loss, self._loss_shown_until = "", -math.inf

    @property
    def problem(self) -> str | None:
        """Why it cannot be written or, for a while, what it has lost."""
        is_recent = time.monotonic() < self._loss_shown_until
        return self.database.problem or (self._loss if is_recent else None)

    def after_save(self) -> None:
        """Batches wait in every checkpoint while the disk fails, but not without end."""
        self._log.release(self.database.written)
        if self._log.size > _MOST_UNWRITTEN:
            self._log.sealed = {}
        if self.database.is_out_of_step:
            self.bring_into_step()

    def bring_into_step(self) -> None:
        database, was_damaged = self.database, self.database.is_damaged
        database.is_out_of_step = True
        try:
            if database.is_damaged:
                database.set_aside()
            if database.is_of_older_format():
                tasks = Tasks(self._before)
                database.upgrade(lambda model: scheme_of(tasks[model]), self._doubts)
            if database.is_in_step(self._log.unwritten()):
                database.is_out_of_step = False
            else:
                self._adopt(database.position())
        except (sqlite3.Error, OSError) as error:
            database.note_failure(error)
            if database.is_damaged and not was_damaged:
                self.bring_into_step()
        else:
            database.problem = None

    def _adopt(self, position: Position | None) -> None:
        """A new lineage, so that no earlier copy of the file or the state can pass for current."""
        history, lineage = self._log, _forked(self._log)
        waiting = min(history.unwritten().batches)
        is_ours = position is not None and (
            position.lineage == history.lineage
            or _is_from_before_a_fork(position, history, waiting)
        )
        written = position.batch if position and is_ours else 0
        gaps, lost_at = [], None
        is_short = written + 1 < waiting and history.first_minute_after(written) is not None
        if is_short:
            gaps.append(self._shortfall(position, is_ours=is_ours))
        if position and (not is_ours or written >= waiting):
            lost_at = position.last_minute + 1
            gaps.append(self._state_loss(lost_at))
        # It has the batches that came with the checkpoint, or else is to be filled afresh.
        last_batch = max(waiting - 1, self._last_resumed if lost_at and is_ours else 0)
        if is_short and not position:
            last_batch = history.number - 1
        self.database.adopt(lineage, last_batch, gaps, lost_at)
        history.lineage, history.lost_at = lineage, lost_at or history.lost_at
        history.release(last_batch)
        if is_short:
            self._loss = f"The history has lost counts. {gaps[0].sentence}"
            if position or history.first_minute_after(0) != BEGINNING:
                self._loss_shown_until = time.monotonic() + _LOSS_SHOWN_SECONDS
            log.warning("%s", self._loss)
            for name in self._tracker.models:
                self._tracker.end_corrections(name)
            if not position:
                self._seed()

    def _shortfall(self, position: Position | None, *, is_ours: bool) -> Gap:
        """For batches that the monitor no longer has, and that the file does not have either."""
        history, now = self._log, self._now()
        until = max(now, history.last_minute) + 1
        if position is None:
            sentence = (
                f"The history's file was begun at {iso(now * 60)} from what the longest window "
                "held, so a count may be in a nearby hour, and a late label at its own time. "
                "Earlier counts are not in it."
            )
            return Gap("", sentence, BEGINNING, until)
        first = history.first_minute_after(position.batch if is_ours else 0)
        since = iso(position.minute * 60) if is_ours else "the state's beginning"
        lacks = "lacks" if is_ours else "was replaced or turned off, and may lack"
        sentence = f"The history's file {lacks} what was counted from {since} to {iso(now * 60)}."
        return Gap("", sentence, BEGINNING if first is None else first, until)

    def _state_loss(self, lost_at: int) -> Gap:
        horizon = int(self._tracker.settings.longest_horizon // 60)
        sentence = (
            f"The state was lost or restored at {iso(lost_at * 60)}. Labels for the predictions "
            "that it held are in the history only if those were read or sent again."
        )
        # With no join, nothing waited.
        return Gap("", sentence, lost_at - horizon, lost_at + horizon)

    def _now(self) -> int:
        now = self._tracker.time.now
        return int(now // 60) if math.isfinite(now) else 0

    def _seed(self) -> None:
        """From the longest window, and from what is too new to be in it."""
        tracker, history = self._tracker, self._log
        history.start_afresh()
        longest = max(tracker.settings.window_minutes.values())
        for name, model in tracker.models.items():
            parts: list[Iterable[MinuteCounts]] = []
            for counted in (model.traffic, model.labels):
                counted.merge()
                parts.append([counted.windows[longest].history.by_minute(), counted.future.held()])
            parts += (kind.held(model.dictionary, tracker.overlay) for kind in model.immature)
            names, scheme = model.dictionary.names, scheme_of(tracker.tasks[name])
            for counts in chain.from_iterable(parts):
                named = NamedCounts(names.classes, names.slices, counts)
                history.add(name, scheme, without_missing(named))
            # The counts that are newer than the windows' buckets are there by the minute.
            first_whole = int(model.labels.end // 60) + 1
            history.whole_from[name] = min(history.whole_from.get(name, BEGINNING), first_whole)

    def _doubts(self, predictions: Mapping[str, int], written: int) -> Iterator[Gap]:
        """What a history of format 1 may have got wrong without a note."""
        now, unwritten = self._now(), self._log.unwritten()
        for name, model in self._tracker.models.items():
            stored = predictions.get(name, 0) + sum(
                int(part.counts.of_whole_model(Measure.PREDICTIONS).values.sum())
                for _, part in unwritten_parts(unwritten, name, written)
            )
            counted = model.traffic.overall_total().of_whole_model().total(Measure.PREDICTIONS)
            if stored != counted:
                sentence = (
                    f"At {iso(now * 60)} it had {stored:,} predictions where the state had "
                    f"{counted:,}. Before then it may lack counts, have some twice, or mix those "
                    "of different settings."
                )
                yield Gap(name, sentence, BEGINNING, now + 1)
            losses = model.dictionary.valid_from.losses
            if (until := max(losses.get(loss, 0) for loss in (Loss.MODEL, Loss.SEGMENT))) > 0:
                sentence = (
                    f"Corrections to labels from before {iso(until * 60)} may be missing, because "
                    "a model or a segment was dropped then."
                )
                yield Gap(name, sentence, BEGINNING, until + 1)
