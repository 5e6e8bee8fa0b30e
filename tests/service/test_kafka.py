"""A real `f1mon run` on a real broker, with each client."""

import gzip
import json
import subprocess
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.programs import free_port, require

GOOD = b'{"label":"a","prediction":"a"}'


def kafka(broker, client, *topics, **more):
    return {"bootstrap_servers": broker.address, "topics": topics, "client": client, **more}


def test_it_fills_its_windows_keeps_reading_and_sets_bad_messages_aside(broker, client, start):
    topic, dead, now = broker.create_topic(2), broker.create_topic(), time.time()
    broker.produce(topic, [GOOD] * 3, 0, timestamps=[now - 30 * 86_400, now - 7200, now - 600])
    settings = kafka(broker, client, topic, dead_letter_topic=dead, group_id=topic)
    service = start(kafka=settings).ready()
    assert [service.metric("f1mon_support", window=w) for w in ("5m", "1h", "24h")] == [0, 1, 2]

    bad = [GOOD[:-3], b'{"label":"\xff"}']
    broker.produce(topic, [GOOD, None, *bad, GOOD], 1)
    service.until_counted(7)
    assert (service.metric("f1mon_support", window="5m"), service.metric("f1mon_consumer_lag")) == (
        2,
        0,
    )
    assert service.metric("f1mon_rejects_total", reason="invalid_utf8") == 1
    assert f"Rejected topic {topic} partition 1 offset 2 (invalid_json)" in service.log
    service.stop()
    assert [letter.value for letter in broker.read_all(dead)] == bad
    assert broker.committed(topic, topic) == {0: 3, 1: 5}

    broker.produce(topic, [GOOD], 0)
    assert service.start().ready().n() == 5
    service.stop()
    (service.folder / "state" / "checkpoint").write_bytes(b"damaged")
    assert service.start().ready().n() == 5
    assert "set aside" in service.log


def test_it_waits_for_the_broker_and_then_for_the_topic(own_broker, start):
    own_broker.stop()
    services = [
        start(kafka=kafka(own_broker, name, "later"))
        for name in ("confluent-kafka", "kafka-python")
    ]
    for service in services:
        service.until(
            "a word about the broker",
            lambda s=service: own_broker.address in " ".join(s.report()["warnings"]),
        )
        assert (service.get("/healthz"), service.metric("f1mon_ready")) == ("ok\n", 0)
        with pytest.raises(OSError, match="503"):
            service.get("/readyz")
    own_broker.start()
    for service in services:
        service.until("a word about the topic", lambda s=service: "later does not exist" in s.log)
    own_broker.produce(own_broker.create_topic(name="later"), [GOOD])
    for service in services:
        service.until("the event", lambda s=service: s.metric("f1mon_support", window="5m") == 1)
    own_broker.kill()
    for service in services:
        service.stop()


def test_prometheus_shows_the_right_f1_of_a_real_log(shared_data, broker, client, start, tmp_path):
    topic = broker.create_topic(3)
    broker.produce(
        topic, gzip.decompress((shared_data / "clinc150.jsonl.gz").read_bytes()).splitlines()
    )
    [expected] = json.loads((shared_data / "clinc150.expected.json").read_text())["models"].values()
    service = start(kafka=kafka(broker, client, topic), clock="event").ready()

    address, config = f"127.0.0.1:{free_port()}", tmp_path / "prometheus.yml"
    job = {
        "job_name": "f1mon",
        "static_configs": [{"targets": [service.url.removeprefix("http://")]}],
    }
    config.write_text(json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}))
    command = [require("prometheus"), f"--config.file={config}"]
    command += [f"--web.listen-address={address}", f"--storage.tsdb.path={tmp_path / 'tsdb'}"]

    def query(name, by, selector):
        text = urlencode({"query": f'{name}{{model="clinc-tfidf-logreg",window="24h",{selector}}}'})
        with build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/query?{text}") as reply:
            return {
                r["metric"][by]: float(r["value"][1]) for r in json.load(reply)["data"]["result"]
            }

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as prometheus:
        try:
            averages = service.until("a scrape", lambda: query("f1mon_f1", "average", 'segment=""'))
            classes = query("f1mon_class_f1", "class", 'segment=""')
            segments = query("f1mon_headline_f1", "segment_value", 'segment="length"')
        finally:
            prometheus.kill()
    overall, close = expected["overall"], lambda values: pytest.approx(values, abs=1e-9, rel=0)
    assert averages == close({name: overall[name]["f1"] for name in ("macro", "micro", "weighted")})
    assert classes == close({name: own["f1"] for name, own in overall["per_class"].items()})
    assert segments == close(
        {name: own["macro_f1"] for name, own in expected["segments"]["length"].items()}
    )
