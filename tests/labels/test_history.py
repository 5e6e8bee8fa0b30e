"""The history has each pair at its prediction, and says how many of a period's labels are in."""

from collections import Counter
from datetime import datetime
from random import Random

import pytest

from monitor.counts.calendar import Period
from monitor.view.history import History, Query
from tests.history.conftest import site
from tests.history.site import DAY, START
from tests.labels.runs import JoinedRun, days_late, five_classes
from tests.support.command import replayed
from tests.support.rig import write_lines

__all__ = ["site"]


def late_traffic(seed, days=12):
    """Events in order of time, and each prediction with the label that it ends with."""
    random, events, pairs = Random(seed), [], []
    for number in range(40 * days):
        time = START + random.uniform(3600, days * DAY)
        pair = {"id": number, "ts": time, "prediction": random.choice("abc")}
        pair |= {"version": f"v{int(time - START) // (4 * DAY)}"}
        pair |= {"segments": {"region": random.choice(["eu", "us"])}}
        events.append(pair)
        time, label = time + random.choice([-600, 5, 3 * 3600, 3 * DAY]), None
        for _ in range(random.choice([0, 1, 1, 1, 2, 3])):
            label = random.choice(["a", "b", "c", "c", None])
            events.append({"id": number, "ts": time, "label": label, "retracted": not label})
            time += random.uniform(1, DAY)
        pairs.append(pair | {"label": label})
    return sorted(events, key=lambda event: event["ts"]), pairs


def assert_recounted(periods, pairs):
    for period in periods:
        first, end = (datetime.fromisoformat(period[key]).timestamp() for key in ("from", "to"))
        its = [pair for pair in pairs if first <= pair["ts"] < end and pair["label"]]
        cells = {(t, p): n for t, row in period["confusion"].items() for p, n in row.items()}
        assert cells == Counter((pair["label"], pair["prediction"]) for pair in its)
        for segment, values in period.get("segments", {}).items():
            wanted = Counter((pair | pair["segments"])[segment] for pair in its)
            assert {value: it["n"] for value, it in values.items() if it["n"]} == wanted
        assert period["lacks"] == []
    assert sum(period["n"] for period in periods) == sum(bool(pair["label"]) for pair in pairs)


@pytest.mark.parametrize("seed", range(3))
def test_periods_equal_a_recount_by_prediction_through_corrections_and_restarts(site, seed):
    events, pairs = late_traffic(seed)
    running = site(join={"horizon": "7d"})
    for start in range(0, len(events), 150):
        running.send(events[start : start + 150])
        if start % 450 == 0:
            running.restart()
    for by, segment in (("day", "region"), ("day", "version"), ("hour", "region")):
        assert_recounted(running.ask(by=by, segment=segment)["periods"], pairs)
    by_day = "SELECT sum(labels) FROM events WHERE period = 'day' AND segment = '' GROUP BY start"
    days = [period["n"] for period in running.ask(by="day")["periods"]]
    assert [n for [n] in running.sql(by_day) if n] == [n for n in days if n]


def test_a_replay_has_the_same_periods(tmp_path):
    events, pairs = late_traffic(0)
    log = write_lines(tmp_path / "log.jsonl", events)
    found = replayed(tmp_path, log, "--by", "day", join={"horizon": "7d"})
    assert_recounted(found["models"]["default"]["periods"], pairs)


def test_a_label_reaches_a_day_whose_hours_are_no_longer_kept(site):
    running, start = site(join={"horizon": "60d"}), START - 40 * DAY
    for day in range(50):
        running.send([{"id": day, "ts": start + day * DAY + 60, "prediction": "a"}])
        running.rig.save()
    running.send([{"id": 0, "ts": start + 50 * DAY, "label": "b"}])
    running.restart()
    first, *others = running.ask(by="day")["periods"]
    assert (first["confusion"], sum(period["n"] for period in others)) == ({"b": {"a": 1}}, 0)


def by_day(run):
    return History(run.pipeline.snapshot(), "default", Query(by=Period.DAY)).json()


def test_a_period_says_what_share_of_its_labels_has_come():
    run = JoinedRun(days_late(five_classes(24, 0.5).erring(0.1), 2, 8).events())
    unknown = by_day(run.until(5))
    assert {period["label_completeness"] for period in unknown["periods"]} == {None}
    assert "how many is not known yet" in " ".join(unknown["notes"])

    known = by_day(run.until(24))
    for period in known["periods"]:
        share = period["n"] / period["predictions"]
        assert period["label_completeness"] == pytest.approx(share, abs=0.07)
    assert "Labels are still coming for the periods from 2026-01-21" in " ".join(known["notes"])


def test_a_period_whose_labels_have_stalled_is_not_called_complete():
    made = five_classes(8, 0.5).erring(0.1)
    run = JoinedRun(made.labeled(20, chosen=made.days < 6).events(8)).until()
    shares = [period["label_completeness"] for period in by_day(run)["periods"]]
    assert shares == pytest.approx([1] * 6 + [0] * 2, abs=0.01)


def test_a_period_that_has_its_errors_but_not_its_right_answers_has_no_f1():
    made = five_classes(24, 0.5).erring(0.1)
    made.labeled(made.rng.exponential(1440 * (1 - 0.9 * made.is_wrong)))
    periods = by_day(JoinedRun(made.events()).until(24))["periods"]
    assert periods[-1]["n"] > 100 and periods[-1]["headline_f1"] is None
    shown = [period["micro"]["f1"] for period in periods if period["headline_f1"] is not None]
    assert len(shown) >= 19 and shown == pytest.approx([0.9] * len(shown), abs=0.04)
