"""The state directory: one process at a time, and one checkpoint that is whole or not at all.

Saving goes in this order, and a crash between any two steps is safe:

1. The checkpoint replaces the last one. It holds the join's changes since the store's generation.
2. Those changes go into the store, which then takes the checkpoint's generation.
3. The journal's segments that the checkpoint covers are removed.
4. The history's batches that it holds go into the history's database.

Opening does steps 2 and 3 again if they did not finish. A checkpoint of an older format is migrated
in memory, and stays on disk until one of the new format has been written and read back.
"""

import logging
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from monitor.join.store import Changes
from monitor.pipeline import StoredPipeline
from monitor.settings import Settings, Source
from monitor.settings.sources import HTTP
from monitor.storage import checkpoint, copies, ownership, scrub
from monitor.storage.checkpoint import Damaged, Offsets, StateError, StoredCheckpoint
from monitor.storage.deliveries import Deliveries
from monitor.storage.history import HistoryDatabase
from monitor.storage.journal import Journal
from monitor.storage.rocks import RocksStore, StoreCorrupt
from monitor.storage.set_aside import SetAside
from monitor.stored import codec
from monitor.track.history import HistoryLog, Unwritten

log = logging.getLogger(__name__)
_GENERATION = b"generation"


class Draft(NamedTuple):
    """A checkpoint that is captured, and so can be written from another thread."""

    content: codec.Capture
    generation: int
    join_changes: Changes
    journal_segment: int
    history: Unwritten | None
    minute: int


