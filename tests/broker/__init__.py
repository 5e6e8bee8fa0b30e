"""A real Kafka broker for tests and benchmarks."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.broker.container import container_broker, docker_answers
from tests.broker.handle import Broker, Stored
from tests.broker.local import LocalBroker

__all__ = ["Broker", "LocalBroker", "Stored", "any_broker"]


@contextmanager
def any_broker() -> Iterator[Broker]:
    """The broker at F1MON_TEST_KAFKA, else one in Docker, else one from Kafka's jars."""
    if address := os.environ.get("F1MON_TEST_KAFKA"):
        with Broker(address) as broker:
            yield broker
    elif docker_answers():
        with container_broker() as broker:
            yield broker
    else:
        with (
            tempfile.TemporaryDirectory(prefix="f1mon-kafka-") as directory,
            LocalBroker(Path(directory)) as broker,
        ):
            yield broker
