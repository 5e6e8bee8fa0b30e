"""One file for each detector. Where two begin to fire at once, the earlier one here describes."""

from monitor.alerts.detector import Detector
from monitor.alerts.detectors import (
    class_ratios,
    data_quality,
    f1_decay,
    f1_drop,
    fairness,
    floors,
    new_class,
    shares,
)

DETECTORS: list[type[Detector]] = [
    f1_drop.F1Drop,
    f1_decay.F1Decay,
    shares.Shares,
    class_ratios.ClassRatios,
    new_class.NewPredictions,
    floors.Floors,
    new_class.NewLabels,
    fairness.Fairness,
    data_quality.DataQuality,
]
