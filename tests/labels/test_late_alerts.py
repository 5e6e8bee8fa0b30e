"""Late labels page for an outage among their predictions, once, and for nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks.alerts.generator import DAY, START, seeded
from benchmarks.alerts.labels import Predictions
from benchmarks.alerts.late import began_on, errors_first, fraud, surging, weeks_late
from monitor.stored import codec
from monitor.view.warnings import model_warnings
from monitor.web.page import live_page
from tests.labels.runs import JoinedRun, days_late, five_classes, within
from tests.page.markup import text

pytestmark = pytest.mark.slow


def outage(days=22, per_minute=0.7, until=13):
    """By arrival, F1 never falls by more than 0.04."""
    made = five_classes(days, per_minute)
    return days_late(made.erring(np.where(within(made, 12, until), 0.4, 0.1)), 2, 10).events()


def test_an_outage_pages_once_and_is_dated_at_its_predictions():
    run = JoinedRun(weeks_late(fraud(seeded("outage"), 30, outage=15, per_minute=0.6)).events())
    [page] = next(found for day in np.arange(45, 55, 0.1) if (found := run.until(day).incidents()))
    assert (page.kind, began_on(page)) == ("f1_drop", pytest.approx(15, abs=1))
    change = page.explanation.f1
    assert (change.before.f1, change.now.f1) == pytest.approx((0.77, 0.42), abs=0.15)
    assert "are for predictions from 3" in run.told(page)
    assert run.until().story() == [("f1_drop", "recovered")]


def test_the_page_says_how_old_the_predictions_in_a_window_are():
    run = JoinedRun(outage()).until(21)
    assert run.model()["label_age_seconds"] == pytest.approx(6 * 86_400, rel=0.1)
    shown = live_page(run.pipeline.snapshot(), {"model": "default", "window": "1h"})
    assert "are for predictions from about 6 days ago" in text(shown)


def test_an_outage_of_one_segment_is_named_after_it():
    made = five_classes(22, 1.5)
    regions = made.names["region"] = made.rng.choice(["eu", "us", "asia", "latam"], len(made))
    made.erring(np.where(within(made, 12, 13) & (regions == "eu"), 0.6, 0.1))
    [page] = JoinedRun(days_late(made, 2, 10).events()).until().incidents()
    assert (page.slice, began_on(page)) == (("region", "eu"), pytest.approx(12, abs=0.5))


def test_a_fall_that_is_open_in_one_segment_value_does_not_hide_an_outage_in_another():
    made = five_classes(32, 1.2)
    regions = made.names["region"] = made.rng.choice(["eu", "us", "asia"], len(made))
    is_bad = (within(made, 24, 25) & (regions == "us")) | ((made.days > 12) & (regions == "eu"))
    run = JoinedRun(days_late(made.erring(np.where(is_bad, 0.6, 0.1)), 2, 12).events(32)).until()
    found = [(page.slice[1], round(began_on(page))) for page in run.incidents("f1_drop")]
    assert found == [("eu", 12), ("us", 24)]


def test_setting_a_maturity_ends_an_outage_that_could_no_longer_be_followed():
    run = JoinedRun(outage(until=22)).until(16.5)
    assert [cause.detector for cause in run.incidents()[0].causes] == ["outages"]
    run.restart(join={"horizon": "45d", "maturity": "11d"})
    assert run.story() == [("f1_drop", "settings")]


@pytest.mark.parametrize(("precision", "wait"), [(0.08, 0.3), (0.005, 1.2)])
def test_labels_that_are_nearly_all_false_alarms_do_not_wait_for_ever(precision, wait):
    made = Predictions.of(seeded("alarms"), 2, 8, [0.7, 0.3])
    made.truth = made.answers * (made.rng.random(len(made)) < precision)
    events = made.labeled(10, chosen=made.answers == 1).events()
    run = JoinedRun(events, {"alerts": {"min_precision": 0.3}}, join={"horizon": "1d"})
    assert run.until(wait).story() == [("f1_drop", None)]


@pytest.mark.parametrize("latest", [30, 33])
def test_a_floor_pages_in_a_log_that_is_shorter_than_its_delays(latest):
    made = days_late(five_classes(3, 2).erring(0.4), 30, latest)
    run = JoinedRun(made.events(), {"alerts": {"min_f1": 0.75}}).until()
    assert run.story() == [("f1_drop", None)]


def test_any_batches_and_restarts_give_the_incidents_of_a_replay():
    made = five_classes(20, 0.7)
    made.erring(np.where(within(made, 12, 13), 0.4, 0.1))
    for events in (outage(), errors_first(made, 200).events()):
        replayed, live = JoinedRun(events).until(), JoinedRun(events)
        for number, day in enumerate(sorted(made.rng.uniform(0, 30, 60))):
            live.until(day)
            if number % 5 == 0:
                live.restart()
        assert replayed.story() == [("f1_drop", "recovered")]
        assert live.until().described() == replayed.described()


def test_a_fall_that_lasts_is_one_incident_although_both_tests_see_it():
    run = JoinedRun(outage(30, until=30)).until(30)
    assert run.story() == [("f1_drop", None)]
    assert {cause.detector for cause in run.incidents()[0].causes} == {"outages", "f1_drop"}


@pytest.mark.parametrize("day", [16, 18])
def test_accepting_such_a_fall_ends_it_for_good(day):
    run = JoinedRun(outage(36, until=36)).until(day)
    run.command("accept")
    assert run.until(36).story() == [("f1_drop", "accepted")]
    assert run.baseline() == pytest.approx(0.5, abs=0.06)


def test_accepting_a_fall_that_prompt_labels_showed_first_allows_for_the_late_ones():
    made = five_classes(30, 1)
    made.erring(np.where(made.days >= 14, 0.4, 0.1))
    made.labeled(made.rng.uniform(3, 8, len(made)) * DAY * (made.rng.random(len(made)) < 0.5))
    run = JoinedRun(made.events(30)).until(16)
    run.command("accept")
    assert run.until().story() == [("f1_drop", "accepted")]


def test_an_outage_that_is_resolved_by_hand_does_not_page_for_the_rest_of_its_labels():
    run = JoinedRun(outage())
    day = next(day for day in np.arange(14, 20, 0.25) if run.until(day).incidents())
    run.until(day + 0.1).command("resolve")
    assert run.until().story() == [("f1_drop", "operator")]


@pytest.mark.parametrize("times", [10, 0.1])
def test_errors_that_come_sooner_or_later_than_right_answers_do_not_page(times):
    made = errors_first(surging(seeded("uneven"), 6, 3), 100 / times**0.5, times)
    run = JoinedRun(made.events(6), {"alerts": {"min_f1": 0.75}}).until()
    assert run.incidents("f1_drop") == []
    assert run.model()["detector"]["state"] == "armed"
    truth = f1_score(made.truth, made.answers, average="macro")
    assert run.baseline() == pytest.approx(truth, abs=0.015)


def test_a_baseline_is_not_left_with_the_right_answers_that_came_first():
    name = "Errors after five hours, right answers after half an hour"
    made = errors_first(surging(seeded("late and healthy", name, 1), 9, 4), 300, 0.1)
    run = JoinedRun(made.events(4)).until()
    assert run.incidents() == [] and [move["why"] for move in run.changes()] == ["reset"]


def stalled(made):
    """The feed of labels is down on days 9 and 10, and then sends its backlog."""
    times = made.minutes + made.rng.exponential(np.where(made.is_wrong, 30, 300))
    is_held_up = (times > 9 * DAY) & (times < 11 * DAY)
    return (
        np.where(is_held_up, 11 * DAY + made.rng.uniform(0, 120, len(made)), times) - made.minutes
    )


def weekly(made):
    """Complaints come at once, and confirmations in a weekly file."""
    until_file = (120 - made.minutes) % (7 * DAY)
    return np.where(made.is_wrong, made.rng.exponential(120, len(made)), until_file)


@pytest.mark.parametrize("delays", [stalled, weekly])
def test_errors_whose_right_answers_are_held_up_do_not_page(delays):
    made = five_classes(24, 0.6).erring(0.1)
    run = JoinedRun(made.labeled(delays(made)).events(24), {"alerts": {"min_f1": 0.7}}).until()
    assert (run.incidents("f1_drop"), run.model()["detector"]["state"]) == ([], "armed")


def test_fraud_that_is_reported_weeks_before_the_rest_is_cleared_does_not_page():
    made = fraud(seeded("fraud first"), 50, None, 0.5)
    made.labeled(made.rng.uniform(3, 4, len(made)) * DAY * np.where(made.truth, 1, 6))
    run = JoinedRun(made.events(50), {"alerts": {"min_f1": 0.65}}).until()
    assert run.incidents() == [] and run.baseline() == pytest.approx(0.77, abs=0.03)


def test_a_reset_does_not_take_earlier_predictions_last_labels_for_their_level():
    run = JoinedRun(errors_first(five_classes(16).erring(0.1), 200).events(16)).until(10)
    [model] = run.pipeline.tracker.models.values()
    model.commands(run.times[-1]).set_baseline(None)
    assert run.until().incidents() == []


def test_more_of_a_hard_class_is_no_outage():
    made = five_classes(26, 0.8)
    made.truth[within(made, 12, 15) & (made.rng.random(len(made)) < 0.5)] = 4
    days_late(made.erring(np.where(made.truth == 4, 0.45, 0.06)), 2, 10)
    assert JoinedRun(made.events(26)).until().incidents("f1_drop") == []


def test_a_larger_sample_of_easy_events_with_its_weights_is_no_outage():
    made = Predictions.of(seeded("w"), 20, 2, [0.85, 0.15])
    made.erring(np.where(made.truth, 0.3, 0.02))
    shares = np.where(made.answers, 1, np.where(made.days > 12, 0.6, 0.05))
    [labels] = days_late(made, 1, 5).labels
    weighted = replace(labels, further={"weight": 1 / shares})
    made.labels = [weighted.where(made.rng.random(len(made)) < shares)]
    assert JoinedRun(made.events(20), fields={"weight": "weight"}).until().incidents() == []


def test_a_horizon_that_cuts_labels_off_gets_a_warning():
    for horizon, count in (("6d", 1), ("12d", 0)):
        run = JoinedRun(outage(18), join={"horizon": horizon}).until(18)
        assert str(model_warnings(run.view())).count("just within `join.horizon`") == count


def test_with_a_maturity_the_notification_says_how_old_the_predictions_are():
    run = JoinedRun(outage(24, until=24), join={"horizon": "45d", "maturity": "10d"}).until(24)
    [page] = run.incidents()
    assert began_on(page) == pytest.approx(12, abs=0.2)
    assert "predictions from 10 days earlier" in run.told(page)


def test_a_drift_ticket_does_not_reassure_with_the_labels_of_earlier_predictions():
    made = five_classes(12, 2)
    made.truth[(made.days > 11) & (made.rng.random(len(made)) < 0.6)] = 3
    run = JoinedRun(days_late(made.erring(0.1), 2, 3).events(12)).until()
    [ticket] = run.described()
    assert (ticket["kind"], ticket.get("latest")) == ("drift", None)
    assert "cannot show its effect yet" in ticket["summary"] and "F1" not in ticket["summary"]


def test_a_real_fall_is_not_taken_for_errors_that_are_reported_first():
    run = JoinedRun(outage(20, until=20)).until(20)
    assert not run.view().is_settling


def test_f1_is_not_shown_calmly_while_errors_have_come_and_right_answers_have_not():
    made = errors_first(five_classes(12, 0.7).erring(0.1), DAY / 4)
    run = JoinedRun(made.events(), {"alerts": {"min_f1": 0.7}})
    shown = live_page(run.until(0.3).pipeline.snapshot(), {"model": "default"})
    assert "these figures are too low" in text(shown)
    for day in (3, 12):
        overall = run.until(day).model()["overall"]
        assert overall["n"] > 500 and list(overall["withheld"]) == ["immature_labels"]
    truth = f1_score(made.truth, made.answers, average="macro")
    assert run.model()["windows"]["24h"]["headline_f1"] == pytest.approx(truth, abs=0.05)
    assert run.until().model()["overall"]["headline_f1"] == pytest.approx(truth)
    assert run.incidents("f1_drop") == []


def test_prompt_labels_page_as_soon_with_a_join_as_without():
    made = five_classes(4, 4)
    made.erring(np.where(made.days >= 3, 0.35, 0.1))
    at_once = JoinedRun(made.labeled(0).events()).until()
    made.labels.clear()
    soon = JoinedRun(made.labeled(made.rng.uniform(0, 10, len(made))).events()).until()
    [first], [second] = at_once.incidents(), soon.incidents()
    assert 0 < first.opened / 60 - START - 3 * DAY < 120
    assert second.opened - first.opened <= 15 * 60


def test_what_is_kept_of_late_labels_does_not_grow_with_the_traffic():
    def size(per_minute):
        made = errors_first(five_classes(6, per_minute).erring(0.1), 120)
        [model] = JoinedRun(made.events(6)).until().pipeline.tracker.models.values()
        kept = model.alert_state.timing, model.alerts.detectors["outages"], model.late_queue
        assert len(kept[0].held) and kept[1].cohorts
        return sum(len(codec.encode(part)) for part in kept)

    assert size(20) < 1.6 * size(4)
