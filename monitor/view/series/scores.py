"""A model's metrics, baselines, drift and fairness as blocks of samples, a tier at a time."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.arrays import Numbers
from monitor.counts.cells import WHOLE_MODEL
from monitor.metrics import metrics_for
from monitor.metrics.classes import CLASS_F1, CLASSES
from monitor.metrics.fairness import RATE_INTERVAL_SERIES, RATE_SERIES, RATES
from monitor.metrics.layout import spelled_beta
from monitor.metrics.metric import Metric
from monitor.metrics.series import WINDOW, IntervalSeries, Series
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.values import expected_in, present_in, values_of
from monitor.view.compare import Verdict, current_comparisons
from monitor.view.drift import DriftFigures, drift
from monitor.view.fairness import SegmentFairness, fairness
from monitor.view.model import ModelView
from monitor.view.series.catalog import SERIES
from monitor.view.series.samples import LabelValues, RowLabels, SampleBlock, SeriesSample, blocks_of
from monitor.view.series.tiers import LAST_TIERS, OF_WHOLE_MODEL, Tier, TierPlacer


class SeriesColumn(NamedTuple):
    """One metric's values in a series that it may share with others."""

    metric: Metric
    values: Numbers


class ModelSeries:
    """Computes no metric until a tier that has it is asked for."""

    def __init__(self, view: ModelView) -> None:
        self._view, self._windows = view, list(view.state.windows)
        self._all_slices = view.counts_of_all_slices(self._windows)
        self._placer = TierPlacer(view, self._all_slices)
        self._metrics = [metric for metric in metrics_for(self._all_slices) if metric.series]
        self.last_tier = LAST_TIERS[view.task.settings.detail]

    def rough_size(self, tier: Tier) -> int:
        """About how many series the tier has: a few may turn out to be undefined."""
        counts, size = self._all_slices, 0
        for metric in self._metrics:
            if found := self._placer.place(metric, tier):
                expected = expected_in(metric, counts)
                rows = len(found.chosen) if expected is None else int(expected[found.chosen].sum())
                size += 2 * rows if isinstance(metric.series, IntervalSeries) else rows
        return size

    def blocks(self, tier: Tier) -> list[SampleBlock]:
        view, placer = self._view, self._placer
        if tier in OF_WHOLE_MODEL and len(view.slices) > 1:
            placer = self._whole_model
        blocks = self._metric_blocks(placer, tier)
        if tier == Tier.ALWAYS:
            blocks += blocks_of(_verdicts(view))
            blocks += blocks_of(_withheld(view, self._all_slices))
        elif tier == Tier.MODEL:
            samples = [*_baselines(view, [WHOLE_MODEL]), _smallest_drop(view)]
            for window in self._windows:
                samples += _drift(view, window, self._drifts[window])
                for segment in fairness(view, self._all_slices, window):
                    samples += _gaps(segment, window)
                    blocks += _group_rates(segment, window)
            blocks += blocks_of(samples)
        elif tier == Tier.MODEL_CLASSES:
            blocks += _class_baselines(view)
            for window, found in self._drifts.items():
                blocks += blocks_of(_features(view, window, found))
        elif tier == Tier.SEGMENTS:
            # These have no window, so a slice has them once however many windows it is in.
            codes = [code for code in dict.fromkeys(self._all_slices.codes) if code != WHOLE_MODEL]
            blocks += blocks_of(_baselines(view, codes))
        return blocks

    @cached_property
    def _drifts(self) -> dict[str, DriftFigures]:
        return {window: drift(self._view, window) for window in self._windows}

    @cached_property
    def _whole_model(self) -> TierPlacer:
        """A metric is computed for all rows at once, so these rows get counts of their own."""
        counts = self._view.counts({window: [WHOLE_MODEL] for window in self._windows})
        return TierPlacer(self._view, counts)

    def _metric_blocks(self, placer: TierPlacer, tier: Tier) -> list[SampleBlock]:
        counts, blocks = placer.counts, []
        wanted = [metric for metric in self._metrics if placer.place(metric, tier)]
        for series, columns in _columns_by_series(wanted, counts).items():
            # Metrics that share a series differ only in the labels of their columns.
            placed = placer.place(columns[0].metric, tier)
            assert placed is not None
            labels = [_column_labels(series, column.metric, counts) for column in columns]
            table = np.array([column.values for column in columns], np.float64).T
            blocks.append(SampleBlock(series, placed.labels, table[placed.chosen], labels))
        return blocks


