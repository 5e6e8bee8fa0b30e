"""The join across workers, while they are killed, frozen, added and given empty disks."""

import json
import os
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack
from random import Random, randrange

from tests.broker.cluster import LocalCluster
from tests.chaos.load import START, encoded
from tests.chaos.processes import kafka_settings
from tests.chaos.reports import cells, differences, replayed
from tests.support import command

STEPS = ["kill", "freeze", "add", "empty disk", "run"]
SETTINGS = {
    "clock": "event",
    "checkpoint_interval": 0.5,
    "windows": ["10m", "24h"],
    "join": {"horizon": "1h"},
    "fields": {"weight": "w", "alias": "alias", "label_source": "by"},
    "models": {
        "intent": {"label_sources": ["human", "judge"]},
        "fraud": {"join": {"horizon": "20m", "assume_label": 0}},
        "slow": {"join": {"maturity": "10m"}},
    },
}
PARTITIONS = 3


def messages(count, random):
    """In order of time, as a topic's number and an event. Each kind of label comes up."""
    found = []
    for number in range(count):
        at, model = START + 2 * number, random.choice(["intent", "fraud", "slow"])
        name, alias = f"e{number}", f"a{number}" if number % 10 == 0 else None
        event = {"id": name, "alias": alias, "ts": at, "model": model, "score": random.random()}
        event |= {"prediction": random.choice("01"), "segments": {"region": random.choice("ab")}}
        found += [(0, event)] * (1 + (random.random() < 0.05))
        at += random.uniform(-60, 700)
        for _ in range(random.choice([0, 1, 1, 1, 2, 3])):
            label = {"id": alias or name, "ts": at, "label": random.choice("01")}
            label |= random.choice([{}, {}, {}, {"w": 2.5}, {"label": None, "retracted": True}])
            label["by"] = random.choice(["human", "judge", None])
            found += [(1, label)] * (1 + (random.random() < 0.05))
            at += random.uniform(1, 100)
    # A replay closes its last minute, and a running monitor does not. So nothing expires in it.
    for later in range(0, 23 * 60 + 1, 10):
        found.append((0, {"ts": START + 2 * count + later, "model": "intent", "prediction": "0"}))
    return sorted(found, key=lambda own: own[1]["ts"])


def confusions(periods):
    return {period["from"]: period["confusion"] for period in periods if period["n"]}


def test_every_cell_equals_a_replays(request, fleet, is_long, tmp_path):
    seed = randrange(1 << 32)
    print(f"\nseed {seed}")
    random = Random(seed)
    steps = [*STEPS * 4, "broker", "broker"] if is_long else STEPS.copy()
    random.shuffle(steps)
    sent = messages(1500 * len(steps), random)
    with ExitStack() as stack:
        if is_long:
            broker = stack.enter_context(LocalCluster(tmp_path / "cluster"))
        else:
            broker = request.getfixturevalue("broker")
        # Neither is keyed by id, and their partitions differ in number.
        topics = broker.create_topic(2), broker.create_topic(1)
        own = {"tally_topic": f"{topics[0]}-tallies", "join_partitions": PARTITIONS}
        own["client"] = os.environ.get("CHAOS_CLIENT", "auto")
        settings = SETTINGS | {"kafka": kafka_settings(broker.address, *topics, **own)}
        producer = broker.producer({"sticky.partitioning.linger.ms": 0})
        workers = [fleet.start("count", settings) for _ in range(2)]
        run = fleet.start("run", settings)

        def produce(some):
            for topic, event in some:
                producer.produce(topics[topic], encoded(event))
            assert producer.flush(60) == 0

        size = len(sent) // (2 * len(steps)) + 1
        for number, step in enumerate(steps):
            start = 2 * size * number
            run.until_counted(start) if start else None
            produce(sent[start : start + size])
            random.shuffle(workers)
            time.sleep(random.uniform(0, 1.2))
            if step == "freeze":
                workers[0].send(signal.SIGSTOP)
            elif step == "add":
                workers.append(fleet.start("count", settings))
            elif step == "broker":
                (node := random.choice(list(broker.nodes.values()))).kill()
                node.start()
                broker.wait_until_whole()
            else:
                victim = run if step == "run" else workers[0]
                victim.check()
                victim.kill()
                if step == "empty disk":
                    shutil.rmtree(victim.folder / "state", ignore_errors=True)
                victim.start()
            produce(sent[start + size : start + 2 * size])
            if step == "freeze":
                run.until_counted(min(start + 2 * size, len(sent)))
                workers[0].send(signal.SIGCONT)
            elif len(workers) > 3:
                workers.pop(0).kill()

        run.until_counted(len(sent))
        wanted = replayed([encoded(event) for _, event in sent], SETTINGS, tmp_path)
        run.until(
            "the join to reach the end", lambda: run.metric("f1mon_detector_lag_seconds") == 0
        )
        found = run.report()
        hours = json.loads(run.get("/api/v1/history?model=intent&by=hour"))
        renamed = settings | {"kafka": settings["kafka"] | {"group_id": f"{topics[0]}-new"}}
        for worker in workers:
            worker.kill()
        stranger = fleet.start("count", renamed)
        stranger.until("its refusal", lambda: "they would count twice" in stranger.log)
    assert wanted["join"]["assumed"] and not any("Traceback" in own.log for own in fleet.processes)
    assert cells(found) == cells(wanted)
    assert found["models"]["intent"]["label_sources"] == wanted["models"]["intent"]["label_sources"]
    log = tmp_path / "events.jsonl"
    by_hour = command.replayed(tmp_path, log, "--by", "hour", **SETTINGS)["models"]["intent"]
    assert confusions(hours["periods"]) == confusions(by_hour["periods"]) != {}
    for name, model in wanted["models"].items():
        for part in ("overall", "windows", "segments"):
            wrong = differences(found["models"][name][part], model[part], f"{name} {part}")
            # The baseline learns from first pairs. A label and its correction that both overtake
            # their prediction make one pair, so the estimate depends on how the topics interleave.
            assert [own for own in wrong if "/estimated_f1" not in own] == []
    print(f"{dict(Counter(steps))}: {len(sent):,} events exact")
