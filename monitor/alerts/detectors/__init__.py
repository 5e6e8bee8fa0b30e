"""One file for each detector. Where two begin to fire at once, the earlier one here describes."""

from monitor.alerts.detector import Detector
from monitor.alerts.detectors import (
    class_ratios,
    data_quality,
    f1_decay,
    f1_drop,
    f1_recurring,
    fairness,
    floors,
    new_class,
    outages,
    shares,
    weak_segment,
)

DETECTORS: list[type[Detector]] = [
    f1_drop.F1Drop,
    outages.Outages,
    f1_recurring.F1Recurring,
    f1_decay.F1Decay,
    weak_segment.WeakSegment,
    shares.Shares,
    class_ratios.ClassRatios,
    new_class.NewPredictions,
    floors.Floors,
    new_class.NewLabels,
    fairness.Fairness,
    data_quality.DataQuality,
]
