"""The samples of a scrape, kept as arrays until they are written.

A sample whose value is NaN is undefined: it is not counted, and never written. Within a series,
samples are written in the order in which they were added.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.arrays import Numbers
from monitor.metrics.series import Series

LabelValues = tuple[str, ...]


class SeriesSample(NamedTuple):
    """One sample, for series that are too few to need arrays. None is undefined."""

    series: Series
    labels: LabelValues
    value: float | None


class RowLabels:
    """The first label values of each row of a block. Many blocks share one of these."""

    def __init__(self, make: Callable[[], Sequence[LabelValues]]) -> None:
        self._make = make

    @cached_property
    def values(self) -> Sequence[LabelValues]:
        """Made only once they are written, so rows that give way to the cap cost nothing here."""
        return self._make()


@dataclass(frozen=True)
class SampleBlock:
    """A table of one series' samples. A sample's labels are its row's and then its column's."""

    series: Series
    rows: RowLabels
    values: Numbers
    columns: Sequence[LabelValues] = ((),)

    @cached_property
    def size(self) -> int:
        return self.values.size - int(np.count_nonzero(np.isnan(self.values)))


def blocks_of(samples: Iterable[SeriesSample]) -> list[SampleBlock]:
    by_series: dict[Series, list[SeriesSample]] = defaultdict(list)
    for sample in samples:
        if sample.value is not None:
            by_series[sample.series].append(sample)
    return [_block(series, group) for series, group in by_series.items()]


def _block(series: Series, samples: list[SeriesSample]) -> SampleBlock:
    rows = RowLabels(lambda: [sample.labels for sample in samples])
    return SampleBlock(series, rows, np.array([sample.value for sample in samples], np.float64))


class LabelDelays(NamedTuple):
    """One model's histogram of the time from a prediction to its label."""

    cumulative_buckets: list[tuple[str, int]]
    total_seconds: float


@dataclass
class Scrape:
    """Everything that one answer of `/metrics` holds. `size` is always its number of samples."""

    blocks: dict[Series, list[SampleBlock]] = field(default_factory=dict)
    delays: dict[str, LabelDelays] = field(default_factory=dict)
    """By model."""
    size: int = 0

    def add(self, samples: Iterable[SeriesSample]) -> None:
        self.add_blocks(blocks_of(samples))

    def add_blocks(self, blocks: Iterable[SampleBlock]) -> None:
        for block in blocks:
            if size := block.size:
                self.blocks.setdefault(block.series, []).append(block)
                self.size += size

    def add_delays(self, model: str, delays: LabelDelays) -> None:
        self.delays[model] = delays
        # A histogram also has a sum and a count.
        self.size += len(delays.cumulative_buckets) + 2
