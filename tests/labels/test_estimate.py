"""The estimate of F1 follows the latest labels, knows its limits, and opens tickets."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks.alerts import estimate
from benchmarks.alerts.playback import DATA
from tests.support.command import f1mon, replayed
from tests.support.rig import NOON, Rig, write_lines

PER_HOUR = 600


class Traffic:
    """A binary model whose scores are the true chances, unless a test says otherwise."""

    def __init__(self, **settings):
        self.rig = Rig(clock="event", windows=["1h"], **settings)
        self.rig.time += 86_400 * 30
        self.rng, self.events = np.random.default_rng(0), []

    def hours(self, count, *, labeled, sureness=0.15, noise=0.0, **more):
        """Returns the last hour's true F1. `noise` is the share of labels that are turned."""
        scores = self.rng.beta(sureness, sureness, count * PER_HOUR).clip(0.001, 0.999)
        truth = (self.rng.random(len(scores)) < scores) ^ (self.rng.random(len(scores)) < noise)
        first = len(self.events)
        for number, (score, label) in enumerate(zip(scores.tolist(), truth, strict=True), first):
            event = {"ts": NOON + number * 3600 / PER_HOUR, "prediction": int(score > 0.5)}
            label = int(label) if labeled else None
            self.events.append(event | {"score": score, "label": label} | more)
        assert self.rig.send(*self.events[first:]) == []
        return f1_score(truth[-PER_HOUR:], scores[-PER_HOUR:] > 0.5)

    def estimate(self):
        window = self.rig.model()["windows"]["1h"]
        return window["estimated_f1"], *window["estimated_f1_interval"]

    def tickets(self, key):
        found = self.rig.report()["incidents"]
        return [it for it in found if it["kind"] == "drift" and key in it["summary"]]


def test_it_follows_the_latest_labels_and_widens_after_it_was_wrong():
    traffic = Traffic()
    traffic.hours(10, labeled=True)
    truth, (found, low, high) = traffic.hours(1, labeled=False), traffic.estimate()
    assert low < truth < high and found == pytest.approx(truth, abs=0.03)

    traffic.hours(4, labeled=True, noise=0.3)
    truth = traffic.hours(1, labeled=False, noise=0.3)
    later, wide_low, wide_high = traffic.estimate()
    assert later == pytest.approx(truth, abs=0.05) and later < found - 0.2
    assert wide_high - wide_low > 2 * (high - low)


def test_its_low_end_allows_for_traffic_out_of_distribution():
    traffic = Traffic(fields={"ood_score": "is_new"})
    traffic.hours(10, labeled=True, is_new=False)
    usual, usual_low, _ = traffic.estimate()
    traffic.hours(1, labeled=False, is_new=True)
    found, low, _ = traffic.estimate()
    assert found == pytest.approx(usual, abs=0.03) and usual_low > 0.8 and low < 0.1


def test_a_clear_fall_opens_a_ticket_that_recovers():
    # Any share may move, so that nothing but the estimate can open it.
    traffic = Traffic(defaults={"alerts": {"drift_tolerance": 0.5}})
    traffic.hours(6, labeled=True)
    traffic.hours(6, labeled=False)
    assert traffic.rig.report()["incidents"] == []
    truth = traffic.hours(3, labeled=False, sureness=3)
    [ticket] = traffic.tickets("F1 as estimated from the scores fell")
    assert ticket["explanation"]["estimated_f1"]["now"] == pytest.approx(truth, abs=0.06)
    traffic.rig.restart()
    traffic.hours(4, labeled=False)
    assert [it["resolution"] for it in traffic.rig.report()["incidents"]] == ["recovered"]


def test_a_fall_is_left_to_the_labels_for_as_long_as_they_are_prompt():
    traffic = Traffic(defaults={"alerts": {"drift_tolerance": 0.5}})
    traffic.hours(6, labeled=True)
    traffic.hours(2, labeled=True, sureness=3)
    detectors = traffic.rig.tracker.models["default"].alerts.detectors
    assert [it["kind"] for it in traffic.rig.report()["incidents"]].count("f1_drop") == 1
    assert not detectors["estimated_fall"].is_open
    traffic.hours(1, labeled=False, sureness=3)
    traffic.rig.flush()
    assert detectors["estimated_fall"].is_open


@pytest.mark.parametrize(("floor", "count"), [(0.85, 0), (0.97, 1)])
def test_the_floor_is_a_ticket(floor, count):
    traffic = Traffic(defaults={"alerts": {"min_estimated_f1": floor}})
    traffic.hours(4, labeled=True)
    traffic.hours(4, labeled=False)
    assert len(traffic.tickets(f"below its floor of {floor}")) == count
    traffic.rig.restart(clock="event", windows=["1h"])
    assert [it["resolution"] for it in traffic.rig.report()["incidents"]] == ["settings"] * count


def test_a_floor_that_has_no_estimate_gets_a_warning():
    traffic = Traffic(defaults={"alerts": {"min_estimated_f1": 0.8}})
    for labeled in (False, True):
        traffic.hours(1, labeled=labeled)
        assert ("has no estimate" in str(traffic.rig.report()["warnings"])) != labeled


def test_the_text_report_shows_it(tmp_path):
    traffic = Traffic()
    traffic.hours(4, labeled=True)
    log = write_lines(tmp_path / "log.jsonl", traffic.events)
    window = replayed(tmp_path, log)["models"]["default"]["windows"]["1h"]
    found, (low, high) = window["estimated_f1"], window["estimated_f1_interval"]
    shown = f1mon("replay", log).stdout
    table = shown[shown.index("estimated from scores") :]
    assert f"{found:.4f}" in table and f"{low:.3f} to {high:.3f}" in table


@pytest.mark.slow
@pytest.mark.skipif(not DATA.is_dir(), reason="needs the real logs")
def test_on_a_real_log_whose_truth_moves():
    events = estimate.read("streams/rainfall")
    _, truth, found, low, high = np.array(list(estimate.estimates(events, "binary"))).T
    assert np.abs(found - truth).mean() <= 0.1
    assert ((low <= truth) & (truth <= high)).mean() >= 0.85
