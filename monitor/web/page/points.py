"""A slice's F1 over time, with buckets pooled until each point says something."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import NamedTuple

from monitor.alerts.incidents import Kind
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts
from monitor.counts.windows import Buckets, first_minute
from monitor.metrics.withheld import has_negative_labels
from monitor.scores.intervals import BoundedScore
from monitor.tasks.base import class_table
from monitor.web.page.scope import OVERALL, Scope, touches

_FEWEST_POINTS = 8
_READABLE_INTERVAL = 0.14
# Macro F1 reads low on samples that hold each class only a few times.
_LABELS_PER_CLASS = 5


@dataclass(frozen=True)
class Point:
    """F1 over some minutes."""

    start: float
    end: float
    """Minutes since the epoch."""
    labeled: int
    f1: BoundedScore
    begins_a_fall: bool = False


class PooledBuckets(NamedTuple):
    """The counts of the buckets that make one point."""

    start: int
    end: int
    counts: Counts

    @property
    def labeled(self) -> int:
        return self.counts.total(Measure.LABELED)


def extent(scope: Scope) -> tuple[float, float]:
    """The minutes that the span's labels can lie between."""
    snapshot = scope.view.snapshot
    now = snapshot.now - scope.view.label_lag
    if scope.window != OVERALL:
        return first_minute(snapshot.settings.window_minutes[scope.window], now), now / 60
    first, history = scope.view.state.first_minute, scope.view.state.history[OVERALL]
    last = min(max(history, default=first) + history.width, now / 60)
    return first, max(last, first + 1)


def points(
    scope: Scope, history: Buckets, most: int, first: float, last: float
) -> tuple[int, list[Point]]:
    """How many minutes a point covers, and the points whose F1 is defined."""
    sliced = (
        (start, counts.of_slice(scope.code))
        for start, counts in history.items()
        if start + history.width > first
    )
    buckets = {start: counts for start, counts in sliced if counts.total(Measure.LABELED) > 0}
    if not buckets or scope.f1 is None:
        return history.width, []
    width = _pooled_width(list(buckets), history.width, _affordable(scope, buckets, most))
    # A point that reached across the start of a fall would draw its step as a slope.
    onsets = sorted(_onsets(scope, history.width))
    pools = [
        pool
        for since, until in pairwise([-math.inf, *onsets, math.inf])
        for pool in _pools(buckets, width, since, until)
    ]
    found = [
        Point(
            max(pool.start, first),
            min(pool.end, last),
            pool.labeled,
            _f1(scope, pool.counts),
            pool.start in onsets,
        )
        for pool in pools
        if not has_negative_labels(pool.counts)
    ]
    return width, [point for point in found if not math.isnan(point.f1.value)]


def _f1(scope: Scope, counts: Counts) -> BoundedScore:
    view = scope.view
    known = int(view.known_classes([scope.code])[0])
    return view.task.headline(class_table(counts, len(view.classes)), view.classes, known)


def _onsets(scope: Scope, bucket: int) -> set[int]:
    """The starts of the buckets in which the slice's open F1 drops began."""
    return {
        incident.onset // bucket * bucket
        for incident in scope.view.state.open_incidents
        if incident.kind == Kind.F1_DROP and touches(incident, scope.part)
    }


def _pools(
    buckets: dict[int, Counts], width: int, since: float, until: float
) -> list[PooledBuckets]:
    starts = sorted(start for start in buckets if since <= start < until)
    pools = [
        PooledBuckets(
            int(max(index * width, since)),
            int(min((index + 1) * width, until)),
            Counts.sum(buckets[start] for start in group),
        )
        for index, group in groupby(starts, lambda start: start // width)
    ]
    _absorb_stubs(pools)
    return pools


def _affordable(scope: Scope, buckets: dict[int, Counts], most: int) -> int:
    """Splitting a sample into k parts widens its interval by the root of k."""
    sizes = [counts.total(Measure.LABELED) for counts in buckets.values()]
    parts = (_READABLE_INTERVAL / max(scope.headline.high - scope.headline.low, 1e-6)) ** 2
    parts *= sum(sizes) / max(scope.labeled, 1)
    if scope.view.task.average == "macro":
        parts = min(parts, sum(sizes) / (_LABELS_PER_CLASS * scope.class_count))
    # A few busy buckets do nothing for the rest.
    parts *= min(median(sizes) / fmean(sizes), 1)
    return int(min(max(parts, _FEWEST_POINTS), most))


def _pooled_width(starts: list[int], bucket: int, most: int) -> int:
    factor = 1
    while len({start // (bucket * factor) for start in starts}) > most + 1:
        factor += max(1, factor // 4)
    return bucket * factor


def _absorb_stubs(pools: list[PooledBuckets]) -> None:
    """A pool that was cut short at an edge would swing wildly, so its neighbor takes it."""
    for edge, inner in ((0, 1), (-1, -2)):
        if len(pools) < 3:
            return
        stub, full = pools[edge], pools[inner]
        touches = stub.end == full.start or stub.start == full.end
        if touches and 3 * stub.labeled < full.labeled:
            start, end = min(stub.start, full.start), max(stub.end, full.end)
            pools[inner] = PooledBuckets(start, end, stub.counts + full.counts)
            del pools[edge]
