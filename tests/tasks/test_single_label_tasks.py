"""Binary and multiclass models: small inputs with known answers."""

from pytest import approx

from tests.support.rig import fed, pairs


def figures(scores):
    return {key: value for key, value in scores["binary"].items() if "interval" not in key}


def test_precision_recall_and_f1_of_a_binary_model():
    scores = fed(pairs(*["1>1"] * 80, *["0>1"] * 20, *["1>0"] * 40)).overall()
    assert figures(scores) == approx({"precision": 0.8, "recall": 2 / 3, "f1": 8 / 11})
    assert scores["headline_f1"] == approx(8 / 11)


def test_only_negatives_leave_f1_undefined():
    rig = fed(pairs("0>0", "0>0", "0>0"))
    rig.time += 200
    assert figures(rig.overall()) == {"precision": None, "recall": None, "f1": None}
    assert rig.series("f1mon_headline_f1") == []
    assert rig.report()["incidents"] == []


def test_a_class_that_is_always_missed_has_f1_zero_and_no_precision():
    rig = fed(pairs("1>0", "1>0", "0>0"))
    assert figures(rig.overall()) == {"precision": None, "recall": 0, "f1": 0}
    assert rig.series("f1mon_headline_f1", window="5m") == [0]


def test_macro_f1_is_the_mean_of_f1s():
    assert fed(pairs("a>a", "a>b", "a>b", "b>b")).overall()["macro"]["f1"] == approx(0.5)


def test_a_class_never_seen_before_counts_and_is_flagged():
    model = fed(pairs("a>a", "z>a")).model()
    assert model["overall"]["classes"]["a"]["precision"] == 0.5
    assert model["overall"]["classes"]["z"]["support"] == 1
    assert model["new_classes"] == ["z"]


def test_spellings_of_one_are_one_class():
    events = [{"label": 1, "prediction": "1"}, {"label": 1.0, "prediction": True}]
    classes = fed([*events, *pairs("1.0>TRUE", " 1 >1")]).overall()["classes"]
    assert {name: c["tp"] for name, c in classes.items()} == {"1": 4}
    assert set(fed(pairs("01>1")).overall()["classes"]) == {"01", "1"}


def test_one_stray_value_leaves_a_model_binary():
    rig = fed(pairs(*["1>1", "0>0"] * 10, "oops>0"))
    assert (rig.model()["task"], rig.overall()["headline_f1"]) == ("binary", 1)
    assert any("oops" in warning for warning in rig.report()["warnings"])
    assert fed(pairs(*["1>1", "0>0", "2>2"] * 10)).model()["task"] == "multiclass"


def test_a_value_that_is_never_right_leaves_a_model_binary_however_often_it_comes():
    rig = fed(pairs(*["1>1", "0>0"] * 100, *["0>error"] * 10))
    assert (rig.model()["task"], rig.overall()["headline_f1"]) == ("binary", 1)
    assert any('"error"' in warning for warning in rig.report()["warnings"])
