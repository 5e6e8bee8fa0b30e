"""SageMaker's captured endpoint data and its ground truth records."""

import csv
import re
from contextlib import suppress
from typing import Any

from monitor.events.batch import MessageMetadata, Rejected
from monitor.events.envelopes.outputs import answers, features
from monitor.events.envelopes.parts import (
    Document,
    check_spread,
    from_base64,
    from_json,
    invalid,
    known,
    numbered,
    section,
)
from monitor.events.literals import parse_cell

_MARK = "__label__"
_FRACTION = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


def unwrap(message: Document, record: MessageMetadata) -> list[Document]:
    metadata = section(message, "eventMetadata")
    if "groundTruthData" in message:
        truths = _rows(section(message, "groundTruthData"), "groundTruthData", "labels")
        check_spread(truths)
        rows = [{"label": _label(truth)} for truth in truths]
    elif "captureData" in message:
        rows = _captured(section(message, "captureData"))
    else:
        raise invalid("the record has neither captureData nor groundTruthData")
    if not rows:
        raise invalid("the record's data is empty")
    check_spread(rows, message)
    shared = {**message, **known(ts=metadata.get("inferenceTime"))}
    shared_id = metadata.get("inferenceId") or metadata.get("eventId")
    return numbered([{**shared, **row} for row in rows], shared_id)


def _captured(capture: Document) -> list[Document]:
    outputs = _rows(section(capture, "endpointOutput"), "endpointOutput", "predictions")
    inputs: list[Any] = []
    # Inputs may be images, or not captured at all; the prediction counts without them.
    with suppress(Rejected):
        inputs = _rows(section(capture, "endpointInput"), "endpointInput", "instances")
    if len(outputs) == 1 < len(inputs) and _width(outputs[0]) == len(inputs):
        # Some containers answer a batch on one line.
        outputs = outputs[0]
    check_spread(outputs)
    found = answers([_answer(row) for row in outputs])
    for answer in found:
        if "prediction" in answer:
            answer["prediction"] = _without_prefix(answer["prediction"])
    rows = [{**answer, "output": row} for answer, row in zip(found, outputs, strict=True)]
    if len(inputs) != len(rows):
        return rows
    return [{**row, **features(given)} for row, given in zip(rows, inputs, strict=True)]


def _rows(part: Document, what: str, key: str) -> list[Any]:
    text = part.get("data")
    if isinstance(text, int | float):
        return [text]
    if not isinstance(text, str):
        raise invalid(f"{what} has no data")
    encoding = str(part.get("encoding")).upper()
    if encoding == "BASE64":
        text = from_base64(text, what)
    text = text.strip()
    is_json = encoding == "JSON" or "json" in str(part.get("observedContentType"))
    if is_json or text.startswith(("{", "[")):
        return _json_rows(text, what, key)
    check_spread(texts := text.splitlines())
    try:
        lines = [[cell.strip() for cell in line] for line in csv.reader(texts) if line]
    except csv.Error:
        raise invalid(f"{what} is not valid CSV") from None
    cells = [cell for line in lines for cell in line]
    # Whole numbers alone stay text, so that the class `01` keeps its spelling.
    numeric = key == "predictions" and any(map(_FRACTION.fullmatch, cells))
    rows = [[_cell(cell) for cell in line] if numeric else line for line in lines]
    return [row[0] if len(row) == 1 else row for row in rows]


def _json_rows(text: str, what: str, key: str) -> list[Any]:
    try:
        value = from_json(text, what)
    except Rejected:
        return [from_json(line, what) for line in text.split("\n") if line.strip()]
    if isinstance(value, dict) and isinstance(value.get(key), list):
        return list(value[key])
    # A flat list is one row, unless the number of inputs says otherwise.
    if isinstance(value, list) and all(isinstance(row, list | dict) for row in value):
        return value
    return [value]


def _cell(cell: str) -> str | float:
    if _FRACTION.fullmatch(cell):
        return float(cell)
    return int(cell) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", cell) else cell


def _answer(row: Any) -> Any:
    """A class followed by its probabilities is the class. Probabilities alone add up to 1."""
    if _width(row) > 1 and (lists := _lists_in(row[1:])):
        return {"prediction": row[0], **lists}
    if _width(row) < 2 or isinstance(row[0], float) or not isinstance(row[-1], float):
        return row
    is_vector = all(isinstance(cell, int | float) and 0 <= cell <= 1 for cell in row)
    return row if is_vector and abs(sum(row) - 1) < 0.01 and len(row) > 2 else row[0]


def _lists_in(cells: list[Any]) -> Document:
    """Autopilot can add two cells to a class: every probability, and their classes."""
    lists = [found for cell in cells if isinstance(cell, str) and (found := parse_cell(cell))]
    return {
        "probabilities" if any(isinstance(item, float) for item in found) else "labels": found
        for found in lists
    }


def _without_prefix(label: Any) -> Any:
    """BlazingText marks its classes, and a ground truth may or may not."""
    if isinstance(label, list):
        return list(map(_without_prefix, label))
    if isinstance(label, dict) and "label" in label:
        return {**label, "label": _without_prefix(label["label"])}
    return label.removeprefix(_MARK) if isinstance(label, str) else label


def _label(truth: Any) -> Any:
    if isinstance(truth, dict):
        truth = truth.get("label")
    elif _width(truth) == 1 and not isinstance(truth[0], str):
        truth = truth[0]
    return _without_prefix(truth)


def _width(row: Any) -> int:
    return len(row) if isinstance(row, list) else 0
