"""A baseline file gets the checks of a replayed one, and must speak of production's classes."""

import gzip
import json
from base64 import b64encode
from random import Random

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score

from monitor.files.log import UnreadableLog
from tests.inputs.saved import refusal, table
from tests.service.conftest import start  # noqa: F401
from tests.support.command import f1mon, replayed
from tests.support.rig import NOON, Rig, write_lines

CLASSES = ["bill", "refund", "ship"]


def answers(n, right, seed):
    random = Random(seed)
    truth = random.choices(CLASSES, k=n)
    return truth, [one if random.random() < right else random.choice(CLASSES) for one in truth]


TRUTH, ANSWER = answers(600, 0.9, 0)
TEST_F1 = f1_score(TRUTH, ANSWER, average="macro")
SERVED = [
    {"ts": NOON - 8000 + 10 * at, "label": label, "prediction": prediction}
    for at, (label, prediction) in enumerate(zip(*answers(800, 0.55, 1), strict=True))
]
MIXED_CASE = [one.title() if at % 4 else one for at, one in enumerate(TRUTH)]
NUMBERS = {name: str(at) for at, name in enumerate(CLASSES)}


@pytest.mark.parametrize(
    ("labels", "predictions", "setting"),
    [
        (MIXED_CASE, ANSWER, {"fold_case": True}),
        ([*TRUTH, *["-100"] * 60], [*ANSWER, *["bill"] * 60], {"no_label": [-100]}),
        (map(str.upper, TRUTH), map(str.upper, ANSWER), {"fold_case": True}),
        (TRUTH, map(NUMBERS.get, ANSWER), {"aliases": dict(enumerate(CLASSES))}),
        (map(NUMBERS.get, TRUTH), map(NUMBERS.get, ANSWER), {"aliases": dict(enumerate(CLASSES))}),
    ],
)
def test_other_classes_are_refused_with_the_setting_that_mends_them(
    tmp_path, labels, predictions, setting
):
    log = write_lines(tmp_path / "log", SERVED)
    file = table(tmp_path, "test.csv", label=list(labels), prediction=list(predictions))
    assert f"`{next(iter(setting))}" in refusal(log, "--baseline", file)
    report = replayed(tmp_path, log, "--baseline", file, defaults=setting)
    assert report["models"]["default"]["overall"]["test_f1"] == approx(TEST_F1)
    assert "f1_drop" in [incident["kind"] for incident in report["incidents"]]


def test_a_file_with_no_answers_is_refused_and_one_stray_spelling_is_not(tmp_path):
    log = write_lines(tmp_path / "log", SERVED)
    file = table(tmp_path, "test.csv", label=TRUTH, prediction=[""] * 600)
    assert "have an empty prediction" in refusal(log, "--baseline", file)
    file = table(tmp_path, "test.csv", label=["Bill", *TRUTH[1:]], prediction=ANSWER)
    assert "`fold_case" in str(replayed(tmp_path, log, "--baseline", file)["warnings"])


def test_under_a_join_empty_predictions_are_not_dropped_in_silence(tmp_path):
    file = table(
        tmp_path, "test.csv", id=range(600), label=TRUTH, prediction=[""] * 120 + ANSWER[120:]
    )
    with pytest.raises(UnreadableLog, match=r"120 labels met no prediction.*\(unanswered\)"):
        Rig(join={}, defaults={"baseline": {"file": str(file)}})


def test_new_classes_in_production_are_no_mismatch(tmp_path):
    new = [event | {"label": "other"} for event in SERVED * 2]
    file = table(tmp_path, "test.csv", label=TRUTH, prediction=ANSWER)
    report = replayed(tmp_path, write_lines(tmp_path / "log", SERVED + new), "--baseline", file)
    assert "baseline file" not in str(report["warnings"])


def test_a_running_monitor_shows_what_is_wrong_with_the_file_in_its_settings(tmp_path):
    labels = ["-100"] * 50 + [one.upper() for one in TRUTH[50:]]
    file = table(tmp_path, "test.csv", label=labels, prediction=[one.upper() for one in ANSWER])
    rig = Rig(defaults={"baseline": {"file": str(file)}})
    rig.feed(SERVED)
    about_it = str([text for text in rig.report()["warnings"] if "in its baseline file" in text])
    assert "`no_label" in about_it and "`fold_case" in about_it


