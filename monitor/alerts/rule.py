"""What a detector asks of its scanner, as the model's settings have it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.streams import POOL, class_f1, class_rate
from monitor.arrays import Floats, Ints
from monitor.settings import AlertSettings


class ReferencePeriod(NamedTuple):
    """In minutes. The end is not part of it."""

    start: int
    end: int


def reference_period(settings: AlertSettings) -> ReferencePeriod | None:
    if (period := settings.reference) is None:
        return None
    return ReferencePeriod(int(period.start.timestamp() // 60), -int(-period.end.timestamp() // 60))


@dataclass(frozen=True)
class Rule:
    threshold: float
    tolerance: float = 0.0
    of_f1: bool = False
    """The streams are a pool and its classes. Otherwise each is a plain share."""
    reference: ReferencePeriod | None = None
    """The minutes to learn from, in place of the first week."""
    fixed: bool = False
    """The limits are given, and only the dispersion is learned."""
    longest_rhythm: int = tuning.LONGEST_RHYTHM

    @staticmethod
    def for_f1(settings: AlertSettings) -> "Rule":
        return Rule(settings.threshold, settings.tolerance, True, reference_period(settings))

    @staticmethod
    def for_shares(settings: AlertSettings) -> "Rule":
        return Rule(settings.threshold, settings.drift_tolerance, False, reference_period(settings))

    def worsened(self, rates: Floats, streams: Ints, by: Floats | float) -> Floats:
        """The streams' error rates, made worse by an amount on the scale that people see."""
        if not self.of_f1:
            return rates + by
        of_classes = class_rate(np.maximum(class_f1(rates) - by, 0))
        return np.where(streams == POOL, rates + by, of_classes)
