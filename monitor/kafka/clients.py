"""Picks the client library. Each is imported only when it is used."""

from importlib.util import find_spec

from monitor.kafka.seam import Cluster, Group, Producer, Trouble
from monitor.settings import KafkaSettings

# Fencing relies on every rebalance revoking every partition.
_SET_BY_WORKERS = {"group.protocol", "partition.assignment.strategy"}


def client_name(settings: KafkaSettings) -> str:
    if settings.client != "auto":
        return settings.client
    return "confluent-kafka" if find_spec("confluent_kafka") else "kafka-python"


def open_cluster(settings: KafkaSettings) -> Cluster:
    """May block for some seconds, and raise `Trouble`."""
    if _is_confluent(settings):
        from monitor.kafka.confluent.cluster import ConfluentCluster

        return ConfluentCluster(settings)
    from monitor.kafka.pure.cluster import PureCluster

    return PureCluster(settings)


def open_producer(settings: KafkaSettings) -> Producer:
    """Blocks until a broker answers, or for some seconds, and then raises `Trouble`."""
    if _is_confluent(settings):
        from monitor.kafka.confluent.producer import ConfluentProducer

        return ConfluentProducer(settings)
    from monitor.kafka.pure.producer import PureProducer

    return PureProducer(settings)


def open_group(settings: KafkaSettings, group: str, member: str) -> Group:
    """`member` is the transactional id, which no other process may have."""
    options = {
        k: v for k, v in settings.options.items() if k.replace("_", ".") not in _SET_BY_WORKERS
    }
    settings = settings.model_copy(update={"options": options})
    if _is_confluent(settings):
        from monitor.kafka.confluent.group import ConfluentGroup

        return ConfluentGroup(settings, group, member)
    from monitor.kafka.pure.group import PureGroup

    return PureGroup(settings, group, member)


def _is_confluent(settings: KafkaSettings) -> bool:
    chosen = client_name(settings) == "confluent-kafka"
    if chosen and not find_spec("confluent_kafka"):
        raise Trouble("confluent-kafka is not installed: pip install 'f1mon[fast]'.")
    return chosen
