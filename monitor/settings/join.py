"""How labels meet predictions that arrive apart."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from monitor.settings.types import ClassName, Seconds, Section, seconds


class ModelJoin(Section):
    """One model's rules. What it leaves out is as the top-level `join` says."""

    horizon: Annotated[Seconds, Field(gt=0)] = seconds("7d")
    """How far apart in time a prediction and its label may be."""
    maturity: Seconds | None = None
    """Count pairs at their prediction's time, and judge each minute once it is this old."""
    assume_label: ClassName | None = None
    """The label of a prediction that has none at the horizon. Forces `maturity` to the horizon."""

    @property
    def matures_after(self) -> float | None:
        return self.horizon if self.assume_label is not None else self.maturity


class JoinSettings(ModelJoin):
    """How labels meet predictions that arrive apart."""

    max_entries: Annotated[int, Field(ge=1)] = 10_000_000
    """Ids kept, matched or not. Past it, the oldest matched ones go first."""

    @model_validator(mode="after")
    def _matures_in_time(self) -> Self:
        if self.maturity is not None and self.maturity > self.horizon:
            raise ValueError("maturity cannot be longer than horizon")
        return self
