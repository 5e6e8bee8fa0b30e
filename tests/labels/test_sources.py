"""A trusted source's label wins, and its audits correct the scores of a judge's labels."""

import re
from itertools import permutations

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import f1_score, precision_score, recall_score

from benchmarks.alerts.generator import SHARES, seeded
from benchmarks.alerts.judges import judged
from benchmarks.alerts.labels import Predictions
from monitor import Settings
from monitor.counts.calendar import Period
from monitor.view.history import History, Query
from monitor.view.series import scrape
from monitor.view.series.exposition import exposition
from monitor.web.page import live_page
from tests.join.test_join import cells, label, prediction
from tests.labels.runs import JUDGED, SOURCES, JoinedRun
from tests.page.markup import text
from tests.support.command import replayed
from tests.support.rig import NOON, Rig


def rig_with_sources():
    return Rig(join={}, defaults=JUDGED, **SOURCES)


@pytest.mark.parametrize("times", list(permutations(range(3))))
def test_the_most_trusted_label_wins_in_any_order(times):
    labels = ("h", "human"), ("j", "judge"), ("x", None)
    events = [
        label("e", value, NOON + at, source=by)
        for (value, by), at in zip(labels, times, strict=True)
    ]
    for order in permutations([prediction("e"), *events]):
        rig = rig_with_sources()
        for event in order:
            rig.send(event)
            rig.flush()
        assert cells(rig.overall()) == {("h", "a"): 1}
        assert rig.model()["label_sources"] == {
            "human": {"n": 1, "audits": 0, "agreement": 1},
            "judge": {"n": 1, "audits": 1, "agreement": 0},
            "(other)": {"n": 1, "audits": 1, "agreement": 0},
        }


def test_a_source_corrects_and_retracts_only_its_own_label():
    rig = rig_with_sources()
    rig.send(prediction("e"), label("e", "h", source="human"))
    steps = [
        *(({"label": f"j{n}", "source": "judge"}, "h") for n in range(20)),
        ({"label": "h2", "source": "human"}, "h2"),
        ({"retracted": True, "source": "judge"}, "h2"),
        ({"label": "j", "source": "judge"}, "h2"),
        ({"retracted": True, "source": "human"}, "j"),
        ({"label": "h", "source": "human"}, "h"),
        ({"retracted": True}, None),
    ]
    for second, (event, truth) in enumerate(steps, start=1):
        rig.send({"id": "e", "ts": NOON + second, **event})
        rig.restart()
        assert cells(rig.overall()) == ({(truth, "a"): 1} if truth else {})
    assert [source["n"] for source in rig.model()["label_sources"].values()] == [0, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": {"m": JUDGED}, **SOURCES}, "needs `join`"),
        ({"models": {"m": JUDGED}, "join": {}}, "fields.label_source"),
        ({"defaults": {"label_sources": ["a", "a"]}, "join": {}, **SOURCES}, "a source twice"),
    ],
)
def test_settings_that_could_not_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings.model_validate(settings)


def two_days(shares):
    """The model errs thrice as often in one region, and twice as often on the second day."""
    made = Predictions.of(seeded("audited", len(shares)), 2, 12, shares)
    regions = made.names["region"] = made.rng.choice(["eu", "us"], len(made))
    return made.erring(0.04 * np.where(regions == "eu", 3, 1) * np.where(made.days < 1, 1, 2))


def played(made):
    return JoinedRun(made.events(), JUDGED | {"alerts": {"enabled": False}}, **SOURCES).until()


