"""What a service runs by: its settings, with all the files that they name read."""

from dataclasses import dataclass, field
from typing import Any

from monitor.kafka.framing import missing_library
from monitor.names import printable
from monitor.service.config_fingerprint import why_not_workers
from monitor.service.settings_baselines import (
    Faults,
    SettingsBaselines,
    with_earlier_thresholds,
    with_ood_thresholds,
)
from monitor.settings import Settings
from monitor.settings.mistakes import SettingsError
from monitor.settings.secrets import UnreadableSecret
from monitor.settings.tokens import with_tokens_read

_ONLY_AT_START = ("listen", "state_dir", "clock", "kafka")


@dataclass(frozen=True)
class Setup:
    settings: Settings
    baselines: SettingsBaselines = field(default_factory=SettingsBaselines)
    faults: Faults = field(default_factory=Faults)

    @staticmethod
    def read(settings: Settings, earlier: "Setup | None", *, is_worker: bool = False) -> "Setup":
        """`earlier` stands in for the baseline files that cannot be read."""
        faults, earlier = Faults(), earlier or Setup(Settings())
        settings = with_ood_thresholds(settings, faults)
        baselines = SettingsBaselines()
        # A worker needs the files for their embeddings alone.
        if settings.has_embeddings or not is_worker:
            baselines = SettingsBaselines.read(settings, faults)
        if faults:
            settings = with_earlier_thresholds(settings, earlier.settings, faults)
        return Setup(settings, baselines.sparing(faults, earlier.baselines), faults)


def for_service(settings: Settings) -> Settings:
    """With its tokens read. Raises `SettingsError` for settings that no service can run by."""
    if settings.has_workers and (refusal := why_not_workers(settings)):
        raise SettingsError(refusal)
    if refusal := missing_library(settings.topic_sources):
        raise SettingsError(refusal)
    try:
        return with_tokens_read(settings)
    except UnreadableSecret as error:
        raise SettingsError(printable(str(error))) from None


def needing_a_restart(old: Settings, new: Settings) -> list[str]:
    """The keys that differ, of those that only a start can apply."""
    keys = [
        key
        for name in _ONLY_AT_START
        for key in _differing(name, getattr(old, name), getattr(new, name))
    ]
    if not keys and old.joins_in_workers != new.joins_in_workers:
        # The workers' group then has other topics to share out.
        return ["join"]
    return keys


def _differing(name: str, old: Any, new: Any) -> list[str]:
    if name == "kafka" and old and new:
        return [f"{name}.{key}" for key, value in old if value != getattr(new, key)]
    return [] if old == new else [name]
