"""The estimate of F1 on real logs whose labels are 500 events late, and its tickets."""

import gzip
import json
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.alerts.generator import START
from benchmarks.alerts.playback import DATA, Event
from benchmarks.alerts.results import Result, share_of
from monitor import Monitor

BLOCK, _FIRST = 500, 3000
_LOGS = {
    "elec2": ("elec2", "binary", 0.1),
    "rainfall": ("streams/rainfall", "binary", 0.1),
    "stops": ("streams/stops", "binary", None),
    "beijing": ("streams/beijing", "binary", None),
    "occupancy": ("streams/occupancy", "binary", None),
    "carrier": ("streams/carrier", "micro", None),
    "clinc150": ("clinc150", "micro", None),
    "intents": ("embeddings/intents", "micro", None),
}


def read(path: str) -> list[Event]:
    with gzip.open(DATA / f"{path}.jsonl.gz") as lines:
        keys = "label", "prediction", "score"
        return [{key: event[key] for key in keys} for event in map(json.loads, lines)]


def estimates(events: list[Event], average: str) -> Iterator[tuple[float, float, float, float]]:
    """For each block after the first 3,000 events: its true F1, its estimate, and the interval.

    There is an event a minute, and the window is one block long. So none of its labels has come.
    """
    task = "binary" if average == "binary" else "multiclass"
    settings = {"clock": "event", "windows": [f"{BLOCK}m"], "join": {"horizon": "1d"}}
    monitor = Monitor({**settings, "defaults": {"task": task}})
    for start in range(0, len(events) - BLOCK + 1, BLOCK):
        sent = []
        for index in range(start, start + BLOCK):
            time = 60 * (START + index)
            sent.append(events[index] | {"id": index, "ts": time, "label": None})
            if (late := index - BLOCK) >= 0:
                sent.append({"id": late, "ts": time, "label": events[late]["label"]})
        monitor.feed(sent)
        window = monitor.report()["models"]["default"]["windows"][f"{BLOCK}m"]
        block = events[start : start + BLOCK]
        sides = ([event[key] for event in block] for key in ("label", "prediction"))
        truth = f1_score(*sides, average=average, zero_division=np.nan)
        if start >= _FIRST and not np.isnan(truth):
            ends = window.get("estimated_f1_interval") or [np.nan] * 2
            yield truth, window.get("estimated_f1", np.nan), *ends


def estimate() -> Iterator[Result]:
    covered, widths = [], []
    for name, (path, average, most) in _LOGS.items():
        rows = np.array(list(estimates(read(path), average)), np.float64)
        truth, found, low, high = rows.T
        error, holds = np.nanmean(np.abs(found - truth)), (low <= truth) & (truth <= high)
        measured = f"{error:.3f}; {holds.mean():.0%}; {np.nanmean(high - low):.2f}"
        check = f"{name}, {len(rows)} blocks: mean error; intervals that hold; their mean width"
        if missing := np.isnan(found).sum():
            measured += f" ({missing} with no estimate)"
        yield Result(check, measured, *((f"≤ {most}", bool(error <= most)) if most else ()))
        covered += holds.tolist()
        widths += (high - low).tolist()
    yield share_of(f"All blocks: intervals that hold, {np.nanmean(widths):.2f} wide", covered, 0.85)
