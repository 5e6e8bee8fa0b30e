"""Falls that are too slow to page, and trouble that must not be learned as normal."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.alerts.generator import DAY, SHARES, WEEK, expected, noisy, seeded, steady, volume
from benchmarks.alerts.model import label_rows, opened_in, subject_of, watched_together
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Incident, Kind
from monitor.arrays import Floats
from monitor.counts.sparse import MinuteCounts


def _labels(rng: Generator, labels: Floats, errors: Floats) -> tuple[MinuteCounts]:
    return (label_rows(expected(labels, errors, SHARES).draw(rng)),)


def _incidents(runs: Iterable[tuple[MinuteCounts]]) -> list[list[Incident]]:
    return [own.incidents() for own in watched_together(subject_of(5), runs, at_once=20)]


def _minutes_to(incidents: list[Incident], begin: int, *kinds: Kind) -> float:
    later = (opened_in(own) + 1 - begin for own in incidents if own.kind in kinds)
    return min((minutes for minutes in later if minutes > 0), default=np.inf)


def decay(runs: int = 20, healthy_days: int = 120) -> Iterator[Result]:
    rng, begins, decaying, healthy = seeded("decay"), [], [], []
    for _ in range(runs):
        begin, minutes = int(rng.integers(28 * DAY, 29 * DAY)), 40 * DAY
        errors = np.vstack([steady(begin, 1, 0.99), steady(minutes - begin, 1, 0.975)])
        # So close to 1, the usual wander is taken in proportion to the error rate.
        errors = errors[:, :, None] * noisy(rng, np.full((minutes, 1), 0.065)) / 0.065
        decaying.append(_labels(rng, volume(rng, minutes, np.array([10.0])), errors))
        begins.append(begin)
    days = [
        _minutes_to(found, begin, Kind.F1_DECAY, Kind.F1_DROP) / DAY
        for found, begin in zip(_incidents(decaying), begins, strict=True)
    ]
    yield delay("0.99 to 0.975: days to a ticket", days, 7, 7)
    for rate in np.geomspace(0.1, 30, runs).tolist():
        minutes = healthy_days * DAY
        errors = noisy(rng, steady(minutes, 1, rng.uniform(0.85, 0.97)), weekly=0.01)
        healthy.append(_labels(rng, volume(rng, minutes, np.array([rate])), errors))
    tickets = sum(map(len, _incidents(healthy)))
    yield at_most(f"{runs} healthy models for {healthy_days} days: incidents", tickets, 1)


def blind(runs: int = 20) -> Iterator[Result]:
    """Accuracy is 0.9 at 20 labels a minute. Trouble on a Wednesday, and then a drop to 0.6."""
    rng, start = seeded("blind"), 2 * DAY + 600
    for name, lasts, extra_labels, error_rate, later in (
        ("25,000 wrong in five minutes, and a drop a week later", 5, 5000, 1.0, WEEK),
        ("Three hours at 0.2, and a drop a week later", 180, 0, 0.8, WEEK),
        ("Three hours at 0.6, and a drop the next day", 180, 0, 0.4, DAY),
        ("Three hours at 0.6, and a drop two weeks later", 180, 0, 0.4, 2 * WEEK),
        ("Four days at 0.6, and a drop a week later", 4 * DAY, 0, 0.4, WEEK),
    ):
        begin, drawn = start + later, []
        for _ in range(runs):
            labels, errors = np.full((begin + DAY, 1), 20.0), np.full((begin + DAY, 1, 1), 0.1)
            labels[start : start + lasts] += extra_labels
            errors[start : start + lasts], errors[begin:] = error_rate, 0.4
            drawn.append(_labels(rng, labels, errors))
        waits = [_minutes_to(found, begin, Kind.F1_DROP) for found in _incidents(drawn)]
        yield share_of(f"{name}: pages within 15 minutes", [wait <= 15 for wait in waits], 0.95)
