"""The History tab, in Chromium."""

import csv
import itertools
import json
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect
from sklearn.metrics import f1_score

from monitor.track.history import HistoryLog
from tests.page.traffic import START, classified
from tests.rollouts.traffic import in_order, served
from tests.service.conftest import start
from tests.support.command import f1mon
from tests.support.rig import fed

__all__ = ["start"]
DAY = 1440


def with_history(events, **settings):
    rig = fed([], clock="event", **settings)
    rig.tracker.history = HistoryLog()
    rig.time += 365 * 86_400
    assert rig.feed(events) == []
    return rig.snapshot()


def macro_f1(events):
    return f1_score(
        [e["label"] for e in events], [e["prediction"] for e in events], average="macro"
    )


@pytest.fixture(scope="module")
def events():
    """Region eu breaks at 01:00, and version v2 has every third event."""
    every = classified("intent", range(100), broken=range(60, 100))
    return [event | {"version": "v1" if n % 3 else "v2"} for n, event in enumerate(every)]


@pytest.fixture(scope="module")
def intent(events):
    return with_history(events)


def in_region(events, region):
    return [event for event in events if event["segments"]["region"] == region]


def test_it_is_of_the_segment_value_or_version_in_its_address_or_menu(page, site, events, intent):
    site.snapshot, headline = intent, page.locator("#range .tiles b").first
    second = [event for event in events if event["version"] == "v2"]
    for query, own in [
        ("", events),
        ("&segment=region&value=eu", in_region(events, "eu")),
        ("&segment=version&value=v2", second),
        ("&version=v2", second),
    ]:
        page.goto(f"{site.url}?model=intent&by={query}")
        expect(headline).to_have_text(f"{macro_f1(own):.3f}")
    page.get_by_label("Of").select_option(label="region=us")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(headline).to_have_text(f"{macro_f1(in_region(events, 'us')):.3f}")
    page.get_by_role("link", name="24h").click()
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.locator("h1")).to_contain_text("region=us")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("segment=region&value=mars", "no event of 'region=mars'"),
        ("segment=planet&value=mars", "no segment 'planet'"),
        ("segment=region&value=eu&version=v1", "not by both at once"),
    ],
)
def test_what_it_cannot_show_is_never_the_whole_model(page, site, intent, query, said):
    site.snapshot = intent
    page.goto(f"{site.url}?model=intent&by=&{query}")
    expect(page.locator(".notice")).to_contain_text(said)
    expect(page.locator("#range")).to_have_count(0)


def test_an_incident_leads_to_its_own_slices_history(page, site, events, intent):
    site.snapshot = intent
    page.goto(site.url)
    page.locator(".urgent").get_by_role("link", name="Its history").click()
    expect(page.locator("h1")).to_contain_text("region=eu")
    since_it_broke = [event for event in in_region(events, "eu") if event["ts"] > START + 3600]
    expect(page.locator("#period-table tbody b").first).to_have_text(
        f"{macro_f1(since_it_broke):.3f}"
    )


def test_one_date_in_both_fields_is_that_day_and_back_restores_the_dates(page, site):
    site.snapshot = with_history(served("v1", range(0, 3 * DAY, 60), 0.9, 10))
    page.goto(f"{site.url}?model=default&by=")
    for field in ("From", "Up to"):
        page.get_by_label(field).fill("2026-01-02")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator("#range .tiles")).to_contain_text("240 predictions")
    page.go_back()
    expect(page.locator("#range .tiles")).to_contain_text("720 predictions")
    expect(page.get_by_label("From")).to_have_value("2026-01-01")
    expect(page.get_by_label("Up to")).to_have_value("2026-01-04")


@pytest.mark.parametrize("width", [360, 1280])
def test_every_daily_version_has_a_mark_and_no_two_labels_meet(page, site, width):
    days = (served(f"build-{day}", [day * DAY + 720], 0.9, 40) for day in range(90))
    site.snapshot = with_history(in_order(*days), history={"time_zone": "Asia/Tokyo"})
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site.url}?model=default&by=day")
    marks = page.locator(".version-mark title").all_text_contents()
    assert len(marks) == 90 and marks[0] == "2026-01-01 00:00 JST: +build-0"
    assert page.locator(".probe title").first.text_content().startswith("2026-01-01 00:00 JST: ")
    boxes = [label.bounding_box() for label in page.locator(".version-mark text").all()]
    assert len(boxes) >= 6
    for one, other in itertools.combinations(boxes, 2):
        assert one["y"] != other["y"] or one["x"] + one["width"] <= other["x"]


@pytest.mark.slow
def test_the_download_and_the_command_give_the_values_own_rows(browser, start, events):
    run = start(clock="event").ready()
    run.post(events)
    run.until("the events", lambda: run.report()["events"]["accepted"] == len(events))
    with browser.new_page() as page:
        page.goto(f"{run.url}/?model=intent&segment=region&value=eu&by=day")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        text = download.value.path().read_text("utf-8-sig")
    day, *classes = csv.DictReader(text.splitlines())
    assert (day["segment"], day["segment_value"], len(classes)) == ("region", "eu", 3)
    assert float(day["headline_f1"]) == pytest.approx(macro_f1(in_region(events, "eu")))

    asked = "report", "intent", "--segment", "region=eu", "--by", "day", "--url", run.url
    assert f1mon(*asked, "--format", "csv").stdout.splitlines()[1:] == text.splitlines()[1:]
    with urlopen(f"{run.url}/api/v1/history?model=intent&segment=region&value=eu&by=day") as reply:
        assert json.load(reply) == json.loads(f1mon(*asked, "--format", "json").stdout)
