"""The rows of a table that was saved as one JSON object, by rows or by columns."""

from collections.abc import Iterator
from typing import Any

from monitor.files.convert import Document
from monitor.files.names import ESSENTIAL, recognized
from monitor.files.reading import ReadOptions, quoted

_DEEPEST = 3
_FEWEST_ROWS = 5
"""Under a `task`, fewer than this are one event's vector, or its few items."""


def rows_in(document: Document, options: ReadOptions) -> list[Any]:
    """None at all if the object is one event. The table is the one that names the most fields."""

    def merit(row: Document) -> int:
        return len(recognized(row, options.fields) & ESSENTIAL)

    if rows := _by_columns(document, options):
        return rows
    tables = dict(_by_rows(document, "", _DEEPEST))
    merits = {path: merit(rows[0]) for path, rows in tables.items()}
    best = [path for path in tables if merits[path] == max(merits.values())]
    if not best or merits[best[0]] <= merit(document) or {"label", "prediction"} & set(document):
        return []
    if len(best) > 1:
        both = " and ".join(map(quoted, best[:2]))
        raise options.diagnostics.refusal(f"both {both} could be the log; save each by itself")
    return tables[best[0]]


def _by_rows(value: Any, path: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Each list of objects, object of objects, and list of lists beside its `columns`."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path, value
    if not isinstance(value, dict) or not value:
        return
    names, cells = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(cells, list) and cells:
        if all(isinstance(row, list) and len(row) == len(names) for row in cells):
            yield path, [dict(zip(map(str, names), row, strict=True)) for row in cells]
    elif len(value) > 1 and all(isinstance(row, dict) for row in value.values()):
        yield path, list(value.values())
    for key, inner in value.items() if depth else ():
        yield from _by_rows(inner, f"{path}.{key}".lstrip("."), depth - 1)


def _by_columns(document: Document, options: ReadOptions) -> list[Document]:
    """A list, or an object by row, for each column. Any other value holds for every row."""
    columns = {
        name: dict(enumerate(cells)) if isinstance(cells, list) else cells
        for name, cells in document.items()
    }
    counted = [columns[name] for name in columns if recognized([name], options.fields) & ESSENTIAL]
    counted = [cells for cells in counted if isinstance(cells, dict)]
    if len(counted) < 2 or any(cells.keys() != counted[0].keys() for cells in counted):
        return []
    index, settings = counted[0].keys(), options.settings
    is_short = len(index) < _FEWEST_ROWS and any(model.task for model in settings.every_model)
    is_flat = 0 in index and not all(isinstance(cell, list) for cell in counted[0].values())
    if is_short or (is_flat and settings.has_lists):
        return []
    options.diagnostics.note(f"read its one object as a table of {len(index):,} rows")
    same = {name: cells for name, cells in document.items() if not isinstance(cells, list | dict)}
    whole = {name: cells for name, cells in columns.items() if name not in same}
    whole = {name: cells for name, cells in whole.items() if cells.keys() == index}
    return [same | {name: cells[row] for name, cells in whole.items()} for row in index]
