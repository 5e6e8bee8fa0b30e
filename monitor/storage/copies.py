"""Copies of the state from before a start that changes it. Each is a whole state directory."""

import errno
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from monitor.storage.checkpoint import sync
from monitor.storage.rocks import RocksStore

COPIES_KEPT = 3
COPIES = "before-????????T??????.??????Z"
"""As a glob, which no backup of an operator's matches."""


def place_of_copy(state: Path) -> Path:
    """Named for when the checkpoint was saved, so that starts which keep failing add none."""
    saved = datetime.fromtimestamp((state / "checkpoint").stat().st_mtime, UTC)
    return state / f"before-{saved:%Y%m%dT%H%M%S.%fZ}"


def make_copy(state: Path, place: Path, store: RocksStore | None) -> None:
    """`store` is the join's, if that is open. Raises OSError, and then leaves nothing behind."""
    if place.exists():
        return
    draft, history = state / "before-draft", state / "history.sqlite"
    files = [state / "checkpoint", *state.glob("journal.*")]
    needed = sum(file.stat().st_size for file in (*files, history) if file.exists())
    if shutil.disk_usage(state).free < 2 * needed:
        raise OSError(errno.ENOSPC, "there is no room to keep a copy of the earlier state")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        for file in files:
            sync(Path(shutil.copy(file, draft)))
        if store:
            store.copy_to(draft / "join")
        elif (state / "join").exists():
            with closing(RocksStore(state / "join")) as unused:
                unused.copy_to(draft / "join")
        if (state / "set-aside").exists():
            shutil.copytree(state / "set-aside", draft / "set-aside")
        if history.exists():
            _copy_history(history, draft / history.name)
        sync(draft)
        draft.rename(place)
        sync(state)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    others = sorted(set(state.glob(COPIES)) - {place}, key=lambda copy: copy.stat().st_mtime)
    for old in others[: max(0, len(others) + 1 - COPIES_KEPT)]:
        shutil.rmtree(old)


def _copy_history(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
            db.backup(copy)
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot keep a copy of the history: {error}") from error
    except sqlite3.DatabaseError:
        # A damaged one is set aside whole.
        target.unlink(missing_ok=True)
