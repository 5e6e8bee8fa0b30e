"""The whole `f1mon run` process on a real broker: speed, memory and scrapes."""

import threading
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, repeat
from statistics import median
from typing import Any

from confluent_kafka import Consumer, TopicPartition
from kafka import KafkaConsumer
from kafka import TopicPartition as Partition

from benchmarks import peers, workload
from benchmarks.driver import running
from benchmarks.measure import ROUNDS, Result, against, at_most, cpu_seconds, rate
from benchmarks.scrape import spread_over
from tests.broker import Broker, any_broker

EVENTS = 1_000_000
PARTITIONS = 4
MEGABYTES = 150


def settings(
    broker: Broker, topic: str, client: str = "confluent-kafka", **more: Any
) -> dict[str, Any]:
    kafka = {"bootstrap_servers": broker.address, "topics": [topic], "client": client}
    return {"kafka": kafka, **more}


def _confluent_values(broker: Broker, topic: str, count: int) -> Iterator[bytes]:
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "plain-loop"})
    consumer.assign([TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
    while count > 0:
        messages = consumer.consume(min(count, 2000), 1.0)
        count -= len(messages)
        yield from [message.value() or b"" for message in messages]
    consumer.close()


def _pure_values(broker: Broker, topic: str, count: int) -> Iterator[bytes]:
    consumer = KafkaConsumer(bootstrap_servers=broker.address, max_poll_records=2000)
    consumer.assign([Partition(topic, number) for number in range(PARTITIONS)])
    consumer.seek_to_beginning()
    while count > 0:
        for records in consumer.poll(1000).values():
            count -= len(records)
            yield from [record.value for record in records]
    consumer.close()


def catch_up(given: dict[str, Any], events: int) -> tuple[float, float]:
    """The CPU seconds and peak memory of a process that has read its whole topic."""
    with running(given) as process:
        process.wait_until_ready()
        seconds = process.cpu_seconds()
        if (accepted := process.accepted()) != events:
            raise RuntimeError(f"expected {events} events to count, and got {accepted}")
        return seconds, process.megabytes()


def speed() -> Iterator[Result]:
    with any_broker() as broker:
        empty, topic = broker.create_topic(PARTITIONS), broker.create_topic(PARTITIONS)
        broker.produce(topic, workload.standard(EVENTS, time.time()))
        for client, values, target in (
            ("confluent-kafka", _confluent_values, 3),
            ("kafka-python", _pure_values, None),
        ):
            plain, ours = [], []
            for _ in range(ROUNDS if target else 1):
                messages = values(broker, topic, EVENTS)
                plain.append(cpu_seconds(partial(peers.plain_loop, messages)))
                start_up = catch_up(settings(broker, empty, client), 0)[0]
                ours.append(catch_up(settings(broker, topic, client), EVENTS)[0] - start_up)
            loop = EVENTS / median(plain)
            yield rate(f"the plain loop on {client}", loop)
            yield against(f"f1mon run on {client}", EVENTS / median(ours), loop, target)


def memory() -> Iterator[Result]:
    with any_broker() as broker:
        messages, peaks = workload.standard(EVENTS, time.time()), []
        for times in (1, 10):
            topic = broker.create_topic(PARTITIONS)
            repeated = (message for message in messages for _ in range(times))
            broker.produce(topic, repeated, compression="lz4")
            peaks.append(catch_up(settings(broker, topic), times * EVENTS)[1])
            broker.delete_topic(topic)
        small, large = peaks
        yield Result(
            "peak, 1M events", f"{small:.0f} MB", f"under {MEGABYTES} MB", small < MEGABYTES
        )
        figure = f"{large:.0f} MB, {large / small - 1:+.0%}"
        yield Result("peak, 10M events", figure, "within 10%", large <= 1.1 * small)

        # Every bucket of every window gets a minute's worth of the standard workload.
        topic, now = broker.create_topic(PARTITIONS), time.time()
        minutes = [*range(1440, 60, -24), *range(60, 0, -1)]
        pool, size = workload.untimed(3 * EVENTS, classes=1000), EVENTS // 10
        for index, minute in enumerate(minutes):
            part = pool[(first := index * size % len(pool)) : first + size]
            broker.produce(topic, part, timestamps=repeat(now - 60 * minute), compression="lz4")
        peak = catch_up(settings(broker, topic), len(minutes) * size)[1]
        yield at_most("peak, 1,000 classes with every bucket full", peak, 900, "MB")


def scrapes() -> Iterator[Result]:
    with any_broker() as broker:
        for models in (4, 40):
            pool = spread_over(models)
            topic, stop = broker.create_topic(PARTITIONS), threading.Event()
            broker.produce(topic, pool)
            with running(settings(broker, topic)) as process:
                process.wait_until_ready()
                sender = threading.Thread(
                    target=send, args=(broker, topic, pool, 100_000, stop, 120)
                )
                sender.start()
                time.sleep(2)
                began, before, taken = time.monotonic(), process.accepted(), []
                for _ in range(7):
                    asked = time.monotonic()
                    text = process.get("/metrics")
                    taken.append(time.monotonic() - asked)
                    time.sleep(1)
                meanwhile = (process.accepted() - before) / (time.monotonic() - began)
                stop.set()
                sender.join()
            series = sum(not line.startswith("#") for line in text.splitlines())
            name = f"scrape of {series:,} series, ingesting {meanwhile:,.0f}/s"
            yield Result(name, f"{median(taken):.2f} s")


def send(
    broker: Broker,
    topic: str,
    pool: list[bytes],
    per_second: int,
    stop: threading.Event,
    seconds: float,
) -> None:
    """Sends the pool round and round at a steady rate, for at most `seconds`."""
    producer, began, sent = broker.producer(), time.monotonic(), 0
    messages = cycle(pool)
    while not stop.wait(0.02) and (elapsed := time.monotonic() - began) < seconds:
        for message in islice(messages, min(int(elapsed * per_second) - sent, per_second // 10)):
            producer.produce(topic, message)
            sent += 1
        producer.poll(0)
    producer.flush(30)
