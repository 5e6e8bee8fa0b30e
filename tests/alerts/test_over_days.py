"""What shows only after a midnight or two, in a model that starts at noon."""

import json

from monitor import Settings
from monitor.service.baselines import SettingsBaselines
from monitor.track.operations import Target, resolve, set_baseline
from tests.alerts.traffic import classifier, feed
from tests.support.rig import NOON


def send(run, make, hours, *, every=5, each=20):
    """A few events in one minute of every few."""
    minutes = range(run.minute, run.minute + 60 * hours, every)
    run.minute += 60 * hours
    run.rig.time = NOON + 60 * run.minute
    run.rig.feed(
        [{"ts": NOON + 60 * at, **make(run.random)} for at in minutes for _ in range(each)]
    )
    run.rig.time += 35
    run.rig.flush()
    return run


def test_a_file_that_comes_before_the_model_is_armed_leaves_its_hours_alone(tmp_path):
    reference = {"start": "2026-01-01T12:00:00Z", "end": "2026-01-03T12:00:00Z"}
    good, path = classifier("abc", 0.98), tmp_path / "test.jsonl"
    run = send(feed(defaults={"alerts": {"reference": reference}}), good, 40)
    path.write_text("".join(json.dumps(good(run.random)) + "\n" for _ in range(3000)))
    settings = Settings.model_validate({"defaults": {"baseline": {"file": str(path)}}})
    set_baseline(run.rig.tracker, "default", SettingsBaselines.read(settings)("default"), "")
    assert send(run, good, 56).incidents("f1_drop") == []
    assert send(run, classifier("abc", 0.75), 2).resolutions("f1_drop") == [None]


def test_half_hours_are_let_go_once_the_weeks_are_final():
    run, make = feed(), classifier("abc", 0.8)
    half_hours = send(run, make, 14 * 24, every=30, each=24).rig.tracker.rates.half_hours
    assert half_hours.stream.any()
    send(run, make, 3 * 24, every=30, each=24)
    assert not half_hours.stream.any()


def test_a_ticket_that_one_cause_has_left_ends_for_its_own_reason():
    def traffic(share, **more):
        def make(random):
            segments = {name: random.choice(values) for name, values in more.items()}
            segments["plan"] = "free" if random.random() < share else "paid"
            return {"prediction": random.choice("abc"), "segments": segments}

        return make

    run = send(feed(), traffic(0.5, region="xy"), 48, every=20, each=60)
    assert send(run, traffic(0.95), 5 * 24, every=20, each=60).resolutions() == [None]
    resolve(run.rig.tracker, Target("default"))
    assert run.resolutions() == ["operator"]
