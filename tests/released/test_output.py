"""The same events give the report and the series that the release gave."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.released import scenarios
from tests.released.fixture import assert_as_released, baseline_f1s, recorded, story


def labels(sample):
    """An incident's summary quotes the baseline."""
    return sorted((k, k if k == "summary" else v) for k, v in sample.labels.items())


def assert_finds_the_same_trouble(report, released):
    # Its mix of classes has changed for hours, and has to last a day to be a ticket now.
    [mix] = (incident for incident in released["incidents"] if incident["model"] == "triage")
    assert mix["kind"] == "drift"
    others = [incident for incident in released["incidents"] if incident is not mix]
    assert story(report) == story(released | {"incidents": others})
    assert baseline_f1s(report) == pytest.approx(baseline_f1s(released), abs=0.03)


def samples(scrape):
    return {
        f"{sample.name}{labels(sample)}": float(sample.value)
        for family in text_string_to_metric_families(scrape)
        for sample in family.samples
        if sample.name != "f1mon_build_info"
    }


def test_replay_gives_the_released_report(tmp_path):
    report, released = scenarios.replayed(tmp_path), recorded("replayed")
    assert_as_released(report, released)
    assert_finds_the_same_trouble(report, released)


def test_the_python_api_gives_the_released_report_and_series():
    (report, scrape), released = scenarios.embedded(), recorded("embedded")
    assert_as_released(report, released["report"])
    assert_finds_the_same_trouble(report, released["report"])
    promised = samples(released["scrape"])
    promised = {
        key: it for key, it in promised.items() if not re.match("f1mon_incident.*triage", key)
    }
    # The release compared a window with a baseline that was learned from it.
    for name, model in report["models"].items():
        for window in (each for each, drift in model["drift"].items() if "withheld" in drift):
            drift = rf"f1mon_(drift_distance|ood_share)\[\('model', '{name}'\).*'{window}'"
            promised = {key: value for key, value in promised.items() if not re.match(drift, key)}
    assert_as_released(samples(scrape), promised)
