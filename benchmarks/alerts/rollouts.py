"""A canary beside the version that it would replace, with a verdict asked for every minute.

A version knows the truth of some share of events, and guesses the rest as the classes are mixed.
So each class's F1 is known exactly. Paired versions find four in five events equally hard. Their
duels are counted here as the join would count them, because a join would take hours longer.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.alerts.generator import START, seeded
from benchmarks.alerts.playback import Playback
from benchmarks.alerts.results import Result, figure, quantile
from monitor.arrays import Floats, Ints
from monitor.counts.tally import Tally
from monitor.events.columns import Duel, Events
from monitor.names import DEFAULT_MODEL
from monitor.tasks.versions import duel_tally
from monitor.view.compare import Verdict, VersionComparison
from monitor.view.model import ModelView

MARGIN, SKILL, ALIKE = 0.02, 0.8, 0.8
_VERSIONS = ("new", "old")
_MOST_MINUTES = 400
_Z_SUM = 1.96 + 0.84
"""Of a test that errs 2.5% of the time, and has a power of 80%."""


@dataclass(frozen=True)
class Shape:
    name: str
    mix: Floats
    per_minute: int
    """Each version's labels."""

    @property
    def is_binary(self) -> bool:
        return len(self.mix) == 2

    def skill(self, worse_by: float) -> float:
        guessed = self.mix[1] if self.is_binary else self.mix.mean()
        return float(SKILL - worse_by / (1 - guessed))

    def f1(self, labels: Ints, predictions: Ints) -> float:
        size = len(self.mix)
        hits = np.bincount(labels[labels == predictions], minlength=size)
        both = np.bincount(labels, minlength=size) + np.bincount(predictions, minlength=size)
        scores = 2 * hits / np.maximum(both, 1)
        return float(scores[1] if self.is_binary else scores.mean())

    @cached_property
    def kinds(self) -> Events:
        """One event for each version, label and prediction."""
        classes = range(len(self.mix))
        every = product(_VERSIONS, classes, classes)
        return Playback({}).decode(
            [{"version": v, "label": t, "prediction": p} for v, t, p in every]
        )


def _long_tailed(classes: int) -> Floats:
    weights = 1 / np.arange(1, classes + 1)
    return np.asarray(weights / weights.sum())


SHAPES = [
    Shape("2 classes", np.array([0.5, 0.5]), 100),
    Shape("10 classes", _long_tailed(10), 250),
    Shape("150 classes", _long_tailed(150), 1000),
    Shape("1% positives", np.array([0.99, 0.01]), 10_000),
]


class Canary(NamedTuple):
    shape: Shape
    worse_by: float
    is_paired: bool

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Ints, Ints]:
        """Labels and predictions, with a row for the new version and one for the old."""
        mix = self.shape.mix
        labels, guesses = rng.choice(len(mix), (2, 2, size), p=mix)
        hardness = rng.random((2, size))
        if self.is_paired:
            labels[0], is_alike = labels[1], rng.random(size) < ALIKE
            for own in (guesses, hardness):
                own[0, is_alike] = own[1, is_alike]
        skills = np.array([[self.shape.skill(self.worse_by)], [SKILL]])
        return labels, np.where(hardness < skills, labels, guesses)

    def verdicts(self, run: int) -> Iterator[Verdict]:
        shape, size = self.shape, len(self.shape.mix)
        rng = seeded("rollout", shape.name, self.worse_by, self.is_paired, run)
        playback = Playback({"alerts": {"enabled": False}}, windows=["5m"])
        for minute in range(START, START + _MOST_MINUTES):
            labels, predictions = self.draw(rng, shape.per_minute)
            if self.is_paired:
                playback.pipeline.aggregator.add_tally(
                    _duels(playback, minute, labels, predictions)
                )
            events = shape.kinds[((np.c_[[0, 1]] * size + labels) * size + predictions).ravel()]
            playback.play(replace(events, time=np.full(len(events), minute * 60.0)))
            playback.times = playback.times[-1:]
            snapshot = playback.pipeline.snapshot()
            view = ModelView(snapshot, snapshot.models[DEFAULT_MODEL])
            yield VersionComparison(view, *_VERSIONS, MARGIN).verdict

    def first_verdict(self, run: int) -> tuple[Verdict, float]:
        """With the new version's labels until then."""
        for minutes, verdict in enumerate(self.verdicts(run), 1):
            if verdict != Verdict.UNDECIDED:
                return verdict, minutes * self.shape.per_minute
        return Verdict.UNDECIDED, np.inf

    def fixed_size(self) -> float:
        """The labels of a test that is made once, at a size chosen for the true difference."""
        rng, size = seeded("rollout's noise", self.shape.name), 20 * self.shape.per_minute
        gaps = []
        for _ in range(100):
            new, old = map(self.shape.f1, *self.draw(rng, size))
            gaps.append(new - old)
        return float(size * np.var(gaps) * (_Z_SUM / (self.worse_by - MARGIN)) ** 2)


def _duels(playback: Playback, minute: int, labels: Ints, predictions: Ints) -> Tally:
    duels: Counter[Duel] = Counter()
    rows = zip(labels[0].tolist(), *predictions.tolist(), strict=True)
    for (label, new, old), times in Counter(rows).items():
        duels[Duel(minute, _VERSIONS, (str(new), str(old)), str(label))] = times
    task = playback.pipeline.tracker.tasks[DEFAULT_MODEL]
    return Tally({DEFAULT_MODEL: duel_tally(task, duels)})


def rollouts(runs: int = 100) -> Iterator[Result]:
    cases = [("identical", 0, Verdict.ROLL_BACK), ("0.05 worse", 0.05, Verdict.PROMOTE)]
    for shape, is_paired, (kind, worse_by, wrong) in product(SHAPES, (False, True), cases):
        canary = Canary(shape, worse_by, is_paired)
        verdicts, labels = zip(*map(canary.first_verdict, range(runs)), strict=True)
        name = f"{shape.name}, {'paired' if is_paired else 'unpaired'}, {kind}"
        errors = verdicts.count(wrong)
        yield Result(f"{name}: {wrong}", f"{errors} of {runs}", "≤ 2%", errors <= 0.02 * runs)
        sizes = quantile(labels), quantile(labels, 0.8), canary.fixed_size()
        check = "  labels: median / 80th percentile / a fixed-size test"
        yield Result(check, " / ".join(map(figure, sizes)))
