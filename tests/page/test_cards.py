"""What an incident's card says, and where it leads, in Chromium."""

import random
import re

import pytest
from playwright.sync_api import expect

from monitor.alerts.incidents import Kind
from monitor.track.operations import Target, accept, resolve
from monitor.web.page import runbook_page
from monitor.web.page.links import LiveLinks
from tests.page.test_browser import open_file, refresh
from tests.page.traffic import START, classified, snapshot_of
from tests.support.rig import fed


def lender(minutes):
    """`income` is missing in minutes 55 to 79, and one region suffers from minute 60 on."""
    chance = random.Random(0)
    for event in classified("lender", minutes, broken=range(60, 200)):
        is_missing = 55 <= (event["ts"] - START) // 60 < 80
        yield event | {"features": {"income": None if is_missing else chance.gauss(2000, 100)}}


def everywhere(model, minutes, since, **more):
    """From that minute on, 30% of the answers in every region are the next class."""
    chance, classes = random.Random(model), ["billing", "cancel", "refund", "billing"]
    for event in classified(model, minutes, **more):
        if event["ts"] > START + 60 * since and chance.random() < 0.3:
            event["prediction"] = classes[classes.index(event["label"]) + 1]
        yield event


def test_a_features_figures_say_whether_they_are_of_now(page, site):
    for minutes, badge, now in [(75, "Broken", "100%"), (90, "Broken", "0%"), (150, "Broke", "0%")]:
        site.snapshot = snapshot_of(lender(range(minutes)), fields={"features": "features"})
        page.goto(site.url)
        expect(page.locator(".urgent .inputs")).to_have_text(
            f"{badge} When noticed: income was missing from 100% of events, against a usual 0%. "
            f"In the last 5m, it is missing from {now}."
        )
        assert "is missing from 100% of events" not in page.locator("main").text_content()
    expect(page.locator(".urgent .finding")).to_contain_text("Figures since it began")


def test_a_broken_features_ticket_is_under_its_page_and_leads_to_it(page, site):
    events = [*lender(range(75)), *classified("other", range(75), broken=range(65, 75))]
    site.snapshot = snapshot_of(events, fields={"features": "features"})
    page.goto(site.url)
    group = page.locator(".group", has_text="lender")
    expect(group.locator(".badge.page, h3 + .gist")).to_have_text(
        ["F1 drop", "An input feature broke."]
    )
    link = group.locator(".data_quality .related")
    expect(link).to_have_text("Also about income: F1 drop in region=eu")
    link.get_by_role("link").click()
    expect(group.locator(".urgent:target .evidence")).to_be_visible()
    expect(page.locator(".group", has_text="other").locator(".related")).to_have_count(0)


def test_seven_incidents_all_have_their_causes_on_the_first_screen(page, site):
    models = [classified(f"m{n}", range(60), broken=range(40, 60)) for n in range(7)]
    site.snapshot = snapshot_of(event for model in models for event in model)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(site.url)
    causes = page.locator(".urgent .cause, .gist").all()
    assert len(causes) == 7
    for cause in causes:
        expect(cause).to_contain_text(re.compile("predictions of billing|taken for “billing”"))
        expect(cause).to_be_in_viewport(ratio=1)


def test_the_banner_goes_when_the_incident_opens_again(page, site):
    rig = fed(classified("intent", range(70), broken=range(50, 70)), clock="event")
    site.snapshot = rig.snapshot()
    page.goto(site.url)
    resolve(rig.tracker, Target("intent"))
    site.snapshot = rig.snapshot()
    refresh(page)
    expect(page.locator("#news")).to_contain_text("is over. An operator closed it.")
    rig.feed(classified("intent", range(70, 90), broken=range(70, 90)))
    site.snapshot = rig.snapshot()
    refresh(page)
    expect(page.locator(".urgent")).to_be_visible()
    expect(page.locator("#news")).to_be_hidden()


def test_a_resolved_card_gives_the_level_that_was_accepted(page, site):
    rig = fed(classified("intent", range(80), broken=range(50, 80)), clock="event")
    rig.flush()
    what, before, after = accept(rig.tracker, Target("intent")).baselines[0]
    rig.restart()
    site.snapshot = rig.snapshot()
    page.goto(site.url)
    assert after < before - 0.2
    expect(page.locator("#resolved summary")).to_contain_text(
        f"Accepted: {after:.3f} as the {what}, in place of {before:.3f}."
    )


def test_what_to_do_is_on_a_phones_screen(page, site):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(site.url)
    page.locator(".urgent").get_by_role("link", name="What to do").click()
    expect(page.locator("h3:target")).to_have_text("F1monF1Drop")
    expect(page.locator("[data-title='What to do']", has_text="Roll back.")).to_be_in_viewport(
        ratio=1
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("kind", Kind)
def test_every_kind_has_an_entry_in_the_runbook(kind):
    assert f'id="{LiveLinks("1h", {}).runbook(kind).partition("#")[2]}"' in runbook_page()


def test_a_thin_segment_that_fell_with_its_model_is_not_green(page, site):
    regions = ["us"] * 60 + ["eu"] * 36 + ["is"] * 4
    site.snapshot = snapshot_of(everywhere("intent", range(304), 300, regions=regions))
    [incident] = site.snapshot.models["intent"].open_incidents
    assert ("region", "is") not in incident.slices
    page.goto(f"{site.url}?model=intent&window=5m")
    expect(page.locator("tr[data-name='region=is'] .text").first).to_have_text("Fell too")
    expect(page.locator("#model-segments .armed")).to_have_count(0)


def test_a_segment_that_held_beside_a_page_stays_armed(page, site):
    page.goto(f"{site.url}?model=intent")
    expect(page.locator("#model-segments .armed")).to_have_count(2)


def test_a_thin_replay_charts_its_incident_and_has_no_drift_from_two_events(page, tmp_path):
    chance, hours = random.Random(0), range(0, 40 * 1440, 60)
    broken = range(25 * 1440, 40 * 1440)
    log = [*classified("thin", hours, broken=broken, per_minute=6)]
    log += classified("thin", [42 * 1440], per_minute=2)
    log = [event | {"features": {"age": chance.gauss(40, 9)}} for event in log]
    open_file(page, snapshot_of(log, fields={"features": "features"}), tmp_path, "#fleet")
    card = page.locator("#fleet .urgent")
    expect(card.locator("h3")).to_contain_text("region=eu")
    assert card.locator(".probe").count() >= 8
    page.locator("#fleet-table a").click()
    table = page.locator(".pane:visible [id$=-features]")
    expect(table).to_contain_text("on 2 events")
    expect(table.locator("tbody td").last).to_have_text("\N{EN DASH}")
