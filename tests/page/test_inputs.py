"""Test F1, input features, out-of-distribution traffic and examples of mistakes."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from monitor.alerts.incidents import Incident, Kind
from monitor.feature_keys import feature_id
from monitor.view.examples import examples
from monitor.view.report import report
from monitor.view.snapshot import Snapshot
from monitor.web.page import live_page, standalone_page
from tests.page.markup import element, rows, text
from tests.page.site import Site
from tests.page.traffic import START, Event, classified, scored, snapshot_of
from tests.support.rig import write_lines

ID, FEATURE, CATEGORY = "<img src=x>id'", "<b>plan</b>", "<script>alert(1)</script>"
SHOP = {"model": "shop"}


def shop(minutes: range) -> Iterator[Event]:
    """Two features break in minute 55, and one region's F1 in minute 60."""
    chance = random.Random(minutes.start)
    for number, event in enumerate(classified("shop", minutes, broken=range(60, 80))):
        is_broken = event["ts"] >= START + 55 * 60
        features = {
            "age": chance.gauss(40, 3),
            "income": None if is_broken else chance.gauss(2000, 100),
            FEATURE: CATEGORY if is_broken else chance.choice(["free", "paid"]),
        }
        yield event | {"id": f"{ID}{number}", "features": features}


def search(minutes: range) -> Iterator[Event]:
    """From minute 60, half of the traffic is out of distribution, where the model guesses."""
    chance = random.Random(minutes.start)
    for event in classified("search", minutes):
        is_out = chance.random() < (0.5 if event["ts"] >= START + 3600 else 0.05)
        guess = {"prediction": chance.choice(["billing", "cancel", "refund"])} if is_out else {}
        yield event | guess | {"novel": is_out}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory: pytest.TempPathFactory) -> Snapshot:
    file = write_lines(tmp_path_factory.mktemp("inputs") / "held-out.jsonl", search(range(-40, 0)))
    return snapshot_of(
        [*shop(range(80)), *search(range(80))],
        fields={"features": "features", "ood_score": "novel"},
        models={"shop": {"examples": 100}, "search": {"baseline": {"file": file}}},
    )


def incident_of(snapshot: Snapshot, model: str, kind: Kind) -> Incident:
    (found,) = (own for own in snapshot.models[model].open_incidents if own.kind == kind)
    return found


def card_of(snapshot: Snapshot, model: str, kind: Kind) -> tuple[str, str]:
    """The text of its face, and of its evidence."""
    key = incident_of(snapshot, model, kind).key(model)
    face, evidence = element(live_page(snapshot, {}), f"incident-{key}").split("</summary>")
    return text(face), text(evidence)


def test_test_f1_is_beside_f1_where_there_is_a_file(inputs: Snapshot) -> None:
    tested = report(snapshot_of(search(range(-40, 0))))["models"]["search"]["overall"]
    f1, page = f"{tested['headline_f1']:.3f}", live_page(inputs, {"model": "search"})
    assert f"Test F1 {f1} held-out.jsonl" in text(page)
    assert f"Test F1 {f1}, in held-out.jsonl" in card_of(inputs, "search", Kind.F1_DROP)[0]
    cells = r'title="held-out.jsonl">([\d.]+)<'
    for fleet in (live_page(inputs, {}), standalone_page(inputs)):
        assert re.findall(cells, element(fleet, "fleet-table")) == [f1]
    classes = sorted(f"{own['f1']:.3f}" for own in tested["classes"].values())
    assert sorted(re.findall(cells, element(page, "model-class-table"))) == classes
    by_region = (
        snapshot_of(own for own in search(range(-40, 0)) if own["segments"]["region"] == region)
        for region in ("eu", "us", "apac")
    )
    regions = sorted(
        f"{report(own)['models']['search']['overall']['headline_f1']:.3f}" for own in by_region
    )
    assert sorted(re.findall(cells, element(page, "model-segment-table"))) == regions
    assert "Test F1" not in live_page(inputs, SHOP)


def test_broken_features_lead_their_table(inputs: Snapshot) -> None:
    *broken, healthy = rows(live_page(inputs, SHOP | {"window": "5m"}), "model-feature-table")
    assert broken == [
        f"{FEATURE} Broken categorical 0.0% 0.0% \N{EN DASH} \N{EN DASH} 1.00",
        "income Broken numeric 100.0% 0.0% \N{EN DASH} 2,000 1.00",
    ]
    assert healthy.startswith("age numeric 0.0% 0.0% 40 40 0.0")
    assert "Input features 3, on 7,200 events of the last 24h , broken ones first" in text(
        standalone_page(inputs)
    )


def test_a_feature_that_has_recovered_is_not_marked(inputs: Snapshot) -> None:
    ticket = incident_of(inputs, "shop", Kind.DATA_QUALITY)
    causes = tuple(own for own in ticket.causes if own.alert.name == str(feature_id("income")))
    state = replace(inputs.models["shop"], open_incidents=(replace(ticket, causes=causes),))
    table = rows(live_page(replace(inputs, models={"shop": state}), SHOP), "model-feature-table")
    assert [row.split()[0] for row in table if "Broken" in row] == ["income"]


@pytest.mark.parametrize("kind", [Kind.DATA_QUALITY, Kind.F1_DROP])
def test_a_card_names_the_features_on_its_face(inputs: Snapshot, kind: Kind) -> None:
    face, _ = card_of(inputs, "shop", kind)
    assert face.count("income was missing") == face.count(f"{FEATURE} had unseen values") == 1
    assert "F1 went from" not in face


