"""An upgrade mends a history that release 0.2 got wrong, or else marks it."""

import pytest

from tests.history.site import Site
from tests.released.fixture import unpack_state
from tests.released.record_wrong_histories import LAST_SETTINGS


@pytest.fixture
def upgraded(tmp_path, request):
    site = Site(
        unpack_state(tmp_path, f"0.2/wrong-{request.param}"), **LAST_SETTINGS[request.param]
    )
    yield site
    site.stop()


def of(name):
    return pytest.mark.parametrize("upgraded", [name], indirect=True)


@of("new-segment")
@pytest.mark.parametrize("segment", ["region", "version"])
def test_missing_has_the_events_from_before_its_segment(upgraded, segment):
    whole = upgraded.whole(segment=segment)
    missing = whole["segments"][segment]["(missing)"]
    assert (missing["n"], missing["accuracy"], whole["n"], whole["lacks"]) == (100, 1, 200, [])
    assert upgraded.sql("SELECT count(*) FROM class_counts WHERE min(tp, fp, fn) < 0") == [(0,)]


@of("new-segment")
def test_answers_say_where_pairs_began_to_count_at_their_predictions(upgraded):
    [note] = [note for note in upgraded.ask()["notes"] if "before the upgrade" in note]
    assert "2025-12-15T00:00:00Z" in note
    assert note not in upgraded.ask(**{"from": "2025-12-16", "to": "2025-12-17"})["notes"]


@of("aliases")
def test_both_spellings_are_one_class(upgraded):
    assert upgraded.whole()["confusion"] == {"1": {"0": 60, "1": 140}}


@of("doubled")
def test_doubled_counts_are_marked(upgraded):
    assert "300 predictions where the state had 200" in " ".join(upgraded.whole()["lacks"])


@of("negative")
def test_a_day_with_a_negative_count_is_in_no_figure(upgraded):
    whole = upgraded.whole()
    assert (whole["n"], whole["accuracy"], whole["predictions"]) == (100, 0.7, 200)
    assert "below zero" in " ".join(whole["lacks"])


@of("zone")
def test_days_are_back_on_their_dates(upgraded):
    days = {day["from"][:10]: day["n"] for day in upgraded.ask(by="day")["periods"] if day["n"]}
    assert days == {"2025-12-12": 100, "2025-12-14": 100}
