"""The rates of a binary model's groups, and the gaps between them.

These compare the slices of one segment with each other, so they are no `Metric` of a slice. They
are declared and rendered in the same way: a new entry in `RATES` or `GAPS` appears everywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass

from monitor.metrics.metric import NumberFormat
from monitor.metrics.series import WINDOW, Series, interval_of
from monitor.scores.classes import ratio
from monitor.scores.fairness import Groups, HitsAndTrials
from monitor.scores.intervals import BoundedScores, bounded_f1, precision_interval
from monitor.settings import AlertSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupRate:
    """A figure that each group has, with an interval."""

    key: str
    """In the report, and as the `rate` label of the series."""
    compute: Callable[[Groups], BoundedScores]
    page_title: str
    format: NumberFormat = NumberFormat.PERCENT
    text_title: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupGap:
    """A figure of how far apart a segment's groups are."""

    key: str
    compute: Callable[[Groups], float]
    series: Series
    page_title: str
    text_title: str | None = None
    limit: Callable[[AlertSettings], float] | None = None
    """The setting that opens an incident for it."""
    lower_is_worse: bool = False
    """It is a ratio, and not a difference."""
    rates: tuple[str, ...] = ()
    """The keys of the rates that it is the widest gap of."""


def _share(share: Callable[[Groups], HitsAndTrials]) -> Callable[[Groups], BoundedScores]:
    def bounded(groups: Groups) -> BoundedScores:
        return BoundedScores(ratio(*share(groups)), *groups.weighted(share).interval())

    return bounded


def _gap_series(name: str, text: str) -> Series:
    return Series(name, text, ("model", "segment", "window"), "Fairness")


RATE_SERIES = Series(
    "f1mon_group_rate",
    "A group's selection_rate, fpr, fnr, precision or f1.",
    (*WINDOW, "rate"),
    "Fairness",
)
RATE_INTERVAL_SERIES = interval_of(RATE_SERIES)

RATES = (
    GroupRate(
        key="selection_rate",
        compute=_share(Groups.selections),
        page_title="Selection rate",
        text_title="selected",
    ),
    GroupRate(
        key="fpr",
        compute=_share(Groups.false_positives),
        page_title="False positive rate",
        text_title="FPR",
    ),
    GroupRate(
        key="fnr",
        compute=_share(Groups.false_negatives),
        page_title="False negative rate",
        text_title="FNR",
    ),
    GroupRate(
        key="precision",
        compute=lambda groups: BoundedScores(
            groups.positive.precision(), *precision_interval(groups.positive)
        ),
        page_title="Precision",
        text_title="precision",
    ),
    GroupRate(
        key="f1",
        compute=lambda groups: bounded_f1(groups.positive),
        page_title="F1",
        format=NumberFormat.SCORE,
    ),
)

GAPS = (
    GroupGap(
        key="selection_ratio",
        compute=Groups.selection_ratio,
        series=_gap_series(
            "f1mon_selection_ratio", "The lowest group's selection rate over the highest's."
        ),
        page_title="Selection ratio",
        text_title="selection ratio",
        limit=lambda alerts: alerts.min_selection_ratio,
        lower_is_worse=True,
        rates=("selection_rate",),
    ),
    GroupGap(
        key="demographic_parity_difference",
        compute=Groups.demographic_parity_difference,
        series=_gap_series(
            "f1mon_demographic_parity_difference", "The widest gap between groups' selection rates."
        ),
        page_title="Demographic parity gap",
        text_title="demographic parity difference",
        rates=("selection_rate",),
    ),
    GroupGap(
        key="equal_opportunity_difference",
        compute=Groups.equal_opportunity_difference,
        series=_gap_series(
            "f1mon_equal_opportunity_difference",
            "The widest gap between groups' false negative rates.",
        ),
        page_title="Equal opportunity gap",
        rates=("fnr",),
    ),
    GroupGap(
        key="equalized_odds_difference",
        compute=Groups.equalized_odds_difference,
        series=_gap_series(
            "f1mon_equalized_odds_difference", "The widest gap between groups' FPR or FNR."
        ),
        page_title="Equalized odds gap",
        text_title="equalized odds difference",
        limit=lambda alerts: alerts.max_odds_difference,
        rates=("fpr", "fnr"),
    ),
)
