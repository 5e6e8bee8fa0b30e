"""`accept` and `resolve` do what they say, to what they name, however often they are given."""

import pytest

from monitor.track.operations import NotAccepted, NotFound, Target, accept, resolve
from tests.alerts.test_one_cause import world
from tests.alerts.traffic import classifier, feed, mixed, send

MODEL = Target("default")


def fallen():
    return feed().send(classifier("abc", 0.94), 60).send(classifier("abc", 0.8), 30)


def named(incident):
    return Target("default", key=incident["key"])


def test_resolving_keeps_the_note_and_pages_again_if_the_drop_goes_on():
    run = fallen()
    resolve(run.rig.tracker, MODEL, "rolled back")
    with pytest.raises(NotFound):
        resolve(run.rig.tracker, MODEL)
    run.rig.restart()
    found = run.send(classifier("abc", 0.8), 30).incidents()
    assert {(i["resolution"], i["note"]) for i in found} == {
        ("operator", "rolled back"),
        (None, None),
    }


@pytest.mark.parametrize("first", [accept, resolve])
@pytest.mark.parametrize("by_key", [False, True])
def test_accepting_after_either_command_leaves_a_baseline_that_pages(first, by_key):
    run = fallen()
    target = named(*run.incidents()) if by_key else MODEL
    first(run.rig.tracker, target)
    accept(run.rig.tracker, target)
    baseline = run.rig.model()["baseline"]
    assert baseline["headline_f1"] == pytest.approx(0.8, abs=0.04)
    assert accept(run.rig.tracker, target).resolved == []
    assert run.rig.model()["baseline"] == baseline
    assert len(run.send(classifier("abc", 0.8), 60).incidents()) == 1
    assert None in run.send(classifier("abc", 0.4), 10).resolutions("f1_drop")


def test_accepting_says_what_the_baseline_was_and_is():
    [change] = accept(fallen().rig.tracker, MODEL).baselines
    assert (change.before, change.after) == pytest.approx((0.94, 0.8), abs=0.02)


def test_accepting_a_ticket_leaves_the_page_beside_it():
    def stuck(random):
        return classifier("01", 0.9)(random) | {"prediction": "0"}

    run = feed().send(classifier("01", 0.9), 60).send(stuck, 20)
    accept(run.rig.tracker, named(*run.incidents("drift")))
    run.send(stuck, 30)
    assert (run.resolutions("drift"), run.resolutions("f1_drop")) == (["accepted"], [None])
    assert run.rig.model()["baseline"]["headline_f1"] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("part", [("region", "eu"), ("lang", "de")])
def test_accepting_by_any_listed_segment_leaves_nothing_open(part):
    down = world({"region": "eu"})
    run = feed().send(world(), 100, 200).send(down, 30, 200)
    accept(run.rig.tracker, Target("default", slice=part))
    assert run.send(down, 200, 200).resolutions() == ["accepted"]
    assert None in run.send(world({"region": "eu"}, accuracy=0.2), 20, 200).resolutions()


def test_a_version_can_be_accepted():
    def canary(accuracy):
        usual = classifier("abc", 0.94, version="v1")
        return mixed((9, usual), (1, classifier("abc", accuracy, version="v2")))

    run = feed().send(classifier("abc", 0.94, version="v1"), 100).send(canary(0.7), 60)
    result = accept(run.rig.tracker, Target("default", slice=("version", "v2")))
    assert {change.what: change.after for change in result.baselines} == pytest.approx(
        {"F1 of version=v2": 0.7, "F1": 0.916, "F1 of version=v1": 0.94}, abs=0.04
    )
    versions = run.rig.model()["detector"]["segments"]["version"]
    assert versions["v1"]["baseline_f1"] == pytest.approx(0.94, abs=0.01)
    assert run.send(canary(0.7), 200).resolutions() == ["accepted"]
    assert None in run.send(canary(0.2), 30).resolutions()


def test_a_floor_is_refused_with_the_reason():
    run = feed(defaults={"alerts": {"min_f1": 0.9}}).send(classifier("abc", 0.7), 30)
    with pytest.raises(NotAccepted, match="only the settings can lower"):
        accept(run.rig.tracker, MODEL)
    assert run.resolutions() == [None]


def test_a_second_accept_does_not_take_a_fall_that_has_deepened():
    run = fallen().send(classifier("abc", 0.4), 3)
    accept(run.rig.tracker, MODEL)
    baseline = run.rig.model()["baseline"]
    assert accept(run.rig.tracker, MODEL).baselines == []
    assert run.rig.model()["baseline"] == baseline


@pytest.mark.parametrize("command", [accept, resolve])
def test_closing_a_page_leaves_the_class_mix_ticket_beside_it(command):
    def traffic(share, accuracy):
        def make(random):
            truth = "c" if random.random() < share else random.choice("ab")
            is_right = random.random() < (0.6 if truth == "c" else accuracy)
            return {"label": truth, "prediction": truth if is_right else "ba"[truth == "b"]}

        return make

    run = send(send(feed(), traffic(0.1, 0.98), 48), traffic(0.6, 0.98), 80)
    [ticket] = run.rig.tracker.models["default"].alerts.incidents.open
    assert "class_mix" in {cause.alert.name for cause in ticket.causes}
    [page] = run.send(traffic(0.6, 0.4), 20).incidents("f1_drop")
    [ended] = command(run.rig.tracker, named(page)).resolved
    assert (ended.incident.kind, run.resolutions("drift")) == ("f1_drop", [None])


def test_a_fault_in_a_slice_that_is_not_watched_is_one_page_that_can_be_accepted():
    def world(accuracy):
        parts = {"a": 0.94, "b": 0.94, "c": accuracy}
        return mixed(*((1, classifier("abc", f1, segments={"s": s})) for s, f1 in parts.items()))

    run = feed(limits={"streams": 12}).send(world(0.94), 60).send(world(0.3), 40)
    accept(run.rig.tracker, MODEL)
    assert run.resolutions() == ["accepted"]
