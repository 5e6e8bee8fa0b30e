"""Every other kind of evaluation. Each panel shows the models that it applies to."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.source.incidents import link_models, regions
from grafana.source.layout import page
from grafana.source.panels import SCORE, SHARE, Column, Panel, Unit, graph, listing
from grafana.source.queries import MODELS, WHOLE, WINDOW, merged, series


def _graph(title: str, description: str, *names: str, unit: Unit = SHARE, by: str = "") -> Panel:
    """A line for each model, series in `names`, and value of the label `by`."""
    lines = {}
    for name in names:
        what = name.removeprefix("claims_").replace("_", " ") if len(names) > 1 else ""
        legend = " ".join(filter(None, ("{{model}}", by and f"{by} {{{{{by}}}}}", what)))
        lines[legend] = merged(name, f"model, {by}" if by else "model", MODELS, WHOLE, WINDOW)
    return graph(title, description, unit, lines)


def _score(title: str, description: str, *names: str, by: str = "") -> Panel:
    return _graph(title, description, *names, unit=SCORE, by=by)


def _scores() -> list[list[Panel]]:
    estimate = merged("estimated_f1", "model", MODELS, WHOLE, WINDOW)
    binary, micro = (
        merged("f1", "model", MODELS, WHOLE, WINDOW, f'average="{average}"')
        for average in ("binary", "micro")
    )
    estimated = graph(
        "F1 before the labels arrive",
        "An estimate from the scores and its interval, beside the real binary or micro F1. It "
        "sees concept drift only once labels have shown it, so a steady estimate does not show "
        "that F1 has held.",
        SCORE,
        {
            "{{model}} estimate": estimate,
            "{{model}} at least": merged("estimated_f1_lower", "model", MODELS, WHOLE, WINDOW),
            "{{model}} at most": merged("estimated_f1_upper", "model", MODELS, WHOLE, WINDOW),
            "{{model}} real": f"({binary} or {micro}) and {estimate}",
        },
    )
    fbeta = merged("fbeta", "model, beta, average", MODELS, WHOLE, WINDOW)
    weighted = graph(
        "F-beta",
        "For models with `beta` set, averaged like the headline.",
        SCORE,
        {"{{model}} F{{beta}}": f"{fbeta} and on (model, average) {series('model_info')}"},
    )
    return [
        [
            _score("Ranking", "Whatever the threshold.", "roc_auc", "average_precision"),
            _score("Calibration", "Lower is better.", "calibration_error", "brier", "log_loss"),
            estimated,
        ],
        [
            _score("Best threshold", "And the F-beta at it.", "best_threshold", "best_fbeta"),
            weighted,
            _score("MCC", "The Matthews correlation: 0 is chance, 1 is perfect.", "mcc"),
        ],
    ]


def _fairness() -> list[list[Panel]]:
    def by_segment(name: str) -> str:
        return merged(name, "model, segment", MODELS, WINDOW)

    def by_group(rate: str, unit: Unit = SHARE) -> Column:
        by = "model, segment, segment_value"
        return Column(merged("group_rate", by, MODELS, WINDOW, f'rate="{rate}"'), unit)

    ratio = graph(
        "Selection ratio",
        "The lowest group's selection rate over the highest's. The four-fifths rule asks for 0.8. "
        "Groups under min_group_size are left out, so a short window may have no line.",
        SCORE,
        {"{{model}} {{segment}}": by_segment("selection_ratio")},
    )
    gaps = graph(
        "Gaps between groups",
        "The widest gap in selection rate (parity), and in FPR or FNR (odds).",
        SHARE,
        {
            "{{model}} {{segment}} parity": by_segment("demographic_parity_difference"),
            "{{model}} {{segment}} odds": by_segment("equalized_odds_difference"),
        },
    )
    groups = listing(
        "Groups",
        "Each group's rates in the window, for the segments listed under `fairness`.",
        {"model": "Model", "segment": "Segment", "segment_value": "Group"},
        {
            "Selection rate": by_group("selection_rate"),
            "FPR": by_group("fpr"),
            "FNR": by_group("fnr"),
            "Precision": by_group("precision", SCORE),
            "F1": by_group("f1", SCORE),
        },
        highest_first="Selection rate",
    )
    return [[ratio, gaps], [link_models(groups)]]


def dashboard() -> Dashboard:
    lists = [
        _graph("Exact match", "Events whose two lists were equal.", "exact_match"),
        _score("F1 per event", "The mean of each event's own F1.", "per_event_f1"),
        _graph("Hamming loss", "Wrong decisions over events and classes.", "hamming_loss"),
    ]
    facts = [
        _score(f"Knowledge {word}", "Of triples' entities and relations.", name, by="level")
        for word in ("F1", "precision", "recall")
        for name in [f"knowledge_{word.lower()}"]
    ]
    levels = [
        _graph("Strict accuracy", "Events that were right at every level.", "strict_accuracy"),
        _graph("Accuracy by level", "Each level on its own.", "level_accuracy", by="level"),
        _graph(
            "Conditional accuracy",
            "Among events that were right at the levels above.",
            "level_conditional_accuracy",
            by="level",
        ),
        _score("F1 by level", "Macro F1 at each level.", "level_f1", by="level"),
    ]
    wrong = "claims_hallucination_rate", "claims_contradiction_rate", "claims_critical_error_rate"
    claims = [
        _graph(
            "Supported claims",
            "Over all claims, and as a mean over answers (FActScore).",
            "claims_supported",
            "claims_supported_per_answer",
        ),
        _graph("Unsupported claims", "Not entailed; contradicted; critical.", *wrong),
        _graph(
            "Citations",
            "Citations that support their claim, and claims that have one.",
            "claims_citation_precision",
            "claims_citation_recall",
        ),
    ]
    repeats = [
        _graph("Consistency", "Right runs among all runs of repeated items.", "consistency"),
        _graph("Agreement", "Pairs of runs of one item with the same answer.", "agreement"),
        _graph("First runs", "Accuracy over each item's first run.", "first_run_accuracy"),
    ]
    sections = {
        "Scores": _scores(),
        "Fairness": _fairness(),
        "Multi-label and sets": [lists, facts],
        "Hierarchies": [levels],
        "Claims": [claims],
        "Repeated runs": [repeats],
    }
    about = "Score metrics, fairness, lists, facts, hierarchies, claims and consistency."
    return page("Evaluations", about, ["models", "window"], sections).annotation(regions(MODELS)[0])
