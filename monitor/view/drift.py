"""How far a model's traffic is from its baseline's, where the two are not the same events."""

from dataclasses import dataclass

from monitor.alerts.tuning import FEWEST_LABELS
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.feature_keys import FEATURE_SHIFT
from monitor.fits import FITS, Fit
from monitor.metrics.withheld import Figures, Why, Withheld, has_negative_labels
from monitor.names import INSIDE, OUTSIDE
from monitor.scores.classes import defined, share
from monitor.scores.mix import total_variation
from monitor.tasks import scoring
from monitor.tasks.base import class_table
from monitor.view.features import FeatureFigures, features_of
from monitor.view.model import ModelView
from monitor.view.snapshot import OVERALL, ModelState, Span

_MOST_SHARED = 0.25
IN_BASELINE = Withheld(
    Why.IN_BASELINE,
    "A shift that is left out cannot be measured, because much of this time is in its baseline. A "
    "shorter window or a baseline file gives it.",
    Figures.NONE,
)


@dataclass(frozen=True)
class DriftFigures:
    """By each signal that has a baseline. None is undefined or withheld."""

    distances: dict[str, float | None]
    ood_shares: dict[str, float | None]
    usual_low_confidence: float | None
    features: dict[str, FeatureFigures]
    """They are counted by window only, so `overall` has those of the longest."""
    withheld: list[Withheld]


def drift(view: ModelView, name: str) -> DriftFigures:
    """Of the whole model, over the span of that name."""
    state, learned, span, size = view.state, view.state.learned, view.span(name), len(view.classes)
    distances: dict[str, float | None] = {}
    unusual: dict[str, float | None] = {}
    in_baseline = []
    if (unknown := learned.unknown_predictions) is not None:
        baseline = learned.traffic
        before, now = (each.by_class(Measure.PREDICTED, size) for each in (baseline, span.traffic))
        distances["prediction_mix"] = defined(total_variation(before, now))
        unusual["new_prediction"] = share(int(now[unknown].sum()), int(now.sum()))
        if _was_learned_from(state, span, baseline, Measure.PREDICTIONS):
            in_baseline += ["prediction_mix", "new_prediction"]
    if (unknown := learned.unknown_labels) is not None:
        baseline = learned.labels.counts
        usual, true = (class_table(c, size).support for c in (view.baseline_labels, span.labels))
        distances["label_mix"] = defined(total_variation(usual, true))
        unusual["new_label"] = share(float(true[unknown].sum()), float(true.sum()))
        is_immature = any(
            reason.why == Why.IMMATURE_LABELS and reason.slices is None
            for reason in view.withheld.of(name)
        )
        if is_immature or has_negative_labels(span.label_total.of_whole_model()):
            distances["label_mix"] = unusual["new_label"] = None
        elif _was_learned_from(state, span, baseline, Measure.LABELED):
            in_baseline += ["label_mix", "new_label"]
    usual_low = None
    if (low_bins := learned.low_bins) is not None:
        baseline = learned.traffic
        before, now = (scoring.confidences(each).sum(axis=0) for each in (baseline, span.traffic))
        distances["confidence"] = defined(total_variation(before, now))
        unusual["low_confidence"] = share(float(now @ low_bins), int(now.sum()))
        usual_low = float(before @ low_bins / max(before.sum(), 1))
        if _was_learned_from(state, span, baseline, Measure.CONFIDENCE):
            in_baseline += ["confidence", "low_confidence"]
    if INSIDE in view.slices or OUTSIDE in view.slices:
        counts = span.traffic.by_slice(Measure.PREDICTIONS, len(view.slices))
        inside, out = (
            int(counts[view.slices.index(side)]) if side in view.slices else 0
            for side in (INSIDE, OUTSIDE)
        )
        # A producer may send its flag only when it is true.
        judged = inside + out if INSIDE in view.slices else int(counts[WHOLE_MODEL])
        unusual["score"] = share(out, judged)

    if (fits := span.traffic.by_detail(Measure.EMBEDDINGS, FITS)).any() and learned.has_neighbors:
        measured = int(fits[: Fit.FAR + 1].sum())
        unusual["far_embedding"] = share(int(fits[Fit.FAR]), measured)
        unusual["unusable_embedding"] = share(int(fits.sum()) - measured, int(fits.sum()))

    for signal in in_baseline:
        figures = distances if signal in distances else unusual
        # A class that the baseline lacks is new, however much else the two share.
        if not (signal.startswith("new_") and figures[signal]):
            figures[signal] = None
    window = view.longest_window if name == OVERALL else name
    features, learning = features_of(state, window), _features_learned_from(state, window)
    for feature in learning & features.keys():
        features[feature] = features[feature]._replace(drift=None)
    withheld = [IN_BASELINE] if in_baseline or learning else []
    return DriftFigures(distances, unusual, usual_low, features, withheld)


def _shares_much(baseline: int, inside: int, before: int) -> bool:
    """Whether a shift would not show. The events from `before` the span are learned first."""
    return baseline - before > _MOST_SHARED * max(baseline, inside)


def _was_learned_from(state: ModelState, span: Span, baseline: Counts, events: Measure) -> bool:
    if state.given.counts.total(events) >= FEWEST_LABELS:
        return False
    inside, ever = (each.of_whole_model().total(events) for each in (span, state.mature))
    return _shares_much(baseline.total(events), inside, ever - inside)


def _features_learned_from(state: ModelState, window: str) -> set[str]:
    if (features := state.features) is None:
        return set()
    inside, ever = (
        span.traffic_total.of_whole_model().total(Measure.EVENTS)
        for span in (state.windows[window], state.overall)
    )
    found, start = set(), features.windows[window].first_minute
    for feature, events in state.learned.features.events.items():
        # One from a baseline file has no first minute.
        if first := state.learned.features.since[feature]:
            # A feature may be younger than its model, whose events are taken to be spread evenly.
            part = (start - first) / max(start - state.first_minute, 1)
            if _shares_much(events, inside, round((ever - inside) * min(max(part, 0), 1))):
                found.add(features.names[feature << FEATURE_SHIFT])
    return found
