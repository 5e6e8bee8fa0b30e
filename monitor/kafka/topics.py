"""Creating the topics that f1mon writes to."""

from collections.abc import Mapping
from contextlib import closing

from monitor.kafka.clients import open_cluster
from monitor.kafka.protocols import EARLIEST, LATEST, KafkaFailure, Partition, Topic
from monitor.settings import KafkaSettings


def ensure_topic(
    settings: KafkaSettings, topic: str, partitions: int, config: Mapping[str, str] = {}
) -> int:
    """Leaves a topic that exists as it is, and returns how many partitions it has.

    A failure says what to create by hand.
    """
    with closing(open_cluster(settings)) as cluster:
        if isinstance(found := cluster.describe([topic])[topic], Topic):
            return len(found.partitions)
        error = cluster.create(topic, partitions, config)
    if error:
        flags = "".join(f" --config {name}={value}" for name, value in config.items())
        raise KafkaFailure(
            f"Cannot create topic {topic} ({error}). Create it with: "
            f"kafka-topics.sh --create --topic {topic} --partitions {partitions}{flags}"
        )
    return partitions


def is_empty(settings: KafkaSettings, topic: str) -> bool:
    with closing(open_cluster(settings)) as cluster:
        if isinstance(found := cluster.describe([topic])[topic], Topic):
            partitions = [Partition(topic, number) for number in found.partitions]
            first, last = (cluster.offsets(partitions, end) for end in (EARLIEST, LATEST))
            if len(first) == len(last) == len(partitions):
                return first == last
    raise KafkaFailure(f"Topic {topic} is not ready yet.")
