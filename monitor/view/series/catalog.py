"""Every series: its name, type, labels and meaning. `docs/series.md` is made from this."""

from dataclasses import dataclass
from typing import Literal

SLICE = ("model", "segment", "segment_value")
WINDOW = (*SLICE, "window")


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    labels: tuple[str, ...]
    help: str
    type: Literal["gauge", "counter", "histogram"] = "gauge"


Sample = tuple[Series, tuple[str, ...], float | None]
"""A value of None is undefined, and is not exported."""
CATALOG: dict[str, list[Series]] = {}
"""By section of the reference."""


def _section(title: str, labels: tuple[str, ...], **helps: str) -> dict[str, Series]:
    made = {
        name: Series(
            f"f1mon_{name}", labels, text, "counter" if name.endswith("_total") else "gauge"
        )
        for name, text in helps.items()
    }
    CATALOG.setdefault(title, []).extend(made.values())
    return made


def _bounds(name: str) -> dict[str, str]:
    return {
        f"{name}_{end}": f"The {end} end of the 95% interval of f1mon_{name}."
        for end in ("lower", "upper")
    }


SERIES = (
    _section(
        "Scores",
        WINDOW,
        headline_f1="The positive class's F1 if binary, micro F1 for sets and claims, else macro.",
        **_bounds("headline_f1"),
        accuracy="The share of labeled events that were right.",
        balanced_accuracy="The mean recall of the classes that occur as a label.",
        mcc="The Matthews correlation coefficient.",
        support="Labeled events in the window.",
        predictions="Predictions in the window, labeled or not.",
    )
    | _section(
        "Scores",
        (*WINDOW, "average"),
        f1="F1, averaged over classes.",
        precision="Precision, averaged over classes.",
        recall="Recall, averaged over classes.",
    )
    | _section("Scores", (*WINDOW, "average", "beta"), fbeta="F-beta, averaged over classes.")
    | _section(
        "Scores",
        (*WINDOW, "class"),
        class_f1="One class's F1.",
        **_bounds("class_f1"),
        class_precision="One class's precision.",
        class_recall="One class's recall.",
        class_support="How often the class was the truth in the window.",
    )
    | _section("Scores", (*WINDOW, "class", "beta"), class_fbeta="One class's F-beta.")
    | _section(
        "Scores",
        ("model", "task", "average"),
        model_info="Always 1. The model's task, and the average that is its headline.",
    )
    | _section("Incidents and baselines", (*SLICE, "kind"), incident="1 while an incident is open.")
    | _section(
        "Incidents and baselines",
        (*SLICE, "kind", "summary", "url"),
        incident_info="Always 1. An open incident's explanation and its address on the page.",
    )
    | _section(
        "Incidents and baselines",
        (*SLICE, "kind"),
        incident_opened_timestamp_seconds="When an open incident opened.",
    )
    | _section(
        "Incidents and baselines",
        (*SLICE, "state"),
        detector_state="1 for the slice's state: learning, armed, too_thin or off.",
    )
    | _section("Incidents and baselines", SLICE, baseline_f1="The baseline's headline F1.")
    | _section(
        "Incidents and baselines", (*SLICE, "class"), baseline_class_f1="One class's baseline F1."
    )
    | _section(
        "Incidents and baselines", WINDOW, f1_gap="The baseline's headline F1 less the window's."
    )
    | _section(
        "Drift",
        ("model", "window", "signal"),
        drift_distance="Total variation from the baseline: prediction_mix, label_mix, confidence.",
        ood_share="The share out of distribution: new_label, new_prediction, low_confidence.",
    )
    | _section(
        "Drift",
        ("model",),
        baseline_low_confidence_share="The share of the baseline's scores that count as low.",
    )
    | _section(
        "Score metrics",
        WINDOW,
        mean_score="The mean score of labeled events.",
        roc_auc="The area under the ROC curve.",
        average_precision="The area under the precision-recall curve.",
        brier="The mean squared error of the scores.",
        log_loss="The mean negative log likelihood of the truth.",
        calibration_error="The expected calibration error over ten equal bins.",
        best_threshold="The score threshold that would give the highest F-beta.",
        best_fbeta="The F-beta at that threshold.",
        estimated_f1="An estimate from scores alone of binary or micro F1; blind to concept drift.",
    )
    | _section(
        "Other tasks",
        WINDOW,
        exact_match="The share of events whose two lists were equal.",
        per_event_f1="The mean of each event's own F1.",
        hamming_loss="The share of wrong decisions over events and classes.",
        strict_accuracy="The share of events that were right at every level.",
        claims="Claims in the window.",
        claims_supported="The share of claims that are entailed.",
        claims_supported_per_answer="The mean over answers of the share of claims entailed.",
        claims_hallucination_rate="The share of claims that are neutral or contradicted.",
        claims_contradiction_rate="The share of claims that are contradicted.",
        claims_critical_error_rate="The share of claims that are critical and not entailed.",
        claims_citation_precision="The share of citations that support their claim.",
        claims_citation_recall="The share of claims with a citation that supports them.",
        consistency="The share of right runs among all runs of repeated items.",
        agreement="The share of pairs of runs of one item that gave the same answer.",
        first_run_accuracy="Accuracy over each item's first run.",
    )
    | _section(
        "Other tasks",
        (*WINDOW, "level"),
        level_accuracy="Accuracy at one level of a hierarchy, counted from 1.",
        level_conditional_accuracy="The same among events that were right at the levels above.",
        level_f1="Macro F1 at one level of a hierarchy.",
        knowledge_precision="Precision of triples, at the level of entities or relations.",
        knowledge_recall="Recall of triples, at the level of entities or relations.",
        knowledge_f1="F1 of triples, at the level of entities or relations.",
    )
    | _section(
        "Fairness",
        (*WINDOW, "rate"),
        group_rate="A group's selection_rate, fpr, fnr, precision or f1.",
        **_bounds("group_rate"),
    )
    | _section(
        "Fairness",
        ("model", "segment", "window"),
        selection_ratio="The lowest group's selection rate over the highest's.",
        demographic_parity_difference="The widest gap between groups' selection rates.",
        equal_opportunity_difference="The widest gap between groups' false negative rates.",
        equalized_odds_difference="The widest gap between groups' FPR or FNR.",
    )
    | _section("Health", ("version",), build_info="Always 1.")
    | _section("Health", ("outcome",), events_total="Events and undecodable messages by outcome.")
    | _section("Health", ("reason",), rejects_total="Rejected messages by reason.")
    | _section(
        "Health",
        (),
        ready="1 once the windows have been filled from Kafka.",
        start_timestamp_seconds="When the process started.",
        kafka_connected="1 while the broker answers.",
        input_gaps_total="Times that input was lost to retention or a recreated topic.",
        dead_letters_failed_total="Rejected messages that did not reach the dead-letter topic.",
        detector_lag_seconds="How far the slowest source is behind the clock, in event time.",
        incomplete="1 while some input has not been counted by any worker.",
        checkpoint_timestamp_seconds="When the state was last saved.",
        checkpoint_failing="1 while the state cannot be saved.",
        series_dropped="Series left out of this scrape to stay under limits.series.",
    )
    | _section("Health", ("topic", "partition"), consumer_lag="Messages not yet read.")
    | _section(
        "Health",
        ("model",),
        last_prediction_timestamp_seconds="The time of the model's latest prediction.",
        last_label_timestamp_seconds="The time of the model's latest label.",
        label_coverage="The share of recent predictions that have a label.",
    )
    | _section(
        "Health",
        ("model", "kind"),
        folded_total="Occurrences of a class, segment_value or segment past its cap.",
    )
    | _section(
        "Workers",
        (),
        count_partitions="Input partitions assigned to this `count` worker.",
        count_tallies_total="Tally messages committed, heartbeats included.",
        count_tally_bytes_total="The size of those messages.",
        count_failed_commits_total="Transactions that failed, and whose input was read again.",
    )
    | _section(
        "Join",
        (),
        join_entries="Ids held, matched or not.",
        join_max_entries="The cap on ids held.",
        join_waiting_labels="Ids that have a label and no prediction yet.",
        join_orphan_labels_total="Labels that met no prediction within the horizon.",
    )
    | _section("Join", ("state",), join_evicted_total="Ids dropped at the cap: matched or pending.")
    | _section(
        "Join",
        ("model",),
        join_pending="Predictions that wait for a label.",
        join_expired_total="Predictions that reached the horizon with no label.",
        join_assumed_total="Predictions that were given join.assume_label.",
    )
)
LABEL_DELAY = Series(
    "f1mon_label_delay_seconds",
    ("model",),
    "The time from a prediction to its first label.",
    "histogram",
)
CATALOG["Join"].append(LABEL_DELAY)
