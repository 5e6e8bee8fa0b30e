"""A scrape as prometheus-client families, and as the text that they would be written as."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector

from monitor.view.series import Scrape
from monitor.view.series.catalog import LABEL_DELAY

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def families(scrape: Scrape) -> Iterator[Metric]:
    for series, samples in sorted(scrape.samples.items(), key=lambda item: item[0].name):
        kind = CounterMetricFamily if series.type == "counter" else GaugeMetricFamily
        family = kind(series.name, series.help, labels=series.labels)
        for labels, value in samples:
            family.add_metric(labels, value)
        yield family
    if scrape.delays:
        delays = HistogramMetricFamily(
            LABEL_DELAY.name, LABEL_DELAY.help, labels=LABEL_DELAY.labels
        )
        for model, (buckets, total) in scrape.delays.items():
            delays.add_metric([model], buckets, total)
        yield delays


class _Given(Collector):
    def __init__(self, given: Iterable[Metric]) -> None:
        self._given = given

    def collect(self) -> Iterable[Metric]:
        return self._given


def exposition(scrape: Scrape, others: Iterable[Metric] = ()) -> bytes:
    """Plain samples are written here, many times faster than the library writes them."""
    escape = lru_cache(None)(_escape)
    lines: list[str] = []
    for series, samples in sorted(scrape.samples.items(), key=lambda item: item[0].name):
        lines += f"# HELP {series.name} {series.help}\n", f"# TYPE {series.name} {series.type}\n"
        labels = ",".join(f'{label}="%s"' for label in series.labels)
        line = f"{series.name}{{{labels}}} %r\n" if labels else f"{series.name} %r\n"
        lines += [line % (*map(escape, values), value) for values, value in samples]
    rest = [*families(Scrape(delays=scrape.delays)), *others]
    return "".join(lines).encode() + generate_latest(_Given(rest))


def _escape(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
