"""A judge's errors do not page. A worse model does, and a worse judge is a ticket."""

import re
from random import Random

import numpy as np
import pytest

from benchmarks.alerts import judges
from benchmarks.alerts.generator import DAY, seeded
from benchmarks.alerts.labels import Predictions
from benchmarks.alerts.life import day_of
from monitor.alerts.audited import trusted_table
from monitor.web.page import live_page
from tests.labels.runs import JUDGED, SOURCES, JoinedRun, five_classes, within
from tests.page.markup import text
from tests.support.rig import NOON, Rig

pytestmark = pytest.mark.slow


def run_of(days, error=judges.ERROR, wrong=0.1, change=(4, 99), audited=0.06, **alerts):
    """With a test set at 0.92. Between the days of `change`, the model and the judge err so."""
    made = Predictions.of(rng := seeded("judge alerts"), days, 2, judges.EVEN)
    is_changed = within(made, *change)
    made.erring(np.where(is_changed, error, judges.ERROR))
    judges.judged(made, np.where(is_changed, wrong, 0.1), audited)
    model = JUDGED | {"alerts": alerts}
    return JoinedRun(made.events(days), model, judges.tested(rng), **SOURCES)


@pytest.mark.parametrize("audited", [0, 0.06])
def test_a_healthy_model_is_quiet_against_its_test_set_and_a_floor(audited):
    run = run_of(6, audited=audited, min_f1=0.88).until()
    assert run.model()["overall"]["uncorrected_f1"] < 0.86
    assert run.incidents() == []


@pytest.mark.parametrize("of_agreed", [0, 0.005])
def test_audits_that_favor_disputes_do_not_page(of_agreed):
    made = Predictions.of(rng := seeded("disputes"), 4, 2, judges.EVEN).erring(judges.ERROR)
    verdicts = made.flipped(0.1)
    is_audited = rng.random(len(made)) < np.where(verdicts == made.answers, of_agreed, 0.3)
    made.labeled(0.1, verdicts, "judge").labeled(30, source="human", chosen=is_audited)
    model = JUDGED | {"alerts": {"min_f1": 0.85}}
    assert JoinedRun(made.events(4), model, judges.tested(rng), **SOURCES).until().incidents() == []


@pytest.mark.parametrize("seed", range(3))
def test_late_audits_neither_vouch_for_a_worse_judge_nor_blame_the_model(seed):
    made = Predictions.of(rng := seeded("d", seed), 4, 10, judges.EVEN).erring(judges.ERROR)
    made.labeled(0.1, made.flipped(np.where(made.days > 3, 0.25, 0.1)), "judge")
    made.labeled(1.5 * DAY, source="human", chosen=rng.random(len(made)) < 0.3)
    run = JoinedRun(made.events(4), JUDGED | {"alerts": {"min_f1": 0.9}}, **SOURCES).until()
    [page] = run.incidents()
    assert [cause.detector for cause in page.causes] == ["f1_drop"]
    assert run.described()[0]["latest"]["may_be_judge"]


@pytest.mark.parametrize("first", ["human", "judge"])
def test_the_detectors_have_each_trusted_label_once(first):
    made = five_classes(1).erring(0.1)
    for source in ("human", "judge"):
        made.labeled(0.1 if source == first else 1.1, source=source)
    [model] = JoinedRun(made.events(), JUDGED, **SOURCES).until().pipeline.tracker.models.values()
    counts = model.alerts.detectors["audits"].blocks.between(-np.inf)
    assert trusted_table(counts, model.declared()).support.sum() == pytest.approx(
        len(made), abs=150
    )


def test_a_real_fall_pages_at_the_judges_pace_with_no_audits():
    [page] = run_of(5, error=0.3, audited=0).until().incidents()
    assert page.kind == "f1_drop" and 4 < day_of(page) < 4.3


def test_a_model_that_is_worse_than_it_tested_from_the_start_pages_by_the_audits():
    run = run_of(4, error=0.25, change=(0, 99)).until()
    [page] = run.incidents()
    assert page.explanation.audited.value == pytest.approx(0.75, abs=0.08)
    assert "on the test set" in run.told(page)
    run.command("accept")
    assert run.story() == [("f1_drop", "accepted")]


def test_a_floor_opens_and_recovers_by_the_audits():
    run = run_of(10, error=0.25, change=(0, 3), min_f1=0.85).until(3)
    [page] = run.incidents()
    assert "F1 at 0.85" in [cause.alert.name for cause in page.causes]
    assert run.until().story() == [("f1_drop", "recovered")]


