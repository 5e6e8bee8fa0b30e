"""What makes a fleet cheap changes no figure."""

import json
from collections import defaultdict

import pytest

from benchmarks.fleet_workload import few_each
from monitor.alerts.model import ModelAlerts
from tests.chaos.reports import differences
from tests.support.rig import Rig, fed, pairs


@pytest.mark.parametrize("seed", range(3))
def test_small_models_counted_together_score_as_each_does_alone(seed):
    events, by_model = few_each(20, 7, seed), defaultdict(list)
    for event in events:
        by_model[json.loads(event)["model"]].append(event)
    settings = {"models": {"model3": {"positive": "c1"}, "model2": {"aliases": {"c1": "c0"}}}}
    together = fed(events[::-1], **settings).report()["models"]
    for name, own in by_model.items():
        assert not list(differences(together[name], fed(own[::-1], **settings).model(name)))


def test_with_alerts_off_no_detector_runs(monkeypatch):
    monkeypatch.delattr(ModelAlerts, "plans")
    rig = Rig(defaults={"alerts": {"enabled": False}})
    for _ in range(10):
        rig.time += 60
        rig.send(*pairs("a>a", "b>a") * 50)
        rig.flush()
    assert (rig.overall()["n"], rig.model()["detector"]["state"]) == (1000, "off")


def test_a_flush_has_more_room_only_while_very_many_models_are_busy():
    def room_after(models):
        rig.send(*({"model": f"m{model}", "prediction": "a"} for model in range(models)))
        rig.flush()
        return rig.live.pipeline.aggregator.room

    rig = Rig()
    assert [room_after(4), room_after(400), room_after(4)] == [60_000, 100_000, 60_000]
