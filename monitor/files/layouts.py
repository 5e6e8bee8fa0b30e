"""The rows of a table that was saved as one JSON object, by rows or by columns."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from monitor.events.steps import value_in
from monitor.files.convert import Document
from monitor.files.names import ESSENTIAL, recognized
from monitor.files.reading import ReadOptions, quoted
from monitor.settings import Settings

_SIDES = {"label", "prediction"}
_DEEPEST, _MOST_COLUMNS, _LONG = 3, 1000, 20
_FEWEST_ROWS = 5
"""Under a `task`, fewer than this are one event's vector, or its few items."""


def rows_in(document: Document, options: ReadOptions) -> list[Any]:
    """None at all if the object is one event."""
    if rows := _by_columns(document, options):
        options.diagnostics.note(f"read its one object as a table of {len(rows):,} rows")
        return rows
    tables = dict(_tables(document, "", _DEEPEST, options))
    most = max((len(_fields(rows[0], options)) for rows in tables.values()), default=0)
    paths = (str(getattr(options.fields, field)) for field in _SIDES)
    is_event = any(value_in(document, path) is not None for path in paths)
    if is_event or most <= len(_fields(document.keys() - tables.keys(), options)):
        return []
    answers = [path for path, rows in tables.items() if _fields(rows[0], options) & _SIDES]
    first, *others = answers or tables
    if others:
        both = f"both {quoted(first)} and {quoted(others[0])} hold events"
        raise options.diagnostics.refusal(f"{both}; save them as one list, or each by itself")
    if first:
        options.diagnostics.note(f"read the rows under {quoted(first)}, and nothing beside them")
    return tables[first]


def _fields(names: Collection[str], options: ReadOptions) -> set[str]:
    return recognized(names, options.fields) & ESSENTIAL


def _tables(
    value: Any, path: str, depth: int, options: ReadOptions
) -> Iterator[tuple[str, list[Any]]]:
    """Those that name something to count, by their paths."""
    rows = value if isinstance(value, list) else []
    if isinstance(value, dict):
        rows = _by_columns(value, options) or _by_rows(value)
    if rows and isinstance(rows[0], dict) and _fields(rows[0], options):
        yield path, rows
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from _tables(inner, f"{path}.{key}".lstrip("."), depth - 1, options)


def _by_rows(table: Document) -> list[Any]:
    """A list for each row beside the `columns`, or an object for each row."""
    names, rows = table.get("columns"), table.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        return list(table.values()) if len(table) > 2 else []
    fit = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    return [dict(zip(map(str, names), row, strict=True)) for row in rows] if fit else []


def _by_columns(table: Document, options: ReadOptions) -> list[Document]:
    """A list, or an object by row, for each column. Any other value holds for every row."""
    columns = {
        name: dict(enumerate(cells)) if isinstance(cells, list) else cells
        for name, cells in islice(table.items(), _MOST_COLUMNS)
        if isinstance(cells, list | dict)
    }
    counted = [cells for name, cells in columns.items() if _fields([name], options)]
    if len(counted) < 2 and "columns" not in table and all(map(_is_column, table.values())):
        counted = list(columns.values())
    if len(counted) < 2 or _is_one_event(counted[0], options.settings):
        return []
    if all(cells.keys() == counted[0].keys() for cells in counted):
        same = {name: value for name, value in table.items() if name not in columns}
        whole = [
            (name, cells) for name, cells in columns.items() if cells.keys() == counted[0].keys()
        ]
        return [same | {name: cells[row] for name, cells in whole} for row in counted[0]]
    if len(lengths := set(map(len, counted))) > 1 and min(lengths) >= _LONG:
        raise options.diagnostics.refusal(
            f"its columns have from {min(lengths)} to {max(lengths)} rows"
        )
    return []


def _is_column(cells: Any) -> bool:
    """Whatever its name: single values in a list, or by number."""
    is_numbered = isinstance(cells, dict) and "".join(cells).isdigit()
    return is_numbered or (isinstance(cells, list) and dict not in map(type, cells))


def _is_one_event(column: dict[Any, Any], settings: Settings) -> bool:
    is_short = len(column) < _FEWEST_ROWS and any(model.task for model in settings.every_model)
    is_flat = 0 in column and not all(isinstance(cell, list) for cell in column.values())
    return is_short or (is_flat and settings.has_lists)
