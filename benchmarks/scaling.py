"""`python -m benchmarks.scaling [PART...]`: real workers on a real broker, against one `run` alone.

Each case starts its processes on an empty topic. The events then appear all at once, by the commit
of one transaction, so that neither start-up nor the producer is in the figures. Needs Linux.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measure import ROUNDS, Result, against, cpu_seconds, rate, show
from benchmarks.workload import END, split, standard
from monitor.kafka import tally_counts
from monitor.pipeline import Aggregator, Pipeline
from monitor.service.live import in_batches
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.track.event_time import Clock
from tests.broker import Broker, any_broker
from tests.chaos.processes import PATIENCE, Fleet, Process

EVENTS = 2_000_000
_SUMMED = 80


class Case(NamedTuple):
    workers: int
    partitions: int = 4
    joins: bool = False


class Cost(NamedTuple):
    run_seconds: float
    worker_seconds: float
    tally_bytes: float
    tallies: float
    join_bytes: float
    rebuild_seconds: float = 0.0


ALONE, WIDE = Case(0), Case(1, partitions=32)
CASES = ALONE, Case(1), Case(2), Case(4), WIDE
JOINS = [Case(workers, joins=True) for workers in (0, 1, 2, 4)]
JOINED_PAIRS = 500_000


def _cpu_seconds(process: Process) -> float:
    """User and system time of all its threads. A scrape would add to what it measures."""
    assert process.child
    fields = Path(f"/proc/{process.child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _rebuild(worker: Process) -> float:
    """How long it takes, by its own log, to read all its partitions onto an empty disk."""
    worker.stop()
    shutil.rmtree(worker.folder / "state")
    worker.start()
    worker.until(
        "a rebuild", lambda: worker.log.count("of the join is ready") == Case(1).partitions
    )
    return max(map(float, re.findall(r"is ready after ([0-9.]+) s", worker.log)))


def _measure(broker: Broker, case: Case, messages: Sequence[bytes]) -> Cost:
    topic = broker.create_topic(case.partitions)
    producer = broker.producer({"transactional.id": topic, "transaction.timeout.ms": 600_000})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    for index, message in enumerate(messages):
        producer.produce(topic, message, partition=index % case.partitions)
        if index % 50_000 == 0:
            producer.flush(PATIENCE)
    kafka = {
        "bootstrap_servers": broker.address,
        "topics": [topic],
        "group_id": topic,
        "tally_topic": f"{topic}-tallies" if case.workers else None,
        "join_partitions": case.partitions,
    }
    # `run` commits its offsets with each checkpoint, which shows when it is done.
    settings = {"kafka": kafka, "checkpoint_interval": 1, "join": {} if case.joins else None}
    share = case.partitions * (2 if case.joins else 1) / max(case.workers, 1)
    with TemporaryDirectory(prefix="f1mon-") as folder, Fleet(Path(folder)) as fleet:
        workers = [fleet.start("count", settings) for _ in range(case.workers)]
        run = fleet.start("run", settings)
        run.until("it to be ready", lambda: run.get("/readyz"))
        run.until(
            "equal shares",
            lambda: all(worker.metric("f1mon_count_partitions") == share for worker in workers),
        )

        def spent() -> Cost:
            return Cost(
                _cpu_seconds(run),
                sum(map(_cpu_seconds, workers)),
                sum(worker.metric("f1mon_count_tally_bytes_total") for worker in workers),
                sum(worker.metric("f1mon_count_tallies_total") for worker in workers),
                sum(worker.metric("f1mon_count_join_bytes_total") for worker in workers),
            )

        before = spent()
        producer.commit_transaction(PATIENCE)
        run.until("the end", lambda: sum(broker.committed(topic, topic).values()) >= len(messages))
        if case.joins:
            run.until_counted(len(messages))
        after = spent()
        run.until_counted(len(messages))
        if case == Case(1, joins=True):
            after = after._replace(rebuild_seconds=_rebuild(workers[0]))
        assert run.metric("f1mon_events_total", outcome="accepted") == len(messages)
    for name in filter(None, [topic, kafka["tally_topic"]]):
        broker.delete_topic(str(name))
    return Cost(*(end - start for start, end in zip(before, after, strict=True)))


def _costs(cases: Sequence[Case], messages: Sequence[bytes]) -> dict[Case, Cost]:
    rounds: dict[Case, list[Cost]] = {case: [] for case in cases}
    with any_broker() as broker:
        for _ in range(ROUNDS):
            for case in cases:
                rounds[case].append(_measure(broker, case, messages))
    return {case: Cost(*map(median, zip(*own, strict=True))) for case, own in rounds.items()}


def joining() -> Iterator[Result]:
    predictions, labels = split(JOINED_PAIRS, time.time())
    costs, events = _costs(JOINS, predictions + labels), 2 * JOINED_PAIRS
    alone = events / costs.pop(JOINS[0]).run_seconds
    yield rate("run alone with `join`, events per CPU second", alone)
    for case, cost in costs.items():
        name = f"workers with `join`: {case.workers}. Events per CPU second"
        yield against(name, events / cost.worker_seconds, alone, 0.4)
        yield Result("  shuffle and changelog bytes per event", f"{cost.join_bytes / events:.0f}")
        yield Result("  tally bytes per event", f"{cost.tally_bytes / events:.2f}")
        yield Result(
            "  run, CPU seconds per CPU second of a worker",
            f"{cost.run_seconds / cost.worker_seconds:.3f}",
        )
        if cost.rebuild_seconds:
            yield Result(f"  rebuilding {JOINED_PAIRS:,} ids", f"{cost.rebuild_seconds:.1f} s")


def scaling() -> Iterator[Result]:
    costs = _costs(CASES, standard(EVENTS, time.time()))
    alone = EVENTS / costs.pop(ALONE).run_seconds
    yield rate("run alone, events per CPU second", alone)
    for case, cost in costs.items():
        name = f"workers: {case.workers}, partitions: {case.partitions}. Events per CPU second"
        yield against(name, EVENTS / cost.worker_seconds, alone, None if case == WIDE else 0.8)
        yield Result("  tally bytes per event", f"{cost.tally_bytes / EVENTS:.2f}")
        yield Result("  events per tally, heartbeats included", f"{EVENTS / cost.tallies:,.0f}")
        yield rate("  run, events per CPU second", EVENTS / cost.run_seconds)
        share = cost.run_seconds / cost.worker_seconds
        yield Result("  run, CPU seconds per CPU second of a worker", f"{share:.3f}")


def summing() -> Iterator[Result]:
    """What `run` does with live tallies, in this process: each is half a second of a partition."""
    settings = Settings()
    for events in (12_500, 125_000):
        aggregator = Aggregator(settings, Tasks(settings))
        for batch in in_batches("events", standard(events, END + 30, span=5.5)):
            aggregator.add(aggregator.decode(batch, END + 30).events)
        counts = tally_counts.encode(aggregator.flush(0)[0]) or b""
        seconds = median(cpu_seconds(partial(_sum, counts)) for _ in range(ROUNDS))
        yield Result(f"a tally of {events:,} events, bytes", f"{len(counts):,}")
        yield Result("  run, CPU ms to sum it", f"{1000 * seconds / _SUMMED:.1f}")


def _sum(counts: bytes) -> None:
    pipeline, clock = Pipeline(Settings()), Clock(END + 30, END + 30, END + 30)
    aggregator = pipeline.aggregator
    for _ in range(_SUMMED):
        aggregator.add_tally(tally_counts.decode(counts)[0])
        if aggregator.room <= 0:
            pipeline.flush(clock)
    pipeline.flush(clock)


def main() -> int:
    parts = {"scaling": scaling, "summing": summing, "joining": joining}
    results = [result for name in sys.argv[1:] or parts for result in parts[name]()]
    for result in results:
        show(result)
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
