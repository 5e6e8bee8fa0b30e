"""A scrape as prometheus-client families, and as the text that they would be written as."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector

from monitor.metrics.series import Series
from monitor.view.series.catalog import LABEL_DELAY
from monitor.view.series.samples import LabelValues, RowLabels, SampleBlock, Scrape

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def _by_name(scrape: Scrape) -> list[Series]:
    return sorted(scrape.blocks, key=lambda series: series.name)


def _row_by_row(block: SampleBlock) -> list[float]:
    values: list[float] = np.asarray(block.values, np.float64).ravel().tolist()
    return values


def families(scrape: Scrape) -> Iterator[Metric]:
    for series in _by_name(scrape):
        kind = CounterMetricFamily if series.type == "counter" else GaugeMetricFamily
        family = kind(series.name, series.help, labels=series.labels)
        for block in scrape.blocks[series]:
            labels = product(block.rows.values, block.columns)
            for (row, column), value in zip(labels, _row_by_row(block), strict=True):
                if not math.isnan(value):
                    family.add_metric(row + column, value)
        yield family
    if scrape.delays:
        delays = HistogramMetricFamily(
            LABEL_DELAY.name, LABEL_DELAY.help, labels=LABEL_DELAY.labels
        )
        for model, delay in scrape.delays.items():
            delays.add_metric([model], delay.cumulative_buckets, delay.total_seconds)
        yield delays


class _Given(Collector):
    """Families that are already made."""

    def __init__(self, given: Iterable[Metric]) -> None:
        self._given = given

    def collect(self) -> Iterable[Metric]:
        return self._given


def exposition(scrape: Scrape, others: Iterable[Metric] = ()) -> bytes:
    """Plain samples are written here, many times faster than the library writes them."""
    writer, parts = _LineWriter(), []
    for series in _by_name(scrape):
        parts.append(f"# HELP {series.name} {series.help}\n# TYPE {series.name} {series.type}\n")
        parts += map(writer.lines, scrape.blocks[series])
    rest = [*families(Scrape(delays=scrape.delays)), *others]
    return "".join(parts).encode() + generate_latest(_Given(rest))


class _LineWriter:
    """Spells the labels of each row once, however many series the row is in."""

    def __init__(self) -> None:
        self._escape = lru_cache(None)(_escape)
        self._spelled_rows: dict[RowLabels, list[str]] = {}

    def lines(self, block: SampleBlock) -> str:
        name, labels = block.series.name, block.series.labels
        of_rows = len(labels) - len(block.columns[0])
        if block.rows not in self._spelled_rows:
            self._spelled_rows[block.rows] = self._spell(labels[:of_rows], block.rows.values)
        spelled = self._spelled_rows[block.rows]
        if of_rows < len(labels):
            columns = self._spell(labels[of_rows:], block.columns)
            spelled = [f"{row},{column}" for row in spelled for column in columns]
        start, end = (name + "{", "} ") if labels else (name, " ")
        samples = zip(spelled, _row_by_row(block), strict=True)
        return "".join(
            [f"{start}{text}{end}{value!r}\n" for text, value in samples if not math.isnan(value)]
        )

    def _spell(self, labels: Sequence[str], rows: Sequence[LabelValues]) -> list[str]:
        template = ",".join(f'{label}="%s"' for label in labels)
        return [template % tuple(map(self._escape, row)) for row in rows]


def _escape(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
