"""A segment value that is new is judged against the rest of its model."""

import numpy as np
import pytest

from benchmarks.alerts.generator import seeded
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
    assert found.n == is_new[seen].sum()
    assert found.f1 == pytest.approx(is_right[is_new[seen]].mean())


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
