"""A model's windowed figures as samples, sorted by how readily they give way to the cap."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from monitor.counts.cells import WHOLE_MODEL
from monitor.tasks.base import Scores
from monitor.view.fairness import fairness
from monitor.view.model import ModelView
from monitor.view.series.catalog import SERIES, Sample
from monitor.view.snapshot import Span

Labels = tuple[str, ...]
_AVERAGES = ("macro", "micro", "weighted", "binary")
_PARTS = ("precision", "recall", "f1")


class Tier(IntEnum):
    ALWAYS = 0
    MODEL = 1
    MODEL_CLASSES = 2
    SEGMENTS = 3
    SEGMENT_CLASSES = 4


def score_samples(view: ModelView) -> dict[Tier, list[Sample]]:
    tiers: dict[Tier, list[Sample]] = defaultdict(list)
    few_classes = view.known_classes() <= view.snapshot.settings.limits.segment_class_series
    beta = f"{view.task.settings.beta or 1:g}"
    baselines: dict[int, float | None] = {}
    for window, span in view.state.windows.items():
        for code, name in [(WHOLE_MODEL, view.slices[WHOLE_MODEL]), *view.segment_values(span)]:
            whole, slice_labels = code == WHOLE_MODEL, (view.name, *name)
            own = tiers[Tier.MODEL if whole else Tier.SEGMENTS]
            classes = tiers[Tier.MODEL_CLASSES if whole else Tier.SEGMENT_CLASSES]
            if code not in baselines:
                baseline = view.baseline(code, per_class=whole) or {"headline_f1": None}
                baselines[code] = baseline["headline_f1"]
                own.append((SERIES["baseline_f1"], slice_labels, baselines[code]))
                own.append(
                    (SERIES["detector_state"], (*slice_labels, view.detector_state(code)), 1)
                )
                for class_name, usual in baseline.get("classes", {}).items():
                    classes.append(
                        (SERIES["baseline_class_f1"], (*slice_labels, class_name), usual["f1"])
                    )
            scores = view.scores(span, code, per_class=whole or few_classes)
            labels, headline = (*slice_labels, window), scores["headline_f1"]
            tiers[Tier.ALWAYS].append((SERIES["headline_f1"], labels, headline))
            if headline is not None and (usual_f1 := baselines[code]) is not None:
                own.append((SERIES["f1_gap"], labels, usual_f1 - headline))
            own += _slice(scores, labels, beta)
            classes += _classes(scores, labels, beta, intervals=whole)
        tiers[Tier.MODEL] += _drift(view, span, window)
        tiers[Tier.MODEL] += _fairness(view, span, window)
    return tiers


def _bounds(name: str, labels: Labels, interval: list[float] | None) -> Iterator[Sample]:
    if interval:
        yield SERIES[f"{name}_lower"], labels, interval[0]
        yield SERIES[f"{name}_upper"], labels, interval[1]


def _slice(scores: Scores, labels: Labels, beta: str) -> Iterator[Sample]:
    yield from _bounds("headline_f1", labels, scores["headline_interval"])
    yield SERIES["support"], labels, scores["n"]
    for key, value in scores.items():
        if key in _AVERAGES:
            yield from ((SERIES[part], (*labels, key), value[part]) for part in _PARTS)
            yield SERIES["fbeta"], (*labels, key, beta), value.get("fbeta")
        elif key == "claims":
            for part, figure in value.items():
                yield SERIES["claims" if part == "n" else f"claims_{part}"], labels, figure
        elif key == "levels":
            for level, figures in enumerate(value, 1):
                for part in figures.keys() - {"n"}:
                    yield SERIES[f"level_{part}"], (*labels, str(level)), figures[part]
        elif key in ("entities", "relations"):
            yield from ((SERIES[f"knowledge_{p}"], (*labels, key), value[p]) for p in _PARTS)
        elif key == "per_event":
            yield SERIES["per_event_f1"], labels, value["f1"]
        elif key in SERIES and key != "headline_f1":
            yield SERIES[key], labels, value


def _classes(scores: Scores, labels: Labels, beta: str, *, intervals: bool) -> Iterator[Sample]:
    parts = [(SERIES[f"class_{part}"], part) for part in (*_PARTS, "support")]
    for name, figures in scores["classes"].items():
        own = (*labels, name)
        for series, part in parts:
            yield series, own, figures[part]
        if "fbeta" in figures:
            yield SERIES["class_fbeta"], (*own, beta), figures["fbeta"]
        if intervals:
            yield from _bounds("class_f1", own, figures["f1_interval"])


def _drift(view: ModelView, span: Span, window: str) -> Iterator[Sample]:
    drift = view.drift(span)
    for name, key in (("drift_distance", "distance"), ("ood_share", "ood_share")):
        for signal, value in drift[key].items():
            yield SERIES[name], (view.name, window, signal), value
    if window == view.longest_window:
        yield SERIES["baseline_low_confidence_share"], (view.name,), drift["usual_low_confidence"]


def _fairness(view: ModelView, span: Span, window: str) -> Iterator[Sample]:
    for segment, section in fairness(view, span).items():
        for gap in section.keys() & SERIES.keys():
            yield SERIES[gap], (view.name, segment, window), section[gap]
        for value, group in section["groups"].items():
            for rate, interval in group["intervals"].items():
                labels = view.name, segment, value, window, rate
                yield SERIES["group_rate"], labels, group[rate]
                yield from _bounds("group_rate", labels, interval)
