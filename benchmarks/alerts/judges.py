"""Labels from a judge that errs at random, with a trusted audit of a sample of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.metrics import f1_score

from benchmarks.alerts.generator import DAY, SHARES, seeded
from benchmarks.alerts.labels import Predictions, joined, play
from benchmarks.alerts.life import day_of
from benchmarks.alerts.playback import Playback, baseline_of
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.incidents import Kind, Resolution
from monitor.arrays import Floats
from monitor.track.tracker import Baselines, no_baselines
from monitor.view.report import report

RUNS, _MOST = 20, 0.95
ERROR, AUDITED = 0.078, 0.03
EVEN = [0.5, 0.5]
_CHANGE_ON = 10


def judged(made: Predictions, wrong: Floats | float = 0.1, audited: float = AUDITED) -> Predictions:
    """The judge answers at once. An audit takes an hour on average, and one in five comes first."""
    rng, size = made.rng, len(made)
    is_first = rng.random(size) < 0.2
    made.labeled(np.where(is_first, 1.1, 0.1), made.flipped(wrong), "judge")
    delays = np.where(is_first, 0.1, rng.exponential(60, size))
    return made.labeled(delays, source="human", chosen=rng.random(size) < audited)


def monitor(baselines: Baselines = no_baselines, **alerts: Any) -> Playback:
    model = {"label_sources": ["human", "judge"], "alerts": alerts}
    return joined("7d", model, baselines, fields={"label_source": "source"})


_MODELS = {
    "Binary, a 90% judge, 3% audited": (EVEN, 0.1, AUDITED),
    "Binary, a 97% judge, 1% audited": (EVEN, 0.03, 0.01),
    "One in ten positive, a 90% judge, 3% audited": ([0.9, 0.1], 0.1, AUDITED),
    "Five classes, a 90% judge, 3% audited": (list(SHARES), 0.1, AUDITED),
    "Fifty classes, a 90% judge, 3% audited": ([0.02] * 50, 0.1, AUDITED),
}


def scores() -> Iterator[Result]:
    """Over about 30,000 events, against scikit-learn's F1 on their true labels."""
    for index, (name, (shares, wrong, audited)) in enumerate(_MODELS.items()):
        errors, uncorrected, widths, is_covered = [], [], [], []
        for run in range(5 * RUNS if index == 0 else 2 * RUNS):
            made = Predictions.of(seeded("judged", name, run), 1, 30_000 / DAY, shares).erring(
                ERROR
            )
            playback = play(monitor(enabled=False), judged(made, wrong, audited).events())
            found = report(playback.pipeline.snapshot())["models"]["default"]["overall"]
            truth = f1_score(
                made.truth, made.answers, average="binary" if len(shares) == 2 else "macro"
            )
            low, high = found["headline_interval"]
            errors.append(abs(found["headline_f1"] - truth))
            uncorrected.append(abs(found["uncorrected_f1"] - truth))
            widths.append(high - low)
            is_covered.append(low <= truth <= high)
        means = f"{np.mean(errors):.4f}; {np.mean(uncorrected):.3f}"
        target = ("< 0.012", bool(np.mean(errors) < 0.012)) if index == 0 else ()
        yield Result(f"{name}: mean error of F1; uncorrected", means, *target)
        check = f"{name}: intervals that hold it, {np.mean(widths):.3f} wide"
        yield share_of(check, is_covered, 0.93 if index == 0 else None)


def tested(rng: Generator) -> Baselines:
    made = Predictions.of(rng, 1, 5000 / DAY, EVEN).erring(ERROR)
    rows = zip(made.truth.tolist(), made.answers.tolist(), strict=True)
    return baseline_of([{"label": label, "prediction": answer} for label, answer in rows])


def lived(rng: Generator, error: float = ERROR, wrong: float = 0.1, days: int = 20) -> Playback:
    """With a test set and a floor of 0.88. The model and the judge err so often from day 10."""
    made = Predictions.of(rng, days, 2, EVEN)
    is_after = made.days >= _CHANGE_ON
    judged(made.erring(np.where(is_after, error, ERROR)), np.where(is_after, wrong, 0.1))
    return play(monitor(tested(rng), min_f1=0.88), made.events(days))


def alerts() -> Iterator[Result]:
    runs = [lived(seeded("healthy judge", run)) for run in range(RUNS)]
    check = "Healthy at 0.92, with a test set and a floor of 0.88"
    yield at_most(
        f"{check}: pages in {RUNS} runs", sum(len(run.incidents(Kind.F1_DROP)) for run in runs), 0
    )
    yield Result(
        f"{check}: `label_quality` tickets",
        str(sum(len(run.incidents(Kind.LABEL_QUALITY)) for run in runs)),
    )

    runs = [lived(seeded("worse judge", run), wrong=0.18) for run in range(RUNS)]
    days = [_days_to(Kind.LABEL_QUALITY, run) for run in runs]
    pages = [page for run in runs for page in run.incidents(Kind.F1_DROP)]
    check = "The judge falls to 82%, and the model holds"
    yield share_of(
        f"{check}: a `label_quality` ticket in ten days", np.isfinite(days).tolist(), _MOST
    )
    yield delay(f"{check}: days to it, at 86 audits a day", days)
    causes = [page.explanation.f1 and page.explanation.f1.cause for page in pages]
    yield at_most(
        f"{check}: pages that blame the model",
        sum(cause in ("model", "both") for cause in causes),
        0,
    )
    yield share_of(
        f"{check}: pages that the ticket closed",
        [page.resolution == Resolution.JUDGE for page in pages],
    )

    runs = [lived(seeded("worse model", run), error=0.2, days=14) for run in range(RUNS)]
    check = "The model falls to 0.80, and the judge holds"
    yield delay(f"{check}: hours to page", [24 * _days_to(Kind.F1_DROP, run) for run in runs])
    is_one = [[it.resolved for it in run.incidents()] == [None] for run in runs]
    yield share_of(f"{check}: one incident, still open", is_one, _MOST)


def _days_to(kind: Kind, run: Playback) -> float:
    days = [day_of(incident) - _CHANGE_ON for incident in run.incidents(kind)]
    return days[0] if days and days[0] > 0 else np.inf


def judges() -> Iterator[Result]:
    yield from scores()
    yield from alerts()
