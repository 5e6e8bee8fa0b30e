"""Hours that are bad every day or week are learned, and nothing else is."""

import numpy as np
import pytest

from tests.alerts.weeks import DAY, HOUR, WEEK, Weeks


def nightly(weeks, first_hour, hours=3, error_rate=0.35, days=range(7)):
    """Those hours are bad on those days of every week."""
    for week in range(0, len(weeks.errors), WEEK):
        for day in days:
            weeks.spoil(week + day * DAY + first_hour * HOUR, hours * HOUR, error_rate)
    return weeks


def test_a_bad_hour_of_every_day_pages_on_the_first_day_at_most():
    assert all(page < DAY for page in nightly(Weeks(21), first_hour=20).pages())


def test_a_bad_weekend_pages_on_the_first_weekend_at_most():
    pages = nightly(Weeks(28), first_hour=0, hours=24, error_rate=0.25, days=[5, 6]).pages()
    assert len(pages) == 1 and 5 * DAY < pages[0] < 6 * DAY


@pytest.mark.parametrize("day", [3, 9, 16])
def test_a_drop_in_a_good_hour_pages_as_soon_in_any_week(day):
    begin = day * DAY + 10 * HOUR
    weeks = nightly(Weeks(day + 1), first_hour=20).spoil(begin, 2 * HOUR, 0.35)
    assert begin < weeks.pages()[-1] < begin + 20


@pytest.mark.parametrize("error_rate", [0.22, 0.26])
def test_a_drop_that_begins_just_before_midnight_is_not_taken_for_that_hour(error_rate):
    [page] = Weeks(2).spoil(DAY - 10, DAY, error_rate).pages()
    assert DAY < page < DAY + 30


def test_a_drop_on_top_of_a_bad_hour_pages():
    begin = 15 * DAY + 20 * HOUR
    weeks = nightly(Weeks(16), first_hour=20).spoil(begin, 3 * HOUR, 0.7)
    assert begin < weeks.pages()[-1] < begin + 20


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_change_of_the_clocks_does_not_page(shift):
    weeks = nightly(Weeks(22), first_hour=20)
    weeks.errors[16 * DAY :] = np.roll(weeks.errors, shift * HOUR)[16 * DAY :]
    assert all(page < DAY for page in weeks.pages())


@pytest.mark.parametrize(("error_rate", "weeks_later"), [(0.9, 1), (0.4, 2)])
def test_an_outage_in_the_first_week_does_not_leave_its_hours_blind(error_rate, weeks_later):
    outage = 2 * DAY + 10 * HOUR
    again = outage + weeks_later * WEEK
    weeks = Weeks(17).spoil(outage, 3 * HOUR, error_rate).spoil(again, 3 * HOUR, 0.4)
    first, second = weeks.pages()
    assert outage < first < outage + 20 and again < second < again + 20


def test_a_drop_that_recurs_from_the_second_week_on_is_never_learned():
    weeks = Weeks(24)
    for day in (9, 16, 23):
        weeks.spoil(day * DAY + 10 * HOUR, 3 * HOUR, 0.4)
    assert [page // DAY for page in weeks.pages()] == [9, 16, 23]


def test_a_burst_is_not_learned_as_noise():
    weeks = Weeks(11).spoil(3 * DAY, 5, 1.0).spoil(10 * DAY, DAY, 0.4)
    weeks.labels[3 * DAY : 3 * DAY + 5] = 5000
    assert 10 * DAY < weeks.pages()[-1] <= 10 * DAY + 15


def test_a_mix_of_predictions_that_changes_every_night_is_drift_on_the_first_at_most():
    weeks = Weeks(16)
    weeks.shares[np.arange(16 * DAY) % DAY > 20 * HOUR] = 0.1, 0.1, 0.8
    # The labels move along with the predictions, so the change must last a day.
    weeks.shares[14 * DAY + 8 * HOUR : 15 * DAY + 12 * HOUR] = 0.1, 0.1, 0.8
    assert [minute // DAY for minute in weeks.opened("drift") if minute > DAY] == [15]


@pytest.mark.parametrize(("first", "days"), [(7 * DAY, 8), (5 * HOUR, 16)])
def test_a_long_gap_in_the_first_weeks_does_not_leave_the_hours_unlearned(first, days):
    weeks = nightly(Weeks(28), first_hour=20)
    weeks.labels[first : first + days * DAY] = 0
    assert len(weeks.pages()) == 1
