"""One model: how it does, and in which classes, segments and versions."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import LineStyle
from grafana_foundation_sdk.models.dashboard import FieldColor, FieldColorModeId

from grafana.source.drift import distances
from grafana.source.incidents import of_kind, open_incidents, regions
from grafana.source.layout import page
from grafana.source.panels import (
    COUNT,
    F1_GAP,
    SCORE,
    SECONDS,
    SHARE,
    Column,
    Panel,
    figure,
    graph,
    listing,
    properties,
)
from grafana.source.queries import MODEL, WHOLE, WINDOW, lowest, lowest_beside_test, merged, series

SEGMENTS, VERSIONS = 'segment!~"|version"', 'segment="version"'
BASELINE = merged("baseline_f1", "model", MODEL, WHOLE)


def _whole(name: str, by: str = "model") -> str:
    return merged(name, by, MODEL, WHOLE, WINDOW)


def _figures() -> list[list[Panel]]:
    coverage = merged("label_coverage", "model", MODEL)
    state = f"topk(1, {merged('detector_state', 'state', MODEL, WHOLE)})"
    gap = Column(_whole("f1_gap"), colors=F1_GAP)
    scores: list[Panel] = [
        figure("F1", "Headline F1 in the window.", Column(_whole("headline_f1"))),
        figure("Test F1", "Headline F1 in the baseline file, if any.", Column(_whole("test_f1"))),
        figure("Baseline", "The F1 that the model is held to.", Column(BASELINE)),
        figure("Below baseline", "Baseline F1 less the window's.", gap),
    ]
    evidence: list[Panel] = [
        figure("Labels", "Labeled events in the window.", Column(_whole("support"), COUNT)),
        figure("Label coverage", "Recent predictions with a label.", Column(coverage, SHARE)),
        figure(
            "Unanswered",
            "Labeled events that got no answer.",
            Column(_whole("unanswered_share"), SHARE),
        ),
        figure("Detector", "Only an armed detector sees a drop.", Column(state), label="state"),
    ]
    return [scores, evidence]


def _f1() -> Panel:
    panel = graph(
        "F1 against its baseline",
        "Headline F1 with its 95% interval, and the F1 in the baseline file if there is one. A gap "
        "is a window with no labels.",
        SCORE,
        {
            "F1": _whole("headline_f1"),
            "Baseline": BASELINE,
            "Upper": _whole("headline_f1_upper"),
            "Lower": _whole("headline_f1_lower"),
            "Test F1": _whole("test_f1"),
        },
    )
    blue, gray, purple = (FieldColor(FieldColorModeId.FIXED, c) for c in ("blue", "gray", "purple"))
    edge = {"color": blue, "custom.lineWidth": 0, "custom.showPoints": "never"}
    styles: dict[str, dict[str, object]] = {
        "F1": {"color": blue},
        "Baseline": {"color": gray, "custom.lineStyle": LineStyle("dash", [10, 10])},
        "Upper": {**edge, "custom.fillBelowTo": "Lower", "custom.fillOpacity": 15},
        "Lower": edge,
        "Test F1": {"color": purple, "custom.lineStyle": LineStyle("dot", [0, 10])},
    }
    for name, style in styles.items():
        panel.override_by_name(name, properties(style))
    return panel


def _precision_and_recall() -> Panel:
    headline = f"and on (average) {series('model_info', MODEL)}"
    return graph(
        "Precision and recall",
        "Averaged over classes in the same way as the headline F1.",
        SCORE,
        {name.title(): f"{_whole(name, 'average')} {headline}" for name in ("precision", "recall")},
    )


def _classes() -> list[list[Panel]]:
    f1, baseline = _whole("class_f1", "class"), merged("baseline_class_f1", "class", MODEL, WHOLE)
    # A baseline has a judge's errors, and a corrected F1 would always look better than it.
    corrected = f"{_whole('judge_only')} == 0"
    classes = listing(
        "Classes, worst first",
        "Each class in the window against its own baseline. With a baseline file that is its test "
        "F1, until another level is accepted.",
        {"class": "Class"},
        {
            "F1": Column(f1),
            "Baseline": Column(baseline),
            "Below baseline": Column(
                f"({baseline} - {f1}) unless on () {corrected}", colors=F1_GAP
            ),
            "Precision": Column(_whole("class_precision", "class")),
            "Recall": Column(_whole("class_recall", "class")),
            "Support": Column(_whole("class_support", "class"), COUNT),
        },
        highest_first="Below baseline",
    )
    lines = {"{{class}}": lowest("class_f1", "class", MODEL, WHOLE, WINDOW)}
    return [[classes, graph("F1 by class", "The ten lowest classes.", SCORE, lines).height(9)]]


def _slices(title: str, description: str, matcher: str, labels: dict[str, str]) -> Panel:
    by = ", ".join(labels)
    columns = {
        "F1": Column(merged("headline_f1", by, MODEL, matcher, WINDOW)),
        "Lower": Column(merged("headline_f1_lower", by, MODEL, matcher, WINDOW)),
        "Upper": Column(merged("headline_f1_upper", by, MODEL, matcher, WINDOW)),
        "Test F1": Column(merged("test_f1", by, MODEL, matcher, WINDOW)),
        "Below baseline": Column(merged("f1_gap", by, MODEL, matcher, WINDOW), colors=F1_GAP),
        "Labels": Column(merged("support", by, MODEL, matcher, WINDOW), COUNT),
    }
    return listing(title, description, labels, columns, highest_first="Below baseline")


def _segments() -> list[list[Panel]]:
    segments = _slices(
        "Segments, worst first",
        "Each segment value with its 95% interval, against its own baseline.",
        SEGMENTS,
        {"segment": "Segment", "segment_value": "Segment value"},
    )
    legend, by = "{{segment}}={{segment_value}}", "segment, segment_value"
    lines = lowest_beside_test(legend, by, MODEL, SEGMENTS, WINDOW)
    f1 = graph("F1 by segment", "The ten lowest values, and their test F1.", SCORE, lines)
    return [[segments, f1.height(9)]]


def _versions() -> list[list[Panel]]:
    def by_version(name: str) -> str:
        return merged(name, "segment_value", MODEL, VERSIONS, WINDOW)

    versions = _slices(
        "Versions side by side",
        "Each version with its 95% interval, against the model's baseline.",
        VERSIONS,
        {"segment_value": "Version"},
    )
    f1 = graph(
        "F1 by version",
        "A line that starts below the baseline is a bad deploy. A version with no baseline file "
        "of its own has its model's test F1.",
        SCORE,
        {
            "{{segment_value}}": by_version("headline_f1"),
            "Baseline": BASELINE,
            "{{segment_value}} test": by_version("test_f1"),
        },
    )
    traffic = graph(
        "Traffic by version",
        "Each version's share of the window's predictions.",
        SHARE,
        {"{{segment_value}}": f"{by_version('predictions')} / scalar({_whole('predictions')} > 0)"},
    )
    pair = "candidate, against, verdict"
    holds = f"({merged('version_verdict', pair, MODEL)} == 1)"

    def of_pair(name: str) -> Column:
        figure = merged(name, "candidate, against", MODEL)
        return Column(f"{holds} * on (candidate, against) group_left () {figure}")

    verdicts = listing(
        "Rollout verdict",
        "The candidate's F1 less the other's, over the time when both ran. Promote means no worse "
        "than the model's margin, and roll back means worse by more than it.",
        {"candidate": "Candidate", "against": "Against", "verdict": "Verdict"},
        {
            "Difference": of_pair("version_difference"),
            "At least": of_pair("version_difference_lower"),
            "At most": of_pair("version_difference_upper"),
        },
        highest_first="Difference",
    )
    return [[verdicts.height(4)], [versions.height(6)], [f1, traffic]]


def _life() -> list[list[Panel]]:
    baselines = graph(
        "Baselines",
        "The F1 that the model and its ten lowest segment values are held to. A lasting gain "
        "raises it.",
        SCORE,
        {
            "Model": BASELINE,
            "{{segment}}={{segment_value}}": lowest(
                "baseline_f1", "segment, segment_value", MODEL, SEGMENTS
            ),
        },
    )
    dips = "Hours in which F1 falls again and again. They page only if they get clearly worse."
    weak = "Segment values that are new, and far below the rest of the model."
    return [
        [baselines],
        [of_kind("f1_recurring", "Recurring dips", dips, MODEL)],
        [of_kind("weak_segment", "Weak segments", weak, MODEL)],
    ]


def _labels() -> list[list[Panel]]:
    age = Column(merged("label_age_seconds", "model", MODEL), SECONDS)
    estimate = graph(
        "F1 before the labels arrive",
        "Binary or micro F1 as estimated from the scores, with its interval.",
        SCORE,
        {
            "Estimate": _whole("estimated_f1"),
            "At least": _whole("estimated_f1_lower"),
            "At most": _whole("estimated_f1_upper"),
        },
    )
    audited = graph(
        "F1 with and without audits",
        "A gap in the corrected line is a window with too few audits.",
        SCORE,
        {
            "Corrected": f"{_whole('headline_f1')} and {_whole('judge_only')} == 0",
            "Uncorrected": _whole("uncorrected_f1"),
        },
    )
    agreement = graph(
        "Agreement with the trusted source",
        "Among the labels that it audited in the window.",
        SHARE,
        {"{{source}}": merged("source_agreement", "source", MODEL, WINDOW)},
    )
    worse = "Sources of labels that agree less with the trusted one than they did."
    return [
        [
            figure("Age of labels", "How old their predictions are, if over an hour.", age),
            figure("Audits", "In the window.", Column(_whole("audits"), COUNT)),
        ],
        [estimate, audited, agreement],
        [of_kind("label_quality", "Label quality", worse, MODEL)],
    ]


def dashboard() -> Dashboard:
    sections: dict[str, list[list[Panel]]] = {
        "": [
            *_figures(),
            [open_incidents(MODEL)],
            [_f1(), _precision_and_recall(), distances()],
        ],
        "Classes": _classes(),
        "Segments": _segments(),
        "Versions": _versions(),
        "Baselines and patterns": _life(),
        "Late and judged labels": _labels(),
    }
    made = page("Model", "One model by class, segment and version.", ["model", "window"], sections)
    return made.annotations([*regions(MODEL)])