def test_a_stray_model_name_and_an_unread_weight_cost_the_file_nothing(tmp_path):
    models = ["m"] * 600 + ["typo"]
    columns = {"label": [*TRUTH, "bill"], "prediction": [*ANSWER, "bill"], "weight": [2] * 601}
    file = table(tmp_path, "test.csv", model=models, **columns)
    result = f1mon(
        "replay", write_lines(tmp_path / "log", SERVED), "--baseline", file, "--format", "json"
    )
    assert json.loads(result.stdout)["models"]["default"]["overall"]["test_f1"] == approx(TEST_F1)
    assert "`fields.weight`" in result.stderr


def test_in_a_file_for_all_models_each_is_checked_by_its_own_settings(tmp_path):
    models = ["cased"] * 600 + ["plain"] * 600 + ["small"] * 5
    labels, predictions = MIXED_CASE + TRUTH + TRUTH[:5], ANSWER * 2 + ANSWER[:5]
    file = table(tmp_path, "test.csv", model=models, label=labels, prediction=predictions)
    rig = Rig(defaults={"baseline": {"file": str(file)}}, models={"cased": {"fold_case": True}})
    rig.feed([SERVED[0] | {"model": name} for name in set(models)])
    found = [rig.overall(name).get("test_f1") for name in ("cased", "plain", "small")]
    assert found == [approx(TEST_F1), approx(TEST_F1), None]


@pytest.mark.slow
def test_baseline_set_takes_what_send_takes_and_refuses_other_classes(start, tmp_path):  # noqa: F811
    service = start(clock="event").ready()

    def run(*arguments, stdin=None):
        return f1mon(*arguments, "--url", service.url, stdin=stdin)

    frame = pd.DataFrame({"gold": TRUTH, "said": ANSWER, "region": ["eu", "us"] * 300})
    frame.assign(day="01/02/2026").to_parquet(tmp_path / "test", partition_cols=["region"])
    flags = "--prediction", "said", "--segment", "region", "--time", "day", "--date-order", "dmy"
    said = run("baseline", "set", "m", tmp_path / "test", *flags).stdout
    assert f"from test (600 events, 600 labels), and has F1 {TEST_F1:.3f}" in said
    assert "F1 by region: eu" in said and ": test/region=eu/" in said
    assert "600 events: 600 paired" in run("send", tmp_path / "test", *flags).stdout

    upper = table(
        tmp_path, label=[t.upper() for t in TRUTH], prediction=[a.upper() for a in ANSWER]
    )
    refused = run("baseline", "set", "default", "-", stdin=gzip.compress(upper.read_bytes()))
    assert (refused.exit_code, "`fold_case" in refused.stderr) == (2, True)
    assert service.report()["models"]["default"]["overall"].get("test_f1") is None

    data = b64encode(upper.read_bytes()).decode()
    for name in ("../x", "/x", "a/../x", "a//x", "a/"):
        body = {"model": "m", "files": [{"name": name, "data": data}]}
        assert service.post(body, "/api/v1/baseline")[0] == 400
    body = {"model": "m", "files": [{"name": "x", "data": data}], "fields": {"lable": "x"}}
    status, reply, _ = service.post(body, "/api/v1/baseline")
    assert (status, "lable" in reply["error"]) == (400, True)


def test_advice_on_its_columns_says_how_to_follow_it_in_the_settings(tmp_path):
    log = write_lines(tmp_path / "log.jsonl", SERVED)
    unclear = table(tmp_path, "test.csv", left=TRUTH, right=ANSWER)
    assert "in the settings instead, as `sources: {test.csv:" in refusal(log, "--baseline", unclear)
    rivals = table(tmp_path, "two.csv", label=TRUTH, y_pred=ANSWER, predicted=TRUTH)
    assert "in the settings instead" in refusal(log, "--baseline", rivals)
    assert "settings instead" not in refusal(log, "--baseline", tmp_path / "no --label.csv")
