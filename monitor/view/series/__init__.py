"""A snapshot as Prometheus series."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from monitor.join.stats import DELAY_BOUNDS
from monitor.view.model import model_views
from monitor.view.series.catalog import SERIES, Sample, Series
from monitor.view.series.health import join_samples, model_health_samples, process_samples
from monitor.view.series.scores import Tier, score_samples
from monitor.view.snapshot import Snapshot


@dataclass
class Scrape:
    samples: dict[Series, list[tuple[tuple[str, ...], float]]] = field(default_factory=dict)
    delays: dict[str, tuple[list[tuple[str, int]], float]] = field(default_factory=dict)
    """By model: the label delay's cumulative buckets, and its sum."""
    size: int = 0

    def add(self, samples: Iterable[Sample]) -> None:
        for series, labels, value in samples:
            if value is not None:
                self.samples.setdefault(series, []).append((labels, float(value)))
                self.size += 1


def scrape(snapshot: Snapshot) -> Scrape:
    result, views = Scrape(), model_views(snapshot)
    result.add(process_samples(snapshot.health, snapshot.outcomes, snapshot.rejects))
    result.add(join_samples(snapshot))
    bounds = [*(f"{bound:.1f}" for bound in DELAY_BOUNDS), "+Inf"]
    for view in views:
        result.add(model_health_samples(view))
        if stats := snapshot.join and snapshot.join.models.get(view.name):
            buckets = list(zip(bounds, accumulate(stats.delays), strict=True))
            result.delays[view.name] = buckets, stats.delay_sum
            result.size += len(buckets) + 2
    models = [] if snapshot.health.catching_up else [score_samples(view) for view in views]
    dropped = 0
    for tier in Tier:
        # A model's tier goes whole, so that no panel shows some classes and silently not others.
        full = dropped > 0
        for tiers in models:
            size = sum(value is not None for _, _, value in tiers[tier])
            fits = result.size + size < snapshot.settings.limits.series
            if tier == Tier.ALWAYS or (fits and not full):
                result.add(tiers[tier])
            else:
                dropped += size
    result.add([(SERIES["series_dropped"], (), dropped)])
    return result
