"""Features as real tables have them: calendars, small integers, gaps, ids, and many of them."""

from random import Random

import pytest

from tests.causes.fraud import FIELDS, play
from tests.support.command import replayed
from tests.support.rig import NOON, Rig, write_lines

DAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"


def events(features, count, start=NOON, seconds=10, seed=0, **more):
    """`features` takes a generator and a time."""
    random, times = Random(seed), [start + at * seconds for at in range(count)]
    return [{"ts": ts, "prediction": 1, "features": features(random, ts), **more} for ts in times]


def with_file(tmp_path, rows, *, is_timed):
    if not is_timed:
        rows = [own | {"ts": None} for own in Random(0).sample(rows, len(rows))]
    path = write_lines(tmp_path / "test.jsonl", rows)
    return Rig(fields=FIELDS, defaults={"baseline": {"file": str(path)}})


def summaries(rig, rows, size=2000):
    return [own["summary"] for own in play(rig, rows, size)]


def calendar(random, ts):
    day = int(ts // 86400)
    return {
        "weekday": DAYS[day % 7],
        "is_weekend": day % 7 >= 5,
        "hour": int(ts // 3600 % 24),
        "day_of_month": day % 14 + 1,
        "rate": 1.1 + day % 14 / 1000,
    }


@pytest.mark.parametrize("file", [None, "timed", "shuffled"])
def test_features_that_follow_the_calendar_are_quiet(tmp_path, file):
    past = events(calendar, 6720, NOON - 14 * 86400, seconds=180)
    rig = with_file(tmp_path, past, is_timed=file == "timed") if file else Rig(fields=FIELDS)
    rows = events(calendar, 20_000, seconds=7 if file == "shuffled" else 45)
    assert summaries(rig, rows) == []


def test_a_daily_rate_can_still_change_scale(tmp_path):
    rig = with_file(tmp_path, events(calendar, 6720, NOON - 14 * 86400, seconds=180), is_timed=True)
    rows = events(lambda random, ts: calendar(random, ts) | {"rate": 110}, 200, seconds=45)
    assert summaries(rig, rows) == [
        "Features: rate has changed scale, from about 1.1 to about 110."
    ]


@pytest.mark.parametrize("seed", range(4))
def test_small_integers_and_numbers_that_are_mostly_null_are_quiet(tmp_path, seed):
    def coarse(random, ts):
        sparse = random.lognormvariate(3, 0.7) if random.random() < 0.2 else None
        return {"tier": random.randint(1, 3), "items": random.choice("1111234"), "sparse": sparse}

    rig = with_file(tmp_path, events(coarse, 3000, NOON - 86400, seed=seed + 9), is_timed=True)
    assert summaries(rig, events(coarse, 6000, seed=seed)) == []


@pytest.mark.parametrize(("factor", "said"), [(10, "to about 2"), (-100, "to about -")])
def test_a_file_with_no_times_still_shows_a_change_of_scale(tmp_path, factor, said):
    def amounts(times):
        return lambda random, ts: {"amount": times * random.lognormvariate(3.2, 0.7)}

    rig = with_file(tmp_path, events(amounts(1), 3000, seed=1), is_timed=False)
    assert summaries(rig, events(amounts(1), 1020)) == []
    [summary] = summaries(rig, events(amounts(factor), 500, NOON + 10_200))
    assert "changed scale" in summary and said in summary


def test_a_file_with_no_times_shows_categories_that_are_recoded_from_the_start(tmp_path):
    rows = events(lambda random, ts: {"tier": random.choice("AB")}, 500)
    rig = with_file(tmp_path, rows, is_timed=False)
    [summary] = summaries(rig, events(lambda random, ts: {"tier": random.choice("ab")}, 200))
    assert "unseen values in 100%" in summary


@pytest.mark.parametrize("onset", range(1010, 1060, 10))
@pytest.mark.parametrize(
    ("fault", "said"), [(str.lower, "unseen values"), (lambda _: None, "against a usual 0%")]
)
def test_a_young_feature_does_not_learn_the_block_in_which_it_broke(onset, fault, said):
    def country(random, ts):
        value = random.choice(["DE", "FR", "US"])
        return {"country": value if ts < NOON + 10 * onset else fault(value)}

    [summary] = summaries(Rig(fields=FIELDS), events(country, 1500))
    assert said in summary


@pytest.mark.parametrize(
    ("name", "usual", "later"),
    [
        ("ip_address", ["host-a", "host-b"], ["host-c", "host-d"]),
        ("userid", ["qX7", "qY8"], ["qZ9", "qW0"]),
        ("origin", ["10.1.1.1", "10.1.1.2"], ["10.9.9.8", "10.9.9.9"]),
        ("contact", ["+33 6 11 11", "+33 6 22 22"], ["+33 6 88 88", "+33 6 99 99"]),
        ("user_id", [520_000, 530_000], [17, 18]),
    ],
)
def test_private_values_are_watched_and_never_quoted(name, usual, later):
    rig = Rig(fields=FIELDS)
    play(rig, events(lambda random, ts: {name: random.choice(usual)}, 1000))
    rows = events(lambda random, ts: {name: random.choice(later)}, 500, rig.time)
    assert summaries(rig, rows) == [f"Features: {name} has unseen values in 100% of events."]
    assert rig.model()["features"]["24h"][name]["type"] == "hidden"


def test_each_model_has_the_cap_to_itself_whatever_the_batches():
    def some_of(names):
        return lambda random, ts: {own: random.random() for own in names if random.random() < 0.9}

    narrow = events(some_of([f"a{at}" for at in range(6)]), 1500, model="narrow")
    wide = events(some_of([f"b{at}" for at in range(15)]), 1000, NOON + 5000, model="wide")
    rig = Rig(fields=FIELDS, limits={"features": 10})
    assert summaries(rig, sorted(narrow + wide, key=lambda own: own["ts"]), 200) == []
    for model, count in {"narrow": 6, "wide": 10}.items():
        shares = [own["missing_share"] for own in rig.model(model)["features"]["24h"].values()]
        assert shares == pytest.approx([0.1] * count, abs=0.04)


def test_a_features_thousands_separator_is_read_as_the_column_shows_it(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("label,prediction,income\n" + '1,1,"1,234,567"\n' + '1,1,"12,345"\n' * 50)
    [model] = replayed(tmp_path, path, fields={"features": ["income"]})["models"].values()
    assert model["features"]["24h"]["income"]["median"] == pytest.approx(12_345, rel=0.03)
