"""The scrape: its form by promtool, its content by a golden copy."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.version import VERSION
from monitor.view.series import scrape
from monitor.view.series.exposition import exposition
from tests.programs import require
from tests.support.command import f1mon
from tests.support.fleet import fleet
from tests.support.rig import NOON, fed, pairs, write_lines

GOLDEN = Path(__file__).with_name("golden.prom")


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_promtool_finds_nothing_and_no_series_comes_twice():
    rig = fleet(join={})
    rig.send(*pairs("a>a", model='"quoted"\n\\', segments={"\ud83d": "\x00", "s": "é", " s": "x"}))
    text = rig.text()
    promtool = require("promtool")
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


def test_awkward_text_stays_text(tmp_path):
    values = ['7" tab', "line\nbreak", "<script>", "\ud83d", "[bold]\x1b[2J", "back\\slash"]
    events = [event for value in values for event in pairs("a>a", segments={"s": value})]
    rig = fed(events)
    for value in values:
        shown = value.encode(errors="backslashreplace").decode()
        assert rig.series("f1mon_support", window="5m", segment_value=shown) == [1]
    printed = f1mon("replay", write_lines(tmp_path / "log.jsonl", events)).stdout
    assert all(
        text in printed for text in ("line\\nbreak", "[bold]\\x1b[2J", "\\ud83d", "<script>")
    )
    assert "\x1b" not in printed


def test_a_model_that_stops_loses_its_scores():
    rig = fed(pairs("a>a", segments={"s": "x"}, score=0.9))
    assert rig.series("f1mon_class_f1")
    rig.time += 25 * 3600
    for name in ("headline_f1", "f1", "precision", "recall", "class_f1", "accuracy", "mean_score"):
        assert rig.series(f"f1mon_{name}") == []
    assert rig.series("f1mon_last_prediction_timestamp_seconds") == [NOON]


def test_class_series_of_segments_go_first_and_headlines_never():
    events = [e for v in "wxyz" for e in pairs("a>a", "b>b", "c>a", segments={"s": v})]
    samples = [line for line in fed(events).text().splitlines() if not line.startswith("#")]
    rig = fed(events, limits={"series": len(samples) - 1})
    assert rig.series("f1mon_class_f1", segment="s") == []
    assert rig.series("f1mon_class_f1", segment="") and rig.series("f1mon_f1", segment="s")
    assert rig.series("f1mon_series_dropped") == [
        sum("class=" in s and '"s"' in s for s in samples)
    ]
    starved = fed(events, limits={"series": 1})
    assert (len(starved.series("f1mon_headline_f1")), starved.series("f1mon_f1")) == (15, [])
    assert starved.series("f1mon_events_total", outcome="accepted") == [12]


def test_models_with_many_classes_export_them_for_the_whole_model_only():
    rig = fed(pairs("a>a", "b>b", "c>a", segments={"s": "x"}), limits={"segment_class_series": 2})
    assert rig.series("f1mon_class_f1", segment="s") == []
    assert len(rig.series("f1mon_class_f1", segment="", window="5m")) == 3
    assert len(rig.model()["segments"]["s"]["x"]["classes"]) == 3


def _segmented(**more):
    return [e for v in "xy" for e in pairs("a>a", "b>b", "c>a", segments={"s": v}, **more)]


def _kinds(rig, model):
    """Which tiers the model has series of."""
    probes = [("f1", ""), ("class_f1", ""), ("f1", "s"), ("class_f1", "s")]
    return [bool(rig.series(f"f1mon_{name}", model=model, segment=s)) for name, s in probes]


@pytest.mark.parametrize(
    ("detail", "tiers"),
    [("headline", 0), ("model", 1), ("classes", 2), ("segments", 3), ("full", 4)],
)
def test_detail_is_chosen_for_all_models_or_one(detail, tiers):
    events = _segmented(model="lean") + _segmented(model="rich")
    rig = fed(events, defaults={"detail": detail}, models={"rich": {"detail": "full"}})
    assert _kinds(rig, "lean") == [True] * tiers + [False] * (4 - tiers)
    assert _kinds(rig, "rich") == [True] * 4
    assert len(rig.series("f1mon_headline_f1", model="lean")) == 9
    assert rig.series("f1mon_series_dropped") == [0]


@pytest.mark.parametrize("cause", ["limit", "time"])
def test_series_that_are_dropped_are_never_computed(cause, monkeypatch):
    everything = scrape(fed(_segmented(score=0.9)).snapshot()).size
    rig = fed(_segmented(score=0.9), limits={"series": 1} if cause == "limit" else {})
    monkeypatch.delattr("monitor.scores.histograms.ScoreHistograms.calibration_error")
    found = scrape(rig.snapshot(), is_late=lambda: cause == "time")
    values = {sample.name: sample.value for sample in samples(exposition(found).decode())}
    assert "f1mon_headline_f1" in values and "f1mon_f1" not in values
    assert values["f1mon_series_dropped"] == pytest.approx(everything - found.size, rel=0.1)
