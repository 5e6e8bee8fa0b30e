"""Turns a checkpoint of format 1 into format 2, as plain data. It imports no runtime class.

The strict schema checks the result, so a field that is forgotten here is refused and not lost.
"""

import math
from typing import Any

import msgspec
import numpy as np

from monitor.arrays import widened
from monitor.storage.format_1_alerts import migrate_alerts
from monitor.storage.format_1_scanner import no_counts

Plain = dict[str, Any]
_ARRAY, _INTEGERS = 1, 2
_DTYPES = {"|b1", "<i8", "<f8"}


def decode(payload: bytes | memoryview) -> Plain:
    """It is one MessagePack value, with each array as an extension type."""
    return msgspec.msgpack.decode(payload, type=Plain, ext_hook=_array)


def _array(code: int, data: memoryview) -> Any:
    if code == _INTEGERS:
        shape, narrow = msgspec.msgpack.decode(data)
        return widened(narrow).reshape(shape)
    dtype, shape, raw = msgspec.msgpack.decode(data)
    if code != _ARRAY or dtype not in _DTYPES:
        raise ValueError("unknown kind of array")
    return np.frombuffer(raw, dtype).reshape(shape).copy()


def to_format_2(checkpoint: Plain) -> Plain:
    pipeline = checkpoint["pipeline"]
    tracker = pipeline.pop("tracked")
    tracker["models"] = {name: _model(model) for name, model in tracker["models"].items()}
    pipeline["tracker"] = tracker | {"turned_away": {"newer": {}, "older": {}}}
    if join := pipeline["join"]:
        pipeline["join"] = {
            # With no horizons on record, the queue takes its wait from the settings.
            "arrivals": [{"wait": math.inf, "prefix": b"a", "chunks": join["arrivals"]["chunks"]}],
            "horizons": {},
            "matches": join["matches"]["chunks"],
            "stats": join["stats"],
        }
    return checkpoint | {"deliveries": {"replies": {}, "holds": {}}, "history": None}


def _model(model: Plain) -> Plain:
    tenure = model["tenure"]
    tenure["latest_pair"], tenure["losses"] = tenure.pop("latest"), tenure.pop("lost")
    return {
        "dictionary": model["names"]
        | {"folded": model["folded"], "swept": {}, "valid_from": tenure},
        "traffic": _windowed_counts(model["traffic"]),
        "labels": _windowed_counts(model["labels"]),
        "traffic_queue": _minute_queue(model["traffic"]),
        "label_queue": _minute_queue(model["labels"]),
        "immature": [_nothing_immature(), _nothing_immature()],
        "timeline": {"merged": model["timeline"], "unmerged": _no_minute_counts()},
        "alerts": migrate_alerts(model["alerts"], model["names"]["slices"]),
        "first_minute": model["first_minute"],
        "last_prediction": model["last_prediction"],
        "last_label": model["last_label"],
        "features": None,
        "given": {
            "counts": no_counts(),
            "origins": {},
            "digest_in_settings": None,
            "is_from_settings": False,
        },
        "examples": [],
        "version_counts": {"runs": {}, "merged": {}, "unmerged": _no_minute_counts()},
        "rollout": {"serving": {}, "successor": None, "level": no_counts(), "next_minute": 0},
        "predicting": [0, b""],
        "labeling": [0, b""],
    }


def _windowed_counts(ledger: Plain) -> Plain:
    for window in ledger["windows"].values():
        window["buckets"] = {"width": window.pop("width"), "buckets": window["buckets"]}
    return {
        "end": ledger["now"],
        "overall": ledger["overall"],
        "windows": ledger["windows"],
        "future": {"blocks": ledger["ahead"]["shelves"], "fresh": _no_minute_counts()},
        "unmerged": ledger["fresh"],
    }


def _minute_queue(ledger: Plain) -> Plain:
    return {
        "waiting": {"blocks": ledger["unjudged"]["shelves"], "fresh": _no_minute_counts()},
        "next_minute": ledger["next_step"],
        "newest_minute": ledger["newest"],
        "closed_before": ledger["tick"],
        "first_events": ledger["judged"],
    }


def _nothing_immature() -> Plain:
    """What waits for maturity in format 1 stays in the windows' buffers until it is due."""
    return {"recent": {"blocks": {}, "fresh": _no_minute_counts()}, "prefix": b"", "shelved": {}}


def _no_minute_counts() -> Plain:
    return {column: np.zeros(0, np.int64) for column in ("minutes", "keys", "values")}
