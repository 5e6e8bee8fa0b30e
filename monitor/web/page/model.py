"""Everything that one model's pane shows."""

from dataclasses import dataclass

from monitor.alerts.explanation import TrafficGroup
from monitor.counts.cells import WHOLE_MODEL
from monitor.metrics.classification import MICRO_F1
from monitor.metrics.estimate import ESTIMATED_F1, ESTIMATED_INTERVAL
from monitor.metrics.values import PlainValue
from monitor.names import VERSION
from monitor.view import labels
from monitor.view.compare import VersionComparison, current_comparisons
from monitor.view.model import ModelView
from monitor.view.new_traffic import groups_in
from monitor.view.warnings import model_warnings, warnings
from monitor.web.page import figures, tables
from monitor.web.page.confusion import HeatMap, heat_map
from monitor.web.page.curves import Curve, ThresholdTable, curves, threshold_table
from monitor.web.page.fairness import FairnessPanel, fairness_panels
from monitor.web.page.features import FeatureListing, features
from monitor.web.page.figures import FigurePanel, Figures
from monitor.web.page.incidents import Cards
from monitor.web.page.mistakes import MistakeListing, mistakes
from monitor.web.page.mixups import Mixups, mixups, why_no_confusions, with_confusions
from monitor.web.page.scope import OVERALL, Scope
from monitor.web.page.scores import ScoreTable, score_panels, score_tables
from monitor.web.page.tables import ClassListing, Listing
from monitor.web.page.tiles import Tile, further_tiles, headline_tile
from monitor.web.page.timeline import F1Chart, timeline


@dataclass(frozen=True)
class WholeModelPanels:
    """What the pane has only when it is not narrowed to a segment's value."""

    segments: Listing[Scope]
    versions: Listing[Scope]
    features: FeatureListing
    ood_share: float | None
    ood_sides: list[Scope]
    new_traffic: tuple[TrafficGroup, ...]
    fairness: list[FairnessPanel]
    drift: Figures
    labels: Figures


@dataclass(frozen=True)
class ModelPane:
    """One slice of a model over one span."""

    scope: Scope
    headline: Tile
    tiles: list[Tile]
    estimated_f1: float | None
    estimated_interval: PlainValue
    micro_f1: float | None
    """What the estimate is of, unless the model is binary."""
    label_notes: list[str]
    cards: Cards
    comparisons: list[VersionComparison]
    warnings: list[str]
    chart: F1Chart | None
    classes: ClassListing
    mixups: dict[str, Mixups]
    confusion: HeatMap | None
    why_no_confusion: str | None
    mistakes: MistakeListing | None
    score_tables: list[ScoreTable]
    score_panels: list[FigurePanel]
    curves: list[Curve]
    thresholds: ThresholdTable | None
    whole: WholeModelPanels | None
    limit: int
    """Of the rows of a table, and the names in a list."""


def model_pane(scope: Scope, cards: Cards, limit: int) -> ModelPane:
    touching = cards.of(scope)
    # Everything read is calibrated on its own labels, so if all have one it only repeats F1.
    is_own_truth = scope.window == OVERALL and scope.labeled >= scope.predictions
    table, names = with_confusions(scope), scope.view.classes
    return ModelPane(
        scope=scope,
        headline=headline_tile(scope),
        tiles=further_tiles(scope),
        estimated_f1=None if is_own_truth else scope.scores.value(ESTIMATED_F1),
        micro_f1=scope.scores.value(MICRO_F1),
        estimated_interval=scope.scores.figure(ESTIMATED_INTERVAL),
        label_notes=list(labels.notes(scope.view, scope.window, scope.scores)),
        cards=touching,
        comparisons=_comparisons(scope),
        warnings=_warnings(scope.view),
        chart=timeline(scope),
        classes=tables.classes(scope, limit),
        mixups=mixups(table, names),
        confusion=None if table is None else heat_map(table, names),
        why_no_confusion=why_no_confusions(scope) if table is None else None,
        mistakes=mistakes(scope, [*touching.open, *touching.resolved], limit),
        score_tables=score_tables(scope.scores),
        score_panels=score_panels(scope.scores),
        curves=curves(scope.scores),
        thresholds=threshold_table(scope.scores),
        whole=_whole_model(scope, limit) if scope.code == WHOLE_MODEL else None,
        limit=limit,
    )


def _comparisons(scope: Scope) -> list[VersionComparison]:
    """The whole model has them all, and a version those that it is a side of."""
    segment, value = scope.part
    pairs = current_comparisons(scope.view) if segment in ("", VERSION) else []
    return [pair for pair in pairs if not segment or value in (pair.candidate, pair.against)]


def _whole_model(scope: Scope, limit: int) -> WholeModelPanels:
    view = scope.view
    return WholeModelPanels(
        segments=tables.segments(scope, limit // 2),
        versions=tables.versions(scope),
        features=features(scope, limit),
        ood_share=scope.drift.ood_shares.get("score"),
        ood_sides=tables.ood_sides(scope),
        new_traffic=groups_in(view, scope.window),
        fairness=fairness_panels(scope),
        drift=figures.drift(scope),
        labels=figures.labels(scope),
    )


def _warnings(view: ModelView) -> list[str]:
    """Those about the whole monitor belong to the fleet's pane, unless the model is the fleet."""
    if len(view.snapshot.models) > 1:
        return model_warnings(view)
    return warnings(view.snapshot, [view])
