"""What the first release stored opens whole, and goes on as it would have."""

import json
from datetime import datetime

import pytest

from tests.released import scenarios
from tests.released.fixture import (
    FIXTURES,
    assert_as_released,
    baseline_f1s,
    recorded,
    story,
    unpack_state,
)
from tests.released.traffic import LAST_MINUTE
from tests.service.states import stored


@pytest.mark.slow
def test_it_opens_and_goes_on_to_the_same_incidents_through_a_restart(tmp_path):
    opened, continued = recorded("state-1-opened"), recorded("state-1-continued")
    open_kinds = {incident["kind"] for incident in opened["incidents"] if not incident["resolved"]}
    assert open_kinds == {"f1_drop", "drift", "new_class", "fairness"}
    assert len(continued["incidents"]) > len(opened["incidents"])

    unpack_state(tmp_path)
    with scenarios.running(tmp_path) as process:
        report = process.report()
    assert_as_released(report, opened)
    # The journal's minute has been learned since, as it had in the release.
    assert baseline_f1s(report) == pytest.approx(baseline_f1s(opened), abs=0.01)
    for found, released in zip(report["incidents"], opened["incidents"], strict=True):
        assert_as_released(found, {key: own for key, own in released.items() if key != "latest"})

    with scenarios.running(tmp_path) as process:
        scenarios.post(process, 0, LAST_MINUTE, 100)
        report = process.report()
    # The release let a ticket about the class mix resolve within hours, which may be only a lull.
    mix = [incident["model"] for incident in continued["incidents"]].index("triage")
    assert continued["incidents"].pop(mix)["resolution"] == "recovered"
    still_open = report["incidents"].pop(mix)
    assert still_open["summary"].startswith("The mix of true classes changed")
    assert still_open["resolved"] is None
    assert_as_released(report, continued)
    assert story(report) == story(continued)
    for found, released in zip(report["incidents"], continued["incidents"], strict=True):
        if found["kind"] != "drift":
            assert (found["opened"], found["resolved"]) == (
                released["opened"],
                released["resolved"],
            )
        elif released["resolved"]:
            # Predictions are tested in steps of several minutes.
            then, now = (datetime.fromisoformat(own["resolved"]) for own in (released, found))
            assert abs((now - then).total_seconds()) <= 300


def test_a_state_with_kafka_offsets_opens_whole(tmp_path):
    state = unpack_state(tmp_path, "state-1-from-kafka")
    expected = json.loads((FIXTURES / "state-1-from-kafka.json").read_text())
    with stored(state, expected["now"], **expected["settings"]) as rig:
        report = rig.report()
        assert rig.directory.notes == []
        assert rig.offsets.next == {"predictions": {0: 1234}}
        assert [posted.body for posted in rig.directory.journal.uncounted()] == [
            b'{"prediction":1}'
        ]
        for name, own in expected["models"].items():
            model = report["models"][name]
            found = [
                model["overall"]["n"],
                model["windows"]["1h"]["headline_f1"],
                model["baseline"]["n"],
            ]
            assert found == pytest.approx(own)
        assert [[i["model"], i["segment"], i["opened"]] for i in report["incidents"]] == expected[
            "incidents"
        ]
        rig.send({"id": "waiting", "label": 1})
        assert rig.overall("fraud")["n"] == expected["models"]["fraud"][0] + 1
