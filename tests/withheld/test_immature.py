"""No figure comes from a label that is not mature."""

import json
from collections import Counter
from datetime import datetime
from random import Random

import pytest

from monitor.counts.cells import Measure
from monitor.track import immature
from monitor.web.page import live_page
from tests.released import scenarios_0_2, traffic_0_2
from tests.released.fixture import unpack_state
from tests.support.rig import NOON, Rig, write_lines
from tests.withheld.traffic import f1, payments, replayed

DAY = 86_400
CHARGEBACKS = {"horizon": "4d", "assume_label": 0}


def with_chargebacks(rows):
    """Only fraud is ever reported, an hour after the payment."""
    events = [{k: v for k, v in row.items() if k != "label"} for row in rows]
    events += [
        {"id": row["id"], "ts": row["ts"] + 3600, "label": 1} for row in rows if row["label"]
    ]
    return sorted(events, key=lambda event: event["ts"])


def play(rig, events, until):
    rig.time = until
    assert rig.send(*(event for event in events if event["ts"] <= until)) == []
    return [event for event in events if event["ts"] > until]


def test_before_the_horizon_there_is_an_estimate_and_a_date_and_no_figure(tmp_path):
    baseline = write_lines(tmp_path / "test.jsonl", payments(2000, seed=1))
    rig = Rig(join=CHARGEBACKS, defaults={"baseline": {"file": str(baseline)}})
    rows = payments(3000, seconds=3 * DAY)
    play(rig, with_chargebacks(rows), NOON + 3.1 * DAY)

    model = rig.model()
    assert model["immature_labels"] == sum(row["label"] for row in rows)
    assert model["first_figures_at"] == "2026-01-05T12:01:00Z"
    for scores in (model["overall"], model["windows"]["24h"], model["segments"]["region"]["eu"]):
        assert (scores["n"], scores["headline_f1"], scores["classes"]) == (0, None, {})
        assert "2026-01-05 12:01 UTC" in scores["withheld"]["immature_labels"]
    truth = f1(rows)
    assert model["overall"]["estimated_f1"] == pytest.approx(truth, abs=0.05)
    assert rig.series("f1mon_withheld", segment="", reason="immature_labels") == [1] * 3
    assert "The first figures come at 2026-01-05" in live_page(rig.snapshot(), {"model": "default"})


def test_replay_scores_what_is_mature_and_says_how_many_labels_wait(tmp_path):
    rows = payments(3000, seconds=6 * DAY)
    events = with_chargebacks(rows)
    end = (events[-1]["ts"] - 4 * DAY - 60) // 60 * 60 + 60
    mature = [row for row in rows if row["ts"] < end]
    waiting = sum(row["label"] for row in rows if row["ts"] >= end)

    report = json.loads(replayed(tmp_path, events, {"join": CHARGEBACKS}, "--format", "json"))
    model = report["models"]["default"]
    truth = f1(mature)
    assert (model["overall"]["n"], model["immature_labels"]) == (len(mature), waiting)
    assert model["overall"]["headline_f1"] == pytest.approx(truth)
    assert f"mature: {waiting}." in replayed(tmp_path, events, {"join": CHARGEBACKS})


@pytest.mark.parametrize(
    ("join", "unlabeled", "n"),
    [({"maturity": "1d"}, 1, 50), (CHARGEBACKS, 0, 50), (CHARGEBACKS, 1, 0)],
)
def test_a_log_with_no_times_is_scored_unless_labels_would_be_assumed(tmp_path, join, unlabeled, n):
    events = [{k: v for k, v in row.items() if k != "ts"} for row in payments(50)]
    events += [{"id": "last", "prediction": 0}] * unlabeled
    report = json.loads(replayed(tmp_path, events, {"join": join}, "--format", "json"))
    assert report["models"]["default"]["overall"]["n"] == n


