"""An incident's explanation, as data for the report."""

import math
from typing import Any

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.narrate import MOSTLY, Explanation
from monitor.alerts.streams import POOL, table_streams
from monitor.arrays import Floats
from monitor.counts.cells import MISSED, WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.weights import weighed
from monitor.names import INSIDE, MISSING, OTHER, OUTSIDE, VERSION
from monitor.scores.classes import ClassTable, defined, ratio
from monitor.scores.intervals import wilson

_LISTED = 5
# A loss of this much at the usual class mix is worth naming, whatever the mix adds to it.
_LARGE_LOSS = 0.2
# A segment value with fewer labels in the baseline has no usual error rate.
_USUAL_LABELS = 20
# A version is new when its share of the labels has grown this much.
_NEW_VERSION_GROWTH = 5
_NOTABLE_UNANSWERED = 0.02


def explain(comparison: Comparison, trigger: int = POOL) -> Explanation:
    """The class of the stream `trigger` is listed, however small its part in the loss."""
    comparison = comparison.without_newcomers()
    before = _level(comparison, comparison.before, comparison.before_counts.total(Measure.LABELED))
    now = _level(comparison, comparison.now, comparison.now_counts.total(Measure.LABELED))
    context = comparison.context
    reweighted = defined(context.task.headline(comparison.at_baseline_mix(), context.classes).value)
    classes = _classes(comparison, trigger) if context.task.has_classes else []
    # The pool would dilute a loss that is mostly one class's.
    is_one_class = classes and classes[0]["share_of_loss"] > 0.6 and classes[0]["class"] != OTHER
    stream = context.classes.index(classes[0]["class"]) if is_one_class else POOL
    has_fallen = None not in (before["f1"], now["f1"]) and now["f1"] < before["f1"]
    shift = segment_shift(comparison) if has_fallen and comparison.code == WHOLE_MODEL else None
    ood = _ood_shift(comparison.model)
    has_held_inside = has_fallen and ood is not None and ood["inside_held"]
    new_versions, fallen_versions = _versions(comparison, stream)
    return {
        "before": before,
        "now": now,
        "reweighted_f1": reweighted,
        "cause": "traffic"
        if shift or has_held_inside
        else _cause(comparison, before["f1"], now["f1"], reweighted),
        "segment_shift": shift,
        "ood": ood,
        "unserved_share": comparison.unserved_share,
        **_unanswered(comparison),
        "whole_model": comparison.code == WHOLE_MODEL,
        "classes": classes,
        "segments": _segments(comparison, stream) if comparison.code == WHOLE_MODEL else [],
        "confusions": _confusions(comparison.model),
        "new_versions": new_versions,
        "fallen_versions": fallen_versions,
    }


def _level(comparison: Comparison, table: ClassTable, n: int) -> dict[str, Any]:
    task, classes = comparison.context.task, comparison.context.classes
    # A new class that is never right, such as an id, is no gap in the baseline's sample.
    known = int((table.present | comparison.before.present | (comparison.now.tp > 0)).sum())
    headline = task.headline(table, classes, known)
    precision, recall = task.headline_parts(table, classes)
    return {
        "f1": defined(headline.value),
        "interval": headline.interval,
        "micro_f1": defined(table.pooled().fbeta()[0]),
        "precision": defined(precision),
        "recall": defined(recall),
        "n": n,
    }


def _unanswered(comparison: Comparison) -> dict[str, Any]:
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
    return {"unanswered": {"share_before": before, "share_now": now}} if has_grown else {}


def _cause(
    comparison: Comparison, before: float | None, now: float | None, reweighted: float | None
) -> str | None:
    """Whether the model or the traffic is to blame. None where the figures cannot tell."""
    labels = comparison.now_counts.total(Measure.LABELED)
    if before is None or now is None or labels < tuning.FEWEST_LABELS:
        return None
    traffic = "traffic" if now < before else None
    model = "model" if comparison.is_worse().any() else None
    if comparison.unserved_share > MOSTLY:
        return traffic
    if not comparison.mix_shifted():
        return model
    if reweighted is None or reweighted >= before - comparison.context.settings.tolerance:
        return traffic
    due_to_mix = (reweighted - now) / (before - now) if now < before else 0
    if due_to_mix > MOSTLY and reweighted > before - _LARGE_LOSS:
        return traffic
    return "both" if model and due_to_mix > 1 - MOSTLY else model


def segment_shift(model: Comparison) -> dict[str, Any] | None:
    """The segment value whose growth alone, at its usual error rate, accounts for the loss."""
    slices, loss = model.context.slices, float(model.excess[POOL])
    errors_before, before = _pools_by_slice(model.baseline_by_slice, len(slices))
    errors_now, now = _pools_by_slice(model.recent, len(slices))
    effect = model.design_effects[POOL]
    noise = math.sqrt(errors_now[WHOLE_MODEL] * effect)
    if loss <= tuning.WORSE_Z * noise or not before[WHOLE_MODEL]:
        return None
    # A thin segment's usual rate is uncertain, so its present one counts if that could be it.
    low, high = wilson(errors_before / effect, before / effect)
    usual = np.clip(np.fmax(ratio(errors_now, now), 0), low, high)
    harder = np.where(before >= _USUAL_LABELS, usual - model.usual_rates[POOL], 0)
    for segment in sorted({name for name, _ in slices} - {"", VERSION}):
        codes = np.flatnonzero([name == segment for name, _ in slices])
        was, share = (side[codes] / max(side[codes].sum(), 1) for side in (before, now))
        gains = (share - was) * harder[codes] * now[WHOLE_MODEL]
        if gains.sum() > MOSTLY * loss:
            top = int(gains.argmax())
            shares = {"share_before": float(was[top]), "share_now": float(share[top])}
            return {"segment": segment, "segment_value": slices[codes[top]][1], **shares}
    return None


