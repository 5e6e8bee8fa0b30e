"""Shares that move, and traffic that is out of distribution."""

from random import Random

import numpy as np
import pytest
from pytest import approx

from benchmarks.alerts.playback import Playback
from benchmarks.alerts.shares import predictions_to_ticket
from monitor.settings import Settings
from tests.causes.fraud import payments, play
from tests.support.rig import NOON, Rig, fed, write_lines

FIELDS = {"ood_score": "novelty"}


@pytest.mark.parametrize(("before", "now"), [(0.006, 0.0003), (0.005, 0.04)])
def test_a_rare_class_that_moves_by_a_ratio_is_ticketed_within_a_day(before, now):
    assert (
        0 < predictions_to_ticket({"prediction": 0}, {"prediction": 1}, before, now, 0, 1) < 10_000
    )


def flags(share_by_hour):
    """A thousand predictions an hour."""
    shares = np.repeat(share_by_hour, 1000)
    is_flagged = np.random.default_rng(0).random(len(shares)) < shares
    playback = Playback({})
    events = playback.decode([{"prediction": 0}, {"prediction": 1}])[is_flagged.astype(int)]
    return playback.play(events, NOON + 3.6 * np.arange(len(shares))).incidents()


def test_a_rare_class_may_sleep_at_night_and_its_ticket_ends_once():
    day = [0.02] * 14 + [0] * 10
    assert flags(day * 6) == []
    [ticket] = flags(day * 4 + [0] * 24 + day * 3)
    assert ticket.summary.startswith("Predictions of 1 fell from 1.2% to 0.")
    assert ticket.resolution == "recovered"


def test_a_weekend_is_ticketed_once_and_an_early_outage_is_forgotten():
    week = [0.02] * 24 * 5 + [0.002] * 24 * 2
    assert len(flags(week * 4)) == 1
    steady = [0.02] * 24
    assert len(flags(steady * 3 + [0] * 24 + steady * 13 + [0] * 24)) == 2


def test_a_segment_that_goes_missing():
    later = payments(1000, NOON + 3600, seed=1)
    [ticket] = play(Rig(), payments(3000) + [own | {"segments": {}} for own in later])
    assert "The mix of segments changed: region=(missing) from 0% to 100%." in ticket["summary"]


def test_a_fall_of_the_estimated_f1_goes_into_the_ticket():
    def blur(features, random):
        features["risk"] = random.gauss(48, 5)

    later = payments(1000, NOON + 3600, seed=1, change=blur, label=None)
    [ticket] = play(Rig(), payments(3000) + later)
    estimate = ticket["explanation"]["estimated_f1"]
    assert estimate["now"] < 0.7 < 0.85 < estimate["before"]
    assert estimate["before"] == pytest.approx(ticket["explanation"]["before"]["f1"], abs=0.01)
    assert (
        f"F1 as estimated from the scores fell from {estimate['before']:.2f}" in ticket["summary"]
    )


def with_novelty(events, share):
    """The model only guesses at what is novel."""
    random = Random(1)
    for own in events:
        is_novel = random.random() < share
        own["novelty"] = random.uniform(6, 9) if is_novel else random.uniform(0, 4)
        own["label"] = int(random.random() < 0.3) if is_novel else own["label"]
    return events


@pytest.mark.parametrize("usual", [0, 0.01])
@pytest.mark.parametrize("has_file", [True, False])
def test_more_traffic_out_of_distribution(tmp_path, usual, has_file):
    model = {"ood": {"threshold": 5}}
    if has_file:
        test = with_novelty(payments(2000, None, seed=99), usual)
        model["baseline"] = {"file": write_lines(tmp_path / "test", test)}
    events = with_novelty(payments(3000), usual) + with_novelty(
        payments(2000, NOON + 3600, seed=1), 0.35
    )
    [ticket] = play(Rig(fields=FIELDS, defaults=model), [own | {"label": None} for own in events])
    assert f"out of distribution rose from {usual:.0%} to" in ticket["summary"]
    assert ticket["explanation"]["ood_share"]["now"] == approx(0.35, abs=0.1)

    rig = Rig(fields=FIELDS, defaults=model)
    [page] = [own for own in play(rig, events) if own["kind"] == "f1_drop"]
    assert ": the traffic changed. F1 inside held at 0.9" in page["summary"]
    assert page["explanation"]["cause"] == "traffic"
    out = [own["novelty"] > 5 for own in events]
    assert rig.series("f1mon_ood_share", signal="score", window="24h") == [approx(np.mean(out))]
    assert rig.model()["segments"]["ood"]["out"]["n"] == sum(out)


def test_it_is_not_said_to_hold_inside_when_it_falls_there_too():
    later = with_novelty(payments(2000, NOON + 3600, seed=1), 0.2)
    for own in later[::4]:
        own["label"] = 1 - own["label"]
    rig = Rig(fields=FIELDS, defaults={"ood": {"threshold": 5}})
    found = play(rig, with_novelty(payments(3000), 0.01) + later)
    assert "f1_drop" in [own["kind"] for own in found]
    assert "held" not in " ".join(own["summary"] for own in found)


def test_flags_need_no_threshold_and_a_bad_score_costs_nothing():
    values = [True, "true", 1, False, 0, 7.5, "x", [1], None]
    events = [{"prediction": 1, "novelty": own} for own in values]
    for model, wanted in (({}, [2, 3, 4]), ({"ood": {"threshold": 5}}, [3, 3, 3])):
        found = fed(events, fields=FIELDS, defaults=model).model()["segments"]["ood"]
        assert [found[own]["predictions"] for own in ("in", "out", "(missing)")] == wanted
    assert "needs `ood`" in str(fed(events[5:], fields=FIELDS).report()["warnings"])
    assert fed(events).model()["segments"] == {}


def test_a_quantile_is_of_the_baseline_file(tmp_path):
    events = [{"prediction": 1, "label": 1, "novelty": at} for at in range(200)]
    model = {"ood": {"quantile": 0.9}, "baseline": {"file": write_lines(tmp_path / "test", events)}}
    rig = fed(events, fields=FIELDS, defaults={"ood": {"threshold": 0}}, models={"default": model})
    assert rig.model()["segments"]["ood"]["out"]["n"] == 20
    with pytest.raises(ValueError, match=r"needs baseline\.file"):
        Settings.model_validate({"defaults": {"ood": {"quantile": 0.9}}})
