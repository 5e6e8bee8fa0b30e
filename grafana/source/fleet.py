"""Every model at a glance."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.source.incidents import link_models, open_incidents, regions
from grafana.source.layout import page
from grafana.source.panels import COUNT, F1_GAP, SCORE, Column, Panel, figure, graph, listing
from grafana.source.queries import WHOLE, WINDOW, lowest_beside_test, merged, series


def _count(expression: str, by: str, known_by: str = "build_info") -> str:
    """0 while the series `known_by` is scraped and there are none, and nothing when it is not."""
    return f"count(group by ({by}) ({expression})) or 0 * group({series(known_by)})"


def _figures() -> list[Panel]:
    incident = "model, kind, segment, segment_value"
    pages = _count(series("incident", 'kind="f1_drop"'), incident)
    tickets = _count(series("incident", 'kind!="f1_drop"'), incident)
    models, armed = series("model_info"), series("detector_state", WHOLE, 'state="armed"')
    unarmed = f"{series('detector_state', WHOLE)} unless on (model) {armed}"
    return [
        figure(
            "F1 drops",
            "Open incidents of the kind that pages.",
            Column(pages, COUNT, [(None, "green"), (1, "red")]),
        ),
        figure(
            "Tickets",
            "Open incidents of every other kind, such as drift or a recurring dip.",
            Column(tickets, COUNT, [(None, "green"), (1, "orange")]),
        ),
        figure("Models", "Models that have sent events.", Column(_count(models, "model"), COUNT)),
        figure(
            "Models without a baseline",
            "Still learning, too thin to alert, or turned off. `detail: headline` does not tell.",
            Column(_count(unarmed, "model", "detector_state"), COUNT),
        ),
    ]


def dashboard() -> Dashboard:
    def windowed(name: str) -> str:
        return merged(name, "model", WHOLE, WINDOW)

    models = listing(
        "Models, worst first",
        "Headline F1 in the window against the baseline, and the F1 in the baseline file if there "
        "is one. Select a model to open it.",
        {"model": "Model"},
        {
            "F1": Column(windowed("headline_f1")),
            "Test F1": Column(windowed("test_f1")),
            "Baseline": Column(merged("baseline_f1", "model", WHOLE)),
            "Below baseline": Column(windowed("f1_gap"), colors=F1_GAP),
            "Labels": Column(windowed("support"), COUNT),
            "Predictions": Column(windowed("predictions"), COUNT),
        },
        highest_first="Below baseline",
    )
    f1 = graph(
        "Headline F1",
        "The ten lowest models, and their test F1. A gap in a line is a window with no labels.",
        SCORE,
        lowest_beside_test("{{model}}", "model", WHOLE, WINDOW),
    )
    gap = graph(
        "Below baseline",
        "Baseline F1 less the window's. Higher is worse.",
        SCORE,
        {"{{model}}": windowed("f1_gap")},
    )
    lines: list[list[Panel]] = [_figures(), [open_incidents()], [link_models(models)], [f1, gap]]
    made = page("Fleet", "Open incidents, and every model's F1.", ["window"], {"": lines})
    return made.annotation(regions()[0])
