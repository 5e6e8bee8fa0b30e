"""A lasting gain raises the baseline, and nothing else does."""

import logging
import re

import numpy as np
import pytest

from benchmarks.alerts.generator import error_for, seeded
from benchmarks.alerts.given import labeled
from benchmarks.alerts.playback import baseline_of
from monitor.settings import Settings
from monitor.tasks import Tasks, shadows
from monitor.track.operations import set_baseline
from monitor.web.page import live_page
from tests.alerts.lives import Run, life
from tests.alerts.traffic import classifier, feed, send


def gaining(days=40, on=10):
    found = life(days, 0.80)
    return found.set_f1(found.days >= on, 0.93)


def test_a_gain_is_kept_for_the_model_its_classes_and_its_segments():
    traffic = gaining(32)
    run = Run(traffic.set_f1(traffic.days >= 30, 0.82))
    before = run.until(10).model()
    after = run.until(20).restart().until(30).model()
    assert run.story() == []
    assert before["baseline"]["headline_f1"] == pytest.approx(0.80, abs=0.015)
    assert run.baseline() == pytest.approx(0.93, abs=0.01)
    assert run.baseline("apac") == pytest.approx(0.93, abs=0.025)
    assert after["baseline"]["classes"]["4"]["f1"] > before["baseline"]["classes"]["4"]["f1"] + 0.1
    assert after["detector"]["smallest_drop"] < 0.1
    [change] = run.changes()
    assert (change["why"], change["from"]) == ("gain", before["baseline"]["headline_f1"])
    assert change["to"] == pytest.approx(0.93, abs=0.01)
    assert {it["segment_value"] for it in run.changes("region")} == {"eu", "us", "apac"}
    [page] = run.until().incidents()
    assert page.explanation.f1.before.f1 == pytest.approx(0.93, abs=0.01)


@pytest.mark.parametrize("days", [3, 7, 12])
def test_a_good_spell_is_no_gain(days):
    traffic = life(30 + days, 0.80)
    run = Run(traffic.set_f1((traffic.days >= 15) & (traffic.days < 15 + days), 0.95)).until()
    assert (run.story(), run.changes()) == ([], [])


def test_a_gain_in_one_segment_value_raises_its_baseline_and_not_the_others():
    traffic = life(32, 0.80)
    in_us = traffic.names["region"] == "us"
    traffic.set_f1(in_us & (traffic.days >= 10), 0.93).set_f1(in_us & (traffic.days >= 30), 0.80)
    run = Run(traffic).until()
    assert [it["segment_value"] for it in run.changes("region")] == ["us"]
    assert [(page.kind, page.slice) for page in run.incidents()] == [("f1_drop", ("region", "us"))]


def test_easier_traffic_is_no_gain_so_its_end_is_no_fall():
    traffic = life(40, 0.70)
    is_easy = traffic.rng.random(len(traffic.days)) < np.where(
        abs(traffic.days - 22) < 12, 0.8, 0.6
    )
    traffic.names["region"] = np.where(is_easy, "eu", "us")
    run = Run(traffic.set_f1(is_easy, 0.97)).until()
    assert (run.incidents("f1_drop"), run.incidents("f1_decay"), run.changes()) == ([], [], [])


def test_a_class_that_slips_while_the_others_gain_keeps_its_level():
    traffic = life(30, 0.85)
    is_later = traffic.days >= 10
    traffic.set_f1(is_later, 0.97).errors[is_later & (traffic.truth == 3)] = 3 * error_for(0.85)
    run = Run(traffic)
    before = run.until(10).model()["baseline"]["classes"]["3"]["f1"]
    assert run.until().model()["baseline"]["classes"]["3"]["f1"] >= before - 0.005


def test_a_slow_fall_never_lowers_the_baseline():
    traffic = life(50)
    traffic.errors += np.maximum(traffic.days - 10, 0) * 0.0004
    run = Run(traffic)
    before = run.until(10).baseline()
    assert (run.until().baseline(), run.changes()) == (before, [])


def test_a_gain_goes_above_a_baseline_file_and_outlasts_a_restart():
    file = baseline_of(labeled(seeded("file"), [0.2] * 5, 0.78, 3000))
    traffic = life(22, 0.93)
    run = Run(traffic.set_f1(traffic.days >= 20, 0.82), file).until(20).restart()
    assert run.baseline() == pytest.approx(0.93, abs=0.01)
    assert run.model()["overall"]["test_f1"] == pytest.approx(0.78, abs=0.02)
    assert run.until().days("f1_drop") == [20]