def test_a_longer_wait_withholds_overall_until_what_it_holds_is_mature():
    rig, rows = Rig(join={"horizon": "4d"}), payments(500, seconds=DAY)
    play(rig, with_chargebacks(rows), NOON + 1.1 * DAY)
    rig.restart(join=CHARGEBACKS)
    assert rig.overall()["headline_f1"] is None and rig.overall()["confusion"] == {}
    rig.time += 4.1 * DAY
    truth = f1(rows)
    assert rig.overall()["headline_f1"] == pytest.approx(truth)


@pytest.mark.parametrize("seed", range(3))
def test_overall_and_its_chart_equal_a_recount_of_the_mature_pairs(seed, monkeypatch):
    """Through restarts, corrections, counts in the store, and segments and versions that begin."""
    monkeypatch.setattr(immature, "_MOST_IN_MEMORY", 400)
    random, rig, pairs = Random(seed), Rig(join={"horizon": "2d", "maturity": "10h"}), {}
    for step in range(24):
        events = []
        for _ in range(30):
            pair = {"id": len(pairs), "ts": rig.time + random.uniform(0, 3000)}
            pair |= {"prediction": random.choice("ab"), "label": random.choice("ab")}
            pair |= {"segments": {"region": random.choice("xy")}} if step > 3 + seed else {}
            pair |= {"version": random.choice(["v1", "v2"])} if step > 7 - seed else {}
            events.append(pairs.setdefault(pair["id"], pair).copy())
        rig.time += 3600
        for number in random.sample(range(len(pairs)), 10):
            pairs[number]["label"] = random.choice("ab")
            events.append({"id": number, "ts": rig.time, "label": pairs[number]["label"]})
        assert rig.send(*events) == []
        if random.random() < 0.2:
            rig.restart()

        model, end = rig.model(), (rig.time - 36_000) // 60 * 60 + 60
        mature = [pair for pair in pairs.values() if pair["ts"] < end]
        assert model["immature_labels"] == len(pairs) - len(mature)
        recount, found = Counter(), Counter()
        for pair in mature:
            values = {
                "region": pair.get("segments", {}).get("region"),
                "version": pair.get("version"),
            }
            for segment in model["segments"]:
                part = segment, values[segment] or "(missing)"
                recount[*part, "n"] += 1
                recount[*part, "right"] += pair["label"] == pair["prediction"]
        for segment, values in model["segments"].items():
            for value, scores in values.items():
                found[segment, value, "n"] = scores["n"]
                found[segment, value, "right"] = sum(c["tp"] for c in scores["classes"].values())
        assert found == recount
        chart = rig.snapshot().models["default"].history["overall"]
        assert sum(counts.total(Measure.LABELED) for counts in chart.values()) == len(mature)
        assert model["overall"]["n"] == len(mature)
    assert rig.tracker.models["default"].immature[0].shelved.chunks


@pytest.mark.slow
def test_a_released_state_counts_each_label_once_and_only_when_it_is_mature(tmp_path):
    """Most of the model's counts wait in the store, and the release had them in `overall` too."""
    rows = [event for event in traffic_0_2.events("joined") if event.get("model") == "slow"]
    unpack_state(tmp_path, "0.2/joined")
    with scenarios_0_2.running(tmp_path, "joined") as process:
        reports = [json.loads(process.get("/api/v1/report"))]
        scenarios_0_2.post(process, scenarios_0_2.lines(traffic_0_2.events("joined", 0)))
        reports.append(json.loads(process.get("/api/v1/report")))
    sizes = []
    for report in reports:
        end = datetime.fromisoformat(report["now"]).timestamp() // 60 * 60 + 60 - 18 * 3600
        mature, model = [row for row in rows if row["ts"] < end], report["models"]["slow"]
        assert model["overall"]["n"] == len(rows) - model["immature_labels"] == len(mature)
        assert model["overall"]["headline_f1"] == (pytest.approx(f1(mature)) if mature else None)
        sizes.append(len(mature))
    assert sizes[0] < sizes[1] < len(rows)