def test_f1_is_shown_inside_and_outside_the_distribution(inputs: Snapshot) -> None:
    page = live_page(inputs, {"model": "search", "window": "5m"})
    share = re.search(r"Out of distribution ([\d.]+)%", text(element(page, "model-ood")))
    assert share and 40 < float(share[1]) < 60
    f1 = {
        row.split()[0]: float(re.findall(r"\d\.\d{3}", row)[0])
        for row in rows(page, "model-ood-table")
    }
    assert f1["Inside"] > 0.9 and f1["Outside"] < 0.45
    face, _ = card_of(inputs, "search", Kind.F1_DROP)
    assert "The traffic changed" in face and "F1 inside held" in face
    assert "out of distribution rose from" in "".join(card_of(inputs, "search", Kind.DRIFT))
    assert "Out of distribution" not in text(live_page(inputs, SHOP))


def test_a_drift_ticket_tells_each_of_its_causes() -> None:
    def shifted(event: Event) -> Event:
        if event["ts"] < START + 90 * 60:
            return event
        return event | {"segments": {"sex": "f"}, "score": 0.4 + event["score"] / 5, "label": None}

    snapshot = snapshot_of(map(shifted, scored("loans", range(150))))
    card = " ".join(card_of(snapshot, "loans", Kind.DRIFT))
    for part in (
        "mix of segments changed",
        "low confidence rose",
        "estimated from the scores fell",
    ):
        assert part in card


def test_the_estimate_comes_with_its_limits(fleet: Snapshot) -> None:
    for query in ({}, {"segment": "sex", "value": "f"}):
        panel = text(element(live_page(fleet, {"model": "loans"} | query), "model-history"))
        assert re.search(r"Estimated F1 ≈ 0\.\d+ 0\.\d+ to .*concept drift.*sure and wrong", panel)


def test_examples_are_on_their_card_and_follow_the_segment(inputs: Snapshot) -> None:
    face, evidence = card_of(inputs, "shop", Kind.F1_DROP)
    own = incident_of(inputs, "shop", Kind.F1_DROP).examples
    assert face.count(ID) == 3
    assert all(f"{example.id} {example.label} {example.prediction}" in evidence for example in own)
    page = live_page(inputs, SHOP | {"segment": "region", "value": "us"})
    listed = rows(page, "model-mistake-table")
    assert listed and all("region=us" in row for row in listed)
    assert "Examples of mistakes" not in live_page(inputs, {"model": "search"})


def test_no_id_reaches_a_reader_without_the_token(inputs: Snapshot) -> None:
    hidden, in_eu = replace(inputs, hides_examples=True), {"segment": "region", "value": "eu"}
    for query in ({}, SHOP, SHOP | in_eu):
        assert "src=x" in live_page(inputs, query)
        assert "src=x" not in live_page(hidden, query)
    panel = text(element(live_page(hidden, SHOP | in_eu), "model-mistakes"))
    assert "need the API token" in panel and "f1mon examples shop --segment region=eu" in panel
    key = incident_of(inputs, "shop", Kind.F1_DROP).key("shop")
    assert f"f1mon examples shop --incident {key}" in card_of(hidden, "shop", Kind.F1_DROP)[1]


@pytest.mark.parametrize("live", [True, False])
def test_mistakes_are_filtered_by_class_and_incident(
    page: Page, site: Site, inputs: Snapshot, tmp_path: Path, live: bool
) -> None:
    site.snapshot, state = inputs, inputs.models["shop"]
    (tmp_path / "report.html").write_text(standalone_page(inputs), encoding="utf-8")
    page.goto(site.url if live else (tmp_path / "report.html").as_uri())
    page.locator("#fleet-table").get_by_role("link", name="shop").click()
    pane, drop = page.locator(".pane:visible"), incident_of(inputs, "shop", Kind.F1_DROP)
    ids = pane.locator("[id$=mistake-table] tbody tr:visible th")

    pane.get_by_label("Mistakes by incident").select_option(f'"incident-{drop.key("shop")}"')
    assert sorted(ids.all_inner_texts()) == sorted(own.id for own in examples(state, drop))
    pane.get_by_label("Mistakes by class").select_option(label="cancel")
    assert ids.all_inner_texts() == [], "the incident is about two other classes"
    pane.get_by_label("Mistakes by incident").select_option(index=0)
    listed = {
        own for incident in (None, *state.open_incidents) for own in examples(state, incident)
    }
    expected = sorted(own.id for own in listed if "cancel" in own.classes)
    assert 0 < len(expected) < len(listed)
    if live:
        site.snapshot = replace(inputs, now=START + 2 * 3600)
        page.clock.fast_forward(60_000)
        expect(page.locator("time")).to_have_text("2025-01-01 02:00:00 UTC")
    assert sorted(ids.all_inner_texts()) == expected
    expect(pane.get_by_label("Mistakes by class")).to_have_value('"cancel"')


def test_users_text_stays_text_and_fits_a_phone(page: Page, site: Site, inputs: Snapshot) -> None:
    site.snapshot = inputs
    page.set_viewport_size({"width": 360, "height": 640})
    for query in ("", "?model=search", "?model=shop"):
        page.goto(site.url + query)
        page.evaluate("document.querySelectorAll('details').forEach((d) => (d.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, query
        expect(page.locator("#page script, #page img")).to_have_count(0)
    for own in (ID, FEATURE, CATEGORY):
        expect(page.locator(".urgent")).to_contain_text(own)
