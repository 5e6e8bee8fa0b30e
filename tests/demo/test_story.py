"""The demo's story."""

import pytest

from monitor.cli.config import load_settings
from monitor.demo.baseline import TEST_SET, simulated_test_set
from monitor.demo.serve import SETTINGS, WITH_TEST_SET
from monitor.demo.traffic import Traffic
from monitor.events.times import iso
from tests.support.rig import NOON, Rig


def test_the_shipped_test_set_is_the_simulated_models():
    assert TEST_SET.read_text().splitlines() == simulated_test_set().splitlines()


@pytest.mark.slow
def test_the_demo_starts_in_incidents_that_later_resolve(caplog):
    settings = load_settings(SETTINGS, {"models": WITH_TEST_SET})
    rig, traffic = Rig(**settings.model_dump(exclude_unset=True)), Traffic(NOON)

    def incidents(minutes):
        rig.time = NOON + 60 * minutes
        rig.feed(message for _, message in traffic.until(rig.time))
        rig.time += 3
        found = rig.report()["incidents"]
        assert min(own["opened"] for own in found) > iso(NOON - 45 * 60)
        by_kind = {(own["model"], own["kind"]): own for own in found}
        assert len(by_kind) == len(found)
        # The lost feature makes the scores less sure too, which is noticed in some runs.
        by_kind.pop(("fraud", "drift"), None)
        return by_kind

    at_start = incidents(0)
    assert at_start.keys() == {
        ("support-intent", "f1_drop"),
        ("fraud", "data_quality"),
        ("fraud", "f1_drop"),
        ("moderation", "drift"),
        ("product-category", "new_class"),
    }
    assert all(own["resolved"] is None for own in at_start.values())
    assert at_start["support-intent", "f1_drop"]["segment_value"] == "eu"
    ticket, page = at_start["fraud", "data_quality"], at_start["fraud", "f1_drop"]
    assert ticket["opened"] < page["opened"]
    assert ticket["features"] == page["features"] == ["device_age_days"]
    assert page["examples"]
    assert "Mistakes: missed positives" in page["summary"] and "taken for" not in page["summary"]
    assert "an input broke" in page["summary"]
    [warning] = rig.report()["warnings"]
    assert "new classes" in warning
    assert all(record.message.startswith("Opened ") for record in caplog.records)
    share = at_start["moderation", "drift"]["explanation"]["ood_share"]
    assert share["before"] < 0.06 and share["now"] > 0.15
    assert len(at_start["moderation", "drift"]["new_traffic"]) >= 3
    assert at_start["support-intent", "f1_drop"]["where"] == [
        {"name": "region", "value": "eu"},
        {"name": "words", "above": 20},
    ]
    assert rig.series("f1mon_test_f1", model="moderation", segment="")[0] > 0.9
    assert all(model["windows"]["24h"]["n"] > 3000 for model in rig.report()["models"].values())
    category = rig.model("product-category")
    assert "electronics/wearables" not in category["baseline"]["classes"]
    assert rig.series("f1mon_f1_gap", model="product-category", segment="", window="1h")[0] > 0.05

    later = incidents(25)
    assert later.keys() - at_start.keys() == {("moderation", "f1_drop")}
    flood = later["moderation", "f1_drop"]["explanation"]
    assert flood["cause"] == "traffic" and flood["ood"]["inside_held"]
    for model in ("support-intent", "fraud"):
        assert later[model, "f1_drop"]["resolution"] == "recovered"
