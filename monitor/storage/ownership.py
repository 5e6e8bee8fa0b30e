"""Makes a folder of state one process's own, and its owner's alone."""

import fcntl
import os
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from monitor.storage.checkpoint import StateError
from monitor.storage.copies import COPIES
from monitor.storage.scrub import MARK

_OURS = (
    "checkpoint*",
    "history.sqlite*",
    "join",
    "join-new*",
    f"{MARK}*",
    "journal.*",
    "damaged-*",
    "set-aside",
    "workers",
    COPIES,
)
_LOCK = "lock"
_HELD_UNTIL_EXIT: list[ExitStack] = []


class InUse(StateError):
    """Another process has the directory."""


def take(path: Path) -> ExitStack:
    """Raises StateError. The lock ends when the result is closed, or with the process."""
    os.umask(0o077)
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise StateError(f"cannot write to the state_dir {path}")
        with ExitStack() as held:
            # Only a file's lock reaches other hosts, and only a folder's cannot be deleted.
            for target, flags in ((path, os.O_RDONLY), (path / _LOCK, os.O_RDWR | os.O_CREAT)):
                held.callback(os.close, descriptor := os.open(target, flags, 0o600))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _keep_others_out(path)
            return held.pop_all()
    except BlockingIOError:
        raise InUse(
            f"another f1mon is using the state_dir {path}; give each copy its own"
        ) from None
    except OSError as error:
        raise StateError(f"cannot use the state_dir {path}: {error.strerror}") from error


def free_folder(parent: Path) -> Path:
    """The first of its numbered folders that no other process has. It is locked until exit."""
    for number in count():
        with suppress(InUse):
            _HELD_UNTIL_EXIT.append(take(parent / str(number)))
            _close_to_others(parent)
            break
    return parent / str(number)


def _keep_others_out(path: Path) -> None:
    """The folder itself is left as it is if it has anything else, since others may need that."""
    ours = {path / _LOCK, *(entry for pattern in _OURS for entry in path.glob(pattern))}
    for entry in ours:
        for part in (entry, *(entry.rglob("*") if entry.is_dir() else ())):
            _close_to_others(part)
    if ours.issuperset(path.iterdir()):
        _close_to_others(path)


def _close_to_others(path: Path) -> None:
    # A volume's mount point may belong to root.
    with suppress(PermissionError, FileNotFoundError):
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & ~0o077)
