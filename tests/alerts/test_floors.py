"""Floors need no baseline, so a model that is bad from its first event pages."""

import numpy as np
import pytest

from benchmarks.alerts.floors import FLOOR, hovering, macro_incidents
from benchmarks.alerts.generator import DAY, seeded, simulate, steady
from benchmarks.alerts.playback import played
from tests.alerts.events import log
from tests.alerts.traffic import classifier, feed, mixed

FLOORS = [
    ("binary", {"min_f1": 0.8}, "F1 of class 1"),
    ("multiclass", {"min_class_f1": {"b": 0.8}}, "F1 of class b"),
    ("set", {"min_f1": 0.8}, "Micro F1"),
    ("multiclass", {"min_f1": 0.8}, "Macro F1"),
]


@pytest.mark.parametrize(("task", "alerts", "what"), FLOORS)
def test_a_floor_pages_below_it_and_resolves_above_it(task, alerts, what):
    model = {"task": task, "alerts": alerts}
    assert played(log((200, 0.1), task=task), model).incidents() == []
    [page] = played(log((100, 0.45), (150, 0.05), task=task), model).incidents("f1_drop")
    assert page.summary.startswith(f"{what} is below its floor of 0.8.")
    assert page.resolution == "recovered"


@pytest.mark.parametrize(("task", "alerts", "what"), FLOORS)
def test_hovering_around_a_floor_is_one_incident_and_one_resolve(task, alerts, what):
    on_it = 0.143 if task == "binary" else 0.2
    phases = [(60, 0.5), *[(15, on_it - 0.02), (15, on_it + 0.03)] * 10, (120, 0.02)]
    run = played(log(*phases, task=task), {"task": task, "alerts": alerts})
    [page] = run.incidents("f1_drop")
    assert page.summary.startswith(what)
    assert page.resolution == "recovered"


def test_a_macro_floor_holds_through_dips_of_hours():
    [[page]] = macro_incidents([hovering(seeded("dips"))])
    assert page.resolved


def test_a_macro_floor_allows_for_repeated_events_and_a_rare_class():
    sample = simulate(seeded("repeats"), np.array([3.0]), steady(7 * DAY, 1, FLOOR))
    assert macro_incidents([sample.thrice()]) == [[]]


def test_a_macro_floor_does_not_recover_in_a_span_that_lacks_a_rare_failing_class():
    usual = classifier("abc", 0.95)
    with_rare = mixed((0.995, usual), (0.005, lambda _: {"label": "rare", "prediction": "a"}))
    run = feed(defaults={"alerts": {"min_recall": 0.8}}).send(with_rare, 600, rate=50)
    assert run.resolutions("f1_drop") == [None]
    assert run.send(usual, 120, rate=50).resolutions("f1_drop") == ["recovered"]
