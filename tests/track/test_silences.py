"""How long a silence is taken as normal, by a model's own hours."""

from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.track.activity import Activity
from tests.support.rig import NOON, fed

MONDAY = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp() // 60)
DAY, LEAST, PENDING = 1440, 900, 15
MINUTES = np.arange(28 * DAY)
HOURS = MINUTES % DAY / 60
RATES = {
    "office hours": 2.0 * ((HOURS >= 9) & (HOURS < 17) & (MINUTES // DAY % 7 < 5)),
    "a nightly batch": 500.0 * (MINUTES % DAY == 120),
    "an hourly batch": 500.0 * (MINUTES % 60 == 7),
    "thin": np.full(len(MINUTES), 0.02),
    "busy": np.full(len(MINUTES), 2.0),
}


def activity_until(events, minute):
    minutes = events[: minute + 1].nonzero()[0]
    return Activity().with_events(MONDAY + minutes, events[minutes])


@pytest.mark.parametrize("rhythm", RATES)
def test_no_usual_silence_is_a_ticket_after_the_first_week(rhythm):
    events = np.random.default_rng(0).poisson(RATES[rhythm])
    minutes = events.nonzero()[0]
    for last, gap in zip(minutes, np.diff(minutes), strict=False):
        if last > 7 * DAY and gap > PENDING:
            assert gap < PENDING + activity_until(events, last).longest_silence(LEAST) / 60


@pytest.mark.parametrize(
    ("rhythm", "hour", "most_hours"),
    [("office hours", 11, 0.25), ("office hours", 17, 18), ("busy", 3, 0.25), ("thin", 3, 24)],
)
def test_an_unusual_silence_is_one_soon(rhythm, hour, most_hours):
    events = np.random.default_rng(0).poisson(RATES[rhythm])
    activity = activity_until(events, 15 * DAY + 60 * hour)
    assert activity.longest_silence(LEAST) <= 3600 * most_hours


def test_the_series_has_what_is_learned_unless_expect_says_otherwise():
    nightly = [{"ts": NOON - 86400 * day, "prediction": 1} for day in (3, 2, 1) for _ in range(50)]
    rig = fed(nightly, defaults={"expect": {"labels": "3d"}})
    rig.restart()
    assert rig.series("f1mon_normal_silence_seconds") == [25.25 * 3600, 3 * 86400]


@pytest.mark.parametrize("days_before", [3, 8, 20_000])
def test_a_stray_old_event_teaches_no_silence(days_before):
    busy = activity_until(np.full(2 * DAY, 9), 2 * DAY)
    stray = np.array([MONDAY - days_before * DAY])
    assert busy.with_events(stray, np.array([1])).longest_silence(LEAST) == LEAST


def test_an_outage_in_one_week_of_three_is_not_learned():
    events = np.full(len(MINUTES), 9)
    events[20 * DAY : 22 * DAY] = 0
    assert activity_until(events, 27 * DAY).longest_silence(LEAST) == LEAST


@pytest.mark.parametrize(
    ("outage_day", "days"), [(1, 0.25), (2, 2), (5, 0.25), (5, 1.2), (9, 3), (15, 1)]
)
@pytest.mark.parametrize("days_later", [4, 7, 14])
def test_one_outage_is_no_normal_silence(outage_day, days, days_later):
    events, start = np.full(40 * DAY, 9), outage_day * DAY + 600
    events[start : start + int(days * DAY)] = 0
    assert activity_until(events, start + days_later * DAY).longest_silence(LEAST) == LEAST


def test_a_nightly_silence_that_begins_late_is_normal_after_three_nights_and_only_at_night():
    events = 9 * ((MINUTES < 20 * DAY) | (HOURS >= 6))
    hours = [
        activity_until(events, day * DAY - 1).longest_silence(LEAST) / 3600 for day in (22, 23)
    ]
    assert hours[0] == 0.25
    assert 6 < hours[1] < 8
    assert activity_until(events, 23 * DAY + 720).longest_silence(LEAST) == LEAST


def test_a_nightly_silence_that_has_gone_is_no_longer_normal():
    events = 9 * ((MINUTES >= 7 * DAY) | (HOURS >= 6))
    assert activity_until(events, 22 * DAY - 1).longest_silence(LEAST) == LEAST
