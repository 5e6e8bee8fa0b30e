"""Everything at once: changing traffic, tight caps, operators, restarts and new settings."""

import json
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from monitor.track.operations import NotAccepted, NotFound, Target, accept, resolve
from monitor.web.page import live_page
from tests.support.rig import NOON, Rig


def random_settings(random, task, join):
    alerts = random.choice(
        [
            {},
            {"min_f1": random.choice([0.7, 0.9]), "min_class_f1": {"1": 0.8}},
            {"enabled": False},
            {"min_precision": 0.9, "min_recall": 0.7},
            {"reference": {"start": NOON + random.choice([0, 9000]), "end": NOON + 12_000}},
        ]
    )
    model = {"task": task, "alerts": alerts, "fairness": random.choice([[], ["s", ["s", "t"]]])}
    limits = {
        "classes": 4,
        "segment_values": 3,
        "segments": 4,
        "streams": random.choice([12, 9999]),
    }
    windows = random.choice([["5m", "1h"], ["10m"], ["1h", "2h"]])
    return {"defaults": model, "limits": limits, "windows": windows, "join": join}


def spell(task, name):
    return {"multilabel": [name], "hierarchy": f"top/{name}", "set": [["s", name, "o"]]}.get(
        task, name
    )


def assert_causes_are_the_firing_alerts(tracker):
    model = tracker.models["default"]
    context = model.alerts.refresh(model.declared())
    incidents = model.alerts.incidents
    assert all(incident.causes for incident in incidents.open)
    for name, detector in model.alerts.detectors.items():
        firing = detector.firing(context) if context.settings.enabled else []
        assert Counter(incidents.alerts_of(name)) == Counter(firing)


# The first five seeds cover each task once.
@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 20))]
)
def test_totals_stay_right_incidents_have_causes_and_every_view_renders(seed):
    random = Random(seed)
    task = [None, "binary", "multilabel", "hierarchy", "set"][seed % 5]
    join = random.choice([None, None, {"horizon": "1h"}, {"horizon": "1h", "maturity": "5m"}])
    rig, sent = Rig(**random_settings(random, task, join)), 0
    classes, values, errors = ["0", "1"], ["x", "y"], 0.05
    for step in range(40):
        if step > 3 and random.random() < 0.4:
            classes = random.choice([["0", "1"], ["0", "1", f"c{step}"], ["1"], [f"c{step}", "0"]])
            values = random.choice([["x", "y"], ["x", f"v{step}", None]])
            errors = random.choice([0.05, 0.5])
        events = []
        for minute in range(random.choice([1, 8])):
            for _ in range(50):
                truth, value = random.choice(classes), random.choice(values)
                wrong = random.random() < errors * (1.8 if value == "x" else 0.2)
                event = {
                    "id": (sent := sent + 1),
                    "ts": rig.time + 60 * minute,
                    "score": random.random() ** (1 + 9 * errors),
                }
                event |= {
                    "label": spell(task, truth),
                    "prediction": spell(task, "0" if wrong else truth),
                }
                segments = {"s": value, random.choice(["t", "t", f"k{step // 9}"]): value}
                events.append(event | {"segments": segments, "version": f"v{step // 7}"})
        rig.time = events[-1]["ts"] + 1
        assert rig.send(*events) == []
        rig.time += random.choice([60, 60, 60, 9000])
        snapshot, tracker = rig.snapshot(), rig.tracker
        part = random.choice(
            [s for s in snapshot.models["default"].slices if s[0]] + [("", "")] * 9
        )
        with suppress(NotFound, NotAccepted):
            if (luck := random.random()) < 0.1:
                accept(tracker, Target("default", slice=part))
            elif luck < 0.25:
                resolve(tracker, Target("default", slice=random.choice([None, part])))
            elif luck < 0.4:
                rig.restart(**random_settings(random, task, join))
        assert_causes_are_the_firing_alerts(rig.tracker)
        if step % 5 < 4:
            continue
        report = rig.report()
        json.dumps(report, allow_nan=False)
        assert rig.text() and live_page(rig.snapshot(), {"model": "default"})
        model = report["models"]["default"]
        assert model["overall"]["n"] + model["immature_labels"] == sent
        spans = [(model["overall"], model["segments"])]
        spans += [(model["windows"][w], model["window_segments"][w]) for w in model["windows"]]
        for whole, segments in spans:
            right = sum(own["tp"] for own in whole["classes"].values())
            for own in segments.values():
                assert sum(scores["n"] for scores in own.values()) == whole["n"]
                assert (
                    sum(c["tp"] for scores in own.values() for c in scores["classes"].values())
                    == right
                )
        assert report["incidents"] or step < 39
        open_now = [i["key"] for i in report["incidents"] if not i["resolved"]]
        assert len(open_now) == len(set(open_now))
