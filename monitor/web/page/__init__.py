"""The built-in page: served live, or written by `replay --html` as one file."""

from collections.abc import Mapping
from math import log

from monitor.view.history_counts import Database
from monitor.view.model import ModelView, model_views
from monitor.view.snapshot import Snapshot
from monitor.web.page import fleet, incidents, long_range
from monitor.web.page.links import FileLinks, LiveLinks, asked_slices
from monitor.web.page.model import model_pane
from monitor.web.page.overview import overview_pane
from monitor.web.page.render import PAGE_HEADERS, render, runbook_page
from monitor.web.page.scope import OVERALL, Scope

__all__ = ["PAGE_HEADERS", "live_page", "runbook_page", "standalone_page"]

_ROWS, _MORE_ROWS = 200, 2000
_LIVE_INCIDENTS, _FILE_INCIDENTS = 50, 250
_FILE_PANES = 60


def live_page(snapshot: Snapshot, query: Mapping[str, str], history: Database | None = None) -> str:
    """The fleet or, with `model` in the query, one model or one value of its segments."""
    lengths = snapshot.settings.window_minutes
    window = query.get("window", "")
    if window not in lengths:
        window = min(lengths, key=lambda name: abs(log(lengths[name] / 60)))
    links = LiveLinks(window, query)
    limit = _MORE_ROWS if query.get("rows") == "more" else _ROWS
    context = {"snapshot": snapshot, "links": links, "live": True, "windows": list(lengths)}

    name, is_ranged = query.get("model"), bool(query.keys() & long_range.PARAMETERS)
    if name is not None and name in snapshot.models:
        view = ModelView(snapshot, snapshot.models[name])
        cards = incidents.select([view], _LIVE_INCIDENTS)
        part, *others = asked_slices(query, view.slices)
        if is_ranged and not others:
            pane = long_range.range_pane(view, part, query, history)
            return render(**context, long_range=pane, cards=cards)
        if others or part not in view.slices:
            return render(**context, unknown_slice=(name, [part, *others]), cards=cards)
        scope = Scope.one(view, window, view.slices.index(part))
        return render(**context, models=[model_pane(scope, cards, limit)], cards=cards)

    views = model_views(snapshot)
    cards = incidents.select(views, _LIVE_INCIDENTS, query.get("incident"))
    overview = overview_pane(snapshot, views, fleet.rank(views, window), window, limit)
    return render(
        **context, overview=overview, cards=cards, unknown_model=name, is_ranged=is_ranged
    )


def standalone_page(snapshot: Snapshot) -> str:
    """The fleet and its worst models over everything read, and by window where there is room."""
    views = model_views(snapshot)
    ranked = fleet.rank(views, OVERALL)
    detailed = [row.scope.view for row in ranked[:_FILE_PANES]]
    windows = [OVERALL, *snapshot.settings.windows]
    if len(detailed) * len(windows) > _FILE_PANES:
        windows = [OVERALL]
    cards = incidents.select(views, _FILE_INCIDENTS)
    limit = _MORE_ROWS if len(detailed) == 1 else _ROWS
    return render(
        snapshot=snapshot,
        links=FileLinks([view.name for view in detailed], windows),
        live=False,
        windows=windows,
        cards=cards,
        overview=overview_pane(snapshot, views, ranked, OVERALL, _MORE_ROWS),
        models=[
            model_pane(Scope.one(view, window), cards, limit if window == OVERALL else _ROWS)
            for view in detailed
            for window in windows
        ],
    )