@pytest.mark.parametrize("shares", [[0.6, 0.4], list(SHARES)], ids=["binary", "multiclass"])
def test_audits_correct_the_whole_model_its_segments_and_its_history(shares):
    made = judged(two_days(shares), audited=0.06)
    run, average = played(made), "binary" if len(shares) == 2 else "macro"
    model, regions = run.model(), made.names["region"]
    periods = History(run.pipeline.snapshot(), "default", Query(by=Period.DAY)).periods
    for scores, chosen in [
        (model["overall"], made.days >= 0),
        *((model["segments"]["region"][name], regions == name) for name in ("eu", "us")),
        *((periods[day], made.days // 1 == day) for day in range(2)),
    ]:
        sides = made.truth[chosen], made.answers[chosen]
        truth, (low, high) = f1_score(*sides, average=average), scores["headline_interval"]
        # Three standard errors, since ten intervals would not all hold it.
        assert abs(scores["headline_f1"] - truth) < 0.75 * (high - low) < 0.06
        assert scores["uncorrected_f1"] < truth - 0.05 and not scores["judge_only"]
        wanted = [score(*sides, average=average) for score in (precision_score, recall_score)]
        found = [scores[average][key] for key in ("precision", "recall")]
        assert found == pytest.approx(wanted, abs=0.75 * (high - low) * 2**0.5)
    assert model["label_sources"]["judge"]["n"] == len(made)
    assert model["label_sources"]["judge"]["agreement"] == pytest.approx(0.9, abs=0.02)


def test_a_judge_that_sides_with_the_model_and_audits_of_the_disputes_are_allowed_for():
    made = two_days([0.6, 0.4])
    is_fooled = made.is_wrong & (made.rng.random(len(made)) < 0.6)
    verdicts = np.where(is_fooled, made.answers, made.flipped(0.02))
    is_audited = made.rng.random(len(made)) < np.where(verdicts == made.answers, 0.03, 0.5)
    made.labeled(0.1, verdicts, "judge").labeled(30, source="human", chosen=is_audited)
    scores, truth = played(made).model()["overall"], f1_score(made.truth, made.answers)
    low, high = scores["headline_interval"]
    assert low < truth < high < scores["uncorrected_f1"]


def test_the_interval_narrows_as_the_audit_grows_until_it_is_that_of_true_labels():
    def interval(audited):
        made = judged(two_days([0.6, 0.4]), audited=audited)
        return played(made).model()["overall"]["headline_interval"]

    widths = [high - low for low, high in map(interval, (0.005, 0.05))]
    assert widths[0] > 2 * widths[1]
    plain = JoinedRun(two_days([0.6, 0.4]).labeled(0).events()).until().model()["overall"]
    assert interval(1) == pytest.approx(plain["headline_interval"], abs=1e-4)


def test_a_corrected_f1_is_not_compared_with_a_baseline_that_has_the_judges_errors():
    run = JoinedRun(judged(two_days([0.6, 0.4])).events(1), JUDGED, **SOURCES).until()
    snapshot = run.pipeline.snapshot()
    shown = text(live_page(snapshot, {"model": "default", "window": "24h"}))
    assert "corrected by the audits" in shown and not re.search(r"\+0\.(0[4-9]|1)", shown)
    series = exposition(scrape(snapshot)).decode()
    [gap] = re.findall(r'f1mon_f1_gap{.*segment="",.*"24h"} (.*)', series)
    assert float(gap) == pytest.approx(0, abs=0.02)


def test_with_too_few_audits_the_figure_is_marked_as_the_judges():
    run = played(judged(two_days([0.6, 0.4]), audited=0.0003))
    scores = run.model()["overall"]
    assert 0 < scores["audits"] < 30 and scores["judge_only"] == 1
    assert scores["headline_f1"] == scores["uncorrected_f1"]
    shown = live_page(run.pipeline.snapshot(), {"model": "default", "window": "overall"})
    assert "These figures are the judge's" in text(shown)


def test_only_a_file_of_labels_is_expected_to_name_their_source(tmp_path):
    files = {"answers": "id,prediction", "labels": "id,label", "test": "label,prediction"}
    for name, header in files.items():
        (tmp_path / f"{name}.csv").write_text(header + "\n1,1\n0,0" * 200)
    model = JUDGED | {"baseline": {"file": str(tmp_path / "test.csv")}}
    logs = tmp_path / "answers.csv", tmp_path / "labels.csv"
    found = replayed(tmp_path, *logs, join={}, defaults=model, **SOURCES)
    notes = [note for note in found["warnings"] if 'no column "source"' in note]
    assert ["labels.csv" in note for note in notes].count(True) == 1
    assert "answers.csv" not in str(notes)
    assert found["models"]["default"]["baseline_files"]["model"]["labels"] == 400


def test_a_source_may_be_in_any_case_and_an_unknown_one_gets_a_warning():
    rig = Rig(join={}, defaults=JUDGED | {"alerts": {"min_f1": 0.5}}, **SOURCES)
    rig.send(prediction("e"), label("e", "h", source="Human"), label("e", "j", source="judge"))
    rig.send(prediction("f"), label("f", source="humans"))
    assert cells(rig.overall()) == {("h", "a"): 1, ("a", "a"): 1}
    warnings = " ".join(rig.report()["warnings"])
    assert "1 of its pairs have a label that names none" in warnings
    assert "cannot page until there are enough audits" in warnings


def test_the_series_have_each_source():
    rig = rig_with_sources()
    for number in range(4):
        rig.send(prediction(number), label(number, source="judge"))
    rig.send(label(0, source="human"), label(1, "b", source="human"))
    assert rig.series("f1mon_source_labels", window="1h") == [2, 4]
    assert rig.series("f1mon_source_agreement", window="1h", source="judge") == [0.5]
    assert rig.series("f1mon_judge_only", window="1h") == [1]