def test_a_worse_judge_is_a_ticket_that_closes_the_page_and_ends_when_it_is_mended():
    run = run_of(12, wrong=0.25, change=(4, 8), min_f1=0.85).until(8)
    page, ticket = run.incidents()
    assert (page.explanation.f1.cause, page.resolution) == ("unknown", "judge")
    assert "have yet to show whether the judge held" in page.description.summary
    agreement = ticket.explanation.agreement
    assert (agreement.before, agreement.now) == pytest.approx((0.9, 0.75), abs=0.08)
    assert run.until().story() == [("f1_drop", "judge"), ("label_quality", "recovered")]


def test_the_page_stays_open_if_the_model_fell_with_the_judge():
    run = run_of(9, error=0.35, wrong=0.25).until()
    assert run.story() == [("f1_drop", None), ("label_quality", None)]


def test_a_worse_judge_does_not_close_the_page_of_a_segment():
    made = Predictions.of(rng := seeded("segment"), 9, 2, judges.EVEN)
    regions = made.names["region"] = rng.choice(["eu", "us"], len(made), p=[0.15, 0.85])
    made.erring(np.where((made.days > 4) & (regions == "eu"), 0.4, judges.ERROR))
    judges.judged(made, np.where(made.days > 6, 0.25, 0.1), 0.06)
    run = JoinedRun(made.events(9), JUDGED, **SOURCES).until()
    # The region is found as a pocket a little before it pages.
    assert run.story() == [("f1_decay", "superseded"), ("f1_drop", None), ("label_quality", None)]
    assert [(it.name, it.value) for it in run.incidents()[0].where] == [("region", "eu")]


def test_auditing_more_of_the_disputes_does_not_make_the_judge_worse():
    made = Predictions.of(rng := seeded("more disputes"), 9, 2, judges.EVEN).erring(judges.ERROR)
    verdicts = made.flipped(0.1)
    shares = np.where((verdicts != made.answers) & (made.days > 5), 0.5, 0.05)
    made.labeled(0.1, verdicts, "judge")
    made.labeled(30, source="human", chosen=rng.random(len(made)) < shares)
    run = JoinedRun(made.events(9), JUDGED, **SOURCES).until()
    assert run.model()["label_sources"]["judge"]["agreement"] == pytest.approx(0.9, abs=0.02)
    assert run.incidents() == []


def test_late_audits_do_not_page_again_for_a_fall_that_is_over():
    made = Predictions.of(rng := seeded("twice"), 12, 2, judges.EVEN)
    made.erring(np.where(within(made, 5, 7), 0.35, judges.ERROR))
    made.labeled(0.1, made.flipped(0.1), "judge")
    made.labeled(3 * DAY, source="human", chosen=rng.random(len(made)) < 0.2)
    run = JoinedRun(made.events(12), JUDGED | {"alerts": {"min_f1": 0.88}}, **SOURCES).until()
    assert run.story() == [("f1_drop", "recovered")]


def test_an_accepted_judge_opens_no_further_ticket():
    run = run_of(11, wrong=0.25).until(7)
    run.command("accept", "label_quality")
    assert run.until().story() == [("f1_drop", "judge"), ("label_quality", "accepted")]


def test_any_batches_and_restarts_give_the_incidents_of_a_replay():
    replayed, live = (run_of(9, wrong=0.25, change=(3, 6), min_f1=0.85) for _ in range(2))
    for number, day in enumerate(sorted(seeded("cuts").uniform(0, 9, 40))):
        live.until(day)
        if number % 5 == 0:
            live.restart()

    assert live.until().described() == replayed.until().described() != []


def test_many_audits_a_day_do_not_blame_a_steady_judge_for_a_real_fall():
    random, events = Random(1), []

    def flipped(name, share):
        return name if random.random() > share else "ab"[name == "a"]

    for second in range(18_000):
        truth, event = random.choice("ab"), {"ts": NOON - 86_400 + second, "id": second}
        events.append(event | {"prediction": flipped(truth, 0.05 if second < 12_000 else 0.17)})
        events.append(event | {"label": flipped(truth, 0.13), "source": "judge"})
        if random.random() < 0.15:
            events.append(event | {"label": truth, "source": "human"})
    rig = Rig(clock="event", join={"horizon": "1d"}, defaults=JUDGED, **SOURCES)
    for first in range(0, len(events), 2000):
        rig.feed(events[first : first + 2000])
        rig.flush()
    assert [incident["kind"] for incident in rig.report()["incidents"]] == ["f1_drop"]
    [scores] = re.findall(
        r"Now (\S+) in the last \w+ \(by the judge", text(live_page(rig.snapshot(), {}))
    )
    assert float(scores) == pytest.approx(0.83 * 0.87 + 0.17 * 0.13, abs=0.05)
