"""A segment value that is new is judged against the rest of its model."""

import numpy as np
import pytest

from benchmarks.alerts.generator import seeded
from benchmarks.alerts.life import events_of
from benchmarks.alerts.lives import new_market
from tests.alerts.lives import Run, life

LATAM = "region", "latam"


def market(f1, days=24):
    return new_market(seeded("market"), f1, days)


def test_the_ticket_gives_both_levels_and_is_the_only_incident():
    traffic, is_new = market(0.45, days=40)
    run = Run(traffic).until(20.1).restart().until()
    [ticket] = run.incidents()
    assert (ticket.kind, ticket.slice, ticket.resolved) == ("weak_segment", LATAM, None)
    found, seen = ticket.explanation.weakness, slice(run.index(ticket) + 1)
    is_right = np.equal(run.events.label.tolist(), run.events.prediction.tolist())[seen]
    assert 0 <= is_new[seen].sum() - found.n <= 2, "its first strays are left out"
    assert found.f1 == pytest.approx(is_right[is_new[seen]][-found.n :].mean())


def test_it_resolves_once_the_value_has_caught_up_and_a_relapse_pages():
    traffic, is_new = market(0.45, days=44)
    run = Run(traffic.set_f1(is_new & (traffic.days >= 26) & (traffic.days < 40), 0.93)).until()
    assert run.story() == [("weak_segment", "recovered"), ("f1_drop", None)]
    assert run.incidents("f1_drop")[0].slice == LATAM
    assert [(it["why"], it["to"]) for it in run.changes("region")] == [("reset", None)]


def test_it_stays_open_when_the_value_only_falls_silent():
    traffic, _ = market(0.45, days=30)
    traffic.names["region"][traffic.days >= 22] = "eu"
    assert Run(traffic).until().incidents("weak_segment")[0].resolved is None


def test_accept_ends_it_for_good_and_resolve_does_not():
    for command, story in (("accept", ["accepted"]), ("resolve", ["operator", None])):
        run = Run(market(0.45, days=30)[0]).until(23)
        run.command(command)
        assert [resolution for _, resolution in run.until().story()] == story


def test_a_value_that_was_weak_from_the_first_day_is_the_baseline():
    traffic = life(10)
    assert Run(traffic.set_f1(traffic.names["region"] == "apac", 0.45)).until().story() == []


def test_a_segment_that_only_begins_to_be_sent_has_no_new_values():
    traffic = life(14)
    events = traffic.set_f1(traffic.names["region"] == "apac", 0.45).events()
    events.segments.codes[traffic.days < 10] = 0
    assert Run(events).until().incidents("weak_segment") == []


def test_a_value_that_comes_during_an_outage_is_not_blamed_for_it():
    traffic, _ = market(0.93, days=24)
    run = Run(traffic.set_f1((traffic.days >= 19.9) & (traffic.days < 22), 0.45)).until()
    assert run.story() == [("f1_drop", "recovered")]


def test_a_stray_label_on_the_first_day_does_not_make_a_value_known():
    traffic, _ = market(0.45)
    traffic.names["region"][100] = "latam"
    assert Run(traffic).until().story() == [("weak_segment", None)]


def test_a_markets_language_and_cities_share_its_ticket():
    traffic, is_new = market(0.45, days=28)
    traffic.names["language"] = np.where(is_new, "pt", "en")
    traffic.names["city"] = np.where(is_new, traffic.rng.choice(list("abc"), len(is_new)), "x")
    run = Run(traffic).until(27)
    [ticket] = run.incidents()
    assert len(ticket.slices) == 5 and ticket.slice[0] != "city"
    assert len(run.command("accept").baselines) == 5
    assert run.until().story() == [("weak_segment", "accepted")]


@pytest.mark.parametrize("average", ["macro F1", "micro F1"])
def test_a_value_that_the_first_average_would_miss_is_found(average):
    """It gets only the commonest answer; or it has no positives, and many false alarms."""
    traffic, is_new = market(0.93, days=26)
    rng, size = traffic.rng, len(is_new)
    if average == "macro F1":
        truth = rng.choice(3, size, p=[0.88, 0.07, 0.05])
        answers = np.where(is_new, 0, (truth + (rng.random(size) < 0.02)) % 3)
    else:
        truth = (rng.random(size) < 0.3) * ~is_new * 1
        answers = truth ^ (rng.random(size) < np.where(is_new, 0.35, 0.03))
    events = events_of(traffic.minutes, {"label": truth, "prediction": answers, **traffic.names})
    [ticket] = Run(events).until().incidents("weak_segment")
    assert ticket.explanation.weakness.average == average


def test_values_that_come_and_go_at_the_limit_leave_the_weak_one_its_ticket():
    traffic = life(16, per_minute=4)
    campaigns = (2 * traffic.days + traffic.rng.integers(4, size=len(traffic.days))).astype(int)
    traffic.names["campaign"] = campaigns.astype(str)
    run = Run(traffic.set_f1(campaigns == 24, 0.45), limits={"segment_values": 12})
    for day in range(1, 17):
        run.until(day).pipeline.tracker.sweep()
    assert [it.slice for it in run.restart().incidents("weak_segment")] == [("campaign", "24")]
