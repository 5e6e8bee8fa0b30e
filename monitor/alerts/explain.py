"""What F1 has done since an onset, where the loss lies, and what is to blame."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerts import blame, tuning
from monitor.alerts.blame import Circumstances
from monitor.alerts.comparison import Comparison
from monitor.alerts.context import ModelContext
from monitor.alerts.explanation import (
    ClassLoss,
    Confusion,
    F1Change,
    Growth,
    Level,
    Move,
    OodShift,
    SegmentLoss,
    SegmentShift,
)
from monitor.alerts.streams import POOL, table_streams
from monitor.alerts.tuning import MOSTLY
from monitor.arrays import Floats, Ints
from monitor.counts.cells import MISSED, WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import Slice
from monitor.counts.weights import weighed
from monitor.metrics.scored_part import differs_by_answer
from monitor.names import INSIDE, MISSING, OTHER, OUTSIDE, VERSION
from monitor.scores.classes import ClassTable, defined, ratio
from monitor.scores.estimate import Calibration
from monitor.scores.intervals import wilson
from monitor.tasks.scoring import confidences

_LISTED = 5
# A segment value with fewer labels in the baseline has no usual error rate.
_USUAL_LABELS = 20
# A version is new when its share of the labels has grown this much.
_NEW_VERSION_GROWTH = 5
_NOTABLE_UNANSWERED = 0.02


def explain(comparison: Comparison, known: Circumstances, trigger: int = POOL) -> F1Change:
    """The class of the stream `trigger` is listed, however small its part in the loss."""
    comparison = comparison.without_newcomers()
    before = _level(comparison, comparison.before, comparison.before_counts.total(Measure.LABELED))
    now = _level(comparison, comparison.now, comparison.now_counts.total(Measure.LABELED))
    context = comparison.context
    reweighted = defined(context.headline(comparison.at_baseline_mix()))
    classes = _classes(comparison, trigger) if context.task.has_classes else []
    # The pool would dilute a loss that is mostly one class's.
    is_one_class = classes and classes[0].share_of_loss > 0.6 and classes[0].class_name != OTHER
    stream = context.classes.index(classes[0].class_name) if is_one_class else POOL
    has_fallen = before.f1 is not None and now.f1 is not None and now.f1 < before.f1
    shift = segment_shift(comparison) if has_fallen and comparison.code == WHOLE_MODEL else None
    ood = _ood_shift(comparison.model)
    has_held_inside = has_fallen and ood is not None and ood.inside_held
    new_versions, fallen_versions = _versions(comparison, stream, known.old_versions)
    shifts = blame.shifts(comparison)
    cause = blame.suspect(comparison, before.f1, now.f1, reweighted)
    is_shown = new_versions or known.has_broken_input
    may_be_unmarked = has_fallen and ood and known.misses_new_traffic and not is_shown
    if shift or has_held_inside or (may_be_unmarked and _loss_inside(comparison.model) < MOSTLY):
        cause = "traffic"
    elif cause in ("model", "both") and known.may_be_judge:
        cause = "unknown"
    elif cause in ("model", "both") and not is_shown:
        is_steady = (
            cause == "model" and not ood and blame.is_steady(comparison.model, known, shifts)
        )
        cause = "model" if is_steady else "unknown"
    return F1Change(
        before=before,
        now=now,
        reweighted_f1=reweighted,
        cause=cause,
        segment_shift=shift,
        shifts=shifts,
        ood=ood,
        unserved_share=comparison.unserved_share,
        unanswered=_unanswered(comparison),
        whole_model=comparison.code == WHOLE_MODEL,
        classes=classes,
        segments=_segments(comparison, stream) if comparison.code == WHOLE_MODEL else [],
        confusions=_confusions(comparison.model),
        new_versions=new_versions,
        fallen_versions=fallen_versions,
        may_be_judge=known.may_be_judge and has_fallen,
    )


def estimated_fall(
    context: ModelContext, by: Calibration | None, usual: Counts, traffic: Counts
) -> Move | None:
    """If the scores in `traffic` promise a lower F1 than the usual ones."""
    if by is None or differs_by_answer(context.task, context.classes, traffic):
        return None
    before, now = (
        float(by.f1(confidences(side).ravel().astype(np.float64))) for side in (usual, traffic)
    )
    return Move(before, now) if now < before - context.settings.tolerance else None


def _level(comparison: Comparison, table: ClassTable, n: int) -> Level:
    task, classes = comparison.context.task, comparison.context.classes
    # A new class that is never right, such as an id, is no gap in the baseline's sample.
    known = int((table.present | comparison.before.present | (comparison.now.tp > 0)).sum())
    headline = task.headline(table, classes, known)
    precision, recall = task.headline_parts(table, classes)
    f1, micro_f1 = defined(headline.value), defined(table.pooled().fbeta()[0])
    return Level(f1, headline.interval, micro_f1, defined(precision), defined(recall), n)


def _unanswered(comparison: Comparison) -> Growth | None:
    """The share of labels that were missed for want of an answer, if it has clearly grown."""
    sides = [weighed(counts) for counts in (comparison.before_counts, comparison.now_counts)]
    before, now = (
        float(
            side.by_detail(Measure.UNANSWERED, 2)[MISSED]
            / (side.by_detail(Measure.LABELED, 1)[0] or 1)
        )
        for side in sides
    )
    has_grown = now > max(2 * before, before + _NOTABLE_UNANSWERED)
    return Growth(before, now) if has_grown else None


class SegmentMix(NamedTuple):
    """Each array is by value of one segment."""

    codes: Ints
    shares_before: Floats
    shares_now: Floats
    losses: Floats
    """The errors that its change of share would add, at its usual error rate."""


def loss_by_segment_mix(
    slices: Sequence[Slice], baseline: Counts, recent: Counts, effect: float = 1
) -> Iterator[SegmentMix]:
    errors_before, before = pools_by_slice(baseline, len(slices))
    errors_now, now = pools_by_slice(recent, len(slices))
    if not before[WHOLE_MODEL]:
        return
    # A thin segment's usual rate is uncertain, so its present one counts if that could be it.
    low, high = wilson(errors_before / effect, before / effect)
    usual = np.clip(np.fmax(ratio(errors_now, now), 0), low, high)
    harder = usual - errors_before[WHOLE_MODEL] / before[WHOLE_MODEL]
    harder *= before >= _USUAL_LABELS
    for segment in sorted({name for name, _ in slices} - {"", VERSION}):
        codes = np.flatnonzero([name == segment for name, _ in slices])
        was, share = (side[codes] / max(side[codes].sum(), 1) for side in (before, now))
        yield SegmentMix(codes, was, share, (share - was) * harder[codes] * now[WHOLE_MODEL])


def segment_shift(model: Comparison) -> SegmentShift | None:
    """The segment value whose growth alone, at its usual error rate, accounts for the loss."""
    slices, loss, effect = model.context.slices, model.excess[POOL], model.design_effects[POOL]
    if loss <= tuning.WORSE_Z * math.sqrt(table_streams(model.now)[0][POOL] * effect):
        return None
    for mix in loss_by_segment_mix(slices, model.baseline_by_slice, model.recent, effect):
        if mix.losses.sum() > MOSTLY * loss:
            top = int(mix.losses.argmax())
            was, share = float(mix.shares_before[top]), float(mix.shares_now[top])
            return SegmentShift(was, share, *slices[mix.codes[top]])
    return None


def _ood_shift(model: Comparison) -> OodShift | None:
    """If clearly more of the labels are out of distribution, how the model fares on the rest."""
    context = model.context
    if INSIDE not in context.slices or OUTSIDE not in context.slices:
        return None
    codes = [context.slices.index(side) for side in (INSIDE, OUTSIDE)]
    before, now = (
        side.by_slice(Measure.LABELED, len(context.slices))[codes]
        for side in (model.baseline_by_slice, model.recent)
    )
    was = float(before[1] / max(before.sum(), 1))
    if not wilson(now[1], now.sum(), tuning.WORSE_Z)[0] > was or not now[0]:
        return None
    inside = model.of(codes[0])
    f1_before, f1_now = (defined(context.headline(table)) for table in (inside.before, inside.now))
    has_held = not inside.is_worse()[POOL] and _loss_inside(model) < 1 - MOSTLY
    return OodShift(was, float(now[1] / now.sum()), f1_before, f1_now, has_held)


def _loss_inside(model: Comparison) -> float:
    """The share of the model's loss that is in distribution."""
    inside = model.of(model.context.slices.index(INSIDE))
    return float(inside.excess[POOL] / max(model.excess[POOL], 1))


