"""A folder as one table: its files are the parts, and `key=value` in their paths gives columns."""

import re
from pathlib import Path, PurePath
from urllib.parse import unquote

from monitor.files.reading import Diagnostics, quoted

_KEY_AND_VALUE = re.compile(r"([^=]+)=([^=]*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(path: str) -> list[str]:
    """A folder's files at any depth, less markers such as `_SUCCESS`. Any other path is itself."""
    if not Path(path).is_dir():
        return [path]
    files = []
    for entry in sorted(Path(path).iterdir()):
        if not entry.name.startswith((".", "_")) or _KEY_AND_VALUE.fullmatch(entry.name):
            files += files_in(str(entry))
        elif entry.name[0] == "_" and entry.is_dir() and any(entry.iterdir()):
            raise Diagnostics(path).refusal(
                f"its folder {quoted(entry.name)} may say that some files are unfinished or "
                "replaced; export the table, or name the files that count"
            )
    return files


def columns_of(path: str) -> dict[str, str]:
    pairs = filter(None, map(_KEY_AND_VALUE.fullmatch, PurePath(path).parent.parts))
    return {unquote(pair[1]): unquote(pair[2].replace(_NULL, "")) for pair in pairs}
