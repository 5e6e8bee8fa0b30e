"""The scrape: its form by promtool, its content by a golden copy."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from monitor import Monitor, Rejection
from monitor.version import VERSION
from tests.core.fleet import fleet
from tests.core.support import NOON, fed, pairs
from tests.programs import require

GOLDEN = Path(__file__).with_name("golden.prom")


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_promtool_finds_nothing_and_no_series_comes_twice():
    rig = fleet(join={})
    rig.send(*pairs("a>a", model='"quoted"\n\\', segments={"\ud83d": "\x00", "s": "é", " s": "x"}))
    text = rig.text()
    promtool = require("promtool", "apt-get install prometheus")
    done = subprocess.run([promtool, "check", "metrics"], input=text.encode(), capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
    found = [(sample.name, *sorted(sample.labels.items())) for sample in samples(text)]
    assert len(found) == len(set(found))
    assert all(np.isfinite(sample.value) for sample in samples(text))


def test_the_scrape_equals_its_golden_copy():
    """Released series never change. After adding some, run this with UPDATE_GOLDEN=1."""
    eu, us = (
        {"segments": {"region": name}, "version": "v1", "score": 0.8} for name in ("eu", "us")
    )
    events = [*pairs("1>1", "1>0", "0>0", model="fraud", **eu), *pairs("0>1", model="fraud", **us)]
    rig = fed(
        [*events, *pairs("a>a", "b>a", model="intent")],
        windows=["5m"],
        models={"fraud": {"beta": 2}},
    )
    rig.send(b"junk")
    text = re.sub(r"(?m)(?<= )-?\d\.\d{11,}$", lambda m: f"{float(m[0]):.10f}", rig.text())
    text = text.replace(f'"{VERSION}"', '"VERSION"')
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(text)
    assert text == GOLDEN.read_text()


def test_a_registry_gets_the_same_series_as_the_route():
    rig, registry = fleet(join={}), CollectorRegistry()
    registry.register(rig)
    assert samples(generate_latest(registry).decode()) == samples(rig.text())


def test_an_open_incident_is_a_series_with_its_explanation():
    rig = fleet(external_url="https://f1mon.example/")
    labels = {"model": "support-intent", "segment": "region", "segment_value": "eu"}
    assert rig.series("f1mon_incident", kind="f1_drop", **labels) == [1]
    [info] = [
        s
        for s in samples(rig.text())
        if s.name == "f1mon_incident_info" and labels.items() < s.labels.items()
    ]
    assert "refund taken for billing" in info.labels["summary"]
    assert info.labels["url"].startswith("https://f1mon.example/#incident-")
    assert rig.series("f1mon_f1_gap", window="5m", **labels)[0] > 0.1


def test_the_python_api_takes_data_frames_and_numpy_values():
    frame = pd.DataFrame(
        {
            "ts": pd.to_datetime([NOON, NOON + 60, None], unit="s"),
            "label": pd.array([1, 0, None], dtype="Int64"),
            "prediction": np.array([True, True, False]),
        }
    )
    monitor = Monitor({"clock": "event"}, now=lambda: NOON + 90)
    assert monitor.feed(frame) == []
    assert (
        monitor.feed(
            {
                "ts": np.datetime64("2026-01-01T12:00"),
                "label": np.int8(1),
                "prediction": np.float32(1),
            }
        )
        == []
    )
    assert monitor.feed(['{"prediction": 1}', "[]"]) == [
        Rejection(1, "not_an_object", "an event must be a JSON object")
    ]
    window = monitor.report()["models"]["default"]["windows"]["5m"]
    assert (window["n"], window["predictions"], window["binary"]["f1"]) == (3, 5, 0.8)
