"""What the page says."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import pytest

from monitor.pipeline import Pipeline
from monitor.settings import Settings
from monitor.view.report import report
from monitor.view.snapshot import Snapshot
from monitor.web.page import live_page, standalone_page
from tests.page.markup import element, rows, text
from tests.page.traffic import START, classified, snapshot_of


def test_an_incident_answers_the_five_questions_before_any_click(fleet: Snapshot) -> None:
    (incident,) = (i for i in fleet.models["intent"].open_incidents if i.slice[1] == "eu")
    card = element(live_page(fleet, {}), f"incident-{incident.key('intent')}")
    glance, evidence = map(text, card.split("<details>"))
    for answer in ("intent region=eu", "refund", "The cause is unknown"):
        assert answer in glance
    assert re.search(r"since (01:5\d|02:00) UTC", glance)
    for part in ("Latest", "When it opened", "refund taken for billing"):
        assert part in evidence
    for verb in ("resolve", "accept"):
        assert f"f1mon {verb} intent --incident {incident.key('intent')}" in evidence


def test_an_alerts_key_belongs_to_the_latest_incident(fleet: Snapshot) -> None:
    state = fleet.models["intent"]
    now = state.open_incidents[0]
    earlier = replace(now, opened=START, resolved=START + 60, resolution="recovered")
    snapshot = replace(fleet, models={"intent": replace(state, resolved_incidents=[earlier])})
    for page in (live_page(snapshot, {}), standalone_page(snapshot)):
        assert "f1mon resolve" in element(page, f"incident-{now.key('intent')}")
        assert max(Counter(re.findall(r' id="([^"]+)"', page)).values()) == 1


def test_the_fleet_is_worst_first_and_live_figures_are_a_windows(fleet: Snapshot) -> None:
    scores = report(fleet)["models"]["intent"]
    for page, expected in [
        (live_page(fleet, {}), scores["windows"]["1h"]),
        (live_page(fleet, {"window": "5m"}), scores["windows"]["5m"]),
        (live_page(fleet, {"window": "overall"}), scores["windows"]["1h"]),
        (standalone_page(fleet), scores["overall"]),
    ]:
        first, *others = rows(page, "fleet-table")
        assert first.startswith(f"intent multiclass F1 drop {expected['headline_f1']:.3f}")
        assert [row.split()[0] for row in others] == ["loans", "mended"]


def test_rejects_show_their_reason_and_position_only(fleet: Snapshot) -> None:
    page = live_page(fleet, {})
    assert re.search(r"invalid_json \S*log.jsonl line 31501", text(element(page, "rejects")))
    assert "private-payload" not in page


def test_a_binary_model_has_fairness_curves_and_an_estimate(fleet: Snapshot) -> None:
    page, model = live_page(fleet, {"model": "loans"}), report(fleet)["models"]["loans"]
    scores, groups = model["windows"]["1h"], model["window_fairness"]["1h"]["sex"]
    assert f"Estimated F1 ≈ {scores['estimated_f1']:.2f}" in text(page)
    assert f"ROC Area {scores['roc_auc']:.3f}" in text(page)
    assert f"Reliability Calibration error {scores['calibration_error']:.3f}" in text(page)
    shown = {row[0]: row for row in rows(page, "model-fairness-1-table")}
    now, best = (s["groups"]["m"]["fpr"] for s in (groups, groups["at_best_threshold"]))
    assert f"{now:.1%} ({best:.1%})" in shown["m"]
    assert "not in the gaps" in shown["x"]


@pytest.mark.parametrize(
    ("task", "events", "expected"),
    [
        ("multilabel", [{"label": ["a", "b"], "prediction": ["a"]}], "Per event 0.667 1.000 0.500"),
        ("hierarchy", [{"label": "a/b", "prediction": "a/c"}], "1 1.000 100.0% 100.0% 2 0.000"),
        (
            "set",
            [{"label": [["s", "owns", "o"]], "prediction": [["s", "made", "o"]]}],
            "Entities 1.000 1.000 1.000 Relations 0.000",
        ),
        ("claims", [{"label": ["entailed"] * 3 + ["neutral"]}], "Hallucination rate 25.0%"),
        (
            "multiclass",
            [{"item": "q", "label": "a", "prediction": answer} for answer in "aaab"],
            "Right, of repeated runs 75.0% Agreement between runs 50.0%",
        ),
    ],
)
def test_each_task_has_its_own_scores(
    task: str, events: list[dict[str, Any]], expected: str
) -> None:
    snapshot = snapshot_of((event | {"ts": START} for event in events), defaults={"task": task})
    assert expected in text(live_page(snapshot, {"model": "default"}))


def test_a_model_without_labels_has_no_score_and_shows_its_join() -> None:
    events = [{"ts": START, "id": str(n), "prediction": "a"} for n in range(4)]
    snapshot = snapshot_of(events, join={"horizon": "1h"})
    assert "No labels \N{EN DASH}" in rows(live_page(snapshot, {}), "fleet-table")[0]
    page = text(live_page(snapshot, {"model": "default"}))
    for part in ("F1 is undefined", "Label coverage 0%", "Waiting for a label 4"):
        assert part in page


def test_an_empty_monitor_names_its_topics() -> None:
    kafka = {"bootstrap_servers": "localhost:9092", "topics": ["scores", "truths"]}
    snapshot = Pipeline(Settings.model_validate({"kafka": kafka})).snapshot()
    page = text(live_page(snapshot, {"model": "gone"}))
    for part in ("scores or truths", "POST /api/v1/events", "No model named gone"):
        assert part in page
    assert "No events were counted" in standalone_page(snapshot)


def test_large_fleets_and_vocabularies_are_cut_to_their_worst() -> None:
    names = [f"n{code}" for code in range(1000)]
    wide = classified("wide", range(3), classes=names, regions=names, per_minute=4000)
    small = ({"ts": START, "model": name, "label": 1, "prediction": 1} for name in names[:499])
    snapshot = snapshot_of([*wide, *small], limits={"streams": 2000})
    overview, model = live_page(snapshot, {}), live_page(snapshot, {"model": "wide"})
    assert "The worst 200 of 500" in overview
    assert rows(overview, "fleet-table")[0].startswith("wide")
    assert "The worst 200 of 1,000" in element(model, "model-classes")
    assert "The worst 100 of 1,000" in element(model, "model-segments")
    assert max(len(overview), len(model)) < 400_000
    assert len(rows(live_page(snapshot, {"rows": "more"}), "fleet-table")) == 500


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        ([None, None], {}),
        (["1971-01-01T00:00:00Z", START], {}),
        ([START, START + 60], {"join": {"horizon": "1d", "maturity": "2h"}, "windows": ["1m"]}),
    ],
    ids=["no times", "a stray date", "labels not yet mature"],
)
def test_odd_clocks_draw_nothing_impossible(times: list[Any], settings: dict[str, Any]) -> None:
    events = [{"id": n, "ts": ts, "label": 1, "prediction": 1} for n, ts in enumerate(times)]
    snapshot = snapshot_of(events, **settings)
    for page in (standalone_page(snapshot), live_page(snapshot, {"model": "default"})):
        body = element(page, "main")
        assert "F1 over time" in body
        assert not re.search(r'\b(nan|inf|None)\b|width="-', body)
