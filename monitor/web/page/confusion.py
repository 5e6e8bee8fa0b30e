"""The confusion heat map: a labeled grid of the most confused classes, and a map of many more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.scores.classes import ClassTable, Confusions, ratio
from monitor.web.page.axes import Tick
from monitor.web.page.formats import shortened

_GRID_CLASSES, _MAP_CLASSES = 12, 200
_MAP_CELLS, _MAP_LABELS, _LARGEST = 3000, 15, 6
_GRID_LETTERS, _MAP_LETTERS = 24, 20
# The share of a row at which each shade starts. Errors are small shares, so theirs are finer.
_ERROR_SHADES = (0, 0.01, 0.03, 0.1, 0.3)
_RIGHT_SHADES = (0, 0.25, 0.5, 0.75, 0.9)


class HeatCell(NamedTuple):
    """How often one class was taken for another, or for itself."""

    truth: str
    predicted: str | None
    """None stands for every class that has no column, and for no answer."""
    events: float
    share: float
    shade: str


@dataclass(frozen=True)
class ClassMap:
    """The matrix of many classes, drawn too small for numbers."""

    size: int
    paths: dict[str, str]
    """By shade."""
    labels: list[Tick]


@dataclass(frozen=True)
class HeatMap:
    """All that the confusion panel shows."""

    classes: int
    grid: list[list[HeatCell]]
    short_names: dict[str, str]
    largest: list[HeatCell]
    map: ClassMap | None


def heat_map(table: ClassTable, names: list[str]) -> HeatMap | None:
    present = table.present.nonzero()[0].tolist()
    if not present:
        return None
    errors = table.confusions or Confusions()
    order = np.argsort(-errors.count, kind="stable")
    order = order[errors.count[order] > 0]
    errors = Confusions(errors.truth[order], errors.predicted[order], errors.count[order])
    # Both ends of the largest confusions come first, so that those cells are on the grid.
    ends = np.column_stack([errors.truth, errors.predicted])[:_MAP_CELLS].ravel().tolist()
    ranked = list(dict.fromkeys([*ends, *present]))
    in_grid, in_map = (
        sorted(ranked[:most], key=names.__getitem__) for most in (_GRID_CLASSES, _MAP_CLASSES)
    )
    largest = zip(errors.truth[:_LARGEST], errors.predicted, errors.count, strict=False)
    return HeatMap(
        classes=len(present),
        grid=_grid(table, errors, in_grid, names),
        short_names=shortened([names[code] for code in in_grid], _GRID_LETTERS),
        largest=[
            _cell(names[truth], names[predicted], float(events), float(table.support[truth]))
            for truth, predicted, events in largest
        ],
        map=_map(table, errors, in_map, names) if len(in_map) > len(in_grid) else None,
    )


def _levels(shares: Floats, *, right: bool) -> Ints:
    return np.searchsorted(_RIGHT_SHADES if right else _ERROR_SHADES, shares, side="right")


def _cell(
    truth: str, predicted: str | None, events: float, support: float, *, right: bool = False
) -> HeatCell:
    share = events / support if support else 0.0
    shade = f"{'right' if right else 'wrong'}-{_levels(np.array(share), right=right)}"
    return HeatCell(truth, predicted, events, share, shade if events > 0 else "none")


def _matrix(table: ClassTable, errors: Confusions, codes: list[int]) -> Floats:
    place = np.full(len(table.tp), -1)
    place[codes] = range(len(codes))
    rows, columns = place[errors.truth], place[errors.predicted]
    # Two different classes that were both folded into `(other)` are no hit.
    inside = (rows >= 0) & (columns >= 0) & (rows != columns)
    matrix = np.diag(table.tp[codes]).astype(np.float64)
    matrix[rows[inside], columns[inside]] = errors.count[inside]
    return matrix


def _grid(
    table: ClassTable, errors: Confusions, codes: list[int], names: list[str]
) -> list[list[HeatCell]]:
    matrix = _matrix(table, errors, codes)
    rest = (table.support[codes] - matrix.sum(axis=1)).round(6)
    grid = []
    for truth, counts, elsewhere in zip(codes, matrix.tolist(), rest.tolist(), strict=True):
        support = float(table.support[truth])
        row = [
            _cell(names[truth], names[predicted], events, support, right=predicted == truth)
            for predicted, events in zip(codes, counts, strict=True)
        ]
        grid.append([*row, _cell(names[truth], None, elsewhere, support)] if rest.any() else row)
    return grid


def _map(table: ClassTable, errors: Confusions, codes: list[int], names: list[str]) -> ClassMap:
    matrix = _matrix(table, errors, codes)
    shares = np.nan_to_num(ratio(matrix, table.support[codes][:, None]))
    rows, columns = matrix.nonzero()
    kept = np.argsort(-shares[rows, columns], kind="stable")[:_MAP_CELLS]
    rows, columns = rows[kept], columns[kept]
    paths = {}
    for side, chosen in (("right", rows == columns), ("wrong", rows != columns)):
        levels = _levels(shares[rows, columns], right=side == "right")
        for level in np.unique(levels[chosen]).tolist():
            at_level = chosen & (levels == level)
            cells = zip(columns[at_level].tolist(), rows[at_level].tolist(), strict=True)
            paths[f"{side}-{level}"] = "".join(f"M{x},{y}h1v1h-1z" for x, y in cells)
    labeled = range(0, len(codes), -(-len(codes) // _MAP_LABELS))
    short = shortened([names[codes[i]] for i in labeled], _MAP_LETTERS)
    labels = [Tick(round(100 * (i + 0.5) / len(codes), 2), short[names[codes[i]]]) for i in labeled]
    return ClassMap(len(codes), paths, labels)
