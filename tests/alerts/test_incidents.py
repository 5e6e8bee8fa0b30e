"""Events through the whole pipeline, to the incidents that they open and resolve."""

from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks.alerts.generator import DAY, START, seeded
from benchmarks.alerts.model import Watched, opened_in, prediction_rows, subject_of
from benchmarks.alerts.playback import played
from monitor import Monitor
from monitor.alerts.incidents import Kind
from monitor.counts.sparse import MinuteCounts
from monitor.view.report import report
from tests.alerts.events import log, more

HEALTHY = 150, 0.05
TASKS = "binary", "multiclass", "multilabel", "hierarchy", "set", "claims"


@pytest.mark.parametrize("task", TASKS)
def test_a_drop_in_any_kind_of_task_pages_once_and_resolves(task):
    model = {"task": task, "separator": ":" if task == "set" else None}
    assert played(log(HEALTHY, HEALTHY, task=task), model).incidents() == []
    run = played(log(HEALTHY, (60, 0.35), (90, 0.05), task=task), model)
    [page] = run.incidents(Kind.F1_DROP)
    assert 150 <= opened_in(page) < 180
    assert page.resolution == "recovered"
    assert page.explanation.reported()["cause"] == "unknown"
    assert (
        page.explanation.reported()["now"]["f1"]
        < page.explanation.reported()["before"]["f1"] - 0.15
    )


def test_a_model_that_starts_giving_one_answer_pages():
    stuck = [event | {"prediction": "a"} for event in log((30, 0), start=150)]
    run = played(log(HEALTHY) + stuck, {})
    [page] = run.incidents(Kind.F1_DROP)
    assert {confusion["predicted"] for confusion in page.explanation.reported()["confusions"]} == {
        "a"
    }
    [ticket] = run.incidents(Kind.DRIFT)
    assert ticket.explanation.reported()["shares"][0]["class"] == "a"


def test_a_class_that_the_model_cannot_answer_pages_and_is_named():
    later = log((100, 0.05), start=150)
    later[::3] = [event | {"label": "new"} for event in later[::3]]
    run = played(log(HEALTHY) + later, {})
    [ticket], [page] = run.incidents(Kind.NEW_CLASS), run.incidents(Kind.F1_DROP)
    assert ticket.explanation.reported()["new_classes"] == ["new"]
    assert page.explanation.reported()["cause"] == "traffic"
    assert "Classes: new (F1 0.00" in page.summary


def test_the_first_labels_of_a_new_class_do_not_lower_the_f1_before():
    later = log((200, 0.05), start=150)
    later[::20] = [event | {"label": "new"} for event in later[::20]]
    [ticket] = played(log(HEALTHY) + later, {}).incidents(Kind.NEW_CLASS)
    flood = [event | {"label": "new"} for event in later[100::3]]
    [page] = played(log(HEALTHY) + later[:100] + flood, {}).incidents(Kind.F1_DROP)
    for incident in (ticket, page):
        assert incident.explanation.reported()["before"]["f1"] == pytest.approx(0.95, abs=0.02)
    monitor = Monitor({"clock": "event"})
    monitor.feed(log(HEALTHY) + later)
    [shown] = [i for i in monitor.report()["incidents"] if i["kind"] == "new_class"]
    assert shown["latest"]["before"]["f1"] == pytest.approx(0.95, abs=0.02)


def test_an_incident_stays_open_when_labels_stop():
    run = played(log(HEALTHY, (30, 0.5)), {})
    for start in (180, 3 * DAY):
        more(run, [event | {"label": None} for event in log(HEALTHY, start=start)])
    [page] = run.incidents(Kind.F1_DROP)
    assert page.resolved is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([[8, 2]] * 10, [[8, 2]]),
        ([[80, 20]] * 20, [[8, 2]] * 50),
        ([[5000, 5000]] * 100, [[5030, 4970]] * 100),
    ],
)
def test_the_same_mix_at_another_volume_and_a_tiny_shift_are_not_drift(before, after):
    def tickets(counts):
        return (
            Watched(subject_of(2))
            .take(MinuteCounts(), prediction_rows(np.array(counts)))
            .incidents()
        )

    assert tickets(before + after) == []
    assert len(tickets(before * 5 + after + [[10, 90]] * 20)) == 1


def test_a_reference_period_is_the_baseline_whatever_came_before_it():
    def at(minute):
        return datetime.fromtimestamp((START + minute) * 60, UTC)

    events = log((150, 0.02), (150, 0.3), (100, 0.3), (40, 0.7))
    assert opened_in(played(events, {}).incidents(Kind.F1_DROP)[0]) < 200
    run = played(events, {"alerts": {"reference": {"start": at(150), "end": at(300)}}})
    [page] = run.incidents(Kind.F1_DROP)
    assert opened_in(page) >= 400
    assert page.explanation.reported()["before"]["n"] == 3000


def test_errors_that_are_reported_first_do_not_page_with_or_without_a_maturity():
    rng, events = seeded("late"), []
    for index, event in enumerate(log((200, 0.1))):
        wait = 60 if event["label"] != event["prediction"] else 1800
        events.append({"id": index, "ts": event["ts"], "prediction": event["prediction"]})
        label_time = event["ts"] + int(wait * rng.uniform(0.9, 1))
        events.append({"id": index, "ts": label_time, "label": event["label"]})
    # Ten times the traffic, whose errors are heard of half an hour before its right answers.
    for index, event in enumerate(log((20, 0.1), start=160) * 10, start=10_000):
        wait = 60 if event["label"] != event["prediction"] else 1800
        events.append({"id": index, "ts": event["ts"], "prediction": event["prediction"]})
        events.append({"id": index, "ts": event["ts"] + wait, "label": event["label"]})
    events.sort(key=lambda event: event["ts"])
    events.append({"id": "last", "ts": events[-1]["ts"] + 7200, "prediction": "a"})
    model = {"alerts": {"reference": {"start": (START + 35) * 60, "end": (START + 150) * 60}}}
    for join in ({}, {"maturity": "1h"}):
        run = played(events, model, join=join)
        assert report(run.pipeline.snapshot())["models"]["default"]["detector"]["state"] == "armed"
        assert run.incidents() == []
