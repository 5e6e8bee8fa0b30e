"""Versions and their verdicts on the page, in Chromium."""

from playwright.sync_api import expect

from monitor.track.operations import retire
from tests.page.test_browser import refresh
from tests.rollouts.test_versions import SHADOW, bad_canary
from tests.rollouts.traffic import served, shadowed
from tests.support.rig import fed


def test_a_canary_has_its_verdict_on_its_own_page_until_it_is_retired(page, site):
    rig = fed(bad_canary(82), clock="event")
    site.snapshot = rig.snapshot()
    page.goto(f"{site.url}?model=default&segment=region&value=eu")
    expect(page.locator(".rollout")).to_have_count(0)
    page.goto(f"{site.url}?model=default&segment=version&value=v2")
    expect(page.locator(".rollout .badge")).to_have_text("Roll back")
    retire(rig.tracker, "default", "v2")
    site.snapshot = rig.snapshot()
    refresh(page)
    expect(page.locator(".title .state")).to_have_text("Stopped")
    expect(page.get_by_text("Roll back")).to_have_count(0)


def test_nothing_says_to_roll_back_a_canary_that_has_stopped(page, site):
    for minutes, badges in ((82, 1), (100, 0)):
        site.snapshot = fed(bad_canary(minutes), clock="event").snapshot()
        for query in ("", "?model=default"):
            page.goto(site.url + query)
            expect(page.locator(".badge", has_text="Roll back")).to_have_count(badges)


def test_a_shadow_is_not_rolled_back_and_has_none_of_the_traffic(page, site):
    events = shadowed(served("v1", range(60), 0.9), "v2", 0.5)
    site.snapshot = fed(events, clock="event", **SHADOW).snapshot()
    page.goto(f"{site.url}?model=default")
    expect(page.locator(".rollout .badge")).to_have_text("Do not promote")
    traffic = page.locator("#model-version-table tbody td:last-child")
    expect(traffic).to_have_text(["100%", "\N{EN DASH}"])
    page.goto(site.url)
    expect(page.get_by_text("Roll back")).to_have_count(0)
