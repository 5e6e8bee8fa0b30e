"""Weighted scores against scikit-learn's with `sample_weight`."""

import math
from random import Random

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from monitor.counts.merge import merge
from monitor.kafka import tally_counts
from monitor.pipeline import Aggregator
from monitor.service.live import in_batches
from monitor.tasks import Tasks
from tests.chaos.load import encoded
from tests.chaos.reports import differences
from tests.support.command import replayed
from tests.support.rig import NOON, Rig, fed, write_lines

WEIGHT = {"fields": {"weight": "w"}}
PARTS = ("precision", "recall", "f1")
WEIGHTS = {
    "sampling": lambda random: random.choice([1, 1, 50, 1 / 0.03]),
    "tiny": lambda random: random.uniform(1e-4, 1e-3),
    "whole range": lambda random: 10 ** random.uniform(-4, 6),
    "some zero": lambda random: random.choice([0, 1, 2.5]),
}


def events_of(classes, weight, count=1500, seed=0):
    random, found = Random(seed), []
    for number in range(count):
        label = random.choice(classes)
        score = random.betavariate(*((4, 2) if label == "1" else (2, 4)))
        guess = label if random.random() < 0.7 else random.choice(classes)
        found.append(
            {
                "id": number,
                "label": label,
                "prediction": str(int(score > 0.5)) if len(classes) == 2 else guess,
                "score": score,
                "w": weight(random),
                "segments": {"sex": random.choice("fm")} if number % 7 else {},
            }
        )
    return found


def columns(events, *keys):
    return ([event[key] for event in events] for key in keys)


def assert_as_sklearn(scores, events):
    truth, answer, weights = columns(events, "label", "prediction", "w")
    given, classes = {"sample_weight": weights}, sorted({*truth, *answer})
    assert scores["n"] == len(events)
    by_class = metrics.precision_recall_fscore_support(truth, answer, **given)
    for name, *expected in zip(classes, *by_class, strict=True):
        assert [scores["classes"][name][key] for key in (*PARTS, "support")] == approx(expected)
    for average in ("macro", "micro", "weighted"):
        expected = metrics.precision_recall_fscore_support(truth, answer, average=average, **given)
        assert [scores[average][part] for part in PARTS] == approx(expected[:3])
    assert scores["mcc"] == approx(metrics.matthews_corrcoef(truth, answer, **given))
    balanced = metrics.balanced_accuracy_score(truth, answer, **given)
    assert scores["balanced_accuracy"] == approx(balanced)
    if "confusion" in scores:
        found = [[scores["confusion"][t].get(p, 0) for p in classes] for t in classes]
        assert np.array(found) == approx(metrics.confusion_matrix(truth, answer, **given))


@pytest.mark.parametrize("kind", WEIGHTS)
def test_classes_and_segments(kind):
    events = events_of("abcd", WEIGHTS[kind])
    model = fed(events, **WEIGHT).model()
    assert_as_sklearn(model["overall"], events)
    assert_as_sklearn(model["windows"]["5m"], events)
    for value in ("f", "(missing)"):
        own = [event for event in events if event["segments"].get("sex", "(missing)") == value]
        assert_as_sklearn(model["segments"]["sex"][value], own)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_curves_losses_and_fairness(kind):
    events = events_of("01", WEIGHTS[kind], 4000)
    model = fed(events, **WEIGHT, defaults={"fairness": ["sex"]}).model()
    labels, scores, weights = columns(events, "label", "score", "w")
    truth, given, own = list(map(int, labels)), {"sample_weight": weights}, model["overall"]
    bound = own.get("ranking_doubt", 0.002)
    assert own["roc_auc"] == approx(metrics.roc_auc_score(truth, scores, **given), abs=bound)
    precision = metrics.average_precision_score(truth, scores, **given)
    assert own["average_precision"] == approx(precision, abs=bound)
    assert own["brier"] == approx(metrics.brier_score_loss(truth, scores, **given))
    assert own["log_loss"] == approx(metrics.log_loss(truth, scores, **given))
    assert own["mean_score"] == approx(np.average(scores, weights=weights))
    women = [event for event in events if event["segments"].get("sex") == "f"]
    truth, answer, weights = columns(women, "label", "prediction", "w")
    tn, fp, fn, tp = metrics.confusion_matrix(truth, answer, sample_weight=weights).ravel()
    group = model["fairness"]["sex"]["groups"]["f"]
    rates = [len(women), (tp + fp) / sum(weights), fp / (fp + tn), fn / (fn + tp)]
    assert [group[key] for key in ("n", "selection_rate", "fpr", "fnr")] == approx(rates)


def test_lists():
    random = Random(0)
    events = [
        {key: random.sample("abcd", random.randint(1, 3)) for key in ("label", "prediction")}
        | {"w": random.uniform(0.1, 40)}
        for _ in range(500)
    ]
    own = fed(events, **WEIGHT, defaults={"task": "multilabel"}).overall()
    *sides, weights = columns(events, "label", "prediction", "w")
    truth, answer = map(MultiLabelBinarizer(classes=list("abcd")).fit_transform, sides)
    for ours, theirs in {"macro": "macro", "micro": "micro", "per_event": "samples"}.items():
        f1 = metrics.f1_score(truth, answer, average=theirs, sample_weight=weights)
        assert own[ours]["f1"] == approx(f1)
    assert own["hamming_loss"] == approx(metrics.hamming_loss(truth, answer, sample_weight=weights))
    assert own["exact_match"] == approx(
        metrics.accuracy_score(truth, answer, sample_weight=weights)
    )


