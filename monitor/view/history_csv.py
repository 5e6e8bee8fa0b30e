"""An answer of the history as CSV, for `f1mon report` and for the route."""

from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from monitor.counts.tally import WHOLE, Slice
from monitor.view.spreadsheet import text_cell, write_rows

Scores = dict[str, Any]
_NAMES = ("model", "segment", "segment_value", "class")
_NESTED = {"from", "to", "classes", "confusion", "segments", "fairness", "lacks", "withheld"}


def slice_of(answer: Mapping[str, Any]) -> Slice:
    """What the periods' own scores are of."""
    return (answer["segment"], answer["segment_value"]) if "segment" in answer else WHOLE


def segment_scores(period: Scores) -> Iterator[tuple[Slice, Scores]]:
    for segment, values in period.get("segments", {}).items():
        yield from (((segment, value), scores) for value, scores in values.items())


def write_csv(answer: Mapping[str, Any], file: TextIO) -> None:
    """A row for each slice of each period, and one for each of its classes."""
    rows = []
    for period in answer["periods"]:
        for (segment, value), scores in [(slice_of(answer), period), *segment_scores(period)]:
            parts = [("", {key: score for key, score in scores.items() if key not in _NESTED})]
            for name, figures in [*parts, *scores["classes"].items()]:
                cells = (text_cell(text, file) for text in (answer["model"], segment, value, name))
                names = zip(_NAMES, cells, strict=True)
                rows.append(
                    {
                        "from": period["from"],
                        "to": period["to"],
                        **dict(names),
                        **dict(_flat(figures)),
                        "lacks": " ".join([*period["lacks"], *scores.get("withheld", {}).values()]),
                    }
                )
    columns = dict.fromkeys(key for row in rows for key in row if key != "lacks")
    write_rows([*columns, "lacks"], rows, file)


def _flat(figures: Scores, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in figures.items():
        if key.endswith("interval"):
            ends = zip(("low", "high"), value or (None, None), strict=True)
            yield from ((f"{prefix}{key}_{end}", bound) for end, bound in ends)
        elif isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}_")
        elif isinstance(value, list):
            yield from _flat({str(at): item for at, item in enumerate(value, 1)}, f"{prefix}{key}_")
        else:
            yield f"{prefix}{key}", value
