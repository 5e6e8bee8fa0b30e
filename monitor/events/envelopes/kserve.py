"""What KServe's inference logger sends: CloudEvents around the v1 and v2 protocols."""

from typing import Any

from monitor.events.batch import MessageMetadata
from monitor.events.envelopes import cloudevents
from monitor.events.envelopes.outputs import answers, features
from monitor.events.envelopes.parts import (
    ALIAS,
    CONTEXT,
    Document,
    check_spread,
    invalid,
    known,
    numbered,
)

REQUEST = "org.kubeflow.serving.inference.request"
RESPONSE = "org.kubeflow.serving.inference.response"


def unwrap(message: Document, record: MessageMetadata) -> list[Document]:
    attributes, body = cloudevents.split(message, record)
    kind = attributes.get("type")
    if kind not in (REQUEST, RESPONSE):
        # Labels share the route or topic.
        return [row for event in cloudevents.unwrap(message, record) for row in _labels(event)]
    if attributes.get("component") == "explainer":
        return []
    if not isinstance(body, dict):
        raise invalid("the logged body is not an object")
    shared = known(
        ts=attributes.get("time"),
        model=body.get("model_name") or attributes.get("inferenceservicename"),
        version=body.get("model_version"),
        ce=attributes,
        body=body,
    )
    rows = _request(body) if kind == REQUEST else _response(body)
    # Only the CloudEvent's id is sure to be on both the request and the response. A v2 body's id
    # may be the one that the caller knows, or one that the server made up for the response.
    if isinstance(body.get("id"), str | int):
        rows = numbered(rows, body["id"], ALIAS)
    return numbered([{**shared, **row} for row in rows], attributes.get("id"))


def _labels(event: Document) -> list[Document]:
    """`{"id": ..., "labels": [...]}` labels every row of one call."""
    labels = event.get("labels")
    if not isinstance(labels, list) or "label" in event or "prediction" in event:
        return [event]
    check_spread(labels, event)
    return numbered([{**event, "label": label} for label in labels], event.get("id"))


def _request(body: Document) -> list[Document]:
    rows: Any = body.get("instances", body.get("inputs"))
    if _are_tensors(rows):
        rows = _by_row(_tensors(rows))
    elif isinstance(rows, dict) and all(isinstance(column, list) for column in rows.values()):
        rows = _by_row(rows)
    if not isinstance(rows, list):
        raise invalid("the request has no list of instances or inputs")
    check_spread(rows)
    return [{**features(row), CONTEXT: True} for row in rows]


def _response(body: Document) -> list[Document]:
    rows = body.get("predictions", body.get("outputs"))
    if not isinstance(rows, list):
        raise invalid("the response has no list of predictions or outputs")
    if not _are_tensors(rows):
        check_spread(rows)
        return [{**found, "output": row} for found, row in zip(answers(rows), rows, strict=True)]
    tensors = _tensors(rows)
    documents: list[Document] = [{"output": row} for row in _by_row(tensors)]
    # Backwards, so that the first output of each kind wins.
    for column in reversed(tensors.values()):
        for document, found in zip(documents, answers(column), strict=True):
            document.update(found)
    return documents


def _are_tensors(rows: Any) -> bool:
    return isinstance(rows, list) and any(
        isinstance(row, dict) and "shape" in row and "datatype" in row for row in rows[:1]
    )


def _tensors(tensors: list[Any]) -> dict[str, list[Any]]:
    """Each tensor's rows, by its name. The first dimension is the batch."""
    columns = {}
    for tensor in tensors:
        if not isinstance(tensor, dict) or not isinstance(tensor.get("data"), list):
            raise invalid("a tensor has no data; binary tensors cannot be read")
        shape, data = tensor.get("shape"), _flat(tensor["data"])
        if not isinstance(shape, list) or not all(isinstance(size, int) for size in shape):
            raise invalid("a tensor's shape is not a list of whole numbers")
        count = shape[0] if shape else 1
        if (count <= 0 or len(data) % count) if data else count:
            raise invalid("a tensor's data does not fit its shape")
        width = len(data) // count if count else 1
        check_spread(range(count))
        rows = [data[start : start + width] for start in range(0, len(data), width)]
        columns[str(tensor.get("name"))] = data if width == 1 else rows
    return columns


def _flat(data: list[Any]) -> list[Any]:
    while data and all(isinstance(part, list) for part in data):
        data = [value for part in data for value in part]
    return data


def _by_row(columns: dict[str, list[Any]]) -> list[Document]:
    if len({len(column) for column in columns.values()}) > 1:
        raise invalid("the tensors differ in their number of rows")
    check_spread(next(iter(columns.values()), ()), columns)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
