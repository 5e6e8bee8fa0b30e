"""A bug that writes ids in a name's place costs a warning, and nothing that lasts."""

import gc
from collections import Counter
from random import Random
from uuid import UUID

import pytest

from monitor.counts.sparse import Counts
from tests.support.rig import NOON, Rig, pairs

DAY = 86_400


def ids(count, seed=1):
    random = Random(seed)
    return [str(UUID(int=random.getrandbits(128))) for _ in range(count)]


def healthy(rig, minutes, wrong=2, **more):
    """Twenty labels a minute."""
    for _ in range(minutes):
        rig.time += 60
        assert rig.send(*pairs(*["a>a", "b>b"] * (10 - wrong // 2), *["a>b"] * wrong, **more)) == []
        rig.flush()


def warnings(rig):
    return " ".join(rig.report()["warnings"])


def test_junk_classes_leave_with_the_windows_and_every_event_still_counts():
    clean, rig = Rig(), Rig()
    for own in (clean, rig):
        healthy(own, 30, segments={"s": "x"})
    rig.send(*({"label": "a", "prediction": name, "segments": {"s": "x"}} for name in ids(2000)))
    assert "2,000 of its classes came in one event each" in warnings(rig)
    for own in (clean, rig):
        for _ in range(3):
            own.time += DAY / 2
            healthy(own, 10, segments={"s": "x"})
    rig.restart()

    overall = rig.overall()
    assert set(overall["classes"]) == {"a", "b", "(other)"}
    assert overall["confusion"] == {
        "a": {"a": 540, "b": 120, "(other)": 2000},
        "b": {"b": 540},
    }
    assert rig.model()["windows"] == clean.model()["windows"]
    assert "2,000 classes that came in one event each were moved" in warnings(rig)
    assert "limits.classes" not in warnings(rig)
    assert len(rig.checkpoint()) < 1.5 * len(clean.checkpoint())


def test_a_real_long_tail_is_never_swept():
    rig = Rig()
    rig.send(*pairs(*(f"c{number}>c{number}" for number in range(1000))))
    rig.time += 2 * DAY
    healthy(rig, 2)
    assert len(rig.overall()["classes"]) == 1002
    assert "one event each" not in warnings(rig)


def test_junk_models_displace_no_baseline_and_lock_nobody_out():
    rig = Rig(limits={"models": 60})
    healthy(rig, 30, model="real")
    rig.time += 2 * DAY
    baseline = rig.model("real")["baseline"]
    for start in range(0, 200, 20):
        rig.send(*(pairs("a>a", model=name)[0] for name in ids(200)[start : start + 20]))
        rig.flush()
    assert baseline and rig.model("real")["baseline"] == baseline
    assert "59 models have had one event each" in warnings(rig)

    assert rig.send(*pairs("a>a", "b>b", model="busy")) == []
    # One that sends an event at a time is let in on its second.
    assert [rig.send(*pairs("a>a", model="slow")) for _ in range(2)] == [["too_many_models"], []]
    assert {"real", "busy", "slow"} <= rig.report()["models"].keys()


def test_a_flood_of_models_is_dropped_once_it_has_left_the_windows():
    rig = Rig()
    rig.send(*(pairs("a>a", model=name)[0] for name in ids(150)))
    healthy(rig, 1, model="real")
    rig.time += 2 * DAY
    healthy(rig, 1, model="real")
    assert list(rig.report()["models"]) == ["real"]


def test_a_bad_canary_pages_amid_junk_versions():
    rig = Rig(limits={"segment_values": 100})
    healthy(rig, 60, version="v1")
    rig.send(*(pairs("a>a", version=name)[0] for name in ids(300)))
    assert "of its versions came in one event each" in warnings(rig)
    for _ in range(30):
        rig.send(*pairs("a>b", "b>a", "a>a", "a>b", version="v2"))
        healthy(rig, 1, version="v1")
    drops = [own for own in rig.report()["incidents"] if own["kind"] == "f1_drop"]
    assert [(own["segment"], own["segment_value"]) for own in drops] == [("version", "v2")]


@pytest.mark.parametrize("model", ["default", "another"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_time_of_zero_is_not_when_the_monitor_began(model, is_first):
    rig, batches = Rig(), [pairs("a>a", ts=0, model=model), pairs("a>a", "b>a")]
    for batch in batches if is_first else batches[::-1]:
        rig.send(*batch)
        rig.flush()
    assert rig.time == NOON and rig.report()["since"] == "2026-01-01T12:00:00Z"
    assert sum(own["overall"]["n"] for own in rig.report()["models"].values()) == 3


def broken_for_a_while(rig):
    """It ends on the next day, when the hours have been fitted."""
    segments = {"s": "x", "t": "y"}
    healthy(rig, 60, segments=segments)
    names = ids(2000)
    for start in range(0, len(names), 50):
        rig.time += 60
        predictions = [*names[start : start + 50], *["surge"] * 10 * (start > 500)]
        rig.send(*({"label": "a", "prediction": p, "segments": segments} for p in predictions))
        rig.flush()
    rig.time += DAY / 2
    healthy(rig, 30, segments=segments)


def test_junk_classes_do_not_widen_the_interval_of_the_baseline():
    rig = Rig()
    broken_for_a_while(rig)
    [page] = [own for own in rig.report()["incidents"] if own["kind"] == "f1_drop"]
    low, high = page["explanation"]["before"]["interval"]
    assert 0.85 < low < 0.9 < high < 0.95


def test_an_incident_leaves_no_counts_for_the_garbage_collector():
    """Full collections are rare, so counts that are held by a cycle would pile up."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        rig = Rig()
        broken_for_a_while(rig)
        assert rig.report()["incidents"]
        gc.collect()
        assert not any(isinstance(lost, Counts) for lost in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def a_day_later(rig):
    for _ in range(3):
        rig.time += DAY / 2
        rig.flush()


def test_a_long_tail_that_is_mostly_missed_keeps_its_exact_score():
    random, rig = Random(1), Rig()
    names, weights = (
        [f"sku{rank}" for rank in range(4000)],
        [1 / (1 + n) ** 0.9 for n in range(4000)],
    )
    labels, guesses = (random.choices(names, weights, k=1500) for _ in range(2))
    rig.send(*({"label": y, "prediction": p} for y, p in zip(labels, guesses, strict=True)))
    before = rig.overall()
    assert sum(Counter(labels + guesses)[name] == 1 for name in names) > 600
    a_day_later(rig)
    assert rig.overall() == before
    assert "one event each" not in warnings(rig)


@pytest.mark.parametrize("keys", [["prediction"], ["label"], ["prediction", "label"]])
def test_ids_are_swept_from_either_side_and_later_rare_classes_stay(keys):
    rig = Rig()
    healthy(rig, 5)
    rig.send(*({"label": "a", "prediction": "a"} | dict.fromkeys(keys, name) for name in ids(600)))
    assert f"ids where `fields.{keys[0]}` points" in warnings(rig)
    a_day_later(rig)
    assert "macro and weighted figures, balanced accuracy and MCC are approx" in warnings(rig)
    rig.send(*pairs("rare>a"))
    a_day_later(rig)
    assert set(rig.overall()["classes"]) == {"a", "b", "rare", "(other)"}


def test_a_few_ids_are_kept_and_no_longer_blamed_on_a_producer():
    rig = Rig()
    rig.send(*({"label": "a", "prediction": name} for name in ids(100)))
    a_day_later(rig)
    assert len(rig.overall()["classes"]) == 101
    assert "have left the windows" in warnings(rig) and "producer" not in warnings(rig)


def test_the_positive_class_is_never_swept():
    rig = Rig(defaults={"task": "binary", "positive": "fraud"})
    rig.send(*pairs("ok>ok", "ok>ok", "ok>ok", "ok>fraud"))
    rig.send(*({"label": "ok", "prediction": name} for name in ids(600)))
    a_day_later(rig)
    rig.send(*pairs("fraud>fraud"))
    assert "were moved" in warnings(rig)
    assert rig.overall()["headline_f1"] == pytest.approx(2 / 3)


def test_two_quiet_versions_both_get_a_slot_amid_junk():
    rig = Rig(limits={"segment_values": 100})
    rig.send(*(pairs("a>a", version=name)[0] for name in ids(150)))
    rig.flush()
    for version in ["v2", "v3"] * 20:
        rig.send(*pairs("a>a", version=version))
        rig.flush()
    for version in ("v2", "v3"):
        assert rig.series("f1mon_support", segment_value=version, window="1h") == [19]


def test_a_retried_id_does_not_displace_a_model_with_a_baseline():
    rig = Rig(limits={"models": 1})
    healthy(rig, 30, model="real")
    a_day_later(rig)
    assert [rig.send(*pairs("a>a", model="junk")) for _ in range(2)] == [["too_many_models"]] * 2
    assert rig.send(*pairs(*["a>a"] * 5, model="next")) == []


def test_a_restart_remembers_the_models_that_were_turned_away():
    """Otherwise the journal's acknowledged event would be rejected after a crash."""
    rig = Rig(limits={"models": 1})
    rig.send(*pairs("a>a", model="junk"))
    assert rig.send(*pairs("a>a", model="slow")) == ["too_many_models"]
    rig.restart()
    assert rig.send(*pairs("a>a", model="slow")) == []


def test_a_page_has_a_summary_when_the_headline_is_undefined():
    rig = Rig(defaults={"task": "binary"})
    for answers in [["0>0"] * 18 + ["1>1"] * 2] * 60 + [["0>error"] * 20] * 10:
        rig.time += 60
        rig.send(*pairs(*answers))
        rig.flush()
    [page] = [own for own in rig.report()["incidents"] if own["kind"] == "f1_drop"]
    assert page["summary"].startswith("The headline F1 is undefined. Classes: 0 (F1 1.00 to 0.00)")


def test_a_first_event_with_a_time_of_zero_does_not_delay_the_baseline():
    rig = Rig(clock="event")
    rig.send(*pairs("a>a", ts=0))
    rig.flush()
    for minute in range(30):
        rig.send(*pairs(*["a>a", "b>b"] * 10, ts=NOON - 3000 + 60 * minute))
        rig.flush()
    assert rig.model()["baseline"]


def test_series_that_fit_are_exported_for_a_model_with_no_labels():
    events = [{"prediction": "a", "segments": {"s": str(value)}} for value in range(20)]
    free, tight = Rig(), Rig(limits={"series": 400})
    for rig in (free, tight):
        rig.send(*events)
    assert tight.series("f1mon_series_dropped") == [0]
    assert tight.series("f1mon_predictions") == free.series("f1mon_predictions")
