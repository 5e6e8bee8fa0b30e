"""How to reach Kafka."""

from typing import Annotated, Literal

from pydantic import Field

from monitor.settings.types import CommaSeparated, Name, Section


class KafkaSettings(Section):
    bootstrap_servers: Annotated[list[str], CommaSeparated, Field(min_length=1)] = [
        "localhost:9092"
    ]
    """Brokers to ask first, as `host:port`."""
    topics: Annotated[list[Name], CommaSeparated, Field(min_length=1)] = ["predictions"]
    """Topics that hold predictions and labels."""
    client: Literal["auto", "confluent-kafka", "kafka-python"] = "auto"
    """The client library. `auto` is confluent-kafka when it is installed."""
    group_id: str = "f1mon"
    """`run` commits offsets here for lag tools; `count` workers share `<group_id>-count`."""
    dead_letter_topic: str | None = None
    """Rejected messages are copied here whole, with the reason in a header."""
    tally_topic: str | None = None
    """When set, `count` writes here and `run` reads here in place of `topics`."""
