"""The mix of classes excuses only what it explains, and is a ticket only if it lasts."""

import numpy as np
import pytest

from benchmarks.alerts.generator import DAY, seeded
from benchmarks.alerts.life import day_of, events_of
from benchmarks.alerts.lives import answered, by_day, mix_tickets, night_alarms, stormy
from tests.alerts.lives import Run


@pytest.mark.parametrize("at_night", [0, 0.02])
def test_false_alarms_page_at_a_time_of_day_that_has_no_positives(at_night):
    run = night_alarms(seeded("night"), at_night)
    [page] = run.incidents("f1_drop")
    assert 0 < day_of(page) - 20 <= 1 / 24 and mix_tickets(run) == 0


def test_a_stray_false_alarm_at_night_is_no_fall_to_zero():
    rng = seeded("strays")
    minutes, truth = by_day(rng, 30)
    errors = np.where((minutes / 60 - 8) % 24 < 10, 0.08, 0.008 * (minutes > 15 * DAY))
    assert Run(answered(rng, minutes, truth, errors)).until().incidents("f1_drop") == []


def test_a_stormy_afternoon_is_no_incident():
    assert stormy(seeded("storms", 0)).incidents() == []


def test_predictions_that_follow_the_labels_are_drift_after_a_day_and_others_at_once():
    rng = seeded("following")
    minutes = np.sort(rng.uniform(0, 12 * DAY, 2 * 12 * DAY))
    usual, more = (
        rng.random(len(minutes)) < 0.1 + rise * (minutes > 10 * DAY) for rise in (0, 0.4)
    )
    for truth, day in ((more, 11), (usual, 10)):
        events = events_of(minutes, {"label": truth * 1, "prediction": more * 1})
        assert Run(events).until().days("drift") == [day]


def with_few_positives(is_due):
    """F1 falls with the positives' share. That of the predictions moves too little to be drift."""
    rng = seeded("few positives")
    minutes = np.sort(rng.uniform(0, 45 * DAY, 5 * 45 * DAY))
    truth = (rng.random(len(minutes)) < np.where(is_due(minutes / DAY), 0.03, 0.1)).astype(int)
    return Run(answered(rng, minutes, truth, np.where(truth, 0.4, 0.05))).until()


def test_a_lasting_mix_is_one_ticket_through_its_weekends_until_it_has_gone():
    run = with_few_positives(lambda days: (days >= 14) & (days < 35) & (days % 7 < 5))
    [ticket] = run.incidents()
    assert ticket.summary.startswith("The mix of true classes changed")
    assert 15 <= day_of(ticket) < 18 and ticket.resolution == "recovered"
    assert ticket.resolved - ticket.opened > 15 * 86400


def test_a_new_class_that_comes_only_by_day_is_one_ticket_that_stays_open():
    rng = seeded("daytime class")
    minutes = np.sort(rng.uniform(0, 14 * DAY, 2 * 14 * DAY))
    is_new = (minutes > 10 * DAY) & (minutes % DAY > 720) & (rng.random(len(minutes)) < 0.1)
    truth = np.where(is_new, 3, rng.integers(3, size=len(minutes)))
    run = Run(events_of(minutes, {"label": truth, "prediction": truth})).until()
    assert [it.resolved for it in run.incidents("new_class")] == [None]


def test_a_model_that_begins_on_a_weekend_opens_no_ticket_for_its_first_working_days():
    rng = seeded("weekend")
    minutes = np.sort(rng.uniform(5 * DAY, 22 * DAY, 17 * DAY))
    is_weekend = minutes // DAY % 7 >= 5
    is_busy = ~is_weekend & (minutes % DAY > 480) & (minutes % DAY < 1080)
    columns = {"prediction": is_busy * 1, "day": np.where(is_weekend, "weekend", "working")}
    assert Run(events_of(minutes, columns)).until().story() == []
    columns["day"] = np.where(minutes < 7 * DAY, "old", "new")
    assert Run(events_of(minutes, columns)).until().days("drift") == [14]
