"""From events in Kafka to one page and one resolve, with two copies and a crash between."""

import json
import random
import time
from collections.abc import Iterator

from tests.broker import Broker
from tests.deploy.conftest import Webhook
from tests.deploy.stack import F1MON, Stack, fetch, instant

HEALTHY, BAD, RECOVERED = range(15), range(15, 23), range(23, 45)


def events(start: float, minutes: range, accuracy: float) -> Iterator[bytes]:
    chance = random.Random(minutes.start)
    for tick in range(minutes.start * 400, minutes.stop * 400):
        label = chance.randrange(2)
        event = {
            "ts": start + tick * 60 / 400,
            "model": "fraud",
            "label": label,
            "prediction": label if chance.random() < accuracy else 1 - label,
            "segments": {"region": chance.choice(["eu", "us", "asia"])},
        }
        yield json.dumps(event).encode()


def test_a_drop_pages_once_and_resolves_once(
    broker: Broker, stack: Stack, webhook: Webhook
) -> None:
    topic, start = broker.create_topic(), (time.time() // 60 - RECOVERED.stop) * 60
    broker.produce(topic, events(start, HEALTHY, 0.93))
    settings = {
        "kafka": {"bootstrap_servers": broker.address, "topics": [topic]},
        "clock": "event",
        "checkpoint_interval": 0.5,
    }
    copies = [stack.f1mon(name, "run", settings) for name in "ab"]
    alertmanager = stack.alertmanager(webhook.address)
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
        "model": "fraud",
        "severity": "page",
    }
    assert "the model got worse" in page["annotations"]["description"]
    assert page["annotations"]["url"].startswith(tuple(f"http://{c}/#incident-" for c in copies))

    on_both('f1mon_incident{segment="", kind="f1_drop"}')
    on_both(f"f1mon_checkpoint_timestamp_seconds > {time.time()}")
    for name in "ab":
        stack.kill(name)
    # Past `keep_firing_for`, so that the alert holds only because no copy is ready.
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
