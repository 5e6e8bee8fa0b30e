"""Shadows, versions that stop, and versions that take over."""

import pytest

from monitor.track.operations import retire
from tests.chaos.reports import differences
from tests.rollouts.traffic import in_order, served, shadowed
from tests.support.command import f1mon, replayed
from tests.support.rig import fed, write_lines

SHADOW = {"defaults": {"shadow_versions": ["v2"]}}


def replay(tmp_path, events, **settings):
    return replayed(tmp_path, write_lines(tmp_path / "log.jsonl", events), **settings)


def drops(report):
    found = (own for own in report["incidents"] if own["kind"] == "f1_drop")
    return [(own["segment_value"], own["resolution"]) for own in found]


@pytest.mark.parametrize("join", [None, {}, {"maturity": "10m"}], ids=["whole", "join", "maturity"])
def test_a_shadow_is_in_no_figure_of_the_model_and_never_pages(tmp_path, join):
    early, late = list(served("v1", range(60), 0.9)), list(served("v1", range(60, 100), 0.9))
    alone = replay(tmp_path, early + late, join=join)["models"]["default"]
    report = replay(tmp_path, [*early, *shadowed(late, "v2", 0.5)], join=join, **SHADOW)
    model = report["models"]["default"]
    shadow = model["segments"]["version"].pop("v2")
    for part in ("overall", "windows", "segments"):
        assert list(differences(model[part], alone[part], part)) == []
    assert shadow["n"] == 4000 - model["immature_labels"] and report["incidents"] == []
    [found] = model["comparisons"]
    assert (found["candidate"]["version"], found["verdict"]) == ("v2", "roll_back")


def bad_canary(until):
    return in_order(served("v1", range(until), 0.95, 200), served("v2", range(60, 80), 0.5, 20))


def test_a_rolled_back_version_resolves_by_itself(tmp_path):
    assert drops(replay(tmp_path, bad_canary(85))) == [("v2", None)]
    assert drops(replay(tmp_path, bad_canary(100))) == [("v2", "retired")]


def test_silence_of_the_whole_model_retires_nothing(tmp_path):
    events = [*bad_canary(80), *served("v1", [200], 0.95, 5)]
    assert drops(replay(tmp_path, events)) == [("v2", None)]


def test_retire_resolves_at_once_and_lasts_through_a_restart():
    rig = fed(bad_canary(82), clock="event")
    assert drops(rig.report()) == [("v2", None)]
    retire(rig.tracker, "default", "v2")
    rig.restart()
    rig.feed(in_order(served("v2", range(82, 85), 0.3, 50), served("v1", range(82, 95), 0.95)))
    assert drops(rig.report()) == [("v2", "retired")]


def test_a_replay_can_fail_on_an_incident(tmp_path):
    log = write_lines(tmp_path / "log.jsonl", bad_canary(85))
    assert f1mon("replay", log, "--fail-under", "0.8").exit_code == 0
    result = f1mon("replay", log, "--fail-on-incident")
    assert result.exit_code == 1 and "version=v2 opened an incident" in result.stderr
    healthy = write_lines(tmp_path / "healthy.jsonl", served("v1", range(60), 0.9))
    assert f1mon("replay", healthy, "--fail-on-incident").exit_code == 0


def test_a_version_that_is_made_a_shadow_stops_paging():
    rig = fed(bad_canary(82), clock="event")
    rig.restart(clock="event", **SHADOW)
    assert drops(rig.report()) == [("v2", "retired")]


def test_a_better_version_raises_the_baseline_and_its_predecessors_hours_with_it(tmp_path):
    day = 1440
    spells = [("v1", -27, -19, 0.78), ("v2", -19, -3, 0.94), ("v2", -3, 0, 0.78)]
    parts = (served(name, range(a * day, b * day), skill, 1) for name, a, b, skill in spells)
    [incident] = replay(tmp_path, in_order(*parts))["incidents"]
    assert incident["kind"] == "f1_drop" and incident["opened"].startswith("2025-12-29")


def test_a_segment_that_only_a_shadow_has_is_not_the_models():
    rig = fed(served("v1", range(30), 0.9), clock="event", **SHADOW)
    rig.flush()
    rig.feed(e | {"segments": {"only": "x"}} for e in served("v2", range(30, 40), 0.9))
    assert rig.model()["segments"].keys() == {"region", "version"}
