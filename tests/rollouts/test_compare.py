"""The verdict on a new version, from files and from a snapshot."""

import json
from random import Random
from statistics import fmean

import pytest
from sklearn.metrics import f1_score

from monitor.counts.cells import WHOLE_MODEL
from monitor.view.compare import VersionComparison
from monitor.view.model import ModelView
from monitor.web.page.scope import Scope
from tests.rollouts.traffic import in_order, served, shadowed
from tests.support.command import f1mon
from tests.support.rig import Rig, fed, write_lines

HOUR = range(60)


def compared(tmp_path, events, *flags, **settings):
    log, config = write_lines(tmp_path / "log.jsonl", events), tmp_path / "f1mon.yaml"
    config.write_text(json.dumps(settings))
    pair = "--candidate", "v2", "--against", "v1"
    result = f1mon("compare", "default", log, *pair, "--config", config, "--format=json", *flags)
    return result.exit_code, json.loads(result.stdout)


def macro_f1(events, version):
    own = [(e["label"], e["prediction"]) for e in events if e["version"] == version]
    return f1_score(*zip(*own, strict=True), average="macro")


@pytest.mark.parametrize(
    ("skill", "per_minute", "code", "verdict"),
    [(0.9, 100, 0, "promote"), (0.6, 100, 1, "roll_back"), (0.85, 1, 3, "undecided")],
)
def test_the_verdict_is_the_exit_code(tmp_path, skill, per_minute, code, verdict):
    events = in_order(served("v1", HOUR, 0.85), served("v2", HOUR, skill, per_minute))
    exit_code, found = compared(tmp_path, events)
    assert (exit_code, found["verdict"], found["paired"]) == (code, verdict, False)
    assert found["candidate"]["f1"] == pytest.approx(macro_f1(events, "v2"))
    plain = macro_f1(events, "v2") - macro_f1(events, "v1")
    assert found["difference"] == pytest.approx(plain, abs=0.01 if per_minute == 1 else 0.002)


def test_a_wider_margin_lets_a_worse_version_through(tmp_path):
    events = in_order(served("v1", HOUR, 0.9), served("v2", HOUR, 0.8))
    assert [compared(tmp_path, events, "--margin", own)[0] for own in (0.02, 0.15)] == [1, 0]


def test_only_the_time_when_both_ran_counts(tmp_path):
    """Traffic got harder for both as the canary began, and then the canary took more of it."""
    before = served("v1", range(-120, 0), 0.99)
    ramp = [served("v1", HOUR, 0.9, 380), served("v2", HOUR, 0.9, 20)]
    later = [served("v1", range(60, 120), 0.7, 100), served("v2", range(60, 120), 0.7, 300)]
    _, found = compared(tmp_path, in_order(before, *ramp, *later))
    assert (found["from"], found["against"]["n"]) == ("2026-01-01T00:00:00Z", 60 * 480)
    assert found["candidate"]["f1"] < found["against"]["f1"] - 0.05
    assert abs(found["difference"]) < 0.015


def test_it_names_the_class_and_the_segment_behind_it(tmp_path):
    new = [
        e | {"prediction": "billing"}
        if (e["label"], e["segments"]["region"]) == ("refund", "eu")
        else e
        for e in served("v2", HOUR, 0.9)
    ]
    _, found = compared(tmp_path, in_order(served("v1", HOUR, 0.9), new))
    assert {own["class"] for own in found["classes"]} == {"refund", "billing"}
    assert [own["segment_value"] for own in found["segments"]] == ["eu"]


def test_the_same_ids_are_paired_with_a_join_and_decide_sooner(tmp_path):
    events = list(shadowed(served("v1", range(15), 0.7), "v2", 0.003))
    labels = {e["id"]: {"id": e["id"], "ts": e["ts"] + 5, "label": e["label"]} for e in events}
    apart = [*({**e, "label": None} for e in events), *labels.values()]
    _, unpaired = compared(tmp_path, events)
    _, paired = compared(tmp_path, in_order(apart), join={})
    assert (unpaired["verdict"], unpaired["paired"]) == ("undecided", False)
    assert (paired["verdict"], paired["paired"]) == ("promote", True)
    plain = macro_f1(events, "v2") - macro_f1(events, "v1")
    assert paired["difference"] == pytest.approx(plain, abs=1e-4)


