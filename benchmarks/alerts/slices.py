"""Models with segments, versions and groups: how many incidents open, and what they name."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, Sample, error_for, expected, noisy, seeded, volume
from benchmarks.alerts.model import Watched, label_rows, labels_to, subject_of
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Incident, Kind
from monitor.arrays import Floats
from monitor.counts.tally import WHOLE, Slice
from monitor.names import VERSION

REGIONS = np.array([0.30, 0.20, 0.15, 0.12, 0.10, 0.06, 0.04, 0.03])
DEVICES = np.array([0.6, 0.3, 0.1])
_RATE = np.array([30.0])
_BEGIN, _MINUTES = 2 * DAY, 3 * DAY
_NEW_VERSION = VERSION, "v2"


def _sample(rng: Generator, shares: Floats, dropped: Floats, after: float = 0.75) -> Sample:
    """The cells of one model, which share its rhythms. `dropped` is 1 where F1 is `after`."""
    labels = volume(rng, _MINUTES, _RATE) * shares
    errors = noisy(rng, np.full((_MINUTES, 1), error_for(0.93)))
    extra = np.broadcast_to(dropped, labels.shape) * (error_for(after) - error_for(0.93))
    return expected(labels, errors + extra[:, :, None]).draw(rng)


def _since_begin() -> Floats:
    return (np.arange(_MINUTES) >= _BEGIN).astype(np.float64)[:, None]


def segmented(rng: Generator, regions: Floats, after: float = 0.75) -> tuple[Sample, Watched]:
    """Eight regions by three devices. F1 drops in the regions that are 1."""
    grid = np.arange(len(REGIONS) * len(DEVICES)).reshape(len(REGIONS), -1)
    dropped = _since_begin() * regions.repeat(len(DEVICES))
    names = [("region", f"r{i}") for i in range(len(REGIONS))]
    names += [("device", f"d{i}") for i in range(len(DEVICES))]
    sample = _sample(rng, np.outer(REGIONS, DEVICES).ravel(), dropped, after)
    rows = label_rows(sample, [*grid.tolist(), *grid.T.tolist()])
    return sample, Watched(subject_of(5, names)).take(rows)


def names(incident: Incident, part: Slice) -> bool:
    """Whether it is that slice's incident, or puts the slice first in its explanation."""
    blamed = [
        (s["segment"], s["segment_value"]) for s in incident.explanation.reported()["segments"]
    ]
    return part == incident.slice or blamed[:1] == [part]


def segments(runs: int = 20) -> Iterator[Result]:
    rng = seeded("segments")
    for name, after in (("Abrupt", 0.75), ("Small", 0.86)):
        found = [segmented(rng, np.ones(8), after)[1].incidents() for _ in range(runs)]
        single = [[(i.kind, i.slice) for i in own] == [(Kind.F1_DROP, WHOLE)] for own in found]
        yield share_of(
            f"{name} drop in all of 11 segments: one incident, the model's", single, 0.95
        )
    for region in (0, 4, 7):
        part = "region", f"r{region}"
        found = [segmented(rng, np.eye(8)[region])[1].incidents() for _ in range(runs)]
        where = f"Abrupt drop in a segment with {REGIONS[region]:.0%} of labels"
        named = [bool(own) and names(own[0], part) for own in found]
        yield share_of(f"{where}: the first incident names it", named, 0.95)
        yield share_of(f"{where}: one incident only", [len(own) == 1 for own in found], 0.95)
    yield from _several_slices(runs)


