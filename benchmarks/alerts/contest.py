"""The detector and its peers: false alarms on one healthy fleet, and delays on the same drops."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.alerts import peers
from benchmarks.alerts.drops import ABRUPT, DECAY, RARE, SMALL, dropped, watch_drops
from benchmarks.alerts.fleet import GROUP, SLICES, groups, labels_until, watch_each
from benchmarks.alerts.generator import DAY, WEEK, Sample, simulate
from benchmarks.alerts.results import Result, at_most, figure, quantile
from monitor.arrays import Bools, Floats
from monitor.settings import AlertSettings

OURS, HOUR, CHUNKS, ADWIN = "f1mon", "One-hour threshold", "Sigmas on chunks", "ADWIN"
PEERS: dict[str, Callable[[Sample], Floats]] = {
    "Windowed likelihood ratio": peers.likelihood_ratio,
    "24-hour threshold": peers.day_threshold,
    HOUR: peers.hour_threshold,
    CHUNKS: peers.chunk_sigmas,
    ADWIN: peers.adwin,
}
USUAL = {OURS: AlertSettings().threshold, HOUR: 0.05, CHUNKS: 3.0, ADWIN: 0.5}
RATIOS = {ABRUPT: 0.95, SMALL: 0.95, RARE: 0.95, DECAY: 1.05}
# ADWIN takes one event at a time, so it gets only this many groups of each kind.
_ADWIN_GROUPS = 2


def _scores(sample: Sample, index: int) -> Iterator[tuple[str, Floats]]:
    for name, peer in PEERS.items():
        if name != ADWIN or index < _ADWIN_GROUPS:
            yield name, peer(sample)


def _daily(scores: Floats) -> Floats:
    return np.asarray(scores[WEEK:].reshape(-1, DAY, scores.shape[1]).max(axis=1))


def _alarms_a_month(alarmed: Bools) -> float:
    """Runs of days with an alarm, for each fleet-month."""
    runs = int(alarmed[0].sum() + (alarmed[1:] & ~alarmed[:-1]).sum())
    return runs * SLICES / int(alarmed.shape[1])


def _matched(daily: Floats) -> float:
    """The lowest threshold from which there is at most one false alarm a fleet-month."""
    levels = np.unique(daily)[::-1]
    too_low = (i for i, level in enumerate(levels) if _alarms_a_month(daily > level) > 1)
    return float(levels[next(too_low, len(levels)) - 1])


def fleet(months: float = 10, matched_on: float = 4, runs: int = 200) -> Iterator[Result]:
    pages, parts = 0, defaultdict(list)
    samples = (simulate(*group) for group in groups("healthy", months))
    for index, (sample, run) in enumerate(watch_each(samples)):
        pages += run.page_count
        if index * GROUP < matched_on * SLICES:
            for name, scores in [(OURS, run.evidence), *_scores(sample, index)]:
                parts[name].append(_daily(scores))
    yield at_most(f"Healthy fleet, {months:g} months: pages", pages, 2)

    daily = {name: np.hstack(own) for name, own in parts.items()}
    matched = {name: _matched(days) for name, days in daily.items() if name != ADWIN}
    entries = [*USUAL.items(), *matched.items()]
    medians = _median_delays(entries, runs)
    for index, (name, level) in enumerate(entries):
        how = "as usually set" if index < len(USUAL) else "matched"
        setting = "" if name == ADWIN else f" ({level:.3g})"
        alarms = figure(_alarms_a_month(daily[name] > level))
        yield Result(
            f"{name}, {how}{setting}: false alarms a month; abrupt, small, rare, decay",
            f"{alarms}; " + ", ".join(map(figure, medians[:, index])),
        )
    for (drop, most), (ours, *others) in zip(RATIOS.items(), medians[:, len(USUAL) :], strict=True):
        yield at_most(f"{drop.name}: matched delay over the best peer's", ours / min(others), most)


def _median_delays(entries: list[tuple[str, float]], runs: int) -> Floats:
    """By drop and entry."""
    medians = []
    for drop in RATIOS:
        found: list[list[float]] = [[] for _ in entries]
        for index, (sample, begins, run) in enumerate(watch_drops(dropped(drop, runs))):
            scores = {OURS: run.evidence, **dict(_scores(sample, index))}
            labels = sample.labels
            for (name, level), own in zip(entries, found, strict=True):
                if name in scores:
                    over = [np.flatnonzero(scores[name][:, row] > level) for row in range(GROUP)]
                    own += labels_until(labels, begins, [o.tolist() for o in over]).tolist()
        medians.append([quantile(own) for own in found])
    return np.array(medians)