class StateDirectory:
    """Holds the directory's lock, the journal and the join's store until it is closed."""

    def __init__(self, path: Path, joining: bool) -> None:
        """Raises StateError."""
        self.path = path
        self.notes: list[str] = []
        """What had to be set aside."""
        self.last_loss: str | None = None
        """What the latest change of settings dropped, and where the state from before it is."""
        self.store: RocksStore | None = None
        self.history: HistoryDatabase | None = None
        self._store_failed = False
        self.saved_settings: Settings | None = None
        self.restored: StoredCheckpoint | None = None
        self._file, self._store_path = path / "checkpoint", path / "join"
        self._new_store_path = path / "join-new"
        self.history_path = path / "history.sqlite"
        self._generation = self._store_generation = 0
        self._copy: Path | None = None
        """Where the state is to be copied before anything in it is changed."""
        self._lock = ownership.take(path)
        self.forgetting = scrub.Mark(path)
        try:
            try:
                self._open(joining)
            except Damaged as damage:
                self.set_aside(str(damage))
                self._open(joining)
            saved = self.restored
            self.deliveries = saved.deliveries if saved else Deliveries()
            self.inputs_set_aside = SetAside(path / "set-aside")
            self.journal = Journal(path, saved.journal_segment if saved else 0, self.notes)
        except (OSError, StateError, Damaged) as error:
            self._lock.close()
            reason = error if isinstance(error, StateError) else f"cannot open {path}: {error}"
            raise StateError(reason) from error

    def _open(self, joining: bool) -> None:
        saved, self._format_on_disk = None, checkpoint.FORMAT
        if self._file.exists():
            saved, self._format_on_disk = checkpoint.read(self._file)
        self._generation = self._store_generation = saved.generation if saved else 0
        if saved and saved.pipeline.join is None:
            self._remove_store()
        elif self._new_store_path.exists() and not self._store_path.exists():
            self._new_store_path.rename(self._store_path)
        if joining and self.store is None:
            try:
                self.store = RocksStore(self._store_path)
                self._bring_store_up(self.store, saved)
            except StoreCorrupt as error:
                raise Damaged(str(error)) from error
        self.restored = saved and replace(saved, join_changes={})
        self.saved_settings = Settings.model_validate_json(saved.settings) if saved else None

    def reopen(self, joining: bool) -> None:
        """Right after a save: reads the checkpoint as a start would. Raises OSError."""
        try:
            self._open(joining)
        except Damaged as damage:
            raise OSError(f"the checkpoint cannot be read back: {damage}") from damage

    def _close_store(self) -> None:
        if self.store:
            self.store.close()
            self.store = None

    def _remove_store(self) -> None:
        self._close_store()
        if self._store_path.exists():
            shutil.rmtree(self._store_path)

    def _bring_store_up(self, store: RocksStore, saved: StoredCheckpoint | None) -> None:
        found = int(store.get_many([_GENERATION])[0] or 0)
        if saved is None or saved.pipeline.join is None:
            self._store_generation = 0
            if found:
                raise Damaged("the join's store has no checkpoint")
        elif not saved.store_generation <= found <= saved.generation:
            raise Damaged("the join's store is missing or belongs to another checkpoint")
        elif found != saved.generation:
            self._apply(store, saved.join_changes, saved.generation)

    def _apply(self, store: RocksStore, changes: Changes, generation: int) -> None:
        store.apply(changes)
        store.apply({_GENERATION: b"%d" % generation})
        store.sync()
        self._store_generation = generation

    def set_aside(self, why: str) -> None:
        self._close_store()
        name = time.strftime("damaged-%Y%m%dT%H%M%SZ-", time.gmtime())
        aside = Path(tempfile.mkdtemp(prefix=name, dir=self.path))
        for part in (self._store_path, self._file):
            if part.exists():
                part.rename(aside / part.name)
        self.notes.append(
            f"The state was damaged ({why}) and has been set aside in {aside}. Counts and "
            "baselines are rebuilt from what Kafka still holds. Earlier HTTP events are lost."
        )
        log.error("%s", self.notes[-1])

    @property
    def journal_source(self) -> Source | None:
        """How HTTP bodies were read when the journal was written."""
        return self.saved_settings.source(HTTP) if self.saved_settings else None

    @property
    def is_of_older_format(self) -> bool:
        return self._format_on_disk < checkpoint.FORMAT

    @property
    def can_change(self) -> bool:
        return self._copy is None

    def keep_copy(self) -> Path:
        """Until the copy has been made, each save tries it first, and fails with it."""
        self._copy = place = copies.place_of_copy(self.path)
        with suppress(OSError):
            self._make_copy()
        return place

    def copy_now(self) -> None:
        """`keep_copy` then finds it made. Raises OSError."""
        copies.make_copy(self.path, copies.place_of_copy(self.path), self.store)

    def _make_copy(self) -> None:
        if self._copy:
            copies.make_copy(self.path, self._copy, self.store)
            self._copy = None

    def draft(
        self,
        settings: str,
        pipeline: StoredPipeline,
        offsets: Offsets,
        join_changes: Changes,
        history: HistoryLog | None,
    ) -> Draft:
        batches = history.seal() if history else None
        self._generation += 1
        content = StoredCheckpoint(
            settings=settings,
            pipeline=pipeline,
            offsets=offsets,
            history=history.dump() if history else None,
            deliveries=self.deliveries,
            journal_segment=self.journal.rotate(),
            generation=self._generation,
            store_generation=self._store_generation,
            join_changes=join_changes,
        )
        captured, minute = codec.capture(content), int(max(pipeline.tracker.now, 0) // 60)
        return Draft(
            captured, content.generation, join_changes, content.journal_segment, batches, minute
        )

    def save(self, draft: Draft) -> float:
        """Returns the CPU seconds that packing it and writing its history took.

        Raises OSError. The next draft must then carry this one's changes too.
        """
        self._make_copy()
        packing = self._write_checkpoint(draft.content)
        if self.store:
            self._store_failed = True
            self._apply(self.store, draft.join_changes, draft.generation)
            self._store_failed = False
        self.journal.drop_before(draft.journal_segment)
        if self.history and draft.history:
            began = time.thread_time()
            self.history.write(draft.history, draft.minute)
            packing += time.thread_time() - began
        return packing

    def _write_checkpoint(self, content: codec.Capture) -> float:
        began = time.thread_time()
        payload = content.packed()
        packing = time.thread_time() - began
        is_upgrade = self.is_of_older_format
        try:
            checkpoint.write(self._file, payload, read_back=is_upgrade)
        except (Damaged, StateError) as error:
            raise OSError(f"the upgraded checkpoint cannot be read back: {error}") from error
        if is_upgrade:
            log.info(
                "Upgraded the state from format %d to %d", self._format_on_disk, checkpoint.FORMAT
            )
            self._format_on_disk = checkpoint.FORMAT
        return packing

    def scrub(self, joining: bool) -> list[str]:
        """After a save, leaves nothing on the disk but what is live. Returns what it deleted.

        Raises OSError.
        """
        deleted, self.last_loss = scrub.delete_uneditable(self.path), None
        if not joining:
            self._remove_store()
        elif self.store:
            self.store.rewrite(self._new_store_path)
        if self.history_path.exists():
            scrub.rewrite_history(self.history_path)
        self.forgetting.note_scrub()
        return deleted

    def recover(self) -> None:
        """After a failed save, from the thread that reads the store."""
        if self.store and self._store_failed:
            self._store_failed = False
            self.store.recover()

    def close(self) -> None:
        self.journal.close()
        if self.store:
            with suppress(OSError):  # Whatever it could not flush is in the checkpoint.
                self.store.close()
        self._lock.close()
