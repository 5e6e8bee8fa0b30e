"""Counts that are missing must not look like a model that has got worse."""

import json
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.broker import Broker
from tests.chaos.load import START, encoded, event
from tests.chaos.processes import Fleet, kafka_settings
from tests.chaos.reports import open_drops
from tests.programs import free_port
from tests.workers.tallies import tally

HEALTHY, ALL = 6000, 9000


def test_detectors_wait_for_a_partition_that_is_not_counted(broker: Broker, fleet: Fleet) -> None:
    """One partition has the hard cases, so without the other F1 seems to collapse."""
    random, topic, tallies = Random(1), broker.create_topic(2), broker.create_topic()
    parts = [
        [encoded(event(n, START + n, random, errors)) for n in range(ALL)] for errors in (0, 0.5)
    ]

    def report_on(number: int, first: int, end: int) -> None:
        own = {"partition": number, "partitions": 2, "reached": START + end - 1}
        broker.produce(tallies, [tally(parts[number], first, end, topic, **own)])

    for number, messages in enumerate(parts):
        broker.produce(topic, messages[:HEALTHY], number)
        report_on(number, 0, HEALTHY)
    kafka = kafka_settings(broker.address, topic, tally_topic=tallies)
    run = fleet.start("run", {"kafka": kafka, "clock": "event"})
    run.until_counted(2 * HEALTHY)
    run.until("a baseline", lambda: run.report()["models"]["m"]["detector"]["state"] == "armed")

    # The last word on partition 0 is that it was at its end.
    for number, messages in enumerate(parts):
        broker.produce(topic, messages[HEALTHY:], number)
    report_on(1, HEALTHY, ALL)
    run.until_counted(HEALTHY + ALL)
    run.until("it to be incomplete", lambda: run.metric("f1mon_incomplete") == 1)
    found = run.report()
    model = found["models"]["m"]
    assert model["windows"]["5m"]["headline_f1"] < model["baseline"]["headline_f1"] - 0.1
    assert not open_drops(found)
    assert run.metric("f1mon_detector_lag_seconds") == ALL - HEALTHY
    assert any(f"worker has reported on {topic}/0" in warning for warning in found["warnings"])

    report_on(0, HEALTHY, ALL)
    report_on(1, ALL, ALL)
    run.until_counted(2 * ALL)
    run.until("it to be complete", lambda: run.metric("f1mon_incomplete") == 0)
    run.until("the detectors", lambda: run.metric("f1mon_detector_lag_seconds") == 0)
    assert not run.report()["incidents"]


@pytest.mark.parametrize(
    ("command", "change", "advice"),
    [
        ("count", {"sources": {"p": {"fields": {"item": "task"}}}}, "split `run` by topic"),
        ("run", {"fields": {"item": "task"}}, "split `run` by topic"),
        ("count", {"kafka": None}, "set kafka.tally_topic"),
    ],
)
def test_what_workers_cannot_do_is_refused(
    tmp_path: Path, command: str, change: dict[str, object], advice: str
) -> None:
    kafka = kafka_settings(f"127.0.0.1:{free_port()}", "p", tally_topic="t")
    config = tmp_path / "f1mon.yaml"
    config.write_text(json.dumps({"kafka": kafka, "state_dir": str(tmp_path), **change}))
    flags = ["--config", str(config), "--listen", f"127.0.0.1:{free_port()}"]
    result = CliRunner().invoke(app, [command, *flags])
    assert result.exit_code == 2 and advice in result.stderr
