"""A backlog gives the incidents that a replay does, however it lies in the partitions."""

from pathlib import Path
from random import Random

import pytest

from tests.broker import Broker
from tests.chaos.load import START, encoded, event
from tests.chaos.processes import Fleet, kafka_settings
from tests.chaos.reports import differences, replayed

EVENTS, HOURS = 150_000, 30


@pytest.mark.parametrize("workers", [0, 2])
def test_an_uneven_backlog_equals_a_replay(
    broker: Broker, fleet: Fleet, tmp_path: Path, workers: int
) -> None:
    """The thin partitions would be read to their ends, a day ahead, long before the thick one."""
    random, topic = Random(1), broker.create_topic(4)
    parts: list[list[bytes]] = [[], [], [], []]
    for number in range(EVENTS):
        hour = HOURS * number / EVENTS
        (part,) = random.choices(range(4), [70, 18, 11, 1 if hour > 20 else 0])
        # Only the partitions together show how bad each spell is.
        is_bad = (12 < hour < 14 and part == 0) or (22 < hour < 23 and part > 0)
        own = event(number, START + 3600 * hour, random, 0.7 if is_bad else 0.1)
        parts[part].append(encoded(own))
    # A replay closes the last minute, and a running monitor waits for a later event.
    parts[0].append(encoded({"model": "end", "ts": START + 3600 * HOURS + 200, "prediction": 1}))
    for number, messages in enumerate(parts):
        broker.produce(topic, messages, partition=number)
    kafka = kafka_settings(broker.address, topic, tally_topic=f"{topic}-t" if workers else None)
    settings = {"kafka": kafka, "clock": "event", "windows": ["5m", "1h"]}
    for _ in range(workers):
        fleet.start("count", settings)
    run = fleet.start("run", settings)

    wanted = replayed((message for part in parts for message in part), settings, tmp_path)
    run.until_counted(EVENTS + 1)
    run.until("every minute to close", lambda: run.metric("f1mon_detector_lag_seconds") == 0)
    found = run.report()
    assert len({incident["opened"][:13] for incident in wanted["incidents"]}) >= 2
    for part in ("events", "incidents", "models"):
        assert not list(differences(found[part], wanted[part], part))
