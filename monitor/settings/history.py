"""How long counts are kept, and where days begin."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from monitor.settings.types import Seconds, Section, seconds


class HistorySettings(Section):
    """The counts by hour and by day that `run` keeps."""

    enabled: bool = True
    """Whether it keeps any."""
    keep: Annotated[Seconds, Field(ge=86_400)] = seconds("400d")
    """How long counts by day are kept. Those by hour are kept for 35 days."""
    time_zone: str = "UTC"
    """Where days, weeks and months begin, such as `Europe/Berlin`. Dates with no time are in it."""

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, OSError, ValueError):
            raise ValueError("expected a time zone's IANA name, such as Europe/Berlin") from None
        return name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