def pools_by_slice(counts: Counts, size: int) -> tuple[Floats, Floats]:
    """Each slice's errors and trials over all classes."""
    counts = weighed(counts)
    errors = (counts.by_slice(Measure.FP, size) + counts.by_slice(Measure.FN, size)) / 2
    return errors, errors + counts.by_slice(Measure.TP, size)


def _classes(comparison: Comparison, trigger: int) -> list[ClassLoss]:
    before, now, names = comparison.before, comparison.now, comparison.context.classes
    excess = np.maximum(comparison.excess, 0)
    excess[POOL] = 0
    usual = np.maximum(table_streams(now)[0] - comparison.excess, 1)
    is_clear = excess > 2 * np.sqrt(usual * comparison.design_effects)
    is_clear[trigger] = excess[trigger] > 0
    clear = is_clear.nonzero()[0].tolist()
    figures = {
        "f1_before": before.fbeta(),
        "f1_now": now.fbeta(),
        "precision_before": before.precision(),
        "precision_now": now.precision(),
        "recall_before": before.recall(),
        "recall_now": now.recall(),
    }
    return [
        ClassLoss(
            class_name=names[code],
            share_of_loss=float(excess[code] / excess.sum()),
            support=round(now.support[code]),
            **{key: defined(values[code]) for key, values in figures.items()},
        )
        for code in sorted(clear, key=lambda code: (-excess[code], names[code]))[:_LISTED]
    ]


