"""How far one model's traffic is from its baseline's, and what that costs in F1."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.source.incidents import open_incidents, regions
from grafana.source.layout import page
from grafana.source.panels import COUNT, SCORE, SHARE, Panel, graph
from grafana.source.queries import MODEL, WHOLE, WINDOW, merged


def distances() -> Panel:
    return graph(
        "Did the traffic change?",
        "The share of traffic that has moved since the baseline (total variation). If F1 falls "
        "while label_mix stays flat, the model got worse at the same classes.",
        SHARE,
        {"{{signal}}": merged("drift_distance", "signal", MODEL, WINDOW)},
    )


def dashboard() -> Dashboard:
    def whole(name: str, by: str = "model") -> str:
        return merged(name, by, MODEL, WHOLE, WINDOW)

    gap = graph(
        "Below baseline",
        "Baseline F1 less the window's: what the drift costs. Higher is worse.",
        SCORE,
        {"Gap": whole("f1_gap")},
    )
    unseen = graph(
        "Unseen classes",
        "The share of labels and of predictions whose class the baseline never saw.",
        SHARE,
        {"{{signal}}": merged("ood_share", "signal", MODEL, WINDOW, 'signal=~"new_.*"')},
    )
    unsure = graph(
        "Low confidence",
        "The share of predictions with a score that was unusually low in the baseline.",
        SHARE,
        {
            "Now": merged("ood_share", "model", MODEL, WINDOW, 'signal="low_confidence"'),
            "Baseline": merged("baseline_low_confidence_share", "model", MODEL),
        },
    )
    support = whole("class_support", "class")
    mix = graph(
        "Mix of true classes",
        "The shares of the ten commonest classes at each moment.",
        SHARE,
        {"{{class}}": f"topk(10, {support}) / scalar(sum({support}) > 0)"},
    )
    volume = graph(
        "Volume",
        "Events in the window. Shares are noisy when there are few.",
        COUNT,
        {"Predictions": whole("predictions"), "Labels": whole("support")},
    )
    sections: dict[str, list[list[Panel]]] = {
        "": [[open_incidents(MODEL)], [distances(), gap]],
        "Out of distribution": [[unseen, unsure]],
        "Traffic": [[mix, volume]],
    }
    made = page("Drift", "Drift and out-of-distribution traffic.", ["model", "window"], sections)
    return made.annotations([*regions(MODEL)])
