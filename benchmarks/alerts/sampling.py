"""A fraud model whose flagged cases are all reviewed, with 2% of the rest."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.alerts.generator import DAY, START, WEEK, seeded
from benchmarks.alerts.playback import Playback
from benchmarks.alerts.results import Result, at_most, delay, quantile, share_of
from monitor.alerts.incidents import Kind
from monitor.arrays import Floats
from monitor.events.columns import Events
from monitor.view.report import report

SHARE, RECALL = 0.02, 0.61
SAMPLED: dict[str, Any] = {"label_sampling": {1: 1, 0: SHARE}}
_POSITIVES, _FALSE_ALARMS, _NEGATIVES = 10, 2, 188
"""In a minute, before sampling."""
_KINDS = [{"label": t, "prediction": p} for t, p in ((1, 1), (1, 0), (0, 1), (0, 0))]
_CAUGHT, _MISSED = 0, 1


def draw(rng: np.random.Generator, recalls: Floats, share: float = SHARE) -> tuple[Any, Floats]:
    """Each labeled event's place in `_KINDS`, and its time. `recalls` is by minute."""
    rates = (
        _POSITIVES * recalls,
        _POSITIVES * (1 - recalls) * share,
        _FALSE_ALARMS,
        _NEGATIVES * share,
    )
    counts = rng.poisson(np.column_stack(np.broadcast_arrays(*rates))).ravel()
    minutes, kinds = np.divmod(np.repeat(np.arange(len(counts)), counts), len(_KINDS))
    return kinds, (START + minutes) * 60.0


def played(kinds: Any, times: Floats, model: dict[str, Any] = SAMPLED) -> Playback:
    playback = Playback(model)
    events: Events = playback.decode(_KINDS)[kinds]
    return playback.play(replace(events, time=times))


def covers(minutes: int, run: int) -> dict[str, bool]:
    playback = played(*draw(seeded("sampled interval", minutes, run), np.full(minutes, RECALL)))
    scores = report(playback.pipeline.snapshot())["models"]["default"]["overall"]
    caught = _POSITIVES * RECALL
    truths = {
        "recall": (RECALL, scores["binary"]["recall_interval"]),
        "F1": (2 * caught / (caught + _FALSE_ALARMS + _POSITIVES), scores["headline_interval"]),
    }
    return {name: low <= truth <= high for name, (truth, (low, high)) in truths.items()}


def hours_to_page(recall: float, run: int) -> tuple[float, float]:
    """For f1mon, and for a CUSUM on the same labels that is told both recalls."""
    start = WEEK + DAY
    recalls = np.r_[np.full(start, RECALL), np.full(WEEK, recall)]
    kinds, times = draw(seeded("sampled fall", recall, run), recalls)
    onset = (START + start) * 60
    opened = [own.opened for own in played(kinds, times).incidents(Kind.F1_DROP)]
    before, after = ((1 - own) * SHARE / (own + (1 - own) * SHARE) for own in (RECALL, recall))
    is_used = (kinds <= _MISSED) & (times >= onset)
    steps = np.where(
        kinds[is_used] == _MISSED, math.log(after / before), math.log((1 - after) / (1 - before))
    )
    evidence = steps.cumsum() - np.minimum(np.minimum.accumulate(steps.cumsum()), 0)
    best = times[is_used][evidence > 15].min(initial=np.inf)
    return (min((own for own in opened if own > onset), default=np.inf) - onset) / 3600, (
        best - onset
    ) / 3600


def incidents_when_healthy(run: int, model: dict[str, Any], recall: float = RECALL) -> int:
    """Without `label_sampling`, the same labels are those of a model whose labels are whole."""
    kinds, times = draw(seeded("sampled health", recall, run), np.full(3 * WEEK, recall))
    return len(played(kinds, times, model).incidents())


def sampling(runs: int = 20) -> Iterator[Result]:
    for minutes in (5, 60, DAY):
        found = [covers(minutes, run) for run in range(15 * runs)]
        for name in ("recall", "F1"):
            check = f"{minutes:,} minutes of labels: the interval of {name} covers the truth"
            yield share_of(check, [own[name] for own in found], 0.93)
    for recall in (RECALL, 0.95):
        plain, weighted = (
            sum(incidents_when_healthy(run, model, recall) for run in range(runs))
            for model in ({}, SAMPLED)
        )
        check = f"Recall {recall}, {runs} runs of three weeks: incidents (target: with no weights)"
        yield at_most(check, weighted, plain)
    for recall in (0.45, 0.3):
        ours, best = zip(*(hours_to_page(recall, run) for run in range(runs)), strict=True)
        yield delay(f"Recall falls from {RECALL} to {recall}: hours to page", ours)
        yield delay("  the same for a test that knows both recalls", best)
        yield Result("  the ratio of the medians", f"{quantile(ours) / quantile(best):.1f}")
