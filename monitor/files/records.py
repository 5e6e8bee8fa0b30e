"""Tells the events in a table from its blank rows, repeated headers and totals."""

import re
from collections.abc import Iterator

from monitor.events.batch import Message, Reason, Rejected
from monitor.files.cells import Row
from monitor.files.columns import ESSENTIAL, folded, recognized
from monitor.files.convert import Job
from monitor.files.header import tidy
from monitor.files.reading import shown

Entry = tuple[int, Message, int]

_TOTAL = re.compile(
    r"(?i)\s*(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal|somme|average|mean|count)"
    r"( général| \(.*\))?:?\s*"
)
_FIGURE = re.compile(r"[-+\s0-9.,'%]*")
_RULE = re.compile(r"[-=+:|\s]*(--|==)[-=+:|\s]*")


class Records:
    def __init__(self, names: list[str], sample: list[Row], job: Job) -> None:
        self._names = names
        self._job = job
        self._lowered = {name.lower() for name in names if name}
        self._anchor = max((at for at, name in enumerate(names) if name), default=0)
        found = [cells for _, cells, _ in sample if isinstance(cells, list) and any(cells[1:])]
        short = sum(len(cells) < len(names) for cells in found)
        # Some programs leave out a row's last cells when they are empty. They always do.
        self._trimmed = short > 1 and all(cells[-1] for cells in found)
        self.keys: set[str] = set()
        """Columns that can hold no word like "total" as a value: the time and the id."""

    def read(self, rows: list[Row] | Iterator[Row]) -> Iterator[Entry]:
        names = self._names
        held: list[Entry] = []
        ordinary: set[str] = set()
        for line, cells, size in rows:
            if isinstance(cells, Rejected):
                yield line, cells, size
                continue
            first = next(filter(str.strip, cells), None)
            if first is None or (first[-1] in "-=+:| " and _RULE.fullmatch("".join(cells))):
                continue
            plain = (
                len(cells) == len(names)
                and cells[self._anchor].strip().lower() not in self._lowered
            )
            if not plain and (again := self._header_again(cells, line)):
                names = again
                continue
            entry = line, self._event(names, cells, line), size
            if (
                _TOTAL.fullmatch(first)
                and first not in ordinary
                and _has_only_figures(cells, first)
            ):
                column = names[at] if (at := cells.index(first)) < len(names) else ""
                if column in self.keys or len(cells) != len(names):
                    self._skip_total(line)
                    continue
                # Only the last rows can be totals; anywhere else, "average" is somebody's value.
                if len(held) < 5:
                    held.append(entry)
                    continue
            if held:
                yield from held
                ordinary.update(_words(held))
                held = []
            yield entry
        for line, _, _ in held:
            self._skip_total(line)

    def _event(self, names: list[str], cells: list[str], line: int) -> Message:
        extra = len(cells) - len(names)
        if extra < 0 and self._trimmed and len(cells) > 1:
            self._job.voice.note("read the missing last cells of short rows as empty", line)
        elif (extra < 0 and any(names[extra:])) or (extra > 0 and "".join(cells[-extra:]).strip()):
            return Rejected(
                Reason.INVALID_ROW, f"{len(cells)} cells where the header has {len(names)}"
            )
        elif extra <= 0 and not names[-1] and len(cells) > self._anchor + 1 and cells[-1].strip():
            return Rejected(Reason.INVALID_ROW, "a cell lies beyond the last named column")
        return dict(zip(names, cells, strict=False))

    def _header_again(self, cells: list[str], line: int) -> list[str] | None:
        """The columns from here on, when files were joined end to end."""
        if len(cells) > 2 * len(self._names) + 10:
            return None
        known = {folded(name): name for name in self._names}
        names = [known.get(folded(tidy(cell)), tidy(cell)) for cell in cells]
        if set(filter(None, names)) == set(filter(None, self._names)):
            self._anchor = max(at for at, name in enumerate(names) if name)
            return names
        if len(recognized(names, self._job.fields) & ESSENTIAL) > 1:
            raise self._job.voice.refusal(
                f"a second header with other columns, {shown(', '.join(names))}; "
                "give each table as a file of its own",
                line,
            )
        return None

    def _skip_total(self, line: int) -> None:
        self._job.voice.note("skipped a row of totals", line)


def _has_only_figures(cells: list[str], word: str) -> bool:
    return sum(not _FIGURE.fullmatch(cell) for cell in cells) == 1 and word in cells


def _words(entries: list[Entry]) -> Iterator[str]:
    for _, event, _ in entries:
        if isinstance(event, dict):
            yield from filter(_TOTAL.fullmatch, event.values())
