"""A folder as one table: its files are the parts, and `key=value` in their paths gives columns."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

from monitor.files.reading import Diagnostics, quoted

_KEY_AND_VALUE = re.compile(r"([^=]+)=([^=]*)")
_HIDDEN, _BOOKKEEPING = re.compile(r"[._][^=]*"), re.compile(r"_[^=]*|\.hoodie")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(path: str) -> list[str]:
    """A folder's files at any depth, less markers such as `_SUCCESS`. Any other path is itself."""
    if not Path(path).is_dir():
        return [path]
    if not (files := list(map(str, _walk(Path(path), set())))):
        raise Diagnostics(path).refusal("the folder has no files")
    return files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links come last, and lead to nothing twice."""
    for entry in sorted(folder.iterdir(), key=lambda entry: (entry.is_symlink(), entry)):
        if _BOOKKEEPING.fullmatch(entry.name) and entry.is_dir() and any(entry.iterdir()):
            raise Diagnostics(str(folder)).refusal(
                f"its folder {quoted(entry.name)} may say that some files are unfinished or "
                "replaced; export the table, or name the files that count"
            )
        if not _HIDDEN.fullmatch(entry.name) and entry.resolve() not in seen:
            seen.add(entry.resolve())
            yield from _walk(entry, seen) if entry.is_dir() else [entry]


def columns_of(path: str) -> dict[str, str]:
    pairs = filter(None, map(_KEY_AND_VALUE.fullmatch, PurePath(path).parent.parts))
    return {unquote(pair[1]): unquote(pair[2].replace(_NULL, "")) for pair in pairs}
