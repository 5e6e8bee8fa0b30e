"""The monitor as a Python object."""

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from monitor import Monitor, Rejection
from tests.support.fleet import fleet
from tests.support.rig import NOON


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_a_registry_gets_the_same_series_as_the_route():
    rig, registry = fleet(join={}), CollectorRegistry()
    registry.register(rig)
    assert samples(generate_latest(registry).decode()) == samples(rig.text())


def test_the_python_api_takes_data_frames_and_numpy_values():
    frame = pd.DataFrame(
        {
            "ts": pd.to_datetime([NOON, NOON + 60, None], unit="s"),
            "label": pd.array([1, 0, None], dtype="Int64"),
            "prediction": np.array([True, True, False]),
        }
    )
    monitor = Monitor({"clock": "event"}, now=lambda: NOON + 90)
    assert monitor.feed(frame) == []
    assert (
        monitor.feed(
            {
                "ts": np.datetime64("2026-01-01T12:00"),
                "label": np.int8(1),
                "prediction": np.float32(1),
            }
        )
        == []
    )
    assert monitor.feed(['{"prediction": 1}', "[]"]) == [
        Rejection(1, "not_an_object", "an event must be a JSON object")
    ]
    window = monitor.report()["models"]["default"]["windows"]["5m"]
    assert (window["n"], window["predictions"], window["binary"]["f1"]) == (3, 5, 0.8)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"windws": ["5m"]}, "unknown key windws; the nearest known key is windows"),
        ({"fields": {"label": 5}}, "fields.label\n  expected one value"),
        ({"models": {"a": {"alerts": {"min_f1": 2}}}}, "min_f1\n  should be less than 1"),
    ],
)
def test_bad_settings_are_one_plain_mistake(settings, said):
    with pytest.raises(ValidationError, match=said) as error:
        Monitor(settings)
    assert error.value.error_count() == 1


def test_a_float32_score_meets_the_threshold_that_it_equals():
    monitor = Monitor({"defaults": {"threshold": 0.7}})
    assert monitor.feed({"score": np.float32(0.7), "label": 1}) == []
    assert monitor.report()["models"]["default"]["overall"]["headline_f1"] == 1


def test_a_class_in_bytes_is_its_text():
    monitor = Monitor()
    assert monitor.feed({"prediction": b"cat", "label": "cat"}) == []
    assert monitor.report()["models"]["default"]["overall"]["classes"].keys() == {"cat"}
