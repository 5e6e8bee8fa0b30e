"""How far the estimate of F1 from scores alone is from the truth, on public logs."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.measure import Result
from monitor import Monitor

DATA = Path(__file__).parents[2] / "shared" / "data"
BLOCK = 500
# The baseline's length, the first event after the known change, and the average that is estimated.
LOGS = {"elec2": (3000, 5424, "binary"), "clinc150": (1500, 3000, "micro")}


def errors() -> Iterator[Result]:
    for name, (learned, change, average) in LOGS.items():
        if not (path := DATA / f"{name}.jsonl.gz").exists():
            continue
        events = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
        reference = {"start": 0, "end": 60 * learned}
        monitor = Monitor({"clock": "event", "defaults": {"alerts": {"reference": reference}}})
        monitor.feed(event | {"ts": 60 * index} for index, event in enumerate(events[:learned]))
        gaps: dict[bool, list[float]] = {False: [], True: []}
        for start in range(learned, len(events) - BLOCK + 1, BLOCK):
            monitor.feed(
                event | {"ts": 60 * start + 3600} for event in events[start : start + BLOCK]
            )
            [model] = monitor.report()["models"].values()
            window = model["windows"]["5m"]
            gaps[start + BLOCK > change].append(window["estimated_f1"] - window[average]["f1"])
        for changed, own in gaps.items():
            figure = f"mean {mean(map(abs, own)):.3f}, worst {max(own, key=abs):+.3f}"
            yield Result(
                f"{name}, {len(own)} blocks {'after' if changed else 'before'} its change", figure
            )
