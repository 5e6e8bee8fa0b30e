"""A released worker's tallies are still summed, so that `run` can be upgraded first."""

import json

from monitor import Monitor, Settings
from monitor.kafka import tally_counts
from monitor.kafka.tally_message import unpack
from monitor.pipeline import Pipeline
from monitor.service.config_fingerprint import config_fingerprint
from monitor.track.event_time import Clock
from monitor.view.report import report
from tests.released import traffic
from tests.released.fixture import FIXTURES, assert_as_released, recorded

SETTINGS = {key: value for key, value in traffic.SETTINGS.items() if key != "join"}


def test_the_same_settings_have_the_same_fingerprint():
    for settings, released in recorded("digests"):
        assert config_fingerprint(Settings.model_validate(settings), "events") == released


def test_a_tally_of_every_task_gives_the_scores_of_its_events():
    header, counts = unpack((FIXTURES / "tally-1.bin").read_bytes())
    pipeline = Pipeline(Settings.model_validate(SETTINGS))
    assert header.digest == config_fingerprint(pipeline.settings, "events")
    pipeline.aggregator.add_tally(tally_counts.decode(counts)[0])
    pipeline.flush(Clock(header.reached, header.reached, header.reached - 3600))
    summed = report(pipeline.snapshot())

    # Workers keep no memory of items, so they count no consistency.
    monitor = Monitor(SETTINGS)
    monitor.feed([*(event | {"item": None} for event in traffic.labeled_events()), "junk"])
    counted = json.loads(json.dumps(monitor.report()))
    assert (summed["events"], summed["rejects"]) == (counted["events"], counted["rejects"])
    assert summed["models"].keys() == counted["models"].keys()
    for name, model in counted["models"].items():
        scores = {key: model[key] for key in ("overall", "segments", "fairness")}
        assert_as_released(summed["models"][name], scores)
