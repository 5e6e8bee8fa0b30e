"""Incidents depend on the events alone: not on batches, restarts, or the other models."""

import json
import math
from itertools import pairwise
from random import Random

import msgspec
import numpy as np
import pytest

from monitor.events.batch import Batch
from monitor.pipeline import Pipeline, StoredPipeline
from monitor.settings import Settings
from monitor.stored import codec
from monitor.track.event_time import Clock
from monitor.view.incidents import incidents
from monitor.view.model import model_views
from monitor.view.report import report
from tests.alerts.lives import Run, life
from tests.support.rig import NOON

START = NOON + 8 * 3600
"""A run of more than four hours crosses midnight."""


def rounded(value):
    """Sums of real numbers depend on their order in the last digits."""
    return json.loads(msgspec.json.encode(value), parse_float=lambda text: round(float(text), 6))


def incidents_of(events, settings, cuts=(), restarts=()):
    """The events are flushed at each cut, which is an index, and saved and loaded at a restart."""
    settings = Settings.model_validate(settings)
    pipeline, watermark = Pipeline(settings), -math.inf
    bounds = sorted({0, *cuts, *restarts, len(events)})
    for start, stop in pairwise(bounds):
        batch = Batch("log", [json.dumps(event).encode() for event in events[start:stop]])
        pipeline.aggregator.add(pipeline.aggregator.decode(batch, None).events)
        now = events[stop - 1]["ts"]
        pipeline.flush_fully(Clock(now, now, watermark))
        watermark = now
        if stop in restarts:
            stored = codec.decode(codec.encode(pipeline.dump()), StoredPipeline)
            if overlay := pipeline.joiner and pipeline.joiner.overlay:
                overlay.commit()
            pipeline = Pipeline(settings, stored, overlay and overlay.store)
    pipeline.flush_fully(Clock(now, now // 60 * 60 + 60 + settings.grace, watermark))
    return {view.name: rounded(incidents(view)) for view in model_views(pipeline.snapshot())}


def each_minute(events):
    minutes = [event["ts"] // 60 for event in events]
    return [index for index in range(1, len(events)) if minutes[index] != minutes[index - 1]]


class Life:
    """A model whose classes, segments, versions, volume and quality change now and then."""

    def __init__(self, random, name):
        self.random, self.name = random, name
        self.classes = random.choice([["0", "1"], ["a", "b", "c"]])
        self.segments = {"region": ["eu", "us"]} if random.random() < 0.6 else {}
        self.versions = random.choice([[None], ["v1"]])
        self.per_minute, self.errors, self.bad = random.choice([3, 12, 40]), 0.08, None
        self.sureness, self.amount = 0.8, 10

    def change(self, minute):
        random, new = self.random, f"n{minute}"
        match random.choice(
            [
                "fall",
                "fall",
                "mend",
                "mend",
                "class",
                "segment",
                "value",
                "version",
                "volume",
                "input",
            ]
        ):
            case "fall":
                values = [value for values in self.segments.values() for value in values]
                self.errors, self.bad = 0.5, random.choice([None, *values, self.versions[-1]])
            case "mend":
                self.errors, self.sureness, self.amount = 0.08, 0.8, 10
            case "class":
                self.classes = [*self.classes, new]
            case "segment":
                self.segments = self.segments | {random.choice(["device", "ood"]): ["in", "out"]}
            case "value":
                self.segments = self.segments | {"region": ["eu", new, new]}
            case "version":
                self.versions = random.choice([[new], [self.versions[-1], new]])
            case "volume":
                self.per_minute = random.choice([0, 1, 12, 40])
            case "input":
                self.sureness, self.amount = 0.55, None

    def events(self, minute):
        random = self.random
        for _ in range(random.randint(self.per_minute // 2, 3 * self.per_minute // 2)):
            segments = {name: random.choice(values) for name, values in self.segments.items()}
            version, label = random.choice(self.versions), random.choice(self.classes)
            is_hit = self.bad is None or self.bad in (version, *segments.values())
            is_wrong = random.random() < (self.errors if is_hit else 0.08)
            others = [name for name in self.classes if name != label]
            yield {
                "id": f"{random.getrandbits(64):x}",
                "ts": START + 60 * minute + random.uniform(0, 60),
                "model": self.name,
                "version": version,
                "label": label,
                "prediction": random.choice(others) if is_wrong else label,
                "score": min(random.gauss(self.sureness, 0.1), 1),
                "segments": segments,
                "weight": 2.5 if self.name == "second" and label in "1a" else 1,
                "features": {"amount": self.amount and random.expovariate(1 / self.amount), "n": 1},
            }


def fleet(seed, minutes=330):
    random = Random(seed)
    lives, events = [Life(random, name) for name in ("first", "second")], []
    for minute in range(minutes):
        for model in lives:
            if minute > 45 and random.random() < 0.04:
                model.change(minute)
            events += model.events(minute)
    alerts = random.choice([{}, {"min_f1": 0.75}, {"min_recall": 0.7, "min_class_f1": {"a": 0.7}}])
    settings = {
        "defaults": {"alerts": alerts, "fairness": random.choice([[], ["region"]])},
        "fields": {"features": "features", "weight": "weight"},
        "limits": {"streams": random.choice([20, 10_000, 10_000])},
        "join": random.choice([None, None, {"horizon": "1h", "maturity": "330s"}]),
    }
    return sorted(events, key=lambda event: event["ts"]), settings


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))]
)
def test_any_batches_and_restarts_give_the_incidents_of_a_replay(seed):
    events, settings = fleet(seed)
    replayed = incidents_of(events, settings)
    assert any(replayed.values())
    assert incidents_of(events, settings, each_minute(events)) == replayed
    cuts = Random(seed).sample(range(1, len(events)), 40)
    assert incidents_of(events, settings, cuts, restarts=cuts[:8]) == replayed


@pytest.mark.parametrize("seed", range(2))
def test_any_batches_and_restarts_give_the_incidents_and_baselines_of_a_whole_life(seed):
    traffic = life(44, 0.80, seed)
    days, regions = traffic.days, traffic.names["region"]
    is_new = (days >= 30) & (traffic.rng.random(len(days)) < 0.05)
    traffic.names = {"region": np.where(is_new, "latam", regions), "version": days // 6}
    traffic.set_f1(days >= 9, 0.93).set_f1((days >= 26) & traffic.in_hours(22.5, 25), 0.65)
    events = traffic.set_f1(is_new, 0.4).set_f1(days >= 42.4, 0.78).events()
    replayed, live = Run(events).until(), Run(events)
    for number, day in enumerate(sorted(traffic.rng.uniform(0, 44, 150))):
        live.until(day + 0.01 * number)
        if number % 10 == 0:
            live.restart()
    assert {"f1_drop", "f1_recurring", "weak_segment"} <= {kind for kind, _ in replayed.story()}
    assert replayed.changes()
    found, expected = (report(run.until().pipeline.snapshot()) for run in (live, replayed))
    assert rounded(found["incidents"]) == rounded(expected["incidents"])
    assert rounded(live.model()["baseline_changes"]) == rounded(
        replayed.model()["baseline_changes"]
    )


def test_a_model_has_the_same_incidents_alone_as_in_a_fleet():
    events, settings = fleet(1)
    # The last event keeps the two clocks the same.
    alone = [event for event in events[:-1] if event["model"] == "first"] + events[-1:]
    found = incidents_of(events, settings)["first"]
    assert found == incidents_of(alone, settings)["first"] != []


def steady(minutes, event):
    return [
        {"ts": START + 60 * minute + 2 * index, **event(minute, index)}
        for minute in range(minutes)
        for index in range(30)
    ]


def test_a_binary_model_under_its_floor_pages_although_it_gains_classes_later():
    def event(minute, index):
        if minute >= 90:
            return dict.fromkeys(("label", "prediction"), "01abcdefgh"[index % 10])
        return {"label": int(index < 8), "prediction": int(4 <= index < 11)}

    events, settings = steady(400, event), {"defaults": {"alerts": {"min_f1": 0.7}}}
    replayed = incidents_of(events, settings)
    assert replayed == incidents_of(events, settings, each_minute(events))
    page = next(found for found in replayed["default"] if found["kind"] == "f1_drop")
    assert page["summary"].startswith("F1 of class 1 is below its floor of 0.7.")


def test_a_segment_that_appears_later_is_no_drift():
    def event(minute, index):
        segments = {"region": "eu" if index % 2 else "us"} if minute >= 60 else {}
        return {"label": "a", "prediction": "a", "segments": segments}

    events = steady(180, event)
    assert incidents_of(events, {}) == incidents_of(events, {}, each_minute(events))
    assert incidents_of(events, {}) == {"default": []}


def test_weights_do_not_hide_a_shift_in_what_is_predicted():
    def event(minute, index):
        answer = "a" if index < (6 if minute < 200 else 24) else "b"
        # With many labels that show the same shift, it would wait for a day.
        return {"label": answer if minute < 200 else None, "prediction": answer, "weight": 3}

    events = steady(260, event)
    (plain,) = incidents_of(events, {})["default"]
    (weighted,) = incidents_of(events, {"fields": {"weight": "weight"}})["default"]
    assert (weighted["kind"], weighted["opened"]) == ("drift", plain["opened"])