def test_an_accepted_fall_is_listed_and_the_days_before_it_are_no_gain():
    traffic = life(40)
    run = Run(traffic.set_f1(traffic.days >= 20, 0.75)).until(21)
    run.command("accept")
    assert run.until().story() == [("f1_drop", "accepted")]
    [change] = run.changes()
    assert (change["why"], change["to"]) == ("accepted", pytest.approx(0.75, abs=0.04))


def test_a_fall_that_was_accepted_and_then_mended_pages_when_it_comes_again():
    traffic = life(42)
    traffic.set_f1(((traffic.days >= 10) & (traffic.days < 20)) | (traffic.days >= 40), 0.75)
    run = Run(traffic).until(11)
    run.command("accept")
    assert run.until().days("f1_drop") == [10, 40]


def test_an_old_version_that_serves_beside_a_better_one_does_not_page():
    traffic = life(45, 0.80)
    is_new = (traffic.days >= 10) & (traffic.rng.random(len(traffic.days)) < 0.8)
    traffic.names["version"] = np.where(is_new, "v2", "v1")
    traffic.set_f1(is_new, 0.93).set_f1(is_new & (traffic.days >= 43), 0.80)
    run = Run(traffic).until()
    [page] = run.incidents()
    assert run.days("f1_drop") == [43] and ("version", "v1") not in page.slices


def test_versions_that_have_stopped_leave_no_rows():
    traffic = life(20)
    traffic.names["version"] = traffic.days.astype(int).astype(str)
    rows = Run(traffic).until().pipeline.tracker.models["default"].alerts.model.f1.rows.rows
    assert [value for segment, value in rows if segment == "version"] == ["19"]


def test_the_chart_has_a_step_and_a_mark_where_the_baseline_moved():
    run = Run(gaining(26), windows=["30d"]).until()
    page = live_page(run.pipeline.snapshot(), {"model": "default", "window": "30d"})
    assert page.count('class="move-mark"') == 1
    assert "for default, after a lasting gain</title>" in page


def test_a_shadow_neither_hides_a_gain_nor_makes_one():
    for served, shadow, changes in ((0.93, 0.6, 1), (0.80, 0.97, 0)):
        traffic = life(26, 0.80, per_minute=4)
        is_shadow = traffic.rng.random(len(traffic.days)) < 0.5
        traffic.names["version"] = np.where(is_shadow, "v2", "v1")
        traffic.set_f1(traffic.days >= 10, served).set_f1(is_shadow & (traffic.days >= 10), shadow)
        model = {"shadow_versions": ["v2"]}
        events = shadows.marked(traffic.events(), Tasks(Settings(defaults=model)))
        run = Run(events, model=model).until()
        assert (len(run.changes()), run.story()) == (changes, [])


def test_accept_keeps_a_new_versions_gain_at_once():
    traffic = gaining(13)
    traffic.names["version"] = np.where(traffic.days >= 10, "v2", "v1")
    run = Run(traffic.set_f1(traffic.days >= 12, 0.80)).until(11.5)
    run.command("accept")
    assert run.until().days("f1_drop") == [12]


def test_a_running_monitor_logs_a_gain_once(caplog):
    run = send(feed(), classifier("abc", 0.7), 8 * 24, every=30, each=40)
    with caplog.at_level(logging.INFO):
        send(run, classifier("abc", 0.95), 17 * 24, every=60, each=40).rig.flush()
    [line] = (line for line in caplog.messages if "baseline" in line)
    assert re.match(r"The baseline F1 moved from 0.\d+ to 0.9\d+ for default, after a ", line)


@pytest.mark.parametrize("seed", range(4))
def test_a_fall_that_begins_just_before_a_version_stops_pages_and_leaves_it_no_row(seed):
    traffic = life(14, seed=seed)
    traffic.names["version"] = traffic.days.astype(int).astype(str)
    run = Run(traffic.set_f1((traffic.days > 8.9) & ((traffic.days + 0.01) % 1 < 0.12), 0.7))
    rows = run.until(13.5).pipeline.tracker.models["default"].alerts.model.f1.rows.rows
    assert run.days("f1_drop")[0] == 9
    assert [value for segment, value in rows if segment == "version"] == ["13"]


def test_a_file_for_each_weeks_version_does_not_keep_the_model_from_a_gain():
    traffic = gaining(28)
    traffic.names["version"] = (traffic.days // 7).astype(int).astype(str)
    run, file = Run(traffic), baseline_of(labeled(seeded("file"), [0.2] * 5, 0.8, 3000))("default")
    for week in (1, 2, 3):
        set_baseline(run.until(7 * week + 0.1).pipeline.tracker, "default", file, str(week))
    assert run.until().baseline() == pytest.approx(0.93, abs=0.01)
