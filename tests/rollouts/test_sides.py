"""A pair keeps its sides, and has a verdict only against a version that serves."""

import pytest

from monitor.track.operations import retire
from monitor.view.compare import VersionComparison
from monitor.view.model import ModelView
from tests.rollouts.traffic import in_order, served
from tests.support.command import f1mon
from tests.support.rig import Rig, fed, write_lines

GOOD, BAD = 0.9, 0.5


def verdicts(rig):
    found = {
        (pair["candidate"]["version"], pair["against"]["version"]): pair["verdict"]
        for pair in rig.model()["comparisons"]
    }
    assert sum(rig.series("f1mon_version_verdict")) == len(found)
    for (new, old), verdict in found.items():
        labels = {"candidate": new, "against": old, "verdict": verdict}
        assert rig.series("f1mon_version_verdict", **labels) == [1]
    return found


def play(rig, minutes, **versions):
    """Each version is given as its skill and its events a minute."""
    events = in_order(*(served(name, minutes, *shape) for name, shape in versions.items()))
    rig.feed(events)
    rig.flush()
    return events


@pytest.mark.parametrize(
    ("old", "new", "first_share"),
    [("v1", "v2", 10), ("stable", "canary", 10), ("v9", "v10", 50), ("v9", "v10", 53)],
)
def test_a_bad_version_that_takes_the_traffic_stays_on_trial(old, new, first_share):
    rig, log = Rig(clock="event"), []
    for start, share in [(0, first_share), (5, 90), (10, 99), (15, 90), (20, 95)]:
        shapes = {old: (GOOD, 100 - share), new: (BAD, share)}
        log += play(rig, range(start, start + 5), **shapes)
        rig.restart()
        assert verdicts(rig).keys() == {(new, old)}
    assert verdicts(rig) == verdicts(fed(log, clock="event")) == {(new, old): "roll_back"}


def test_the_sides_outlast_the_oldest_counts():
    rig = Rig(clock="event")
    play(rig, [-20_000], stable=(GOOD, 90), canary=(BAD, 10))
    for start in range(-19_900, 0, 4000):
        hours = range(start, start + 3900, 120)
        alone = served("stable", [hour + 60 for hour in hours], GOOD, 20)
        together = served("canary", hours, BAD, 60), served("stable", hours, GOOD, 20)
        rig.feed(in_order(alone, *together))
        rig.flush()
    play(rig, range(10), stable=(GOOD, 10), canary=(BAD, 90))
    assert verdicts(rig) == {("canary", "stable"): "roll_back"}


@pytest.mark.parametrize("alerts", [True, False])
@pytest.mark.parametrize("left", ["v1", "v2"], ids=["rolled back", "took over"])
def test_a_verdict_ends_when_a_side_stops_and_goes_on_if_it_comes_back(left, alerts):
    rig = Rig(clock="event", defaults={"alerts": {"enabled": alerts}})
    play(rig, range(5), v1=(0.7, 100))
    for start, share in [(5, 1), (10, 50), (15, 99)]:
        play(rig, range(start, start + 5), v1=(0.7, 100 - share), v2=(0.95, share))
    assert verdicts(rig) == {("v2", "v1"): "promote"}
    play(rig, range(20, 35), **{left: (0.8, 100)})
    assert verdicts(rig) == {}
    view = ModelView(snapshot := rig.snapshot(), snapshot.models["default"])
    assert VersionComparison(view, "v2", "v1", 0.02).verdict == "promote"
    play(rig, range(35, 40), v1=(0.7, 10), v2=(0.95, 90))
    assert verdicts(rig) == {("v2", "v1"): "promote"}


def test_a_shadow_is_judged_against_what_serves(tmp_path):
    shadows = {"shadow_versions": ["v3", "v4"]}
    rig = Rig(clock="event", defaults=shadows)
    serving = {"v1": (GOOD, 100)}
    log = play(rig, range(5), **serving)
    log += play(rig, range(5, 15), **serving, v2=(0.3, 50), v3=(BAD, 100), v4=(BAD, 100))
    retire(rig.tracker, "default", "v2")
    assert verdicts(rig) == {("v3", "v1"): "roll_back", ("v4", "v1"): "roll_back"}
    log += play(rig, range(15, 30), **serving, v3=(BAD, 100))
    assert verdicts(rig) == {("v3", "v1"): "roll_back"}

    path = write_lines(tmp_path / "log.jsonl", log)
    result = f1mon("compare", "default", path, "--candidate", "v3", "--against", "v2")
    assert result.exit_code == 3
    assert "v2 has stopped. Compare v3 against v1, which serves." in result.stdout
