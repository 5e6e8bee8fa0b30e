"""From events in Kafka to one page and one resolve, with two copies and a crash between."""

import json
import random
import re
import time
from collections.abc import Iterator

from playwright.sync_api import Browser, expect

from tests.broker import Broker
from tests.deploy.conftest import Webhook
from tests.deploy.stack import F1MON, Stack, fetch, instant
from tests.page.conftest import browser

__all__ = ["browser"]
MODEL = "fraud <!channel> & co"
HEALTHY, BAD, RECOVERED = range(15), range(15, 23), range(23, 45)


def events(start: float, minutes: range, accuracy: float) -> Iterator[bytes]:
    chance = random.Random(minutes.start)
    for tick in range(minutes.start * 400, minutes.stop * 400):
        label = chance.randrange(2)
        event = {
            "ts": start + tick * 60 / 400,
            "id": f"e{tick}",
            "model": MODEL,
            "label": label,
            "prediction": label if chance.random() < accuracy else 1 - label,
            "segments": {"region": chance.choice(["eu", "us", "asia"])},
        }
        yield json.dumps(event).encode()


def test_a_drop_pages_once_and_resolves_once(
    broker: Broker, stack: Stack, webhook: Webhook, browser: Browser
) -> None:
    topic, start = broker.create_topic(), (time.time() // 60 - RECOVERED.stop) * 60
    broker.produce(topic, events(start, HEALTHY, 0.93))
    settings = {
        "kafka": {"bootstrap_servers": broker.address, "topics": [topic]},
        "clock": "event",
        "checkpoint_interval": 0.5,
        "models": {MODEL: {"owner": "risk", "examples": 20}},
    }
    copies = [stack.f1mon(name, "run", settings) for name in "ab"]
    alertmanager = stack.alertmanager(webhook.address, services=True)
    prometheus = stack.prometheus({"monitor": copies, "alertmanager": [alertmanager]})

    def on_both(query: str) -> None:
        stack.until(query, lambda: len(instant(prometheus, query)) == 2)

    on_both('f1mon_detector_state{segment="", state="armed"}')
    assert webhook.received == []

    broker.produce(topic, events(start, BAD, 0.6))
    (page,) = stack.until("the page", lambda: webhook.received)[0]["alerts"]
    assert page["labels"] == {
        "alertname": "F1monF1Drop",
        "job": "f1mon",
        "kind": "f1_drop",
        "model": MODEL,
        "owner": "risk",
        "severity": "page",
    }
    told = page["annotations"]
    assert told["summary"].startswith(f"F1 of {MODEL} fell from 0.93 to 0.")
    figures, began, cause, mistake, ids = told["description"].splitlines()
    assert "precision" in figures and "recall" in figures and began.startswith("It began at")
    assert cause == "The cause is unknown."
    assert re.match(r"There were \d+ (missed positives|false alarms)", mistake)
    assert ids.startswith("Mistakes to look at: e")
    with browser.new_page() as tab:
        tab.goto(told["url"])
        expect(tab.locator(".incident:target h3")).to_have_text(MODEL)
        expect(tab.locator(".incident:target .evidence")).to_be_visible()
        tab.goto(told["runbook"])
        expect(tab.locator("h3:target")).to_have_text("F1monF1Drop")

    on_both('f1mon_incident{segment="", kind="f1_drop"}')
    on_both(f"f1mon_checkpoint_timestamp_seconds > {time.time()}")
    for name in "ab":
        stack.kill(name)
    on_both('max_over_time(up{job="f1mon"}[4s]) == 0')
    for name, address in zip("ab", copies, strict=True):
        stack.start(name, [F1MON, "run", "--listen", address, "--config", f"{name}.yaml"])
    on_both("min_over_time(f1mon_ready[3s]) == 1")
    assert len(webhook.received) == 1

    broker.produce(topic, events(start, RECOVERED, 0.93))
    stack.until("the resolve", lambda: len(webhook.received) > 1)
    stack.until("no alerts", lambda: json.loads(fetch(alertmanager, "/api/v2/alerts")) == [])
    assert [(each["receiver"], each["status"]) for each in webhook.received] == [
        ("pages", "firing"),
        ("pages", "resolved"),
    ]
    assert webhook.received[1]["alerts"][0]["startsAt"] == page["startsAt"]
    over = webhook.received[1]["alerts"][0]["annotations"]
    assert over["summary"] == f"F1 of {MODEL} recovered"
    assert re.search(r"F1 is back at 0\.9[234] ", over["description"])

    stack.until("Slack and PagerDuty", lambda: len(webhook.to_services) == 4)
    fell, recovered = (own["attachments"][0] for own in webhook.to_services if "attachments" in own)
    assert fell["title"].startswith("F1 of fraud &lt;!channel&gt; &amp; co fell")
    assert (fell["text"], recovered["text"]) == (told["description"], over["description"])
    assert [own["url"] for own in fell["actions"]] == [told["url"], told["runbook"]]
    trigger, resolve = (own for own in webhook.to_services if "event_action" in own)
    assert (trigger["payload"]["summary"], trigger["payload"]["group"]) == (told["summary"], "risk")
    assert trigger["payload"]["custom_details"]["firing"] == told["description"]
    assert [own["href"] for own in trigger["links"]] == [told["url"], told["runbook"]]
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])
