"""Events with no answer or no label, and gates on logs of which a part was rejected."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, precision_score

from monitor.kafka import tally_counts
from monitor.pipeline import Aggregator
from monitor.service.live import in_batches
from monitor.tasks import Tasks
from monitor.view.compare import VersionComparison
from monitor.view.model import ModelView
from monitor.web.page import standalone_page
from tests.history.site import Site
from tests.inputs.saved import table
from tests.support.command import f1mon, replayed
from tests.support.rig import NOON, Rig, fed, pairs, write_lines

NONE = "(unanswered)"


def events(classes="abc", n=400, lost=0.2, seed=0, start=NOON - 4000, **more):
    random, found = Random(seed), []
    for number in range(n):
        truth = random.choice(classes)
        answer = truth if random.random() < 0.85 else random.choice(classes)
        event = {"ts": start + number, "label": truth, "w": random.choice([0.5, 1, 7]), **more}
        event["prediction"] = None if random.random() < lost else answer
        found.append(event | {"segments": random.choice([{}, {"os": "ios"}, {"os": "web"}])})
    return found


def assert_as_scikit_learn(scores, given, *, is_weighted=False, ignores=False):
    assert scores["unanswered"] == sum(event["prediction"] is None for event in given)
    given = [event for event in given if event["prediction"] or not ignores]
    truth, answer = [e["label"] for e in given], [e["prediction"] or NONE for e in given]
    weights = {"sample_weight": [e["w"] for e in given] if is_weighted else None}
    assert scores["n"] == len(given)
    assert scores["accuracy"] == approx(accuracy_score(truth, answer, **weights))
    assert scores["mcc"] == approx(matthews_corrcoef(truth, answer, **weights))
    for average in ("macro", "micro"):
        how = {"labels": sorted(set(truth)), "average": average, **weights}
        assert scores[average]["f1"] == approx(f1_score(truth, answer, **how))
        assert scores[average]["precision"] == approx(precision_score(truth, answer, **how))


@pytest.mark.parametrize("rule", ["miss", "ignore"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("task", [None, "hierarchy"])
def test_scores_segments_and_periods_equal_scikit_learns(tmp_path, rule, is_weighted, task):
    given = events()
    settings = {"defaults": {"unanswered": rule, "task": task, "examples": 5}}
    settings["fields"] = {"weight": "w"} if is_weighted else {}
    rig = Rig(**settings)
    for event in given[:60]:
        rig.feed(event)
        rig.flush()
    rig.restart()
    rig.feed(given[60:])
    how = {"is_weighted": is_weighted, "ignores": rule == "ignore"}
    assert_as_scikit_learn(rig.overall(), given, **how)
    for value, scores in rig.model()["segments"]["os"].items():
        part = [event for event in given if event["segments"].get("os", "(missing)") == value]
        assert_as_scikit_learn(scores, part, **how)
    report = replayed(tmp_path, write_lines(tmp_path / "log", given), "--by", "day", **settings)
    assert_as_scikit_learn(report["models"]["default"]["periods"][0], given, **how)
    weights = [event["w"] if is_weighted else 1 for event in given]
    share = np.average([event["prediction"] is None for event in given], weights=weights)
    assert rig.series("f1mon_unanswered_share", segment="", window="24h") == [approx(share)]
    assert "Unanswered" in standalone_page(rig.snapshot())


def test_a_binary_model_did_not_flag_it_and_the_confusions_add_up():
    given = events("01")
    scores = fed(given).overall()
    truth, answer = [e["label"] for e in given], [e["prediction"] or "0" for e in given]
    assert scores["headline_f1"] == approx(f1_score(truth, answer, pos_label="1"))
    found = {(t, a): n for t, row in scores["confusion"].items() for a, n in row.items()}
    assert found == Counter((e["label"], e["prediction"] or NONE) for e in given)
    assert list(scores["classes"]) == ["0", "1"]


@pytest.mark.parametrize("task", ["multilabel", "set"])
def test_no_list_misses_every_item_and_is_never_an_exact_match(task):
    lists = [(["a", "b"], None), ([], None), ([], []), (["a"], ["a"])]
    given = [{"label": label, "prediction": answer, "item": 1} for label, answer in lists]
    scores = fed(given, defaults={"task": task, "examples": 5}).overall()
    assert (scores["unanswered"], scores["exact_match"], scores["per_event"]["f1"]) == (2, 0.5, 0.5)
    assert (scores["micro"]["precision"], scores["micro"]["recall"]) == (1, approx(1 / 3))


@pytest.mark.parametrize(
    ("fields", "given", "is_unanswered"),
    [
        ({}, {"prediction": " "}, True),
        ({}, {"prediction": float("nan"), "score": None}, True),
        ({}, {"prediction": []}, True),
        ({}, {"prediction": {"label": None, "score": None}}, True),
        ({"probabilities": "p"}, {"p": [None, None]}, True),
        ({"probabilities": "p.*"}, {"p": None}, True),
        ({}, {}, False),
        ({"prediction": "out.top[0]"}, {"out": None}, True),
        ({"prediction": "out.top[0]"}, {"out": {"top": []}}, True),
        ({"prediction": "out.top[0]"}, {"out": "I cannot help with that."}, True),
        ({"prediction": "out.top[0]"}, {"out": {"id": 7}}, False),
        ({"score": "p"}, {"p": None}, True),
        ({"probabilities": "p"}, {"p": None}, True),
        ({"probabilities": "p_*"}, {"p_0": "", "p_1": ""}, True),
        ({"probabilities": "p"}, {"p": []}, True),
        ({"probabilities": "p_*"}, {"p_0": "NULL", "p_1": "NULL"}, True),
        ({"probabilities": "p_*"}, {}, False),
    ],
)
def test_an_empty_field_is_no_answer_and_an_absent_one_leaves_a_lone_label(
    fields, given, is_unanswered
):
    rig = Rig(fields=fields, defaults={"threshold": 0.5})
    assert rig.send({"label": 1, **given}) == ([] if is_unanswered else ["no_prediction"])
    assert rig.series("f1mon_unanswered_share", window="1h") == ([1] if is_unanswered else [])


def test_with_a_join_an_empty_prediction_is_yet_to_come_and_a_timeout_is_spelled_out():
    rig = Rig(models={"late": {"join": {}}})
    rig.feed(
        [{"model": name, "id": 1, "label": "a", "prediction": None} for name in ("late", "now")]
    )
    rig.feed([{"model": "late", "id": 1, "prediction": "a"}])
    rig.feed([{"model": "late", "id": 2, "prediction": NONE}, {"id": 2, "label": "a"}])
    assert rig.overall("now")["confusion"] == {"a": {NONE: 1}}
    assert rig.overall("late")["confusion"] == {"a": {NONE: 1, "a": 1}}
    rig.feed([{"id": 2, "label": "b"}])
    assert rig.overall("late")["confusion"] == {"a": {"a": 1}, "b": {NONE: 1}}


def test_a_workers_tally_carries_it():
    given, rig = events(), Rig(fields={"weight": "w"})
    worker = Aggregator(rig.settings, Tasks(rig.settings))
    for batch in in_batches("events", [json.dumps(event).encode() for event in given]):
        worker.add(worker.decode(batch, NOON).events)
    tally, *_ = tally_counts.decode(tally_counts.encode(worker.flush(NOON)[0]))
    rig.live.pipeline.aggregator.add_tally(tally)
    assert_as_scikit_learn(rig.overall(), given, is_weighted=True)


@pytest.mark.parametrize("classes", ["01", "abc"])
@pytest.mark.parametrize("rule", ["miss", "ignore"])
def test_timeouts_page_and_the_page_says_so(tmp_path, classes, rule):
    given = events(classes, 6000, 0.01) + events(classes, 1200, 0.3, 1, NOON + 2000)
    log = write_lines(tmp_path / "log", given)
    page = tmp_path / "page.html"
    incidents = replayed(tmp_path, log, "--html", page, defaults={"unanswered": rule})["incidents"]
    assert ("It gave no answer for" in page.read_text()) == (rule == "miss")
    pages = [incident["summary"] for incident in incidents if incident["kind"] == "f1_drop"]
    assert ["It gave no answer for" in summary for summary in pages] == [True] * (rule == "miss")


def canary(broken):
    """v2 is as good as v1, except that `broken` is made of the events that it would get wrong."""
    given = events("01", 4000, 0, version="v1") + events("01", 4000, 0, 1, version="v2")
    return [
        broken(event)
        if event["version"] == "v2" and event["label"] != event["prediction"]
        else event
        for event in given
    ]


def compared(log, *flags):
    result = f1mon("compare", "default", log, "--candidate", "v2", "--against", "v1", *flags)
    return result.exit_code, result.stdout


def test_a_canary_that_skips_the_hard_cases_is_rolled_back(tmp_path):
    given = canary(lambda event: event)
    for event in given[4000:]:
        if event["label"] != event["prediction"] or event["w"] == 7:
            event["prediction"] = None
    code, said = compared(write_lines(tmp_path / "log", given))
    assert (code, "unanswered" in said) == (1, True)


@pytest.mark.parametrize(
    "broken",
    [
        lambda event: {key: value for key, value in event.items() if key != "prediction"},
        lambda event: event | {"prediction": {"error": "timeout"}},
        lambda event: event | {"ts": "soon"},
        lambda event: "Traceback",
    ],
)
def test_no_gate_passes_on_what_is_left_after_rejects(tmp_path, broken):
    log = write_lines(tmp_path / "log", canary(broken))
    code, said = compared(log)
    assert (code, "were rejected" in said) == (3, True)
    for gate in (["--fail-under", 0.5], ["--fail-on-incident"]):
        result = f1mon("replay", log, *gate)
        assert (result.exit_code, "limits.rejected_share" in result.stderr) == (1, True)
    (config := tmp_path / "settings.yaml").write_text("limits: {rejected_share: 0.1}")
    assert compared(log, "-c", config)[0] == 0
    assert f1mon("replay", log, "--fail-under", 0.5, "-c", config).exit_code == 0


def test_a_small_models_rejects_are_not_lost_among_a_large_ones_events(tmp_path):
    small = pairs("a>a", "b>b", model="small") * 10 + [{"model": "small", "label": "a"}] * 5
    result = f1mon(
        "replay", write_lines(tmp_path / "log", events(n=1000) + small), "--fail-under", 0.1
    )
    assert (result.exit_code, "5 of 25 labels of small" in result.stderr) == (1, True)


def test_what_no_score_would_have_had_fails_no_gate(tmp_path):
    log = table(
        tmp_path,
        label=["a", "b"] * 9 + [""] * 9,
        prediction=["a", "b"] * 9 + [""] * 9,
        id=range(27),
    )
    log.write_text(log.read_text() + "a")
    assert f1mon("replay", log, "--fail-under", 0.9).exit_code == 0


def test_a_running_monitor_promotes_no_version_with_rejects_whatever_its_neighbors_send():
    def verdict(given):
        rig = Rig()
        rig.feed(given)
        rig.restart()
        snapshot = rig.snapshot()
        view = ModelView(snapshot, snapshot.models["default"])
        return VersionComparison(view, "v2", "v1", 0.05).verdict

    assert verdict(canary(lambda event: event | {"prediction": [1, 2]})) == "undecided"
    junk = ["junk", {"model": "other", "version": "v2"}] * 500
    assert verdict(canary(lambda event: event) + junk) == "promote"


@pytest.mark.parametrize("mark", [-100, "ignore", "NA"])
def test_a_mark_for_no_label_gets_a_warning_that_names_the_setting(mark):
    given = events(lost=0)
    marked = given + [{"label": mark, "prediction": "a"}] * 50
    assert f'`no_label: ["{mark}"]`' in str(fed(marked).report()["warnings"])
    rig = fed(marked, defaults={"no_label": [mark]})
    assert_as_scikit_learn(rig.overall(), given)
    assert (rig.overall()["predictions"], "label" in str(rig.report()["warnings"])) == (450, False)


@pytest.mark.parametrize("in_order", [list, reversed])
@pytest.mark.parametrize("names_model", [False, True])
def test_with_a_join_each_model_has_its_own_marks(in_order, names_model):
    rig = Rig(join={}, defaults={"no_label": [-1]}, models={"svm": {"no_label": [-100]}})
    for model in ("svm", "other"):
        for label in (-1, -100):
            key = {"id": f"{model}{label}"}
            sides = [key | {"model": model, "prediction": 1}, key | {"label": label}]
            sides[1] |= {"model": model} if names_model else {}
            for event in in_order(sides):
                rig.feed(event)
                rig.flush()
    assert rig.report()["rejects"] == {}
    assert list(rig.overall("svm")["confusion"]) == ["-1"]
    assert list(rig.overall("other")["confusion"]) == ["-100"]


def test_a_word_for_no_answer_gets_a_warning_whose_advice_works():
    given = events()
    marked = [event | {"prediction": event["prediction"] or "NA"} for event in given]
    assert f'`aliases: {{"NA": "{NONE}"}}`' in str(fed(marked).report()["warnings"])
    assert_as_scikit_learn(fed(marked, defaults={"aliases": {"NA": NONE}}).overall(), given)


def test_rejected_labels_are_held_against_the_labels_however_few_those_are(tmp_path):
    unlabeled = [{"ts": NOON, "version": "v2", "prediction": "0"}] * 40_000
    log = write_lines(tmp_path / "log", canary(lambda event: event | {"label": [1]}) + unlabeled)
    result = f1mon("replay", log, "--fail-under", 0.5)
    assert (result.exit_code, "labels of default were rejected" in result.stderr) == (1, True)


def test_rejects_that_flatter_the_old_version_roll_nothing_back(tmp_path):
    swapped = {"v1": "v2", "v2": "v1"}
    given = canary(lambda event: event | {"ts": "soon"})
    log = write_lines(
        tmp_path / "log", [one | {"version": swapped[one["version"]]} for one in given]
    )
    code, said = compared(log)
    assert (code, "labels of v1 were rejected" in said) == (3, True)


def test_with_a_join_a_version_whose_labels_meet_no_prediction_is_not_promoted(tmp_path):
    given = canary(lambda event: event | {"prediction": None})
    log = write_lines(tmp_path / "log", [event | {"id": at} for at, event in enumerate(given)])
    (config := tmp_path / "settings.yaml").write_text("join: {}")
    code, said = compared(log, "-c", config)
    assert (code, "met no prediction" in said) == (3, True)
    assert f1mon("replay", log, "--fail-under", 0.5, "-c", config).exit_code == 1


@pytest.mark.parametrize(("rule", "code"), [("miss", 1), ("ignore", 0)])
def test_versions_on_the_same_ids_are_compared_under_the_same_rule(tmp_path, rule, code):
    given = []
    for at, event in enumerate(events("01", 3000, 0)):
        given += [event | {"id": at, "version": "v1"}, event | {"id": at, "version": "v2"}]
        given[-1]["prediction"] = NONE if at % 7 == 0 else event["prediction"]
    (config := tmp_path / "settings.yaml").write_text(
        f"{{join: {{}}, defaults: {{unanswered: {rule}}}}}"
    )
    found, said = compared(write_lines(tmp_path / "log", given), "-c", config)
    assert (found, "on the same events" in said) == (code, True)


def test_a_binary_models_timeouts_are_sampled_as_its_negatives():
    given = pairs("1>1") * 10 + [{"label": 1, "prediction": None}]
    scores = fed(given, defaults={"label_sampling": {1: 1, 0: 0.1}}).overall()
    assert scores["binary"]["recall"] == approx(0.5)


@pytest.mark.parametrize("rule", ["miss", "ignore"])
def test_timeouts_in_one_segment_are_no_bias_in_the_labels(rule):
    random, given = Random(0), events("01", 8000, 0, start=NOON - 8000)
    for event in given:
        if event["segments"].get("os") == "ios" and random.random() < 0.6:
            event["prediction"] = None
        if random.random() > 0.2:
            del event["label"]
    rig = Rig(defaults={"unanswered": rule})
    rig.feed(given)
    assert "withheld" not in rig.overall()


@pytest.mark.parametrize(
    ("lost", "rule", "is_shown"),
    [(0.01, "miss", True), (0.2, "miss", False), (0.2, "ignore", True)],
)
def test_score_metrics_are_of_the_answers_unless_that_would_flatter(lost, rule, is_shown):
    given = events("01", 8000, lost, start=NOON - 8000)
    given = [event | {"score": 0.8 if event["prediction"] == "1" else 0.2} for event in given]
    scores = fed(given, defaults={"unanswered": rule}).overall()
    assert (scores.get("roc_auc") is not None) == is_shown
    assert is_shown or "got no answer" in scores["withheld"]["uneven_scores"]


@pytest.mark.parametrize(
    ("setting", "is_learned_again"),
    [({"no_label": ["c"]}, True), ({"unanswered": "ignore"}, True), ({"no_label": ["z"]}, False)],
)
def test_a_baseline_with_events_that_no_longer_count_is_learned_again(setting, is_learned_again):
    rig = fed(events(n=3000))
    assert rig.model()["baseline"]
    rig.restart(defaults=setting)
    assert (rig.model()["baseline"] is None) == is_learned_again


def test_the_historys_confusions_add_up_in_sql(tmp_path):
    site = Site(tmp_path, fields={"weight": "w"})
    site.send(given := events())
    days = "FROM confusions WHERE period = 'day'"
    [(count,)] = site.sql(f"SELECT sum(count) {days} AND prediction = '{NONE}'")
    assert count == approx(sum(event["w"] for event in given if event["prediction"] is None))
    assert_as_scikit_learn(site.whole(), given, is_weighted=True)
    site.stop()
