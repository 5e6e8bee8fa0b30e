import pytest

from benchmarks.alerts import logs
from benchmarks.alerts.playback import LOGS, played, read_log
from monitor.alerts.incidents import Kind

pytestmark = pytest.mark.usefixtures("shared_data")


def test_changes_are_found_and_healthy_phases_are_quiet():
    results = [*logs.as_they_are(), *logs.starts(3), *logs.shuffles(1)]
    assert sum(result.met is not None for result in results) == 12
    assert [result for result in results if result.met is False] == []


def test_out_of_scope_queries_are_the_story_of_clinc150():
    [page] = played(read_log("clinc150"), LOGS["clinc150"]).incidents(Kind.F1_DROP)
    assert page.explanation.reported()["cause"] == "traffic"
    assert page.explanation.reported()["classes"][0]["class"] == "oos/oos"
    assert {confusion["truth"] for confusion in page.explanation.reported()["confusions"]} == {
        "oos/oos"
    }


def test_a_drop_put_into_a_real_log_pages():
    delays = logs.injected_delays("goemotions", read_log("goemotions"), 0.2, runs=3)
    assert sorted(delays)[1] <= 600