def _columns_by_series(
    metrics: list[Metric], counts: SliceCounts
) -> dict[Series, list[SeriesColumn]]:
    columns = defaultdict(list)
    for metric in metrics:
        if (present := present_in(metric, counts)) is not None and not present.any():
            continue
        values = values_of(metric, counts)
        if isinstance(metric.series, IntervalSeries):
            for series, ends in zip(metric.series, values.T, strict=True):
                columns[series].append(SeriesColumn(metric, ends))
        elif metric.series:
            columns[metric.series].append(SeriesColumn(metric, values))
    return columns


def _column_labels(series: Series, metric: Metric, counts: SliceCounts) -> LabelValues:
    of_rows = len(WINDOW) if metric.by is None else len(WINDOW) + 1
    return tuple(
        spelled_beta(counts.task) if label == "beta" else metric.labels[label]
        for label in series.labels[of_rows:]
    )


def _withheld(view: ModelView, counts: SliceCounts) -> Iterator[SeriesSample]:
    for row, reasons in sorted(counts.withheld.items()):
        labels = view.name, *view.slices[counts.codes[row]], counts.spans[row]
        for why in dict.fromkeys(reason.why.value for reason in reasons):
            yield SeriesSample(SERIES["withheld"], (*labels, why), 1)


def _baselines(view: ModelView, codes: list[int]) -> Iterator[SeriesSample]:
    for code, f1 in zip(codes, view.baseline_f1(codes).tolist(), strict=True):
        labels = view.name, *view.slices[code]
        yield SeriesSample(SERIES["baseline_f1"], labels, f1)
        yield SeriesSample(SERIES["detector_state"], (*labels, view.detector_state(code)), 1)


def _verdicts(view: ModelView) -> Iterator[SeriesSample]:
    for comparison in current_comparisons(view):
        labels = view.name, comparison.candidate, comparison.against
        for verdict in Verdict:
            yield SeriesSample(
                SERIES["version_verdict"], (*labels, verdict.value), verdict == comparison.verdict
            )
        if comparison.difference and comparison.interval:
            figures = comparison.difference.value, *comparison.interval
            for suffix, figure in zip(("", "_lower", "_upper"), figures, strict=True):
                yield SeriesSample(SERIES[f"version_difference{suffix}"], labels, figure)


def _smallest_drop(view: ModelView) -> SeriesSample:
    return SeriesSample(SERIES["smallest_detectable_drop"], (view.name,), view.smallest_drop)


def _class_baselines(view: ModelView) -> Iterator[SampleBlock]:
    if (baseline := view.baseline()) is not None:
        rows = [(view.name, *view.slices[WHOLE_MODEL], name) for name in baseline.names(CLASSES)]
        f1 = baseline.column(CLASS_F1)
        yield SampleBlock(SERIES["baseline_class_f1"], RowLabels(lambda: rows), f1)


def _drift(view: ModelView, window: str, found: DriftFigures) -> Iterator[SeriesSample]:
    for reason in found.withheld:
        labels = view.name, *view.slices[WHOLE_MODEL], window, reason.why.value
        yield SeriesSample(SERIES["withheld"], labels, 1)
    for signal, distance in found.distances.items():
        yield SeriesSample(SERIES["drift_distance"], (view.name, window, signal), distance)
    for signal, share in found.ood_shares.items():
        yield SeriesSample(SERIES["ood_share"], (view.name, window, signal), share)
    if window == view.longest_window:
        series = SERIES["baseline_low_confidence_share"]
        yield SeriesSample(series, (view.name,), found.usual_low_confidence)


def _features(view: ModelView, window: str, found: DriftFigures) -> Iterator[SeriesSample]:
    for name, figures in found.features.items():
        yield SeriesSample(
            SERIES["feature_missing_share"], (view.name, name, window), figures.missing_share
        )
        yield SeriesSample(SERIES["feature_drift"], (view.name, name, window), figures.drift)


def _gaps(fair: SegmentFairness, window: str) -> Iterator[SeriesSample]:
    for gap, value in fair.as_decided.gaps.items():
        yield SeriesSample(gap.series, (fair.view.name, fair.segment, window), value)


def _group_rates(fair: SegmentFairness, window: str) -> list[SampleBlock]:
    figures = fair.as_decided
    labels = [(fair.view.name, fair.segment, name, window) for name in figures.names]
    rows, columns = RowLabels(lambda: labels), [(rate.key,) for rate in RATES]
    values = np.array([figures.rates[rate].value for rate in RATES]).T
    lower, upper = np.array([figures.rates[rate].intervals() for rate in RATES]).T
    return [
        SampleBlock(RATE_SERIES, rows, values, columns),
        SampleBlock(RATE_INTERVAL_SERIES.lower, rows, lower, columns),
        SampleBlock(RATE_INTERVAL_SERIES.upper, rows, upper, columns),
    ]
