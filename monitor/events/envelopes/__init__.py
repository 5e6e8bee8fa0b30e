"""Wrappers that other systems put around an event.

An envelope turns one parsed message into zero or more documents, to which the source's `fields`
are then applied. No documents means that the message is skipped. It raises only `Rejected`.
"""

from collections.abc import Callable
from typing import Any

from monitor.events.batch import MessageMetadata
from monitor.events.envelopes import cloudevents, debezium, kserve, sagemaker

Envelope = Callable[[dict[str, Any], MessageMetadata], list[dict[str, Any]]]

ENVELOPES: dict[str, Envelope] = {
    "cloudevents": cloudevents.unwrap,
    "debezium": debezium.unwrap,
    "kserve": kserve.unwrap,
    "sagemaker": sagemaker.unwrap,
}