def _several_slices(runs: int) -> Iterator[Result]:
    """Regions by devices as above, and each region has two countries, 70% and 30% of it."""
    rng, shape = seeded("several slices"), (len(REGIONS), 2, len(DEVICES))
    shares = (REGIONS[:, None, None] * np.array([0.7, 0.3])[:, None] * DEVICES).ravel()
    grid = np.arange(len(shares)).reshape(shape)
    members = {("region", f"r{i}"): own for i, own in enumerate(grid)}
    members |= {("country", f"c{i}"): own for i, own in enumerate(grid.reshape(-1, len(DEVICES)))}
    members |= {("device", f"d{i}"): grid[:, :, i] for i in range(len(DEVICES))}
    lists = [own.ravel().tolist() for own in members.values()]

    def pages(*faults: tuple[Slice, int]) -> int:
        dropped = np.zeros((_MINUTES, len(shares)))
        for part, later in faults:
            dropped[_BEGIN + later :, members[part].ravel()] = 1
        watched = Watched(subject_of(5, members)).take(
            label_rows(_sample(rng, shares, dropped), lists)
        )
        return len(watched.incidents(Kind.F1_DROP))

    large, small, device = ("region", "r1"), ("region", "r6"), ("device", "d2")
    for check, faults, wanted in (
        ("A region with 20% of labels, and its two countries: one page", [(large, 0)], 1),
        ("A region with 4% of labels, and its two countries: one page", [(small, 0)], 1),
        ("A region and a device, at once: two pages", [(large, 0), (device, 0)], 2),
        ("Two regions, at once: two pages", [(large, 0), (small, 0)], 2),
        ("A region, and a device six hours later: two pages", [(large, 0), (device, 360)], 2),
        ("A region, and a small one six hours later: two pages", [(large, 0), (small, 360)], 2),
    ):
        yield share_of(check, [pages(*faults) == wanted for _ in range(runs)], 0.9)


def deployed(rng: Generator, share: float, after: float) -> tuple[Sample, Watched]:
    """A second version takes a share of the traffic."""
    shares = np.array([1, 0]) + _since_begin() * np.array([-share, share])
    sample = _sample(rng, shares, np.array([0.0, 1.0]), after)
    subject = subject_of(5, [(VERSION, "v1"), _NEW_VERSION])
    return sample, Watched(subject).take(label_rows(sample, [[0], [1]]))


def versions(runs: int = 40) -> Iterator[Result]:
    rng, delays, single, named, healthy = seeded("versions"), [], [], [], 0
    for _ in range(runs):
        sample, canary = deployed(rng, 0.05, 0.75)
        pages = canary.incidents(Kind.F1_DROP)
        single.append([page.slice for page in pages] == [_NEW_VERSION])
        delays.append(labels_to(pages, sample.labels[:, 1], _BEGIN))
        found = deployed(rng, 1, 0.75)[1].incidents()
        named.append(
            [i.explanation.reported()["new_versions"] for i in found] == [[_NEW_VERSION[1]]]
        )
        healthy += len(deployed(rng, 0.5, 0.93)[1].incidents())
    yield share_of("Bad canary on 5% of traffic: one page, the version's", single, 0.95)
    yield delay("The same: the canary's own labels to page", delays)
    yield share_of("Bad full deploy: one incident, which names the version", named, 0.95)
    yield at_most(f"Healthy deploy: incidents in {runs} runs", healthy, 0)


def grouped(rng: Generator, minutes: int, miss_rate: float) -> tuple[Sample, Watched]:
    """Groups from 90% down to 0.1% of a binary model. The 9% one misses at its own rate."""
    sizes, classes = np.array([0.9, 0.09, 0.009, 0.001]), np.array([0.7, 0.3])
    errors = np.array([[0.1, 0.2], [0.1, miss_rate], [0.1, 0.2], [0.1, 0.2]])
    labels = volume(rng, minutes, np.array([10.0])) * sizes
    sample = expected(labels, errors, classes).draw(rng, classes)
    groups = [("group", f"g{i}") for i in range(len(sizes))]
    subject = subject_of(2, groups, task="binary", fairness=["group"])
    return sample, Watched(subject).take(label_rows(sample, [[0], [1], [2], [3]]))


def fairness(runs: int = 10) -> Iterator[Result]:
    rng, delays = seeded("fairness"), []
    false = sum(len(grouped(rng, 30 * DAY, 0.2)[1].incidents()) for _ in range(runs))
    yield at_most(f"Equal groups of 90% to 0.1%: incidents in {runs} months", false, 0)
    for _ in range(runs):
        sample, watched = grouped(rng, 4 * DAY, 0.4)
        delays.append(labels_to(watched.incidents(Kind.FAIRNESS), sample.labels, 0))
    gap = "A 9% group's miss rate is 0.4 against 0.2"
    yield share_of(f"{gap}: ticket within four days", np.isfinite(delays).tolist(), 0.9)
    yield delay(f"{gap}: labels to ticket", delays)
