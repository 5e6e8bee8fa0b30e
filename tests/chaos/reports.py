"""What a report should say, and comparing it with what it does."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import pytest

from monitor.service.replay import replay
from monitor.settings import Settings
from monitor.view.report import report

Report = dict[str, Any]


def replayed(messages: Iterable[bytes], settings: Mapping[str, Any], folder: Path) -> Report:
    path = folder / "events.jsonl"
    path.write_bytes(b"\n".join(messages) + b"\n")
    snapshot = replay([str(path)], Settings.model_validate({**settings, "kafka": None}))
    return dict(json.loads(msgspec.json.encode(report(snapshot))))


def recount(messages: Iterable[bytes]) -> Counter[tuple[str, str, str]]:
    """Confusion cells by model, truth and prediction, with none of the product's code."""
    events: dict[str, dict[str, str]] = {}
    for message in map(json.loads, messages):
        events.setdefault(message["id"], {}).update(message)
    pairs = (event for event in events.values() if "label" in event and "prediction" in event)
    return Counter((event["model"], event["label"], event["prediction"]) for event in pairs)


def cells(found: Report) -> Counter[tuple[str, str, str]]:
    return Counter(
        {
            (name, truth, predicted): count
            for name, model in found["models"].items()
            for truth, row in model["overall"]["confusion"].items()
            for predicted, count in row.items()
        }
    )


def open_drops(found: Report) -> list[Report]:
    """Without `latest`, which grows for as long as an incident is open."""
    return [
        {key: value for key, value in incident.items() if key != "latest"}
        for incident in found["incidents"]
        if incident["kind"] == "f1_drop" and incident["resolved"] is None
    ]


def differences(found: Any, wanted: Any, path: str = "") -> Iterator[str]:
    """Real numbers may differ by the order in which classes were summed."""
    if isinstance(found, list) and isinstance(wanted, list):
        found, wanted = dict(enumerate(found)), dict(enumerate(wanted))
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in sorted(found.keys() | wanted.keys()):
            yield from differences(found.get(key, ...), wanted.get(key, ...), f"{path}/{key}")
    elif found != (pytest.approx(wanted, 1e-9) if isinstance(wanted, float) else wanted):
        yield f"{path}: {found!r:.300} is not {wanted!r:.300}"
