"""The estimate of F1 on real logs whose labels are 500 events late, and its tickets."""

import gzip
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.alerts.generator import START
from benchmarks.alerts.playback import DATA, Event
from benchmarks.alerts.results import Result, share_of
from monitor import Monitor
from monitor.arrays import Floats

BLOCK, _FIRST, _LATEST = 500, 3000, 1500
_PEER_PYTHON = Path(sys.prefix, "nannyml", "bin", "python")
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


def estimates(events: list[Event], average: str) -> Iterator[tuple[float, ...]]:
    """For each block after the first 3,000 events: its start, true F1, estimate and interval.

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
            yield start, truth, window.get("estimated_f1", np.nan), *ends


def estimate() -> Iterator[Result]:
    covered, widths = [], []
    for name, (path, average, most) in _LOGS.items():
        rows = np.array(list(estimates(read(path), average)), np.float64)
        _, truth, found, low, high = rows.T
        error, holds = np.nanmean(np.abs(found - truth)), (low <= truth) & (truth <= high)
        measured = f"{error:.3f}; {holds.mean():.0%}; {np.nanmean(high - low):.2f}"
        check = f"{name}, {len(rows)} blocks: mean error; intervals that hold; their mean width"
        if missing := np.isnan(found).sum():
            measured += f" ({missing} with no estimate)"
        yield Result(check, measured, *((f"≤ {most}", bool(error <= most)) if most else ()))
        covered += holds.tolist()
        widths += (high - low).tolist()
    yield share_of(f"All blocks: intervals that hold, {np.nanmean(widths):.2f} wide", covered, 0.85)


def _by_cbpe(events: list[Event], average: str, starts: Floats) -> Floats:
    """Two rows. With only the top score, micro F1 is the precision of saying that it is right."""
    label, prediction, score = (np.array([event[key] for event in events]) for key in events[0])
    if average == "micro":
        label, prediction = label == prediction, np.ones(len(events))
    with TemporaryDirectory() as scratch:
        np.savez(
            path := Path(scratch, "given.npz"),
            label=label.astype(int),
            prediction=prediction.astype(int),
            score=score,
            starts=starts.astype(int),
            sizes=[_FIRST, BLOCK, _LATEST],
            metric="f1" if average == "binary" else "precision",
        )
        script = Path(__file__).with_name("nannyml_blocks.py")
        said = subprocess.check_output([_PEER_PYTHON, "-I", "-Wignore", script, path], text=True)
    return np.array(said.split(), np.float64).reshape(-1, 2).T


def beside_cbpe() -> Iterator[Result]:
    """On the six long logs."""
    for name, (path, average, _) in list(_LOGS.items())[:6]:
        starts, truth, found, *_ = np.array(list(estimates(events := read(path), average))).T
        errors = np.nanmean(np.abs([found, *_by_cbpe(events, average, starts)] - truth), axis=1)
        check = f"{name}: mean error of f1mon; of CBPE fitted once; of CBPE fitted for each block"
        yield Result(check, "; ".join(f"{error:.3f}" for error in errors))
