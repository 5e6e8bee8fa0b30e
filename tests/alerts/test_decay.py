"""A fall that is too small or too slow to page opens a ticket, once."""

from tests.alerts.weeks import DAY, Weeks


def story(weeks):
    return [(incident.kind, incident.resolution) for incident in weeks.incidents()]


def test_a_fall_within_the_tolerance_of_a_nearly_perfect_model_is_a_decay_and_resolves():
    weeks = Weeks(45, per_minute=3, error_rate=0.01).spoil(20 * DAY, 12 * DAY, 0.025)
    [decay] = weeks.incidents()
    assert (decay.kind, decay.resolution) == ("f1_decay", "recovered")
    assert 20 * DAY < weeks.opened("f1_decay")[0] <= 27 * DAY
    assert (
        decay.explanation.reported()["now"]["f1"]
        < 0.98
        < decay.explanation.reported()["before"]["f1"]
    )


def test_a_bad_weekend_is_no_decay():
    assert story(Weeks(30, per_minute=3, error_rate=0.01).spoil(19 * DAY, 2 * DAY, 0.025)) == []


def test_a_fall_that_has_paged_opens_no_decay():
    assert story(Weeks(32, per_minute=3).spoil(20 * DAY, 12 * DAY, 0.3)) == [("f1_drop", None)]


def test_a_page_takes_a_decay_over():
    weeks = Weeks(36, per_minute=3, error_rate=0.01).spoil(20 * DAY, 8 * DAY, 0.025)
    weeks.spoil(28 * DAY, 8 * DAY, 0.2)
    assert story(weeks) == [("f1_decay", "superseded"), ("f1_drop", None)]


def test_accepting_a_page_leaves_the_test_armed_at_the_new_level():
    weeks = Weeks(34, per_minute=3, error_rate=0.002).spoil(18 * DAY, 16 * DAY, 0.06)
    weeks.spoil(20 * DAY, 14 * DAY, 0.085).accepted_at = 20 * DAY
    assert story(weeks)[:2] == [("f1_drop", "accepted"), ("f1_decay", None)]


def with_more_of_the_hard_class(days):
    weeks = Weeks(days, per_minute=3, error_rate=0.01)
    weeks.difficulty[2] = 20
    weeks.shares[16 * DAY :] = 0.2, 0.1, 0.7
    return weeks


def test_a_change_of_the_class_mix_is_no_decay_and_its_ticket_hides_none():
    assert story(with_more_of_the_hard_class(36)) == [("drift", None)]
    weeks = with_more_of_the_hard_class(36).spoil(26 * DAY, 10 * DAY, 0.0125)
    assert story(weeks) == [("drift", None), ("f1_decay", None)]
