"""Warnings about what a model's figures and alerts cannot cover."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.tuning import BLIND_DROP
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.weights import MOST_TOTAL, has_weights, squared
from monitor.events.times import iso
from monitor.metrics.score_quality import RANKING_DOUBT
from monitor.metrics.values import SliceScores
from monitor.metrics.withheld import Why
from monitor.names import UNANSWERED, slice_name
from monitor.view.model import OVERALL, ModelView
from monitor.view.sampling import HOW_TO_WEIGH
from monitor.view.warnings.naming import listed

_NARROW_BINS = 32
# One class's coverage is surely this many times another's.
_UNEVEN_COVERAGE = 2.0


def about_coverage(view: ModelView) -> list[str]:
    return [
        *_settings(view),
        *_withheld(view),
        *_labels(view),
        *_sampling(view),
        *_blind_spots(view),
        *_ranking(view),
    ]


def _settings(view: ModelView) -> Iterator[str]:
    settings = view.task.settings
    for window, minute in view.state.partial_windows.items():
        yield f"the {window} window has counts only from {iso(minute * 60)}."
    if settings.fairness and view.task.average != "binary":
        yield "`fairness` needs a binary model. Set `positive` to the class that selects."
    elif absent := set(settings.fairness_segments) - {segment for segment, _ in view.slices}:
        fix = "See `fields.segments`, or --segment."
        yield f"`fairness` names {listed(absent)}, which no event has as a segment. {fix}"
    if absent := set(map(view.task.spell, settings.alerts.min_class_f1)) - set(view.classes):
        yield f"`min_class_f1` names {listed(absent)}, which no event has as a class."
    reference = settings.alerts.reference
    if reference and view.state.first_minute * 60 >= reference.end.timestamp():
        yield "the reference period has no events, so the baseline is learned from later ones."
    elif reference and not view.is_armed(WHOLE_MODEL):
        yield "it opens no incidents until its reference period has ended with enough labels."


def _withheld(view: ModelView) -> Iterator[str]:
    """Each reason once, as the longest span gives it."""
    spans = OVERALL, view.longest_window
    texts: dict[Why, str] = {}
    for _, reasons in sorted(view.counts({span: [WHOLE_MODEL] for span in spans}).withheld.items()):
        for reason in reasons:
            texts.setdefault(reason.why, reason.text)
    for reason in view.withheld.of(OVERALL):
        # A new slice's labels are always immature at first.
        if reason.slices and reason.why not in (*texts, Why.IMMATURE_LABELS):
            names = listed(slice_name(*part) for part in reason.slices)
            texts[reason.why] = f"for {names}, {_continued(reason.text)}"
    yield from map(_continued, texts.values())


def _continued(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _labels(view: ModelView) -> Iterator[str]:
    overall, snapshot = view.state.overall, view.snapshot
    if not view.has_join and not overall.labels.total(Measure.LABELED):
        yield "no event has a label, so it has no F1. See `fields.label`, or `join`."
    assumed = view.assumed_label
    stats = snapshot.join.models.get(view.name) if snapshot.join else None
    if not (assumed and stats):
        return
    predicted = overall.traffic.by_class(Measure.PREDICTED, len(view.classes))
    if stats.assumed and not dict(zip(view.classes, predicted, strict=True)).get(
        view.task.spell(assumed)
    ):
        yield (
            f'join.assume_label gave it the label "{assumed}", which it never predicts. '
            "Set its `assume_labels: false` if that is not meant."
        )


def _sampling(view: ModelView) -> Iterator[str]:
    whole, settings = view.state.overall.of_whole_model(), view.task.settings
    if absent := set(map(view.task.spell, settings.label_sampling)) - {
        "*",
        UNANSWERED,
        *view.classes,
    }:
        yield f"`label_sampling` names {listed(absent)}, which no event has as a class."
    if has_weights(whole.keys):
        # No sum of weights is larger than this, which itself cannot overflow.
        squares = float(squared(whole).values.sum())
        if (squares * whole.total(Measure.LABELED)) ** 0.5 > MOST_TOTAL:
            yield (
                f"its weights may add up to over {MOST_TOTAL:.0e}, past which `overall` can "
                "overflow and be wrong. Use smaller weights, and a new state_dir."
            )
    elif not settings.label_sampling and not view.assumed_label and view.task.single_label:
        yield from _uneven_classes(view)


def _uneven_classes(view: ModelView) -> Iterator[str]:
    """For a bias that is too small in the headline to withhold it."""
    withheld = view.withheld
    found = withheld.sample(OVERALL).by_class(withheld.doubt(OVERALL))
    if found.contrast > _UNEVEN_COVERAGE and not withheld.uneven_labels(OVERALL):
        yield (
            f"{found.described()}, so the recall and F1 of single classes are biased. "
            + HOW_TO_WEIGH
        )


def _blind_spots(view: ModelView) -> Iterator[str]:
    if (drop := view.smallest_drop) is not None and drop > BLIND_DROP:
        seen = "no drop in F1" if drop >= 1 else f"only a drop in F1 of about {drop:.2f} or more"
        sampled = ", or few of them are in the sample" if view.typical_weight > 1 else ""
        yield (
            f"it is armed, but {seen} would page, because its baseline is still thin or its "
            f"errors come in runs{sampled}. A floor, `alerts.min_f1`, does not depend on the "
            "baseline."
        )
    if below := [slice_name(*view.slices[code]) for code in view.far_below_rest]:
        yield (
            f"the baseline F1 of {listed(below)} is far below the rest of the model, so staying "
            "there opens no incident."
        )


def _ranking(view: ModelView) -> Iterator[str]:
    if view.task.average != "binary" or not view.state.overall.labels.total(Measure.SCORES):
        return
    whole = SliceScores(view.counts({OVERALL: [WHOLE_MODEL]}))
    if whole.has(RANKING_DOUBT):
        histograms, advice = whole.counts.histograms, ""
        if np.ptp(histograms.bins) < _NARROW_BINS and not histograms.unsplit.any():
            advice = " Set `score_range` to the lowest and highest score, to spread them out."
        yield (
            "its overall ROC-AUC and average precision may be off by about "
            f"{whole.value(RANKING_DOUBT):.3f}, because scores that share a bin count as ties."
            + advice
        )
