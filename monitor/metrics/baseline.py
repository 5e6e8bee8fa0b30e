"""A slice's headline F1 against what it scored while it was learning."""

import numpy as np

from monitor.arrays import Floats, Numbers
from monitor.metrics.headline import HEADLINE_F1
from monitor.metrics.metric import Metric
from monitor.metrics.series import Series
from monitor.metrics.slice_counts import SliceCounts, once
from monitor.metrics.sources import UNCORRECTED_F1
from monitor.metrics.values import values_of
from monitor.metrics.withheld import Figures

BASELINE_F1 = Metric(
    key=None, compute=lambda counts: counts.model.baseline_f1(counts.codes), kind=Figures.NONE
)


def _gap(counts: SliceCounts) -> Numbers:
    # A baseline has a judge's errors, so it is compared with a figure that has them too.
    f1 = UNCORRECTED_F1 if counts.task.settings.label_sources else HEADLINE_F1
    return values_of(BASELINE_F1, counts) - values_of(f1, counts)


@once
def _test_f1(counts: SliceCounts) -> Floats:
    return counts.model.test_f1(counts.codes)


TEST_F1 = Metric(
    key="test_f1",
    compute=_test_f1,
    kind=Figures.NONE,
    slices=lambda counts: ~np.isnan(_test_f1(counts)),
    in_baseline=False,
    series=Series(
        "f1mon_test_f1", "The headline F1 in the baseline file.", section="Incidents and baselines"
    ),
)

METRICS = (
    TEST_F1,
    Metric(
        key=None,
        compute=_gap,
        in_baseline=False,
        series=Series(
            "f1mon_f1_gap",
            "The baseline's headline F1 less the window's, before any correction by audits.",
            section="Incidents and baselines",
        ),
    ),
)