def _segments(model: Comparison, stream: int) -> list[SegmentLoss]:
    context, loss = model.context, float(model.excess[stream])
    labeled = weighed(model.recent).by_slice(Measure.LABELED, len(context.slices))
    found = []
    for part in model.slices_that_stand_out(stream):
        found.append(
            SegmentLoss(
                *context.slices[part.code],
                share_of_loss=min(float(part.excess[stream]) / loss, 1.0),
                share_of_labels=float(labeled[part.code] / labeled[WHOLE_MODEL]),
                f1_before=defined(context.headline(part.before)),
                f1_now=defined(context.headline(part.now)),
            )
        )
    found.sort(key=lambda s: (s.share_of_labels - s.share_of_loss, s.segment))
    return found[:_LISTED]


def _confusions(model: Comparison) -> list[Confusion]:
    names, now = model.context.classes, model.now.confusions
    n_now, n_before = (float(side.support.sum()) for side in (model.now, model.before))
    if now is None or not n_before:
        return []
    usual = np.zeros(len(now.count))
    if (before := model.before.confusions) is not None:
        keys = [side.truth * len(names) + side.predicted for side in (now, before)]
        _, ours, theirs = np.intersect1d(keys[0], keys[1], return_indices=True)
        usual[ours] = before.count[theirs] * n_now / n_before
    growth = now.count - usual
    noise = np.sqrt(np.maximum(usual, 0.5) * model.design_effects[now.truth])
    grown = [
        Confusion(
            names[now.truth[cell]],
            names[now.predicted[cell]],
            round(now.count[cell]),
            float(usual[cell]),
        )
        for cell in (growth > 2 * noise).nonzero()[0].tolist()
    ]
    grown.sort(key=lambda c: (c.expected - c.count, c.truth, c.predicted))
    return grown[:_LISTED]


def _versions(
    comparison: Comparison, stream: int, old: frozenset[int]
) -> tuple[list[str], list[str]]:
    """The new versions that could be to blame; and the versions that fell, if several did."""
    slices = comparison.context.slices
    before, now = (
        counts.by_slice(Measure.LABELED, len(slices))
        for counts in (comparison.baseline_by_slice, comparison.recent)
    )
    if not before[WHOLE_MODEL] or not now[WHOLE_MODEL]:
        return [], []
    new, fallen = [], []
    for code, (segment, version) in enumerate(slices):
        if segment != VERSION or version in (MISSING, OTHER) or not now[code]:
            continue
        part, share = comparison.of(code), now[code] / now[WHOLE_MODEL]
        if part.is_worse()[stream]:
            fallen.append(version)
        is_new = share > _NEW_VERSION_GROWTH * before[code] / before[WHOLE_MODEL]
        is_apart = code == comparison.code or part.stands_out(stream)
        # A file does not say which versions were in production before.
        has_taken_over = share > MOSTLY and not comparison.context.has_baseline_file
        if is_new and code not in old and (is_apart or has_taken_over):
            new.append((version, is_apart))
    if len(fallen) < 2:
        return sorted(version for version, _ in new), []
    return sorted(v for v, is_apart in new if is_apart), sorted(fallen)
