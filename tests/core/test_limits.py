"""Each limit, and what happens past it."""

import pytest

from tests.core.support import Rig, fed, pairs

GOOD = {"label": "a", "prediction": "a"}


def nested(depth):
    return b'{"label":"a","prediction":"a","x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("limits", "within", "past", "reason"),
    [
        ({"message_bytes": 100}, GOOD | {"x": "x" * 60}, GOOD | {"x": "x" * 70}, "too_large"),
        ({"depth": 5}, nested(5), nested(6), "too_deep"),
        ({}, GOOD | {"text": "[{" * 500}, nested(100_000), "too_deep"),
        (
            {"name_length": 9},
            GOOD | {"label": "x" * 9},
            GOOD | {"label": "x" * 10},
            "name_too_long",
        ),
        (
            {"name_length": 9},
            GOOD | {"version": "x" * 9},
            GOOD | {"model": "x" * 10},
            "name_too_long",
        ),
        ({"name_length": 9}, GOOD, GOOD | {"segments": {"s": "x" * 10}}, "name_too_long"),
        ({"name_length": 9}, GOOD, GOOD | {"segments": {"x" * 10: "v"}}, "name_too_long"),
        ({"models": 1}, GOOD, GOOD | {"model": "another"}, "too_many_models"),
        (
            {"segments": 2},
            GOOD | {"segments": {"a": 1, "b": 1}},
            GOOD | {"segments": {"a": 1, "b": 1, "c": 1}},
            "bad_segments",
        ),
    ],
)
def test_past_a_limit_one_message_is_rejected(limits, within, past, reason):
    rig = Rig(limits=limits)
    assert rig.send(within, past, within) == [reason]
    assert rig.overall()["n"] == 2
    assert rig.series("f1mon_rejects_total", reason=reason) == [1]


def test_two_folded_classes_are_never_a_right_answer():
    rig = fed(pairs("a>a", "a>a", "a>a"), limits={"classes": 1})
    rig.report()
    rig.send(*pairs("x>y", "z>z"))
    scores = rig.overall()
    assert scores["accuracy"] == 0.8
    assert [scores["classes"]["(other)"][key] for key in ("tp", "fp", "fn")] == [1, 1, 1]
    assert scores["confusion"]["(other)"] == {"(other)": 1, "(another other)": 1}
    assert any("approximate" in warning for warning in rig.report()["warnings"])
    assert rig.series("f1mon_folded_total", kind="class") == [4]


def test_the_busiest_values_get_the_slots():
    values = ["junk1", "junk2", "eu", "eu", "us", "us"]
    rig = fed([GOOD | {"segments": {"s": v}} for v in values], limits={"segment_values": 2})
    assert set(rig.model()["segments"]["s"]) == {"eu", "us", "(other)"}


def test_the_rarest_idle_name_gives_up_its_slot():
    rig = Rig(limits={"segment_values": 2, "classes": 2})
    for name in ("common", "common", "rare"):
        rig.send({"label": name, "prediction": name, "version": name})
    rig.report()
    rig.time += 25 * 3600
    rig.report()
    rig.send({"label": "new", "prediction": "new", "version": "new"})
    model, totals = rig.model(), {"common": 2, "new": 1, "(other)": 1}
    assert {name: s["n"] for name, s in model["segments"]["version"].items()} == totals
    assert {name: c["tp"] for name, c in model["overall"]["classes"].items()} == totals
    assert list(model["segments"]["version"]["new"]["classes"]) == ["new"]


def test_idle_segments_and_models_give_up_their_slots():
    rig = Rig(limits={"segments": 1, "models": 2})
    rig.send(GOOD | {"segments": {"old": 1}}, GOOD | {"model": "junk"})
    rig.report()
    rig.send(GOOD | {"segments": {"new": 1}})
    assert list(rig.model()["segments"]) == ["old"]
    assert rig.series("f1mon_folded_total", model="default", kind="segment") == [1]
    rig.time += 25 * 3600
    rig.report()
    assert rig.send(GOOD | {"segments": {"new": 1}}, GOOD | {"model": "real"}) == []
    assert list(rig.report()["models"]) == ["default", "real"]
    values = rig.model()["segments"]
    assert {v: s["n"] for v, s in values.pop("new").items()} == {"1": 1, "(missing)": 2}
    assert values == {}


def test_a_key_of_its_own_in_every_event_stays_bounded():
    rig = fed([GOOD | {"segments": {"region": "eu", f"k{i}": 1}} for i in range(3000)])
    segments = rig.model()["segments"]
    assert (len(segments), segments["region"]["eu"]["n"]) == (50, 3000)


def test_class_series_of_segments_go_first_and_headlines_never():
    events = [e for v in "wxyz" for e in pairs("a>a", "b>b", "c>a", segments={"s": v})]
    samples = [line for line in fed(events).text().splitlines() if not line.startswith("#")]
    rig = fed(events, limits={"series": len(samples) - 1})
    assert rig.series("f1mon_class_f1", segment="s") == []
    assert rig.series("f1mon_class_f1", segment="") and rig.series("f1mon_f1", segment="s")
    assert rig.series("f1mon_series_dropped") == [
        sum("class=" in s and '"s"' in s for s in samples)
    ]
    starved = fed(events, limits={"series": 1})
    assert (len(starved.series("f1mon_headline_f1")), starved.series("f1mon_f1")) == (15, [])
    assert starved.series("f1mon_events_total", outcome="accepted") == [12]


def test_models_with_many_classes_export_them_for_the_whole_model_only():
    rig = fed(pairs("a>a", "b>b", "c>a", segments={"s": "x"}), limits={"segment_class_series": 2})
    assert rig.series("f1mon_class_f1", segment="s") == []
    assert len(rig.series("f1mon_class_f1", segment="", window="5m")) == 3
    assert len(rig.model()["segments"]["s"]["x"]["classes"]) == 3


def test_slices_past_the_stream_limit_say_that_they_are_off():
    rig = fed([GOOD | {"segments": {"s": v}} for v in "xyz"], limits={"streams": 4})
    states = [own["state"] for own in rig.model()["detector"]["segments"]["s"].values()]
    assert sorted(states) == ["learning", "off", "off"]


def test_a_model_with_events_on_their_way_is_not_idle():
    rig = fed([GOOD], limits={"models": 1})
    rig.report()
    rig.time += 25 * 3600
    rig.report()
    assert rig.send(GOOD) + rig.send(GOOD | {"model": "another"}) == ["too_many_models"]
    assert rig.overall()["n"] == 2
