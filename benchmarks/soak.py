"""Twenty minutes at half of peak load, with scrapes, checkpoints, junk and churning segments."""

import os
import threading
import time
from collections.abc import Iterator
from itertools import count

import numpy as np

from benchmarks import workload
from benchmarks.driver import Running, running, series_value
from benchmarks.kafka import EVENTS, PARTITIONS, catch_up, settings
from benchmarks.measure import Result
from tests.broker import Broker, any_broker

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", "20"))
_TICK = 0.05
_PROBE = 'f1mon_last_prediction_timestamp_seconds{model="probe%d"}'
# All are full within the first quarter, so later growth is a leak, and old values give up slots.
_WINDOWS = ["1m", "3m", "4m"]


def _load(broker: Broker, topic: str, per_second: float, stop: threading.Event) -> None:
    """Each tick also sends junk, a segment value never seen before, and timed probes."""
    producer = broker.producer({"compression.type": "lz4", "queue.buffering.max.messages": 1 << 20})
    pool, sent = workload.untimed(EVENTS), 0
    began = time.monotonic()
    for tick in count():
        if stop.wait(_TICK) or (elapsed := time.monotonic() - began) > SECONDS:
            break
        first = sent % len(pool)
        due = pool[first : first + min(int(elapsed * per_second) - sent, int(per_second))]
        churn = b'{"model":"churn","prediction":1,"label":1,"segments":{"user":"u%d"}}' % tick
        for message in (*due, b"junk %d" % tick, churn):
            producer.produce(topic, message)
        for number in range(PARTITIONS):
            probe = b'{"model":"probe%d","prediction":1,"ts":%f}' % (number, time.time())
            producer.produce(topic, probe, partition=number)
        sent += len(due)
        producer.poll(0)
    producer.flush(30)


def _watch(process: Running) -> tuple[list[float], list[float]]:
    """How stale each scrape's slowest partition was once it had arrived, and the memory."""
    ages, sizes, began = [], [], time.monotonic()
    while time.monotonic() - began < SECONDS - 5:
        scrape = process.get("/metrics")
        newest = min(series_value(scrape, _PROBE % number) for number in range(PARTITIONS))
        ages += [time.time() - newest] if newest else []
        sizes.append(process.megabytes("VmRSS"))
        time.sleep(2)
    return ages, sizes


def soak() -> Iterator[Result]:
    with any_broker() as broker:
        empty, full = broker.create_topic(PARTITIONS), broker.create_topic(PARTITIONS)
        broker.produce(full, workload.standard(EVENTS, time.time()), compression="lz4")
        start_up = catch_up(settings(broker, empty), 0)[0]
        peak = EVENTS / (catch_up(settings(broker, full), EVENTS)[0] - start_up)
        # Short retention keeps the broker's disk bounded.
        topic = broker.create_topic(
            PARTITIONS, {"retention.bytes": str(1 << 28), "segment.bytes": str(1 << 27)}
        )
        given = settings(broker, topic, windows=_WINDOWS, limits={"segment_values": 100})
        with running(given) as process:
            process.wait_until_ready()
            stop = threading.Event()
            sender = threading.Thread(target=_load, args=(broker, topic, peak / 2, stop))
            sender.start()
            try:
                ages, sizes = _watch(process)
                accepted = process.accepted()
            finally:
                stop.set()
                sender.join()
    yield Result(
        f"half of peak is {peak / 2:,.0f}/s; counted", f"{accepted / (SECONDS - 5):,.0f}/s"
    )
    p99 = float(np.percentile(ages, 99))
    figure = f"{np.median(ages):.2f} s, {p99:.2f} s"
    yield Result("event to /metrics: median, 99th percentile", figure, "2 s or less", p99 <= 2)
    quarters = [float(np.median(part)) for part in np.array_split(sizes, 4)]
    figure = ", ".join(f"{size:.0f}" for size in quarters) + " MB"
    yield Result("memory in each quarter", figure, "within 10%", quarters[-1] <= 1.1 * quarters[1])
