"""Writing with confluent-kafka."""

import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from monitor.kafka.causes import client_failure, connection_failure
from monitor.kafka.confluent.config import ConnectionErrors, build, why
from monitor.kafka.protocols import (
    DELIVERY_SECONDS,
    REQUEST_SECONDS,
    SEND_BYTES,
    Headers,
    KafkaFailure,
)
from monitor.settings import KafkaSettings

_CONFIG = {
    "enable.idempotence": True,
    "linger.ms": 10,
    "partitioner": "murmur2_random",  # As kafka-python and Java do.
    "message.max.bytes": SEND_BYTES,
    "queue.buffering.max.kbytes": SEND_BYTES >> 10,
    "delivery.timeout.ms": int(DELIVERY_SECONDS * 1000),
    "topic.metadata.propagation.max.ms": int(REQUEST_SECONDS * 1000),
    "delivery.report.only.error": True,
}


class ConfluentProducer:
    """Provides `Producer`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.failed = 0
        self.problem: str | None = None
        self._settings = settings
        errors = ConnectionErrors()
        config = {**_CONFIG, **errors.config, "on_delivery": self._undelivered}
        self._producer: Any = build(Producer, settings, config)
        deadline = time.monotonic() + REQUEST_SECONDS
        while not self._answers():
            if errors.all_down or time.monotonic() > deadline:
                self.close()
                raise connection_failure(settings, errors.texts)

    def send(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers = (),
        timestamp: float | None = None,
    ) -> None:
        millis = 0 if timestamp is None else round(timestamp * 1000)
        while True:
            try:
                self._producer.produce(topic, value, key, timestamp=millis, headers=list(headers))
            except BufferError:  # It clears within the delivery timeout, one way or the other.
                self._producer.poll(0.05)
            except KafkaException as error:
                raise self._failure(topic, why(error)) from None
            else:
                return

    def flush(self, timeout: float) -> bool:
        try:
            return not self._producer.flush(timeout)
        except KafkaException as error:
            raise client_failure(self._settings, "Writing to Kafka failed", why(error)) from None

    def close(self) -> None:
        # The client's own close() would wait for every delivery. Freeing it waits for none.
        self._producer = None

    def _answers(self) -> bool:
        try:
            self._producer.cluster_id(timeout=0.2)
        except KafkaException:
            self._producer.poll(0)
            return False
        return True

    def _undelivered(self, error: KafkaError, message: Any) -> None:
        self.failed += 1
        self.problem = str(self._failure(message.topic(), error.str()))

    def _failure(self, topic: str, cause: str) -> KafkaFailure:
        return client_failure(self._settings, f"Writing to topic {topic} failed", cause)
