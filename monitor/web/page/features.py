"""Input features: a model's table of them, and those that an incident's card names."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.alerts.features.changes import FeatureChange
from monitor.alerts.features.episodes import EMBEDDING
from monitor.alerts.features.record import Problem
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.tuning import FEWEST_LABELS
from monitor.feature_keys import FEATURE_SHIFT
from monitor.view.features import FeatureFigures, events_of, features_of
from monitor.view.model import ModelView
from monitor.view.snapshot import ModelState
from monitor.web.page.formats import percent, rough, score
from monitor.web.page.scope import OVERALL, Scope
from monitor.web.page.tables import Listing

_PAST_TENSE = {"is ": "was ", "has had ": "had ", "has changed ": "changed ", "has ": "had "}


class FeatureRow(NamedTuple):
    """One feature against its usual values."""

    name: str
    figures: FeatureFigures
    is_broken: bool


@dataclass(frozen=True)
class FeatureListing(Listing[FeatureRow]):
    """The features, and the window that their figures are of, with its events."""

    window: str
    events: int


class CardFeature(NamedTuple):
    """A feature that an incident names, when its change was noticed and now."""

    state: str
    then: str
    now: str | None


def features(scope: Scope, limit: int) -> FeatureListing:
    """The broken ones, then by drift. Features are counted by window only."""
    view = scope.view
    window = view.longest_window if scope.window == OVERALL else scope.window
    broken = _broken(view.state)
    found = scope.drift.features
    rows = [FeatureRow(name, figures, name in broken) for name, figures in found.items()]
    # Rounded, so that noise does not reshuffle healthy features at every refresh.
    rows.sort(key=lambda row: (not row.is_broken, -round(row.figures.drift or 0, 2)))
    return FeatureListing(rows[:limit], len(rows), window, events_of(view.state, window))


def card_features(view: ModelView, incident: Incident) -> list[CardFeature]:
    """An open incident's also have the figures of the shortest window with enough events."""
    state, lengths = view.state, view.snapshot.settings.window_minutes
    broken, window = set[str](), None
    if incident.features and incident.resolved is None:
        broken = _broken(state)
        enough = (name for name in lengths if events_of(state, name) >= FEWEST_LABELS)
        window = min(enough, key=lengths.__getitem__, default=None)
    figures, found = features_of(state, window) if window else {}, []
    for change in incident.features:
        standing = "Broken" if change.feature in broken else "Broke"
        now = (
            _figure_of(change.problem, figures[change.feature])
            if change.feature in figures
            else None
        )
        found.append(
            CardFeature(
                "Moved" if change.problem == Problem.MOVED else standing,
                _in_the_past(change),
                now and f"In the last {window}, {now}.",
            )
        )
    return found


def _in_the_past(change: FeatureChange) -> str:
    said = change.text.removeprefix(f"{change.feature} ")
    for present, past in _PAST_TENSE.items():
        if said.startswith(present):
            return f"{change.feature} {past}{said.removeprefix(present)}"
    return change.text


def _figure_of(problem: str, figures: FeatureFigures) -> str | None:
    """The one that best shows whether this problem goes on."""
    if problem == Problem.MISSING:
        return f"it is missing from {percent(figures.missing_share, 0)}"
    if problem in (Problem.SCALE, Problem.MOVED) and figures.median is not None:
        return f"its median is about {rough(figures.median)}"
    return None if figures.drift is None else f"its drift is {score(figures.drift, 2)}"


def _broken(state: ModelState) -> set[str]:
    """A ticket goes on naming a feature that has recovered, so this asks its causes."""
    tickets = (incident for incident in state.open_incidents if incident.kind == Kind.DATA_QUALITY)
    codes = (int(cause.alert.name) for ticket in tickets for cause in ticket.causes)
    names = state.features.names if state.features else {}
    return {"embedding" if code == EMBEDDING else names[code << FEATURE_SHIFT] for code in codes}
