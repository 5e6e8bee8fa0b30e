"""`f1mon run` alone, under load, while it and its broker are killed."""

import re
import time
from collections import Counter
from random import Random, randrange

import pytest

from tests.broker import LocalBroker
from tests.chaos.load import Load
from tests.chaos.processes import Fleet, Process, kafka_settings
from tests.chaos.reports import cells, open_drops, recount


def kill_at_random(run: Process, random: Random) -> None:
    """Mostly while it reads and saves, and sometimes while it starts."""
    if random.random() < 0.85:
        run.until("it to listen", lambda: run.get("/healthz"))
    time.sleep(random.uniform(0, 1.6))
    run.check()
    run.kill()
    run.start()


def lose_to_retention(run: Process, broker: LocalBroker, topic: str) -> list[bytes]:
    """Returns the messages at the offsets that it reports as lost."""
    run.kill()
    time.sleep(0.5)
    stored = [message for message in broker.read_all(topic) if message.partition == 0]
    broker.delete_records(topic, stored[-1].offset + 1)
    run.start()
    run.until("the gap's series", lambda: run.metric("f1mon_input_gaps_total") == 1)
    sentence = rf"Offsets (\d+) to {stored[-1].offset} of topic {topic} partition 0 were deleted"
    gap = re.search(sentence, " ".join(run.report()["warnings"]))
    assert gap
    found = time.time()
    run.until("a checkpoint", lambda: run.metric("f1mon_checkpoint_timestamp_seconds") > found + 1)
    run.kill()
    run.start()
    run.until("it to listen", lambda: run.get("/healthz"))
    assert gap[0] in " ".join(run.report()["warnings"])
    return [message.value or b"" for message in stored if message.offset >= int(gap[1])]


@pytest.mark.parametrize("joining", [False, True], ids=["labeled", "joined"])
def test_nothing_is_lost_or_counted_twice(
    own_broker: LocalBroker, fleet: Fleet, is_long: bool, joining: bool
) -> None:
    broker, seed = own_broker, randrange(1 << 32)
    print(f"\nseed {seed}")
    random, topic = Random(seed), broker.create_topic(3)
    labels = broker.create_topic(2) if joining else None
    load = Load(broker, topic, labels)
    settings = {
        "kafka": kafka_settings(broker.address, *filter(None, [topic, labels])),
        "clock": "event",
        "checkpoint_interval": 0.2,
        "join": {} if joining else None,
    }
    run = fleet.start("run", settings)
    run.until_counted(len(load.sent))
    run.until("an incident", lambda: open_drops(run.report()))
    incident = open_drops(run.report())[0]

    kills, restarts = (100, 4) if is_long else (3, 1)
    steps = ["kill"] * kills + ["transact"] * restarts + ["broker"] * restarts + ["grow", "lose"]
    random.shuffle(steps)
    lost: list[bytes] = []
    with load.flowing():
        for step in steps:
            if step == "kill":
                kill_at_random(run, random)
            elif step == "transact":
                load.transact()
            elif step == "broker":
                random.choice([broker.kill, broker.stop])()
                broker.start()
            elif step == "grow":
                broker.add_partitions(topic, 5)
            else:
                lost = lose_to_retention(run, broker, topic)

    kept = list((Counter(load.sent) - Counter(lost)).elements())
    run.until_counted(len(kept))
    found = run.report()
    assert lost and cells(found) == recount(kept)
    assert incident in open_drops(found)
    assert [i["key"] for i in found["incidents"]].count(incident["key"]) == 1
    assert "damaged" not in run.log and "Traceback" not in run.log
    print(f"{dict(Counter(steps))}: {len(kept):,} messages exact, {len(lost):,} reported lost")