@pytest.mark.parametrize(
    ("task", "right", "wrong", "figure"),
    [
        ("hierarchy", ("a/b", "a/b"), ("a/b", "c/b"), lambda own: own["levels"][0]["accuracy"]),
        ("set", (["x"], ["x"]), (["x"], ["y"]), lambda own: own["headline_f1"]),
        ("claims", (["entailed"], "."), (["neutral"], "."), lambda own: own["claims"]["supported"]),
    ],
)
def test_one_wrong_event_that_weighs_three(task, right, wrong, figure):
    events = [{"label": t, "prediction": p, "w": w} for (t, p), w in ((right, 1), (wrong, 3))]
    own = fed(events, **WEIGHT, defaults={"task": task}).overall()
    assert (own["n"], figure(own)) == (2, approx(0.25))


def test_through_a_join_corrections_and_restarts():
    events, rig, random = (
        events_of("abc", WEIGHTS["whole range"], 600),
        Rig(join={}, **WEIGHT),
        Random(1),
    )
    for event in events:
        on_label = event["id"] % 2
        rig.send(
            {key: event[key] for key in ("id", "prediction")} | {"w": 7 if on_label else event["w"]}
        )
        rig.send({"id": event["id"], "label": "a"} | ({"w": event["w"]} if on_label else {}))
    rig.restart()
    rig.time += 1
    for event in events:
        correction = {"id": event["id"], "label": event["label"]}
        if event["id"] % 5 == 0:
            event["w"] = correction["w"] = random.uniform(1, 9)
        rig.send(correction)
    rig.send(*({"id": number, "retracted": True, "ts": rig.time + 1} for number in range(50)))
    assert_as_sklearn(rig.overall(), events[50:])


def test_a_pair_is_taken_back_at_the_weight_that_it_was_given():
    rig = Rig(join={}, defaults={"label_sampling": {"a": 0.1}})
    rig.send({"id": 1, "prediction": "a"}, {"id": 2, "prediction": "a"}, {"id": 1, "label": "a"})
    assert (
        "dropped its baseline" in rig.restart(join={}, defaults={"label_sampling": {"a": 0.5}})[1]
    )
    rig.send({"id": 1, "label": "b", "ts": NOON + 1}, {"id": 2, "label": "a"})
    assert rig.overall()["confusion"] == {"a": {"a": 2}, "b": {"a": 2}}


def test_through_workers():
    events, rig = events_of("abc", WEIGHTS["whole range"]), Rig(**WEIGHT)
    tallies = []
    for part in (events[::2], events[1::2]):
        worker = Aggregator(rig.settings, Tasks(rig.settings))
        for batch in in_batches("topic", list(map(encoded, part))):
            worker.add(worker.decode(batch, NOON).events)
        tallies.append(tally_counts.decode(tally_counts.encode(worker.flush(0)[0]))[0])
    rig.live.pipeline.aggregator.add_tally(merge(tallies))
    assert not list(differences(rig.overall(), fed(events, **WEIGHT).overall()))


def test_label_sampling_is_by_predicted_class_and_an_own_weight_wins():
    events = [{"prediction": p, "label": "a"} for p in "abc"] + [
        {"prediction": "b", "label": "b", "w": 3}
    ]
    rig = fed(events, **WEIGHT, defaults={"label_sampling": {"a": 1, "b": 0.02, "*": 0.5}})
    assert rig.overall()["confusion"] == {"a": {"a": 1, "b": 50, "c": 2}, "b": {"b": 3}}


def test_a_baseline_file_is_no_sample(tmp_path):
    test = write_lines(tmp_path / "test.jsonl", events := events_of("01", lambda random: 1))
    settings = {"label_sampling": {0: 0.02}, "baseline": {"file": str(test)}}
    found = replayed(tmp_path, test, defaults=settings)["models"]["default"]["overall"]
    assert found["test_f1"] == approx(fed(events).overall()["headline_f1"])
    assert found["headline_f1"] < 0.2


@pytest.mark.parametrize("weight", [-1, "inf", "NaN", 1e6 + 1, 1e-5, "heavy", [2]])
def test_a_bad_weight_rejects_its_event_alone(weight):
    rig = Rig(**WEIGHT)
    [rejection] = rig.feed([{"prediction": 1, "label": 1, "w": w} for w in (weight, None, "2")])
    assert (rejection.reason, "from 0.0001 to 1,000,000" in rejection.detail) == (
        "bad_weight",
        True,
    )
    assert rig.overall()["classes"]["1"]["tp"] == 3


def test_a_weight_is_not_read_until_it_is_named():
    assert fed([{"prediction": 1, "label": 1, "weight": -5}]).overall()["classes"]["1"]["tp"] == 1


def test_sums_near_their_limit_are_warned_of():
    rig = fed([{"prediction": 1, "label": 1, "w": 1e6}], **WEIGHT)
    rig.flush()
    labels = rig.tracker.models["default"].labels
    labels.merge()
    assert not any("overflow" in warning for warning in rig.report()["warnings"])
    for _ in range(24):
        labels.overall += labels.overall
    rig.tracker.models["default"].revision += 1
    assert math.isclose(rig.overall()["classes"]["1"]["tp"], 1e6 * 2**24)
    assert any("overflow" in warning for warning in rig.report()["warnings"])


def test_equal_weights_leave_every_interval_as_it_is():
    plain, heavy = (
        fed(
            events_of("01", lambda random, w=w: w), **WEIGHT, defaults={"fairness": ["sex"]}
        ).model()
        for w in (1, 40)
    )
    for part in ("headline_interval", "accuracy_interval", "binary"):
        assert not list(differences(heavy["overall"][part], plain["overall"][part]))
    assert not list(differences(heavy["fairness"], plain["fairness"]))