def test_corrections_and_a_restart_leave_the_paired_counts_exact():
    events = list(shadowed(served("v1", range(5), 0.8), "v2", 0.1))
    rig = fed(events, join={}, clock="event")
    rig.restart()
    corrected = {e["id"] for e in events[::10]}
    rig.feed({"id": name, "ts": events[-1]["ts"] + 1, "label": "cancel"} for name in corrected)
    events = [e | {"label": "cancel"} if e["id"] in corrected else e for e in events]
    [found] = rig.model()["comparisons"]
    assert found["paired"] and found["candidate"]["n"] == 500
    for side in (found["candidate"], found["against"]):
        assert side["f1"] == pytest.approx(macro_f1(events, side["version"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["default", "--candidate", "v9", "--against", "v1"], "no version 'v9'; it has v1, v2"),
        (["other", "--candidate", "v2", "--against", "v1"], "no model 'other'"),
        (["default", "--candidate", "v1", "--against", "v1"], "the same version"),
        (
            ["default", "--candidate", "v2", "--against", "v1", "--wait", "1m"],
            "cannot go with files",
        ),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, arguments, message):
    log = write_lines(tmp_path / "log.jsonl", in_order(*(served(v, [0], 1) for v in ("v1", "v2"))))
    result = f1mon("compare", *arguments, log)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.slow
def test_an_identical_canary_of_a_long_tailed_model_does_not_read_worse():
    shape = {"classes": [f"c{n}" for n in range(150)], "weights": [1 / (n + 1) for n in range(150)]}
    old = list(served("v1", range(70), 0.85, 250, **shape))
    plain, changes, differences, marks = [], [], [], 0
    for seed in range(20):
        new = served("v2", range(60, 70), 0.85, 50, seed=seed, **shape)
        snapshot = fed(in_order(old, new), clock="event").snapshot()
        view = ModelView(snapshot, snapshot.models["default"])
        scope = Scope.one(view, "1h", view.slices.index(("version", "v2")))
        assert view.is_armed(WHOLE_MODEL)
        plain.append(scope.f1 - scope.baseline)
        changes.append(scope.change)
        differences.append(VersionComparison(view, "v2", "v1", 0.02).difference.value)
        marks += scope.fell
    assert fmean(plain) < -0.03
    assert abs(fmean(changes)) < 0.015 and abs(fmean(differences)) < 0.015 and marks <= 1


@pytest.mark.parametrize("per_flush", [10**6, 3000], ids=["at once", "in parts"])
@pytest.mark.parametrize(
    "alone",
    [("v1", range(20, 60)), ("v2", range(20, 60)), ("v1", range(20, 640))],
    ids=["rolled back", "took over", "paused"],
)
def test_hard_traffic_that_one_version_met_alone_changes_nothing(alone, per_flush):
    version, minutes = alone
    shared = [range(20), *([range(640, 660)] if minutes.stop == 640 else [])]
    together = [served(v, own, skill) for own in shared for v, skill in (("v1", 0.9), ("v2", 0.8))]
    together = in_order(*together)
    events, rig = in_order(together, served(version, minutes, 0.5, 50)), Rig(clock="event")
    for start in range(0, len(events), per_flush):
        rig.feed(events[start : start + per_flush])
        rig.flush()
    snapshot = rig.snapshot()
    found = VersionComparison(ModelView(snapshot, snapshot.models["default"]), "v2", "v1", 0.02)
    assert found.labels == [len(together) // 2] * 2
    plain = macro_f1(together, "v2") - macro_f1(together, "v1")
    assert found.difference.value == pytest.approx(plain, abs=0.002)


def test_a_week_of_nightly_pauses_stays_out_of_the_comparison():
    rig, canary = Rig(clock="event"), 0
    for day in range(-7, 0):
        minutes = range(day * 1440, day * 1440 + 1440, 10)
        new = list(served("v2", minutes[:72], 0.9, 10))
        rig.feed(
            in_order(served("v1", minutes[:72], 0.9, 10), new, served("v1", minutes[72:], 0.5, 10))
        )
        canary += len(new)
    view = ModelView(snapshot := rig.snapshot(), snapshot.models["default"])
    assert VersionComparison(view, "v2", "v1", 0.02).labels == [canary] * 2


def test_the_later_version_is_the_candidate_whatever_its_traffic():
    rig = fed(served("v1", range(-60, 9), 0.9, 5), clock="event")
    rig.flush()
    rig.feed(in_order(served("v2", range(9, 30), 0.9), served("v1", range(10, 30), 0.9, 5)))
    assert rig.model()["comparisons"][0]["candidate"]["version"] == "v2"


@pytest.mark.parametrize("strays", [1, 12])
def test_answers_that_are_no_class_count_against_a_version(tmp_path, strays):
    new = [
        event | {"prediction": f"stray {number // 10 % strays}"} if number % 10 == 0 else event
        for number, event in enumerate(served("v2", HOUR, 0.85))
    ]
    events = in_order(served("v1", HOUR, 0.85), new)
    _, found = compared(tmp_path, events)
    plain = macro_f1(events, "v2") - macro_f1(events, "v1")
    assert (found["verdict"], found["difference"]) == ("roll_back", pytest.approx(plain, abs=0.01))
    assert found["against"]["interval"][0] > 0.85


def test_no_region_is_blamed_for_a_version_that_is_worse_everywhere():
    def named(seed):
        random = Random(seed)
        sides = served("v1", range(20), 0.9, seed=seed), served("v2", range(20), 0.8, seed=seed)
        events = [e | {"segments": {"region": random.randrange(8)}} for e in in_order(*sides)]
        [found] = fed(events, clock="event").model()["comparisons"]
        return found["segments"]

    assert [seed for seed in range(20) if named(seed)] == []
