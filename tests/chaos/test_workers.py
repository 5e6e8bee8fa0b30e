"""Three `count` workers and a `run`, under load, while each of them and the broker fails."""

import os
import signal
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from random import Random, randrange

from monitor.kafka.tally_message import unpack
from tests.broker import LocalBroker
from tests.chaos.load import Load
from tests.chaos.processes import Fleet, Process, kafka_settings
from tests.chaos.reports import cells, differences, open_drops, recount, replayed

STEPS = ["kill", "freeze", "join and leave", "broker", "run", "transact"]


def until_counting(worker: Process) -> None:
    worker.until("it to listen", lambda: worker.get("/healthz"))
    before = worker.metric("f1mon_events_total")
    worker.until("it to count", lambda: worker.metric("f1mon_events_total") > before)


def freeze(frozen: Process, others: list[Process], partitions: int) -> None:
    """Until the others have its partitions, and have counted past what it holds uncommitted."""
    frozen.send(signal.SIGSTOP)
    frozen.until(
        "the others to take over",
        lambda: sum(other.metric("f1mon_count_partitions") for other in others) == partitions,
    )
    until_counting(others[0])
    frozen.send(signal.SIGCONT)


def test_workers_count_as_one_process_would(
    own_broker: LocalBroker, fleet: Fleet, is_long: bool, tmp_path: Path
) -> None:
    broker, seed = own_broker, randrange(1 << 32)
    print(f"\nseed {seed}")
    random, topic, partitions = Random(seed), broker.create_topic(6), 6
    load = Load(broker, topic)
    client = os.environ.get("CHAOS_CLIENT", "auto")
    kafka = kafka_settings(broker.address, topic, tally_topic="tallies", client=client)
    settings = {"kafka": kafka, "clock": "event", "checkpoint_interval": 0.5}
    workers = [fleet.start("count", settings) for _ in range(3)]
    run = fleet.start("run", settings)
    run.until_counted(len(load.sent))
    run.until("an incident", lambda: open_drops(run.report()))
    incident = open_drops(run.report())[0]

    steps = [*STEPS * 3, *["kill", "run"] * 5, "grow"] if is_long else STEPS.copy()
    random.shuffle(steps)
    # A clean stop first: it is the one that leaves librdkafka waiting for a coordinator.
    endings = cycle([broker.stop, broker.kill])
    with load.flowing():
        for step in steps:
            random.shuffle(workers)
            until_counting(workers[0])
            time.sleep(random.uniform(0, 0.6))
            if step == "kill":
                workers[0].kill()
                workers[0].start()
            elif step == "freeze":
                freeze(workers[0], workers[1:], partitions)
            elif step == "join and leave":
                workers.append(fleet.start("count", settings))
                until_counting(workers[-1])
                workers.pop(0).stop()
            elif step == "broker":
                next(endings)()
                broker.start()
            elif step == "run":
                run.check()
                run.kill()
                run.start()
            elif step == "transact":
                load.transact()
            else:
                broker.add_partitions(topic, partitions := 8)

    run.until_counted(len(load.sent))
    found, wanted = run.report(), replayed(load.sent, settings, tmp_path)
    assert cells(found) == cells(wanted) == recount(load.sent)
    for part in ("overall", "windows", "segments"):
        wrong = differences(found["models"]["m"][part], wanted["models"]["m"][part])
        # The estimate is learned from minutes as they close, and a replay closes them otherwise.
        assert [own for own in wrong if "/estimated_f1" not in own] == []
    assert incident in open_drops(found)
    assert not list(differences(incident, open_drops(wanted)[0]))
    assert not any("Traceback" in process.log for process in fleet.processes)

    # `run` would mend a hole or an overlap, so this is what shows that the workers made none.
    reached: dict[int, int] = {}
    for stored in broker.read_all("tallies"):
        header, _ = unpack(stored.value)
        assert header.first == reached.get(header.partition, 0)
        reached[header.partition] = header.next
    assert reached == broker.committed(f"{topic}-count", topic)
    print(f"{dict(Counter(steps))}: {len(load.sent):,} events exact")
