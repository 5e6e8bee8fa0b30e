"""Every setting, typed and described. Reading them from files and variables is in `cli`."""

from monitor.settings.fields import Constant, Fields
from monitor.settings.join import JoinSettings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.models import AlertSettings, ModelSettings
from monitor.settings.root import Limits, Settings
from monitor.settings.sources import Source

__all__ = [
    "AlertSettings",
    "Constant",
    "Fields",
    "JoinSettings",
    "KafkaSettings",
    "Limits",
    "ModelSettings",
    "Settings",
    "Source",
]
