"""What is left in the directory after a name has been forgotten, and must go too.

A mark lists each request, by a digest, from before its first change until its files are scrubbed.
For as long as the checkpoint has the name, only the same request can finish the work. After that,
any scrub does, such as a start's.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

from monitor.counts.forgotten import Forgotten
from monitor.storage.checkpoint import sync
from monitor.storage.copies import COPIES

MARK = "scrub-due"
# No name can be taken out of these, which are damaged, or of an earlier release, or raw requests.
_UNEDITABLE = (COPIES, "before-draft", "damaged-*", "set-aside/*.body*")
_READERS_SECONDS = 30.0


class Mark:
    def __init__(self, state: Path) -> None:
        self._path = state / MARK
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self._is_saved = {line.partition(" ")[0]: line.endswith(" True") for line in lines}

    @property
    def is_set(self) -> bool:
        return bool(self._is_saved)

    @property
    def lacks_only_the_scrub(self) -> bool:
        return any(self._is_saved.values())

    def has(self, gone: Forgotten) -> bool:
        return _digest(gone) in self._is_saved

    def set(self, gone: Forgotten, *, is_saved: bool) -> None:
        self._write(self._is_saved | {_digest(gone): is_saved})

    def take_back(self, gone: Forgotten) -> None:
        self._write({key: saved for key, saved in self._is_saved.items() if key != _digest(gone)})

    def note_scrub(self) -> None:
        self._write({key: saved for key, saved in self._is_saved.items() if not saved})

    def _write(self, is_saved: dict[str, bool]) -> None:
        if is_saved:
            draft = self._path.with_suffix(".draft")
            draft.write_text("".join(f"{key} {saved}\n" for key, saved in is_saved.items()))
            sync(draft)
            draft.replace(self._path)
            sync(self._path.parent)
        else:
            self._path.unlink(missing_ok=True)
        self._is_saved = is_saved


def _digest(gone: Forgotten) -> str:
    return blake2b(json.dumps([gone.model, gone.slice]).encode(), digest_size=8).hexdigest()


def uneditable(state: Path) -> list[Path]:
    return sorted(path for pattern in _UNEDITABLE for path in state.glob(pattern))


def delete_uneditable(state: Path) -> list[str]:
    found = uneditable(state)
    for path in found:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return [str(path.relative_to(state)) for path in found]


def rewrite_history(path: Path) -> None:
    """Deleted rows stay in free pages and in the write-ahead log. Raises OSError."""
    try:
        with closing(sqlite3.connect(path, _READERS_SECONDS, isolation_level=None)) as db:
            db.execute("VACUUM")
            is_busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise OSError(f"cannot rewrite {path}: {error}") from error
    if is_busy:
        raise OSError(f"cannot rewrite {path} while another program reads it")
