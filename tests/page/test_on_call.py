"""What someone on call does on the overview, in Chromium."""

import json
import shlex
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from monitor.health import Health
from tests.page.test_browser import refresh
from tests.page.traffic import START, classified, snapshot_of
from tests.service.conftest import start
from tests.support.command import f1mon

__all__ = ["start"]
NAMES = ["Crème", "Łódź", "Ærø", "دسته\u200cبندی", "東京\u3000本店", "👩\u200d💻"]


def outage(model, wrong, since):
    for number, event in enumerate(classified(model, range(60), per_minute=40, regions=["eu"])):
        is_wrong = event["ts"] > START + 60 * since and number % 100 < wrong
        yield event | ({"prediction": "wrong"} if is_wrong else {})


@pytest.fixture(scope="module")
def storm():
    """Thirty pages. The two worst models broke first."""
    models = {f"m{n}": (30, 40) for n in range(28)} | {"worst": (90, 30), "next": (70, 30)}
    return snapshot_of(e for name, own in models.items() for e in outage(name, *own))


def test_the_worst_of_thirty_lead_and_the_table_is_in_reach(page, site, storm):
    site.snapshot = storm
    page.goto(site.url)
    assert page.locator("#open h3:visible").all_inner_texts()[:2] == ["worst", "next"]
    assert page.get_by_label("Filter models").bounding_box()["y"] < 800
    last = page.locator("#more-incidents .incident").last.get_attribute("id")
    page.goto(f"{site.url}#{last}")
    expect(page.locator(f"#{last} summary")).to_be_in_viewport()


def test_a_cards_face_has_the_confusion_and_a_chart_of_its_own_time(page, site):
    events = classified("intent", range(300), broken=range(230, 300), per_minute=60)
    site.snapshot = snapshot_of(events)
    page.goto(site.url)
    expect(page.locator(".urgent .cause")).to_contain_text("“refund” was taken for “billing”")
    assert float(page.locator(".urgent .page-mark").get_attribute("width").rstrip("%")) > 40


def test_a_link_waits_for_the_monitor_to_catch_up_and_then_lands(page, site, fleet):
    anchor = f"#incident-{fleet.models['intent'].open_incidents[0].key('intent')}"
    site.snapshot = replace(fleet, models={}, health=Health(catching_up=True))
    page.goto(site.url + anchor)
    expect(page.locator("#awaited-incident")).to_contain_text("still catching up")
    site.snapshot = fleet
    refresh(page)
    expect(page.locator(f"{anchor} .evidence")).to_be_in_viewport()


def test_an_incident_that_resolves_under_its_reader_says_so_and_stays_in_view(page, site, fleet):
    site.snapshot = snapshot_of(classified("mended", range(66), broken=range(50, 65)))
    page.goto(site.url)
    page.locator(".urgent summary").click()
    site.snapshot = fleet
    refresh(page)
    expect(page.locator("#news")).to_contain_text("mended region=eu is over. It recovered.")
    expect(page.locator("#resolved .evidence")).to_be_in_viewport()
    expect(page.locator("#resolved .when")).to_contain_text("It recovered after")


def test_the_filter_finds_names_as_people_type_them_and_lasts(page, site):
    names = [*NAMES, *(f"model{n}" for n in range(12))]
    site.snapshot = snapshot_of(
        {"ts": START, "model": n, "label": 1, "prediction": 1} for n in names
    )
    page.goto(site.url + "?rows=more")
    shown, box = page.locator("#fleet-table tr:visible th b"), page.get_by_label("Filter models")
    typed = ["CREME", "lodz", "aero", "دسته بندی", "東京 本", "👩\u200d💻"]
    for text, name in zip(typed, NAMES, strict=True):
        box.fill(text)
        assert [own.text_content() for own in shown.all()] == [name]
    box.fill("binary")
    expect(page.locator("#models .no-match")).to_be_visible()

    box.fill("model1")
    for _ in range(2):
        page.locator("#fleet-table thead button").first.click()
    page.get_by_role("link", name="24h").click()
    page.get_by_role("link", name="model10").click()
    page.go_back()
    expect(shown).to_have_text(["model11", "model10", "model1"])
    expect(box).to_have_value("model1")
    assert "rows=more" in page.url and "window=24h" in page.url


def test_a_silent_model_is_not_green(page, site):
    site.snapshot = snapshot_of([*classified("quiet", range(30)), *classified("busy", [200])])
    page.goto(site.url)
    expect(page.locator("tr[data-key=quiet] .state")).to_have_text("No traffic")


@pytest.mark.slow
def test_quoted_commands_work_as_pasted(browser, start):
    run = start(clock="event", defaults={"examples": 20}).ready()
    events = classified("-canary", range(70), broken=range(50, 70))
    run.post([e | {"segments": {"plan=tier": e["segments"]["region"]}} for e in events])
    run.until("a page", lambda: run.report()["incidents"])
    segment = "--segment", "plan=tier=eu", "--url", run.url, "--format", "json", "--", "-canary"
    assert json.loads(f1mon("examples", *segment).stdout)["examples"]
    with browser.new_page() as page:
        page.goto(run.url)
        line = page.locator(".urgent .command code").first.text_content()
    assert "resolved f1_drop for -canary plan=tier=eu" in f1mon(*shlex.split(line)[1:]).stdout


def test_the_page_follows_a_broker_that_goes_and_comes_back(browser, own_broker, start):
    def produce(minutes, **more):
        events = classified("intent", minutes, **more)
        own_broker.produce(topic, (json.dumps(event).encode() for event in events))

    topic = own_broker.create_topic(1)
    produce(range(50))
    run = start(kafka={"bootstrap_servers": own_broker.address, "topics": [topic]}, clock="event")
    with browser.new_page() as page:
        page.goto(run.ready().url)
        expect(page.locator("h1")).to_have_text("No open incidents")
        own_broker.kill()
        expect(page.locator("#no-kafka")).to_be_visible(timeout=90_000)
        expect(page.locator("#fleet-table")).to_contain_text("4,500")
        own_broker.start()
        produce(range(50, 70), broken=range(50, 70))
        expect(page.locator(".urgent h3")).to_contain_text("region=eu", timeout=90_000)
        expect(page.locator("#no-kafka")).to_have_count(0, timeout=30_000)
