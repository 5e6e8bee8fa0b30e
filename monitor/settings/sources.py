"""Where things are in a message."""

from typing import Literal

from monitor.settings.types import Name, Section

HTTP = "http"
"""The name of the source that `POST /api/v1/events` is."""


class Constant(Section):
    constant: Name
    """The value of this field for every message."""


Path = str | Constant
DateOrder = Literal["dmy", "mdy", "ymd"]


class Fields(Section):
    time: Path = "ts"
    """When the event happened."""
    id: Path = "id"
    """What joins a label to its prediction."""
    model: Path = "model"
    """The model's name."""
    version: Path = "version"
    """The model's version."""
    prediction: Path = "prediction"
    """What the model answered."""
    label: Path = "label"
    """The truth."""
    score: Path = "score"
    """The positive class's probability for a binary model, else the top class's confidence."""
    probabilities: Path | None = None
    """One probability per class, from which the prediction and the score are derived."""
    item: Path = "item"
    """What repeated runs of one input share, for consistency."""
    retracted: Path = "retracted"
    """True on a label that takes back an earlier one."""
    segments: str | list[str] | dict[Name, Path] = "segments"
    """An object whose keys are segments, a list of paths, or a map from segment to path."""


class Source(Section):
    fields: Fields = Fields()
    """Paths that differ from the top-level `fields`."""
    format: Literal["json", "avro"] = "json"
    """How Kafka values are encoded. `json` also reads JSON in Confluent's framing."""
    envelope: Literal["cloudevents", "kserve", "debezium", "sagemaker"] | None = None
    """What the event is wrapped in."""
    date_order: DateOrder | None = None
    """How a file's dates such as 01/02/2026 are read, when no other date in it tells."""