def _ood_shift(model: Comparison) -> dict[str, Any] | None:
    """If clearly more of the labels are out of distribution, how the model fares on the rest."""
    context = model.context
    if INSIDE not in context.slices or OUTSIDE not in context.slices:
        return None
    codes = [context.slices.index(own) for own in (INSIDE, OUTSIDE)]
    before, now = (
        own.by_slice(Measure.LABELED, len(context.slices))[codes]
        for own in (model.baseline_by_slice, model.recent)
    )
    was = float(before[1] / max(before.sum(), 1))
    if not wilson(now[1], now.sum(), tuning.WORSE_Z)[0] > was or not now[0]:
        return None
    inside = model.of(codes[0])
    f1s = (context.task.headline(own, context.classes).value for own in (inside.before, inside.now))
    share_of_loss = inside.excess[POOL] / max(model.excess[POOL], 1)
    return {
        "share_before": was,
        "share_now": float(now[1] / now.sum()),
        **dict(zip(("inside_f1_before", "inside_f1_now"), map(defined, f1s), strict=True)),
        "inside_held": bool(not inside.is_worse()[POOL] and share_of_loss < 1 - MOSTLY),
    }


def _pools_by_slice(counts: Counts, size: int) -> tuple[Floats, Floats]:
    """Each slice's errors and trials over all classes."""
    counts = weighed(counts)
    errors = (counts.by_slice(Measure.FP, size) + counts.by_slice(Measure.FN, size)) / 2
    return errors, errors + counts.by_slice(Measure.TP, size)


def _classes(comparison: Comparison, trigger: int) -> list[dict[str, Any]]:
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
        {
            "class": names[code],
            "share_of_loss": float(excess[code] / excess.sum()),
            **{key: defined(values[code]) for key, values in figures.items()},
            "support": round(now.support[code]),
        }
        for code in sorted(clear, key=lambda code: (-excess[code], names[code]))[:_LISTED]
    ]


def _segments(model: Comparison, stream: int) -> list[dict[str, Any]]:
    context, loss = model.context, float(model.excess[stream])
    labeled = weighed(model.recent).by_slice(Measure.LABELED, len(context.slices))
    found: list[dict[str, Any]] = []
    for own in model.slices_that_stand_out(stream):
        segment, value = context.slices[own.code]
        before, now = (context.task.headline(t, context.classes) for t in (own.before, own.now))
        found.append(
            {
                "segment": segment,
                "segment_value": value,
                "share_of_loss": min(float(own.excess[stream]) / loss, 1.0),
                "share_of_labels": float(labeled[own.code] / labeled[WHOLE_MODEL]),
                "f1_before": defined(before.value),
                "f1_now": defined(now.value),
            }
        )
    found.sort(key=lambda s: (s["share_of_labels"] - s["share_of_loss"], s["segment"]))
    return found[:_LISTED]


def _confusions(model: Comparison) -> list[dict[str, Any]]:
    names, now = model.context.classes, model.now.confusions
    n_now, n_before = (float(own.support.sum()) for own in (model.now, model.before))
    if now is None or not n_before:
        return []
    usual = np.zeros(len(now.count))
    if (before := model.before.confusions) is not None:
        keys = [side.truth * len(names) + side.predicted for side in (now, before)]
        _, ours, theirs = np.intersect1d(keys[0], keys[1], return_indices=True)
        usual[ours] = before.count[theirs] * n_now / n_before
    growth = now.count - usual
    noise = np.sqrt(np.maximum(usual, 0.5) * model.design_effects[now.truth])
    grown: list[dict[str, Any]] = [
        {
            "truth": names[now.truth[cell]],
            "predicted": names[now.predicted[cell]],
            "count": round(now.count[cell]),
            "expected": float(usual[cell]),
        }
        for cell in (growth > 2 * noise).nonzero()[0].tolist()
    ]
    grown.sort(key=lambda c: (c["expected"] - c["count"], c["truth"], c["predicted"]))
    return grown[:_LISTED]


def _versions(comparison: Comparison, stream: int) -> tuple[list[str], list[str]]:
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
        own, share = comparison.of(code), now[code] / now[WHOLE_MODEL]
        if own.is_worse()[stream]:
            fallen.append(version)
        is_new = share > _NEW_VERSION_GROWTH * before[code] / before[WHOLE_MODEL]
        is_apart = code == comparison.code or own.stands_out(stream)
        # A file does not say which versions were in production before.
        has_taken_over = share > MOSTLY and not comparison.context.has_baseline_file
        if is_new and (is_apart or has_taken_over):
            new.append((version, is_apart))
    if len(fallen) < 2:
        return sorted(version for version, _ in new), []
    return sorted(v for v, is_apart in new if is_apart), sorted(fallen)
