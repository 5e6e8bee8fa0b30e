"""Any order, batch split and clock movement gives the windows that a recount gives."""

from collections import Counter
from random import Random

import pytest
from pytest import approx

from monitor.counts import windows
from monitor.track import windowed_counts
from tests.support.oracle import assert_matches_sklearn
from tests.support.rig import NOON, Rig, fed, pairs

WINDOWS = {"5m": 5, "1h": 60, "200m": 200}


def in_window(time, minutes, now):
    width = 60 * max(1, minutes // 60)
    return time // width * width + width > now - 60 * minutes and time // 60 <= now // 60


def random_event(random, now):
    segments = {"region": random.choice(["eu", "us", None])}
    if now > NOON + 900 and random.random() < 0.7:
        segments["device"] = random.choice("xy")
    label = random.choice("aaabbcd")
    return {
        "ts": now + random.choice([-1, -1, -30, -200, 0.5]) * random.uniform(0, 120),
        "model": random.choice("mn"),
        "label": label if random.random() < 0.9 else None,
        "prediction": label if random.random() < 0.6 else random.choice("abe"),
        "segments": segments,
    }


@pytest.mark.parametrize("seed", range(12))
def test_windows_equal_a_recount(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(windowed_counts, "LARGE_TOTAL", 0)
    if seed % 3 == 0:
        monkeypatch.setattr(windows, "LARGE_BUCKET", 0)
    random, rig, sent = Random(seed), Rig(windows=list(WINDOWS), defaults={"beta": 2}), []
    latest = rig.time
    for step in range(30):
        rig.time += random.choice([0, 1, 20, 59, 300, 4000, -15])
        latest = max(latest, rig.time)
        batch = [random_event(random, rig.time) for _ in range(random.choice([0, 1, 5, 60]))]
        assert rig.send(*batch) == []
        sent += batch
        report = rig.report()
        assert report["events"]["accepted"] + report["events"]["too_old"] == len(sent)
        if step % 10 < 9:
            continue
        name, (window, minutes) = random.choice("mn"), random.choice(list(WINDOWS.items()))
        model = report["models"][name]
        labeled = [event for event in sent if event["model"] == name and event["label"]]
        held = [event for event in labeled if in_window(event["ts"], minutes, latest)]
        for events, whole, segments in (
            (labeled, model["overall"], model["segments"]),
            (held, model["windows"][window], model["window_segments"][window]),
        ):
            assert_matches_sklearn(whole, events, beta=2)
            cells = {(t, p): n for t, row in whole["confusion"].items() for p, n in row.items()}
            assert cells == Counter((event["label"], event["prediction"]) for event in events)
            for segment, values in segments.items():
                assert sum(scores["n"] for scores in values.values()) == len(events)
                value = random.choice(sorted(values))
                own = [e for e in events if (e["segments"].get(segment) or "(missing)") == value]
                assert_matches_sklearn(values[value], own)


def test_an_event_older_than_every_bucket_counts_in_overall_only():
    rig = fed(pairs("a>a"))
    rig.time += 120
    rig.report()
    rig.send(*pairs("a>b", ts=NOON - 3 * 86400))
    report = rig.report()
    assert (report["events"]["accepted"], report["events"]["too_old"]) == (1, 1)
    model = report["models"]["default"]
    assert (model["overall"]["n"], model["windows"]["24h"]["n"]) == (2, 1)


def test_a_class_outside_the_window_is_outside_its_average():
    rig = fed(pairs("c>c"))
    rig.time += 600
    rig.send(*pairs("a>a", "a>b", "b>b"))
    window = rig.model()["windows"]["5m"]
    assert {name: c["f1"] for name, c in window["classes"].items()} == approx(
        {"a": 2 / 3, "b": 2 / 3}
    )
    assert window["macro"]["f1"] == approx(2 / 3)
    assert rig.series("f1mon_class_f1", window="5m", **{"class": "c"}) == []


def test_events_with_one_timestamp_both_count_and_both_expire():
    rig = fed(pairs("a>a", "a>b", ts=NOON))
    assert rig.model()["windows"]["5m"]["n"] == 2
    rig.time += 360
    assert rig.model()["windows"]["5m"]["n"] == 0


def test_silence_empties_a_window():
    rig = fed(pairs("a>a"))
    rig.time += 360
    assert rig.series("f1mon_support", window="5m") == [0]
    assert rig.series("f1mon_f1", window="5m") == rig.series("f1mon_headline_f1", window="5m") == []
    assert rig.series("f1mon_headline_f1", window="1h") == [1]


def test_packed_buckets_give_the_same_figures_through_restarts_and_evictions(monkeypatch):
    def reports(large):
        monkeypatch.setattr(windows, "LARGE_BUCKET", large)
        random, rig = Random(1), Rig(windows=list(WINDOWS), limits={"classes": 6})
        for minute in range(300):
            rig.time += 60
            events = [random_event(random, rig.time) for _ in range(20)]
            rig.send(*events, {"model": "m", "label": f"once{minute}", "prediction": "a"})
            rig.flush()
            if minute % 50 == 49:
                rig.restart()
                held = rig.tracker.models["m"].labels.windows[200].history
                assert bool(held.packed) == (large == 0)
                charts = rig.snapshot().models["m"].history
                sums = {
                    name: [(start, counts.values.tolist()) for start, counts in buckets.items()]
                    for name, buckets in charts.items()
                }
                yield rig.report()["models"], sums

    assert list(reports(0)) == list(reports(10**9))
